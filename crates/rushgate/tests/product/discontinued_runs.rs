//! Storing many trains at once although some of their runs have tickets.

use crate::queues::assert_clean;
use crate::support::*;
use crate::trains::journeys;
use crate::travel::*;

on_every_store_but_mysql!(
    a_discontinued_run_sells_nothing_and_keeps_its_seats_for_when_it_comes_back
);

const CALLS: &str = "A 08:00, B 09:00, C 10:00";
const LATER: &str = "A 09:10, B 10:10, C 11:10";

fn train(calls: &str) -> Value {
    with(line(calls, "AB"), json!({"hold_seconds": 600}))
}

fn store(shop: &Shop, body: Value) -> Answer {
    settled(|| {
        shop.admin()
            .post("/v1/trains", with(json!({"trains": {}}), body.clone()))
    })
}

/// The trains T and U. Both seats of T are taken from A to B: Ann has paid, and Bob has a hold.
fn with_tickets(plan: Plan) -> (Shop, String, String) {
    let shop = railway(plan, &[("T", train(CALLS)), ("U", train(LATER))]);
    let [paid, held] =
        ["ann", "bob"].map(|buyer| travel(&shop.on(1), buyer, "T", "A", "B").created());
    settled(|| act(&shop.on(1), &paid, "confirm", json!({}))).expect(200);
    (shop, paid, held)
}

fn discontinued_run() -> Value {
    json!([{"train": "T", "run": DATE, "held": 1, "sold": 1}])
}

fn remove_train(shop: &Shop) {
    let answer = store(shop, json!({"remove": ["T"], "discontinue": true})).expect(200);
    assert_eq!(answer["discontinued"], discontinued_run());
}

fn a_discontinued_run_sells_nothing_and_keeps_its_seats_for_when_it_comes_back(plan: Plan) {
    let (mut shop, paid, held) = with_tickets(plan);
    let without_date = json!({"trains": {"T": with(train(CALLS), json!({"dates": [NEXT_DATE]}))}});
    store(&shop, without_date.clone()).refused("conflict", "T on 2040-02-01");
    let answer = store(&shop, with(without_date, json!({"discontinue": true}))).expect(200);
    assert_eq!(answer["discontinued"], discontinued_run());
    for node in [1, 0] {
        travel(&shop.on(node), "cy", "T", "B", "C").refused("not_found", "");
    }
    let found = journeys(&shop.on(0), &format!("from=A&to=B&date={DATE}"));
    assert_eq!(column(&found, "train"), json!(["U"]));
    assert_eq!(history(&shop.on(1), &paid), "held confirmed");
    assert_eq!(history(&shop.on(1), &held), "held");
    assert_includes(shop.audit(), json!({"held": 1, "sold": 1}));

    shop.nodes[1].restart();
    store(&shop, json!({"trains": {"T": train(CALLS)}})).expect(200);
    await_free(&shop.on(1), "T", "A", "B", 0);
    travel(&shop.on(1), "cy", "T", "A", "B").refused("all_held", "");
    travel(&shop.on(1), "cy", "T", "B", "C").created();
    assert_includes(shop.audit(), json!({"held": 2, "sold": 1}));
}

#[test]
fn the_orders_of_a_removed_train_are_exchanged_or_refunded_one_by_one() {
    let (mut shop, paid, held) = with_tickets(alone());
    act(&shop.on(0), &held, "confirm", json!({})).expect(200);
    store(&shop, json!({"remove": ["T"], "discontinue": true})).expect(200);
    shop.nodes[0].restart();
    let api = shop.on(0);
    exchange(&api, &paid, json!({"to": "C"})).refused("not_found", "");
    assert_eq!(
        exchange(&api, &paid, json!({"train": "U"})).expect(201)["difference"],
        0
    );
    act(&api, &held, "refund", json!({})).expect(200);
    assert_eq!(exported(&api, &format!("train=T&run={DATE}")).len(), 2);
    store(&shop, json!({"trains": {"T": train(CALLS)}})).expect(200);
    await_free(&api, "T", "A", "B", 2);
    assert_includes(shop.audit(), json!({"held": 0, "sold": 1}));
}

#[test]
fn a_discontinued_run_can_be_cancelled_and_stays_so_if_it_comes_back() {
    let (shop, paid, held) = with_tickets(alone());
    remove_train(&shop);
    assert_includes(
        cancel_run(&shop, "T"),
        json!({"orders": [{"id": paid, "cause": "run_cancelled"}, {"id": held, "cause": "run_cancelled"}]}),
    );
    // A run that never had an order does not come into being by being cancelled.
    shop.admin()
        .post(&format!("/v1/trains/T/runs/{NEXT_DATE}/cancel"), json!({}))
        .refused("not_found", "");
    store(&shop, json!({"trains": {"T": train(CALLS)}})).expect(200);
    travel(&shop.on(0), "cy", "T", "A", "B").refused("closed", "cancelled");
    assert_includes(shop.audit(), json!({"held": 0, "sold": 0}));
}

#[test]
fn a_run_that_comes_back_at_other_times_needs_retiming() {
    let (shop, paid, _) = with_tickets(alone());
    remove_train(&shop);
    let later = json!({"trains": {"T": train(LATER)}});
    store(&shop, later.clone()).refused("conflict", "times");
    assert_eq!(
        store(&shop, with(later, json!({"retime": true}))).expect(200)["retimed"],
        1
    );
    let api = shop.on(0);
    travel(&api, "cy", "T", "A", "B").refused("all_held", "");
    shows_order(&api, &paid, json!({"departs_at": at("09:10")}));
    assert_clean(&shop);
}

#[test]
fn a_train_with_a_discontinued_run_can_still_be_edited() {
    let (shop, paid, _) = with_tickets(alone());
    let shorter = with(train(CALLS), json!({"dates": [NEXT_DATE]}));
    store(
        &shop,
        json!({"trains": {"T": shorter}, "discontinue": true}),
    )
    .expect(200);
    edit_train(&shop, "T", json!({"paused": true}));
    edit_train(&shop, "T", json!({"stops": stops(LATER)}));
    shows_order(&shop.on(0), &paid, json!({"departs_at": at("08:00")}));
    assert_clean(&shop);
}

#[test]
fn a_dry_run_lists_what_would_be_discontinued_or_retimed_and_changes_nothing() {
    let (shop, paid, _) = with_tickets(alone());
    let api = shop.on(0);
    let other = travel(&api, "cy", "U", "A", "B").created();
    // Neither a run whose orders have all ended, nor one whose tickets keep their times, is counted.
    let next_day =
        |train, from, to| with(ride(train, from, to, &["di"]), json!({"run": NEXT_DATE}));
    let ended = order(&api.buyer("di"), next_day("T", "A", "B")).created();
    crate::queues::cancel(&api, &ended);
    order(&api.buyer("di"), next_day("U", "B", "C")).created();

    let body = json!({"trains": {"U": train("A 09:00, B 10:10, C 11:10")}, "remove": ["T"],
        "discontinue": true, "retime": true});
    let expected =
        json!({"changed": 1, "removed": 1, "retimed": 1, "discontinued": discontinued_run()});
    let dry_run = store(&shop, with(body.clone(), json!({"dry_run": true})));
    assert_includes(dry_run.expect(200), expected.clone());
    assert_eq!(
        travel(&api, "eve", "U", "A", "B").expect(201)["departs_at"],
        at("09:10")
    );
    api.get("/v1/trains/T").expect(200);

    assert_includes(store(&shop, body).expect(200), expected);
    shows_order(&api, &other, json!({"departs_at": at("09:00")}));
    assert_eq!(history(&api, &paid), "held confirmed");
    assert_clean(&shop);
}

#[test]
fn each_flag_allows_only_its_own_kind_of_change() {
    let (shop, paid, _) = with_tickets(alone());
    let both = |train: Value| json!({"trains": {"T": train}, "discontinue": true, "retime": true});
    for body in [
        json!({"remove": ["T"], "retime": true}),
        json!({"trains": {"T": train(LATER)}, "discontinue": true}),
        both(train("A 08:00, C 10:00")),
        both(line(CALLS, "A")),
    ] {
        store(&shop, body).refused("conflict", "T on 2040-02-01");
    }
    for flag in ["retime", "discontinue"] {
        store(&shop, json!({"remove": ["T"], flag: "yes"})).refused("invalid", flag);
    }
    assert_eq!(history(&shop.on(0), &paid), "held confirmed");
    await_free(&shop.on(0), "T", "B", "C", 2);
}
