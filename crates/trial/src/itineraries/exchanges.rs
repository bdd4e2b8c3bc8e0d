//! An exchange has both of its halves or neither, happens once, and is as its buyer was told.

use super::evidence::History;
use super::notes::{Exchange, Trip};
use crate::checker::Order;

pub fn check(history: &History) -> Vec<String> {
    let mut findings = Vec::new();
    for order in &history.orders {
        let problems = [as_old_order(history, order), as_new_order(history, order)];
        let problems = problems.into_iter().flatten();
        findings.extend(problems.map(|problem| format!("{problem}: order {}", order.id)));
    }
    for exchange in &history.booking.exchanges {
        let is_stored = |id: &String| history.order(id).is_some_and(|it| is_made_by(it, exchange));
        if !exchange.new_orders.iter().all(is_stored) {
            findings.push(format!("lost: {exchange:?} is not what is stored"));
        }
    }
    findings
}

fn is_made_by(order: &Order, exchange: &Exchange) -> bool {
    order.replaces.as_ref() == Some(&exchange.old_order) && Trip::of(order) == exchange.trip
}

fn as_old_order(history: &History, old: &Order) -> Option<&'static str> {
    let replaces_it = |order: &&Order| order.replaces.as_ref() == Some(&old.id);
    match history.orders.iter().filter(replaces_it).count() {
        0 if old.replaced_by.is_some() || old.cause.as_deref() == Some("exchanged") => {
            Some("half an exchange: the new order is missing")
        }
        0 | 1 => None,
        _ => Some("duplicated: two orders replace one"),
    }
}

fn as_new_order(history: &History, new: &Order) -> Option<&'static str> {
    let has_ended = history
        .order(new.replaces.as_ref()?)
        .is_some_and(|old| old.status == "cancelled" && old.replaced_by.as_ref() == Some(&new.id));
    let mut exchanges = history.booking.exchanges.iter();
    if !has_ended {
        Some("half an exchange: the old order was not given up")
    } else if !exchanges.any(|it| it.may_be_stored && is_made_by(new, it)) {
        Some("left behind: no exchange that may have succeeded asked for this")
    } else {
        None
    }
}
