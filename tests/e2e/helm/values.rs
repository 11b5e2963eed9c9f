//! What the chart accepts and refuses.

use serde_json::json;

use super::{MESH, Manifest, PRODUCTION, helm, items};

#[tokio::test]
async fn the_defaults_and_every_example_pass_lint() {
    helm(&["lint", ".", "--strict"], &[]).await.success();
    let examples: Vec<_> = std::fs::read_dir(super::chart().join("ci")).unwrap().collect();
    assert!(!examples.is_empty());
    for example in examples {
        let path = example.unwrap().path();
        helm(&["lint", ".", "--strict", "--values", path.to_str().unwrap()], &[]).await.success();
    }
}

#[tokio::test]
async fn mistakes_are_refused_by_name() {
    for (mistake, named) in [
        ("replicas=3", "replicas"),
        ("database.password=secret", "password"),
        ("database.urlSecret.name=", "urlSecret"),
        ("auth.tokensSecret.name=", "tokensSecret"),
        ("database.sslMode=off", "sslMode"),
        ("tracing.protocol=http/json", "protocol"),
        ("redis.mode=ring", "mode"),
        ("settings.STOCKADE_WRITE_LANES=2", "STOCKADE_WRITE_LANES"),
        ("settings.shutdown-timeout=5m", "shutdown-timeout is set by the chart"),
        ("settings.database-url=postgres://db", "database-url is set by the chart"),
        ("podDisruptionBudget.maxUnavailable=0", "maxUnavailable"),
        ("ports.http=50051", "must differ"),
        ("autoscaling.enabled=true,autoscaling.minReplicas=9", "maxReplicas"),
        ("tls.providedByMesh=true,tls.clientCaSecret.name=clients", "clientCaSecret"),
    ] {
        let error = helm(&["template", "stockade", "."], &["--set", mistake]).await.failure();
        assert!(error.contains(named), "{mistake}: {error}");
    }
}

#[tokio::test]
async fn selectors_take_the_replicas_and_no_other_pod() {
    let manifest = Manifest::render(&[PRODUCTION]).await;
    let pods = [
        &manifest.one("Deployment")["spec"]["template"],
        &manifest.one("Job")["spec"]["template"],
        manifest.one("Pod"),
    ];
    let services = manifest.0.iter().filter(|object| object["kind"] == "Service");
    let selectors = services.map(|service| &service["spec"]["selector"]).chain([
        &manifest.one("PodDisruptionBudget")["spec"]["selector"]["matchLabels"],
        &manifest.one("NetworkPolicy")["spec"]["podSelector"]["matchLabels"],
    ]);
    for selector in selectors {
        let labels = selector.as_object().unwrap();
        let selected = pods.map(|pod| {
            labels.iter().all(|(name, value)| pod["metadata"]["labels"][name] == *value)
        });
        assert_eq!(selected, [true, false, false], "{selector}");
    }
}

#[tokio::test]
async fn a_network_policy_without_peers_admits_only_the_release() {
    let manifest = Manifest::render(&[MESH, "--set=networkPolicy.enabled=true"]).await;

    let release =
        json!({"app.kubernetes.io/name": "stockade", "app.kubernetes.io/instance": "stockade"});
    let rule =
        json!({"ports": [{"port": "grpc"}], "from": [{"podSelector": {"matchLabels": release}}]});
    assert_eq!(items(&manifest.one("NetworkPolicy")["spec"]["ingress"]), [rule]);
}

#[tokio::test]
async fn a_large_setting_stays_a_whole_number() {
    let manifest = Manifest::render(&["--set-json=settings.repair-rate=20000000"]).await;

    let container = &manifest.one("Deployment")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["args"], json!(["serve", "--repair-rate=20000000"]));
}
