//! Chooses a sourced order's warehouses before it is queued, so that no search holds up a commit.
//!
//! The first plan rests on cached stock, and is used only if it takes everything from the shelves. The
//! rule checks it against the primary like any other order. Whatever says that stock is lacking, such
//! as a refusal or a backorder, is planned on a reading of the primary, which locks nothing.

use std::{hash::BuildHasher, num::NonZero, sync::Arc, time::Duration};

use stockade_core::{
    Key, Record, Request, SkuId,
    sourcing::{self, FULL_SEARCH, Plan, Survey},
};
use tokio::sync::{Mutex, Semaphore};

use crate::{
    context::AppContext,
    display::Display,
    metrics::Metrics,
    store::{Getter, Store},
    wire::{Failure, Result},
};

/// The work that a search may do on the thread that serves calls, about a tenth of a millisecond.
const QUICK_SEARCH: u64 = 50_000;
/// An order of more lines times warehouses than this is not even begun there.
const QUICK_OFFERS: usize = 2_000;
/// An order whose plans fail this often waits its turn. Each failure is another order's success, so
/// without turns, n orders for the last units of many warehouses would make n² attempts.
const ATTEMPTS_WITHOUT_TURN: u32 = 2;
/// Plans that fail in their turn rest on an item that the sweeper has yet to bring up to date.
const MOST_ATTEMPTS: u32 = 40;
const PAUSE: Duration = Duration::from_millis(2);
const TURNS: usize = 64;

pub struct Planner {
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    display: Arc<Display>,
    getter: Getter,
    /// Long searches get half of the cores.
    searches: Arc<Semaphore>,
    turns: [Mutex<()>; TURNS],
    hasher: foldhash::fast::RandomState,
}

impl Planner {
    pub fn new(context: &AppContext, display: Arc<Display>, getter: Getter) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            store: context.store.clone(),
            metrics: context.metrics.clone(),
            display,
            getter,
            searches: Arc::new(Semaphore::new(cores.div_ceil(2))),
            turns: std::array::from_fn(|_| Mutex::new(())),
            hasher: foldhash::fast::RandomState::default(),
        }
    }

    /// Gives `request` a plan and has `submit` queue it, again and again while the plan is outdated.
    pub async fn submit<A, F: Future<Output = Result<A>>>(
        &self,
        request: Request,
        submit: impl Fn(Request) -> F,
    ) -> Result<A> {
        let request = Arc::new(request);
        for attempt in 0..MOST_ATTEMPTS {
            let mut turn = None;
            if let Some(late) = attempt.checked_sub(ATTEMPTS_WITHOUT_TURN) {
                tokio::time::sleep(PAUSE * late).await;
                let hash = self.hasher.hash_one(&request.origin.owner_id) % TURNS as u64;
                turn = Some(self.turns[usize::try_from(hash).unwrap_or(0)].lock().await);
            }
            let mut plan = self.plan(&request, attempt > 0).await?;
            if attempt == 0 && !plan.is_complete {
                plan = self.plan(&request, true).await?;
            }
            let _turn = turn.filter(|_| plan.refusal.is_none());
            let quality = if plan.is_exact { "exact" } else { "inexact" };
            let mut planned = Request::clone(&request);
            if let Some(sourcing) = planned.command.sourcing() {
                sourcing.plan = plan;
            }
            let result = submit(planned).await;
            let is_outdated = result.as_ref().is_err_and(Failure::is_outdated_plan);
            self.metrics
                .plans
                .with_label_values(&[if is_outdated { "outdated" } else { quality }])
                .inc();
            if !is_outdated {
                return result;
            }
        }
        Err(Failure::overloaded("orders for these items"))
    }

    async fn survey(&self, request: &Request, from_primary: bool) -> Result<Survey> {
        let (owner, mut survey) = (&request.origin.owner_id, Survey::default());
        if let Some(id) = request.command.surveyed_reservation()
            && let Some(Record::Reservation(found)) =
                self.getter.get(&Key::reservation(owner, id)).await?
        {
            survey.reservation = Some(found);
        }
        let skus = survey.skus_for(request);
        let no_sku = SkuId::default();
        let keys: Vec<_> =
            skus.iter().chain([&no_sku]).map(|sku| Key::product(owner, sku)).collect();
        let mut spreads = self.display.spreads_to_plan(&keys, from_primary).await?;
        survey.warehouses = spreads.pop().unwrap_or_default();
        survey.skus = skus.into_iter().zip(spreads).collect();
        let questions = if from_primary {
            survey.questions(request, self.store.clock.now())
        } else {
            Vec::new()
        };
        if !questions.is_empty() {
            let sums = self.store.gets.get().await?.waiting_behind(&questions).await?;
            questions.into_iter().zip(sums).for_each(|(key, sum)| survey.supply_behind(key, sum));
        }
        Ok(survey)
    }

    async fn plan(&self, request: &Arc<Request>, from_primary: bool) -> Result<Plan> {
        let (survey, now) = (self.survey(request, from_primary).await?, self.store.clock.now());
        if survey.size_for(request) <= QUICK_OFFERS {
            let plan = sourcing::plan(request, &survey, now, QUICK_SEARCH);
            if plan.is_exact {
                return Ok(plan);
            }
        }
        let permit =
            self.searches.clone().acquire_owned().await.map_err(|_| Failure::shutting_down())?;
        let request = request.clone();
        let search = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            sourcing::plan(&request, &survey, now, FULL_SEARCH)
        });
        search.await.map_err(|_| Failure::shutting_down())
    }
}
