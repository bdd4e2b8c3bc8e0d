//! Who may buy: claims, access codes and the limit on guessing them, and the shop alone.

use crate::support::*;

fn behind_a_code() -> Value {
    json!({"stock": 99, "per_buyer": 9, "requires": {"access_codes": ["SESAME-1", "SESAME-2"]}})
}

/// One try, because `slow_down` is an answer that these tests look for.
fn try_code(api: &Api, buyer: &str, code: impl ToString) -> Answer {
    api.buyer(buyer)
        .post(ORDERS, json!({"access_code": code.to_string()}))
}

#[test]
fn a_token_must_have_every_claim_that_is_required() {
    let shop = sqlite().nodes(1).flag("--buyer-rate=1000").start();
    let cases = json!([
        [{"tier": "gold"}, {"tier": "gold", "other": 1}, "created"],
        [{"tier": "gold"}, {"tier": "Gold"}, "not_eligible"],
        [{"tier": "gold"}, {}, "not_eligible"],
        [{"tier": "gold", "adult": true}, {"tier": "gold"}, "not_eligible"],
        [{"tier": "gold", "adult": true}, {"tier": "gold", "adult": true}, "created"],
        [{"level": 3}, {"level": "3"}, "not_eligible"],
        [{"groups": "vip"}, {"groups": ["staff", "vip"]}, "created"],
        [{"groups": "vip"}, {"groups": ["staff"]}, "not_eligible"],
        [{"groups": ["vip", "staff"]}, {"groups": ["staff", "crew", "vip"]}, "created"],
        [{"groups": ["vip", "staff"]}, {"groups": ["vip"]}, "not_eligible"],
        [{"realm": {"roles": "fan"}}, {"realm": {"roles": ["fan"], "id": 7}}, "created"],
        [{"realm": {"roles": "fan"}}, {"roles": "fan"}, "not_eligible"],
        [{"sub": "ann"}, {}, "created"],
    ]);
    for (number, case) in cases.as_array().unwrap().iter().enumerate() {
        let sale = format!("/v1/sales/s{number}");
        let terms = json!({"stock": 1, "requires": {"claims": case[0]}});
        shop.admin().put(&sale, terms).expect(201);
        let ann = with_claims(&shop.on(0), "ann", case[1].clone());
        let answer = ann.post(&format!("{sale}/orders"), json!({}));
        assert_eq!(answer.outcome(), case[2], "{case}");
    }
}

#[test]
fn a_buyer_must_meet_what_both_the_sale_and_one_open_phase_require() {
    let shop = selling_alone(
        json!({"stock": 9, "requires": {"claims": {"adult": true}}, "phases": [
            {"name": "gold", "requires": {"claims": {"tier": "gold"}}},
            {"name": "fans", "requires": {"claims": {"tier": "fan"}, "access_codes": ["SESAME"]}},
            {"name": "public", "opens_at": in_seconds(3600)}]}),
    );
    let order = |buyer: &str, adult: bool, tier: &str, body: Value| {
        let claims = json!({"adult": adult, "tier": tier});
        place(&with_claims(&shop.on(0), buyer, claims), body)
    };
    let code = || json!({"access_code": "SESAME"});
    let refusal = order("ann", false, "gold", json!({})).refused("not_eligible", "");
    assert_eq!(refusal.status, 403);
    order("ann", true, "fan", json!({})).refused("not_eligible", "");
    order("ann", true, "guest", code()).refused("not_eligible", "");
    assert_eq!(
        order("ann", true, "fan", code()).expect(201)["phase"],
        "fans"
    );
    assert_eq!(
        order("bob", true, "gold", json!({})).expect(201)["phase"],
        "gold"
    );
    // Eligibility is checked before the buyer's limit.
    order("bob", true, "guest", json!({})).refused("not_eligible", "");
}

#[test]
fn a_key_qualifies_for_everything_and_nobody_else_for_the_shops_phase() {
    let shop = selling_alone(json!({"stock": 9, "phases": [
        {"name": "box-office", "stock": 2, "requires": {"shop": true}},
        {"name": "members", "requires": {"claims": {"tier": "gold"}, "access_codes": ["SESAME"]}}]}));
    let api = shop.on(0);
    place(&with_claims(&api, "ann", json!({"shop": true})), json!({})).refused("not_eligible", "");
    for (key, buyer, phase) in [
        (api.shop(), "ann", "box-office"),
        (api.admin(), "bob", "box-office"),
        (api.shop(), "cy", "members"),
    ] {
        assert_eq!(
            place(&key, json!({"buyer": buyer})).expect(201)["phase"],
            phase
        );
    }
}

#[test]
fn a_repeat_gets_its_order_although_the_buyer_no_longer_qualifies() {
    let shop = selling_alone(behind_a_code());
    let api = shop.on(0).key("k");
    let id = try_code(&api, "ann", "SESAME-1").created();
    let withdrawn = json!({"requires": {"access_codes": ["SESAME-2"]}});
    shop.admin().patch(SALE, withdrawn).expect(200);
    assert_eq!(try_code(&api, "ann", "SESAME-1").expect(200)["id"], id);
    try_code(&api, "bob", "SESAME-1").refused("not_eligible", "");
}

#[test]
fn access_codes_are_spelt_exactly_and_shown_only_to_a_key() {
    let mut sale = behind_a_code();
    sale["phases"] =
        json!([{"name": "fans", "requires": {"access_codes": ["SESAME-1", "SESAME-3"]}}]);
    let shop = selling_alone(sale);
    let (api, ann) = (shop.on(0), shop.on(0).buyer("ann"));
    // A key reads first, so that an answer that is remembered would have the codes.
    for key in [api.admin(), api.shop()] {
        assert_includes(
            key.get(SALE).expect(200),
            json!({"requires": {"access_codes": ["SESAME-1", "SESAME-2"]},
                "phases": [{"requires": {"access_codes": ["SESAME-1", "SESAME-3"]}}]}),
        );
    }
    let mut seen = vec![buy(&api, "ann").refused("not_eligible", "")];
    for wrong in ["sesame-1", "SESAME-11", "SESAME"] {
        seen.push(try_code(&api, "ann", wrong).refused("not_eligible", ""));
    }
    try_code(&api, "ann", "SESAME-1 ").refused("invalid", "white space");
    try_code(&api, "ann", "SESAME-2").refused("not_eligible", "");
    for buyer in ["ann", "bob"] {
        try_code(&api, buyer, "SESAME-1").created();
    }
    for reader in [&api, &ann] {
        let hidden = json!({"requires": {"access_code_required": true}});
        let sale = reader.get(SALE);
        assert_includes(sale.body.clone(), hidden.clone());
        assert_includes(sale.body["phases"][0].clone(), hidden);
        seen.extend([sale, reader.get("/v1/sales"), reader.get("/s/s")]);
    }
    seen.push(ann.get("/v1/orders"));
    for answer in seen {
        assert!(!answer.text.contains("SESAME-"), "{}", answer.text);
    }
}

#[test]
fn ten_wrong_codes_stop_that_buyers_orders_with_a_code_and_nothing_else() {
    let shop = selling_alone(json!({"stock": 99, "per_buyer": 99, "phases": [
        {"name": "fans", "requires": {"access_codes": ["SESAME"]}},
        {"name": "gold", "requires": {"claims": {"tier": "gold"}}}]}));
    let api = shop.on(0);
    for guess in 0..10 {
        // A right code neither counts as a guess nor wipes the count.
        try_code(&api, "ann", "SESAME").created();
        try_code(&api, "ann", guess).refused("not_eligible", "");
    }
    try_code(&api, "ann", 10).refused("slow_down", "");
    let stopped = try_code(&api, "ann", "SESAME").refused("slow_down", "");
    let wait: u32 = stopped.headers["retry-after"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!((60..=600).contains(&wait), "{wait}");
    try_code(&api, "bob", "SESAME").created();
    place(
        &with_claims(&api, "ann", json!({"tier": "gold"})),
        json!({}),
    )
    .created();
}

#[test]
fn guesses_that_race_on_one_node_get_no_more_than_ten_answers() {
    let shop = selling_alone(behind_a_code());
    let answers = race(40, |guess| try_code(&shop.on(0).key(guess), "ann", guess));
    assert_eq!(
        (
            count(&answers, "not_eligible"),
            count(&answers, "slow_down")
        ),
        (10, 30)
    );
}

/// How many of 36 guesses, sent to three nodes in turn, are answered.
fn guesses_answered(topology: Topology) -> usize {
    let plan = sqlite()
        .nodes(3)
        .topology(topology)
        .flag("--buyer-rate=1000");
    let shop = selling(plan, behind_a_code());
    let answers: Vec<Answer> = (0..36)
        .map(|guess| try_code(&shop.on(guess), "ann", guess))
        .collect();
    for node in 0..3 {
        try_code(&shop.on(node), "ann", "SESAME-1").refused("slow_down", "");
    }
    count(&answers, "not_eligible")
}

#[test]
#[ignore = "needs Redis"]
fn nodes_share_the_count_of_guesses_through_redis() {
    let answered = guesses_answered(Topology::Single);
    assert!((10..=12).contains(&answered), "{answered}");
}

#[test]
fn without_redis_each_node_counts_guesses_alone() {
    assert_eq!(guesses_answered(Topology::NoRedis), 30);
}

#[test]
fn repeats_of_an_order_whose_code_has_been_replaced_are_not_guesses() {
    let shop = selling_alone(json!({"stock": 9, "requires": {"access_codes": ["old"]}}));
    let ann = shop.on(0).buyer("ann").key("k");
    let body = json!({"access_code": "old"});
    ann.post(ORDERS, body.clone()).created();
    shop.admin()
        .patch(SALE, json!({"requires": {"access_codes": ["new"]}}))
        .expect(200);
    for _ in 0..12 {
        ann.post(ORDERS, body.clone()).expect(200);
    }
}
