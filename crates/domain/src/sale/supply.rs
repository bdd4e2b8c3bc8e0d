//! How much of a sale is left, as it is shown. Orders are checked against the counters themselves.

use super::{ItemRules, Ledger};
use crate::Moment;
use crate::inventory::Counts;
use crate::terms::{State, Supply};

impl Ledger {
    /// How many more units could be sold, if the items were bought up in their order.
    fn free_units(&self) -> u64 {
        let supplies = self.counters.iter().map(|counter| counter.supply().free);
        let mut free: Vec<u64> = supplies.collect();
        let mut total = 0;
        for item in self.rules.items.values() {
            let units = item.counters.iter().map(|counter| free[*counter]).min();
            let Some(units) = units.filter(|units| *units != Supply::UNLIMITED.free) else {
                return self.free_in_all_phases();
            };
            for counter in &item.counters {
                free[*counter] -= units;
            }
            total += units;
        }
        total
    }

    fn free_in(&self, phases: impl Iterator<Item = usize>) -> Option<u64> {
        phases
            .map(|phase| self.phase_counter(phase).supply().free)
            .reduce(u64::saturating_add)
    }

    fn free_in_all_phases(&self) -> u64 {
        self.free_in(0..self.rules.phases.len())
            .unwrap_or(Supply::UNLIMITED.free)
    }

    /// The sale's stock as a whole, taken or not.
    pub fn stock(&self, counts: Counts) -> u64 {
        let own = self.definition().stock.map(|stock| stock.0);
        own.unwrap_or_else(|| counts.taken() + self.free_units())
    }

    /// The most that one order could take from the open phases. While none is open, it is what the later ones have.
    pub fn phase_supply(&self, now: Moment) -> Supply {
        let open = self
            .rules
            .open_phases(now)
            .map(|phase| self.phase_counter(phase).supply());
        let best = open.max_by_key(|supply| (supply.free, supply.held));
        best.unwrap_or_else(|| Supply {
            free: self
                .free_in(self.rules.future_phases(now))
                .unwrap_or_else(|| self.free_in_all_phases()),
            held: 0,
        })
    }

    /// How many units of an item could be ordered, given the supply of the phases.
    pub fn item_supply(&self, item: &ItemRules, phases: Supply) -> Supply {
        let supplies = item
            .counters
            .iter()
            .map(|counter| self.counters[*counter].supply());
        supplies.fold(phases, Supply::min)
    }

    /// How many units of any item could be ordered now.
    pub fn supply(&self, counts: Counts, now: Moment) -> Supply {
        counts
            .supply(self.stock(counts))
            .min(self.phase_supply(now))
    }

    pub fn state(&self, counts: Counts, now: Moment) -> State {
        let live = || State::of(&self.terms(now), self.supply(counts, now), now);
        self.ending.state().unwrap_or_else(live)
    }
}
