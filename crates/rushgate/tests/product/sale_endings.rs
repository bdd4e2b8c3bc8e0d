//! Deleting and cancelling a sale, and finding sales by state and orders by date.

use crate::support::*;

on_every_store!(
    a_deleted_sale_is_gone_from_every_node_and_its_name_starts_afresh,
    cancelling_a_sale_cancels_each_live_order_once_and_closes_it_for_good,
    sales_are_listed_by_state_and_orders_by_date,
);

pub const CANCEL: &str = "/v1/sales/s/cancel";

fn a_deleted_sale_is_gone_from_every_node_and_its_name_starts_afresh(plan: Plan) {
    let coupons = json!({"items": {"coffee": {"codes": true}}});
    let mut shop = selling(plan.nodes(3), coupons.clone());
    let admin = shop.admin();
    let upload =
        |codes: Value| admin.post("/v1/sales/s/items/coffee/codes", json!({"codes": codes}));
    upload(json!(["old", "both"])).expect(200);
    for node in 0..3 {
        shows(&shop.on(node), SALE, json!({"available": 2}));
    }
    admin
        .shop()
        .send("DELETE", SALE, "")
        .refused("forbidden", "");
    admin.send("DELETE", SALE, "").expect(204);
    // Node 2 is not asked until the sale is there again.
    for node in 0..2 {
        place(&shop.on(node).buyer("ann"), json!({})).refused("not_found", "");
        shows(&shop.on(node), SALE, json!({"code": "not_found"}));
    }
    admin.send("DELETE", SALE, "").refused("not_found", "");
    admin
        .patch(SALE, json!({"title": "t"}))
        .refused("not_found", "");
    assert_eq!(admin.get("/v1/sales").expect(200)["sales"], json!([]));
    shop.audit();

    assert_eq!(admin.put(SALE, coupons).expect(201)["available"], 0);
    assert_eq!(
        upload(json!(["both", "new", "newer"])).expect(200)["added"],
        3
    );
    for (node, code) in [(2, "both"), (1, "new"), (0, "newer")] {
        let id = buy(&shop.on(node), node).created();
        assert_eq!(tickets_of(&shop.on(node), &id)[0]["voucher_code"], code);
        act(&admin, &id, "cancel", json!({})).expect(200);
    }
    shop.nodes[0].restart();
    settled(|| admin.send("DELETE", SALE, "")).refused("conflict", "order");
    assert_eq!(events(&admin, 6).len(), 6);
    assert_includes(shop.audit(), json!({"inventories": 1, "orders": 3}));
}

#[test]
fn of_a_deletion_and_a_first_order_that_race_exactly_one_succeeds() {
    let shop = sqlite().start();
    let mut orders = 0;
    for round in 0..20 {
        let sale = format!("/v1/sales/s{round}");
        shop.admin().put(&sale, json!({"stock": 1})).expect(201);
        let answers = race(2, |racer| {
            let api = shop.on(racer * (round % 2));
            settled(|| match racer {
                0 => api.admin().send("DELETE", &sale, ""),
                _ => api.buyer(round).post(&format!("{sale}/orders"), json!({})),
            })
        });
        match [answers[0].outcome(), answers[1].outcome()] {
            ["conflict", "created"] => orders += 1,
            ["ok", "not_found"] => {}
            _ => panic!("{answers:?}"),
        }
    }
    assert_eq!(shop.audit()["orders"], orders);
}

fn cancelling_a_sale_cancels_each_live_order_once_and_closes_it_for_good(plan: Plan) {
    let mut shop = selling(plan, json!({"stock": 9, "hold_seconds": 1}));
    let (api, admin) = (shop.on(1), shop.admin());
    let expired = buy(&api, "expired").created();
    shows(
        &admin,
        &format!("/v1/orders/{expired}"),
        json!({"status": "expired"}),
    );
    admin.patch(SALE, json!({"hold_seconds": 600})).expect(200);
    let [held, paid, redeemed] =
        ["held", "paid", "redeemed"].map(|buyer| buy(&api, buyer).created());
    for (id, action) in [
        (&paid, "confirm"),
        (&redeemed, "confirm"),
        (&redeemed, "redeem"),
    ] {
        act(&api, id, action, json!({})).expect(200);
    }
    let ticket = tickets_of(&api, &paid).remove(0);
    api.shop().post(CANCEL, json!({})).refused("forbidden", "");
    for answer in race(4, |racer| shop.on(racer).admin().post(CANCEL, json!({}))) {
        answer.expect(200);
    }
    let cancelled = json!({"status": "cancelled", "cause": "sale_cancelled"});
    assert_includes(
        admin.all("/v1/orders?sale=s", "orders"),
        json!([{"status": "expired"}, cancelled, cancelled, cancelled]),
    );
    assert_eq!(
        column(&events(&api, 11)[8..], "type"),
        json!(vec!["order.cancelled"; 3])
    );

    shop.nodes[1].restart();
    place(&api.buyer("new"), json!({})).refused("closed", "");
    act_on_ticket(&api, &ticket, "redeem", json!({})).refused("conflict", "cancelled");
    act(&api, &expired, "confirm", json!({})).refused("hold_expired", "refund");
    act(&api, &held, "confirm", json!({})).refused("conflict", "");
    assert_eq!(
        column(&events(&api, 13)[11..], "type"),
        json!(vec!["order.late_payment"; 2])
    );
    admin
        .patch(SALE, json!({"stock": 10}))
        .refused("conflict", "cancelled");
    shows(
        &api,
        SALE,
        json!({"state": "cancelled", "held": 0, "sold": 0}),
    );
    assert_includes(shop.audit(), json!({"orders": 4, "held": 0, "sold": 0}));
}

#[test]
fn no_order_that_races_a_cancellation_outlives_it() {
    let shop = selling(sqlite(), json!({"stock": 99}));
    buy(&shop.on(1), "ann").created();
    let answers = race(41, |racer| match racer {
        20 => shop.admin().post(CANCEL, json!({})),
        _ => place(&shop.on(racer).buyer(racer), json!({})),
    });
    let created = count(&answers, "created");
    assert_eq!(
        (count(&answers, "ok"), count(&answers, "closed")),
        (1, 40 - created)
    );
    assert_includes(shop.audit(), json!({"orders": created + 1, "sold": 0}));
}

fn sales_are_listed_by_state_and_orders_by_date(plan: Plan) {
    let shop = plan.nodes(1).start();
    let admin = shop.admin();
    // Each is named for the state that it will be in.
    let sales = json!({
        "not_open": {"stock": 1, "phases": [{"name": "p", "opens_at": in_seconds(3600)}]},
        "open": {"items": {"a": {"stock": 9}}},
        "paused": {"stock": 1, "paused": true},
        "all_held": {"pools": {"p": {"stock": 1}}, "items": {"a": {"pools": ["p"]}}, "hold_seconds": 600},
        "sold_out": {"items": {"a": {"stock": 9}}, "phases": [{"name": "p", "stock": 1}]},
        "closed": {"stock": 1, "closes_at": in_seconds(-60)},
        "cancelled": {"stock": 1},
        "archived": {"stock": 1, "closes_at": in_seconds(-60)}});
    for (name, sale) in sales.as_object().unwrap() {
        admin
            .put(&format!("/v1/sales/{name}"), sale.clone())
            .expect(201);
    }
    admin
        .post("/v1/sales/cancelled/cancel", json!({}))
        .expect(200);
    admin
        .post("/v1/sales/archived/archive", json!({}))
        .expect(200);
    let times = [
        ("all_held", "ann"),
        ("open", "bob"),
        ("sold_out", "cy"),
        ("open", "dee"),
    ]
    .map(|(sale, buyer)| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        let order = admin.post(&format!("/v1/sales/{sale}/orders"), json!({"buyer": buyer}));
        instant(&order.expect(201)["created_at"])
    });
    for state in sales.as_object().unwrap().keys() {
        shows_nested(
            &admin,
            &format!("/v1/sales?state={state}"),
            json!({"sales": [{"id": state, "state": state, "items": null, "pools": null, "phases": null}]}),
        );
    }
    admin
        .get("/v1/sales?state=over")
        .refused("invalid", "state");

    let buyers = |query: String| {
        let orders = admin.all(&format!("/v1/orders?limit=1&{query}"), "orders");
        let mut buyers: Vec<String> = serde_json::from_value(column(&orders, "buyer")).unwrap();
        buyers.sort();
        buyers
    };
    let [_, bob, cy, dee] = times;
    assert_eq!(buyers(format!("created_from={cy}")), ["cy", "dee"]);
    assert_eq!(buyers(format!("created_before={cy}")), ["ann", "bob"]);
    assert_eq!(
        buyers(format!("created_from={bob}&created_before={dee}")),
        ["bob", "cy"]
    );
    assert_eq!(buyers(format!("sale=open&created_from={cy}")), ["dee"]);
    assert!(buyers(format!("buyer=bob&created_from={cy}")).is_empty());
    admin
        .get("/v1/orders?created_from=yesterday")
        .refused("invalid", "created_from");
}
