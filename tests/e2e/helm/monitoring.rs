//! The alerts and the dashboard: valid, firing when they should, and made of real metrics.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};
use stockade_tests::harness::*;
use tokio::process::Command;

use super::{Manifest, NAMESPACE, PRODUCTION, items, text};

/// A series, with its values each minute while all is well and during the fault.
type Series = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const CASES: &[(&str, &[Series])] = &[
    ("StockadeDown", &[(r#"up{pod="a"}"#, "1+0x20", "0+0x20"), (r#"up{pod="b"}"#, "0+0x20", "0+0x20")]),
    ("StockadeCallsFailing", &[
        (r#"stockade_calls_total{reason="INSUFFICIENT_STOCK"}"#, "0+1000x20", "0+1000x20"),
        (r#"stockade_calls_total{reason="INTERNAL"}"#, "0+5x20", "0+20x20"),
    ]),
    ("StockadeSheddingLoad", &[(r#"stockade_calls_total{reason="OVERLOADED"}"#, "0+0x17 9 9 9", "0+9x20")]),
    ("StockadeReservationsSlow", &[
        (r#"stockade_call_duration_seconds_bucket{method="AuthorizeReservation",le="0.5"}"#, "0+995x20", "0+950x20"),
        (r#"stockade_call_duration_seconds_bucket{method="AuthorizeReservation",le="1"}"#, "0+1000x20", "0+1000x20"),
        (r#"stockade_call_duration_seconds_bucket{method="AuthorizeReservation",le="+Inf"}"#, "0+1000x20", "0+1000x20"),
    ]),
    ("StockadeRedisDown", &[("stockade_redis_up{}", "-1+0x20", "0+0x20")]),
    ("StockadeAnswersStale", &[
        ("stockade_display_reads_total{}", "0+100x20", "0+100x20"),
        ("stockade_display_stale_total{}", "0+4x20", "0+6x20"),
    ]),
    ("StockadePrimaryUnreachable", &[("stockade_db_primary_up{}", "1+0x19 0", "1+0x18 0 0")]),
    ("StockadeWritesFailing", &[(r#"stockade_db_trouble{kind="writes_failing"}"#, "0+0x19 1", "1+0x20")]),
    ("StockadeDiskFull", &[(r#"stockade_db_trouble{kind="disk_full"}"#, "0+0x20", "1+0x20")]),
    ("StockadeSynchronousStandbyLost", &[(r#"stockade_db_trouble{kind="standby_lost"}"#, "0+0x19 1", "1+0x20")]),
    ("StockadeNoSynchronousStandby", &[(r#"stockade_db_trouble{kind="no_synchronous_standby"}"#, "0+0x15 1+0x4", "1+0x20")]),
    ("StockadeFsyncOff", &[(r#"stockade_db_trouble{kind="fsync_off"}"#, "0+0x20", "1+0x20")]),
    ("StockadeClockSkew", &[("stockade_db_clock_skew_seconds{}", "0.1+0x20", "-600+0x20")]),
    ("StockadePoolExhausted", &[
        (r#"stockade_db_pool_wait_seconds_bucket{pool="reads",le="0.5"}"#, "0+995x20", "0+950x20"),
        (r#"stockade_db_pool_wait_seconds_bucket{pool="reads",le="1"}"#, "0+1000x20", "0+1000x20"),
        (r#"stockade_db_pool_wait_seconds_bucket{pool="reads",le="+Inf"}"#, "0+1000x20", "0+1000x20"),
    ]),
    ("StockadeStandbyLagging", &[("stockade_db_standby_lag_seconds{}", "20+0x20", "0+60x20")]),
    ("StockadeFeedLagging", &[("stockade_feed_lag_seconds{}", "1+0x19 9", "0+0x18 3 63")]),
    ("StockadeSyncBacklog", &[("stockade_sync_oldest_age_seconds{}", "20+0x20", "0+60x20")]),
    ("StockadeDeadLetters", &[
        (r#"stockade_sync_failed_deliveries{state="retrying"}"#, "4+0x20", "0+0x20"),
        (r#"stockade_sync_failed_deliveries{state="dead"}"#, "0+0x20", "1+0x20"),
    ]),
    ("StockadeCacheDrift", &[
        (r#"stockade_sync_drift_total{kind="behind"}"#, "0+1x20", "0+0x20"),
        (r#"stockade_sync_drift_total{kind="content"}"#, "0+0x20", "0+0x10 1+0x9"),
    ]),
];

fn alerts(manifest: &Manifest) -> impl Iterator<Item = &Value> {
    items(&manifest.one("PrometheusRule")["spec"]["groups"])
        .iter()
        .flat_map(|group| items(&group["rules"]))
}

/// The dashboard's queries, as Grafana would send them.
fn queries(manifest: &Manifest) -> Vec<String> {
    let file = &manifest.one("ConfigMap")["data"][format!("{NAMESPACE}-stockade.json")];
    let dashboard: Value = serde_json::from_str(text(file)).unwrap();
    let rows = items(&dashboard["panels"]).iter().filter(|panel| panel["type"] == "row");
    assert_eq!(
        rows.map(|row| text(&row["title"])).collect::<Vec<_>>(),
        ["Calls", "Caches", "Database", "Sync"]
    );
    (items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"])))
        .map(|target| text(&target["expr"]).replace("$__rate_interval", "1m"))
        .collect()
}

/// Runs `promtool` among these files.
async fn promtool(arguments: &[&str], files: &[(&str, &Value)]) {
    let folder = temp_folder();
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents.to_string()).unwrap();
    }
    run(Command::new(tool("promtool")).current_dir(folder.path()).args(arguments)).await.success();
}

#[tokio::test]
async fn each_alert_fires_on_its_fault_and_not_before() {
    let manifest = Manifest::render(&[PRODUCTION]).await;
    let names: Vec<_> = alerts(&manifest).map(|alert| text(&alert["alert"])).collect();
    assert_eq!(
        names,
        CASES.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
        "an alert has no case"
    );

    let release = format!(r#"{{namespace="{NAMESPACE}",job="stockade","#);
    let mut tests = Vec::new();
    for (alert, series) in CASES {
        for fires in [false, true] {
            let input = series.iter().map(|(name, well, faulty)| {
                json!({"series": name.replacen('{', &release, 1), "values": if fires { faulty } else { well }})
            });
            let firing = format!(
                r#"count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)"#
            );
            let expected = json!([{"labels": "{}", "value": u8::from(fires)}]);
            tests.push(json!({
                "interval": "1m",
                "input_series": input.collect::<Vec<_>>(),
                "promql_expr_test": [{"expr": firing, "eval_time": "20m", "exp_samples": expected}],
            }));
        }
    }
    let tests = json!({"rule_files": ["rules"], "tests": tests});
    let files = [("rules", &manifest.one("PrometheusRule")["spec"]), ("tests", &tests)];
    promtool(&["check", "rules", "rules"], &files).await;
    promtool(&["test", "rules", "tests"], &files).await;
}

#[tokio::test]
async fn each_alert_carries_its_value_and_links_to_a_section_of_the_runbook() {
    let manifest = Manifest::render(&[PRODUCTION]).await;
    let runbook = include_str!("../../../docs/operations.md");
    let headings = runbook.lines().filter(|line| line.starts_with("##"));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        format!("docs/operations.md#{}", words.replace(['`', ','], "").replace(' ', "-"))
    };
    let links: BTreeSet<_> = headings.map(anchor).collect();
    for alert in alerts(&manifest) {
        let (name, annotations) = (text(&alert["alert"]), &alert["annotations"]);
        assert!(links.contains(text(&annotations["runbook_url"])), "{name}");
        assert!(text(&annotations["summary"]).contains("{{ $") || name == "StockadeDown", "{name}");
    }
}

#[tokio::test]
async fn the_dashboard_s_queries_are_valid() {
    let queries = queries(&Manifest::render(&[PRODUCTION]).await);
    let rules: Vec<_> = (queries.iter().enumerate())
        .map(|(index, query)| json!({"record": format!("query_{index}"), "expr": query}))
        .collect();
    let groups = json!({"groups": [{"name": "dashboard", "rules": rules}]});
    promtool(&["check", "rules", "rules"], &[("rules", &groups)]).await;
}

/// What `expression` asks for that `metrics` lacks: metrics, and labels that it matches or groups by.
fn missing(expression: &str, metrics: &Metrics) -> Vec<String> {
    let words = |text: &str| -> Vec<String> {
        let outside_quotes = text.split('"').step_by(2);
        (outside_quotes
            .flat_map(|part| part.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')))
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
    };
    let enclosed = |open: &str, close| -> Vec<String> {
        expression
            .split(open)
            .skip(1)
            .flat_map(|rest| words(rest.split(close).next().unwrap()))
            .collect()
    };
    let mut labels = [enclosed("{", '}'), enclosed("by (", ')')].concat();
    // Prometheus adds these when it scrapes.
    labels.retain(|label| label != "namespace" && label != "job");
    (words(expression).into_iter().filter(|word| word.starts_with("stockade_")))
        .filter(|name| {
            !(metrics.samples.iter()).any(|sample| {
                sample.name == *name && labels.iter().all(|label| sample.labels.contains_key(label))
            })
        })
        .map(|name| format!("{name} {labels:?}"))
        .collect()
}

#[tokio::test]
async fn every_metric_and_label_in_the_alerts_and_the_dashboard_is_exported() {
    let manifest = Manifest::render(&[PRODUCTION]).await;
    let mut expressions = queries(&manifest);
    expressions.extend(alerts(&manifest).map(|alert| text(&alert["expr"]).to_owned()));
    let stack = Stack::start().await;
    let replica = stack.replica(0);

    replica.send(receive("X", 1)).await.unwrap();
    replica.send(reserve("A", &[("X", 1)])).await.unwrap();
    assert_eq!(refusal(replica.send(reserve("B", &[("X", 1)])).await), "INSUFFICIENT_STOCK");
    replica.displayed("X").await;

    eventually_eq(BTreeSet::new(), async || {
        let metrics = replica.metrics().await;
        expressions.iter().flat_map(|expression| missing(expression, &metrics)).collect()
    })
    .await;
    let metrics = replica.metrics().await;
    for wrong in [
        "stockade_call_total",
        r#"stockade_calls_total{cause="X"}"#,
        "sum by (rpc) (stockade_calls_total)",
    ] {
        assert_eq!(missing(wrong, &metrics).len(), 1, "{wrong}");
    }
    // The alerts match label values in these spellings.
    assert!(metrics.sum("stockade_calls_total", &[("reason", "INSUFFICIENT_STOCK")]) > 0.0);
    assert!(
        metrics.sum("stockade_call_duration_seconds_count", &[("method", "AuthorizeReservation")])
            > 0.0
    );
    stack.finish().await;
}
