//! What the stored orders of itineraries and exchanges must keep at every moment, across their runs.

use std::collections::{BTreeMap, BTreeSet};

use rushgate_domain::keyring::OrderId;
use rushgate_domain::order::{Cause, Order, Status};

use super::{Requests, Stretch};
use crate::database::Tables;

type OrdersById<'a> = BTreeMap<OrderId, &'a Order>;

fn has_cause(order: &Order, cause: Cause) -> bool {
    order.revisions().any(|it| it.cause == Some(cause))
}

fn was_paid(order: &Order) -> bool {
    order.revisions().any(|it| it.status == Status::Confirmed)
}

fn orders_on_runs(tables: &Tables) -> impl Iterator<Item = &Order> {
    let runs = tables.inventories.values().filter(|rows| rows.is_run());
    runs.flat_map(|rows| rows.orders.values().map(|order| &**order))
}

pub fn recount(tables: &Tables) -> Vec<String> {
    let is_linked = |order: &&Order| {
        order.booked_with().is_some() || order.replaces().is_some() || order.replaced_by().is_some()
    };
    let linked = orders_on_runs(tables).filter(is_linked);
    let orders: OrdersById<'_> = linked.map(|order| (order.id, order)).collect();
    let mut findings = Vec::new();
    for order in orders.values() {
        let problems = [
            check_itinerary(order, &orders),
            check_exchange(order, &orders),
        ];
        let problems = problems.into_iter().flatten();
        findings.extend(problems.map(|problem| format!("{problem}, for {}", order.buyer)));
    }
    findings
}

fn check_itinerary(order: &Order, orders: &OrdersById<'_>) -> Option<&'static str> {
    let ids = order.booked_with().filter(|_| order.replaces().is_none())?;
    let all: Option<Vec<&Order>> = ids.iter().map(|id| orders.get(id).copied()).collect();
    let Some(all) = all.filter(|_| ids.contains(&order.id)) else {
        return Some("all or none: only some orders of an itinerary are stored");
    };
    if all.iter().any(|other| was_paid(other) != was_paid(order)) {
        return Some("all or none: only some orders of an itinerary are paid");
    }
    if was_paid(order) {
        return None;
    }
    if all.iter().any(|it| has_cause(it, Cause::RunCancelled)) {
        return (order.current.status == Status::Expired)
            .then_some("all or none: an order expired although another trip was cancelled");
    }
    let state = |order: &Order| (order.current.status, order.current.expires_at);
    all.iter()
        .any(|other| state(other) != state(order))
        .then_some("all or none: the unpaid orders of an itinerary differ in status or deadline")
}

fn check_exchange(order: &Order, orders: &OrdersById<'_>) -> Option<&'static str> {
    if let Some(new) = order.replaced_by() {
        let replaced = orders.get(&new).and_then(|new| new.replaces());
        if replaced.is_none_or(|it| it.order != order.id) {
            return Some("half an exchange: the new order is missing");
        }
        if order.current.status != Status::Cancelled || !has_cause(order, Cause::Exchanged) {
            return Some("half an exchange: the old order has not ended");
        }
    }
    let old = orders.get(&order.replaces()?.order);
    match old.and_then(|old| old.replaced_by()) {
        None => Some("half an exchange: the old order was not given up"),
        Some(new) if new != order.id => Some("once only: an order is replaced twice"),
        Some(_) if old?.booked_with() != order.booked_with() || !was_paid(old?) => {
            Some("an exchange replaced an unpaid order, or left its itinerary")
        }
        Some(_) => None,
    }
}

/// Holds the stored itineraries and exchanges against what their buyers were told.
pub(super) fn find_unwanted_orders(tables: &Tables, requests: &Requests) -> Vec<String> {
    let mut findings = Vec::new();
    let mut seen = BTreeSet::new();
    for order in orders_on_runs(tables) {
        let buyer = &order.buyer;
        if let Some(old) = order.replaces() {
            if !requests
                .exchanges
                .contains(&(old.order, Stretch::of(order)))
            {
                findings.push(format!(
                    "a refusal left something behind: {buyer} was told no, and has an exchange"
                ));
            }
        } else if order.booked_with().is_some_and(|ids| ids[0] == order.id) {
            let booking: &str = &order.current.tickets[0].passenger;
            if !requests.bookings.contains(booking) {
                findings.push(format!(
                    "a refusal left something behind: {buyer} was told no, and has an itinerary"
                ));
            }
            if !seen.insert(booking) {
                findings.push(format!(
                    "once only: {buyer} asked once, and has two itineraries"
                ));
            }
        }
    }
    findings
}
