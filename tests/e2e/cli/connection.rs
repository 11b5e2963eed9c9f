//! Reaching the service: secrets, TLS, and answers that get lost.

use stockade_tests::harness::*;

use super::{assert_says, cli, command};

#[tokio::test]
async fn no_secret_shows_in_help_or_errors() {
    let port = Port::reserve();
    let closed = port.address().to_string();
    for (argument, endpoint, token, expected) in [
        ("--help", format!("http://me:hunter2@{closed}"), "hunter2", "STOCKADE_TOKEN"),
        ("--json", format!("http://me:hunter2@{closed}"), "", "only a host and a port"),
        ("--json", closed.clone(), "hunter2\nx", "the token has a character"),
        ("--json", closed.clone(), "hunter2", "cannot reach"),
    ] {
        let ran = run(stockade()
            .args(["verify", argument])
            .env("STOCKADE_ENDPOINT", endpoint)
            .env("STOCKADE_TOKEN", token))
        .await;
        let printed = ran.stdout + &ran.stderr;
        assert_says(&printed, &[expected]);
        assert!(!printed.contains("hunter2"), "{printed}");
    }
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_applied_once() {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    a.send(receive("X", 1)).await.unwrap();
    let proxy = Proxy::start(a.address()).await;
    let mut write = command(&a, "stock receive X 5");
    write.env("STOCKADE_ENDPOINT", proxy.address().to_string());

    proxy.hold_replies();
    let (ran, ()) = tokio::join!(run(&mut write), async {
        eventually_eq((6, 0, 6), async || a.stock("X").await).await;
        proxy.cut();
        proxy.heal();
    });

    assert_says(&ran.success(), &["version 2", "nothing was applied now"]);
    assert_eq!(a.stock("X").await, (6, 0, 6));
    stack.finish().await;
}

#[tokio::test]
async fn an_outcome_that_stays_unknown_gives_the_id_that_settles_it() {
    let stack = Stack::start().await;
    let a = stack.replica(0);
    let proxy = Proxy::start(a.address()).await;
    proxy.hold_replies();

    let error = cli(&a, &format!("stock receive X 5 --timeout 1s --endpoint {}", proxy.address()))
        .await
        .failure();
    let advice = &error[error.find("--request-id").expect(&error)..];
    cli(&a, &format!("stock receive X 5 {advice}")).await.success();

    assert_eq!(a.stock("X").await, (5, 0, 5));
    stack.finish().await;
}
