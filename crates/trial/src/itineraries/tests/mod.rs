//! Feeds the checks histories that are sound, and histories with one thing wrong.

mod history;

use history::{set_status, trip};

use super::evidence::History;

/// The history must be sound until it is spoiled.
#[track_caller]
fn assert_found(mut history: History, finding: &str, spoil: impl FnOnce(&mut History)) {
    assert_eq!(history.findings(), [""; 0]);
    spoil(&mut history);
    let findings = history.findings();
    assert!(
        findings.iter().any(|it| it.starts_with(finding)),
        "{findings:#?}"
    );
}

#[test]
fn a_booking_without_an_answer_may_have_every_order_or_none() {
    let mut it = History::held();
    it.booking.shown.clear();
    assert_eq!(it.findings(), [""; 0]);
    assert_found(it.clone(), "all or none: the orders are not", |it| {
        drop(it.orders.pop())
    });
    it.orders.clear();
    assert_eq!(it.findings(), [""; 0]);
}

#[test]
fn orders_that_do_not_belong_together_are_found() {
    assert_found(
        History::held(),
        "all or none: the orders do not name",
        |it| it.orders[1].itinerary = None,
    );
    assert_found(
        History::held(),
        "all or none: an order is for other",
        |it| it.orders[2].tickets[0].passenger = "bob".into(),
    );
}

#[test]
fn orders_that_part_ways_before_their_payment_are_found() {
    assert_found(
        History::held(),
        "all or none: the orders had different",
        |it| set_status(&mut it.orders[0], "expired"),
    );
    assert_found(
        History::held(),
        "all or none: the stored orders differ",
        |it| it.orders[0].expires_at = Some(jiff::Timestamp::MAX),
    );
    assert_found(
        History::held(),
        "all or none: the orders of an answer",
        |it| set_status(&mut it.booking.shown[0].orders[0], "confirmed"),
    );
}

#[test]
fn a_yes_that_is_not_stored_is_found() {
    assert_found(History::held(), "lost: an order that", |it| {
        it.orders.clear()
    });
    assert_found(History::held(), "lost: a payment", |it| {
        it.booking.was_told_paid = true
    });
    assert_found(History::exchanged(), "lost: an order outlived", |it| {
        it.booking.was_told_cancelled = true
    });
    assert_found(History::exchanged(), "lost: Exchange", |it| {
        it.booking.exchanges[0].new_orders.push("fifth".into())
    });
}

#[test]
fn a_refusal_that_left_something_behind_is_found() {
    assert_found(History::held(), "left behind", |it| {
        it.booking.may_be_stored = false
    });
    assert_found(History::exchanged(), "left behind", |it| {
        it.booking.exchanges[0].may_be_stored = false
    });
    assert_found(History::exchanged(), "lost: an order is cancelled", |it| {
        set_status(&mut it.orders[0], "cancelled")
    });
}

#[test]
fn a_repeat_that_is_not_recognised_is_found() {
    assert_found(History::held(), "duplicated: an itinerary", |it| {
        it.orders.extend(it.orders.clone())
    });
    assert_found(History::exchanged(), "duplicated: one key", |it| {
        it.booking.shown[1].id = "other".into()
    });
    assert_found(History::held(), "once only", |it| {
        it.booking.at_the_end = None
    });
}

#[test]
fn half_an_exchange_is_found() {
    assert_found(History::exchanged(), "half an exchange: the new", |it| {
        drop(it.orders.pop())
    });
    assert_found(History::exchanged(), "half an exchange: the old", |it| {
        it.orders[2].status = "confirmed".into()
    });
    assert_found(
        History::exchanged(),
        "all or none: the itinerary does not list",
        |it| it.booking.at_the_end = Some(it.booking.shown[0].clone()),
    );
}

#[test]
fn an_order_that_is_replaced_twice_is_found() {
    assert_found(History::exchanged(), "duplicated: two orders", |it| {
        it.exchange("fifth", trip("d", 0, 2))
    });
}

#[test]
fn a_seat_that_two_trips_share_is_found() {
    assert_found(History::held(), "oversold", |it| {
        it.orders[0].to = "2".into()
    });
}

#[test]
fn the_limit_counts_passengers_and_not_tickets() {
    assert_found(History::held(), "over the limit", |it| {
        it.orders[1].tickets[0].passenger = "bob".into()
    });
}
