//! Passes a loss down the order of precedence. A reservation that has lost stock, and has found none
//! free, takes it from the last of those that hold any that it accepts. They then do the same.

use foldhash::HashMap;

use super::{
    Eviction,
    holders::{FIRST_PAGE, LAST_PAGE, Ranked, page_sizes},
};
use crate::{
    Among, Item, Key, Need, Place, Precedence, Quantity, Rank, Reservation,
    tx::{INCONSISTENT, Stop, Tx},
};

/// Each costs a round trip, so a line asks the holders of no more than this many to make way.
const MOST_POSITIONS: usize = 8;

/// The holders of some positions that have been read and have not given way yet.
#[derive(Default)]
struct Victims {
    /// The first to give way is last.
    ranks: Vec<Rank>,
    /// The size of the page that they are from, and where that was cut.
    page: Option<(u32, Option<Precedence>)>,
}

enum Victim {
    Found(Rank),
    Nobody,
    OutOfTime,
}

impl Tx<'_> {
    /// Gives as many of the item's claimants their turn as the request still has time for. Those that
    /// it has at hand cost nothing more to read.
    pub(super) fn hear_claims(&mut self, key: &Key) -> Result<(), Stop> {
        for size in page_sizes().take_while(|size| *size <= LAST_PAGE) {
            let claimants = self.get::<Item>(key)?.ok_or(INCONSISTENT)?.claimants.keys();
            let (mut heard, mut stored): (Vec<_>, Vec<_>) = claimants
                .map(|id| Key::reservation(&key.owner_id, id))
                .partition(|claimant| self.edits.contains_key(claimant));
            let is_last_round = stored.len() <= size as usize;
            stored.truncate(size as usize);
            for claimant in &stored {
                self.eviction_work.count(claimant, self.working_set);
            }
            let is_spent = self.eviction_work.is_spent(self.working_set);
            if !is_spent {
                self.require(stored.iter().cloned().map(Need::Record))?;
                heard.extend(stored);
            }
            if !heard.is_empty() {
                self.eviction(key).hear(&heard)?;
            }
            if is_spent || is_last_round {
                break;
            }
        }
        Ok(())
    }
}

impl Eviction<'_, '_> {
    /// The best goes first, so that nobody who has been heard can be a later one's victim.
    fn hear(mut self, claimants: &[Key]) -> Result<(), Stop> {
        for key in claimants {
            let claimant = self.tx.get::<Reservation>(key)?.ok_or(INCONSISTENT)?;
            self.losers.insert(claimant.rank(key.reservation_id(), false));
        }
        let mut victims = HashMap::default();
        while let Some(rank) = self.losers.pop_first() {
            let lines = self.holder(&rank)?.lines.iter().enumerate();
            let lines = lines.filter(|(_, line)| line.is_on(self.key) && line.lost.is_positive());
            let mut is_heard = true;
            for line in lines.map(|(index, _)| index).collect::<Vec<_>>() {
                is_heard &= self.claim(&rank, line, &mut victims)?;
            }
            if is_heard {
                self.tx.edit::<Item>(self.key)?.claimants.remove(&rank.reservation_id);
                self.tx.eviction_work.has_begun = true;
            }
        }
        Ok(())
    }

    fn lost(&self, rank: &Rank, line: usize) -> Result<Quantity, Stop> {
        Ok(self.holder(rank)?.lines[line].lost.min(self.claim_of(rank)?))
    }

    /// Finds stock for what one line lost, and says whether there was time to look everywhere.
    fn claim(
        &mut self,
        rank: &Rank,
        line: usize,
        victims: &mut HashMap<Among, Victims>,
    ) -> Result<bool, Stop> {
        self.replace_lost(rank, Some(line), self.item()?.spare(), |_| true)?;
        let (constraints, now) = (&self.holder(rank)?.lines[line].constraints, self.tx.moment.now);
        let positions = self.item()?.positions.iter();
        let accepted = positions.filter(|at| at.could_yield() && constraints.accepts(at, now));
        let places: Vec<_> = accepted.map(|position| position.place.clone()).collect();
        // It costs others nothing to move to free stock that this line does not accept.
        for place in places.iter().take(MOST_POSITIONS) {
            let freed = self.make_way(place, self.lost(rank, line)?.min(self.item()?.spare()))?;
            self.replace_lost(rank, Some(line), freed, |at| at == place)?;
        }
        let among = Among::Positions(places.clone());
        let victims = victims.entry(among.clone()).or_default();
        while self.lost(rank, line)?.is_positive() {
            let victim = match self.next_victim(&among, rank, victims)? {
                Victim::Found(victim) => victim,
                Victim::Nobody => break,
                Victim::OutOfTime => return Ok(false),
            };
            let held = self.holder(&victim)?.lines_on(self.key).flat_map(|line| &line.allocations);
            let held =
                held.filter(|held| !held.picked && places.binary_search(&held.place).is_ok());
            let Some(place) = held.last().map(|held| held.place.clone()) else {
                victims.ranks.pop();
                continue;
            };
            if !self.take_over(rank, line, &victim, &place)? {
                break;
            }
        }
        Ok(true)
    }

    /// Moves stock at `place` from `victim` to a line, and says whether the line can go on like this.
    fn take_over(
        &mut self,
        rank: &Rank,
        line: usize,
        victim: &Rank,
        place: &Place,
    ) -> Result<bool, Stop> {
        // Whatever is displaced there has to be given up before anything comes free.
        let displaced = self.item()?.displaced_at(place);
        let freed = self.take_from(victim, place, self.lost(rank, line)? + displaced)? - displaced;
        self.tx.eviction_work.has_begun = true;
        let most = if freed.is_positive() { Quantity::MAX } else { Quantity::ZERO };
        let gained = self.replace_lost(rank, Some(line), most, |at| at == place)?;
        Ok(gained.is_positive() || !freed.is_positive())
    }

    /// The last of the holders, if it ranks after `claimant`.
    fn next_victim(
        &mut self,
        among: &Among,
        claimant: &Rank,
        victims: &mut Victims,
    ) -> Result<Victim, Stop> {
        loop {
            if let Some(last) = victims.ranks.last() {
                return Ok(if last > claimant {
                    Victim::Found(last.clone())
                } else {
                    Victim::Nobody
                });
            }
            let limit = match victims.page {
                None => FIRST_PAGE,
                Some((limit, Some(cut))) if cut >= claimant.precedence => {
                    page_sizes().find(|size| *size > limit).ok_or(INCONSISTENT)?
                }
                Some(_) => return Ok(Victim::Nobody),
            };
            let Some(Ranked { mut ranks, cut_at }) = self.holders(among, limit)? else {
                return Ok(Victim::OutOfTime);
            };
            ranks.reverse();
            *victims = Victims { ranks, page: Some((limit, cut_at)) };
        }
    }
}
