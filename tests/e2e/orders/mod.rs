//! Orders across warehouses and time: sourcing, waiting lines, future supply and returns. Every test has
//! two replicas.

// Lets clippy see that the helpers are test code too.
#![cfg(test)]

mod availability;
mod backorders;
mod drawing;
mod feed;
mod history;
mod inbounds;
mod large;
mod moving;
mod precedence;
mod races;
mod refusals;
mod returns;
mod sourcing;
mod split;
mod views;
mod waiting;

use std::collections::BTreeMap;

use sqlx::PgConnection;

use crate::{stock::calls::*, sync::probe::followed};

const NORTH: &str = "north";

/// Waits until every replica has heard of every write, since a plan may rest on what it has heard.
async fn caught_up(stack: &Stack) {
    futures_util::future::join_all(stack.replicas().iter().map(followed)).await;
}

async fn grant(client: &Client, order: AuthorizeReservationRequest) -> Reservation {
    client.send(order).await.unwrap().reservation.unwrap()
}

/// What each line has reserved, as `east 2, west 1`.
fn sources(reservation: &Reservation) -> Vec<String> {
    let describe = |line: &ReservationLine| {
        let mut sums = BTreeMap::<&str, u32>::new();
        for held in &line.allocations {
            *sums.entry(&held.warehouse_id).or_default() += held.quantity.parse::<u32>().unwrap();
        }
        let sums: Vec<_> =
            sums.iter().map(|(warehouse, sum)| format!("{warehouse} {sum}")).collect();
        sums.join(", ")
    };
    reservation.lines.iter().map(describe).collect()
}

/// The first line's `(reserved, waiting)`.
async fn standing(client: &Client, id: &str) -> (u32, u32) {
    let line = reservation(client, id).await.lines.remove(0);
    (line.reserved.parse().unwrap(), line.waiting.parse().unwrap())
}

async fn item_in(client: &Client, warehouse: &str, sku: &str) -> Stock {
    let get = get_stock(sku).with(|r| r.warehouse_id = warehouse.into());
    client.send(get).await.unwrap().stock.unwrap()
}

/// `(on_hand, reserved, available)` in the east and in the west.
async fn east_and_west(client: &Client, sku: &str) -> [(i64, i64, i64); 2] {
    [client.stock(sku).await, totals(&item_in(client, WEST, sku).await)]
}

/// The ids of the reservations that wait, in byte order.
async fn waiters(client: &Client) -> Vec<String> {
    ids(client, list_reservations().with(|r| r.waiting_only = true)).await
}

/// The ids in a list, in byte order. Its pages are short, so that a filter has to hold across them.
async fn ids(client: &Client, list: ListReservationsRequest) -> Vec<String> {
    let mut ids: Vec<_> =
        rows(client, &list, 2).await.into_iter().map(|r| r.reservation_id).collect();
    ids.sort();
    ids
}

fn put_warehouse(id: &str) -> PutWarehouseRequest {
    write_request!(PutWarehouseRequest { warehouse_id: id })
}

/// Keeps the commits that change an item of one warehouse from ending, with their locks held.
struct StuckCommits(PgConnection);

impl StuckCommits {
    async fn begin(postgres: &Postgres, warehouse: &str) -> Self {
        let mut session = postgres.connect().await;
        sqlx::query("SELECT pg_advisory_lock(7)").execute(&mut session).await.unwrap();
        let trigger = format!(
            "CREATE FUNCTION stick() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 WHILE NOT pg_try_advisory_xact_lock_shared(7) LOOP PERFORM pg_sleep(0.05); END LOOP;
                 RETURN NULL;
             END $$;
             CREATE CONSTRAINT TRIGGER stick AFTER UPDATE ON stockade.items INITIALLY DEFERRED
             FOR EACH ROW WHEN (NEW.warehouse_id = '{warehouse}') EXECUTE FUNCTION stick()"
        );
        postgres.execute(&trigger).await;
        Self(session)
    }

    async fn has_caught_one(postgres: &Postgres) {
        postgres.until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')").await;
    }

    async fn end(mut self) {
        sqlx::query("SELECT pg_advisory_unlock(7)").execute(&mut self.0).await.unwrap();
    }
}
