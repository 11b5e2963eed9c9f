//! The HTTP port takes no token, so whoever reaches it must not be able to use it up.

use stockade_tests::harness::*;
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::overload::{last_words, patient};

async fn having_sent(replica: &Replica, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(replica.http_address()).await.unwrap();
    socket.write_all(text.as_bytes()).await.unwrap();
    socket
}

#[tokio::test]
async fn silent_clients_make_way_for_a_probe() {
    let stack = patient().start().await;
    let replica = stack.replica(0);
    let mut silent = Vec::new();
    for _ in 0..100 {
        silent.push(having_sent(&replica, "").await);
    }

    let probe = having_sent(&replica, "GET /livez HTTP/1.1\r\nHost: replica\r\n\r\n").await;

    assert!(last_words(probe).await.ends_with("alive\n"));
    for oldest in silent.drain(..100 - 64) {
        assert_eq!(last_words(oldest).await, "");
    }
    stack.finish().await;
}

#[tokio::test]
async fn a_request_that_does_not_arrive_is_given_up() {
    let stack = patient().env("STOCKADE_RECEIVE_TIMEOUT", "3s").start().await;
    let replica = stack.replica(0);

    for socket in [having_sent(&replica, "").await, having_sent(&replica, "GET /liv").await] {
        assert_eq!(last_words(socket).await, "");
    }
    stack.finish().await;
}
