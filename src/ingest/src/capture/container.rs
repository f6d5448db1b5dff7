//! The packets of a pcap or pcapng file.

use std::error::Error;
use std::io::{self, Read};
use std::time::Duration;

use pcap_file::DataLink;
use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcap_file::pcapng::{Block, PcapNgReader};

/// Four times the longest packet that libpcap writes.
const BUFFER_BYTES: usize = 1 << 20;

/// The reader keeps a description of each, so a file of nothing else would fill memory.
const MOST_INTERFACES: usize = 1024;

/// A packet as the file has it.
pub struct Captured<'a> {
    pub number: u64,
    pub time: Duration,
    pub link: DataLink,
    pub bytes: &'a [u8],
}

pub struct Container {
    reader: Reader,
    packets: u64,
    last_time: Duration,
}

enum Reader {
    Pcap(PcapReader<Box<dyn Read>>),
    PcapNg(PcapNgReader<Box<dyn Read>>),
}

impl Container {
    pub fn pcap(bytes: Box<dyn Read>) -> Result<Self, String> {
        Self::new(PcapReader::with_capacity(bytes, BUFFER_BYTES).map(Reader::Pcap))
    }

    pub fn pcapng(bytes: Box<dyn Read>) -> Result<Self, String> {
        Self::new(PcapNgReader::with_capacity(bytes, BUFFER_BYTES).map(Reader::PcapNg))
    }

    fn new(reader: Result<Reader, impl Error + 'static>) -> Result<Self, String> {
        Ok(Self {
            reader: reader.map_err(|error| format!("the file's header: {}", explain(&error)))?,
            packets: 0,
            last_time: Duration::ZERO,
        })
    }

    /// Reads one record, and gives it to `take` if it is a packet. False at the end of the file.
    pub fn read(&mut self, take: impl FnOnce(&Captured<'_>)) -> Result<bool, String> {
        let number = self.packets + 1;
        let failure =
            |error: &(dyn Error + 'static)| format!("packet {number}: {}", explain(error));
        let untimed = self.last_time;
        let give = |time, link, bytes: &[u8]| {
            (self.packets, self.last_time) = (number, time);
            take(&Captured {
                number,
                time,
                link,
                bytes,
            });
        };
        match &mut self.reader {
            Reader::Pcap(reader) => {
                let header = reader.header();
                // The checked form refuses packets above the snapshot length, which tools do write.
                let Some(packet) = reader.next_raw_packet() else {
                    return Ok(false);
                };
                let packet = packet.map_err(|error| failure(&error))?;
                let fraction = match header.ts_resolution {
                    PcapTsResolution::MicroSecond => Duration::from_micros(packet.ts_frac.into()),
                    PcapTsResolution::NanoSecond => Duration::from_nanos(packet.ts_frac.into()),
                };
                let time = Duration::from_secs(packet.ts_sec.into()) + fraction;
                give(time, header.datalink, &packet.data);
            }
            Reader::PcapNg(reader) => {
                let Some(block) = reader.next_block() else {
                    return Ok(false);
                };
                let (block, state) = block.map_err(|error| failure(&error))?;
                if state.interfaces().len() > MOST_INTERFACES {
                    return Err(format!("there are more than {MOST_INTERFACES} interfaces"));
                }
                let (interface, time, bytes) = match &block {
                    Block::EnhancedPacket(it) => (it.interface_id, it.timestamp, &it.data),
                    Block::Packet(it) => (it.interface_id.into(), it.timestamp, &it.data),
                    Block::SimplePacket(it) => (0, untimed, &it.data),
                    _ => return Ok(true),
                };
                let interface = (state.interfaces().get(interface as usize))
                    .ok_or_else(|| format!("packet {number}: its interface is not described"))?;
                give(time, interface.linktype, bytes);
            }
        }
        Ok(true)
    }
}

/// The innermost cause says the most.
fn explain(error: &(dyn Error + 'static)) -> String {
    if let Some(cause) = error.source() {
        return explain(cause);
    }
    match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::UnexpectedEof) => "it is cut short, or its length is wrong".into(),
        _ => error.to_string(),
    }
}
