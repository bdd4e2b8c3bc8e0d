//! Items, the pools that they share, baskets, and a buyer's limits.

use crate::support::*;

on_every_store!(a_basket_keeps_its_lines_on_another_node_and_after_a_restart);

/// Two tiers in a hall of five, and a car park of two. Orders are held for payment.
pub fn concert() -> Value {
    json!({"currency": "EUR", "per_buyer": 9, "pools": {"hall": {"stock": 5}},
        "items": {"standard": {"price": 5000, "pools": ["hall"]},
                  "vip": {"price": 12000, "stock": 3, "pools": ["hall"]},
                  "parking": {"price": 1500, "stock": 2}}})
}

#[track_caller]
fn assert_line_refused(answer: Answer, code: &str, line: usize, item: &str) {
    let problem = answer.refused(code, &format!("lines[{line}]")).body;
    assert_includes(problem, json!({"line": line, "item": item}));
}

fn a_basket_keeps_its_lines_on_another_node_and_after_a_restart(plan: Plan) {
    let mut shop = selling(plan, concert());
    let request = json!({"lines": [{"item": "vip", "quantity": 2}, {"item": "parking"}]});
    let order = json!({"quantity": 3, "total": 25500, "currency": "EUR", "lines": [
        {"item": "vip", "quantity": 2, "price": 12000}, {"item": "parking", "quantity": 1, "price": 1500}]});
    let send = |api: Api| api.buyer("ann").key("k").post(ORDERS, request.clone());
    let made = send(shop.on(0)).expect(201);
    let id = made["id"].as_str().unwrap();
    assert_includes(made.clone(), order.clone());
    let paid = act(&shop.on(1), id, "confirm", json!({})).expect(200);
    assert_includes(paid, order.clone());
    shop.nodes[0].restart();
    assert_includes(send(shop.on(0)).expect(200), order.clone());
    assert_includes(events(&shop.on(0), 2)[1]["order"].clone(), order);
    shows_nested(
        &shop.on(0),
        SALE,
        json!({"sold": 3, "available": 4, "stock": 7, "pools": {"hall": {"sold": 2, "held": 0, "available": 3}},
            "items": {"standard": {"sold": 0, "available": 3}, "vip": {"sold": 2, "available": 1}, "parking": {"sold": 1, "available": 1}}}),
    );
    assert_includes(
        exported(&shop.on(1), "sale=s"),
        json!([{"item": "vip", "quantity": "2", "price": "12000", "total": "24000"},
               {"item": "parking", "quantity": "1", "price": "1500", "total": "1500"}]),
    );
    assert_eq!(shop.audit()["sold"], 3);
}

#[test]
fn a_basket_gets_all_of_its_lines_or_none_and_a_refusal_names_the_line() {
    let shop = selling_alone(concert());
    let api = shop.on(0);
    let ann = buy_lines(&api, "ann", &[("parking", 2)]).created();
    let bob = || buy_lines(&api, "bob", &[("vip", 3), ("parking", 1), ("standard", 2)]);
    assert_line_refused(bob(), "all_held", 1, "parking");
    act(&api, &ann, "confirm", json!({})).expect(200);
    assert_line_refused(bob(), "sold_out", 1, "parking");
    // The whole hall is still there.
    buy_lines(&api, "bob", &[("vip", 3), ("standard", 2)]).created();
    assert_includes(shop.audit(), json!({"orders": 2, "held": 5, "sold": 2}));
}

#[test]
fn lines_of_one_item_or_one_pool_count_together() {
    let shop = selling_alone(concert());
    let order = |lines: &[(&str, u32)]| buy_lines(&shop.on(0), "ann", lines);
    assert_line_refused(order(&[("vip", 2), ("vip", 2)]), "sold_out", 1, "vip");
    assert_line_refused(order(&[("standard", 3), ("vip", 3)]), "sold_out", 1, "vip");
    assert_includes(
        order(&[("vip", 2), ("standard", 2), ("vip", 1)]).expect(201),
        json!({"quantity": 5, "total": 46000}),
    );
    assert_eq!(shop.audit()["held"], 5);
}

#[test]
fn an_item_needs_room_in_each_of_its_pools() {
    let shop = selling_alone(
        json!({"per_buyer": 9, "pools": {"friday": {"stock": 3}, "saturday": {"stock": 2}},
            "items": {"friday": {"pools": ["friday"]}, "saturday": {"pools": ["saturday"]},
                      "weekend": {"pools": ["friday", "saturday"]}}}),
    );
    let api = shop.on(0);
    buy_lines(&api, "ann", &[("weekend", 1), ("saturday", 1)]).created();
    assert_line_refused(
        buy_lines(&api, "bob", &[("weekend", 1)]),
        "sold_out",
        0,
        "weekend",
    );
    shows_nested(
        &api,
        SALE,
        json!({"state": "open", "available": 2, "pools": {"friday": {"sold": 1}, "saturday": {"sold": 2}},
            "items": {"friday": {"available": 2}, "saturday": {"available": 0}, "weekend": {"available": 0}}}),
    );
    buy_lines(&api, "bob", &[("friday", 2)]).created();
    shows(&api, SALE, json!({"state": "sold_out", "available": 0}));
}

#[test]
fn a_limit_counts_its_items_over_lines_and_orders_until_they_are_given_back() {
    let shop = selling_alone(
        json!({"items": {"a": {"stock": 99}, "b": {"stock": 99}, "free": {"stock": 99}},
            "limits": [{"items": ["a", "b"], "max": 3}, {"items": ["b"], "max": 1}]}),
    );
    let order = |lines: &[(&str, u32)]| buy_lines(&shop.on(0), "ann", lines);
    assert_line_refused(order(&[("b", 1), ("b", 1)]), "limit_reached", 1, "b");
    let first = order(&[("a", 1), ("b", 1)]).created();
    assert_line_refused(order(&[("free", 1), ("a", 2)]), "limit_reached", 1, "a");
    order(&[("b", 1)]).refused("limit_reached", "");
    // With `limits`, the sale as a whole has no limit by default.
    order(&[("a", 1), ("free", 50)]).created();
    buy_lines(&shop.on(0), "bob", &[("a", 2), ("b", 1)]).created();
    act(&shop.on(0), &first, "cancel", json!({})).expect(200);
    order(&[("a", 1), ("b", 1)]).created();
    assert_eq!(shop.audit()["sold"], 56);
}

#[test]
fn a_basket_that_expires_or_is_cancelled_returns_to_every_item_pool_and_phase() {
    let mut sale = concert();
    sale["phases"] = json!([{"name": "only", "stock": 7}]);
    let shop = selling_alone(sale);
    let api = shop.on(0);
    let everything = || buy_lines(&api, "ann", &[("vip", 3), ("standard", 2), ("parking", 2)]);
    let all_free = json!({"held": 0, "available": 7, "pools": {"hall": {"held": 0, "available": 5}}, "phases": [{"held": 0, "available": 7}],
        "items": {"vip": {"available": 3}, "standard": {"available": 5}, "parking": {"available": 2}}});
    let cancelled = everything().created();
    shows(&api, SALE, json!({"held": 7, "state": "all_held"}));
    act(&api, &cancelled, "cancel", json!({})).expect(200);
    shows_nested(&api, SALE, all_free.clone());

    let hold_for = |seconds: u32| shop.admin().patch(SALE, json!({"hold_seconds": seconds}));
    hold_for(1).expect(200);
    let expired = format!("/v1/orders/{}", everything().created());
    shows(&api.shop(), &expired, json!({"status": "expired"}));
    shows_nested(&api, SALE, all_free);

    hold_for(0).expect(200);
    let withdrawn = everything().created();
    act(&api, &withdrawn, "refund", json!({"restock": false})).expect(200);
    shows_nested(
        &api,
        SALE,
        json!({"withdrawn": 7, "available": 0, "pools": {"hall": {"withdrawn": 5}}, "phases": [{"withdrawn": 7}],
            "items": {"vip": {"withdrawn": 3}, "standard": {"withdrawn": 2}, "parking": {"withdrawn": 2}}}),
    );
    shop.audit();
}

#[test]
fn a_late_payment_revives_a_basket_only_if_every_counter_has_room() {
    // Ann's basket lapses, and then a rival's order fills exactly one thing that it needs.
    let cases = [
        ("item", "bob", ("parking", 2), "hold_expired"),
        ("pool", "bob", ("standard", 4), "hold_expired"),
        ("phase", "bob", ("poster", 8), "hold_expired"),
        ("limit", "ann", ("vip", 1), "hold_expired"),
        ("nothing", "bob", ("standard", 3), "ok"),
    ];
    let mut sale = concert();
    sale["hold_seconds"] = json!(1);
    sale["items"]["poster"] = json!({"stock": 99});
    sale["limits"] = json!([{"items": ["vip"], "max": 2}]);
    sale["phases"] = json!([{"name": "only", "stock": 10}]);
    let shop = sqlite().nodes(1).start();
    let (api, admin) = (shop.on(0), shop.admin());
    race(cases.len(), |case| {
        let (full, rival, line, outcome) = cases[case];
        let path = format!("/v1/sales/{full}");
        let order = |buyer: &str, lines: &[(&str, u32)]| {
            api.buyer(buyer)
                .post(&format!("{path}/orders"), basket(lines))
                .created()
        };
        admin.put(&path, sale.clone()).expect(201);
        let id = order("ann", &[("vip", 2), ("parking", 1)]);
        let lapsed = format!("/v1/orders/{id}");
        shows(&admin, &lapsed, json!({"status": "expired"}));
        admin.patch(&path, json!({"hold_seconds": 0})).expect(200);
        order(rival, &[line]);
        let payment = act(&api, &id, "confirm", json!({"reference": full}));
        assert_eq!(payment.outcome(), outcome, "{full}: {}", payment.text);
    });
    shows_nested(
        &api,
        "/v1/sales/nothing",
        json!({"pools": {"hall": {"sold": 5}}, "items": {"parking": {"sold": 1}}, "phases": [{"sold": 6}]}),
    );
    assert_eq!(shop.audit()["sold"], 2 + 4 + 8 + 1 + 6);
}

#[test]
fn a_key_repeats_only_the_same_basket() {
    let shop = selling_alone(concert());
    let ann = shop.on(0).buyer("ann").key("k");
    let id = ann
        .post(ORDERS, basket(&[("vip", 1), ("parking", 2)]))
        .created();
    let same = json!({"lines": [{"item": "vip"}, {"quantity": 2, "item": "parking"}]});
    assert_eq!(ann.post(ORDERS, same).expect(200)["id"], id);
    for other in [
        basket(&[("vip", 2), ("parking", 1)]),
        basket(&[("standard", 1), ("parking", 2)]),
        basket(&[("vip", 3)]),
    ] {
        ann.post(ORDERS, other).refused("key_reused", "different");
    }
    assert_eq!(shop.audit()["orders"], 1);
}

fn a_crowd_for_one_size_does_not_shut_out_another(plan: Plan) {
    let shop = selling(
        plan,
        json!({"items": {"small": {"stock": 1}, "medium": {"stock": 1}, "large": {"stock": 1}}}),
    );
    let api = shop.on(0);
    let ask = |buyer: &str, size: &str| api.buyer(buyer).post(ORDERS, basket(&[(size, 1)]));
    api.get(SALE).expect(200);
    let mut sql = shop.sql();
    sql.run("BEGIN IMMEDIATE");
    std::thread::scope(|scope| {
        let ann = scope.spawn(|| ask("ann", "medium"));
        await_queued(&api, 1);
        ask("bob", "medium").refused("slow_down", "");
        let cy = scope.spawn(|| ask("cy", "small"));
        await_queued(&api, 2);
        sql.run("ROLLBACK");
        for buyer in [ann, cy] {
            buyer.join().unwrap().created();
        }
    });
    ask("bob", "medium").refused("sold_out", "medium");
    ask("bob", "large").created();
}

#[test]
fn a_crowd_for_one_size_does_not_shut_out_another_at_the_gate_in_memory() {
    a_crowd_for_one_size_does_not_shut_out_another(sqlite().nodes(1));
}

#[test]
#[ignore = "needs Redis"]
fn a_crowd_for_one_size_does_not_shut_out_another_at_the_gate_in_redis() {
    a_crowd_for_one_size_does_not_shut_out_another(sqlite().nodes(1).topology(Topology::Single));
}
