//! Ports that must be known before their server starts, or that must have no server.

use std::net::Ipv4Addr;

use tokio::net::TcpSocket;

/// A loopback port that stays the caller's until this process ends.
///
/// A socket is left bound to it, so Linux gives it to nobody who asks for any port. That socket does
/// not listen, so connections are refused, and a server that sets `SO_REUSEADDR` can listen there.
pub fn free_port() -> u16 {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    std::mem::forget(socket);
    port
}
