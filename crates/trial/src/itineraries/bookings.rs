//! An itinerary is booked, paid, cancelled and expired as a whole, once, and as its buyer was told.

use std::collections::BTreeSet;

use super::evidence::History;
use super::notes::Trip;
use crate::checker::Order;

pub fn check(history: &History) -> Vec<String> {
    let checks = [
        has_every_trip_or_none,
        has_one_life,
        is_as_answered,
        is_as_paid_and_cancelled,
        is_found_by_a_repeat,
    ];
    let findings = checks.iter().filter_map(|check| check(history).err());
    findings.map(Into::into).collect()
}

type Check = Result<(), &'static str>;

fn insist(holds: bool, finding: &'static str) -> Check {
    holds.then_some(()).ok_or(finding)
}

fn are_equal<T: Ord>(values: impl Iterator<Item = T>) -> bool {
    BTreeSet::from_iter(values).len() <= 1
}

/// From its payment on, an order can go its own way.
pub fn events_until_paid(order: &Order) -> Vec<&str> {
    let mut events: Vec<&str> = order.history.iter().map(|step| &*step.event).collect();
    if let Some(payment) = events.iter().position(|it| *it == "order.confirmed") {
        events.truncate(payment + 1);
    }
    events
}

fn has_every_trip_or_none(history: &History) -> Check {
    let History { booking, orders } = history;
    if orders.is_empty() {
        return Ok(());
    }
    insist(
        booking.may_be_stored,
        "left behind: a refused itinerary has orders",
    )?;
    let mut stored: Vec<Trip> = history.booked_orders().map(Trip::of).collect();
    insist(
        stored.len() <= booking.trips.len(),
        "duplicated: an itinerary has more orders than trips",
    )?;
    let mut wanted = booking.trips.clone();
    stored.sort();
    wanted.sort();
    insist(
        stored == wanted,
        "all or none: the orders are not the trips that were asked for",
    )?;
    let is_for_the_party =
        |order: &Order| order.buyer == booking.buyer && order.passengers().eq(&booking.passengers);
    insist(
        orders.iter().all(is_for_the_party),
        "all or none: an order is for other people",
    )?;
    insist(
        orders[0].itinerary.is_some() && are_equal(orders.iter().map(|order| &order.itinerary)),
        "all or none: the orders do not name one itinerary",
    )
}

/// The travellers never refund a single order, so the orders that are not replaced always have one status.
fn has_one_life(history: &History) -> Check {
    insist(
        are_equal(history.booked_orders().map(events_until_paid)),
        "all or none: the orders had different events before their payment",
    )?;
    let is_whole = |orders: &[Order]| {
        let current = orders.iter().filter(|order| order.replaced_by.is_none());
        are_equal(current.map(|order| (&order.status, order.expires_at, &order.reference)))
    };
    insist(
        is_whole(&history.orders),
        "all or none: the stored orders differ in status, deadline or payment",
    )?;
    insist(
        history.booking.shown.iter().all(|it| is_whole(&it.orders)),
        "all or none: the orders of an answer differ in status, deadline or payment",
    )
}

fn is_as_answered(history: &History) -> Check {
    let booking = &history.booking;
    insist(
        are_equal(booking.shown.iter().map(|shown| &shown.id)),
        "duplicated: one key got two itineraries",
    )?;
    for shown in &booking.shown {
        insist(
            shown.orders.len() == booking.trips.len(),
            "all or none: an answer lacks a trip",
        )?;
        for order in &shown.orders {
            let is_stored = history.order(&order.id).is_some_and(|stored| {
                Trip::of(stored) == Trip::of(order) && stored.itinerary.as_ref() == Some(&shown.id)
            });
            insist(is_stored, "lost: an order that was answered is not stored")?;
        }
    }
    Ok(())
}

fn is_as_paid_and_cancelled(history: &History) -> Check {
    let History { booking, orders } = history;
    let is_paid = |order: &Order| events_until_paid(order).last() == Some(&"order.confirmed");
    insist(
        !booking.was_told_paid || orders.iter().all(is_paid),
        "lost: a payment that was answered is not stored",
    )?;
    insist(
        !booking.was_told_cancelled || !orders.iter().any(Order::is_live),
        "lost: an order outlived a cancellation that was answered",
    )?;
    let is_cancelled = |order: &Order| order.status == "cancelled" && order.replaced_by.is_none();
    insist(
        booking.has_sent_cancellation || !orders.iter().any(is_cancelled),
        "lost: an order is cancelled, although nobody asked and nothing replaces it",
    )
}

fn is_found_by_a_repeat(history: &History) -> Check {
    let Some(first) = history.booking.shown.first() else {
        return Ok(());
    };
    let last = history.booking.at_the_end.as_ref();
    let last = last.ok_or("once only: a repeat was refused after a yes")?;
    insist(
        last.id == first.id,
        "duplicated: a repeat got another itinerary",
    )?;
    let current = history.orders.iter().filter(|it| it.replaced_by.is_none());
    insist(
        BTreeSet::from_iter(last.orders.iter().map(|order| &order.id))
            == current.map(|order| &order.id).collect(),
        "all or none: the itinerary does not list its current orders",
    )
}
