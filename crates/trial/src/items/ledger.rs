//! The checker's own count of one sale's items, pools, phases and limits.

use std::collections::HashMap;

use serde_json::Value;

use super::evidence::units_of;
use super::notes::Basket;
use super::rules::{Audience, COUPON, ITEMS, Item, LIMITS, PER_BUYER, PHASES, POOLS};
use crate::checker::Order;

/// Something that units are counted against. The last three belong to the buyer that they name first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Counter<'a> {
    Item(&'a str),
    Pool(&'a str),
    Phase(&'a str),
    Buyer(&'a str),
    BuyerInLimit(&'a str, usize),
    BuyerInPhase(&'a str, &'a str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Counts {
    held: u64,
    sold: u64,
    withdrawn: u64,
}

#[derive(Default)]
pub struct Ledger<'a> {
    counts: HashMap<Counter<'a>, Counts>,
}

impl<'a> Counter<'a> {
    /// All that one unit of an order counts against.
    fn of(order: &'a Order, item: &'a Item) -> Vec<Self> {
        let buyer = &*order.buyer;
        let mut counters = vec![Self::Item(item.name), Self::Buyer(buyer)];
        counters.extend(item.pools.iter().map(|pool| Self::Pool(pool)));
        if let Some(phase) = &order.phase {
            counters.extend([Self::Phase(phase), Self::BuyerInPhase(buyer, phase)]);
        }
        let limits = (0..LIMITS.len()).filter(|limit| LIMITS[*limit].0.contains(&item.name));
        counters.extend(limits.map(|limit| Self::BuyerInLimit(buyer, limit)));
        counters
    }

    fn is_stock(self) -> bool {
        matches!(self, Self::Item(_) | Self::Pool(_) | Self::Phase(_))
    }

    fn max(self) -> Option<u64> {
        let phase = |name: &str| PHASES.iter().find(|phase| phase.name == name);
        match self {
            Self::Item(name) => ITEMS.iter().find(|item| item.name == name)?.stock,
            Self::Pool(name) => Some(POOLS.iter().find(|pool| pool.0 == name)?.1),
            Self::Phase(name) => phase(name)?.stock,
            Self::Buyer(_) => Some(PER_BUYER),
            Self::BuyerInLimit(_, limit) => Some(LIMITS[limit].1),
            Self::BuyerInPhase(_, name) => Some(phase(name)?.per_buyer),
        }
    }
}

impl Counts {
    /// The units of one item that an order has in this state.
    fn of(order: &Order, item: &Item) -> Self {
        let units = units_of(order).get(item.name).copied().unwrap_or(0);
        match &*order.status {
            "held" => Self {
                held: units,
                ..Self::default()
            },
            "confirmed" | "redeemed" => Self {
                sold: units,
                ..Self::default()
            },
            _ => Self::default(),
        }
    }

    fn taken(self) -> u64 {
        self.held + self.sold + self.withdrawn
    }
}

impl<'a> Ledger<'a> {
    fn counts(&self, counter: Counter<'_>) -> Counts {
        self.counts.get(&counter).copied().unwrap_or_default()
    }

    fn room(&self, counter: Counter<'_>) -> u64 {
        let taken = self.counts(counter).taken();
        counter
            .max()
            .map_or(u64::MAX, |max| max.saturating_sub(taken))
    }

    /// The public phase has no stock, so the phases never lower this.
    fn available(&self, item: &Item) -> u64 {
        let pools = item.pools.iter().map(|pool| self.room(Counter::Pool(pool)));
        pools.fold(self.room(Counter::Item(item.name)), u64::min)
    }

    /// The first open phase that the request qualifies for and that has room for all of it.
    pub fn phase_for(&self, basket: &Basket) -> Option<&'static str> {
        let units: u64 = basket.units.values().sum();
        let phase = PHASES.iter().find(|phase| {
            let qualifies = match phase.audience {
                Audience::Everyone => true,
                Audience::Members => basket.is_member,
                Audience::Invited => basket.is_invited,
            };
            phase.is_open()
                && qualifies
                && self.room(Counter::Phase(phase.name)) >= units
                && self.room(Counter::BuyerInPhase(&basket.buyer, phase.name)) >= units
        });
        phase.map(|phase| phase.name)
    }

    /// Moves an order from one state to the next, and reports each maximum that this passes. With
    /// `withdraws`, the units that it refunds do not go back on sale.
    pub fn apply(
        &mut self,
        before: Option<&'a Order>,
        after: &'a Order,
        withdraws: bool,
    ) -> Vec<String> {
        let mut grown = Vec::new();
        for item in &ITEMS {
            let old = before
                .map(|order| Counts::of(order, item))
                .unwrap_or_default();
            let new = Counts::of(after, item);
            let refunded = old.sold.saturating_sub(new.sold);
            for counter in before
                .into_iter()
                .flat_map(|order| Counter::of(order, item))
            {
                let counts = self.counts.entry(counter).or_default();
                counts.held -= old.held;
                counts.sold -= old.sold;
                // A merchant code that was shown is used up, whatever becomes of its unit.
                if withdraws && counter.is_stock() || counter == Counter::Item(COUPON) {
                    counts.withdrawn += refunded;
                }
            }
            for counter in Counter::of(after, item) {
                let counts = self.counts.entry(counter).or_default();
                counts.held += new.held;
                counts.sold += new.sold;
                if new.taken() > old.taken() && !grown.contains(&counter) {
                    grown.push(counter);
                }
            }
        }
        let breach = |counter: Counter<'_>| {
            let taken = self.counts(counter).taken();
            let max = counter.max().filter(|max| taken > *max)?;
            let kind = if counter.is_stock() {
                "oversold"
            } else {
                "over the limit"
            };
            Some(format!(
                "{kind}: {counter:?} has {taken} of {max} after order {}",
                after.id
            ))
        };
        grown.into_iter().filter_map(breach).collect()
    }

    /// Holds the counts against the answer to `GET /v1/sales/{id}`.
    pub fn compare(&self, sale: &str, shown: &Value) -> Vec<String> {
        let mut parts = Vec::new();
        for item in &ITEMS {
            let available = Some(self.available(item));
            parts.push((
                Counter::Item(item.name),
                &shown["items"][item.name],
                available,
            ));
        }
        for (name, _) in POOLS {
            let pool = Counter::Pool(name);
            parts.push((pool, &shown["pools"][name], Some(self.room(pool))));
        }
        for (position, phase) in PHASES.iter().enumerate() {
            parts.push((Counter::Phase(phase.name), &shown["phases"][position], None));
        }
        let mut findings = Vec::new();
        for (counter, part, available) in parts {
            let counts = self.counts(counter);
            let is_same = part["held"] == counts.held
                && part["sold"] == counts.sold
                && part["withdrawn"] == counts.withdrawn
                && available.is_none_or(|available| part["available"] == available);
            if !is_same {
                findings.push(format!(
                    "counts: {counter:?} of {sale} shows {part}, and its orders make {counts:?}"
                ));
            }
        }
        let items = ITEMS.map(|item| self.counts(Counter::Item(item.name)));
        let held: u64 = items.iter().map(|counts| counts.held).sum();
        let sold: u64 = items.iter().map(|counts| counts.sold).sum();
        if shown["held"] != held || shown["sold"] != sold {
            findings.push(format!(
                "counts: {sale} shows {} held and {} sold, and its orders make {held} and {sold}",
                shown["held"], shown["sold"]
            ));
        }
        findings
    }

    /// Reports the items that still have room, after the clients have tried to buy everything.
    pub fn unsold(&self, sale: &str) -> Vec<String> {
        let left = ITEMS.iter().map(|item| (item.name, self.available(item)));
        left.filter(|(_, units)| *units > 0)
            .map(|(item, units)| {
                format!("undersold: {sale} does not sell its last {units} of {item}")
            })
            .collect()
    }
}
