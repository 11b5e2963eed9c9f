//! What must hold after every request of zones, picked goods, batches and the times of moves.

use std::collections::BTreeMap;

use super::store::{Records, items, reservations};
use crate::{Change, ChangeKind, Decision, Item, Key, LockKind, Quantity, Record, ZoneUse};

const ZERO: Quantity = Quantity::ZERO;

pub fn check(before: &Records, decision: &Decision, after: &Records) {
    picked_goods_agree(after);
    batches_agree(after);
    let no_item = Item::default();
    for change in &decision.effects.changes {
        let old = before.get(&change.key).and_then(Record::item).unwrap_or(&no_item);
        let new = after[&change.key].item().unwrap();
        follows_its_layout(change, old, new, after);
        for moved in change.detail.movements.iter().filter(|m| m.before.on_hand != m.after.on_hand)
        {
            assert!(new.last_move(&moved.place).0 >= change.create_time, "a move is forgotten");
        }
        picked_goods_stay_put(change, old, new);
    }
}

fn picked_goods_agree(records: &Records) {
    let mut listed = BTreeMap::<_, Quantity>::new();
    for (key, reservation) in reservations(records) {
        for line in &reservation.lines {
            assert!((ZERO..=line.unpicked() + line.short).contains(&line.pick_lost), "{line:?}");
            for held in line.allocations.iter().filter(|held| held.picked) {
                assert!(reservation.expire_time.is_none(), "picked goods have a deadline");
                let item = line.item(&key.owner_id);
                *listed.entry((item, &held.place)).or_default() += held.quantity;
            }
        }
    }
    let counted = items(records).flat_map(|(key, item)| {
        let picked = item.positions.iter().filter(|position| position.picked != ZERO);
        picked.map(|position| ((key.clone(), &position.place), position.picked))
    });
    assert_eq!(counted.collect::<BTreeMap<_, _>>(), listed);
}

/// Each batch's index lists all of it, and its recalls and its correction hold everywhere.
fn batches_agree(records: &Records) {
    let index_of =
        |owner, sku, batch| records[&Key::batch_index(owner, sku, batch)].batch_index().unwrap();
    for (key, item) in items(records) {
        for position in item.positions.iter().filter(|p| !p.place.batch_no.is_empty()) {
            let index = index_of(&key.owner_id, &key.sku_id, &position.place.batch_no);
            assert!(index.warehouse_ids.contains(&key.warehouse_id));
            assert!(index.correction.is_none_or(|fixed| fixed.expire_time == position.expire_time));
            assert!(
                index.recalls.is_empty() || position.counts.unlocked() == ZERO,
                "a recall leaks"
            );
        }
        for lock in &item.locks {
            let is_in_force = records.contains_key(&Key::recall(&key.owner_id, &lock.lock_id));
            assert!(lock.kind != LockKind::Recall || is_in_force, "a lifted recall stands");
            let mut within = item.positions.iter().filter(|p| lock.scope.matches(&p.place));
            assert!(!lock.free_only || within.all(|p| p.counts.free() == ZERO), "{lock:?} leaks");
        }
    }
    for (key, record) in records {
        let lines = record.transfer().into_iter().flat_map(|transfer| &transfer.lines);
        for line in lines.filter(|line| !line.batch_no.is_empty()) {
            let index = index_of(&key.owner_id, &line.sku_id, &line.batch_no);
            let is_listed = index.transfer_ids.iter().any(|id| id.as_str() == key.id);
            assert_eq!(is_listed, line.in_transit() > ZERO);
        }
    }
}

fn follows_its_layout(
    Change { key, detail, .. }: &Change,
    old: &Item,
    new: &Item,
    records: &Records,
) {
    let warehouse = records.get(&Key::warehouse(&key.owner_id, &key.warehouse_id));
    let zones =
        warehouse.and_then(Record::warehouse).map_or(&[][..], |found| found.fields.layout.zones());
    for position in &new.positions {
        let prefixes = zones.iter().map(|zone| (zone.location_prefixes[0].as_str(), zone.zone_use));
        let matching =
            prefixes.filter(|(prefix, _)| position.place.location_id.as_str().starts_with(prefix));
        let zone_use = matching.max().map_or(ZoneUse::Pick, |(_, zone_use)| zone_use);
        assert_eq!(position.zone_use, zone_use, "{position:?}");

        // Only a move or a return brings a claim to where nothing is for sale.
        let claimed = |item: &Item| {
            item.counts_at(&position.place).reserved + item.displaced_at(&position.place)
        };
        let may_gain = zone_use != ZoneUse::NotForSale
            || matches!(detail.kind, ChangeKind::Move | ChangeKind::ReverseCommit);
        assert!(may_gain || claimed(new) <= claimed(old), "an order is sent to {position:?}");
    }
}

/// Picked goods that no longer are, and that are still there, do not go on sale.
fn picked_goods_stay_put(Change { detail, .. }: &Change, old: &Item, new: &Item) {
    for position in &new.positions {
        let Some(before) = old.position(&position.place) else { continue };
        let stayed =
            position.counts.on_hand == before.counts.on_hand && detail.kind != ChangeKind::Move;
        let unclaimed = position.counts.on_hand - position.counts.reserved;
        let waiting = (before.to_put_back + before.picked - position.picked).min(unclaimed);
        assert!(!stayed || position.to_put_back >= waiting, "{before:?} became {position:?}");
    }
}
