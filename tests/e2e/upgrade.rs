//! Data that a release stored opens whole, and nothing is written by a build that would misread it.

use std::path::PathBuf;

use prost::Message;
use serde_json::Value;
use stockade_api::v1 as pb;
use stockade_tests::{
    harness::*,
    recording::{self, Recording},
};

use crate::stock::calls::{
    With, availability, cancel_transfer, changes_of, confirm, item, lines, list_reservations,
    one_replica, recall_batch, reservation, rows, sourced, take_back, trace_batch, unlock,
};

/// A later build may say more than the release did, and nothing less or different.
#[track_caller]
fn assert_includes(now: &Value, released: &Value, path: &str) {
    match released {
        Value::Object(fields) => {
            for (name, value) in fields {
                assert_includes(&now[name], value, &format!("{path}.{name}"));
            }
        }
        Value::Array(elements) => {
            assert_eq!(now.as_array().map(Vec::len), Some(elements.len()), "{path}: {now}");
            for (index, element) in elements.iter().enumerate() {
                assert_includes(&now[index], element, &format!("{path}[{index}]"));
            }
        }
        _ if path.ends_with("nextPageToken") => assert!(now.is_string(), "{path}"),
        _ => assert_eq!(now, released, "{path}"),
    }
}

async fn migrated(dump: PathBuf) -> Stack {
    let stack = Stack::builder().dump(dump).without_redis();
    let stack = stack.env("STOCKADE_ANSWER_RETENTION", "36500d");
    stack.env("STOCKADE_FEED_RETENTION", "36500d").start().await
}

#[tokio::test]
async fn a_database_of_format_1_gives_the_answers_that_its_release_gave() {
    let folder = recording::formats().join("1");
    let recorded = std::fs::read_to_string(folder.join("recording.json")).unwrap();
    let Recording { calls, cursor, events, views } = serde_json::from_str(&recorded).unwrap();
    let stack = migrated(folder.join("dump.sql")).await;
    let a = stack.replica(0);

    for call in &calls {
        let reply = call.send(&a).await;
        assert_includes(&reply, &call.reply, &format!("{} {}", call.method, call.request));
        assert!(reply.get("outcome").is_none_or(|outcome| outcome["replayed"] == true), "{reply}");
    }
    assert_eq!(recording::events_after(&a, &cursor).await, events);
    let now = serde_json::to_value(recording::views(stack.postgres()).await).unwrap();
    assert_includes(&now, &serde_json::to_value(views).unwrap(), "views");
    let products = "SELECT count(*) FROM stockade.pending_deliveries WHERE kind = 'product'";
    assert_eq!(stack.postgres().number(products).await, 1);

    // The release's records can be worked on, and their constraints still hold.
    a.send(unlock("recall")).await.unwrap();
    let mut lock = crate::stock::calls::recall("again", "TEA", "B1");
    lock.location_id = Some("A-1".into());
    assert_eq!(a.send(lock).await.unwrap().affected_reservation_ids, ["cart", "paid"]);
    assert_eq!(refusal(a.send(commit("paid")).await), "RESERVATION_SHORT");
    let shipped = a.send(commit("cart")).await.unwrap().reservation.unwrap();
    assert_eq!(shipped.lines[0].committed_from[0].batch_no, "B2");

    // Its batches can be traced and recalled, and its open transfers cancelled.
    let trace = a.send(trace_batch("TEA", "B1")).await.unwrap();
    let shipments: Vec<_> =
        trace.shipments.iter().map(|s| [&s.reservation_id, &s.biz_no, &s.quantity]).collect();
    assert_eq!(shipments, [["paid", "SO-2", "2"], ["shipped", "SO-3", "3"]]);
    assert_eq!((trace.receipts.len(), trace.stocks.len()), (1, 2));
    let locked = a.send(recall_batch("all", "TEA", "B1")).await.unwrap().warehouses;
    let open =
        pb::ListTransfersRequest { owner_id: OWNER.into(), open_only: true, ..Default::default() };
    let open = a.send(open).await.unwrap().transfers.remove(0);
    assert_eq!(locked[1].in_transit, open.lines[0].in_transit);
    let cancelled = a.send(cancel_transfer(&open.transfer_id)).await.unwrap().transfer.unwrap();
    assert_eq!(cancelled.lines[0].returned, open.lines[0].in_transit);
    stack.finish().await;
}

/// The SKU of the dump's reservation `partial`, all of which a short pick has locked.
const CUP: &str = "杯 \"1\"";

#[tokio::test]
async fn the_releases_reservations_have_their_history_and_take_the_new_calls() {
    let stack = migrated(recording::formats().join("1/dump.sql")).await;
    let a = stack.replica(0);
    let steps = async |id| {
        let describe = |change: &pb::Change| format!("{:?} {}", change.kind(), change.sku_id);
        rows(&a, &changes_of(id), 2).await.iter().map(describe).collect::<Vec<_>>()
    };
    assert_eq!(
        steps("paid").await,
        ["Reserve TEA", "Confirm TEA", "Amend TEA", "Move TEA", "Commit TEA"]
    );
    assert_eq!(steps("expired").await, ["Reserve RICE", "Expire RICE"]);

    let returned = a.send(take_back("shipped", "A-1", 3)).await.unwrap().reservation.unwrap();
    assert_eq!(
        (&*returned.lines[0].returned, &*returned.warehouse_ids.join(" ")),
        ("3", WAREHOUSE)
    );
    assert_eq!(steps("shipped").await, ["Reserve TEA", "Commit TEA", "ReverseCommit TEA"]);

    // The east has 70 beyond its safety stock. The west has 4, and 5 on their way.
    let tea = a.send(availability(&["TEA"])).await.unwrap().results.remove(0);
    assert_eq!([tea.available, tea.promisable], ["74", "79"]);
    let split = a.send(sourced("split", &[("TEA", 74)])).await.unwrap().reservation.unwrap();
    assert_eq!(split.warehouse_ids, ["east", "west"]);

    // The release did not record how much of this line was lost and how much was never granted.
    a.send(receive(CUP, 5)).await.unwrap();
    assert_eq!(lines(&reservation(&a, "partial").await), ["12 = 0+0+0+12", "1 = 0+0+0+1"]);
    stack.finish().await;
}

#[tokio::test]
async fn a_reservation_that_had_lost_stock_under_the_release_waits_and_is_filled() {
    // This makes `partial` what the release stores for 9 cups, all or nothing, after the same short pick.
    let mut dump = std::fs::read_to_string(recording::formats().join("1/dump.sql")).unwrap();
    for (stored, replacement) in [
        (r#""version":2,"policy":"as_available","#, r#""version":2,"#),
        (r#""short":"12"},{"line_id":"2","sku_id":"UNKNOWN","short":"1"}"#, r#""short":"9"}"#),
        ("2027-01-07 06:08:23.631569+00\t0\tacme\tUNKNOWN\teast\t\t\t{partial}\n", ""),
    ] {
        assert_eq!(dump.matches(stored).count(), 1, "{stored}");
        dump = dump.replace(stored, replacement);
    }
    let folder = temp_folder();
    std::fs::write(folder.path().join("dump.sql"), dump).unwrap();
    let stack = migrated(folder.path().join("dump.sql")).await;
    let a = stack.replica(0);

    let waiting = rows(&a, &list_reservations().with(|r| r.waiting_only = true), 9).await;
    let waiting: Vec<_> =
        waiting.iter().map(|r| [&r.reservation_id, &r.lines[0].waiting]).collect();
    assert_eq!(waiting, [["partial", "9"]]);
    assert_eq!(item(&a, CUP).await.waiting, "9");
    assert_eq!(a.discrepancies().await.unwrap(), []);
    assert_eq!(refusal(a.send(confirm("partial")).await), "RESERVATION_SHORT");

    a.send(receive(CUP, 5)).await.unwrap();
    assert_eq!(lines(&reservation(&a, "partial").await), ["9 = 5+0+0+4"]);
    assert_eq!(refusal(a.send(reserve("newcomer", &[(CUP, 1)])).await), "INSUFFICIENT_STOCK");
    stack.finish().await;
}

#[tokio::test]
async fn a_replica_writes_nothing_to_a_format_that_it_does_not_know_and_says_why() {
    let (stack, a) = one_replica().await;
    let postgres = stack.postgres();
    a.send(receive("X", 5)).await.unwrap();
    // The follower cannot notice first, so it is the commit itself that has to be refused.
    let pause =
        "UPDATE pg_proc SET prosrc = 'BEGIN RETURN true; END' WHERE proname = 'require_writable'";
    let definition = "SELECT pg_get_functiondef('stockade.require_writable'::regproc)";
    let definition: String =
        sqlx::query_scalar(definition).fetch_one(&postgres.pool()).await.unwrap();
    postgres.execute(pause).await;
    postgres.execute("UPDATE stockade.format SET version = version + 1").await;
    assert_eq!(refusal(a.send(receive("X", 1)).await), "PRIMARY_UNAVAILABLE");

    postgres.execute(&definition).await;
    eventually("it is unready", async || !a.is_ready().await).await;
    let why = "its data is in format 3, and this replica knows only format 2: upgrade the replica";
    eventually("the log says why", async || a.log().contains(why)).await;
    assert_eq!(refusal(a.send(get_stock("X")).await), "PRIMARY_UNAVAILABLE");

    postgres.execute("UPDATE stockade.format SET version = version - 1").await;
    a.ready().await;
    assert_eq!(a.stock("X").await, (5, 0, 5));
    stack.finish().await;
}

/// `ReceiveStockRequest` as a later release may have it, or as a client that writes defaults sends it.
#[derive(Clone, PartialEq, Message)]
struct LaterReceipt {
    #[prost(string, tag = "1")]
    request_id: String,
    #[prost(string, tag = "2")]
    owner_id: String,
    #[prost(string, optional, tag = "3")]
    biz_no: Option<String>,
    #[prost(string, tag = "6")]
    warehouse_id: String,
    #[prost(bytes, repeated, tag = "7")]
    lines: Vec<Vec<u8>>,
    #[prost(bool, tag = "99")]
    only_if_inspected: bool,
}

#[tokio::test]
async fn a_write_with_a_field_that_the_replica_does_not_know_is_refused() {
    let (stack, a) = one_replica().await;
    let line = receive("X", 1).lines[0].encode_to_vec();
    let known = LaterReceipt {
        request_id: request_id(),
        owner_id: OWNER.into(),
        biz_no: Some(String::new()),
        warehouse_id: WAREHOUSE.into(),
        lines: vec![line.clone()],
        only_if_inspected: false,
    };
    let send = async |request: LaterReceipt| {
        let mut client = tonic::client::Grpc::new(a.transport());
        client.ready().await.unwrap();
        let path = "/inventory.v1.WarehouseService/ReceiveStock".parse().unwrap();
        let codec = tonic_prost::ProstCodec::<_, pb::ReceiveStockResponse>::default();
        client.unary(tonic::Request::new(request), path, codec).await
    };

    let field_90 = [&line[..], &[0xd0, 0x05, 1]].concat();
    for (request, place) in [
        (LaterReceipt { only_if_inspected: true, ..known.clone() }, "request has field number 99"),
        (
            LaterReceipt { lines: vec![line, field_90], ..known.clone() },
            "lines[1] has field number 90",
        ),
    ] {
        let refused = send(request).await.unwrap_err();
        assert_eq!(reason(&refused), "UNSUPPORTED");
        assert!(refused.message().contains(place), "{refused}");
    }
    send(known).await.unwrap();
    assert_eq!(a.stock("X").await, (1, 0, 1));
    stack.finish().await;
}
