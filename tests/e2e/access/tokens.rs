//! The life of a token: made, put in force without a restart, limited, and revoked.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use futures_util::future::join_all;
use stockade_api::v1::{ListChangesRequest, WatchChangesRequest};
use stockade_tests::harness::*;
use tokio::process::Command;
use tonic::Code;
use tonic_types::StatusExt;

use super::{EVERYWHERE, Tokens};
use crate::shutdown::end_of;

#[tokio::test]
async fn the_command_keeps_hashes_and_grants_nothing_by_default() {
    let tokens = Tokens::new();
    let token = tokens.create("shop --role orders --owner 007 --owner a,b --all-warehouses").await;
    let kept = fs::read_to_string(tokens.path()).unwrap();
    assert!(token.len() > 40 && !kept.contains(&token[4..]), "{kept}");
    assert_eq!(fs::metadata(tokens.path()).unwrap().permissions().mode() & 0o777, 0o600);
    let listed = tokens.run("list --json").await.success();
    assert!(listed.contains(r#""owners":["007","a,b"],"warehouses":"all""#), "{listed}");

    for (arguments, expected) in [
        ("create till --role orders --all-owners", "--all-warehouses"),
        ("create till --role orders --all-warehouses", "--all-owners"),
        ("create till --all-owners --all-warehouses", "--role"),
        (
            "create till --role orders --owner a --all-owners --all-warehouses",
            "cannot be used with",
        ),
        ("create shop --role orders --all-owners --all-warehouses", "already named shop"),
        ("revoke till", "no token is named till"),
    ] {
        let error = tokens.run(arguments).await.failure();
        assert!(error.contains(expected), "{arguments}: {error}");
    }
    assert_eq!(fs::read_to_string(tokens.path()).unwrap(), kept);

    let lines: Vec<_> = (0..8).map(|n| format!("till-{n} --role reader {EVERYWHERE}")).collect();
    join_all(lines.iter().map(|line| tokens.create(line))).await;
    tokens.run("revoke shop").await.success();
    let listed = tokens.run("list").await.success();
    assert!(listed.matches("till-").count() == 8 && !listed.contains("shop"), "{listed}");
}

#[tokio::test]
async fn tokens_come_and_go_without_a_restart() {
    let tokens = Tokens::new();
    let stack = tokens.stack().await.env("STOCKADE_LOG", "trace,sqlx=info").start().await;
    let root = stack.replica(0);
    let mut roots = root.send(WatchChangesRequest::default()).await.unwrap();

    let token = tokens.create(&format!("dock --role warehouse {EVERYWHERE}")).await;
    let dock = root.with_token(Some(&token));
    let receipt = receive("X", 5);
    eventually("the token works", async || dock.send(receipt.clone()).await.is_ok()).await;
    let request_id = receipt.request_id.clone();
    let changes = ListChangesRequest { owner_id: OWNER.into(), request_id, ..Default::default() };
    assert_eq!(root.send(changes).await.unwrap().changes[0].caller, "dock");

    let docks = dock.send(WatchChangesRequest::default()).await.unwrap();
    tokens.run("revoke dock").await.success();
    assert_eq!(reason(&end_of(docks).await), "UNAUTHENTICATED");
    assert_eq!(refusal(dock.send(receipt).await), "UNAUTHENTICATED");

    root.send(receive("LAST", 1)).await.unwrap();
    eventually("another token's stream has gone on", async || {
        roots.message().await.unwrap().unwrap().changes.iter().any(|change| change.sku_id == "LAST")
    })
    .await;
    let narrowed = fs::read_to_string(tokens.path()).unwrap().replace("  - orders\n", "");
    fs::write(tokens.path(), narrowed).unwrap();
    assert_eq!(reason(&end_of(roots).await), "UNAUTHENTICATED");
    assert_eq!(refusal(root.send(release("order")).await), "PERMISSION_DENIED");

    assert!(!root.log().contains(&token[4..]) && !root.metrics().await.text.contains(&token[4..]));
    stack.finish().await;
}

#[tokio::test]
async fn a_broken_file_leaves_the_last_good_one_in_force() {
    let tokens = Tokens::new();
    let token = tokens.create(&format!("shop --role reader {EVERYWHERE}")).await;
    let stack = tokens.stack().await.without_redis().start().await;
    let (root, good) = (stack.replica(0), tokens.path().with_extension("good"));
    let shop = root.with_token(Some(&token));

    fs::rename(tokens.path(), &good).unwrap();
    for (contents, cause) in [
        (None, "No such file"),
        (Some(""), "missing field `tokens`"),
        (Some("tokens:\n- name: shop\n"), "missing field `sha256`"),
        (Some(&token), "holds a token itself"),
    ] {
        contents.inspect(|contents| fs::write(tokens.path(), contents).unwrap());
        eventually(cause, async || root.log().contains(cause)).await;
        shop.send(display("X")).await.unwrap();
        assert_eq!(refusal(root.with_token(None).send(display("X")).await), "UNAUTHENTICATED");
    }
    assert!(!root.log().contains(&token));
    let mut serve = stockade();
    serve.args(["serve", "--database-url", &stack.postgres().url(), "--listen", "127.0.0.1:0"]);
    let error = run(serve.arg("--tokens-file").arg(tokens.path())).await.failure();
    assert!(error.contains("cannot use the tokens") && !error.contains(&token), "{error}");

    fs::remove_file(tokens.path()).unwrap();
    symlink(&good, tokens.path()).unwrap();
    tokens.run("revoke shop").await.success();
    assert!(tokens.path().is_symlink());
    eventually("the mended file is read", async || shop.send(display("X")).await.is_err()).await;
    stack.finish().await;
}

#[tokio::test]
async fn a_rate_limit_is_each_tokens_own() {
    let tokens = Tokens::new();
    let usual = tokens.create(&format!("usual --role reader {EVERYWHERE}")).await;
    let raised = format!("raised --role reader {EVERYWHERE} --rate-limit 100000");
    let raised = tokens.create(&raised).await;
    let stack = tokens.stack().await.env("STOCKADE_RATE_LIMIT", "1").without_redis().start().await;
    let root = stack.replica(0);
    let burst = |token| {
        let client = root.with_token(Some(token));
        join_all((0..200).map(move |_| client.send(display("X"))))
    };

    let (limited, free) = tokio::join!(burst(&usual), burst(&raised));
    assert!(free.iter().all(Result::is_ok) && limited.iter().any(Result::is_ok));
    let status = limited.into_iter().find_map(Result::err).unwrap();
    assert_eq!((status.code(), &*reason(&status)), (Code::ResourceExhausted, "RATE_LIMITED"));
    assert!(status.get_details_retry_info().is_some());
    let usual = root.with_token(Some(&usual));
    eventually("the rate allows a call", async || usual.send(display("X")).await.is_ok()).await;
    stack.finish().await;
}

#[tokio::test]
async fn grpcurl_needs_only_the_header() {
    let tokens = Tokens::new();
    let token = tokens.create("shop --role reader --owner acme --warehouse east").await;
    let stack = tokens.stack().await.without_redis().start().await;
    let (address, header) =
        (stack.replica(0).address().to_string(), format!("authorization: Bearer {token}"));
    let grpcurl = async |arguments: &[&str]| {
        run(Command::new(tool("grpcurl")).arg("-plaintext").args(arguments)).await
    };

    assert!(grpcurl(&[&address, "list"]).await.failure().contains("this call needs a token"));
    let item = r#"{"owner_id": "acme", "warehouse_id": "east", "sku_id": "X"}"#;
    let method = "inventory.v1.InventoryService/DisplayStock";
    let shown = grpcurl(&["-H", &header, "-d", item, &address, method]).await.success();
    assert!(shown.contains("asOfTime"), "{shown}");
    stack.finish().await;
}
