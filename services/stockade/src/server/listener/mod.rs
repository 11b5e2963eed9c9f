//! Accepts gRPC connections, and serves each until it ages out or the replica stops.

mod socket;

use std::{
    io,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use governor::{Quota, RateLimiter};
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::socket::Socket;
use super::{Settings, security::Tls};
use crate::grpc::stack::{LONGEST_CALL, Stack};

/// More than a class's default capacity, so that a flood of reads on a connection is shed and leaves
/// room for its writes, rather than queueing ahead of them in the client.
const STREAMS: u16 = 4096;
/// h2 closes a connection whose unread small frames, at 256 bytes each, pass half of its window, so
/// the window must let every stream have one waiting.
const CONNECTION_WINDOW: u32 = STREAMS as u32 * 512;
const STREAM_WINDOW: u32 = 512 << 10;
/// A peer that has gone silent is pinged after this long, and dropped after as long again.
const KEEPALIVE: Duration = Duration::from_mins(1);
/// What an HTTP/2 client sends first.
const PREFACE_BYTES: usize = 24;

pub struct Listener {
    pub stack: Stack,
    pub open: TaskTracker,
    tls: Tls,
    stopping: CancellationToken,
    http2: http2::Builder<TokioExecutor>,
    max_connections: usize,
    max_age: Duration,
    handshake_timeout: Duration,
}

impl Listener {
    pub fn new(stack: Stack, tls: Tls, stopping: CancellationToken, settings: &Settings) -> Self {
        let mut http2 = http2::Builder::new(TokioExecutor::new());
        http2
            .timer(TokioTimer::new())
            .auto_date_header(false)
            .max_concurrent_streams(u32::from(STREAMS))
            // By default, 20 calls that are cancelled at once would cost all others their connection.
            .max_pending_accept_reset_streams(usize::from(STREAMS))
            .initial_connection_window_size(CONNECTION_WINDOW)
            .initial_stream_window_size(STREAM_WINDOW)
            .keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE);
        Self {
            stack,
            open: TaskTracker::new(),
            tls,
            stopping,
            http2,
            max_connections: settings.lifecycle.max_connections,
            max_age: settings.lifecycle.max_connection_age,
            handshake_timeout: settings.limits.receive_timeout,
        }
    }

    /// Closes `socket` when the replica stops. The connections go on until their calls are answered.
    pub async fn accept(self: Arc<Self>, mut socket: TcpListener) {
        let warnings = RateLimiter::direct(Quota::per_minute(std::num::NonZeroU32::MIN));
        // axum's `accept` logs and waits out errors, such as running out of file descriptors.
        while let Some((stream, peer)) =
            self.stopping.run_until_cancelled(axum::serve::Listener::accept(&mut socket)).await
        {
            if self.open.len() >= self.max_connections {
                if warnings.check().is_ok() {
                    tracing::warn!(limit = self.max_connections, "refusing connections");
                }
                continue;
            }
            let listener = self.clone();
            self.open.spawn(async move {
                if let Err(error) = listener.secure(stream, peer).await {
                    tracing::debug!(%peer, %error, "a connection failed");
                }
            });
        }
        self.open.close();
    }

    async fn secure(&self, stream: TcpStream, peer: SocketAddr) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        match self.tls.acceptor() {
            Some(tls) => {
                self.serve(timeout(self.handshake_timeout, tls.accept(stream)).await??, peer).await
            }
            None => self.serve(stream, peer).await,
        }
    }

    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: SocketAddr,
    ) -> anyhow::Result<()> {
        let received = Arc::new(AtomicUsize::new(0));
        let stream = Socket::new(stream, received.clone());
        // hyper would wait for the preface for ever, and pings only after it.
        let silent = async {
            sleep(self.handshake_timeout).await;
            if received.load(Relaxed) >= PREFACE_BYTES {
                std::future::pending::<()>().await;
            }
        };
        let closing = self.stopping.child_token();
        let service = self.stack.service(peer, &closing);
        let mut connection = pin!(self.http2.serve_connection(TokioIo::new(stream), service));
        // Spread out, so that clients that connected together do not come back together.
        let age = self.max_age.mul_f64(0.9 + 0.2 * fastrand::f64());
        tokio::select! {
            biased;
            ended = &mut connection => return Ok(ended?),
            () = silent => return Err(io::Error::from(io::ErrorKind::TimedOut).into()),
            _ = timeout(age, closing.cancelled()) => {}
        }
        connection.as_mut().graceful_shutdown();
        closing.cancel();
        Ok(timeout(LONGEST_CALL, connection).await??)
    }
}
