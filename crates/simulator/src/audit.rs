//! The promises that the stored orders must keep at every moment. This shares no arithmetic with
//! the engine.

use std::collections::{BTreeMap, BTreeSet};

use rushgate_domain::Moment;
use rushgate_domain::order::Status;

use crate::database::InventoryRows;
use crate::scenario::PER_BUYER;
use crate::{baskets, queues};

/// How far a node's clock may be from the database's, in milliseconds.
const CLOCK_TOLERANCE: i64 = 20;

pub fn recount(rows: &InventoryRows, cars: u16) -> Vec<String> {
    let mut findings = Vec::new();
    let mut report = |problem: &str| findings.push(format!("{}: {problem}", rows.name));
    let (mut held, mut sold, mut withdrawn) = (0, 0, 0);
    let mut units_of_buyer = BTreeMap::new();
    let mut keys = BTreeSet::new();
    let mut seats = Vec::new();
    let mut per_buyer = PER_BUYER;
    if rows.name == baskets::sale_name() {
        per_buyer = baskets::PER_BUYER;
        baskets::recount(rows).into_iter().for_each(&mut report);
    }
    if rows.name == queues::sale_name() {
        queues::recount(rows).into_iter().for_each(&mut report);
    }
    for order in rows.orders.values() {
        let quantity = u64::from(order.current.quantity.0);
        withdrawn += u64::from(order.current.withdrawn);
        if order.key.is_some_and(|key| !keys.insert(key)) {
            report("once only: an idempotency key has two orders");
        }
        match order.current.status {
            Status::Held => held += quantity,
            Status::Confirmed | Status::Redeemed => sold += quantity,
            Status::Expired | Status::Cancelled => continue,
        }
        let units = units_of_buyer.entry(&order.buyer).or_insert(0);
        *units += quantity;
        if *units > per_buyer.into() {
            report("one per buyer: a buyer is past the limit");
        }
        let Some(trip) = &order.trip else { continue };
        for ticket in &order.current.tickets {
            let (start, end) = (trip.span.0, trip.span.1);
            if seats
                .iter()
                .any(|(seat, from, to)| *seat == ticket.seat && start < *to && *from < end)
            {
                report("oversold: a seat is sold twice on one leg");
            }
            if ticket.seat.car.0 > cars {
                report("oversold: a ticket is for a car that the train does not have");
            }
            seats.push((ticket.seat, start, end));
        }
    }
    if rows
        .stock
        .is_some_and(|stock| held + sold + withdrawn > stock)
    {
        report("oversold: the orders take more than the stock");
    }
    let counts = rows.counts;
    if (held, sold, withdrawn, rows.orders.len())
        != (
            counts.held,
            counts.sold,
            counts.withdrawn,
            counts.orders as usize,
        )
    {
        report("the counts are not those of the orders");
    }
    if rows
        .changes
        .windows(2)
        .any(|pair| pair[1].parent != pair[0].version.batch)
    {
        report("a change was decided on a version that is not the one before it");
    }
    findings
}

pub fn find_early_expiry(rows: &InventoryRows, true_time: Moment) -> Option<String> {
    let mut expired = rows
        .orders
        .values()
        .filter(|order| order.current.status == Status::Expired);
    let is_early = |deadline: Moment| deadline.millis() > true_time.millis() + CLOCK_TOLERANCE;
    expired
        .any(|order| order.current.expires_at.is_some_and(is_early))
        .then(|| format!("{}: a hold expired before its time", rows.name))
}
