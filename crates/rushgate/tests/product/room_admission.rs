//! How a waiting room moves.

use std::collections::BTreeSet;
use std::time::Instant;

use rushgate_testkit::process::wait_for;

use crate::queues::*;
use crate::support::*;
use crate::waiting_room::{open, position, room, room_before_opening};

#[test]
fn buyers_who_have_gone_home_do_not_hold_up_those_who_are_there() {
    let shop = selling_to_fast_buyers(sqlite(), room_before_opening(10));
    post_for_each(&shop, QUEUE, 0..1000);
    open(&shop);
    // One buyer in twenty, spread over both nodes.
    let present = Vec::from_iter((0..50).map(|number| number * 19));
    let (winners, positions) = queue_until_sold_out(&shop, &present);
    assert_eq!(winners.len(), 10);
    assert!(
        winners[9] <= positions[14],
        "{winners:?} among {positions:?}"
    );
    assert_clean(&shop);
}

#[test]
fn a_buyer_who_was_passed_over_goes_before_everyone_behind_them() {
    let mut sale = room(1);
    sale["hold_seconds"] = 600.into();
    sale["paused"] = true.into();
    let shop = selling_alone(sale);
    let api = shop.on(0);
    assert_eq!(
        ["sleeper", "bob", "cy"].map(|it| position(&api, it)),
        [1, 2, 3]
    );
    edit(&shop, json!({"paused": false}));
    let order = admit(&api, "bob").post(ORDERS, json!({})).created();
    ask_until(
        &api,
        "cy",
        json!({"inventory_state": "all_held", "ahead": 0}),
    );

    assert_includes(ask(&api, "sleeper"), json!({"position": 1, "ahead": 0}));
    cancel(&api, &order);
    let sleeper = wait_for("the sleeper's pass", || {
        assert_eq!(ask(&api, "cy")["state"], "waiting");
        Some(ask(&api, "sleeper")).filter(|place| place["state"] == "admitted")
    });
    buy(&with_pass(&api, &sleeper), "sleeper").created();
    assert_clean(&shop);
}

#[test]
fn nobody_is_admitted_and_there_is_no_estimate_while_the_sale_is_paused_or_all_held() {
    let mut sale = room(1);
    sale["hold_seconds"] = 600.into();
    let shop = selling_alone(sale);
    let api = shop.on(0);
    let order = api
        .shop()
        .post(ORDERS, json!({"buyer": "holder"}))
        .created();
    let assert_stands_still = |state: &str| {
        // The room gets a second in which to admit her wrongly.
        for _ in 0..10 {
            assert_includes(
                ask(&api, "ann"),
                json!({"state": "waiting", "inventory_state": state, "position": 1, "ahead": 0,
                    "estimate_seconds": null, "ask_again_seconds": 1, "pass": null}),
            );
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    };
    assert_stands_still("all_held");
    edit(&shop, json!({"paused": true}));
    cancel(&api, &order);
    assert_stands_still("paused");
    edit(&shop, json!({"paused": false}));
    ask_until(
        &api,
        "ann",
        json!({"state": "admitted", "inventory_state": "open"}),
    );
}

#[test]
fn admission_keeps_to_the_pace_and_to_the_order_and_those_who_wait_get_an_estimate() {
    const PACE: f64 = 5.0;
    let sale = json!({"stock": 999, "paused": true, "gate": {"admit_per_second": 5}});
    let shop = selling_to_fast_buyers(sqlite(), sale);
    (0..40).for_each(|buyer| drop(ask(&shop.on(buyer), buyer)));
    let began = Instant::now();
    edit(&shop, json!({"paused": false}));
    let mut admitted = BTreeSet::new();
    wait_for("fifteen passes", || {
        let has_pass = |buyer: &usize| ask(&shop.on(*buyer), buyer)["state"] == "admitted";
        admitted.extend((0..40).filter(has_pass));
        // A second's worth may go in at once. A slow machine only makes this easier to meet.
        let allowed = PACE * (began.elapsed().as_secs_f64() + 1.0);
        assert!(admitted.len() as f64 <= allowed, "{admitted:?}");
        (0..15).all(|buyer| admitted.contains(&buyer)).then_some(())
    });
    assert!(
        admitted.last() < Some(&(admitted.len() + 10)),
        "{admitted:?}"
    );
    let last = ask(&shop.on(1), 39);
    let at_the_pace = last["ahead"].as_f64().unwrap() / PACE;
    let estimate = last["estimate_seconds"].as_f64().expect("an estimate");
    assert!(
        (at_the_pace / 2.0..=at_the_pace * 2.0 + 1.0).contains(&estimate),
        "{last}"
    );
}

#[test]
fn an_admitted_buyer_counts_against_a_unit_until_they_order_or_their_time_is_up() {
    let shop = selling_alone(room(2));
    let api = shop.on(0);
    let ann = admit(&api, "ann");
    let bob_is_admitted_after = Instant::now();
    admit(&api, "bob");
    assert_includes(ask(&api, "cy"), json!({"state": "waiting", "position": 3}));
    assert_includes(
        ask(&api, "dan"),
        json!({"ahead": 1, "estimate_seconds": null}),
    );
    ann.post(ORDERS, json!({})).created();
    // Bob never orders, so the last unit is offered to the next buyer too.
    let cy = admit(&api, "cy");
    assert!(bob_is_admitted_after.elapsed().as_secs() >= 13);
    cy.post(ORDERS, json!({})).created();
}

#[test]
fn a_buyer_far_from_the_front_is_told_to_ask_less_often() {
    let mut sale = room(5);
    sale["paused"] = true.into();
    let shop = selling_alone(sale);
    ask(&shop.on(0), "first");
    post_for_each(&shop, QUEUE, 0..2000);
    let [front, back] = ["first", "last"].map(|buyer| ask(&shop.on(0), buyer));
    assert_includes(
        front,
        json!({"position": 1, "ahead": 0, "ask_again_seconds": 1}),
    );
    assert_includes(back.clone(), json!({"position": 2002, "ahead": 2001}));
    assert!(
        (2..=10).contains(&back["ask_again_seconds"].as_u64().unwrap()),
        "{back}"
    );
}
