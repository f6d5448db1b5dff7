//! Prints the first hundred reads of the reader whose address is the first argument.

use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use llrp::client::{Client, Event, Settings};
use tokio::{net::TcpStream, time::timeout};
use tokio_util::codec::Framed;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args()
        .nth(1)
        .ok_or("give the reader's HOST:PORT")?;
    let mut link = Framed::new(TcpStream::connect(address).await?, llrp::Codec::new());
    let mut client = Client::new(Instant::now());
    let mut reads = 0;
    loop {
        let wait = client
            .poll_timeout()
            .map_or(Duration::MAX, |due| due - Instant::now());
        if let Ok(frame) = timeout(wait, link.next()).await {
            let frame = frame.ok_or("the reader hung up")??;
            client.handle_frame(&frame, Instant::now());
            for read in frame.tag_reads().flatten() {
                println!("{:02X?} at {:?} dBm", read.epc, read.rssi());
                reads += 1;
            }
        }
        client.handle_timeout(Instant::now());
        if reads >= 100 {
            client.close(Instant::now());
        }
        while let Some(event) = client.poll_event() {
            match event {
                Event::Described(_) => client.start(Settings::default(), Instant::now()),
                Event::Warning(warning) => eprintln!("{warning}"),
                Event::Closed(outcome) => return Ok(outcome?),
                _ => {}
            }
        }
        while let Some(message) = client.poll_transmit() {
            link.send(message).await?;
        }
    }
}
