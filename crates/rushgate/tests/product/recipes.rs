//! The recipes of the docs on three nodes, with less stock and with buyers who try to break each rule.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

on_mariadb_and_postgres!(
    a_sneaker_drop_sells_each_size_exactly_and_one_pair_to_a_person,
    a_concert_fills_its_hall_exactly_and_admits_each_ticket_once,
    a_coupon_campaign_gives_one_a_day_and_three_in_all_each_with_its_own_code,
);

fn three_nodes(plan: Plan, sale: Value) -> Shop {
    selling(plan.nodes(3).flag("--buyer-rate=1000"), sale)
}

fn stored_orders(shop: &Shop) -> Vec<Value> {
    shop.admin().all("/v1/orders?sale=s&limit=1000", "orders")
}

/// Insists that exactly `winners` got an order, and that all others were refused with one of `codes`.
#[track_caller]
fn assert_winners(answers: &[Answer], winners: usize, codes: &[&str]) {
    for answer in answers.iter().filter(|answer| answer.status != 201) {
        assert!(codes.contains(&answer.outcome()), "{}", answer.text);
    }
    assert_eq!(count(answers, "created"), winners);
}

/// The most units of the chosen items that any one buyer has.
fn most_for_one_buyer(orders: &[Value], chosen: impl Fn(&str) -> bool) -> u64 {
    let mut units = BTreeMap::<&str, u64>::new();
    for order in orders {
        for line in order["lines"].as_array().unwrap() {
            if chosen(line["item"].as_str().unwrap()) {
                *units.entry(order["buyer"].as_str().unwrap()).or_default() +=
                    line["quantity"].as_u64().unwrap();
            }
        }
    }
    units.into_values().max().unwrap()
}

fn pay(shop: &Shop, orders: &[Value]) {
    race(orders.len(), |racer| {
        let id = orders[racer]["id"].as_str().unwrap();
        settled(|| act(&shop.on(racer), id, "confirm", json!({"reference": id}))).expect(200)
    });
}

fn a_sneaker_drop_sells_each_size_exactly_and_one_pair_to_a_person(plan: Plan) {
    let size = |number: usize| format!("eu-{}", 36 + number % 12);
    let each_size = |members: Value| (0..12).map(|it| (size(it), members.clone())).collect();
    let phases = |public: String| {
        json!([{"name": "members", "closes_at": public, "stock": 20, "requires": {"claims": {"tier": "member"}}},
               {"name": "public", "opens_at": public}])
    };
    let items: Value = each_size(json!({"stock": 5}));
    let shop = three_nodes(
        plan,
        json!({"price": 14000, "currency": "EUR", "per_buyer": 1, "items": items, "phases": phases(in_seconds(3600))}),
    );
    let ask = |node: usize, buyer: usize, tier: &str, wanted: usize| {
        let buyer = with_claims(&shop.on(node), buyer, json!({"tier": tier}));
        place(&buyer, basket(&[(&size(wanted), 1)]))
    };

    // Forty members each ask three nodes for three sizes, and twenty guests try their luck.
    let presale = race(140, |racer| match racer {
        0..120 => ask(racer, racer / 3, "member", racer),
        _ => ask(racer, racer, "guest", racer),
    });
    assert_winners(&presale[..120], 20, &["limit_reached", "all_held"]);
    assert_winners(&presale[120..], 0, &["not_eligible"]);

    shop.admin()
        .patch(SALE, json!({"phases": phases(in_seconds(-1))}))
        .expect(200);
    buy_lines(&shop.on(1), "greedy", &[("eu-36", 1), ("eu-37", 1)]).refused("limit_reached", "");
    // The members try again, among six new buyers for each size, who each ask two nodes.
    let public = race(184, |racer| match racer {
        0..40 => ask(racer, racer, "member", racer),
        _ => ask(racer, 1000 + racer / 2, "guest", racer / 2),
    });
    assert_winners(&public, 40, &["limit_reached", "all_held"]);

    let orders = stored_orders(&shop);
    assert_eq!(most_for_one_buyer(&orders, |_| true), 1);
    pay(&shop, &orders);
    let items: Value = each_size(json!({"sold": 5, "held": 0, "available": 0}));
    for node in 0..3 {
        shows_nested(
            &shop.on(node),
            SALE,
            json!({"state": "sold_out", "sold": 60, "items": items, "phases": [{"sold": 20}, {"sold": 40}]}),
        );
    }
    assert_includes(shop.audit(), json!({"orders": 60, "sold": 60}));
}

fn a_concert_fills_its_hall_exactly_and_admits_each_ticket_once(plan: Plan) {
    let shop = three_nodes(
        plan,
        json!({"currency": "EUR", "pools": {"hall": {"stock": 60}},
            "items": {"standing": {"price": 4500, "pools": ["hall"]},
                      "seated": {"price": 6500, "stock": 24, "pools": ["hall"]},
                      "vip": {"price": 12000, "stock": 6, "pools": ["hall"]},
                      "parking": {"price": 1500, "stock": 10}},
            "limits": [{"items": ["standing", "seated", "vip"], "max": 4}, {"items": ["parking"], "max": 1}]}),
    );
    let refusals = ["limit_reached", "all_held"];
    // Each buyer sends their basket to all three nodes.
    let crowd = |buyers: std::ops::Range<usize>, lines: &[(&str, u32)]| {
        race(buyers.len() * 3, |racer| {
            buy_lines(&shop.on(racer), buyers.start + racer / 3, lines)
        })
    };
    // The tier stops the first crowd, and the car park the second.
    assert_winners(&crowd(0..12, &[("vip", 2), ("parking", 1)]), 3, &refusals);
    let with_cars = crowd(0..20, &[("seated", 2), ("parking", 1)]);
    assert_winners(&with_cars, 7, &refusals);
    let tout = race(12, |racer| {
        let tier = ["standing", "seated"][racer % 2];
        buy_lines(&shop.on(racer), "tout", &[(tier, 1)])
    });
    assert_winners(&tout, 4, &["limit_reached"]);
    assert_winners(&crowd(0..30, &[("standing", 2)]), 18, &refusals);

    let orders = stored_orders(&shop);
    assert_eq!(most_for_one_buyer(&orders, |item| item != "parking"), 4);
    assert_eq!(most_for_one_buyer(&orders, |item| item == "parking"), 1);
    pay(&shop, &orders);
    shows_nested(
        &shop.on(2),
        SALE,
        json!({"state": "sold_out", "pools": {"hall": {"sold": 60, "available": 0}},
            "items": {"vip": {"sold": 6}, "parking": {"sold": 10}, "seated": {"available": 0}}}),
    );

    let tickets: Vec<Value> = orders
        .iter()
        .flat_map(|order| tickets_of(&shop.on(1), order["id"].as_str().unwrap()))
        .collect();
    assert_eq!(tickets.len(), 70);
    // Copies of each ticket are shown at three doors at once.
    let scans = race(210, |racer| {
        let scan = json!({"sale": "s", "reference": format!("scan-{racer}")});
        settled(|| act_on_ticket(&shop.on(racer), &tickets[racer / 3], "redeem", scan.clone()))
    });
    for doors in scans.chunks(3) {
        assert_eq!((count(doors, "ok"), count(doors, "conflict")), (1, 2));
    }
    assert_eq!(
        column(&stored_orders(&shop), "status"),
        json!(vec!["redeemed"; 32])
    );
    assert_includes(shop.audit(), json!({"orders": 32, "sold": 70}));
}

/// A month of phases, placed so that `today` began a minute ago.
fn month(today: i64) -> Value {
    let began = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(1);
    let start =
        |day: i64| (began + jiff::SignedDuration::from_hours(24 * (day - today))).to_string();
    let phase = |day: i64| json!({"name": format!("day-{day}"), "opens_at": start(day), "closes_at": start(day + 1), "stock": 20, "per_buyer": 1});
    (1..=30).map(phase).collect()
}

fn a_coupon_campaign_gives_one_a_day_and_three_in_all_each_with_its_own_code(plan: Plan) {
    let shop = three_nodes(
        plan,
        json!({"per_buyer": 3, "items": {"coffee": {"codes": true, "valid_seconds": 604_800}}, "phases": month(1)}),
    );
    let codes: Vec<String> = (0..600).map(|it| format!("CAFE-{it:06}")).collect();
    for (node, part) in codes.chunks(200).enumerate() {
        shop.on(node)
            .admin()
            .post("/v1/sales/s/items/coffee/codes", json!({"codes": part}))
            .expect(200);
    }
    let crowd = |name: &str, buyers: usize| {
        race(buyers * 3, |racer| {
            let buyer = shop.on(racer).buyer(format!("{name}-{}", racer / 3));
            place(&buyer, json!({}))
        })
    };
    // Ten regulars come first each day. On the fourth they have had their three.
    for (day, for_regulars) in [(1, 10), (2, 10), (3, 10), (4, 0)] {
        shop.admin()
            .patch(SALE, json!({"phases": month(day)}))
            .expect(200);
        assert_winners(&crowd("regular", 10), for_regulars, &["limit_reached"]);
        assert_winners(
            &crowd(&format!("visitor-{day}"), 25),
            20 - for_regulars,
            &["limit_reached", "sold_out"],
        );
    }

    let orders = stored_orders(&shop);
    let days: Value = (0..80).map(|it| format!("day-{}", 1 + it / 20)).collect();
    assert_eq!(column(&orders, "phase"), days);
    let visits: BTreeSet<String> = orders
        .iter()
        .map(|order| format!("{} {}", order["buyer"], order["phase"]))
        .collect();
    assert_eq!(visits.len(), 80);
    assert_eq!(most_for_one_buyer(&orders, |_| true), 3);
    for (node, (order, code)) in orders.iter().zip(&codes).enumerate() {
        let ticket = tickets_of(&shop.on(node), order["id"].as_str().unwrap()).remove(0);
        assert_eq!(ticket["voucher_code"], *code);
        assert_eq!(
            instant(&ticket["valid_until"]).duration_since(instant(&order["created_at"])),
            jiff::SignedDuration::from_hours(7 * 24)
        );
    }
    assert_includes(shop.audit(), json!({"orders": 80, "sold": 80}));
}
