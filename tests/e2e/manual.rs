//! The README and the docs say what the program does.

use std::fs;

use serde_json::Value;
use stockade_tests::harness::*;
use tokio::process::Command;

fn page(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

#[tokio::test]
async fn the_readmes_calls_work_as_pasted() {
    let stack = Stack::builder().replicas(1).start().await;
    let (address, grpcurl) = (stack.replica(0).address().to_string(), tool("grpcurl"));
    let mut replies = Vec::new();
    for line in page("README.md").lines().filter_map(|line| line.strip_prefix("grpcurl ")) {
        let line = format!("\"$0\" {}", line.replace("127.0.0.1:50051", &address));
        let printed = run(Command::new("sh").args(["-c", &line]).arg(&grpcurl)).await.success();
        replies.push(serde_json::from_str::<Value>(&printed).unwrap());
    }
    let shown = replies.last().unwrap();
    let totals = ["onHand", "available", "reserved", "version"].map(|name| &shown["stock"][name]);
    assert_eq!(totals, ["500", "390", "110", "3"]);
    assert!(shown["freshness"]["source"].as_str().unwrap().starts_with("SOURCE_"));
    stack.finish().await;
}

#[tokio::test]
async fn the_configuration_page_has_each_setting_with_its_default() {
    let help = run(stockade().args(["serve", "--help"])).await.success();
    let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut real: Vec<_> = (help.split("[env: ").skip(1))
        .map(|rest| {
            let (name, _) = rest.split_once(['=', ']']).unwrap();
            let default = rest.split_once(']').unwrap().1.trim_start().strip_prefix("[default: ");
            (name, default.map_or("", |default| default.split_once(']').unwrap().0))
        })
        .collect();
    let page = page("docs/configuration.md");
    let mut listed: Vec<_> = (page.lines().filter(|line| line.starts_with("| `STOCKADE_")))
        .map(|row| {
            let mut cells = row.split('|').skip(1).map(|cell| cell.trim().trim_matches('`'));
            (cells.next().unwrap(), cells.next().unwrap())
        })
        .collect();
    real.sort_unstable();
    listed.sort_unstable();
    assert!(real.contains(&("STOCKADE_LISTEN", "127.0.0.1:50051")));
    assert_eq!(listed, real);
}
