//! A sale's rules, and how much of each item, pool and phase its orders have taken.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{DEFAULT_ITEM, Rules, Sale};
use crate::Moment;
use crate::change::{Archive, BasketDelta, Effect, OrderDelta, UnitsDelta};
use crate::keyring::Serial;
use crate::queue::Draw;
use crate::terms::{State, Supply, Terms};
use crate::time::as_millis;

/// Units by what has become of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// Waiting for payment.
    pub held: u64,
    /// Confirmed or redeemed.
    pub sold: u64,
    /// Cancelled without going back on sale.
    pub withdrawn: u64,
}

impl Usage {
    pub fn taken(self) -> u64 {
        self.held + self.sold + self.withdrawn
    }

    /// The usage with a delta added, unless a number would fall below zero.
    fn after(self, units: UnitsDelta) -> Option<Self> {
        Some(Self {
            held: self.held.checked_add_signed(units.held.into())?,
            sold: self.sold.checked_add_signed(units.sold.into())?,
            withdrawn: self.withdrawn.checked_add_signed(units.withdrawn.into())?,
        })
    }
}

/// The stock of one item, pool or phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counter {
    /// Absent if it sets no bound.
    pub stock: Option<u64>,
    pub usage: Usage,
    /// Units that went back on sale everywhere but in their item, because their merchant code had been shown.
    pub spent_codes: u64,
}

impl Counter {
    pub fn taken(&self) -> u64 {
        self.usage.taken() + self.spent_codes
    }

    pub fn supply(&self) -> Supply {
        self.stock.map_or(Supply::UNLIMITED, |stock| Supply {
            free: stock.saturating_sub(self.taken()),
            held: self.usage.held,
        })
    }
}

/// When a sale was ended for good, if it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    #[serde(with = "as_millis")]
    pub cancelled_at: Option<Moment>,
    #[serde(with = "as_millis")]
    pub archived_at: Option<Moment>,
}

impl Ending {
    pub fn state(self) -> Option<State> {
        let archived = self.archived_at.map(|_| State::Archived);
        archived.or(self.cancelled_at.map(|_| State::Cancelled))
    }
}

#[derive(Clone, Debug)]
pub struct Ledger {
    pub rules: Arc<Rules>,
    pub(crate) counters: Vec<Counter>,
    pub ending: Ending,
    /// How far the cancellation of the sale has got through its orders.
    pub(crate) cancelled_through: Serial,
    /// How often merchant codes have been added or removed.
    pub code_edits: u64,
    pub draw: Option<Draw>,
}

impl Ledger {
    /// The ledger of a new sale, or of an edited one. Items and phases keep what they had under their
    /// names, and each pool is added up anew from its items.
    pub(crate) fn new(sale: Sale, previous: Option<&Self>) -> Option<Self> {
        let rules = Rules::new(sale, previous.map(|ledger| &*ledger.rules))?;
        let mut counters = Vec::new();
        for (name, item) in &rules.items {
            let known = previous.and_then(|ledger| ledger.item_counter(name));
            let stock = if item.definition.codes {
                Some(previous.map_or(0, |ledger| ledger.uploaded_codes(name)))
            } else {
                item.definition.stock.map(|stock| stock.0)
            };
            counters.push(Counter {
                stock,
                ..known.copied().unwrap_or_default()
            });
        }
        for pool in rules.definition.pools.values() {
            counters.push(Counter {
                stock: Some(pool.stock.0),
                ..Counter::default()
            });
        }
        for (index, item) in rules.items.values().enumerate() {
            let of_item = counters[index].usage;
            for pool in &item.counters[1..] {
                let usage = &mut counters[*pool].usage;
                usage.held += of_item.held;
                usage.sold += of_item.sold;
                usage.withdrawn += of_item.withdrawn;
            }
        }
        for phase in &rules.definition.phases {
            let known = previous.and_then(|ledger| {
                Some(*ledger.phase_counter(ledger.rules.phases.get_index_of(&phase.name)?))
            });
            counters.push(Counter {
                stock: phase.stock.map(|stock| stock.0),
                ..known.unwrap_or_default()
            });
        }
        Some(Self {
            rules: Arc::new(rules),
            counters,
            ending: previous.map(|ledger| ledger.ending).unwrap_or_default(),
            cancelled_through: previous.map_or(Serial(0), |ledger| ledger.cancelled_through),
            code_edits: previous.map_or(0, |ledger| ledger.code_edits),
            draw: previous.and_then(|ledger| ledger.draw),
        })
    }

    /// Applies an effect to a sale, which may not exist before it or after it. Gives nothing if the effect
    /// does not fit.
    pub(crate) fn apply(sale: &mut Option<Self>, effect: &Effect) -> Option<()> {
        match effect {
            Effect::Defined(json) => {
                *sale = Some(Self::new(serde_json::from_str(json).ok()?, sale.as_ref())?);
            }
            Effect::Order(delta) => sale.as_mut()?.apply_order(delta, None)?,
            Effect::Basket(delta, basket) => sale.as_mut()?.apply_order(delta, Some(basket))?,
            Effect::Codes(item, count) => {
                let ledger = sale.as_mut()?;
                ledger.counters[ledger.rules.items.get_index_of(item)?].stock = Some(*count);
                ledger.code_edits += 1;
            }
            Effect::SaleCancelled(ending, through) => {
                let ledger = sale.as_mut()?;
                ledger.ending = *ending;
                ledger.cancelled_through = *through;
            }
            Effect::Archived(archive) => *sale = Some(Self::from_archive(archive)?),
            Effect::Deleted => *sale = None,
            Effect::Draw(draw) => sale.as_mut()?.draw = draw.as_deref().copied(),
            Effect::Blocked(..)
            | Effect::RunCancelled
            | Effect::Erased(_)
            | Effect::Referenced(_)
            | Effect::Queue(_)
            | Effect::Scheduled(..) => {}
        }
        Some(())
    }

    fn from_archive(archive: &Archive) -> Option<Self> {
        let empty = Self::new(serde_json::from_str(&archive.definition).ok()?, None)?;
        (archive.counters.len() == empty.counters.len()).then(|| Self {
            counters: archive.counters.clone(),
            ending: archive.ending,
            cancelled_through: archive.cancelled_through,
            draw: archive.draw,
            ..empty
        })
    }

    pub fn definition(&self) -> &Sale {
        &self.rules.definition
    }

    pub fn item_counter(&self, name: &str) -> Option<&Counter> {
        Some(&self.counters[self.rules.items.get_index_of(name)?])
    }

    pub fn pool_counter(&self, position: usize) -> &Counter {
        &self.counters[self.rules.pool_counter(position)]
    }

    pub fn phase_counter(&self, position: usize) -> &Counter {
        &self.counters[self.rules.phase_counter(position)]
    }

    /// How many merchant codes an item has.
    pub fn uploaded_codes(&self, name: &str) -> u64 {
        match self.rules.items.get_full(name) {
            Some((index, _, item)) if item.definition.codes => {
                self.counters[index].stock.unwrap_or(0)
            }
            _ => 0,
        }
    }

    pub fn terms(&self, now: Moment) -> Terms {
        let terms = self.rules.terms(now);
        if self.ending == Ending::default() {
            terms
        } else {
            terms.ended()
        }
    }

    fn apply_order(&mut self, delta: &OrderDelta, basket: Option<&BasketDelta>) -> Option<()> {
        let Some(basket) = basket else {
            // The default item may have been removed since this order ended.
            if delta.units() == UnitsDelta::default() {
                return Some(());
            }
            return self.draw(
                self.rules.items.get_index_of(DEFAULT_ITEM)?,
                None,
                delta.units(),
                0,
            );
        };
        let phase = basket.phase.map(|phase| self.rules.phase_counter(phase));
        let mut lines = basket.lines.iter();
        lines.try_for_each(|line| self.draw(line.item, phase, line.units, line.spent_codes))
    }

    fn draw(
        &mut self,
        item: usize,
        phase: Option<usize>,
        units: UnitsDelta,
        spent_codes: u32,
    ) -> Option<()> {
        let (_, rules) = self.rules.items.get_index(item)?;
        self.counters[item].spent_codes += u64::from(spent_codes);
        for index in rules.counters.iter().copied().chain(phase) {
            let usage = &mut self.counters.get_mut(index)?.usage;
            *usage = usage.after(units)?;
        }
        Some(())
    }

    /// Roughly how many bytes of memory this takes.
    pub(crate) fn estimated_bytes(&self) -> usize {
        self.rules.estimated_bytes() + size_of_val(&self.counters[..])
    }
}
