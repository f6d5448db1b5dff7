//! The `stdout:` output.

use std::io::{self, Write};

use futures_util::future::BoxFuture;
use tagwarden_model::Record;
use tagwarden_site::Format;

use super::{Encoder, Failure, Printer, Sink, blocking};

pub struct StdoutSink {
    encoder: Encoder,
}

impl StdoutSink {
    pub fn new(encoder: Encoder) -> Self {
        Self { encoder }
    }
}

impl Sink for StdoutSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        let (encoder, records) = (self.encoder.clone(), records.to_vec());
        Box::pin(blocking(move || {
            print(&encoder, &records).map_err(|error| match error.kind() {
                io::ErrorKind::BrokenPipe => Failure::Closed,
                _ => Failure::retry(error),
            })
        }))
    }
}

fn print(encoder: &Encoder, records: &[Record]) -> io::Result<()> {
    if encoder.format() != Format::Json {
        return io::stdout().write_all(&encoder.lines(records));
    }
    let mut printer = Printer::new(&encoder.site());
    records
        .iter()
        .try_for_each(|record| printer.print(record))?;
    printer.flush()
}
