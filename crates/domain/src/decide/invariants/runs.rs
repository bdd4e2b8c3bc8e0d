//! The promises that only runs have.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};

use crate::change::{Change, Effect, Occupancy, SeatMove};
use crate::decide::Decision;
use crate::order::Order;
use crate::run::Run;
use crate::seats::Seat;
use crate::trip::Span;

pub(super) fn assert_seats_and_parties(run: &Run, change: &Change) {
    assert_parties_fit(run, change);
    match change.effects.first() {
        Some(effect @ Effect::Scheduled(_, spans)) if !spans.is_empty() => {
            let moved = run.after(effect);
            let stretches: Vec<_> = moved.taken_stretches().collect();
            assert_eq!(
                moved.count_occupied(),
                run.count_occupied(),
                "two tickets have become one"
            );
            for pair in stretches.windows(2) {
                let [(seat, span), (next_seat, next_span)] = [pair[0], pair[1]];
                assert!(
                    seat != next_seat || !span.overlaps(next_span),
                    "{seat} is taken twice"
                );
            }
            assert_no_seat_is_taken_twice(&moved, change);
        }
        _ => assert_no_seat_is_taken_twice(run, change),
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

/// A buyer may be above a limit that was lowered, but may not gain passengers beyond it.
fn assert_parties_fit(run: &Run, change: &Change) {
    let limit = run.terms().map_or(0, |terms| terms.per_buyer.0);
    let mut tickets_of = HashMap::new();
    let mut party_sizes = HashMap::new();
    for delta in change.order_deltas() {
        for step in &delta.seats {
            // An erased buyer's moves name no passenger.
            let Some(passenger) = step.passenger.get(SeatMove::BUYER_SCOPE) else {
                continue;
            };
            let tickets = tickets_of
                .entry(passenger)
                .or_insert_with(|| run.passengers.get(passenger).map_or(0, Vec::len));
            let had = run.party_sizes.get(&delta.buyer).copied().unwrap_or(0);
            let size = party_sizes.entry(delta.buyer).or_insert(had);
            match (
                step.before.has_passenger(),
                step.after.has_passenger(),
                *tickets,
            ) {
                (false, true, 0) => {
                    *tickets = 1;
                    *size += 1;
                    assert!(*size <= limit.max(had), "a buyer is past the limit");
                }
                (false, true, _) => *tickets += 1,
                (true, false, 1) => {
                    *tickets = 0;
                    *size = size.saturating_sub(1);
                }
                (true, false, 2..) => *tickets -= 1,
                _ => {}
            }
        }
    }
}

/// An itinerary is made whole, and so is an exchange.
pub(in crate::decide) fn assert_all_or_none(decisions: &[Decision]) {
    let is_linked = |order: &&Order| {
        order.itinerary().is_some() || order.replaces().is_some() || order.replaced_by().is_some()
    };
    let written = decisions
        .iter()
        .flat_map(|it| it.created.iter().chain(&it.updated));
    let linked: BTreeMap<_, _> = written
        .map(|order| &**order)
        .filter(is_linked)
        .map(|order| (order.id, order))
        .collect();
    if linked.is_empty() {
        return;
    }
    for order in decisions.iter().flat_map(|decision| &decision.created) {
        if let Some(replaced) = order.replaces() {
            let old = linked.get(&replaced.order);
            let is_replaced = old.is_some_and(|old| {
                old.replaced_by() == Some(order.id) && !old.current.status.is_live()
            });
            assert!(is_replaced, "an exchange keeps its old order");
        } else if let Some(ids) = order.booked_with() {
            let is_alike = |id| {
                linked.get(id).is_some_and(|other: &&Order| {
                    other.first_revision().hold() == order.first_revision().hold()
                })
            };
            assert!(
                ids.iter().all(is_alike),
                "an itinerary lacks a trip, or its deadline"
            );
        }
    }
    for order in linked.values().filter(|order| order.replaces().is_none()) {
        let others = order
            .booked_with()
            .unwrap_or_default()
            .iter()
            .filter_map(|id| linked.get(id));
        for other in others {
            assert_eq!(
                order.confirmed_at(),
                other.confirmed_at(),
                "an itinerary is confirmed in part"
            );
        }
    }
}
