//! Loopback ports that stay free while their server is down.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use tokio::net::TcpSocket;

/// A TCP port that no other test, in any process, takes until this is dropped.
///
/// It lies below the range that the kernel gives to outgoing connections, and the UDP port of the
/// same number is the lock. The port 10,000 above is left free for Redis Cluster's bus.
pub struct Port {
    address: SocketAddr,
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        // Its own generator, so that the global one stays as a test seeded it.
        let mut random = fastrand::Rng::with_seed(uuid::Uuid::now_v7().as_u64_pair().1);
        (0..1_000)
            .find_map(|_| {
                let address = SocketAddr::from((Ipv4Addr::LOCALHOST, random.u16(12_000..22_000)));
                let lock = UdpSocket::bind(address).ok()?;
                // Bound but never listening, so a copy that a fork inherits keeps no server out.
                let probe = TcpSocket::new_v4().ok()?;
                probe.set_reuseaddr(true).ok()?;
                probe.bind(address).ok()?;
                Some(Self { address, _lock: lock })
            })
            .expect("a free loopback port")
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn number(&self) -> u16 {
        self.address.port()
    }
}
