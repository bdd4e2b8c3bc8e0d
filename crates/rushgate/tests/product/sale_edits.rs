//! Editing a sale that has orders.

use crate::items::concert;
use crate::support::*;

fn edit(shop: &Shop, patch: Value) -> Answer {
    shop.admin().patch(SALE, patch)
}

#[test]
fn an_edit_that_would_harm_a_held_sold_or_withdrawn_unit_is_refused_with_its_cause() {
    let mut sale = concert();
    sale["phases"] = json!([{"name": "presale", "stock": 9}]);
    sale["items"]["vip"]["valid_until"] = json!("2040-01-01T00:00:00Z");
    let shop = selling_alone(sale);
    let api = shop.on(0);
    let id = buy_lines(&api, "ann", &[("vip", 2), ("standard", 1), ("parking", 2)]).created();
    let without_clock = || {
        let mut sale = edit(&shop, json!({})).expect(200);
        sale["now"].take();
        sale
    };
    let of_stock = json!([
        ["vip", {"items": {"vip": {"stock": 1}}}],
        ["hall", {"pools": {"hall": {"stock": 2}}}],
        ["presale", {"phases": [{"name": "presale", "stock": 4}]}],
        ["hall", {"pools": {"hall": {"stock": 4}}, "items": {"parking": {"pools": ["hall"]}}}],
        ["yard", {"pools": {"yard": {"stock": 1}}, "items": {"parking": {"pools": ["yard"]}}}],
        ["vip", {"items": {"vip": null}}],
        ["parking", {"items": {"parking": null, "garage": {"stock": 2}}}],
        ["presale", {"phases": [{"name": "renamed", "stock": 9}]}],
        ["presale", {"phases": null}],
        ["vip", {"items": {"vip": {"pools": []}}}],
        ["parking", {"items": {"parking": {"stock": null, "codes": true}}}],
    ]);
    let of_validity = json!([
        ["vip", {"items": {"vip": {"valid_until": "2039-01-01T00:00:00Z"}}}],
        ["vip", {"items": {"vip": {"valid_from": "2039-01-01T00:00:00Z"}}}],
        ["parking", {"items": {"parking": {"valid_seconds": 60}}}],
    ]);
    let assert_refused = |cases: &Value| {
        let before = without_clock();
        for case in cases.as_array().unwrap() {
            edit(&shop, case[1].clone()).refused("conflict", case[0].as_str().unwrap());
        }
        assert_eq!(without_clock(), before);
    };
    assert_refused(&of_stock);
    assert_refused(&of_validity);
    act(&api, &id, "confirm", json!({})).expect(200);
    assert_refused(&of_stock);
    assert_refused(&of_validity);
    act(&api, &id, "refund", json!({"restock": false})).expect(200);
    assert_refused(&of_stock);
    // The control: a withdrawn unit has no ticket to harm, and a stock can fall to the units taken.
    edit(&shop, of_validity[0][1].clone()).expect(200);
    let exact = json!({"items": {"vip": {"stock": 2}}, "pools": {"hall": {"stock": 3}}, "phases": [{"name": "presale", "stock": 5}]});
    assert_eq!(edit(&shop, exact).expect(200)["available"], 0);
    shop.audit();
}

#[test]
fn a_patch_merges_items_and_pools_by_name_and_every_node_sells_by_it() {
    let shop = selling(sqlite(), concert());
    let other = shop.on(1);
    buy_lines(&other, "ann", &[("vip", 3)]).created();
    buy_lines(&other, "bob", &[("vip", 1)]).refused("all_held", "");
    let patch = json!({"pools": {"hall": {"stock": 6}},
        "items": {"vip": {"stock": 4}, "parking": null, "balcony": {"price": 7000, "pools": ["hall"]}}});
    assert_includes(
        edit(&shop, patch).expect(200),
        json!({"items": {"vip": {"stock": 4, "price": 12000, "pools": ["hall"], "held": 3},
            "standard": {"price": 5000}, "parking": null}}),
    );
    let order = buy_lines(&other, "bob", &[("vip", 1), ("balcony", 2)]).expect(201);
    assert_eq!(order["total"], 26000);
    buy_lines(&other, "cy", &[("parking", 1)]).refused("invalid", "parking");
    edit(&shop, json!({"pools": {"hall": null}})).refused("invalid", "hall");
    assert_eq!(shop.audit()["held"], 6);
}

#[test]
fn an_item_that_joins_a_pool_brings_its_units_and_gives_them_back() {
    let mut shop = selling_alone(concert());
    let id = buy_lines(&shop.on(0), "ann", &[("parking", 2)]).created();
    edit(&shop, json!({"items": {"parking": {"pools": ["hall"]}}})).expect(200);
    shop.nodes[0].restart();
    let api = shop.on(0);
    buy_lines(&api, "bob", &[("standard", 4)]).refused("all_held", "");
    act(&api, &id, "cancel", json!({})).expect(200);
    buy_lines(&api, "bob", &[("standard", 5)]).created();
    assert_eq!(shop.audit()["held"], 5);
}

#[test]
fn an_order_keeps_its_prices() {
    let shop = selling_alone(concert());
    let api = shop.on(0);
    let id = buy_lines(&api, "ann", &[("vip", 2)]).created();
    edit(&shop, json!({"items": {"vip": {"price": 1}}})).expect(200);
    assert_includes(
        act(&api, &id, "confirm", json!({})).expect(200),
        json!({"total": 24000, "lines": [{"price": 12000}]}),
    );
    assert_eq!(
        column(&tickets_of(&api, &id), "price"),
        json!([12000, 12000])
    );
    assert_eq!(
        buy_lines(&api, "bob", &[("vip", 1)]).expect(201)["total"],
        1
    );
}

#[test]
fn a_buyer_above_a_new_or_lowered_limit_keeps_their_units_and_gets_no_more() {
    let mut sale = concert();
    sale["limits"] = json!([{"items": ["vip"], "max": 3}]);
    sale["phases"] = json!([{"name": "only"}]);
    let mut shop = selling_alone(sale);
    let api = shop.on(0);
    let id = buy_lines(&api, "ann", &[("vip", 2), ("standard", 1)]).created();
    let limits = json!([{"items": ["standard"], "max": 1}, {"items": ["vip"], "max": 1}]);
    edit(&shop, json!({"limits": limits})).expect(200);
    for item in ["vip", "standard"] {
        buy_lines(&api, "ann", &[(item, 1)]).refused("limit_reached", "");
    }
    buy_lines(&api, "ann", &[("parking", 1)]).created();
    edit(&shop, json!({"phases": [{"name": "only", "per_buyer": 2}]})).expect(200);
    shop.nodes[0].restart();
    buy_lines(&api, "ann", &[("parking", 1)]).refused("limit_reached", "");
    assert_eq!(
        act(&api, &id, "confirm", json!({})).expect(200)["quantity"],
        3
    );
    buy_lines(&api, "bob", &[("vip", 1), ("standard", 1)]).created();
    assert_includes(shop.audit(), json!({"sold": 3, "held": 3}));
}

#[test]
fn a_lapsed_order_for_a_removed_item_stays_readable_and_is_not_revived() {
    let shop = selling_alone(
        json!({"hold_seconds": 1, "items": {"gone": {"stock": 1}, "kept": {"stock": 1}}}),
    );
    let api = shop.on(0);
    let id = buy_lines(&api, "ann", &[("gone", 1)]).created();
    let order = format!("/v1/orders/{id}");
    shows(&api.shop(), &order, json!({"status": "expired"}));
    edit(&shop, json!({"items": {"gone": null, "new": {"stock": 1}}})).expect(200);
    act(&api, &id, "confirm", json!({"reference": "late"})).refused("hold_expired", "refund");
    assert_eq!(
        api.shop().get(&order).expect(200)["lines"][0]["item"],
        "gone"
    );
    assert_eq!(shop.audit()["sold"], 0);
}

#[test]
fn lowering_a_pool_while_buyers_race_never_leaves_it_oversold() {
    let shop = selling(
        sqlite(),
        json!({"pools": {"hall": {"stock": 30}}, "items": {"a": {"pools": ["hall"]}, "b": {"pools": ["hall"]}}}),
    );
    let answers = race(41, |racer| match racer {
        20 => edit(&shop, json!({"pools": {"hall": {"stock": 15}}})),
        _ => buy_lines(&shop.on(racer), racer, &[(["a", "b"][racer / 21], 1)]),
    });
    let stock = match answers[20].outcome() {
        "ok" => 15,
        "conflict" => 30,
        _ => panic!("{}", answers[20].text),
    };
    assert_eq!(count(&answers, "created"), stock);
    assert_eq!(shop.audit()["sold"], stock);
}

#[test]
fn a_first_limit_on_some_items_leaves_the_others_at_one_a_buyer() {
    let shop = selling_alone(json!({"items": {"shoe": {"stock": 9}, "bag": {"stock": 9}}}));
    let limits = json!({"limits": [{"items": ["bag"], "max": 1}]});
    assert_eq!(shop.admin().patch(SALE, limits).expect(200)["per_buyer"], 1);
    buy_lines(&shop.on(0), "ann", &[("shoe", 2)]).refused("limit_reached", "");
}

#[test]
fn a_late_payment_does_not_escape_the_phases_that_now_bound_its_item() {
    let shop = selling_alone(json!({"stock": 1, "hold_seconds": 1}));
    let api = shop.on(0);
    let order = buy(&api, "ann").created();
    shows(&api, SALE, json!({"available": 1}));
    let phased = json!({"stock": null, "hold_seconds": 0, "items": {"default": {}}, "phases": [{"name": "all", "stock": 1}]});
    shop.admin().patch(SALE, phased).expect(200);
    buy(&api, "bob").created();
    act(&api, &order, "confirm", json!({})).refused("hold_expired", "");
}
