//! A gRPC client on bare HTTP/2, which costs about half of what a generated one does.

use std::{cell::RefCell, net::SocketAddr};

use anyhow::{Context, Result};
use bytes::{BufMut, Bytes};
use h2::client::SendRequest;
use http::{
    HeaderMap, HeaderValue, Method, Request, Uri, header,
    uri::{Authority, Parts, PathAndQuery, Scheme},
};
use prost::Message;
use tokio::{net::TcpStream, sync::Mutex};
use tonic::Code;

/// A compression flag and a length come before each message.
const PREFIX: usize = 5;

/// An encoded request and the method that it goes to.
pub struct Call {
    path: &'static str,
    body: Bytes,
}

impl Call {
    pub fn new(path: &'static str, message: &impl Message) -> Self {
        let length = message.encoded_len();
        let mut body = Vec::with_capacity(PREFIX + length);
        body.put_u8(0);
        body.put_u32(length as u32);
        message.encode(&mut body).expect("a vector grows");
        Self { path, body: body.into() }
    }
}

/// How a call ended.
pub struct Reply {
    pub code: Code,
    /// The encoded message, if it was asked for.
    pub message: Vec<u8>,
    trailers: HeaderMap,
}

impl Reply {
    pub fn error(&self) -> String {
        let status = tonic::Status::from_header_map(&self.trailers);
        format!("{:?}: {}", self.code, status.as_ref().map_or("no status", tonic::Status::message))
    }
}

/// One connection to a replica.
pub struct Link {
    address: SocketAddr,
    /// The connection, and how many came before it.
    sender: RefCell<(SendRequest<Bytes>, u32)>,
    reconnecting: Mutex<()>,
}

impl Link {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let sender = RefCell::new((connect(address).await?, 0));
        Ok(Self { address, sender, reconnecting: Mutex::new(()) })
    }

    /// Makes the call, and follows the replica to a new connection when it ages this one out.
    pub async fn send(&self, call: &Call, keep_message: bool) -> Result<Reply> {
        loop {
            let (sender, generation) = self.sender.borrow().clone();
            match exchange(sender, call, keep_message).await {
                Err(error) if error.reason() == Some(h2::Reason::NO_ERROR) => {
                    let _alone = self.reconnecting.lock().await;
                    if self.sender.borrow().1 == generation {
                        self.sender.replace((connect(self.address).await?, generation + 1));
                    }
                }
                ended => return ended.context("the connection failed"),
            }
        }
    }
}

async fn connect(address: SocketAddr) -> Result<SendRequest<Bytes>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let (sender, connection) = h2::client::Builder::new()
        .initial_window_size(8 << 20)
        .initial_connection_window_size(1 << 30)
        // Until the replica's own limit arrives, more would risk being refused.
        .initial_max_send_streams(100)
        .handshake(socket)
        .await?;
    tokio::spawn(connection);
    Ok(sender)
}

async fn exchange(
    mut sender: SendRequest<Bytes>,
    call: &Call,
    keep_message: bool,
) -> Result<Reply, h2::Error> {
    let (response, mut stream) = sender.send_request(head(call.path), false)?;
    stream.send_data(call.body.clone(), true)?;
    let (head, mut body) = response.await?.into_parts();
    let mut message = Vec::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        if keep_message {
            message.extend_from_slice(&chunk);
        }
    }
    message.drain(..PREFIX.min(message.len()));
    // A refusal has its status in the headers, and no trailers.
    let trailers = body.trailers().await?.unwrap_or(head.headers);
    let code =
        trailers.get("grpc-status").map_or(Code::Unknown, |code| Code::from_bytes(code.as_bytes()));
    Ok(Reply { code, message, trailers })
}

fn head(path: &'static str) -> Request<()> {
    let mut uri = Parts::default();
    uri.scheme = Some(Scheme::HTTP);
    uri.authority = Some(Authority::from_static("bench"));
    uri.path_and_query = Some(PathAndQuery::from_static(path));
    let mut request = Request::new(());
    *request.method_mut() = Method::POST;
    *request.uri_mut() = Uri::from_parts(uri).expect("every part is there");
    let headers = request.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    headers.insert(header::TE, HeaderValue::from_static("trailers"));
    request
}
