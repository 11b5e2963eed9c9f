//! The relay, and reading the feed.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use stockade_core::{ReservationChange, Time};

use crate::store::{
    clock::Uptime,
    error::Result,
    format::{FeedEntry, is_reservation_entry, parse_reservation_entry},
    pool::Connection,
    query::query,
    types::{At, JsonLines},
};

/// A step of one history. After a restore or failover a number is used again, and a stamp is not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub step: i64,
    pub stamp: Time,
}

/// Where the feed stood after a call to the relay.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub point: Point,
    pub generation: i64,
    /// When the call was made.
    pub asked: Uptime,
    /// Whether every write acknowledged before then is in the feed up to `point`.
    pub is_drained: bool,
    /// The `xmax` of a snapshot that the call took.
    seen_xmax: i64,
    /// That of the snapshot under which the outbox was last drained, if it has been in this generation.
    drained_xmax: Option<i64>,
}

impl Head {
    /// Whether every write acknowledged before the `earlier` call is in the feed up to `point`. Under
    /// load, the outbox is seldom empty, and it is often another replica that drains it.
    pub fn covers(&self, earlier: &Self) -> bool {
        self.generation == earlier.generation && self.drained_xmax > Some(earlier.seen_xmax)
    }
}

/// One commit in the feed.
pub struct Step {
    pub point: Point,
    /// Every write acknowledged before this is in this step or an earlier one.
    pub complete_time: Time,
    entries: String,
}

impl Step {
    /// Each entry is parsed on its own, so one that is damaged hides no other.
    pub fn entries(&self) -> impl Iterator<Item = serde_json::Result<FeedEntry>> {
        self.entries.lines().take_while(|line| !is_reservation_entry(line)).map(FeedEntry::parse)
    }

    /// They come after the entries.
    pub fn reservation_changes(
        &self,
    ) -> impl Iterator<Item = serde_json::Result<ReservationChange>> {
        self.entries
            .lines()
            .skip_while(|line| !is_reservation_entry(line))
            .map(parse_reservation_entry)
    }
}

impl Connection<'_> {
    /// Runs the relay. `broken_generation` is one that the caller has seen lose steps.
    pub async fn relay(&mut self, broken_generation: Option<i64>) -> Result<Head> {
        let (clock, asked) = (self.clock(), self.clock().uptime());
        let statement = query("SELECT * FROM stockade.relay($broken_generation, $now)")
            .bind("broken_generation", broken_generation)
            .bind("now", At(clock.time_at(asked)));
        let (step, At(stamp), generation, is_drained, seen_xmax, drained_xmax, At(server_time)) =
            self.one(statement).await?;
        clock.observe(clock.reading(asked, server_time));
        let point = Point { step, stamp };
        Ok(Head { point, generation, asked, is_drained, seen_xmax, drained_xmax })
    }

    /// The head's generation and step, without relaying.
    pub async fn feed_head(&mut self) -> Result<(i64, i64)> {
        self.one(query("SELECT generation, step FROM stockade.feed ORDER BY step DESC LIMIT 1"))
            .await
    }

    /// The steps after `after`, up to `last`, until they have `bytes` of entries. The first is not
    /// `after + 1` if that has been pruned.
    pub async fn steps(&mut self, after: i64, last: i64, bytes: i64) -> Result<Vec<Step>> {
        let statement = query(
            "SELECT step, stamp, complete_time, entries FROM (
                 SELECT *, sum(octet_length(entries)) OVER (ORDER BY step) - octet_length(entries) AS earlier
                 FROM (SELECT * FROM stockade.feed WHERE step > $after AND step <= $last ORDER BY step LIMIT 500) next) sized
             WHERE earlier < $bytes ORDER BY step",
        );
        let rows = self
            .all(statement.bind("after", after).bind("last", last).bind("bytes", bytes))
            .await?;
        let step = |(step, At(stamp), At(complete_time), entries)| Step {
            point: Point { step, stamp },
            complete_time,
            entries,
        };
        Ok(rows.into_iter().map(step).collect())
    }

    /// The stamp of the first step from `step` on.
    pub async fn first_point_from(&mut self, step: i64) -> Result<Option<Point>> {
        let statement = query(
            "SELECT step, stamp FROM stockade.feed WHERE step >= $step ORDER BY step LIMIT 1",
        );
        Ok(self
            .all(statement.bind("step", step))
            .await?
            .pop()
            .map(|(step, At(stamp))| Point { step, stamp }))
    }

    /// The stamp of each of `steps` that the feed holds.
    pub async fn stamps(&mut self, steps: Vec<i64>) -> Result<HashMap<i64, Time>> {
        let statement = query("SELECT step, stamp FROM stockade.feed WHERE step = ANY ($steps)");
        let rows = self.all(statement.bind("steps", steps)).await?;
        Ok(rows.into_iter().map(|(step, At(stamp))| (step, stamp)).collect())
    }

    pub async fn is_in_feed(&mut self, point: Point) -> Result<bool> {
        Ok(self.first_point_from(point.step).await? == Some(point))
    }

    /// The earliest point of `generation`, up to `head`, after which the feed holds at most `bytes` of entries.
    pub async fn recent_point(
        &mut self,
        generation: i64,
        head: Point,
        bytes: i64,
    ) -> Result<Point> {
        let statement = query(
            "SELECT step, stamp FROM (
                 SELECT step, stamp, generation, sum(octet_length(entries)) OVER (ORDER BY step DESC) AS total
                 FROM stockade.feed WHERE step <= $head AND step > $head - 20000) recent
             WHERE generation = $generation AND total <= $bytes ORDER BY step LIMIT 1",
        );
        let found = self
            .all(
                statement
                    .bind("head", head.step)
                    .bind("generation", generation)
                    .bind("bytes", bytes),
            )
            .await?
            .pop();
        Ok(found.map_or(head, |(step, At(stamp))| Point { step, stamp }))
    }

    /// Sends entries to every replica, outside any commit.
    pub async fn publish(&mut self, entries: &[FeedEntry]) -> Result<()> {
        self.execute(query("SELECT stockade.publish($entries)").bind("entries", JsonLines(entries)))
            .await
    }
}
