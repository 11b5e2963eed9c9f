//! Calls on bare HTTP/2, which can be slow or wrong in ways that a gRPC client cannot.

use bytes::Bytes;
use h2::{
    SendStream,
    client::{Builder, ResponseFuture, SendRequest},
};
use stockade_tests::harness::*;
use tokio::{net::TcpStream, task::JoinHandle, time::timeout};
use tonic::{Code, Status};

pub const CHECK: &str = "/grpc.health.v1.Health/Check";
pub const RESERVE: &str = "/inventory.v1.InventoryService/AuthorizeReservation";
pub const DISPLAY: &str = "/inventory.v1.InventoryService/DisplayStock";
pub const WATCH: &str = "/inventory.v1.InventoryService/WatchChanges";

pub struct Connection {
    sender: SendRequest<Bytes>,
    /// Completes when the connection has closed.
    pub closed: JoinHandle<Result<(), h2::Error>>,
}

impl Connection {
    pub async fn open(replica: &Replica) -> Self {
        Self::with(replica, &Builder::new()).await
    }

    pub async fn with(replica: &Replica, options: &Builder) -> Self {
        let socket = TcpStream::connect(replica.address()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let (sender, connection) = options.handshake(socket).await.unwrap();
        Self { sender, closed: tokio::spawn(connection) }
    }

    /// Sends a call's headers, and nothing more yet.
    pub async fn begin(&self, path: &str, headers: &[(&str, &str)]) -> Open {
        let mut request = http::Request::post(format!("http://stockade{path}"));
        for (name, value) in [("content-type", "application/grpc")].iter().chain(headers) {
            request = request.header(*name, *value);
        }
        let mut sender = self.sender.clone().ready().await.unwrap();
        let (response, body) = sender.send_request(request.body(()).unwrap(), false).unwrap();
        Open { response, body }
    }

    /// Makes a whole call, and says how it ended.
    pub async fn call(&self, path: &str, body: Bytes) -> String {
        self.begin(path, &[]).await.send(body).outcome().await
    }

    /// Returns when the replica has taken in every call that was begun, as it takes them in order.
    pub async fn settle(&self) {
        assert_eq!(self.call(CHECK, framed(&())).await, "OK");
    }
}

pub struct Open {
    pub response: ResponseFuture,
    pub body: SendStream<Bytes>,
}

impl Open {
    /// Sends the rest of the request, unless the call has been refused already.
    pub fn send(mut self, body: Bytes) -> Self {
        let _ = self.body.send_data(body, true);
        self
    }

    /// `OK`, or the error's reason.
    pub async fn outcome(self) -> String {
        let status = self.status().await;
        if status.code() == Code::Ok { "OK".into() } else { reason(&status) }
    }

    pub async fn status(self) -> Status {
        let Self { response, body: _kept_open } = self;
        let ending = async {
            let (head, mut body) = response.await.unwrap().into_parts();
            if let Some(refusal) = Status::from_header_map(&head.headers) {
                return refusal;
            }
            while let Some(data) = body.data().await {
                body.flow_control().release_capacity(data.unwrap().len()).unwrap();
            }
            Status::from_header_map(&body.trailers().await.unwrap().unwrap()).unwrap()
        };
        timeout(PATIENCE, ending).await.expect("the call ends")
    }
}

/// The message behind its flag and length.
pub fn framed(message: &impl prost::Message) -> Bytes {
    let length = u32::try_from(message.encoded_len()).unwrap();
    [&[0][..], &length.to_be_bytes(), &message.encode_to_vec()].concat().into()
}
