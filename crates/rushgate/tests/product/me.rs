//! `GET /me`: everything about one buyer.

use std::time::Instant;

use crate::queues::*;
use crate::support::*;
use crate::waiting_list::list;
use crate::waiting_room::room;

on_every_store!(a_buyer_sees_each_change_at_once_on_its_node_and_soon_on_another);

fn a_buyer_sees_each_change_at_once_on_its_node_and_soon_on_another(plan: Plan) {
    let shop = selling_to_fast_buyers(
        plan,
        json!({"stock": 0, "hold_seconds": 600, "waiting_list": true}),
    );
    let api = shop.on(0);
    let ann = api.buyer("ann");
    let assert_shows = |expected: Value| {
        let me = ann.get(ME).expect(200);
        assert_includes(me.clone(), expected.clone());
        shows_nested(&shop.on(1).buyer("ann"), ME, expected);
        me
    };
    assert_shows(json!({"state": "sold_out", "orders": [], "entry": null, "place": null}));
    let entry = wait_in_list(&ann, json!({}));
    assert_shows(json!({"orders": [], "entry": entry}));
    edit(&shop, json!({"stock": 1}));
    let me = assert_shows(json!({"state": "all_held", "entry": {"status": "served"},
        "orders": [{"status": "held", "entry": entry["id"]}]}));
    let order = text(&me["entry"]["order"]);
    assert_eq!(me["orders"][0]["id"], order);

    let extended = act(&api, &order, "extend", json!({})).expect(200);
    assert_shows(json!({"orders": [{"expires_at": extended["expires_at"]}]}));
    for (action, status) in [
        ("confirm", "confirmed"),
        ("redeem", "redeemed"),
        ("unredeem", "confirmed"),
        ("refund", "cancelled"),
    ] {
        act(&api, &order, action, json!({})).expect(200);
        assert_shows(json!({"orders": [{"status": status}]}));
    }
    place(&ann, json!({})).created();
    assert_shows(json!({"orders": [{"status": "cancelled"}, {"status": "held", "entry": null}]}));
}

#[test]
fn a_buyer_sees_only_themselves_in_this_sale_and_a_key_names_the_buyer() {
    let shop = selling_alone(list(1));
    let api = shop.on(0);
    shop.admin().put("/v1/sales/other", list(1)).expect(201);
    api.buyer("bob")
        .post("/v1/sales/other/orders", json!({}))
        .created();
    let order = buy(&api, "ann").created();
    let entry = wait_in_list(&api.buyer("bob"), json!({}));
    let bob = api.buyer("bob").get(ME).expect(200);
    assert!(bob["now"].is_string() && bob.get("place") == Some(&Value::Null));
    assert_includes(bob, json!({"orders": [], "entry": entry}));

    let ann = format!("{ME}?buyer=ann");
    assert_includes(
        api.shop().get(&ann).expect(200),
        json!({"orders": [{"id": order}], "entry": null}),
    );
    api.buyer("bob").get(&ann).refused("forbidden", "");
    api.shop().get(ME).refused("invalid", "buyer");
    api.get(ME).refused("unauthorized", "");
    api.buyer("ann")
        .get("/v1/sales/none/me")
        .refused("not_found", "");
}

#[test]
fn a_buyer_sees_their_latest_hundred_orders_oldest_first() {
    let shop = selling_alone(json!({"stock": 999, "per_buyer": 999}));
    let ann = shop.on(0).buyer("ann");
    let ids = Vec::from_iter((0..103).map(|_| place(&ann, json!({})).created()));
    let me = ann.get(ME).expect(200);
    assert_eq!(
        column(me["orders"].as_array().unwrap(), "id"),
        json!(ids[3..])
    );
}

#[test]
fn a_buyer_sees_their_hold_expire() {
    let shop = selling_alone(json!({"stock": 1, "hold_seconds": 1}));
    let ann = shop.on(0).buyer("ann");
    place(&ann, json!({})).created();
    let me = shows_nested(&ann, ME, json!({"orders": [{"status": "expired"}]}));
    assert_eq!(me["orders"][0]["buyer"], "ann");
}

#[test]
fn asking_counts_as_being_in_the_room_but_takes_no_place() {
    let shop = selling_to_fast_buyers(sqlite(), room(1));
    edit(&shop, json!({"paused": true}));
    let api = shop.on(1);
    assert_eq!(
        api.buyer("onlooker").get(ME).expect(200)["place"],
        Value::Null
    );
    assert_eq!(ask(&shop.on(0), "ann")["position"], 1);
    let ann = api.buyer("ann");
    shows_nested(
        &ann,
        ME,
        json!({"state": "paused", "place": {"state": "waiting", "position": 1}}),
    );
    edit(&shop, json!({"paused": false}));
    let me = shows_nested(&ann, ME, json!({"place": {"state": "admitted"}}));
    place(&with_pass(&ann, &me["place"]), json!({})).created();
}

#[test]
#[ignore = "needs MariaDB and Redis"]
fn polling_reads_nothing_from_the_database_while_nothing_of_the_buyers_changes() {
    const BUYERS: usize = 30;
    const POLLS: usize = 30;
    let shop = selling_to_fast_buyers(on(Brand::MariaDb).nodes(1).breakable(), list(10));
    let api = shop.on(0);
    // A third of the buyers have an order, a third an entry, and a third nothing.
    post_for_each(&shop, ORDERS, 0..10);
    post_for_each(&shop, ENTRIES, 10..20);
    let selects = || {
        let status = shop
            .server
            .as_ref()
            .unwrap()
            .sql("SHOW GLOBAL STATUS LIKE 'Com_select'");
        status
            .split_whitespace()
            .last()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let reads_beyond_the_nodes_own = |path: &str, polls: usize| {
        let (before, began) = (selects(), Instant::now());
        race(BUYERS, |buyer| {
            let buyer = api.buyer(buyer);
            (0..polls).for_each(|_| drop(buyer.get(path).expect(200)));
        });
        selects() - before - 20.0 * began.elapsed().as_secs_f64()
    };
    reads_beyond_the_nodes_own(ME, 1);
    // Another buyer's change must not make these buyers read again.
    line_up(&api, &["somebody else"]);
    let reads = reads_beyond_the_nodes_own(ME, POLLS);
    assert!(reads < 10.0, "{reads} reads");
    // The control: a search reads every time.
    assert!(reads_beyond_the_nodes_own("/v1/orders?sale=s", 10) > 100.0);
}
