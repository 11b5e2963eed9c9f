//! Requests in few words, and short forms of their answers. A position is `SKU/location/batch`.

use std::{
    fmt::Display,
    time::{Duration, SystemTime},
};

use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream};
use prost::Message;
pub use stockade_api::v1::*;
pub use stockade_tests::harness::*;
use tonic::Status;

/// Changes a request in passing.
pub trait With: Sized {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }
}

impl<T> With for T {}

/// A message with the given fields, each converted, and defaults for the rest.
macro_rules! message {
    ($type:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $type::default().with(|message| { $(message.$field = $value.into();)* })
    };
}

/// A write of the usual owner, with a new `request_id`.
macro_rules! write_request {
    ($type:ident { $($fields:tt)* }) => {
        message!($type { request_id: request_id(), owner_id: OWNER, $($fields)* })
    };
}

/// A line at a position.
macro_rules! line_at {
    ($position:expr, $type:ident { $($fields:tt)* }) => {{
        let mut parts = $position.split('/');
        let mut next = || parts.next().unwrap_or("");
        message!($type { sku_id: next(), location_id: next(), batch_no: next(), $($fields)* })
    }};
}

pub(crate) use {message, write_request};

pub const WEST: &str = "west";
pub const HOUR: Duration = Duration::from_hours(1);
/// In seconds, for [`from_now`].
pub const DAY: i64 = 86_400;

#[expect(clippy::unnecessary_wraps, reason = "it fills optional fields")]
pub fn some(text: &str) -> Option<String> {
    Some(text.into())
}

pub fn lasting(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}

/// A whole second, at least `seconds` from now.
pub fn from_now(seconds: i64) -> prost_types::Timestamp {
    let now = prost_types::Timestamp::from(SystemTime::now());
    prost_types::Timestamp { seconds: now.seconds + seconds + 1, nanos: 0 }
}

pub async fn two_replicas() -> (Stack, Replica, Replica) {
    let stack = Stack::builder().replicas(2).start().await;
    let (a, b) = (stack.replica(0), stack.replica(1));
    (stack, a, b)
}

pub async fn one_replica() -> (Stack, Replica) {
    let stack = Stack::start().await;
    let replica = stack.replica(0);
    (stack, replica)
}

pub fn stock_up(lines: &[(impl AsRef<str>, impl Display)]) -> ReceiveStockRequest {
    let line = |(at, n): &(_, _)| {
        line_at!(AsRef::<str>::as_ref(at), ReceiveLine { quantity: format!("{n}") })
    };
    write_request!(ReceiveStockRequest {
        warehouse_id: WAREHOUSE,
        lines: lines.iter().map(line).collect::<Vec<_>>(),
    })
}

pub fn perishable(at: &str, quantity: u32, expiry: prost_types::Timestamp) -> ReceiveStockRequest {
    stock_up(&[(at, quantity)]).with(|request| request.lines[0].expire_time = Some(expiry))
}

pub fn quarantine(at: &str, quantity: u32, lock: &str) -> ReceiveStockRequest {
    stock_up(&[(at, quantity)]).with(|request| request.lines[0].lock_id = some(lock))
}

pub fn cart(id: &str, lines: &[(&str, u32)], ttl: Duration) -> AuthorizeReservationRequest {
    AuthorizeReservationRequest { ttl: lasting(ttl), ..reserve(id, lines) }
}

pub fn commit_part(id: &str, line: &str, quantity: impl Display) -> CommitReservationRequest {
    let line = message!(CommitLine { line_id: line, quantity: quantity.to_string() });
    CommitReservationRequest { all: false, lines: vec![line], ..commit(id) }
}

pub fn release_part(id: &str, line: &str, quantity: impl Display) -> ReleaseReservationRequest {
    let line = message!(ReleaseLine { line_id: line, quantity: quantity.to_string() });
    ReleaseReservationRequest { all: false, lines: vec![line], ..release(id) }
}

pub fn confirm(id: &str) -> ConfirmReservationRequest {
    write_request!(ConfirmReservationRequest { reservation_id: id })
}

pub fn extend(id: &str, ttl: Duration) -> ExtendReservationRequest {
    write_request!(ExtendReservationRequest { reservation_id: id, ttl: lasting(ttl) })
}

pub fn amend(id: &str, line: &str, sku: &str, target: impl Display) -> AmendReservationRequest {
    let line = RequestedLine { line_id: some(line), ..requested_line(sku, target) };
    write_request!(AmendReservationRequest { reservation_id: id, lines: [line] })
}

pub fn short_pick(id: &str, location: &str) -> ReportShortPickRequest {
    write_request!(ReportShortPickRequest {
        reservation_id: id,
        line_id: "1",
        location_id: location
    })
}

pub fn adjust(at: &str, delta: impl Display) -> AdjustStockRequest {
    let line = line_at!(at, AdjustLine { delta: delta.to_string() });
    write_request!(AdjustStockRequest { warehouse_id: WAREHOUSE, reason: "audit", lines: [line] })
}

pub fn count(at: &str, saw: impl Display, counted: impl Display) -> CountStockRequest {
    let (saw, counted) = (saw.to_string(), counted.to_string());
    let line = line_at!(at, CountLine { expected_on_hand: saw, counted_quantity: counted });
    write_request!(CountStockRequest { warehouse_id: WAREHOUSE, lines: [line] })
}

pub fn carry(at: &str, to: &str, quantity: impl Display) -> MoveStockRequest {
    let line = line_at!(at, MoveLine { to_location_id: to, quantity: quantity.to_string() });
    write_request!(MoveStockRequest { warehouse_id: WAREHOUSE, lines: [line] })
}

pub fn lock(id: &str, sku: &str, quantity: impl Display) -> LockStockRequest {
    write_request!(LockStockRequest {
        warehouse_id: WAREHOUSE,
        lock_id: id,
        reason: "damaged",
        sku_id: sku,
        quantity: quantity.to_string(),
    })
}

pub fn recall(id: &str, sku: &str, batch: &str) -> LockStockRequest {
    LockStockRequest {
        all: true,
        batch_no: some(batch),
        reason: "recall".into(),
        ..lock(id, sku, "")
    }
}

pub fn unlock(id: &str) -> UnlockStockRequest {
    write_request!(UnlockStockRequest { warehouse_id: WAREHOUSE, lock_id: id, all: true })
}

pub fn unlock_part(id: &str, quantity: impl Display) -> UnlockStockRequest {
    UnlockStockRequest { all: false, quantity: quantity.to_string(), ..unlock(id) }
}

pub fn dispatch(id: &str, at: &str, quantity: impl Display) -> DispatchTransferRequest {
    write_request!(DispatchTransferRequest {
        warehouse_id: WAREHOUSE,
        to_warehouse_id: WEST,
        transfer_id: id,
        lines: [line_at!(at, DispatchLine { quantity: quantity.to_string() })],
    })
}

pub fn deliver(id: &str, at: &str, quantity: impl Display) -> ReceiveTransferRequest {
    let line = line_at!(at, ReceiveTransferLine { quantity: quantity.to_string() });
    write_request!(ReceiveTransferRequest { warehouse_id: WEST, transfer_id: id, lines: [line] })
}

pub fn safety_stock(sku: &str, quantity: impl Display) -> SetSafetyStockRequest {
    let quantity = quantity.to_string();
    write_request!(SetSafetyStockRequest {
        warehouse_id: WAREHOUSE,
        sku_id: sku,
        quantity: quantity
    })
}

pub fn pick(reservation: &str, at: &str, to: &str, quantity: impl Display) -> MoveStockRequest {
    carry(at, to, quantity).with(|request| request.lines[0].reservation_id = some(reservation))
}

/// Moves a whole position with its claims.
pub fn pallet(at: &str, to: &str) -> MoveStockRequest {
    carry(at, to, "").with(|request| request.lines[0].with_claims = true)
}

/// One zone for each `(prefix, use)`, named after its prefix and in this sequence.
pub fn layout(zones: &[(&str, ZoneUse)]) -> PutWarehouseRequest {
    let zones = zones.iter().zip(0..).map(|(&(prefix, zone_use), sequence)| Zone {
        zone_id: format!("zone {prefix}").trim().into(),
        location_prefixes: vec![prefix.into()],
        r#use: zone_use.into(),
        sequence,
    });
    write_request!(PutWarehouseRequest {
        warehouse_id: WAREHOUSE,
        zones: zones.collect::<Vec<_>>()
    })
}

pub fn recall_batch(id: &str, sku: &str, batch: &str) -> RecallBatchRequest {
    write_request!(RecallBatchRequest {
        lock_id: id,
        sku_id: sku,
        batch_no: batch,
        reason: "listeria"
    })
}

pub fn lift_recall(id: &str) -> LiftRecallRequest {
    write_request!(LiftRecallRequest { lock_id: id })
}

pub fn update_batch(
    sku: &str,
    batch: &str,
    expiry: Option<prost_types::Timestamp>,
) -> UpdateBatchRequest {
    write_request!(UpdateBatchRequest {
        sku_id: sku,
        batch_no: batch,
        expire_time: expiry,
        reason: "mistyped"
    })
}

pub fn trace_batch(sku: &str, batch: &str) -> TraceBatchRequest {
    message!(TraceBatchRequest { owner_id: OWNER, sku_id: sku, batch_no: batch })
}

pub fn cancel_transfer(id: &str) -> CancelTransferRequest {
    write_request!(CancelTransferRequest { transfer_id: id })
}

pub fn stock_in(warehouse: &str, lines: &[(impl AsRef<str>, impl Display)]) -> ReceiveStockRequest {
    ReceiveStockRequest { warehouse_id: warehouse.into(), ..stock_up(lines) }
}

/// Sourcing among these warehouses, or among all if there are none.
#[expect(clippy::unnecessary_wraps, reason = "it fills optional fields")]
pub fn among(warehouses: &[&str]) -> Option<Sourcing> {
    let warehouse_ids = warehouses.iter().map(ToString::to_string).collect();
    Some(Sourcing { warehouse_ids, ..Sourcing::default() })
}

/// An order that leaves the choice of warehouses to the service.
pub fn sourced(id: &str, lines: &[(&str, impl Display)]) -> AuthorizeReservationRequest {
    reserve(id, lines).with(|r| (r.warehouse_id, r.sourcing) = (String::new(), among(&[])))
}

pub fn backorder(id: &str, sku: &str, quantity: impl Display) -> AuthorizeReservationRequest {
    reserve(id, &[(sku, quantity)]).with(|r| r.set_policy(ShortagePolicy::Backorder))
}

/// An amendment with no lines, for setting its sourcing, policy or priority.
pub fn amend_terms(id: &str) -> AmendReservationRequest {
    write_request!(AmendReservationRequest { reservation_id: id })
}

/// Takes back some of line 1.
pub fn take_back(id: &str, location: &str, quantity: impl Display) -> ReverseCommitRequest {
    let quantity = quantity.to_string();
    let line = message!(ReverseLine { line_id: "1", location_id: location, quantity: quantity });
    write_request!(ReverseCommitRequest { reservation_id: id, lines: [line] })
}

pub fn backorder_limit(sku: &str, quantity: impl Display) -> SetBackorderLimitRequest {
    write_request!(SetBackorderLimitRequest {
        warehouse_id: WAREHOUSE,
        sku_id: sku,
        quantity: quantity.to_string(),
    })
}

pub fn put_inbound(
    id: &str,
    lines: &[(&str, impl Display)],
    expect_time: prost_types::Timestamp,
) -> PutInboundRequest {
    let line =
        |(sku, n): &(&str, _)| message!(ExpectedLine { sku_id: *sku, quantity: format!("{n}") });
    write_request!(PutInboundRequest {
        warehouse_id: WAREHOUSE,
        inbound_id: id,
        expect_time: expect_time,
        lines: lines.iter().map(line).collect::<Vec<_>>(),
    })
}

pub fn receive_inbound(id: &str, at: &str, quantity: impl Display) -> ReceiveStockRequest {
    ReceiveStockRequest { inbound_id: some(id), ..stock_up(&[(at, quantity)]) }
}

pub fn close_inbound(id: &str) -> CloseInboundRequest {
    write_request!(CloseInboundRequest { warehouse_id: WAREHOUSE, inbound_id: id })
}

pub fn get_inbound(id: &str) -> GetInboundRequest {
    message!(GetInboundRequest { owner_id: OWNER, warehouse_id: WAREHOUSE, inbound_id: id })
}

pub fn list_inbounds() -> ListInboundsRequest {
    message!(ListInboundsRequest { owner_id: OWNER })
}

pub fn availability(skus: &[&str]) -> DisplayAvailabilityRequest {
    let skus: Vec<_> = skus.iter().map(ToString::to_string).collect();
    message!(DisplayAvailabilityRequest { owner_id: OWNER, sku_ids: skus, per_warehouse: true })
}

pub fn changes_of(reservation: &str) -> ListChangesRequest {
    message!(ListChangesRequest { owner_id: OWNER, reservation_id: reservation })
}

pub fn put_product(sku: &str) -> PutProductRequest {
    write_request!(PutProductRequest { sku_id: sku, name: "Tea" })
}

pub fn delete_product(sku: &str) -> DeleteProductRequest {
    write_request!(DeleteProductRequest { sku_id: sku })
}

pub fn get_product(sku: &str) -> GetProductRequest {
    message!(GetProductRequest { owner_id: OWNER, sku_id: sku })
}

pub fn get_reservation(id: &str) -> GetReservationRequest {
    message!(GetReservationRequest { owner_id: OWNER, reservation_id: id })
}

pub fn get_transfer(id: &str) -> GetTransferRequest {
    message!(GetTransferRequest { owner_id: OWNER, transfer_id: id })
}

pub fn list_changes(sku: &str) -> ListChangesRequest {
    message!(ListChangesRequest { owner_id: OWNER, warehouse_id: WAREHOUSE, sku_id: sku })
}

pub fn list_locks() -> ListLocksRequest {
    message!(ListLocksRequest { owner_id: OWNER, warehouse_id: WAREHOUSE })
}

pub fn list_reservations() -> ListReservationsRequest {
    message!(ListReservationsRequest { owner_id: OWNER })
}

/// A request to a list.
pub trait List: Call + Clone {
    type Row;

    fn page(&self, size: i32, token: String) -> Self;
    fn split(response: Self::Response) -> (Vec<Self::Row>, String);
}

macro_rules! lists {
    ($($request:ident.$rows:ident: $row:ident),*) => {$(
        impl List for $request {
            type Row = $row;

            fn page(&self, page_size: i32, page_token: String) -> Self {
                Self { page_size, page_token, ..self.clone() }
            }

            fn split(response: Self::Response) -> (Vec<$row>, String) {
                (response.$rows, response.next_page_token)
            }
        }
    )*};
}

lists!(
    ListStockRequest.stocks: Stock,
    ListReservationsRequest.reservations: Reservation,
    ListChangesRequest.changes: Change,
    ListLocksRequest.locks: Lock,
    ListInboundsRequest.inbounds: Inbound,
    ListPicksRequest.picks: Pick,
    ListTransfersRequest.transfers: Transfer,
    ListWarehousesRequest.warehouses: Warehouse,
    TraceBatchRequest.shipments: BatchMovement
);

/// Every row of a list, read in pages of at most `size`.
pub async fn rows<L: List>(client: &Client, list: &L, size: u16) -> Vec<L::Row> {
    let (mut all, mut token) = (Vec::new(), String::new());
    loop {
        let (page, next) = L::split(client.send(list.page(size.into(), token)).await.unwrap());
        assert!(page.len() <= size.into());
        all.extend(page);
        if next.is_empty() {
            return all;
        }
        token = next;
    }
}

pub async fn history(client: &Client, sku: &str) -> Vec<Change> {
    rows(client, &list_changes(sku), 1000).await
}

pub async fn item(client: &Client, sku: &str) -> Stock {
    client.send(get_stock(sku)).await.unwrap().stock.unwrap()
}

pub async fn reservation(client: &Client, id: &str) -> Reservation {
    client.send(get_reservation(id)).await.unwrap().reservation.unwrap()
}

/// Each position, as `location/batch on_hand/reserved/locked`.
pub async fn positions(client: &Client, sku: &str) -> Vec<String> {
    let describe = |p: &Position| {
        format!("{}/{} {}/{}/{}", p.location_id, p.batch_no, p.on_hand, p.reserved, p.locked)
    };
    item(client, sku).await.positions.iter().map(describe).collect()
}

/// Each line, as `requested = reserved+committed+released+short`.
pub fn lines(reservation: &Reservation) -> Vec<String> {
    let describe = |l: &ReservationLine| {
        format!("{} = {}+{}+{}+{}", l.requested, l.reserved, l.committed, l.released, l.short)
    };
    reservation.lines.iter().map(describe).collect()
}

/// The code and reason of a call that must be refused, as `NotFound ITEM_NOT_FOUND`.
pub async fn refused<C: Call<Response: std::fmt::Debug>>(client: &Client, request: C) -> String {
    let status = client.send(request).await.expect_err("the call should be refused");
    format!("{:?} {}", status.code(), reason(&status))
}

/// A call that must be refused for `expected`, with a message that has `words`.
pub async fn is_refused<C: Call<Response: std::fmt::Debug>>(
    client: &Client,
    request: C,
    expected: &str,
    words: &str,
) {
    let status = client.send(request).await.expect_err("the call should be refused");
    assert_eq!(reason(&status), expected, "{status:?}");
    assert!(status.message().contains(words), "{words:?} is not in {:?}", status.message());
}

/// The first line's allocations, as `location/batch quantity`, and whether they are picked.
pub async fn holdings(client: &Client, id: &str) -> Vec<String> {
    let describe = |held: &Allocation| {
        let picked = if held.picked { " picked" } else { "" };
        format!("{}/{} {}{picked}", held.location_id, held.batch_no, held.quantity)
    };
    reservation(client, id).await.lines[0].allocations.iter().map(describe).collect()
}

/// Sends requests that must all succeed, many at a time.
pub async fn send_all<C: Call>(client: &Client, requests: impl Iterator<Item = C>) {
    let calls = stream::iter(requests).map(|request| client.send(request)).buffer_unordered(500);
    calls.try_for_each(async |_| Ok(())).await.unwrap();
}

type Reply = BoxFuture<'static, Result<Vec<u8>, Status>>;

/// A request to any unary call, encoded, so that different calls fit in one table.
#[derive(Clone)]
pub struct AnyCall {
    pub name: &'static str,
    bytes: Vec<u8>,
    send: fn(&Client, &[u8]) -> Reply,
}

impl<C: Call<Response: Message> + Message + Default> From<C> for AnyCall {
    fn from(request: C) -> Self {
        Self {
            name: std::any::type_name::<C>(),
            bytes: request.encode_to_vec(),
            send: |client, bytes| {
                let call = client.send(C::decode(bytes).unwrap());
                Box::pin(async { Ok(call.await?.encode_to_vec()) })
            },
        }
    }
}

impl AnyCall {
    /// The encoded reply.
    pub async fn send(&self, client: &Client) -> Result<Vec<u8>, Status> {
        (self.send)(client, &self.bytes).await
    }

    /// Sets one of the string fields that have the same number in every write.
    pub fn with_field(&self, name: &str, value: &str) -> Self {
        let names = ["request_id", "owner_id", "biz_no", "biz_type", "operator_id"];
        let (tag, _) = (1..).zip(names).find(|(_, known)| *known == name).unwrap();
        let mut changed = self.clone();
        prost::encoding::string::encode(tag, &value.to_owned(), &mut changed.bytes);
        changed
    }
}

/// Every write, in an order in which each succeeds on SKU X, with the kind of change that it makes.
pub fn every_write() -> Vec<(AnyCall, Option<ChangeKind>)> {
    use ChangeKind as K;
    let split = sourced("split", &[("X", 1), ("X", 1)]).with(|r| {
        (r.lines[0].warehouse_id, r.lines[1].warehouse_id) = (some(WAREHOUSE), some(WEST));
    });
    let changes = [
        (stock_up(&[("X/A", 50), ("X/B", 50)]).into(), K::Receive),
        (cart("order", &[("X", 10)], HOUR).into(), K::Reserve),
        (extend("order", 2 * HOUR).into(), K::Extend),
        (confirm("order").into(), K::Confirm),
        (amend("order", "1", "X", 12).into(), K::Amend),
        (commit_part("order", "1", 2).into(), K::Commit),
        (short_pick("order", "A").into(), K::ShortPick),
        (release_part("order", "1", 3).into(), K::Release),
        (count("X/A", 48, 20).into(), K::Count),
        (adjust("X/A", -1).into(), K::Adjust),
        (carry("X/A", "C", 4).into(), K::Move),
        (lock("damage", "X", 3).into(), K::Lock),
        (unlock_part("damage", 1).into(), K::Unlock),
        (dispatch("truck", "X/B", 5).into(), K::DispatchTransfer),
        (deliver("truck", "X/D", 2).into(), K::ReceiveTransfer),
        (safety_stock("X", 6).into(), K::SetSafetyStock),
        (dispatch("van", "X/B", 1).into(), K::DispatchTransfer),
        (cancel_transfer("van").into(), K::CancelTransfer),
        (stock_up(&[("X/A/L1", 5)]).into(), K::Receive),
        (update_batch("X", "L1", Some(from_now(86_400))).into(), K::UpdateBatch),
        (recall_batch("recall", "X", "L1").into(), K::RecallBatch),
        (lift_recall("recall").into(), K::LiftRecall),
        (take_back("order", "C", 1).into(), K::ReverseCommit),
        (backorder_limit("X", 4).into(), K::SetBackorderLimit),
        (put_inbound("purchase", &[("X", 9)], from_now(86_400)).into(), K::PutInbound),
        (receive_inbound("purchase", "X/C", 2).into(), K::Receive),
        (close_inbound("purchase").into(), K::CloseInbound),
        (split.into(), K::Reserve),
        (release("split").into(), K::Release),
    ];
    let products = [put_product("X").into(), delete_product("X").into(), layout(&[]).into()];
    let changes = changes.into_iter().map(|(call, kind)| (call, Some(kind)));
    changes.chain(products.map(|call| (call, None))).collect()
}

/// The tables that hold facts.
pub const TABLES: [&str; 9] = [
    "items",
    "locked_items",
    "places",
    "reservations",
    "holds",
    "past_holds",
    "documents",
    "ledger",
    "batch_movements",
];

/// A digest of every stored fact, to show that nothing changed.
pub async fn facts(stack: &Stack) -> i64 {
    let rows = TABLES.map(|table| format!("SELECT t::text FROM stockade.{table} t"));
    let sql =
        format!("SELECT coalesce(sum(hashtext(t)), 0) FROM ({}) r (t)", rows.join(" UNION ALL "));
    stack.postgres().number(&sql).await
}

/// Kills the replicas, and waits until their sessions have ended and so reported their statistics.
pub async fn stop_for_statistics(stack: &Stack) {
    for replica in stack.replicas() {
        replica.kill().await;
    }
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'";
    eventually_eq(1, async || stack.postgres().number(sessions).await).await;
}

/// Keeps the deadlines of new reservations from the sweeper, though not from calls.
pub async fn hide_deadlines(postgres: &Postgres) {
    let hide = "CREATE FUNCTION hide() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN NEW.due_time := NULL; RETURN NEW; END';
                CREATE TRIGGER hide BEFORE INSERT ON stockade.reservations FOR EACH ROW EXECUTE FUNCTION hide()";
    postgres.execute(hide).await;
}

/// Refuses to change reservations that match `condition`, until the trigger `refuse` is dropped.
pub async fn refuse_updates(postgres: &Postgres, condition: &str) {
    let refuse = format!(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not yet'; END $$;
         CREATE TRIGGER refuse BEFORE UPDATE ON stockade.reservations
         FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION refuse()"
    );
    postgres.execute(&refuse).await;
}
