//! The examples run, and their retries carry them over a connection that breaks.

use stockade_tests::harness::*;
use tokio::process::Command;

use crate::cli::assert_says;

async fn output_of(example: &mut Command) -> String {
    let stack = Stack::start().await;
    let proxy = Proxy::start(stack.replica(0).address()).await;
    example.env("STOCKADE_ENDPOINT", proxy.address().to_string()).env_remove("STOCKADE_TOKEN");
    proxy.hold_replies();
    let (ran, ()) = tokio::join!(run(example), async {
        proxy.reply_is_held().await;
        proxy.cut();
        proxy.heal();
    });
    let printed = ran.success();
    stack.finish().await;
    printed
}

#[tokio::test]
async fn the_rust_example_ships_an_order() {
    let printed = output_of(&mut Command::new(env!("CARGO_BIN_EXE_order"))).await;

    assert_says(
        &printed,
        &[
            "Held for 15 minutes: 3 at A-01",
            "After the short pick: 1 at BENCH, 2 at B-07",
            "Shipped: 7 on hand, 3 available, 4 locked",
        ],
    );
}

#[tokio::test]
async fn the_python_example_reserves_stock() {
    let printed =
        output_of(Command::new(tool("python")).arg(repository().join("examples/reserve.py"))).await;

    assert_says(&printed, &["10 on hand, 7 available", "8 more are refused"]);
}
