//! What a decided group leaves: its commit, its entries in the feed, and those in the write cache.

use foldhash::HashMap;
use stockade_core::{Change, EventId, Item, Key, Kind, Origin, Record, Time};
use tracing::Span;

use super::decide::Group;
use crate::{
    authority::{
        job::Job,
        resolution::Resolution,
        write_cache::{is_cached, is_stable},
    },
    store::{Commit, DecidedRequest, FeedEntry, TouchedRecord, Traced, records::Found},
};

impl Group<'_> {
    /// The jobs that have been decided, in that order.
    fn decided(&self) -> impl Iterator<Item = (&Job, DecidedRequest<'_>)> {
        self.order.iter().filter_map(|index| {
            let Resolution::Decided {
                stored,
                changes,
                biz_no,
                reservation_changes,
                has_effect,
                ..
            } = &self.resolutions[*index]
            else {
                return None;
            };
            let job = &self.jobs[*index];
            let reuse_count = self.reuse_counts.get(index).copied().unwrap_or(0);
            Some((
                job,
                DecidedRequest {
                    origin: &job.submission.request.origin,
                    reuse_count,
                    answer: stored,
                    changes,
                    biz_no,
                    reservation_changes,
                    has_effect: *has_effect,
                },
            ))
        })
    }

    /// The outbox row's content: one entry an item, however many changes it had.
    pub fn feed_entries(&mut self) -> Vec<FeedEntry> {
        let mut entries = std::mem::take(&mut self.ledgerless_entries);
        let mut traces = HashMap::<_, Vec<_>>::default();
        for (job, DecidedRequest { changes, .. }) in
            self.decided().filter(|(job, ..)| !job.submission.span.is_disabled())
        {
            for Change { key, event_id, .. } in changes {
                traces.entry(key).or_default().extend(job.traced(*event_id, event_id.version()));
            }
        }
        for (key, slot) in self.working_set.slots().filter(|(_, slot)| slot.is_changed) {
            let Some(item) = slot.current.as_ref().and_then(Record::item) else { continue };
            entries.push(FeedEntry {
                first: slot.read.as_ref().and_then(Record::item).map_or(0, Item::version) + 1,
                version: item.version(),
                event: item.last_event_id,
                time: item.update_time,
                traces: traces.remove(key).unwrap_or_default(),
                ..FeedEntry::about(key)
            });
        }
        entries
    }

    /// What to write, or nothing if no job was decided to any effect.
    pub fn to_commit<'c>(&'c self, feed_entries: &'c [FeedEntry]) -> Option<Commit<'c>> {
        let stored =
            self.decided().filter(|(job, request)| !job.is_sweep || !request.changes.is_empty());
        let requests: Vec<_> = stored.map(|(_, request)| request).collect();
        if requests.is_empty() && !self.working_set.slots().any(|(_, slot)| slot.is_changed) {
            return None;
        }
        let touched = |(key, slot)| TouchedRecord { key, slot, seen: self.etags.get(key).copied() };
        let mut records: Vec<_> = self.working_set.slots().map(touched).collect();
        records.sort_unstable_by_key(|touched| touched.key);
        Some(Commit { etag: self.new_etag, time: self.last_time, records, requests, feed_entries })
    }

    /// A span for each traced job, to last as long as the commit.
    pub fn commit_spans(&self) -> Vec<Span> {
        let traced = self.decided().filter(|(job, ..)| !job.submission.span.is_disabled());
        let spans = traced.map(|(job, DecidedRequest { changes, .. })| {
            tracing::info_span!(
                parent: &job.submission.span,
                "commit",
                request_id = job.submission.request.origin.request_id.as_str(),
                event_id = changes.first().map(|change| String::from(change.event_id)),
                data_version = changes.first().map(|change| change.event_id.version().cast_signed()),
                group_size = i64::try_from(self.jobs.len()).ok(),
            )
        });
        spans.collect()
    }

    /// The keys that it read or wrote, each with whether a commit writes or locks its row.
    pub fn keys(&self) -> impl Iterator<Item = (&Key, bool)> + Clone {
        self.working_set.slots().map(|(key, slot)| (key, slot.is_changed || key.kind == Kind::Item))
    }

    /// The keys of the existing rows that a commit of this group locks.
    pub fn locked_keys(&self) -> Vec<Key> {
        let locked =
            self.keys().filter(|(key, is_written)| *is_written && self.etags.contains_key(*key));
        locked.map(|(key, _)| key.clone()).collect()
    }

    /// Brings the write cache up to what the commit will leave. A background group passes `keep` as
    /// false and only removes entries, since its items would crowd out those that are selling.
    pub fn update_write_cache(&self, keep: bool) {
        for (key, slot) in self.working_set.slots().filter(|(key, _)| is_cached(key)) {
            let Some(record) = slot.current.clone() else { continue };
            let unchanged = || self.etags.get(key).copied().filter(|_| !slot.is_changed);
            let etag = record
                .item()
                .map(|item| item.last_event_id.0)
                .or_else(unchanged)
                .unwrap_or(self.new_etag);
            if keep || is_stable(key) {
                self.shared.write_cache.insert(key.clone(), Found { etag, record });
            } else if slot.read.is_some() {
                self.shared.write_cache.remove(key);
            }
        }
    }

    /// Removes the entries that this group used or put there, when no commit has confirmed them.
    pub fn evict_from_write_cache(&self) {
        for (key, _) in self.working_set.slots().filter(|(key, _)| is_cached(key)) {
            self.shared.write_cache.remove(key);
        }
    }
}

impl Job {
    /// The feed's entries for the products and warehouses among the records that it changed.
    pub(super) fn ledgerless_entries(
        &self,
        records: &[(Key, Option<Record>)],
        time: Time,
    ) -> impl Iterator<Item = FeedEntry> {
        records.iter().filter(|(key, _)| key.kind != Kind::Item).filter_map(move |(key, record)| {
            let record = record.as_ref()?;
            let (version, event) = record.published()?;
            Some(FeedEntry {
                first: version,
                version,
                event,
                time,
                traces: self.traced(event, version).into_iter().collect(),
                product: record.product().cloned().map(Box::new),
                ..FeedEntry::about(key)
            })
        })
    }

    fn traced(&self, event_id: EventId, version: u64) -> Option<Traced> {
        let Origin { traceparent, request_id, .. } = &self.submission.request.origin;
        let traced = || Traced {
            traceparent: traceparent.clone(),
            request_id: request_id.clone(),
            event_id,
            version,
        };
        (!self.submission.span.is_disabled()).then(traced)
    }
}
