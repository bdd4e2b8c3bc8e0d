//! Checks that every entry that was answered is kept, and that entries and their orders pair up.

use std::collections::HashMap;

use super::evidence::History;
use super::notes::{Buyer, Entry, Leaving, Status};
use super::rules::Request;
use crate::checker::Order;

pub fn check(history: &History) -> Vec<String> {
    let mut findings = Vec::new();
    let mut by_buyer = HashMap::<&str, &Entry>::new();
    for entry in &history.entries {
        let Entry { id, buyer, .. } = entry;
        let is_first = by_buyer.insert(buyer, entry).is_none();
        match history.notes.buyers.get(buyer) {
            Some(buyer) if is_first && buyer.may_have_entry => {
                findings.extend(check_status(entry, buyer));
                findings.extend(check_order(entry, buyer, &history.orders));
            }
            _ => findings.push(format!("entry duplicated: no request accounts for {id}")),
        }
    }
    for (id, buyer) in &history.notes.buyers {
        let stored = by_buyer.get(&**id);
        let is_kept = |shown: &&Entry| stored.is_some_and(|stored| can_become(shown, stored));
        if let Some(shown) = buyer.entries.iter().find(|shown| !is_kept(shown)) {
            findings.push(format!(
                "entry lost: buyer {id} was shown {shown:?}, and has {stored:?}"
            ));
        }
    }
    for order in &history.orders {
        // A buyer with an entry makes no direct order.
        let entry = by_buyer.get(&*order.buyer).map(|entry| &entry.id);
        if order.entry.as_ref() != entry {
            findings.push(format!(
                "entry's order: order {} names {:?}, and its buyer's entry is {entry:?}",
                order.id, order.entry
            ));
        }
    }
    findings
}

/// Only a waiting entry ever changes.
fn can_become(shown: &Entry, stored: &Entry) -> bool {
    let is_unchanged = shown.status == stored.status && shown.order == stored.order;
    shown.id == stored.id && (shown.status == Status::Waiting || is_unchanged)
}

fn check_status(entry: &Entry, buyer: &Buyer) -> Option<String> {
    let id = &entry.id;
    match (entry.status, buyer.leaving) {
        (Status::Closed, _) | (Status::Withdrawn, Leaving::Never) => Some(format!(
            "entry lost: {id} is {:?} for no reason",
            entry.status
        )),
        (Status::Waiting, Leaving::Answered) => Some(format!("withdrawal lost: {id} still waits")),
        _ => None,
    }
}

fn check_order(entry: &Entry, buyer: &Buyer, orders: &[Order]) -> Option<String> {
    let id = &entry.id;
    let made: Vec<&Order> = orders
        .iter()
        .filter(|order| order.entry.as_ref() == Some(id))
        .collect();
    let is_right = match (entry.status, &made[..]) {
        (_, [_, _, ..]) => return Some(format!("served twice: {id} has {} orders", made.len())),
        (Status::Served, [order]) => {
            entry.order.as_ref() == Some(&order.id)
                && order.buyer == entry.buyer
                && request_of(order) == buyer.request
        }
        (Status::Served, []) | (_, [_]) => false,
        (_, []) => entry.order.is_none(),
    };
    (!is_right).then(|| {
        format!(
            "entry's order: {entry:?} asked for {:?}, and became {made:?}",
            buyer.request
        )
    })
}

/// The request that an order fills.
pub fn request_of(order: &Order) -> Request {
    Request {
        quantity: order.quantity,
        from: order.from.parse().unwrap_or(0),
        to: order.to.parse().unwrap_or(0),
    }
}
