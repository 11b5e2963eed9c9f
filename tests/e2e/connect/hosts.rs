//! URLs that list several hosts.

use std::net::SocketAddr;

use stockade_tests::harness::*;

use super::{assert_refused, receive_one};

fn url(hosts: &[SocketAddr], query: &str) -> String {
    let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
    format!("postgres://stockade@{}/postgres?{query}", hosts.join(","))
}

#[tokio::test]
async fn the_primary_is_found_among_the_hosts_before_and_after_a_failover() {
    let stack = Stack::builder().replicas(0).without_redis().start().await;
    let (primary, standby) = (stack.postgres(), stack.postgres().start_standby().await);
    let (closed, silent) = (Port::reserve(), Proxy::start(primary.address()).await);
    silent.black_hole();
    let hosts = [closed.address(), silent.address(), standby.address(), primary.address()];
    let attributes = "target_session_attrs=read-write";

    let causes = ["refused", "did not answer in time", "leads to a standby"];
    assert_refused(&url(&hosts[..3], attributes), &[], &causes).await;

    let replica = stack.add_replica(&[("STOCKADE_DATABASE_URL", &url(&hosts, attributes))]).await;
    receive_one(&replica).await;
    eventually_eq(1, async || standby.number("SELECT count(*) FROM stockade.stock").await).await;
    primary.kill().await;
    standby.promote().await;

    receive_one(&replica).await;
    assert_eq!(standby.number("SELECT on_hand::bigint FROM stockade.stock").await, 2);
    replica.ready().await;
    stack.finish().await;
}

#[tokio::test]
async fn the_standby_url_chooses_its_host_by_target_session_attrs() {
    let stack = Stack::builder().replicas(0).without_redis().start().await;
    let (primary, standby) = (stack.postgres(), stack.postgres().start_standby().await);
    let (first, second) = (primary.address(), standby.address());
    for (role, attributes, hosts, expected) in [
        ("a", "standby", &[first, second][..], &standby),
        ("b", "read-only", &[first, second], &standby),
        ("c", "prefer-standby", &[first, second], &standby),
        ("d", "prefer-standby", &[first, first], primary),
        ("e", "primary", &[second, first], primary),
        ("f", "any", &[second, first], &standby),
    ] {
        // A role for each case tells its connections from all others.
        primary.execute(&format!("CREATE ROLE {role} LOGIN SUPERUSER")).await;
        let url = url(hosts, &format!("target_session_attrs={attributes}&user={role}"));
        let replica = stack.add_replica(&[("STOCKADE_STANDBY_URL", &url)]).await;
        // Only a connection that was kept gets as far as a statement with parameters.
        let kept = format!(
            "SELECT count(*) FROM pg_stat_activity WHERE usename = '{role}' AND query ~ '[$]1'"
        );
        eventually(attributes, async || {
            replica.send(display(&request_id())).await.ok();
            expected.number(&kept).await > 0
        })
        .await;
        replica.kill().await;
    }
    stack.finish().await;
}
