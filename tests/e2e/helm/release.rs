//! Installing, upgrading and rolling back, on a real API server. The test plays the controllers.

use serde_json::{Value, json};
use stockade_tests::harness::*;

use super::{Manifest, PRODUCTION, chart, cluster::Cluster, text};

const DEPLOYMENT: &str = "deployment/stockade";
const JOB: &str = "job/stockade-migrate";

/// An object, and the status that a controller would give it.
type Report = (&'static str, Value);

/// Runs `helm ARGUMENTS --wait`, which must go on until the report that `meanwhile` ends with is made.
async fn helm(
    cluster: &Cluster,
    arguments: &[&str],
    meanwhile: impl Future<Output = Report>,
) -> Ran {
    let mut command = cluster.command("helm");
    let helm = run(command.current_dir(chart()).args(arguments).arg("--wait"));
    tokio::pin!(helm);
    tokio::select! {
        biased;
        last = meanwhile => tokio::join!(helm, report(cluster, last)).0,
        ran = &mut helm => panic!("helm did not wait: {ran:?}"),
    }
}

async fn report(cluster: &Cluster, (object, status): Report) {
    cluster.set_status(object, &status).await.success();
}

fn pod_of(owner: &Value) -> Value {
    let template = &owner["spec"]["template"];
    let metadata = json!({"generateName": "pod-", "labels": template["metadata"]["labels"]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
}

async fn image(cluster: &Cluster) -> Option<String> {
    let deployment = cluster.get(DEPLOYMENT).await?;
    Some(text(&deployment["spec"]["template"]["spec"]["containers"][0]["image"]).into())
}

/// Admits the migration's pod, while the tag `deployed` must still be. The report ends the Job.
async fn migrate(cluster: &Cluster, deployed: Option<&str>, succeeds: bool) -> Report {
    let job = eventually_some("the Job is created", async || cluster.get(JOB).await).await;
    cluster.create(&pod_of(&job)).await.success();
    assert_eq!(image(cluster).await, deployed.map(tagged));
    let time = &job["metadata"]["creationTimestamp"];
    let conditions = |types: [&str; 2]| types.map(|kind| json!({"type": kind, "status": "True"}));
    let status = if succeeds {
        json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions(["SuccessCriteriaMet", "Complete"])})
    } else {
        json!({"startTime": time, "failed": 1, "conditions": conditions(["FailureTarget", "Failed"])})
    };
    (JOB, status)
}

/// Waits for the Deployment to ask for this tag, and admits its pod. The report ends the rollout.
async fn roll_out(cluster: &Cluster, tag: &str) -> Report {
    eventually_eq(Some(tagged(tag)), async || image(cluster).await).await;
    let deployment = cluster.get(DEPLOYMENT).await.unwrap();
    cluster.create(&pod_of(&deployment)).await.success();
    let count = &deployment["spec"]["replicas"];
    let status = json!({
        "observedGeneration": deployment["metadata"]["generation"],
        "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    });
    (DEPLOYMENT, status)
}

fn tagged(tag: &str) -> String {
    format!("registry.example.com/stockade:{tag}")
}

/// Teaches the API server the Prometheus Operator's kinds, though not their schemas.
async fn define_monitoring_kinds(cluster: &Cluster) {
    for kind in ["ServiceMonitor", "PrometheusRule"] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
            "spec": {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        cluster.create(&definition).await.success();
        eventually("the kind is served", async || {
            cluster.kubectl(&["get", &plural]).await.code == Some(0)
        })
        .await;
    }
}

#[tokio::test]
async fn a_release_installs_upgrades_and_rolls_back_at_the_restricted_level() {
    let cluster = &Cluster::start().await;
    define_monitoring_kinds(cluster).await;
    let manifest = Manifest::render(&[PRODUCTION]).await;
    let mut careless = pod_of(manifest.one("Deployment"));
    careless["spec"]["containers"][0]["securityContext"] = json!({});
    assert!(cluster.create(&careless).await.failure().contains("violates PodSecurity"));

    let install = ["install", "stockade", ".", PRODUCTION, "--set=image.tag=v1"];
    let notes = helm(cluster, &install, async {
        report(cluster, migrate(cluster, None, true).await).await;
        roll_out(cluster, "v1").await
    });
    assert!(notes.await.success().contains("inventory.v1.InventoryService/ListStock"));
    cluster.create(manifest.one("Pod")).await.success();

    // The autoscaler's choice must survive what follows.
    cluster.kubectl(&["scale", DEPLOYMENT, "--replicas=3"]).await.success();
    let upgrade = |tag| ["upgrade", "stockade", ".", PRODUCTION, "--set", tag];
    helm(cluster, &upgrade("image.tag=v2"), async {
        report(cluster, migrate(cluster, Some("v1"), true).await).await;
        roll_out(cluster, "v2").await
    })
    .await
    .success();

    helm(cluster, &["rollback", "stockade", "1"], roll_out(cluster, "v1")).await.success();
    assert_eq!(cluster.get(JOB).await, None);
    assert_eq!(cluster.get(DEPLOYMENT).await.unwrap()["spec"]["replicas"], 3);

    let failing = migrate(cluster, Some("v1"), false);
    let error = helm(cluster, &upgrade("image.tag=v3"), failing).await.failure();
    assert!(error.contains("pre-upgrade"), "{error}");
    assert_eq!(image(cluster).await, Some(tagged("v1")));
    assert!(cluster.get(JOB).await.is_some(), "a failed migration's log must stay readable");
}
