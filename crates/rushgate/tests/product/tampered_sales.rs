//! The audit finds rows that break the rules of items, pools, phases, limits and merchant codes.

use crate::support::*;

/// A stopped shop whose audit is clean. Each bound is a number that its definition has only once.
fn sold() -> Shop {
    let mut shop = selling_alone(json!({"pools": {"hall": {"stock": 701}},
            "items": {"vip": {"stock": 702, "pools": ["hall"]}, "standard": {"pools": ["hall"]}, "coffee": {"codes": true}},
            "limits": [{"items": ["vip", "standard"], "max": 703}],
            "phases": [{"name": "presale", "stock": 704, "per_buyer": 705}]}));
    shop.admin()
        .post(
            "/v1/sales/s/items/coffee/codes",
            json!({"codes": ["first", "second", "third"]}),
        )
        .expect(200);
    for buyer in ["ann", "ann", "bob"] {
        buy_lines(
            &shop.on(0),
            buyer,
            &[("vip", 1), ("standard", 1), ("coffee", 1)],
        )
        .created();
    }
    shop.nodes[0].process.kill();
    assert_eq!(shop.audit()["sold"], 9);
    shop
}

fn replace_in_definition(shop: &Shop, old: &str, new: &str) {
    shop.sql().run(&format!(
        "UPDATE rushgate_inventories SET definition = CAST(REPLACE(CAST(definition AS TEXT), '{old}', '{new}') AS BLOB)"
    ));
}

#[track_caller]
pub fn assert_audit_finds(shop: &Shop, words: &str) {
    let (status, report) = shop.run(&["audit", "--database", &shop.url]);
    assert!(status == 1 && report.contains(words), "{words}: {report}");
}

#[test]
fn the_audit_finds_each_bound_that_is_passed_by_one_unit() {
    let shop = sold();
    for (member, bound, taken, finding) in [
        ("stock", 701, 6, "hall"),
        ("stock", 702, 3, "vip"),
        ("max", 703, 4, "limit"),
        ("stock", 704, 9, "presale"),
        ("per_buyer", 705, 6, "presale"),
    ] {
        // The padding keeps each text apart from the others, so that it can be replaced again.
        let [original, exact, too_low] = [
            format!("\"{member}\":{bound}"),
            format!("\"{member}\": {taken} "),
            format!("\"{member}\": {} ", taken - 1),
        ];
        replace_in_definition(&shop, &original, &exact);
        shop.audit();
        replace_in_definition(&shop, &exact, &too_low);
        assert_audit_finds(&shop, finding);
        replace_in_definition(&shop, &too_low, &original);
    }
}

#[test]
fn the_audit_finds_orders_for_an_item_or_a_phase_that_the_sale_does_not_have() {
    let shop = sold();
    for name in ["standard", "presale"] {
        replace_in_definition(&shop, name, "renamed");
        assert_audit_finds(&shop, name);
        replace_in_definition(&shop, "renamed", name);
    }
}

#[test]
fn the_audit_finds_an_order_whose_lines_do_not_make_its_quantity() {
    let shop = sold();
    // The sum over the sale stays the same.
    shop.sql()
        .run("UPDATE rushgate_orders SET quantity = quantity + serial - 2");
    assert_audit_finds(&shop, "order ");
}

#[test]
fn the_audit_finds_a_merchant_code_on_two_tickets() {
    let shop = sold();
    shop.sql().run(
        "UPDATE rushgate_orders SET details = (SELECT details FROM rushgate_orders WHERE serial = 1) WHERE serial = 2",
    );
    assert_audit_finds(&shop, "code");
}
