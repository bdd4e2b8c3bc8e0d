//! Whether a sale has room for an order's lines. Items, pools, phases and the buyer's limits are all
//! bounds that the lines draw on, and one check serves them all.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Draft;
use crate::keyring::Fingerprint;
use crate::sale::{Holdings, Ledger};
use crate::terms::Supply;
use crate::values::Quantity;
use crate::{Code, Refusal};

/// A line of an order: the position of its item in the sale, and its quantity.
pub(super) type Wanted = (usize, Quantity);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bound {
    /// One of the ledger's counters.
    Stock(usize),
    Limit(BuyerLimit),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BuyerLimit {
    Sale,
    /// An entry of `limits`.
    Items(usize),
    Phase(usize),
}

/// What the lines so far want of one bound.
#[derive(Clone, Copy)]
struct Draw {
    bound: Bound,
    supply: Supply,
    wanted: u32,
}

/// A bound that has too little left for a line.
#[derive(Clone, Copy)]
pub(super) struct Shortage {
    pub line: usize,
    bound: Bound,
    supply: Supply,
    /// What this line and the earlier ones want of the bound.
    wanted: u32,
}

impl Shortage {
    /// Whether it would end if no hold were paid for.
    fn is_temporary(&self) -> bool {
        self.supply.potential() >= self.wanted.into()
    }
}

/// The counter with the fewest free units among those that an order draws on.
#[derive(Clone, Copy)]
pub(super) struct Scarcest {
    pub free: u64,
    pub counter: usize,
}

impl Scarcest {
    const NONE: Self = Self {
        free: u64::MAX,
        counter: 0,
    };

    fn or_scarcer(self, other: Self) -> Self {
        if other.free < self.free { other } else { self }
    }
}

/// One buyer's lines, against a sale as it stands.
pub(super) struct Basket<'a> {
    ledger: &'a Ledger,
    lines: &'a [Wanted],
    buyers_units: u32,
    holdings: Cow<'a, Holdings>,
}

impl<'a> Basket<'a> {
    pub fn new(
        draft: &'a Draft<'_>,
        ledger: &'a Ledger,
        buyer: Fingerprint,
        lines: &'a [Wanted],
    ) -> Self {
        let buyers_units = draft.totals(buyer).units;
        Self {
            ledger,
            lines,
            buyers_units,
            holdings: draft.holdings(buyer, buyers_units),
        }
    }

    /// Finds the first of `phases` in which the whole order fits. Without any, it uses no phase.
    pub fn fit(
        &self,
        phases: impl Iterator<Item = usize>,
    ) -> Result<(Option<usize>, Scarcest), Shortage> {
        let items = &self.ledger.rules.items;
        self.check(|item| {
            let limits = items[item]
                .limits
                .iter()
                .map(|limit| BuyerLimit::Items(*limit));
            [BuyerLimit::Sale]
                .into_iter()
                .chain(limits)
                .map(Bound::Limit)
        })?;
        let in_stock = self.check(|item| {
            items[item]
                .counters
                .iter()
                .map(|counter| Bound::Stock(*counter))
        });
        match (self.choose_phase(phases), in_stock) {
            (Ok((phase, of_phase)), Ok(of_stock)) => Ok((phase, of_stock.or_scarcer(of_phase))),
            (Err(of_phase), Err(of_stock)) if of_phase.is_temporary() => Err(of_stock),
            (Err(shortage), _) | (_, Err(shortage)) => Err(shortage),
        }
    }

    /// If no phase has room, the shortage is one that may end, or else the first phase's.
    fn choose_phase(
        &self,
        phases: impl Iterator<Item = usize>,
    ) -> Result<(Option<usize>, Scarcest), Shortage> {
        let mut reported: Option<Shortage> = None;
        for phase in phases {
            let rules = &self.ledger.rules;
            let limit = rules.definition.phases[phase]
                .per_buyer
                .map(|_| Bound::Limit(BuyerLimit::Phase(phase)));
            let stock = Bound::Stock(rules.phase_counter(phase));
            match self.check(|_| limit.into_iter().chain([stock])) {
                Ok(scarcest) => return Ok((Some(phase), scarcest)),
                Err(shortage) if reported.is_none() || shortage.is_temporary() => {
                    reported = Some(shortage)
                }
                Err(_) => {}
            }
        }
        reported.map_or(Ok((None, Scarcest::NONE)), Err)
    }

    /// Adds the lines up on the bounds of their items. A shortage that is final goes before one that may end.
    fn check<B>(&self, bounds_of: impl Fn(usize) -> B) -> Result<Scarcest, Shortage>
    where
        B: IntoIterator<Item = Bound>,
    {
        let mut drawn = SmallVec::<[Draw; 8]>::new();
        let mut scarcest = Scarcest::NONE;
        let mut temporary = None;
        for (line, (item, quantity)) in self.lines.iter().enumerate() {
            for bound in bounds_of(*item) {
                let known = drawn.iter().position(|draw| draw.bound == bound);
                let position = known.unwrap_or_else(|| {
                    drawn.push(Draw {
                        bound,
                        supply: self.supply(bound),
                        wanted: 0,
                    });
                    drawn.len() - 1
                });
                drawn[position].wanted += quantity.0;
                let Draw { supply, wanted, .. } = drawn[position];
                if supply.free < wanted.into() {
                    let shortage = Shortage {
                        line,
                        bound,
                        supply,
                        wanted,
                    };
                    if !shortage.is_temporary() {
                        return Err(shortage);
                    }
                    temporary.get_or_insert(shortage);
                }
                if let Bound::Stock(counter) = bound {
                    scarcest = scarcest.or_scarcer(Scarcest {
                        free: supply.free,
                        counter,
                    });
                }
            }
        }
        temporary.map_or(Ok(scarcest), Err)
    }

    fn supply(&self, bound: Bound) -> Supply {
        match bound {
            Bound::Stock(counter) => self.ledger.counters[counter].supply(),
            Bound::Limit(limit) => Supply {
                free: self.most(limit).0.saturating_sub(self.has(limit)).into(),
                held: 0,
            },
        }
    }

    fn most(&self, limit: BuyerLimit) -> Quantity {
        let sale = self.ledger.definition();
        let most = match limit {
            BuyerLimit::Sale => sale.buyer_limit(),
            BuyerLimit::Items(position) => sale.limits.as_ref().map(|limits| limits[position].max),
            BuyerLimit::Phase(position) => sale.phases[position].per_buyer,
        };
        most.unwrap_or(Quantity::MAX)
    }

    fn has(&self, limit: BuyerLimit) -> u32 {
        let rules = &self.ledger.rules;
        let units = self.buyers_units;
        match limit {
            BuyerLimit::Sale => units,
            BuyerLimit::Items(position) => self.holdings.count(units, |holding| {
                rules.limits[position].contains(&holding.item)
            }),
            BuyerLimit::Phase(position) => self
                .holdings
                .count(units, |holding| rules.phases[position] == holding.phase),
        }
    }

    pub fn explain(&self, shortage: Shortage) -> Refusal {
        let sale = self.ledger.definition();
        match shortage.bound {
            Bound::Stock(counter) => {
                let refusal = shortage
                    .supply
                    .check(shortage.wanted)
                    .expect_err("it is short");
                match self.ledger.rules.name_of_counter(counter) {
                    Some(name) => refusal.about(name),
                    None => refusal,
                }
            }
            Bound::Limit(limit) => {
                let refusal = past_limit(self.most(limit), self.has(limit), shortage.wanted);
                match limit {
                    BuyerLimit::Sale => refusal,
                    BuyerLimit::Items(position) => {
                        refusal.about(format_args!("limits[{position}]"))
                    }
                    BuyerLimit::Phase(position) => {
                        refusal.about(format_args!("phase `{}`", sale.phases[position].name))
                    }
                }
            }
        }
    }
}

fn past_limit(Quantity(limit): Quantity, has: u32, wanted: u32) -> Refusal {
    Code::LimitReached.because(format!(
        "the limit is {limit} a buyer; this one has {has} and asks for {wanted}"
    ))
}
