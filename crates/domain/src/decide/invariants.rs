//! The promises, asserted on every decision before it can be stored.
//!
//! These checks start again from the committed inventory and the change. They use neither the draft
//! nor the seat map, so a mistake in one of those cannot hide itself here.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::Decision;
use crate::Inventory;
use crate::change::{Change, Effect, Occupancy};
use crate::inventory::Kind;
use crate::run::Run;
use crate::sale::Sale;
use crate::seats::Seat;
use crate::trip::Span;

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
    assert_buyer_limits(before, change);
    if let Kind::Run(run) = &before.kind {
        assert_no_seat_is_taken_twice(run, change);
    }
}

fn assert_counts(before: &Inventory, decision: &Decision, change: &Change) {
    let after = change
        .order_deltas()
        .try_fold(before.counts, |counts, delta| counts.after(delta));
    let summary = &decision.summary;
    assert_eq!(after, Some(summary.counts), "the counts do not add up");
    if let Some(stock) = summary.stock {
        assert!(summary.counts.taken() <= stock.0, "the sale is oversold");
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
    let terms = match &before.kind {
        Kind::Sale(sale) => sale.as_ref().map(|sale| sale.terms()),
        Kind::Run(run) => run.terms(),
    };
    let mut limit = terms.map_or(0, |terms| terms.per_buyer.0);
    let mut units_of = HashMap::with_capacity(change.effects.len());
    for effect in &change.effects {
        match effect {
            Effect::Defined(json) => {
                let sale: Sale = serde_json::from_str(json).expect("a definition can be read back");
                limit = sale.per_buyer.0;
            }
            Effect::Order(delta) => {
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
            Effect::Blocked(..) | Effect::RunCancelled | Effect::Erased(_) => {}
        }
    }
}

fn assert_no_seat_is_taken_twice(run: &Run, change: &Change) {
    let mut taken = HashMap::<Seat, Vec<Span>>::new();
    for step in change.order_deltas().flat_map(|delta| &delta.seats) {
        let committed = || run.stretches_of(step.seat).map(|(span, ..)| span).collect();
        let spans = taken.entry(step.seat).or_insert_with(committed);
        if step.before == Occupancy::Free {
            assert!(
                !spans.iter().any(|span| span.overlaps(step.span)),
                "{} is taken twice",
                step.seat
            );
            spans.push(step.span);
        } else if step.after == Occupancy::Free {
            spans.retain(|span| *span != step.span);
        }
    }
}
