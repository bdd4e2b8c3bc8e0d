//! Buying all that is left of a sale with items, once the faults are over.

use super::notes::{Basket, Notes};
use super::rules::{ITEMS, PARTS};
use crate::api::{Api, settled};

/// Uploads every part once more, then buys each item until it is refused. The checker then insists that
/// nothing is left.
pub fn sell_out(node: &Api, sale: &str) -> Notes {
    let mut notes = Notes::default();
    settled(|| notes.define(node, sale));
    for part in 0..PARTS {
        settled(|| notes.upload(node, sale, part));
    }
    // In reverse, so that the items with a stock of their own reach it before their pools are empty.
    for item in ITEMS.iter().rev() {
        for quantity in [2, 1] {
            loop {
                let name = format!("last-{sale}-{}", notes.baskets.len());
                let basket = Basket {
                    sale: sale.into(),
                    buyer: name.clone(),
                    key: name.clone(),
                    units: [(item.name.into(), quantity)].into(),
                    ..Basket::default()
                };
                let answer = settled(|| notes.order(node, &basket));
                let Some(order) = answer.body["id"].as_str() else {
                    break;
                };
                settled(|| notes.pay(node, order, &name));
            }
        }
    }
    notes
}
