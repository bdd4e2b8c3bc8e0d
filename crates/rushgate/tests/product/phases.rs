//! Phases: their windows, their allocations, and which of them an order uses.

use crate::support::*;

/// The phase that the order used, or the code of its refusal.
fn phase_for(buyer: &Api, quantity: u32) -> String {
    let answer = place(buyer, json!({"quantity": quantity}));
    match answer.status {
        201 => answer.body["phase"].as_str().unwrap().to_owned(),
        _ => answer.outcome().to_owned(),
    }
}

#[test]
fn a_sale_is_not_open_before_or_between_its_phases_and_closed_after_the_last() {
    let shop = selling_alone(json!({"stock": 9, "per_buyer": 9}));
    let ann = shop.on(0).buyer("ann");
    // The phases run from hour 1 to 3, and from 5 to 7.
    for (hour, outcome, state, next) in [
        (0, "not_open", "not_open", Some(0)),
        (2, "first", "open", None),
        (4, "not_open", "not_open", Some(1)),
        (6, "second", "open", None),
        (8, "closed", "closed", None),
    ] {
        let at = |other: i64| in_seconds((other - hour) * 3600);
        let phases = json!([{"name": "first", "opens_at": at(1), "closes_at": at(3)},
                            {"name": "second", "opens_at": at(5), "closes_at": at(7)}]);
        let sale = shop
            .admin()
            .patch(SALE, json!({"phases": phases}))
            .expect(200);
        assert_eq!(sale["state"], state, "{sale}");
        if let Some(next) = next {
            assert_eq!(sale["next_opens_at"], sale["phases"][next]["opens_at"]);
        }
        assert_eq!(phase_for(&ann, 1), outcome);
    }
    assert_eq!(shop.audit()["sold"], 2);
}

#[test]
fn the_next_phase_opens_by_itself_after_the_first_has_sold_out() {
    let shop = selling_alone(json!({"stock": 9, "phases": [{"name": "first", "stock": 1}]}));
    let api = shop.on(0);
    buy(&api, "ann").created();
    buy(&api, "bob").refused("sold_out", "");
    let phases =
        json!([{"name": "first", "stock": 1}, {"name": "second", "opens_at": in_seconds(1)}]);
    let sale = shop
        .admin()
        .patch(SALE, json!({"phases": phases}))
        .expect(200);
    let order = rushgate_testkit::process::wait_for("the second phase", || {
        Some(buy(&api, "bob")).filter(|answer| answer.status == 201)
    });
    assert_eq!(order.body["phase"], "second");
    assert!(instant(&order.body["created_at"]) >= instant(&sale["phases"][1]["opens_at"]));
}

#[test]
fn the_window_and_the_stock_of_the_sale_apply_within_a_phase() {
    let shop = selling_alone(
        json!({"stock": 2, "per_buyer": 9, "opens_at": in_seconds(3600), "phases": [{"name": "always", "stock": 9}]}),
    );
    let (ann, admin) = (shop.on(0).buyer("ann"), shop.admin());
    assert_eq!(phase_for(&ann, 1), "not_open");
    admin.patch(SALE, json!({"opens_at": null})).expect(200);
    assert_eq!(phase_for(&ann, 3), "sold_out");
    assert_eq!(phase_for(&ann, 1), "always");
    admin
        .patch(SALE, json!({"closes_at": in_seconds(-1)}))
        .expect(200);
    assert_eq!(phase_for(&ann, 1), "closed");
}

#[test]
fn an_order_uses_the_first_open_phase_that_has_room_for_all_of_it() {
    let shop = selling_alone(json!({"stock": 99, "per_buyer": 9, "phases": [
        {"name": "over", "closes_at": in_seconds(-60), "stock": 50},
        {"name": "early", "stock": 4, "per_buyer": 2},
        {"name": "late", "stock": 6, "per_buyer": 4}]}));
    for (buyer, quantity, outcome) in [
        ("ann", 2, "early"),
        // She has reached the limit of the first phase, which does not count in the second.
        ("ann", 3, "late"),
        ("ann", 2, "limit_reached"),
        ("bob", 1, "early"),
        // The first phase has one unit left, and an order is never split.
        ("cy", 2, "late"),
        ("dee", 2, "sold_out"),
        ("dee", 1, "early"),
        ("eve", 1, "late"),
        ("fay", 1, "sold_out"),
    ] {
        let used = phase_for(&shop.on(0).buyer(buyer), quantity);
        assert_eq!(used, outcome, "{quantity} for {buyer}");
    }
    shows_nested(
        &shop.on(0),
        SALE,
        json!({"phases": [{"sold": 0}, {"sold": 4, "available": 0}, {"sold": 6, "available": 0}]}),
    );
    assert_eq!(shop.audit()["sold"], 10);
}

#[test]
fn a_phase_bounds_what_is_available_and_reserves_nothing() {
    let phases = |change: i64| {
        let change = in_seconds(change);
        json!([{"name": "presale", "closes_at": change, "stock": 3}, {"name": "public", "opens_at": change}])
    };
    let shop = selling_alone(
        json!({"per_buyer": 9, "items": {"a": {"stock": 9}, "b": {"stock": 1}}, "phases": phases(3600)}),
    );
    let api = shop.on(0);
    buy_lines(&api, "ann", &[("a", 1)]).created();
    let available = |a: u32| json!({"items": {"a": {"available": a}, "b": {"available": 1}}});
    shows_nested(&api, SALE, available(2));
    shop.admin()
        .patch(SALE, json!({"phases": phases(-1)}))
        .expect(200);
    shows_nested(&api, SALE, available(8));
    buy_lines(&api, "bob", &[("a", 8), ("b", 1)]).created();
    assert_eq!(
        column(&exported(&api, "sale=s"), "phase"),
        json!(["presale", "public", "public"])
    );
}

#[test]
fn a_cancelled_order_returns_to_its_own_phase_also_after_a_restart() {
    let mut shop = selling_alone(json!({"stock": 9, "per_buyer": 9, "phases": [
        {"name": "first", "stock": 2, "per_buyer": 1}, {"name": "second", "per_buyer": 1}]}));
    let ann = shop.on(0).buyer("ann");
    let first = place(&ann, json!({})).created();
    assert_eq!(phase_for(&ann, 1), "second");
    shop.nodes[0].restart();
    assert_eq!(phase_for(&ann, 1), "limit_reached");
    act(&shop.on(0), &first, "cancel", json!({})).expect(200);
    assert_eq!(phase_for(&ann, 1), "first");
    assert_eq!(phase_for(&ann, 1), "limit_reached");
    assert_eq!(shop.audit()["sold"], 2);
}
