//! What the tests of waiting rooms, waiting lists and draws share.

use std::ops::Range;

use rushgate_testkit::process::wait_for;
use sha2::{Digest, Sha256};

use crate::support::*;

pub const QUEUE: &str = "/v1/sales/s/queue";
pub const ENTRIES: &str = "/v1/sales/s/entries";
pub const ME: &str = "/v1/sales/s/me";
pub const DRAW: &str = "/v1/sales/s/draw";

/// A cluster with the sale `s`, whose buyers may ask as fast as they like.
pub fn selling_to_fast_buyers(plan: Plan, sale: Value) -> Shop {
    selling(plan.flag("--buyer-rate=1000"), sale)
}

#[track_caller]
pub fn edit(shop: &Shop, patch: Value) -> Value {
    shop.admin().patch(SALE, patch).expect(200)
}

#[track_caller]
pub fn cancel(api: &Api, order: &str) {
    settled(|| act(api, order, "cancel", json!({}))).expect(200);
}

#[track_caller]
pub fn assert_clean(shop: &Shop) {
    let report = shop.admin().post("/v1/audit", json!({})).expect(200);
    assert_eq!(report["breaches"], 0, "{report}");
}

/// Takes a place, or asks how it stands.
#[track_caller]
pub fn ask(api: &Api, buyer: impl ToString) -> Value {
    let buyer = api.buyer(buyer);
    settled(|| buyer.post(QUEUE, json!({}))).expect(200)
}

/// Asks until the buyer's place has these members.
#[track_caller]
pub fn ask_until(api: &Api, buyer: &str, members: Value) -> Value {
    let wanted = members.as_object().unwrap();
    wait_for(&format!("{buyer}'s place to show {members}"), || {
        let place = api.buyer(buyer).post(QUEUE, json!({})).body;
        let matches = wanted.iter().all(|(name, value)| place[name] == *value);
        matches.then_some(place)
    })
}

/// Asks until the buyer is admitted, and returns the buyer with their pass.
#[track_caller]
pub fn admit(api: &Api, buyer: &str) -> Api {
    let place = ask_until(api, buyer, json!({"state": "admitted"}));
    with_pass(&api.buyer(buyer), &place)
}

pub fn with_pass(api: &Api, place: &Value) -> Api {
    api.header("rushgate-pass", place["pass"].as_str().unwrap())
}

/// Posts to `path` for each of many buyers, in no particular order.
pub fn post_for_each(shop: &Shop, path: &str, buyers: Range<usize>) {
    const THREADS: usize = 40;
    race(THREADS, |racer| {
        let api = shop.on(racer).shop();
        for buyer in buyers.clone().skip(racer).step_by(THREADS) {
            let answer = settled(|| api.post(path, json!({"buyer": buyer.to_string()})));
            assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
        }
    });
}

/// The buyers ask in turn and order as soon as they are admitted, until the sale is sold out.
/// Returns the positions of the winners in ascending order, and those of all who got an answer.
pub fn queue_until_sold_out(shop: &Shop, buyers: &[usize]) -> (Vec<u64>, Vec<u64>) {
    let mut waiting = buyers.to_vec();
    let mut winners = Vec::new();
    let mut positions = std::collections::BTreeSet::new();
    wait_for("the sale to sell out", || {
        for buyer in std::mem::take(&mut waiting) {
            let api = shop.on(buyer).buyer(buyer);
            let answer = settled(|| api.post(QUEUE, json!({})));
            if answer.outcome() == "sold_out" {
                return Some(());
            }
            let standing = answer.expect(200);
            let position = standing["position"].as_u64().unwrap();
            positions.insert(position);
            if standing["state"] != "admitted" {
                waiting.push(buyer);
            } else if place(&with_pass(&api, &standing), json!({})).status == 201 {
                winners.push(position);
            }
        }
        None
    });
    winners.sort_unstable();
    (winners, positions.into_iter().collect())
}

pub fn enter(buyer: &Api, body: Value) -> Answer {
    settled(|| buyer.post(ENTRIES, body.clone()))
}

/// Makes an entry that has to wait, and returns it.
#[track_caller]
pub fn wait_in_list(buyer: &Api, body: Value) -> Value {
    let entry = enter(buyer, body).expect(201);
    assert_includes(entry.clone(), json!({"status": "waiting", "order": null}));
    entry
}

/// Makes a waiting entry for one unit for each buyer, in this order.
#[track_caller]
pub fn line_up(api: &Api, buyers: &[&str]) {
    for buyer in buyers {
        wait_in_list(&api.buyer(buyer), json!({}));
    }
}

pub fn entries(api: &Api) -> Vec<Value> {
    api.shop().all(&format!("{ENTRIES}?limit=1000"), "entries")
}

/// Waits until the list at `path` has entries with these statuses, and returns them.
#[track_caller]
pub fn shows_statuses(api: &Api, path: &str, statuses: &[&str]) -> Vec<Value> {
    let entries = statuses.iter().map(|status| json!({"status": status}));
    let expected = json!({"entries": entries.collect::<Value>()});
    let page = shows_nested(&api.shop(), path, expected);
    page["entries"].as_array().unwrap().clone()
}

/// The buyers of the orders that have units, oldest first. It reads the database, so it is never stale.
pub fn owners(api: &Api) -> Vec<String> {
    let orders = api.shop().all("/v1/orders?limit=1000", "orders");
    orders
        .iter()
        .filter(|order| order["status"] == "held" || order["status"] == "confirmed")
        .map(|order| text(&order["buyer"]))
        .collect()
}

#[track_caller]
pub fn await_owners(api: &Api, buyers: &[&str]) {
    wait_for(&format!("the orders of {buyers:?}"), || {
        (owners(api) == buyers).then_some(())
    });
}

pub fn order_of(api: &Api, entry: &Value) -> Value {
    let path = format!("/v1/orders/{}", text(&entry["order"]));
    api.shop().get(&path).expect(200)
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().expect("a string").to_owned()
}

/// A sale whose draw is far off, so that a test decides when it happens.
pub fn raffle(stock: u32) -> Value {
    json!({"stock": stock, "draw": {"at": in_seconds(3600)}})
}

/// Brings the draw forward, and returns the sale once it shows the seed. The winners are served a moment later.
pub fn draw_now(shop: &Shop) -> Value {
    edit(shop, json!({"draw": {"at": in_seconds(0)}}));
    await_draw(&shop.on(0))
}

pub fn await_draw(api: &Api) -> Value {
    wait_for("the draw", || {
        Some(api.get(SALE).body).filter(|sale| sale["draw"]["seed"].is_string())
    })
}

pub fn commitment_to(seed: &str) -> String {
    hex::encode(Sha256::digest(hex::decode(seed).unwrap()))
}

pub fn in_drawn_order(seed: &str, mut ids: Vec<String>) -> Vec<String> {
    let seed = hex::decode(seed).unwrap();
    ids.sort_by_cached_key(|id| Sha256::digest([&seed, id.as_bytes()].concat()).to_vec());
    ids
}
