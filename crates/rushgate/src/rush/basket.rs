//! The lines of an order, and choosing them at random.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::{Catalog, Limit, Phase};

/// The size of the largest basket that a buyer orders.
pub const MAX_UNITS: u64 = 3;

/// The units of each item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<Line>")]
pub struct Basket(pub BTreeMap<String, u64>);

#[derive(Deserialize)]
struct Line {
    item: String,
    quantity: u64,
}

impl From<Vec<Line>> for Basket {
    fn from(lines: Vec<Line>) -> Self {
        let mut basket = Self::default();
        for line in lines {
            basket.add(&line.item, line.quantity);
        }
        basket
    }
}

impl Basket {
    /// A basket that a buyer who has nothing yet may order in this phase. A sale without items has none.
    pub fn random(catalog: &Catalog, phase: Option<&Phase>) -> Option<Self> {
        let limits = [catalog.per_buyer, phase.and_then(|phase| phase.per_buyer)];
        let size = limits
            .into_iter()
            .flatten()
            .fold(rand::random_range(1..=MAX_UNITS), u64::min);
        let mut items: Vec<&String> = catalog.items.keys().collect();
        let mut basket = Self::default();
        for _ in 0..size {
            let has_room = |item: &String| {
                let mut limits = catalog.limits.iter();
                limits
                    .all(|limit| basket.units_in(limit) < limit.max || !limit.items.contains(item))
            };
            // Draws items until one fits, without shuffling a thousand for each buyer.
            let mut undrawn = &mut items[..];
            while let ([item], rest) = undrawn.partial_shuffle(&mut rand::rng(), 1) {
                if has_room(item) {
                    basket.add(item, 1);
                    break;
                }
                undrawn = rest;
            }
        }
        (!basket.0.is_empty()).then_some(basket)
    }

    pub fn add(&mut self, item: &str, units: u64) {
        *self.0.entry(item.to_owned()).or_default() += units;
    }

    pub fn units(&self) -> u64 {
        self.0.values().sum()
    }

    /// The units that a limit counts.
    pub fn units_in(&self, limit: &Limit) -> u64 {
        let counted = self.0.iter().filter(|(item, _)| limit.items.contains(item));
        counted.map(|(_, units)| units).sum()
    }

    /// The `lines` of a request.
    pub fn lines(&self) -> Value {
        let line = |(item, quantity)| json!({"item": item, "quantity": quantity});
        self.0.iter().map(line).collect()
    }
}
