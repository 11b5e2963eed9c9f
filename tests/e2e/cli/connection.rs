//! Reaching the service: secrets, TLS, and answers that get lost.

use stockade_tests::harness::*;

use super::{assert_says, cli, command};
use crate::{access::Tokens, tls::self_signed};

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

#[tokio::test]
async fn a_retry_that_is_turned_away_leaves_the_outcome_unknown() {
    let tokens = Tokens::new();
    let token = tokens.create("dock --role warehouse --all-owners --all-warehouses").await;
    let stack = tokens.stack().await.without_redis().start().await;
    let (a, dock) = (stack.replica(0), stack.replica(0).with_token(Some(&token)));
    let proxy = Proxy::start(a.address()).await;
    let mut write = command(&a, "stock receive X 5 --request-id r-1");
    write.env("STOCKADE_ENDPOINT", proxy.address().to_string()).env("STOCKADE_TOKEN", &token);

    proxy.hold_replies();
    let (ran, ()) = tokio::join!(run(&mut write), async {
        eventually("it is applied", async || a.send(get_stock("X")).await.is_ok()).await;
        tokens.run("revoke dock").await.success();
        eventually("it is revoked", async || dock.send(display("X")).await.is_err()).await;
        proxy.cut();
        proxy.heal();
    });

    assert_says(&ran.failure(), &["UNAUTHENTICATED", "may have been applied", "--request-id r-1"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_narrow_token_imports_over_mutual_tls() {
    let folder = temp_folder();
    let path = |name: &str| folder.path().join(name).display().to_string();
    for side in ["server", "client"] {
        let (certificate, key) = self_signed();
        std::fs::write(path(&format!("{side}.crt")), certificate).unwrap();
        std::fs::write(path(&format!("{side}.key")), key).unwrap();
    }
    std::fs::write(path("stock.csv"), "sku,qty\nX,5\n").unwrap();
    let tokens = Tokens::new();
    let grant = format!("floor --role warehouse --owner {OWNER} --warehouse {WAREHOUSE}");
    let stack = (Stack::builder().without_redis().token(&tokens.create(&grant).await))
        .env("STOCKADE_TOKENS_FILE", tokens.path().to_str().unwrap())
        .env("STOCKADE_TLS_CERT_FILE", path("server.crt"))
        .env("STOCKADE_TLS_KEY_FILE", path("server.key"))
        .env("STOCKADE_TLS_CLIENT_CA_FILE", path("client.crt"))
        .start()
        .await;
    let a = stack.replica(0);
    let [file, ca, cert, key] = ["stock.csv", "server.crt", "client.crt", "client.key"].map(path);
    let trust = format!("--endpoint {} --ca-file \"{ca}\"", a.address());
    let identity = format!("--client-cert-file \"{cert}\" --client-key-file \"{key}\"");
    let import = format!("import \"{file}\" --mode add {trust} {identity}");

    assert_says(&cli(&a, &import).await.success(), &["1 applied"]);
    cli(&a, &format!("stock adjust X -1 --reason lost {trust} {identity}")).await.success();
    assert_says(&cli(&a, &import).await.success(), &["0 applied"]);

    for (line, cause) in [
        (format!("{import} --warehouse west"), "PERMISSION_DENIED"),
        (format!("{import} --token wrong"), "UNAUTHENTICATED"),
        (format!("stock get X --timeout 3s {trust}"), "pass --client-cert-file"),
        (format!("stock get X --endpoint {} --ca-file \"{cert}\"", a.address()), "certificate"),
    ] {
        assert_says(&cli(&a, &line).await.failure(), &[cause]);
    }
}
