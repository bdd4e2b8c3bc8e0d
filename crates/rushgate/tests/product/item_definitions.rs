//! Defining a sale with items: their order, the largest sale, bad input, and the short form.

use crate::items::concert;
use crate::support::*;

/// Reads the text, because a parsed object may sort its keys.
#[track_caller]
fn assert_items_in_order(sale: Answer, names: &[&str]) {
    let offsets = names.iter().map(|name| {
        let key = format!("\"{name}\":{{");
        sale.text.find(&key).expect(&sale.text)
    });
    assert!(offsets.is_sorted(), "{}", sale.text);
    assert_eq!(sale.body["items"].as_object().unwrap().len(), names.len());
    for (position, name) in names.iter().enumerate() {
        assert_eq!(sale.body["items"][name]["position"], position, "{name}");
    }
}

fn numbered(count: usize, value: Value) -> Value {
    (0..count)
        .map(|number| (format!("n{number}"), value.clone()))
        .collect()
}

#[test]
fn items_keep_their_order_through_edits_and_a_restart() {
    let mut shop = sqlite().nodes(1).start();
    let admin = shop.admin();
    let sale = r#"{"items": {"S": {"stock": 1}, "M": {"stock": 2}, "42": {"stock": 3}, "L": {"stock": 4}}}"#;
    assert_items_in_order(admin.send("PUT", SALE, sale), &["S", "M", "42", "L"]);
    admin.send("PUT", SALE, sale).expect(200);
    buy_lines(&shop.on(0), "ann", &[("L", 1)]).created();
    let patch =
        r#"{"items": {"XL": {"stock": 5}, "M": null, "A": {"stock": 6}, "S": {"stock": 7}}}"#;
    let edited = ["S", "42", "L", "XL", "A"];
    assert_items_in_order(admin.send("PATCH", SALE, patch), &edited);
    shop.nodes[0].restart();
    assert_items_in_order(settled(|| admin.get(SALE)), &edited);
    // The sold unit has stayed with its item, although that has moved up.
    assert_includes(
        admin.get(SALE).expect(200),
        json!({"items": {"L": {"sold": 1, "available": 3}, "XL": {"sold": 0}, "S": {"available": 7}}}),
    );
    shop.audit();
}

#[test]
fn a_sale_can_have_a_thousand_items_and_four_hundred_phases() {
    let phase = |number: i64| {
        let opens = (number - 399) * 3600 - 60;
        json!({"name": format!("p{number}"), "opens_at": in_seconds(opens), "closes_at": in_seconds(opens + 3600), "stock": 150})
    };
    let mut shop = selling_alone(
        json!({"per_buyer": 100, "pools": {"all": {"stock": 500}}, "phases": (0..400).map(phase).collect::<Value>(),
            "items": numbered(1000, json!({"stock": 1, "pools": ["all"]}))}),
    );
    let lines = |numbers: std::ops::Range<usize>| {
        let lines = numbers.map(|number| json!({"item": format!("n{number}")}));
        json!({"lines": lines.collect::<Value>()})
    };
    let order = place(&shop.on(0).buyer("ann"), lines(900..1000)).expect(201);
    assert_includes(order, json!({"quantity": 100, "phase": "p399"}));
    shop.nodes[0].restart();
    let bob = shop.on(0).buyer("bob");
    let refusal = place(&bob, lines(890..910)).refused("sold_out", "n900");
    assert_eq!(refusal.body["line"], 10);
    place(&bob, lines(0..51)).refused("sold_out", "");
    place(&bob, lines(0..50)).created();
    assert_eq!(shop.audit()["sold"], 150);
}

#[test]
fn a_bad_definition_of_items_limits_or_phases_names_its_field() {
    let shop = sqlite().nodes(1).start();
    let one = json!({"a": {"stock": 1}});
    let (early, late) = ("2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z");
    let eleven: Vec<String> = (0..11).map(|number| format!("n{number}")).collect();
    let phases: Value = (0..401)
        .map(|it| json!({"name": format!("p{it}")}))
        .collect();
    let codes: Vec<String> = (0..10_001).map(|it| format!("code-{it}")).collect();
    let cases = json!([
        ["stock", {}],
        ["stock", {"stock": 1, "items": one}],
        ["items", {"items": {}}],
        ["items", {"items": numbered(1001, json!({"stock": 1}))}],
        ["items", {"items": {"": {"stock": 1}}}],
        ["items", {"items": {"x".repeat(65): {"stock": 1}}}],
        ["endless", {"items": {"endless": {}}}],
        ["endless", {"items": {"endless": {}}, "phases": [{"name": "p", "stock": 1}, {"name": "q"}]}],
        ["stok", {"items": {"a": {"stok": 1}}}],
        ["items.a.stock", {"items": {"a": {"stock": -1}}}],
        ["items.a.price", {"items": {"a": {"stock": 1, "price": 1.5}}}],
        ["codes", {"items": {"a": {"stock": 1, "codes": true}}}],
        ["valid_until", {"items": {"a": {"stock": 1, "valid_from": late, "valid_until": early}}}],
        ["requires.claims", {"stock": 1, "requires": {"claims": {}}}],
        ["phases[0].requires.access_codes", {"stock": 1, "requires": {"access_codes": ["a"]}, "phases": [{"name": "p", "requires": {"access_codes": ["b"]}}]}],
        ["never open", {"stock": 1, "closes_at": early, "phases": [{"name": "p", "opens_at": late}]}],
        ["too large", {"stock": 1, "metadata": {"id": 1e22}}],
        ["valid_seconds", {"items": {"a": {"stock": 1, "valid_seconds": 0}}}],
        ["nowhere", {"items": {"a": {"pools": ["nowhere"]}}}],
        ["pools", {"pools": {"p": {"stock": 2}}, "items": {"a": {"pools": ["p", "p"]}}}],
        ["pools", {"pools": numbered(11, json!({"stock": 1})), "items": {"a": {"pools": eleven}}}],
        ["pools", {"pools": numbered(1001, json!({"stock": 1})), "items": one}],
        ["stock", {"pools": {"p": {}}, "items": one}],
        ["nothing", {"items": one, "limits": [{"items": ["nothing"], "max": 1}]}],
        ["limits[0]", {"items": one, "limits": [{"items": [], "max": 1}]}],
        ["limits[0].max", {"items": one, "limits": [{"items": ["a"], "max": 0}]}],
        ["limits", {"items": one, "limits": vec![json!({"items": ["a"], "max": 1}); 11]}],
        ["phases", {"items": one, "phases": phases}],
        ["name", {"items": one, "phases": [{"stock": 1}]}],
        ["phases[1]", {"items": one, "phases": [{"name": "p"}, {"name": "p"}]}],
        ["closes_at", {"items": one, "phases": [{"name": "p", "opens_at": late, "closes_at": early}]}],
        ["phases[0].per_buyer", {"items": one, "phases": [{"name": "p", "per_buyer": 0}]}],
        ["claim", {"items": one, "requires": {"claim": {"tier": "gold"}}}],
        ["access_codes", {"items": one, "requires": {"access_codes": codes}}],
        ["access_codes", {"items": one, "requires": {"access_codes": [""]}}],
    ]);
    for (number, case) in cases.as_array().unwrap().iter().enumerate() {
        let answer = shop.admin().put(SALE, case[1].clone());
        assert_eq!(answer.status, 400, "case {number}: {}", answer.text);
        answer.refused("invalid", case[0].as_str().unwrap());
    }
    let twice = r#"{"items": {"twin": {"stock": 1}, "twin": {"stock": 2}}}"#;
    shop.admin()
        .send("PUT", SALE, twice)
        .refused("invalid", "twin");
    shop.admin().get(SALE).refused("not_found", "");
    // The control: a stock on every phase is bound enough.
    let bounded = json!({"items": {"endless": {}}, "phases": [{"name": "p", "stock": 1}]});
    shop.admin().put(SALE, bounded).expect(201);
}

#[test]
fn a_bad_basket_names_its_cause_and_changes_nothing() {
    let shop = selling_alone(concert());
    let ann = shop.on(0).buyer("ann");
    for (body, cause) in [
        (json!({}), "lines"),
        (basket(&[]), "lines"),
        (basket(&[("vip", 1); 101]), "lines"),
        (basket(&[("vip", 1), ("balcony", 1)]), "balcony"),
        (basket(&[("vip", 0)]), "lines[0].quantity"),
        (json!({"lines": [{"quantity": 1}]}), "item"),
        (json!({"lines": [{"item": "vip", "price": 1}]}), "price"),
        (
            json!({"lines": [{"item": "vip"}], "quantity": 2}),
            "quantity",
        ),
    ] {
        ann.post(ORDERS, body).refused("invalid", cause);
    }
    // The quantities add up to 1 if they wrap around.
    let huge = ann.post(ORDERS, basket(&[("vip", u32::MAX), ("vip", 2)]));
    assert!(matches!(huge.status, 400 | 409), "{}", huge.text);
    assert_eq!(shop.audit()["orders"], 0);
}

#[test]
fn the_short_form_is_a_sale_of_one_item_named_default() {
    let terms = json!({"stock": 5, "per_buyer": 3, "price": 250, "currency": "EUR"});
    let shop = selling_alone(terms.clone());
    let api = shop.on(0);
    assert_includes(
        place(&api.buyer("ann"), json!({"quantity": 2})).expect(201),
        json!({"status": "held", "quantity": 2, "price": 250, "total": 500,
            "lines": [{"item": "default", "quantity": 2, "price": 250}]}),
    );
    buy_lines(&api, "bob", &[("default", 3)]).created();
    place(&api.buyer("cy"), json!({})).refused("all_held", "");
    shop.admin().put(SALE, terms).expect(200);
    assert_includes(
        shop.admin().patch(SALE, json!({"stock": 6})).expect(200),
        json!({"stock": 6, "available": 1, "held": 5, "sold": 0, "withdrawn": 0, "per_buyer": 3, "state": "open"}),
    );
}

#[test]
fn an_item_takes_the_price_of_the_sale_and_a_lone_item_needs_no_lines() {
    let shop =
        selling_alone(json!({"price": 300, "currency": "EUR", "items": {"tea": {"stock": 5}}}));
    let ann = shop.on(0).buyer("ann");
    assert_includes(
        place(&ann, json!({})).expect(201),
        json!({"status": "held", "total": 300, "lines": [{"item": "tea", "quantity": 1, "price": 300}]}),
    );
    place(&ann, json!({})).refused("limit_reached", "limit is 1");
}
