//! Places and passes.

use rushgate_testkit::process::wait_for;

use crate::queues::*;
use crate::support::*;
use crate::trains::{SEATS, running, train, trip};

on_every_store!(early_buyers_are_shuffled_and_late_ones_queue_behind);

pub fn room(stock: u32) -> Value {
    json!({"stock": stock, "gate": {"admit_per_second": 1000}})
}

pub fn room_before_opening(stock: u32) -> Value {
    let mut sale = room(stock);
    sale["opens_at"] = in_seconds(3600).into();
    sale
}

/// Opens the sale from now on, so that everyone who has a place came before the opening.
pub fn open(shop: &Shop) {
    edit(shop, json!({"opens_at": in_seconds(0)}));
    for node in 0..shop.nodes.len() {
        shows(&shop.on(node), SALE, json!({"state": "open"}));
    }
}

pub fn position(api: &Api, buyer: impl ToString) -> u64 {
    ask(api, buyer)["position"].as_u64().unwrap()
}

fn early_buyers_are_shuffled_and_late_ones_queue_behind(plan: Plan) {
    let shop = selling_to_fast_buyers(plan, room_before_opening(3));
    for buyer in 0..30 {
        assert_includes(
            ask(&shop.on(buyer), buyer),
            json!({"state": "before_opening", "inventory_state": "not_open", "position": buyer + 1,
                "pass": null, "estimate_seconds": null}),
        );
    }
    assert_eq!(position(&shop.on(1), 0), 30, "the shuffle stays hidden");
    open(&shop);
    assert_eq!(
        [30, 31].map(|late| position(&shop.on(late), late)),
        [31, 32]
    );
    let on_node = |node| Vec::from_iter((0..30).map(|buyer| position(&shop.on(node), buyer)));
    let mut positions = on_node(0);
    assert_eq!(on_node(1), positions);
    assert!(!positions.is_sorted());
    positions.sort_unstable();
    assert_eq!(positions, Vec::from_iter(1..=30));

    let latest_first = Vec::from_iter((0..32).rev());
    assert_eq!(queue_until_sold_out(&shop, &latest_first).0, [1, 2, 3]);
    assert_clean(&shop);
}

#[test]
fn a_buyer_who_asks_on_two_nodes_at_once_gets_one_place() {
    let shop = selling_to_fast_buyers(sqlite(), room(1));
    let positions = race(16, |racer| position(&shop.on(racer), "ann"));
    assert_eq!(positions, [1; 16]);
    assert_eq!(position(&shop.on(1), "bob"), 2);
}

#[test]
fn a_pass_is_good_for_one_buyer_and_one_sale_for_two_minutes_and_asking_renews_it() {
    let shop = selling_to_fast_buyers(sqlite(), room(3));
    let (api, other_node) = (shop.on(0), shop.on(1));
    shop.admin().put("/v1/sales/other", room(1)).expect(201);
    let first = ask_until(&api, "ann", json!({"state": "admitted"}));
    let life = instant(&first["pass_expires_at"]).duration_since(instant(&first["now"]));
    assert!((119..=120).contains(&life.as_secs()), "{first}");
    wait_for("a renewed pass", || {
        let renewed = ask(&api, "ann");
        (instant(&renewed["pass_expires_at"]) > instant(&first["pass_expires_at"])).then_some(())
    });

    let holder = with_pass(&other_node, &first);
    let forger = api.header("rushgate-pass", format!("9{}", text(&first["pass"])));
    buy(&api, "ann").refused("pass_required", "waiting room");
    buy(&holder, "bob").refused("pass_required", "not for this buyer");
    buy(&forger, "ann").refused("pass_required", "not for this buyer");
    holder
        .buyer("ann")
        .post("/v1/sales/other/orders", json!({}))
        .refused("pass_required", "this sale");
    buy(&holder, "ann").created();
}

#[test]
fn a_key_needs_no_pass_but_one_that_it_sends_is_checked() {
    let shop = selling_alone(room(9));
    let backend = shop.on(0).shop();
    let for_buyer = |buyer: &str| json!({"buyer": buyer});
    backend.post(QUEUE, json!({})).refused("invalid", "buyer");
    let place = wait_for("a pass", || {
        Some(backend.post(QUEUE, for_buyer("ann")).expect(200)).filter(|it| it["pass"].is_string())
    });
    for bad in [
        with_pass(&backend, &place),
        backend.header("rushgate-pass", "none"),
    ] {
        bad.post(ORDERS, for_buyer("bob"))
            .refused("pass_required", "");
    }
    with_pass(&backend, &place)
        .post(ORDERS, for_buyer("ann"))
        .created();
    backend.post(ORDERS, for_buyer("bob")).created();
}

#[test]
fn a_buyer_who_leaves_and_comes_back_queues_at_the_back() {
    let shop = selling_alone(room(1));
    edit(&shop, json!({"paused": true}));
    let api = shop.on(0);
    assert_eq!(["ann", "bob", "cy"].map(|it| position(&api, it)), [1, 2, 3]);
    for buyer in ["ann", "ann", "a stranger"] {
        api.buyer(buyer).send("DELETE", QUEUE, "").expect(204);
    }
    api.shop()
        .send("DELETE", QUEUE, "")
        .refused("invalid", "buyer");
    api.shop()
        .send("DELETE", &format!("{QUEUE}?buyer=bob"), "")
        .expect(204);
    assert_eq!(api.buyer("bob").get(ME).expect(200)["place"], Value::Null);
    assert_eq!(["ann", "cy"].map(|it| position(&api, it)), [4, 3]);

    edit(&shop, json!({"paused": false}));
    admit(&api, "cy");
    assert_includes(ask(&api, "ann"), json!({"state": "waiting", "ahead": 0}));
    assert_clean(&shop);
}

#[test]
fn leaving_and_coming_back_before_the_opening_does_not_change_a_buyers_luck() {
    let shop = selling_alone(room_before_opening(1));
    (0..20).for_each(|buyer| drop(ask(&shop.on(0), buyer)));
    // A copy of the store shows what would have happened if nobody had left.
    let mut copy = sqlite().nodes(0).start();
    let file = copy.folder.join("store.db");
    shop.sql().run(&format!("VACUUM INTO '{}'", file.display()));
    let url = copy.url.clone();
    add_node(&mut copy, url);

    for buyer in (0..20).rev() {
        shop.on(0)
            .buyer(buyer)
            .send("DELETE", QUEUE, "")
            .expect(204);
        ask(&shop.on(0), buyer);
    }
    let [after_leaving, undisturbed] = [&shop, &copy].map(|shop| {
        open(shop);
        let mut buyers = Vec::from_iter(0..20);
        buyers.sort_by_cached_key(|buyer| position(&shop.on(0), buyer));
        buyers
    });
    assert_eq!(after_leaving, undisturbed);
}

#[test]
fn a_buyer_can_take_a_place_a_hundred_times() {
    let shop = selling_alone(room(1));
    let ann = shop.on(0).buyer("ann");
    for _ in 0..100 {
        ann.post(QUEUE, json!({})).expect(200);
        ann.send("DELETE", QUEUE, "").expect(204);
    }
    ann.post(QUEUE, json!({})).refused("limit_reached", "");
    ask(&shop.on(0), "bob");
}

#[test]
fn a_sold_out_or_closed_sale_refuses_the_request_and_keeps_its_places_for_a_restock() {
    let shop = selling_alone(room(1));
    let api = shop.on(0);
    let ann = admit(&api, "ann");
    assert_eq!(["bob", "cy"].map(|it| position(&api, it)), [2, 3]);
    ann.post(ORDERS, json!({})).created();
    for buyer in ["bob", "a stranger"] {
        api.buyer(buyer)
            .post(QUEUE, json!({}))
            .refused("sold_out", "");
    }
    edit(&shop, json!({"stock": 2}));
    assert_eq!(["dan", "cy", "bob"].map(|it| position(&api, it)), [4, 3, 2]);
    edit(&shop, json!({"closes_at": in_seconds(-1)}));
    api.buyer("bob")
        .post(QUEUE, json!({}))
        .refused("closed", "");
}

#[test]
fn each_run_of_a_train_has_a_room_of_its_own() {
    let mut definition = train();
    definition["gate"] = json!({"admit_per_second": 1000});
    let shop = running(sqlite().nodes(1), definition);
    let [ann, bob] = ["ann", "bob"].map(|buyer| shop.on(0).buyer(buyer));
    let [first, second] = ["01", "02"].map(|day| format!("/v1/trains/G1/runs/2040-02-{day}"));
    let join = |buyer: &Api, run: &str| buyer.post(&format!("{run}/queue"), json!({})).expect(200);
    assert_eq!(join(&bob, &second)["position"], 1);
    assert_eq!(join(&ann, &first)["position"], 1);
    assert_eq!(join(&bob, &first)["position"], 2);

    let admitted = json!({"place": {"state": "admitted"}});
    let me = shows_nested(&ann, &format!("{first}/me"), admitted);
    let (holder, journey) = (with_pass(&ann, &me["place"]), trip("A", "B", &["ann"]));
    holder
        .post(&format!("{second}/orders"), journey.clone())
        .refused("pass_required", "");
    holder.post(SEATS, journey).created();
    bob.send("DELETE", &format!("{first}/queue"), "")
        .expect(204);
    assert_eq!(join(&bob, &first)["position"], 3);
    assert_clean(&shop);
}

#[test]
fn a_page_on_a_named_origin_may_leave_a_room_or_a_list() {
    let plan = sqlite().nodes(1).flag("--cors-origin=https://shop.example");
    let shop = selling(plan, room(1));
    let page = shop.on(0).header("origin", "https://shop.example");
    for path in [QUEUE, ENTRIES] {
        let preflight = page.header("access-control-request-method", "DELETE");
        let allowed = preflight.send("OPTIONS", path, "").headers;
        let methods = allowed["access-control-allow-methods"].to_str().unwrap();
        assert!(methods.contains("DELETE"), "{methods}");
    }
    let answer = page.buyer("ann").send("DELETE", QUEUE, "");
    assert_eq!(
        answer.headers["access-control-allow-origin"],
        "https://shop.example"
    );
    answer.expect(204);
}
