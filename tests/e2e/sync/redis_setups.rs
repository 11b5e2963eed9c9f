//! Redis as one server, behind Sentinel and as a Cluster, each with a password and TLS.

use std::fs;

use deadpool_redis::redis::{self, FromRedisValue};
use futures_util::future::join_all;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use stockade::dev::TempFolder;
use stockade_api::v1::{self as pb, Source};
use stockade_tests::harness::*;

use super::probe::*;

const PASSWORD: &str = "data-secret";
const SENTINEL_PASSWORD: &str = "sentinel-secret";

/// A certificate authority, and a certificate of its for loopback.
struct Certificates(TempFolder);

impl Certificates {
    fn new() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Test authority");
        let issuer = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let server = CertificateParams::new(["127.0.0.1".to_owned()])
            .unwrap()
            .signed_by(&key, &issuer)
            .unwrap();
        let certificates = Self(temp_folder());
        for (name, pem) in
            [("ca", issuer.pem()), ("server", server.pem()), ("key", key.serialize_pem())]
        {
            fs::write(certificates.path(name), pem).unwrap();
        }
        certificates
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// A server that takes only TLS, and the test's commands on a socket in its folder.
    async fn start(&self, password: &'static str, more: &str) -> Secured {
        let config = format!(
            "port 0\ntls-port {{port}}\nunixsocket socket\nrequirepass {password}\ntls-auth-clients no
             tls-ca-cert-file {}\ntls-cert-file {}\ntls-key-file {}\ntls-replication yes\n{more}",
            self.path("ca"),
            self.path("server"),
            self.path("key")
        );
        let server = Secured { redis: Redis::start(&[&config]).await, password };
        eventually("the socket is there", async || server.redis.folder().join("socket").exists())
            .await;
        server
    }

    /// A Cluster with a node for each range of slots.
    async fn cluster(&self, slots: &[&str]) -> Vec<Secured> {
        let start = |_| self.start(PASSWORD, "cluster-enabled yes\ntls-cluster yes");
        let nodes = join_all(slots.iter().map(start)).await;
        for (node, slots) in nodes.iter().zip(slots) {
            node.query::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}")).await;
            node.query::<()>(&format!("CLUSTER MEET 127.0.0.1 {}", nodes[0].port())).await;
        }
        for node in &nodes {
            node.reports("CLUSTER INFO", "cluster_state:ok").await;
        }
        nodes
    }

    fn stack(&self, urls: String) -> StackBuilder {
        steady()
            .without_redis()
            .replicas(2)
            .env("SSL_CERT_FILE", self.path("ca"))
            .env("STOCKADE_REDIS_URL", urls)
    }
}

struct Secured {
    redis: Redis,
    password: &'static str,
}

impl Secured {
    fn url(&self) -> String {
        format!("rediss://:{}@{}", self.password, self.redis.address())
    }

    fn port(&self) -> String {
        self.redis.address().port().to_string()
    }

    async fn query<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_query(command).await.unwrap()
    }

    async fn try_query<T: FromRedisValue>(&self, command: &str) -> redis::RedisResult<T> {
        let url =
            format!("redis+unix://{}/socket?pass={}", self.redis.folder().display(), self.password);
        let patient = redis::AsyncConnectionConfig::new()
            .set_response_timeout(None)
            .set_connection_timeout(None);
        let client = redis::Client::open(url).unwrap();
        let mut connection = client.get_multiplexed_async_connection_with_config(&patient).await?;
        let words: Vec<_> = command.split(' ').collect();
        redis::Cmd::new().arg(words).query_async(&mut connection).await
    }

    /// A failed query is tried again, since Sentinel closes the connections of a server that it promotes.
    async fn reports(&self, command: &str, words: &str) {
        let says =
            async || self.try_query(command).await.is_ok_and(|said: String| said.contains(words));
        eventually(words, says).await;
    }
}

/// Asserts that changes made through one replica reach the other by way of Redis.
async fn carries_changes(stack: &Stack) {
    let (a, b) = (stack.replica(0), stack.replica(1));
    let skus = [skus("S", 50), vec!["{tagged}".into(), "}{".into()]].concat();
    // A replica's first call after an outage may still find its connection broken.
    let is_from_redis = async || {
        let version =
            a.send(receive_each(&skus)).await.unwrap().outcome.unwrap().changes[0].version;
        settled(stack).await;
        let results = b.send(batch(&skus)).await.unwrap().results;
        assert!(results.iter().all(|result| result.stock.as_ref().unwrap().version == version));
        results.iter().all(|result| result.freshness.as_ref().unwrap().source() == Source::Redis)
    };
    eventually("Redis answers for every item", is_from_redis).await;
    let repair = pb::RepairCacheRequest { reason: "routine".into(), ..Default::default() };
    assert_eq!(surely(&b, repair).await.repair.unwrap().item_count, 52);
    settled(stack).await;
    assert_eq!(undelivered(&b).await, []);
    for replica in [a, b] {
        eventually_eq(1, async || count(&replica, "redis_up", &[]).await).await;
        assert!(!replica.log().contains("-secret"), "a password is in the log");
    }
}

#[tokio::test]
async fn one_server_is_used_only_with_its_password_and_a_trusted_certificate() {
    let (certificates, stranger) = (Certificates::new(), Certificates::new());
    let server = certificates.start(PASSWORD, "").await;
    let stack = certificates.stack(server.url()).start().await;
    carries_changes(&stack).await;
    assert_eq!(server.query::<usize>("DBSIZE").await, 52);

    for (name, value) in
        [("SSL_CERT_FILE", &*stranger.path("ca")), ("STOCKADE_REDIS_PASSWORD", "wrong-secret")]
    {
        let replica = stack.add_replica(&[(name, value)]).await;
        assert_eq!(
            show(&replica, "unknown").await.origin(),
            (0, Source::Primary, "redis_unavailable"),
            "{name}"
        );
        eventually("the failure is logged", async || replica.log().contains("Redis monitor")).await;
        assert!(count(&replica, "redis_up", &[]).await == 0 && !replica.log().contains("-secret"));
    }
    stack.finish().await;
}

#[tokio::test]
async fn replicas_follow_sentinel_through_a_planned_and_a_forced_failover() {
    let certificates = Certificates::new();
    let replication = format!("masterauth {PASSWORD}\nrepl-diskless-sync-delay 0");
    let first = certificates.start(PASSWORD, &replication).await;
    let second = certificates
        .start(PASSWORD, &format!("{replication}\nreplicaof 127.0.0.1 {}", first.port()))
        .await;
    second.reports("INFO replication", "master_link_status:up").await;
    let monitor = format!(
        "sentinel monitor stock 127.0.0.1 {} 1\nsentinel auth-pass stock {PASSWORD}
         sentinel down-after-milliseconds stock 2000\nsentinel failover-timeout stock 3000",
        first.port()
    );
    let (dead, sentinel) = (
        certificates.start(SENTINEL_PASSWORD, &monitor).await,
        certificates.start(SENTINEL_PASSWORD, &monitor).await,
    );
    dead.redis.kill().await;
    let stack = certificates
        .stack(format!("{},{}", dead.url(), sentinel.url()))
        .env("STOCKADE_REDIS_MODE", "sentinel");
    let stack = stack
        .env("STOCKADE_REDIS_SENTINEL_MASTER", "stock")
        .env("STOCKADE_REDIS_PASSWORD", PASSWORD);
    let stack = stack.start().await;
    carries_changes(&stack).await;

    // The old master lives on as a read-only copy, with the replicas' connections still open.
    fail_over(&sentinel).await;
    second.reports("INFO replication", "role:master").await;
    first.reports(&format!("REPLICAOF 127.0.0.1 {}", second.port()), "OK").await;
    carries_changes(&stack).await;

    first.reports("INFO replication", "master_link_status:up").await;
    second.redis.kill().await;
    carries_changes(&stack).await;
    first.reports("INFO replication", "role:master").await;
    stack.finish().await;
}

async fn fail_over(sentinel: &Secured) {
    let knows_a_replica = async || {
        let replicas: Vec<std::collections::HashMap<String, String>> =
            sentinel.query("SENTINEL REPLICAS stock").await;
        replicas
            .iter()
            .any(|replica| replica["flags"] == "slave" && replica["master-link-status"] == "ok")
    };
    eventually("Sentinel knows a replica", knows_a_replica).await;
    sentinel.query::<()>("SENTINEL FAILOVER stock").await;
}

#[tokio::test]
async fn a_cluster_spreads_the_keys_and_a_lost_node_is_outlasted() {
    let certificates = Certificates::new();
    let nodes = certificates.cluster(&["0 5000", "5001 11000", "11001 16383"]).await;
    let urls = format!("{},{}", nodes[0].url(), nodes[1].url());
    let stack = certificates.stack(urls).env("STOCKADE_REDIS_MODE", "cluster");
    let stack = stack.env("STOCKADE_REDIS_TIMEOUT", "1s").start().await;
    carries_changes(&stack).await;
    let sizes = join_all(nodes.iter().map(|node| node.query::<usize>("DBSIZE"))).await;
    assert!(sizes.iter().sum::<usize>() == 52 && !sizes.contains(&0), "{sizes:?}");

    let (a, b, fresh) = (stack.replica(0), stack.replica(1), skus("new", 30));
    nodes[2].redis.kill().await;
    a.send(receive_each(&fresh)).await.unwrap();
    followed(&b).await;
    assert!(b.send(batch(&fresh)).await.unwrap().results.iter().all(|result| result.found));
    rises_above(&b, "sync_oldest_age_seconds", 1.0).await;
    assert_eq!(count(&b, "sync_backlog_steps", &[]).await, 1);
    nodes[2].redis.restart().await;
    settled(&stack).await;
    assert_eq!(undelivered(&b).await, []);
    assert_eq!(
        count(&a, "sync_retries_total", &[]).await + count(&b, "sync_retries_total", &[]).await,
        0
    );
    stack.finish().await;
}

#[tokio::test]
async fn a_cluster_behind_one_address_works_in_single_mode() {
    let certificates = Certificates::new();
    let nodes = certificates.cluster(&["0 16383"]).await;
    let stack = certificates.stack(nodes[0].url()).start().await;
    carries_changes(&stack).await;
    assert_eq!(stack.replica(1).log().matches("this Redis is a Cluster").count(), 1);
    stack.finish().await;
}

#[tokio::test]
async fn one_node_of_a_cluster_in_single_mode_is_named_and_is_no_miss() {
    let certificates = Certificates::new();
    let nodes = certificates.cluster(&["0 8000", "8001 16383"]).await;
    let stack = certificates.stack(nodes[0].url()).start().await;
    let a = stack.replica(0);
    followed(&a).await;
    for result in a.send(batch(skus("S", 50))).await.unwrap().results {
        assert_eq!(result.freshness.unwrap().fallback_reason, "redis_unavailable");
    }
    assert!(a.log().contains("set STOCKADE_REDIS_MODE=cluster"), "{}", a.log());
    stack.finish().await;
}

#[tokio::test]
async fn reads_that_redis_refuses_are_logged_once() {
    let stack = steady().redis_setting("user default on nopass ~* +@all -mget").start().await;
    let a = stack.replica(0);
    for sku in ["X", "Y"] {
        assert_eq!(show(&a, sku).await.source, Source::Primary);
    }
    let log = a.log();
    let refusals: Vec<_> = log.lines().filter(|line| line.contains("refuses reads")).collect();
    assert!(matches!(refusals[..], [line] if line.contains("mget")), "{log}");
    stack.finish().await;
}
