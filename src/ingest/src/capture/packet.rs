//! From a link-layer packet to its TCP segment.

use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TcpSlice, TransportSlice};
use pcap_file::DataLink;

use super::Packet;
use super::container::Captured;

pub struct Segment<'a> {
    pub packet: Packet,
    pub tcp: TcpSlice<'a>,
    /// The capture kept only the start of the packet.
    pub is_cut: bool,
}

pub struct UnknownLink;

/// Nothing for a packet that is not TCP. Checksums are ignored: a capture made on the sending
/// machine has none yet.
pub fn segment<'a>(captured: &Captured<'a>) -> Result<Option<Segment<'a>>, UnknownLink> {
    let bytes = captured.bytes;
    let ip = |header_length: usize| LaxSlicedPacket::from_ip(bytes.get(header_length..)?).ok();
    let cooked = |type_at: usize, header_length: usize| {
        let (header, payload) = bytes.split_at_checked(header_length)?;
        let ether_type = u16::from_be_bytes([header[type_at], header[type_at + 1]]);
        Some(LaxSlicedPacket::from_ether_type(
            EtherType(ether_type),
            payload,
        ))
    };
    let sliced = match captured.link {
        DataLink::ETHERNET => LaxSlicedPacket::from_ethernet(bytes).ok(),
        DataLink::LINUX_SLL => cooked(14, 16),
        DataLink::LINUX_SLL2 => cooked(0, 20),
        // The loopback of Windows, macOS and the BSDs, which starts with an address family.
        DataLink::NULL | DataLink::LOOP => ip(4),
        DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 => ip(0),
        _ => return Err(UnknownLink),
    };
    Ok(sliced.and_then(|sliced| tcp_in(sliced, captured)))
}

fn tcp_in<'a>(sliced: LaxSlicedPacket<'a>, captured: &Captured<'_>) -> Option<Segment<'a>> {
    let is_cut = sliced.ip_payload()?.incomplete;
    let (source, destination): (IpAddr, IpAddr) = match sliced.net? {
        LaxNetSlice::Ipv4(ip) => (
            ip.header().source().into(),
            ip.header().destination().into(),
        ),
        LaxNetSlice::Ipv6(ip) => (
            ip.header().source().into(),
            ip.header().destination().into(),
        ),
        _ => return None,
    };
    let TransportSlice::Tcp(tcp) = sliced.transport? else {
        return None;
    };
    let packet = Packet {
        number: captured.number,
        time: captured.time,
        source: SocketAddr::new(source, tcp.source_port()),
        destination: SocketAddr::new(destination, tcp.destination_port()),
    };
    Some(Segment {
        packet,
        tcp,
        is_cut,
    })
}
