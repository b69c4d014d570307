//! Ports for servers that are told a number, or that restart on the same one.
//!
//! Port 0 is not safe for those. The kernel may give the number to another socket before the server
//! binds it, and chromedriver exits if the port that it got for IPv6 is taken for IPv4.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::ops::Range;
use std::sync::atomic::{AtomicU16, Ordering};

use tokio::net::TcpSocket;

/// Above those that browsers refuse, and below those that legs get and that the kernel hands out.
const PORTS: Range<u16> = 11_000..20_000;

/// A TCP port that no other test gets while this value lives.
pub struct ReservedPort {
    pub number: u16,
    /// The UDP port of that number serves as a lock, which other test processes see too.
    _lock: UdpSocket,
}

impl ReservedPort {
    pub fn new() -> Self {
        // No number is given twice, so a client that outlasts its test reaches no later server.
        static NEXT: AtomicU16 = AtomicU16::new(PORTS.start);
        std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
            .take_while(|number| PORTS.contains(number))
            .find_map(Self::if_free)
            .expect("a port is free")
    }

    fn if_free(number: u16) -> Option<Self> {
        let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        let loopbacks = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let is_free = !loopbacks.into_iter().any(|address| has_listener(address, number));
        is_free.then_some(Self { number, _lock: lock })
    }
}

/// This never listens, since a child that another thread is starting would hold the port for a moment.
fn has_listener(address: IpAddr, number: u16) -> bool {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
    let bound = socket.and_then(|socket| {
        socket.set_reuseaddr(true)?;
        socket.bind((address, number).into())
    });
    bound.is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}

#[test]
fn a_port_that_is_reserved_or_listened_on_is_passed_over() {
    let port = ReservedPort::new();
    let number = port.number;
    assert!(ReservedPort::if_free(number).is_none());
    assert!(!has_listener(Ipv4Addr::LOCALHOST.into(), number));

    let server = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, number)).unwrap();
    drop(port);
    assert!(ReservedPort::if_free(number).is_none(), "{server:?} is still there");
}
