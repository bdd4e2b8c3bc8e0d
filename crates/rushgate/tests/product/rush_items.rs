//! `rushgate rush` on sales with items, pools, limits and phases.

use std::collections::BTreeSet;

use crate::support::*;

on_every_store!(a_new_sale_with_items_sells_its_pool_in_baskets);

/// Rushes the sale `s` on every node of these shops, and returns the exit status and the summary.
fn rush(shops: &[&Shop], flags: &[&str]) -> (i32, Value) {
    let nodes = shops.iter().flat_map(|shop| &shop.nodes);
    let urls: Vec<String> = nodes.map(|node| format!("--url={}", node.url())).collect();
    let mut arguments = vec!["rush", "--json", "--sale=s", "--connections=32"];
    arguments.extend(urls.iter().map(String::as_str));
    arguments.extend(flags);
    let (status, output) = shops[0].run(&arguments);
    let summary = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}"));
    (status, summary)
}

#[track_caller]
fn clean_rush(shop: &Shop, flags: &[&str]) -> Value {
    let (status, summary) = rush(&[shop], flags);
    assert_eq!((status, &summary["faults"]), (0, &json!([])), "{summary}");
    for mistake in ["not_eligible", "invalid"] {
        assert!(summary["outcomes"][mistake].is_null(), "{summary}");
    }
    shop.audit();
    summary
}

fn orders(shop: &Shop) -> Vec<Value> {
    shop.admin().all("/v1/orders?sale=s&limit=1000", "orders")
}

fn distinct(orders: &[Value], member: &str) -> BTreeSet<String> {
    let text = |order: &Value| order[member].as_str().unwrap().to_owned();
    orders.iter().map(text).collect()
}

/// It has `limits`, and so no `per_buyer`.
fn concert() -> Value {
    json!({
        "rehearsal": true,
        "pools": {"venue": {"stock": 1000}},
        "items": {"standard": {"pools": ["venue"]}, "vip": {"stock": 500, "pools": ["venue"]}, "parking": {"stock": 500}},
        "limits": [{"items": ["standard", "vip"], "max": 2}, {"items": ["parking"], "max": 1}],
    })
}

fn a_new_sale_with_items_sells_its_pool_in_baskets(plan: Plan) {
    let shop = plan.start();
    let summary = clean_rush(&shop, &["--items=12", "--buyers=400", "--stock=150"]);
    assert_eq!(
        (&summary["units"], &summary["available"]),
        (&json!(150), &json!(0))
    );
    let sale = shop.admin().get(SALE).expect(200);
    assert_eq!(sale["items"].as_object().unwrap().len(), 12);
    assert_eq!(sale["pools"]["shared"]["sold"], 150);
    assert!(
        orders(&shop)
            .iter()
            .any(|order| !order["lines"][1].is_null())
    );
}

#[test]
fn more_orders_than_fit_on_a_page_are_compared() {
    let shop = sqlite().nodes(1).start();
    let summary = clean_rush(&shop, &["--items=1000", "--buyers=1100", "--stock=5000"]);
    assert!(summary["orders"].as_u64() >= Some(1100), "{summary}");
}

#[test]
fn every_buyers_basket_fits_the_limits_of_an_existing_sale() {
    let shop = selling(sqlite(), concert());
    let summary = clean_rush(&shop, &["--buyers=200"]);
    assert_eq!(distinct(&orders(&shop), "buyer").len(), 200, "{summary}");
    assert!(
        summary["units"].as_u64() > summary["orders"].as_u64(),
        "{summary}"
    );
    // The orders of the first rush are not held against the second.
    clean_rush(&shop, &["--buyers=50"]);
}

#[test]
fn holds_are_compared_whether_or_not_they_expire_meanwhile() {
    for hold_seconds in [1, 900] {
        let mut sale = concert();
        sale["hold_seconds"] = hold_seconds.into();
        clean_rush(&selling(sqlite(), sale), &["--buyers=300"]);
    }
}

#[test]
fn buyers_bring_the_claims_and_codes_that_the_sale_and_its_open_phases_require() {
    let mut sale = concert();
    sale["requires"] = json!({"claims": {"groups": "fans", "address": {"country": "DE"}}});
    sale["phases"] = json!([
        {"name": "past", "closes_at": in_seconds(-60), "requires": {"access_codes": ["old"]}},
        {"name": "members", "per_buyer": 1, "requires": {"claims": {"groups": "gold", "address": {"city": "Ulm"}}}},
        {"name": "invited", "requires": {"access_codes": ["one", "two"]}},
        {"name": "future", "opens_at": in_seconds(3600)},
    ]);
    let shop = selling(sqlite(), sale);
    clean_rush(&shop, &["--buyers=100"]);
    let orders = orders(&shop);
    assert_eq!(distinct(&orders, "buyer").len(), 100);
    assert_eq!(
        Vec::from_iter(distinct(&orders, "phase")),
        ["invited", "members"]
    );
}

#[test]
fn buyers_wait_for_the_next_phase_and_use_the_key_if_it_is_for_the_shop() {
    let shop = sqlite().start();
    let phase =
        json!({"name": "staff", "opens_at": in_seconds(2), "stock": 7, "requires": {"shop": true}});
    let sale = json!({"rehearsal": true, "stock": 100, "phases": [phase]});
    shop.admin().put(SALE, sale).expect(201);
    assert_eq!(clean_rush(&shop, &["--buyers=20"])["units"], 7);
}

/// The control: the same rush, on nodes that do not share their store.
#[test]
fn orders_that_the_store_does_not_have_are_a_fault() {
    let shops = [(); 2].map(|()| selling(sqlite().nodes(1), concert()));
    let (status, summary) = rush(&[&shops[0], &shops[1]], &["--buyers=60"]);
    assert!(
        status == 1 && summary["faults"].to_string().contains("are not stored"),
        "{summary}"
    );
}

#[test]
fn real_stock_and_flags_that_do_not_go_with_items_are_refused() {
    let mut sale = concert();
    sale["rehearsal"] = false.into();
    let shop = selling(sqlite().nodes(1), sale);
    let url = format!("--url={}", shop.nodes[0].url());
    for (flags, cause) in [
        (["--items=3", "--sale=s"], "real stock"),
        (["--items=3", "--seats"], "cannot be used with"),
        (["--items=1001", "--buyers=1"], "1..=1000"),
    ] {
        let (status, output) = shop.run(&["rush", &url, flags[0], flags[1]]);
        assert!(status != 0 && output.contains(cause), "{output}");
    }
    assert!(orders(&shop).is_empty());
}
