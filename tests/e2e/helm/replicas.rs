//! The real binary, started exactly as the chart's Job, Deployment and test would start it.

use std::fs;

use nix::sys::signal::Signal;
use stockade::dev::Process;
use stockade_tests::harness::*;

use super::{
    MESH, Manifest, PRODUCTION, create_token,
    pod::{Pod, Secrets},
};
use crate::tls::self_signed;

/// A release whose one replica has started on an empty database.
struct Release {
    server: Server,
    replica: Pod,
    migration: Pod,
    test: Pod,
    _ports: [Port; 2],
}

impl Release {
    async fn start(values: &str, mut secrets: Secrets) -> Self {
        let folder = temp_folder();
        let tokens = folder.path().join("tokens.yaml");
        secrets.insert(("stockade-test-token", "token"), create_token(&tokens, "reader").await);
        secrets.insert(("stockade-tokens", "tokens.yaml"), fs::read_to_string(tokens).unwrap());
        let ports = [Port::reserve(), Port::reserve()];
        let settings = format!(
            "--set=ports.grpc={},ports.http={},shutdown.delaySeconds=0",
            ports[0].number(),
            ports[1].number()
        );
        let manifest = Manifest::render(&[values, &settings]).await;
        let spec = |kind| &manifest.one(kind)["spec"]["template"]["spec"];
        let (replica, migration) = (
            Pod::prepare(spec("Deployment"), &secrets).await,
            Pod::prepare(spec("Job"), &secrets).await,
        );

        // The Service's part.
        let mut test = Pod::prepare(&manifest.one("Pod")["spec"], &secrets).await;
        let endpoint = test.env.get_mut("STOCKADE_ENDPOINT").unwrap();
        let scheme = endpoint.strip_suffix("stockade.warehouse.svc:50051").unwrap();
        *endpoint = format!("{scheme}{}", replica.address("grpc"));

        let log = replica.root.path().join("replica.log");
        let process =
            Process::spawn("the replica", replica.command().as_std_mut(), &log, Signal::SIGKILL)
                .unwrap();
        process.wait_until(|| replica.passes("startupProbe")).await.unwrap();
        Self { server: Server::new(process), replica, migration, test, _ports: ports }
    }

    async fn migrate(&self) {
        run(&mut self.migration.command()).await.success();
        eventually("it is ready", async || self.replica.passes("readinessProbe").await).await;
    }
}

#[tokio::test]
async fn in_a_mesh_readiness_follows_the_primary_and_liveness_does_not() {
    let postgres = Postgres::start(&[]).await;
    // As a database operator provides it: a role that owns its database and has no other rights.
    postgres.execute("CREATE ROLE app LOGIN").await;
    postgres.execute("CREATE DATABASE app OWNER app").await;
    // By a name that is not loopback, as in a cluster, so the values must allow plain text.
    let url = format!("postgres://app@db:{}/app?hostaddr=127.0.0.1", postgres.address().port());
    let release = Release::start(MESH, [(("stockade-database", "uri"), url)].into()).await;
    let replica = &release.replica;
    assert!(!replica.passes("readinessProbe").await, "ready before the migration");

    release.migrate().await;
    run(&mut release.test.command()).await.success();
    let stranger = Client::new(&format!("http://{}", replica.address("grpc")), None);
    assert_eq!(refusal(stranger.send(get_stock("X")).await), "UNAUTHENTICATED");

    postgres.kill().await;
    eventually("it is unready", async || !replica.passes("readinessProbe").await).await;
    assert!(replica.passes("livenessProbe").await);
    postgres.restart().await;
    // As before each upgrade.
    release.migrate().await;

    assert!(release.server.stop_with(Signal::SIGTERM).await.success());
}

#[tokio::test]
async fn the_production_values_use_tls_everywhere_a_standby_and_redis() {
    let (database, service, client) = (self_signed(), self_signed(), self_signed());
    let postgres = Postgres::start(&[]).await;
    postgres.put_file("server.crt", &database.0);
    postgres.put_file("server.key", &database.1);
    postgres.execute("ALTER SYSTEM SET ssl = on").await;
    postgres.restart().await;
    let standby = postgres.start_standby().await;
    let redis = Redis::start(&["requirepass open-sesame"]).await;
    let secrets = Secrets::from([
        (("stock-db-app", "uri"), postgres.url()),
        (("stock-db-standby", "uri"), standby.url()),
        (("stock-db-ca", "ca.crt"), database.0),
        (("stock-cache", "url"), redis.url()),
        (("stock-cache", "password"), "open-sesame".into()),
        (("stockade-tls", "ca.crt"), service.0.clone()),
        (("stockade-tls", "tls.crt"), service.0.clone()),
        (("stockade-tls", "tls.key"), service.1),
        (("stockade-clients", "ca.crt"), client.0.clone()),
        (("stockade-test-client", "tls.crt"), client.0),
        (("stockade-test-client", "tls.key"), client.1),
    ]);
    let release = Release::start(PRODUCTION, secrets).await;

    release.migrate().await;
    run(&mut release.test.command()).await.success();
    assert!(release.replica.passes("livenessProbe").await);
    eventually("Redis takes the password", async || {
        let (_, metrics) = http_get(release.replica.address("http"), "/metrics").await.unwrap();
        Metrics::parse(metrics).sum("stockade_redis_up", &[]) > 0.0
    })
    .await;

    let mut anonymous = release.test.command();
    anonymous.env_remove("STOCKADE_CLIENT_CERT_FILE").env_remove("STOCKADE_CLIENT_KEY_FILE");
    run(anonymous.arg("--timeout=1s")).await.failure();
    fs::write(&release.migration.env["PGSSLROOTCERT"], service.0).unwrap();
    let error = run(&mut release.migration.command()).await.failure();
    assert!(error.contains("certificate"), "another authority was trusted: {error}");
}

#[tokio::test]
async fn the_collectors_protocol_and_authority_reach_the_replica() {
    let tracing = "--set=tracing.endpoint=https://collector:4318,tracing.protocol=http/protobuf,\
                   tracing.caSecret.name=collector";
    let manifest = Manifest::render(&[MESH, tracing]).await;
    let secrets = Secrets::from([
        (("stockade-database", "uri"), String::new()),
        (("stockade-tokens", "tokens.yaml"), String::new()),
        (("collector", "ca.crt"), "the authority".into()),
    ]);

    let pod = Pod::prepare(&manifest.one("Deployment")["spec"]["template"]["spec"], &secrets).await;

    assert_eq!(pod.env["OTEL_EXPORTER_OTLP_PROTOCOL"], "http/protobuf");
    let mounted = fs::read_to_string(&pod.env["OTEL_EXPORTER_OTLP_CERTIFICATE"]).unwrap();
    assert_eq!(mounted, "the authority");
}

#[tokio::test]
async fn after_a_rollback_the_older_release_migrates_and_serves_on_the_newer_schema() {
    let stack = Stack::start().await;
    let from_the_future =
        "INSERT INTO stockade.migrations (version, description, success, checksum, execution_time)
                           VALUES (999999, 'a later release', true, '', 0)";
    stack.postgres().execute(from_the_future).await;

    run(stockade().arg("migrate").env("STOCKADE_DATABASE_URL", stack.postgres().url()))
        .await
        .success();

    stack.add_replica(&[]).await.send(receive("X", 1)).await.unwrap();
    stack.finish().await;
}
