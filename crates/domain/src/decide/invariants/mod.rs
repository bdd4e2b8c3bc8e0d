//! The promises, asserted on every decision before it can be stored.
//!
//! These checks start again from the committed inventory and the change. They use neither the draft
//! nor the seat map, so a mistake in one of those cannot hide itself here.

mod runs;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
pub(super) use runs::assert_all_or_none;

use super::Decision;
use crate::Inventory;
use crate::change::{BasketDelta, Change, Effect};
use crate::inventory::Kind;
use crate::sale::{Holdings, Ledger, Sale};

pub(super) fn assert_all(before: &Inventory, decision: &Decision) {
    let Some(change) = &decision.change else {
        assert!(
            decision.created.is_empty() && decision.updated.is_empty(),
            "an order is written without a change"
        );
        return;
    };
    assert_eq!(change.version.number, before.version.number + 1);
    assert_eq!(change.parent, before.version.batch);
    assert_counts(before, decision, change);
    assert_new_orders(before, decision);
    match &before.kind {
        Kind::Sale(ledger) => {
            assert_buyer_limits(before, change);
            assert_baskets_fit(before, ledger.clone(), change);
        }
        Kind::Run(run) => runs::assert_seats_and_parties(run, change),
    }
}

fn assert_counts(before: &Inventory, decision: &Decision, change: &Change) {
    let after = change
        .order_deltas()
        .try_fold(before.counts, |counts, delta| counts.after(delta));
    let summary = &decision.summary;
    assert_eq!(after, Some(summary.counts), "the counts do not add up");
    if let Some(stock) = summary.stock {
        assert!(summary.counts.taken() <= stock, "the sale is oversold");
    }
}

fn assert_new_orders(before: &Inventory, decision: &Decision) {
    let mut keys = HashSet::with_capacity(decision.created.len());
    let mut last_serial = before.counts.orders;
    for order in &decision.created {
        last_serial = last_serial.strict_add(1);
        assert_eq!(order.serial.0, last_serial, "a serial is out of order");
        if let Some(key) = order.key {
            assert!(
                before.keys.get(key).is_none() && keys.insert(key),
                "an idempotency key makes a second order"
            );
        }
    }
    assert_eq!(last_serial, decision.summary.counts.orders);
}

/// A buyer may be above a limit that was lowered, but may not gain units beyond it.
fn assert_buyer_limits(before: &Inventory, change: &Change) {
    let mut limit = before.terms(change.at).map_or(0, |terms| terms.per_buyer.0);
    let mut units_of = HashMap::with_capacity(change.effects.len());
    for effect in &change.effects {
        match effect {
            Effect::Defined(json) => {
                let sale: Sale = serde_json::from_str(json).expect("a definition can be read back");
                limit = sale.terms().per_buyer.0;
            }
            Effect::Order(delta) | Effect::Basket(delta, _) => {
                let committed = || {
                    before
                        .buyers
                        .get(delta.buyer)
                        .map_or(0, |totals| i64::from(totals.units))
                };
                let units = units_of.entry(delta.buyer).or_insert_with(committed);
                let gained = i64::from(delta.held) + i64::from(delta.sold);
                *units += gained;
                assert!(
                    gained <= 0 || *units <= i64::from(limit),
                    "a buyer is past the limit"
                );
            }
            _ => {}
        }
    }
}

/// Replays the change, and looks at every counter and limit that an order has drawn on.
fn assert_baskets_fit(before: &Inventory, mut sale: Option<Ledger>, change: &Change) {
    let mut holdings_of = HashMap::new();
    for effect in &change.effects {
        Ledger::apply(&mut sale, effect).expect("a change can be replayed");
        let (Some(ledger), Some((delta, basket))) = (&sale, effect.order()) else {
            continue;
        };
        let Some(basket) = basket else { continue };
        let gained: i32 = basket
            .lines
            .iter()
            .map(|line| line.units.held + line.units.sold)
            .sum();
        assert_eq!(gained, delta.held + delta.sold, "the lines do not add up");
        let committed = || {
            before
                .holdings
                .get(delta.buyer)
                .cloned()
                .unwrap_or_default()
        };
        let holdings = holdings_of.entry(delta.buyer).or_insert_with(committed);
        holdings.apply(basket, &ledger.rules);
        if gained > 0 {
            assert_within_limits(ledger, basket, holdings);
        }
    }
    for counter in sale.iter().flat_map(|ledger| &ledger.counters) {
        let fits = counter.stock.is_none_or(|stock| counter.taken() <= stock);
        assert!(fits, "an item, a pool or a phase is oversold");
    }
}

/// Units of the default item outside any phase are not listed, and only `per_buyer` is asserted for them.
fn assert_within_limits(ledger: &Ledger, basket: &BasketDelta, holdings: &Holdings) {
    let rules = &ledger.rules;
    let limits = rules.definition.limits.as_deref().unwrap_or_default();
    for line in &basket.lines {
        for position in &rules.items[line.item].limits {
            let has = holdings.count(0, |holding| rules.limits[*position].contains(&holding.item));
            assert!(
                has <= limits[*position].max.0,
                "a buyer is past a limit on items"
            );
        }
    }
    if let Some(position) = basket.phase {
        let has = holdings.count(0, |holding| holding.phase == rules.phases[position]);
        let limit = rules.definition.phases[position].per_buyer;
        assert!(
            limit.is_none_or(|limit| has <= limit.0),
            "a buyer is past a phase's limit"
        );
    }
}

#[cfg(test)]
mod tests;
