//! The search against brute force, which tries every set of warehouses and knows nothing of its bounds.

use std::{cmp::Reverse, collections::BTreeSet};

use fastrand::Rng;

use super::{commands::*, store::Store};
use crate::{
    Command, Line, Point, Quantity, Reason, ShortagePolicy, WarehouseFields,
    rules::{Authorize, PutWarehouse, SetBackorderLimit, Source},
    sourcing::{
        Sourcing, plan,
        search::{Budget, Demand, Site, fewest},
    },
};

const SKUS: [&str; 4] = ["A", "B", "C", "D"];

struct Warehouse {
    name: String,
    stock: [u32; 4],
    limits: [u32; 4],
    /// In degrees east of the destination.
    distance: i64,
    priority: i32,
}

struct Wanted {
    sku: usize,
    quantity: u32,
    pin: Option<usize>,
}

struct Case {
    /// In the order given.
    warehouses: Vec<Warehouse>,
    lines: Vec<Wanted>,
    policy: ShortagePolicy,
    most: Option<usize>,
}

fn point(degrees: i64) -> Point {
    Point { latitude: 0, longitude: degrees * 1_000_000_000 }
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        use ShortagePolicy::{AllOrNothing, AsAvailable, Backorder, WholeLines};
        let (ties, count) = (rng.i64(1..4), rng.usize(1..8));
        let mut warehouses: Vec<_> = (0..count)
            .map(|number| Warehouse {
                name: format!("w{number}"),
                stock: SKUS.map(|_| rng.u32(..4) * rng.u32(..3)),
                limits: SKUS.map(|_| rng.u32(..3) * rng.u32(..2)),
                distance: rng.i64(0..ties),
                priority: rng.i32(-1..1),
            })
            .collect();
        rng.shuffle(&mut warehouses);
        let policy = rng.choice([AllOrNothing, AsAvailable, WholeLines, Backorder]).unwrap();
        let mut lines: Vec<_> = (0..rng.usize(1..6))
            .map(|_| Wanted {
                sku: rng.usize(..4),
                quantity: rng.u32(1..6),
                pin: (rng.u8(..7) == 0).then(|| rng.usize(..count)),
            })
            .collect();
        // Whole lines of one SKU are granted in their order, as in one warehouse, and not as a knapsack.
        let mut seen = BTreeSet::new();
        lines.retain(|line| policy != WholeLines || seen.insert(line.sku));
        let pins = lines.iter().filter_map(|line| line.pin).collect::<BTreeSet<_>>().len();
        Self {
            warehouses,
            lines,
            policy,
            most: (rng.u8(..3) == 0).then(|| rng.usize(1..4).max(pins)),
        }
    }

    /// How much `set` can give the lines of one SKU, where `has` is what a warehouse has of it.
    fn supply(&self, set: &[usize], sku: usize, has: impl Fn(&Warehouse) -> u32) -> u32 {
        let lines = || self.lines.iter().filter(|line| line.sku == sku);
        let wanted =
            |pin| lines().filter(|line| line.pin == pin).map(|line| line.quantity).sum::<u32>();
        let pinned: u32 =
            set.iter().map(|at| wanted(Some(*at)).min(has(&self.warehouses[*at]))).sum();
        let all: u32 = set.iter().map(|at| has(&self.warehouses[*at])).sum();
        pinned + wanted(None).min(all - pinned)
    }

    /// What `set` takes from the shelves, unless the policy refuses the order.
    fn granted(&self, set: &[usize]) -> Option<u32> {
        let (mut granted, mut is_whole, mut is_promised) = (0, true, true);
        for sku in 0..SKUS.len() {
            let wanted: u32 =
                self.lines.iter().filter(|line| line.sku == sku).map(|line| line.quantity).sum();
            let shelved = self.supply(set, sku, |warehouse| warehouse.stock[sku]);
            is_whole &= shelved == wanted;
            is_promised &= self
                .supply(set, sku, |warehouse| warehouse.stock[sku] + warehouse.limits[sku])
                == wanted;
            granted += if self.policy == ShortagePolicy::WholeLines && shelved < wanted {
                0
            } else {
                shelved
            };
        }
        let is_granted = match self.policy {
            ShortagePolicy::AllOrNothing => is_whole,
            ShortagePolicy::Backorder => is_promised,
            _ => granted > 0,
        };
        is_granted.then_some(granted)
    }

    fn best(&self) -> Option<(u32, BTreeSet<String>)> {
        let count = self.warehouses.len();
        let sets = (1..1_u32 << count)
            .map(|bits| (0..count).filter(|at| bits >> at & 1 == 1).collect::<Vec<_>>());
        let has_pins = |set: &Vec<_>| {
            self.lines.iter().filter_map(|line| line.pin).all(|pin| set.contains(&pin))
        };
        let allowed = sets.filter(|set| set.len() <= self.most.unwrap_or(count)).filter(has_pins);
        let ranked = allowed.filter_map(|set| {
            let chosen = || set.iter().map(|at| &self.warehouses[*at]);
            let distance: u64 =
                chosen().map(|chosen| point(chosen.distance).metres_to(point(0))).sum();
            let priority: i32 = chosen().map(|chosen| chosen.priority).sum();
            Some((Reverse(self.granted(&set)?), set.len(), distance, Reverse(priority), set))
        });
        let (Reverse(granted), .., set) = ranked.min()?;
        Some((granted, set.into_iter().map(|at| self.warehouses[at].name.clone()).collect()))
    }

    fn stocked(&self) -> Store {
        let mut store = Store::default();
        let mut run = |command: Command| {
            let request = store.request(command);
            store.run_group(&[request]);
        };
        for Warehouse { name, stock, limits, distance, priority } in &self.warehouses {
            let fields = WarehouseFields {
                priority: *priority,
                point: Some(point(*distance)),
                ..Default::default()
            };
            run(PutWarehouse {
                warehouse_id: id(name),
                fields: fields.into(),
                expected_version: None,
            }
            .into());
            for ((sku, stock), limit) in SKUS.iter().zip(stock).zip(limits) {
                if *stock > 0 {
                    run(receive_in(name, sku, *stock).into());
                }
                if *limit > 0 {
                    run(SetBackorderLimit {
                        warehouse_id: id(name),
                        sku_id: id(sku),
                        quantity: (*limit).into(),
                    }
                    .into());
                }
            }
        }
        store
    }

    fn order(&self) -> Authorize {
        let lines: Vec<_> = self.lines.iter().map(|line| (SKUS[line.sku], line.quantity)).collect();
        let mut order = Authorize { policy: self.policy, ..reserve("r", &lines) };
        for (line, wanted) in order.lines.iter_mut().zip(&self.lines) {
            line.warehouse_id = wanted.pin.map(|at| id(&self.warehouses[at].name));
        }
        let warehouse_ids = self.warehouses.iter().map(|warehouse| id(&warehouse.name)).collect();
        let sourcing = Sourcing {
            warehouse_ids,
            destination: Some(point(0)),
            max_warehouses: self.most,
            ..Sourcing::default()
        };
        Authorize { source: Source::Chosen(sourcing.into()), ..order }
    }
}

#[test]
fn orders_are_held_where_brute_force_would_hold_them() {
    let (mut split, mut pinned, mut short, mut refused) = (0, 0, 0, 0);
    for seed in 0..3000 {
        let case = Case::random(&mut Rng::with_seed(seed));
        let found = match case.stocked().run(case.order()).result {
            Ok(reply) => {
                assert!(reply.sourcing_is_exact);
                let (_, record) = reply.subject.unwrap();
                let parts = &record.reservation().unwrap().lines;
                split += usize::from(parts.len() > case.lines.len());
                pinned += usize::from(parts.iter().any(|part| part.is_pinned));
                short += usize::from(parts.iter().any(|part| part.short.is_positive()));
                let warehouses = parts.iter().map(|part| part.warehouse_id.to_string()).collect();
                Some((parts.iter().map(Line::reserved).sum::<Quantity>(), warehouses))
            }
            Err(refusal) => {
                assert_eq!(refusal.reason, Reason::InsufficientStock, "seed {seed}");
                refused += 1;
                None
            }
        };
        let best = case.best().map(|(granted, warehouses)| (granted.into(), warehouses));
        assert_eq!(found, best, "seed {seed}: {:#?}", case.order());
    }
    assert!(
        [split, pinned, short, refused].iter().all(|count| *count > 300),
        "{split} {pinned} {short} {refused}"
    );
}

#[test]
fn a_search_that_runs_out_of_work_says_so_and_is_no_worse_than_ranking() {
    let mut better = 0;
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let stocked: Vec<Vec<usize>> = (0..40).map(|_| rng.choose_multiple(0..45, 10)).collect();
        let demand =
            |sites: &Vec<usize>| Demand::new(1.into(), sites.iter().map(|site| (*site, 1.into())));
        let (demands, budget) =
            (stocked.iter().map(demand).collect::<Vec<_>>(), Budget::new(rng.u64(..5000)));
        let chosen =
            fewest(&[Site::default(); 45], &demands, usize::MAX, &|_| true, &budget).unwrap();
        assert!(
            budget.is_spent()
                && stocked.iter().all(|sites| sites.iter().any(|site| chosen.contains(site)))
        );
        let mut ranked: Vec<_> = (0..45).collect();
        ranked.sort_by_key(|site| {
            Reverse(stocked.iter().filter(|sites| sites.contains(site)).count())
        });
        let first = |sites: &Vec<usize>| ranked.iter().find(|site| sites.contains(site));
        let used = stocked.iter().map(first).collect::<BTreeSet<_>>().len();
        assert!(chosen.len() <= used, "seed {seed}");
        better += usize::from(chosen.len() < used);
    }
    assert!(better > 100);
}

#[test]
fn a_line_that_needs_many_equal_warehouses_is_exact_with_little_work() {
    let mut store = Store::default();
    (0..45).for_each(|number| drop(store.run(receive_in(&format!("w{number:02}"), "X", 1))));
    let (request, moment) = store.request(sourced("r", &[("X", 20)]));
    let plan = plan(&request, &store.survey(&request), moment.now, 20_000);
    let chosen: Vec<_> = plan.shares.iter().map(|share| share.warehouse_id.to_string()).collect();
    assert_eq!(chosen, (0..20).map(|number| format!("w{number:02}")).collect::<Vec<_>>());
    assert!(plan.is_exact);
}
