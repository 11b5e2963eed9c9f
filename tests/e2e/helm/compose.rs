//! The Compose file and the Dockerfile, as far as they can be checked without a Docker engine.

use std::fs;

use serde_json::Value;
use stockade_tests::harness::*;
use tokio::process::Command;

use super::{assert_reads, items, text};

fn compose_config() -> Command {
    let mut compose = Command::new(tool("docker-compose"));
    compose.env_clear().current_dir(repository());
    compose.args(["--env-file=/dev/null", "config", "--format=json"]);
    compose
}

#[tokio::test]
async fn compose_needs_a_password_and_publishes_only_on_loopback() {
    assert!(run(&mut compose_config()).await.failure().contains("POSTGRES_PASSWORD"));

    let services = services().await;
    let services = services.as_object().unwrap();
    let hosts = services.values().flat_map(|service| items(&service["ports"]));
    assert_eq!(hosts.map(|port| text(&port["host_ip"])).collect::<Vec<_>>(), ["127.0.0.1"; 3]);
    for service in [&services["stockade"], &services["migrate"]] {
        let variables = service["environment"].as_object().unwrap().keys();
        assert_reads(&[text(&service["command"][0])], variables).await;
    }
}

async fn services() -> Value {
    let config = run(compose_config().env("POSTGRES_PASSWORD", "chosen")).await.success();
    serde_json::from_str::<Value>(&config).unwrap()["services"].take()
}

#[tokio::test]
async fn the_url_suits_a_postgres_without_tls_under_the_services_name() {
    let (services, postgres) = (services().await, Postgres::start(&[]).await);
    postgres.execute("CREATE DATABASE stockade").await;
    let url = text(&services["migrate"]["environment"]["STOCKADE_DATABASE_URL"]);

    let mut migrate = stockade();
    migrate.env("PGHOSTADDR", "127.0.0.1").env("PGPORT", postgres.address().port().to_string());
    run(migrate.args(["migrate", "--database-url", url])).await.success();
}

#[tokio::test]
async fn jaegers_memory_is_bounded() {
    let jaeger = &services().await["jaeger"];

    assert!(text(&jaeger["mem_limit"]).parse::<u64>().unwrap() <= 1 << 30);
    assert!(items(&jaeger["command"]).iter().any(|flag| text(flag).contains("max-traces")));
}

#[tokio::test]
async fn the_image_is_built_with_the_workspace_s_rust_and_sets_real_variables() {
    let dockerfile = fs::read_to_string(repository().join("Dockerfile")).unwrap();

    assert!(dockerfile.contains(concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION"), "-")));
    let variables = dockerfile.lines().find_map(|line| line.strip_prefix("ENV ")).unwrap();
    assert_reads(&["serve"], variables.split([' ', '='])).await;
}

#[test]
fn the_image_is_built_and_run_on_debian_13() {
    let dockerfile = fs::read_to_string(repository().join("Dockerfile")).unwrap();
    let bases: Vec<_> = dockerfile.lines().filter(|line| line.starts_with("FROM ")).collect();

    // A binary may not start on an older C library than the one that it was linked with.
    assert!(bases[0].contains("-trixie") && bases[1].contains("-debian13"), "{bases:?}");
}
