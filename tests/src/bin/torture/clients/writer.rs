//! A writer. It sends each request until it has an answer, and some of them twice at once, or again
//! much later, or after hanging up on the first attempt.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use fastrand::Rng;
use futures_util::future::join;
use stockade_api::v1::ErrorReason;
use stockade_tests::harness::{PATIENCE, reason};
use tokio::time::{sleep, timeout};

use super::{
    draft::{Draft, Reply, take_any},
    floor, orders, returns, sourcing, supply,
};
use crate::{
    cluster::REPLICAS,
    history::{Answer, Time, Write, WriteId, now, request_id},
    run::Run,
    verdict::Promise,
};

const FIRST_DEADLINE: Duration = Duration::from_millis(700);
const LONGEST_DEADLINE: Duration = Duration::from_secs(5);
/// How many answered requests a writer keeps, to send again.
const REMEMBERED: usize = 64;

pub struct Writer<'a> {
    run: &'a Run,
    /// The replica that gets each first attempt.
    home: usize,
}

struct Request {
    id: WriteId,
    draft: RefCell<Draft>,
    /// The digest of the first answer.
    first: Cell<Option<u64>>,
    /// An answer has said that it was not a replay.
    applied: Cell<bool>,
}

impl<'a> Writer<'a> {
    pub fn new(run: &'a Run, number: usize) -> Self {
        Self { run, home: number % REPLICAS }
    }

    pub async fn write(self, mut rng: Rng) {
        let (mut abandoned, mut answered) = (Vec::new(), Vec::new());
        while self.run.is_going() {
            let request = self.begin(&mut rng);
            let anywhere = rng.usize(..REPLICAS);
            match rng.u8(..100) {
                0..2 => {
                    self.run.count("writes hung up on, and sent again later");
                    let patience = Duration::from_millis(rng.u64(..8));
                    let _ = timeout(patience, self.insist(&request, self.home)).await;
                    abandoned.push(request);
                    continue;
                }
                2..6 => {
                    self.run.count("writes sent twice at once");
                    join(self.insist(&request, self.home), self.insist(&request, anywhere)).await;
                }
                _ => self.insist(&request, self.home).await,
            }
            if answered.len() < REMEMBERED {
                answered.push(request);
            } else if rng.u8(..20) == 0 {
                answered[rng.usize(..REMEMBERED)] = request;
            }

            if rng.u8(..10) == 0
                && let Some(request) = take_any(&mut rng, &mut abandoned)
            {
                self.insist(&request, self.home).await;
            }
            if rng.u8(..40) == 0 {
                self.run.count("answered writes sent again later");
                self.insist(&answered[rng.usize(..answered.len())], self.home).await;
            }
        }
        for request in abandoned {
            self.insist(&request, self.home).await;
        }
    }

    fn begin(&self, rng: &mut Rng) -> Request {
        let (desk, writes) =
            (&mut self.run.desk.borrow_mut(), &mut self.run.history.borrow_mut().writes);
        let id = writes.len();
        let chosen = match rng.u8(..100) {
            _ if id == 0 => Some(floor::receive_good_batch(rng, id)),
            0..42 => orders::advance(rng, desk, id),
            42..53 => Some(floor::restock(rng, desk, id)),
            53..69 => floor::other(rng, desk, id),
            69..73 => Some(supply::any(rng, desk, id)),
            73..75 => take_any(rng, &mut desk.shipped)
                .and_then(|shipped| returns::reverse(rng, desk, id, &shipped)),
            75..77 => sourcing::draw(rng, desk, id),
            77..86 => Some(sourcing::authorize(rng, id)),
            _ => None,
        };
        let mut draft = chosen.unwrap_or_else(|| orders::authorize(rng, desk, id));
        let (kind, terms) = (draft.kind, std::mem::take(&mut draft.terms));
        writes.push(Write {
            kind,
            terms,
            sent: now(),
            answered: Time::MAX,
            answer: Answer::Unknown,
        });
        Request {
            id,
            draft: RefCell::new(draft),
            first: Cell::new(None),
            applied: Cell::new(false),
        }
    }

    /// Tries each replica in turn until one gives a definite answer.
    async fn insist(&self, request: &Request, first_replica: usize) {
        let mut deadline = FIRST_DEADLINE;
        for replica in (0..REPLICAS).cycle().skip(first_replica) {
            while !self.run.gate.borrow_mut().admit(request.id) {
                sleep(Duration::from_millis(20)).await;
            }
            let node = &self.run.cluster.nodes[replica];
            let (sent, life) = (now(), node.life.get());
            let attempt = (request.draft.borrow().send)(node.client.clone(), deadline);
            match attempt.await {
                Ok(reply) => {
                    if reply.replayed == Some(false) {
                        self.note_progress(&reply.answer, replica, life, sent);
                    }
                    return self.record(request, reply);
                }
                Err(status) => {
                    let cause = format!("{:?} {}", status.code(), reason(&status));
                    self.run.count(format!("write attempts that ended in {}", cause.trim_end()));
                }
            }
            // The checker reports a write that is left without an answer.
            if self.run.stopped.get().is_some_and(|stopped| stopped.elapsed() > PATIENCE) {
                return;
            }
            deadline = LONGEST_DEADLINE.min(deadline * 3 / 2);
            sleep(Duration::from_millis(fastrand::u64(10..80))).await;
        }
    }

    fn note_progress(&self, answer: &Answer, replica: usize, life: u32, sent: Time) {
        let Answer::Granted { changes, .. } = answer else { return };
        let progress = &mut *self.run.progress.borrow_mut();
        progress.replica_wrote[replica] = progress.replica_wrote[replica].max(sent);
        for change in changes {
            let item = change.item.index();
            progress.item_changed[item] = progress.item_changed[item].max(sent);
            progress.acknowledged[item] = progress.acknowledged[item].max(change.version);
            progress.own[replica][item] = progress.own[replica][item].max((life, change.version));
        }
    }

    fn record(&self, request: &Request, reply: Reply) {
        let again = reply.replayed == Some(false) && request.applied.replace(true);
        let write = &mut self.run.history.borrow_mut().writes[request.id];
        if let Some(first) = request.first.get() {
            return self.run.check(
                Promise::SameAnswer,
                reply.digest == first && !again,
                None,
                || {
                    let (id, then, replayed) =
                        (request_id(request.id), &write.answer, reply.replayed);
                    format!(
                        "{id} got {then:?}, and then {:?} with replayed = {replayed:?}",
                        reply.answer
                    )
                },
            );
        }
        request.first.set(Some(reply.digest));

        let draft = &mut *request.draft.borrow_mut();
        let is_closed = matches!(
            reply.answer,
            Answer::Refused {
                reason: ErrorReason::ReservationClosed
                    | ErrorReason::ReservationExpired
                    | ErrorReason::TransferClosed
                    | ErrorReason::InboundClosed,
                ..
            }
        );
        if let Some(paper) = reply.paper.or(draft.borrowed.take())
            && (!is_closed || draft.is_for_a_part)
            && !draft.races
        {
            self.run.desk.borrow_mut().file(paper);
        }
        (write.answered, write.answer) = (now(), reply.answer);
    }
}
