//! A TCP proxy on loopback whose link can be cut, delayed or silenced.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::BytesMut;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

use super::PATIENCE;

/// Forwards connections to one server until it is dropped. Every fault lasts until
/// [`heal`](Self::heal). Held bytes are then delivered in order, as TCP would resend them.
pub struct Proxy {
    address: SocketAddr,
    link: Arc<watch::Sender<Link>>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy)]
struct Link {
    target: SocketAddr,
    faults: Faults,
    /// Connections made before this last rose are closed.
    epoch: u64,
}

#[derive(Clone, Copy, Default)]
struct Faults {
    cut: bool,
    delay: Duration,
    requests: Flow,
    replies: Flow,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Flow {
    #[default]
    Open,
    Closed,
    /// Closed, and bytes are waiting.
    Holding,
}

type Direction = fn(&mut Faults) -> &mut Flow;

impl Proxy {
    pub async fn start(target: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a loopback port");
        let address = listener.local_addr().expect("a bound listener");
        let link =
            Arc::new(watch::Sender::new(Link { target, faults: Faults::default(), epoch: 0 }));
        let accepting = AbortOnDropHandle::new(tokio::spawn(accept(listener, link.clone())));
        Self { address, link, _accepting: accepting }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes every connection, losing what was held, and closes new ones at once.
    pub fn cut(&self) {
        self.link.send_modify(|link| {
            link.faults.cut = true;
            link.epoch += 1;
        });
    }

    /// Delays everything by this much in each direction.
    pub fn delay(&self, delay: Duration) {
        self.link.send_modify(|link| link.faults.delay = delay);
    }

    /// Connections stay open and new ones are accepted, but nothing passes, not even a close.
    pub fn black_hole(&self) {
        self.hold_requests();
        self.hold_replies();
    }

    /// Nothing reaches the server, though its replies pass.
    pub fn hold_requests(&self) {
        self.link.send_modify(|link| link.faults.requests = Flow::Closed);
    }

    /// The server gets requests and acts on them, but its replies wait.
    pub fn hold_replies(&self) {
        self.link.send_modify(|link| link.faults.replies = Flow::Closed);
    }

    /// Returns once a reply is being held.
    pub async fn reply_is_held(&self) {
        let mut link = self.link.subscribe();
        let held = link.wait_for(|link| link.faults.replies == Flow::Holding);
        assert!(tokio::time::timeout(PATIENCE, held).await.is_ok(), "no reply came to be held");
    }

    /// Ends every fault.
    pub fn heal(&self) {
        self.link.send_modify(|link| link.faults = Faults::default());
    }

    /// Sends new connections to another server and leaves the open ones, as a change of DNS does.
    pub fn retarget(&self, target: SocketAddr) {
        self.link.send_modify(|link| link.target = target);
    }

    /// Closes every connection and sends new ones to another server, as a failover does.
    pub fn redirect(&self, target: SocketAddr) {
        self.link.send_modify(|link| {
            link.target = target;
            link.epoch += 1;
        });
    }
}

async fn accept(listener: TcpListener, link: Arc<watch::Sender<Link>>) {
    let mut connections = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.expect("the proxy accepts");
        while connections.try_join_next().is_some() {}
        connections.spawn(connect(client, link.clone()));
    }
}

async fn connect(mut client: TcpStream, link: Arc<watch::Sender<Link>>) -> io::Result<()> {
    let mut changes = link.subscribe();
    let Link { target, faults, epoch } = *changes.borrow();
    if faults.cut {
        return Ok(());
    }
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let both = async {
        tokio::try_join!(
            forward(from_client, to_server, &link, |faults| &mut faults.requests),
            forward(from_server, to_client, &link, |faults| &mut faults.replies),
        )
    };
    tokio::select! {
        // A cut wins over a heal that follows it at once, so that held bytes are lost.
        biased;
        _ = changes.wait_for(|link| link.epoch != epoch) => Ok(()),
        ended = both => ended.map(drop),
    }
}

/// Reads ahead of what it writes, so that a delay adds latency without limiting throughput.
async fn forward(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    link: &watch::Sender<Link>,
    direction: Direction,
) -> io::Result<()> {
    let (sender, mut in_flight) = mpsc::channel(256);
    let read = async move {
        loop {
            let mut chunk = BytesMut::with_capacity(16 * 1024);
            // A reset travels as an empty chunk too, behind whatever is held.
            let length = from.read_buf(&mut chunk).await.unwrap_or(0);
            let delay = link.borrow().faults.delay;
            let due = (!delay.is_zero()).then(|| Instant::now() + delay);
            if sender.send((due, chunk)).await.is_err() || length == 0 {
                return Ok(());
            }
        }
    };
    let write = async {
        while let Some((due, chunk)) = in_flight.recv().await {
            if let Some(due) = due {
                sleep_until(due).await;
            }
            wait_until_open(link, direction).await;
            to.write_all(&chunk).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}

async fn wait_until_open(link: &watch::Sender<Link>, direction: Direction) {
    link.send_if_modified(|link| {
        let flow = direction(&mut link.faults);
        let first = *flow == Flow::Closed;
        if first {
            *flow = Flow::Holding;
        }
        first
    });
    let open = |link: &Link| *direction(&mut { link.faults }) == Flow::Open;
    let _ = link.subscribe().wait_for(open).await;
}
