//! Sales with items, and the baskets that are ordered from them. As in the plain sale, an order is
//! confirmed at once.

use jiff::{SignedDuration, Timestamp};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Map, Value, json};

use crate::designs::STOCK;

const SIZES: std::ops::Range<u32> = 36..48;
const TIERS: [&str; 3] = ["standing", "seated", "vip"];
const EXTRAS: [&str; 2] = ["parking", "shuttle"];
const CATALOGUE_ITEMS: u32 = 1000;
const PHASES: i64 = 400;

pub fn sizes() -> Value {
    let items: Map<_, _> = SIZES
        .map(|size| (format!("eu-{size}"), json!({"stock": STOCK})))
        .collect();
    json!({"items": items, "price": 14_000, "currency": "EUR", "hold_seconds": 0})
}

pub fn one_size(random: &mut StdRng) -> Value {
    json!({"lines": [{"item": format!("eu-{}", random.random_range(SIZES))}]})
}

pub fn tiers() -> Value {
    let item = |name: &str, pool| {
        (
            name.to_owned(),
            json!({"price": 4500, "stock": STOCK, "pools": [pool]}),
        )
    };
    let tiers = TIERS.map(|name| item(name, "hall"));
    let extras = EXTRAS.map(|name| item(name, "grounds"));
    json!({
        "items": Map::from_iter(tiers.into_iter().chain(extras)),
        "pools": {"hall": {"stock": STOCK}, "grounds": {"stock": STOCK}},
        "limits": [{"items": TIERS, "max": 4}, {"items": EXTRAS, "max": 1}],
        "currency": "EUR", "hold_seconds": 0,
    })
}

pub fn three_lines(random: &mut StdRng) -> Value {
    let tier = random.random_range(0..TIERS.len());
    json!({"lines": [
        {"item": TIERS[tier], "quantity": random.random_range(1..=3)},
        {"item": TIERS[(tier + 1) % TIERS.len()]},
        {"item": EXTRAS[random.random_range(0..EXTRAS.len())]},
    ]})
}

/// Each phase lasts a day, and only the last is open.
pub fn catalogue() -> Value {
    let item = |number| {
        (
            format!("item-{number}"),
            json!({"price": 100 + number, "stock": STOCK, "pools": ["all"]}),
        )
    };
    let start_of =
        |day: i64| Timestamp::now() + SignedDuration::from_hours((day - PHASES) * 24 + 12);
    let phase = |day| json!({"name": format!("day-{day}"), "opens_at": start_of(day), "closes_at": start_of(day + 1), "stock": STOCK, "per_buyer": 1});
    json!({
        "items": Map::from_iter((0..CATALOGUE_ITEMS).map(item)),
        "pools": {"all": {"stock": STOCK}},
        "phases": Vec::from_iter((0..PHASES).map(phase)),
        "per_buyer": 3, "currency": "EUR", "hold_seconds": 0,
    })
}

pub fn one_of_catalogue(random: &mut StdRng) -> Value {
    json!({"lines": [{"item": format!("item-{}", random.random_range(0..CATALOGUE_ITEMS))}]})
}
