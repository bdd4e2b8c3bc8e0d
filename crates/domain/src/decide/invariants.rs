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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::change::{BatchId, OrderDelta};
    use crate::command::{Command, Credential, Purchase, RequestedItems};
    use crate::keyring::{Keyring, Serial};
    use crate::train::Train;
    use crate::values::Stock;
    use crate::{Context, Moment, decide};

    /// A run with two seats, and the decision that sells one each to two buyers.
    fn two_tickets() -> (Inventory, Decision) {
        let keyring = Keyring::new(&[7; 32]);
        let train = json!({
            "timezone": "UTC", "dates": ["2040-01-01"], "per_buyer": 1,
            "stops": [{"station": "A", "departs": "10:00"}, {"station": "B", "departs": "11:00"}],
            "cars": [{"number": 1, "class": "any", "rows": 1, "columns": "AB"}],
        });
        let train = Train::new("T".parse().unwrap(), serde_json::from_value(train).unwrap());
        let name = "run/T/2040-01-01".parse().unwrap();
        let id = keyring.inventory(&name);
        let mut inventory = Inventory::new(name, id);
        inventory.use_train(Some(&Arc::new(train.unwrap())));
        let commands = ["ann", "bob"].map(|buyer| {
            let trip =
                json!({"from": "A", "to": "B", "class": "any", "passengers": [{"id": buyer}]});
            let buyer = buyer.parse().unwrap();
            let buyer_hash = keyring.buyer(&buyer);
            Command::Buy(Purchase {
                buyer,
                buyer_hash,
                key: Some(keyring.idempotency_key(buyer_hash, b"k")),
                items: RequestedItems::Seats(serde_json::from_value(trip).unwrap()),
                credential: Credential::Shop,
            })
        });
        let context = Context {
            now: Moment::default(),
            batch: BatchId(1),
            keyring: &keyring,
        };
        let decision = decide(&inventory, &commands, Vec::new(), context);
        assert_eq!(decision.created.len(), 2);
        (inventory, decision)
    }

    fn assert_all_after(bug: impl FnOnce(&mut Decision)) {
        let (inventory, mut decision) = two_tickets();
        bug(&mut decision);
        assert_all(&inventory, &decision);
    }

    fn deltas(decision: &mut Decision) -> [&mut OrderDelta; 2] {
        match &mut decision.change.as_mut().unwrap().effects[..] {
            [Effect::Order(first), Effect::Order(second)] => [first, second],
            _ => unreachable!("there are two orders"),
        }
    }

    #[test]
    #[should_panic = "is taken twice"]
    fn a_seat_cannot_be_taken_twice() {
        assert_all_after(|decision| {
            let [first, second] = deltas(decision);
            second.seats[0].seat = first.seats[0].seat;
        });
    }

    #[test]
    #[should_panic = "past the limit"]
    fn a_buyer_cannot_pass_the_limit() {
        assert_all_after(|decision| {
            let [first, second] = deltas(decision);
            second.buyer = first.buyer;
        });
    }

    #[test]
    #[should_panic = "oversold"]
    fn the_counts_cannot_pass_the_stock() {
        assert_all_after(|decision| decision.summary.stock = Some(Stock(1)));
    }

    #[test]
    #[should_panic = "do not add up"]
    fn the_counts_cannot_differ_from_the_change() {
        assert_all_after(|decision| decision.summary.counts.sold = 1);
    }

    #[test]
    #[should_panic = "makes a second order"]
    fn a_key_cannot_make_two_orders() {
        assert_all_after(|decision| {
            Arc::make_mut(&mut decision.created[1]).key = decision.created[0].key
        });
    }

    #[test]
    #[should_panic = "out of order"]
    fn a_serial_cannot_be_given_twice() {
        assert_all_after(|decision| Arc::make_mut(&mut decision.created[1]).serial = Serial(1));
    }
}
