//! On a run, `per_buyer` counts a buyer's different passengers.

use crate::queues::{assert_clean, cancel, shows_statuses};
use crate::support::*;
use crate::tampered_sales::assert_audit_finds;
use crate::travel::*;

on_every_store_but_mysql!(racing_orders_on_two_nodes_stay_within_the_limit_also_after_a_restart);

/// Two passengers for each buyer.
fn running(plan: Plan, members: Value) -> Shop {
    let train = line("A 08:00, B 09:00, C 10:00, D 11:00", "ABCDEF");
    let train = with(train, json!({"per_buyer": 2}));
    railway(plan, &[("T", with(train, members))])
}

fn ann_orders(api: &Api, from: &str, to: &str, party: &[&str]) -> Answer {
    order(&api.buyer("ann"), ride("T", from, to, party))
}

fn racing_orders_on_two_nodes_stay_within_the_limit_also_after_a_restart(plan: Plan) {
    let mut shop = running(plan, json!({}));
    let answers = race(6, |racer| {
        ann_orders(&shop.on(racer), "A", "B", &[&format!("p{racer}")])
    });
    assert_eq!(
        (count(&answers, "created"), count(&answers, "limit_reached")),
        (2, 4)
    );
    shop.nodes[1].restart();
    for (racer, first) in answers.iter().enumerate() {
        let further = ann_orders(&shop.on(racer), "B", "D", &[&format!("p{racer}")]);
        assert_eq!(further.outcome(), first.outcome(), "{}", further.text);
    }
    assert_eq!(shop.audit()["sold"], 4);
}

#[test]
fn the_same_party_books_further_stretches_without_an_idempotency_key_but_nobody_joins_it() {
    let shop = running(alone(), json!({}));
    let post = |from, to, party: &[&str]| {
        let body = crate::trains::trip(from, to, party);
        shop.on(0)
            .buyer("ann")
            .post(&run_path("T", "/orders"), body)
    };
    post("A", "B", &["a", "b"]).created();
    post("B", "C", &["b", "a"]).created();
    post("C", "D", &["a", "c"]).refused("limit_reached", "2");
    post("C", "D", &["a"]).created();
    assert_eq!(shop.audit()["sold"], 5);
}

#[test]
fn a_passenger_counts_until_the_last_of_their_tickets_is_cancelled() {
    let shop = running(alone(), json!({}));
    let api = shop.on(0);
    let first = ann_orders(&api, "A", "B", &["a", "b"]).created();
    let second = ann_orders(&api, "B", "C", &["b"]).created();
    act(&api, &first, "refund", json!({"passenger": "b"})).expect(200);
    ann_orders(&api, "C", "D", &["c"]).refused("limit_reached", "");
    act(&api, &second, "refund", json!({"restock": false})).expect(200);
    ann_orders(&api, "C", "D", &["c"]).created();
    assert_clean(&shop);
}

#[test]
fn a_passenger_counts_once_whether_the_buyer_or_the_shop_orders_and_for_that_buyer_only() {
    let shop = running(alone(), json!({"per_buyer": 1}));
    let api = shop.on(0);
    let by_shop = |buyer: &str, from, to, passenger| {
        let ride = with(ride("T", from, to, &[passenger]), json!({"buyer": buyer}));
        order(&api.shop(), ride)
    };
    ann_orders(&api, "A", "B", &["a"]).created();
    by_shop("ann", "B", "C", "a").created();
    by_shop("ann", "C", "D", "b").refused("limit_reached", "");
    by_shop("bob", "A", "B", "b").created();
    by_shop("bob", "C", "D", "a").refused("limit_reached", "");
    assert_clean(&shop);
}

#[test]
fn an_entry_is_held_to_the_limit_of_passengers_when_it_is_made_and_at_its_turn() {
    let train = line("A 08:00, B 09:00, C 10:00", "A");
    let train = with(train, json!({"per_buyer": 1, "waiting_list": true}));
    let shop = railway(alone(), &[("T", train)]);
    let (api, list) = (shop.on(0), run_path("T", "/entries"));
    let holder = travel(&api, "holder", "T", "B", "C").created();
    // Bob is within his limit when he enters, and then uses it for somebody else.
    wait_for_ride(&api.buyer("bob"), ride("T", "B", "C", &["bob"]));
    let other = with(ride("T", "A", "B", &["other"]), json!({"class": "first"}));
    order(&api.buyer("bob"), other).created();

    ann_orders(&api, "A", "B", &["ann"]).created();
    api.buyer("ann")
        .post(&list, crate::trains::trip("B", "C", &["other"]))
        .refused("limit_reached", "");
    wait_for_ride(&api.buyer("ann"), ride("T", "B", "C", &["ann"]));
    cancel(&api, &holder);
    shows_statuses(&api, &list, &["waiting", "served"]);
    assert_clean(&shop);
}

#[test]
fn a_late_payment_revives_an_order_only_if_its_passengers_fit_the_limit() {
    let shop = running(alone(), json!({"hold_seconds": 1}));
    let api = shop.on(0);
    let same = ann_orders(&api, "A", "B", &["a"]).created();
    let other = ann_orders(&api, "A", "B", &["c"]).created();
    for id in [&same, &other] {
        shows_order(&api, id, json!({"status": "expired"}));
    }
    edit_train(&shop, "T", json!({"hold_seconds": 0}));
    ann_orders(&api, "B", "C", &["a", "b"]).created();
    act(&api, &other, "confirm", json!({})).refused("hold_expired", "");
    let revived = act(&api, &same, "confirm", json!({})).expect(200);
    assert_eq!(revived["cause"], "revived");
    assert_eq!(shop.audit()["sold"], 3);
}

#[test]
fn a_buyer_at_the_limit_can_queue_for_a_further_stretch() {
    let gate = json!({"per_buyer": 1, "gate": {"admit_per_second": 1000}});
    let shop = running(alone(), gate);
    let api = shop.on(0);
    let first = with(ride("T", "A", "B", &["ann"]), json!({"buyer": "ann"}));
    order(&api.shop(), first).created();
    let ann = api.buyer("ann");
    ann.post(&run_path("T", "/queue"), json!({})).expect(200);
    let admitted = json!({"place": {"state": "admitted"}});
    let me = shows_nested(&ann, &run_path("T", "/me"), admitted);
    let holder = crate::queues::with_pass(&ann, &me["place"]);
    order(&holder, ride("T", "B", "C", &["ann"])).created();
}

#[test]
#[ignore = "needs faketime"]
fn the_audit_stays_clean_when_a_party_with_several_stretches_is_erased() {
    let date = date_in_days(2);
    let mut shop = running(alone(), json!({"dates": [date]}));
    for (from, to, party) in [
        ("A", "B", &["secret-a", "secret-b"][..]),
        ("B", "C", &["secret-b", "secret-a"]),
        ("C", "D", &["secret-b"]),
    ] {
        let ride = with(ride("T", from, to, party), json!({"run": date}));
        order(&shop.on(0).buyer("secret-ann"), ride).created();
    }
    skip_days(&mut shop, 4);
    assert_eq!(erase(&shop, "secret-ann")["erased"], 3);
    shop.nodes[0].restart();
    let visible = json!(events(&shop.on(0), 3)).to_string();
    assert!(!visible.contains("secret-"), "{visible}");
    assert_eq!(shop.audit()["sold"], 5);
}

#[test]
fn the_audit_finds_a_buyer_with_too_many_passengers() {
    let mut shop = running(alone(), json!({}));
    ann_orders(&shop.on(0), "A", "B", &["a", "b"]).created();
    travel(&shop.on(0), "bob", "T", "B", "C").created();
    shop.nodes[0].process.kill();
    shop.audit();
    shop.sql().run(
        "UPDATE rushgate_orders SET (buyer, buyer_hash, nth) = \
         (SELECT buyer, buyer_hash, nth + 1 FROM rushgate_orders WHERE serial = 1) WHERE serial = 2",
    );
    assert_audit_finds(&shop, "limit");
}
