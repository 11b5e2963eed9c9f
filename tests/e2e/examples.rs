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

fn node() -> Command {
    let mut node = Command::new(tool("node"));
    node.current_dir(repository().join("examples/node"));
    node
}

/// What the Python and Node examples both print.
const TEA_ORDER: &[&str] = &[
    "Held in east and west: 1 waiting until 20",
    "8 more are refused",
    "Shipped from east: RESERVATION_STATE_ACTIVE",
    "Shipped from west: RESERVATION_STATE_COMMITTED",
    "One tea came back: 8 on hand, 8 available",
];

#[tokio::test]
async fn the_rust_example_ships_a_split_order() {
    let printed = output_of(&mut Command::new(env!("CARGO_BIN_EXE_order"))).await;

    assert_says(
        &printed,
        &[
            "Held for 15 minutes: 3 at east A-01, 1 waiting until 20",
            "After the short pick: 1 at east BENCH, 2 at east B-07, 1 waiting",
            "Shipped the mugs: 7 on hand, 3 available, 4 locked",
            "Shipped the teapot: 4 on hand, 4 available, 0 locked",
            "A mug came back: 8 on hand, 4 available, 4 locked",
        ],
    );
}

#[tokio::test]
async fn the_python_example_ships_a_split_order() {
    let printed =
        output_of(Command::new(tool("python")).arg(repository().join("examples/reserve.py"))).await;

    assert_says(&printed, TEA_ORDER);
}

#[tokio::test]
async fn the_node_example_ships_a_split_order() {
    assert_says(&output_of(node().arg("order.ts")).await, TEA_ORDER);
}

#[tokio::test]
async fn the_node_example_outlasts_an_outage_that_the_service_config_alone_does_not() {
    let stack = Stack::start().await;
    let proxy = Proxy::start(stack.replica(0).address()).await;
    let run_node = async |arguments: &[&str]| {
        let endpoint = proxy.address().to_string();
        run(node().args(arguments).env("STOCKADE_ENDPOINT", endpoint).env_remove("STOCKADE_TOKEN"))
            .await
    };
    let source = std::fs::read_to_string(repository().join("examples/node/order.ts")).unwrap();
    let config_only = source.replace("new Metadata({ waitForReady: true })", "new Metadata()");
    proxy.cut();

    let (example, ()) = tokio::join!(run_node(&["order.ts"]), async {
        // Twice, so that the outage is longer than the example's own attempts, whatever their jitter.
        for _ in 0..2 {
            let ran = run_node(&["--input-type=module-typescript", "--eval", &config_only]).await;
            assert_says(&ran.failure(), &["14 UNAVAILABLE"]);
        }
        proxy.heal();
    });

    assert_says(&example.success(), TEA_ORDER);
    stack.finish().await;
}
