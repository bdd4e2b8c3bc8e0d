//! A second payment for one order, and the `metadata` of sales and orders.

use std::sync::mpsc;
use std::time::Duration;

use crate::support::*;

on_every_store!(
    a_second_payment_is_recorded_once_and_the_shop_is_told_to_refund_it,
    erasure_removes_the_metadata_of_that_buyers_orders,
);

/// A webhook for events of one type, and what it receives.
fn webhook(admin: &Api, event_type: &str) -> (Mock, mpsc::Receiver<Value>) {
    let (sender, received) = mpsc::channel();
    let receive = async move |body: String| drop(sender.send(serde_json::from_str(&body).unwrap()));
    let mock = Mock::start(axum::Router::new().fallback(receive));
    admin
        .put(
            "/v1/webhooks/w",
            json!({"url": mock.url, "types": [event_type]}),
        )
        .expect(201);
    (mock, received)
}

fn next_delivery(received: &mpsc::Receiver<Value>) -> Value {
    received.recv_timeout(Duration::from_secs(120)).unwrap()
}

/// An object with this many levels.
fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!({"a": inner}))
}

/// An object of this many bytes.
fn sized(bytes: usize) -> Value {
    json!({"a": "x".repeat(bytes - r#"{"a":""}"#.len())})
}

fn a_second_payment_is_recorded_once_and_the_shop_is_told_to_refund_it(plan: Plan) {
    let shop = selling(plan, json!({"stock": 1, "price": 100}));
    let id = buy(&shop.on(0), "ann").created();
    let pay = |node: usize, reference: &str| {
        act(
            &shop.on(node),
            &id,
            "confirm",
            json!({"reference": reference}),
        )
    };
    let references = ["card", "wallet"];
    let answers = race(8, |racer| pay(racer, references[racer / 4]));
    let winner = usize::from(answers[0].status != 200);
    let (first, second) = (references[winner], references[1 - winner]);
    assert_eq!((count(&answers, "ok"), count(&answers, "conflict")), (4, 4));
    act(&shop.on(0), &id, "redeem", json!({})).expect(200);
    for reference in ["cash", second, "cash"] {
        pay(1, reference).refused("conflict", "refund");
    }
    assert_includes(
        pay(0, first).expect(200),
        json!({"status": "redeemed", "reference": first, "duplicate_references": [second, "cash"]}),
    );
    assert_includes(
        events(&shop.on(1), 5),
        json!([{"type": "order.held"}, {"type": "order.confirmed"},
            {"type": "order.duplicate_payment", "reference": second, "order": {"status": "confirmed", "reference": first}},
            {"type": "order.redeemed"}, {"type": "order.duplicate_payment", "reference": "cash"}]),
    );
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
fn a_second_payment_for_a_refunded_order_reaches_a_webhook() {
    let shop = selling_alone(json!({"stock": 1, "price": 100}));
    let api = shop.on(0);
    let (_mock, received) = webhook(&shop.admin(), "order.duplicate_payment");
    let id = buy(&api, "ann").created();
    act(&api, &id, "confirm", json!({"reference": "card"})).expect(200);
    act(&api, &id, "refund", json!({})).expect(200);
    act(&api, &id, "confirm", json!({"reference": "wallet"})).refused("conflict", "");
    assert_includes(
        next_delivery(&received),
        json!({"reference": "wallet", "order": {"id": id, "status": "cancelled", "reference": "card"}}),
    );
}

#[test]
fn metadata_comes_back_in_orders_events_webhooks_and_exports() {
    let of_sale = json!({"campaign": "spring", "shop": {"id": 7}});
    let of_order =
        json!({"cart": "c-1", "note": "\"界\",\n\u{0}", "gifts": [1, null, 2.5], "empty": null});
    let shop = selling_alone(json!({"stock": 9, "metadata": of_sale}));
    let api = shop.on(0);
    let (_mock, received) = webhook(&shop.admin(), "order.confirmed");
    assert_eq!(api.get(SALE).expect(200)["metadata"], of_sale);
    let order = place(&api.buyer("ann"), json!({"metadata": of_order})).expect(201);
    assert_eq!(order["metadata"], of_order);
    for event in [next_delivery(&received), events(&api, 1).remove(0)] {
        assert_eq!(event["order"]["metadata"], of_order);
        assert_eq!(event["sale_metadata"], of_sale);
    }

    // The sale's is its current one, and a patch merges it.
    let patch = json!({"metadata": {"campaign": "summer"}});
    shop.admin().patch(SALE, patch).expect(200);
    let current = json!({"campaign": "summer", "shop": {"id": 7}});
    assert_eq!(events(&api, 1)[0]["sale_metadata"], current);
    buy(&api, "bob").created();
    let rows = exported(&api, "sale=s");
    let parsed = |cell: &Value| serde_json::from_str::<Value>(cell.as_str().unwrap()).unwrap();
    assert_eq!(parsed(&rows[0]["metadata"]), of_order);
    assert_eq!(rows[1]["metadata"], "");
    assert_eq!(parsed(&rows[1]["sale_metadata"]), current);
    assert_eq!(
        api.shop()
            .get("/v1/export?sale=s")
            .text
            .lines()
            .next()
            .unwrap(),
        "\u{feff}id,buyer,status,quantity,price,total,currency,reference,created_at,expires_at,item,phase,metadata,sale_metadata"
    );
}

#[test]
fn metadata_is_an_object_of_up_to_4096_bytes_and_eight_levels() {
    let shop = selling_alone(json!({"stock": 9, "per_buyer": 9}));
    let (ann, admin) = (shop.on(0).buyer("ann"), shop.admin());
    for bad in [sized(4097), nested(9), json!([1]), json!("text")] {
        let body = json!({"metadata": bad});
        ann.post(ORDERS, body.clone())
            .refused("invalid", "metadata");
        admin.patch(SALE, body).refused("invalid", "metadata");
    }
    for good in [sized(4096), nested(8)] {
        let body = json!({"metadata": good});
        assert_eq!(ann.post(ORDERS, body.clone()).expect(201)["metadata"], good);
        assert_eq!(admin.patch(SALE, body).expect(200)["metadata"], good);
    }
    // Two patches that each fit cannot add up to more than the limit.
    admin
        .patch(SALE, json!({"metadata": sized(4000)}))
        .expect(200);
    admin
        .patch(SALE, json!({"metadata": {"b": "x".repeat(200)}}))
        .refused("invalid", "metadata");
}

#[test]
fn a_key_does_not_repeat_an_order_with_other_metadata() {
    let shop = selling_alone(json!({"stock": 9}));
    let ann = shop.on(0).buyer("ann").key("k");
    let id = ann
        .send("POST", ORDERS, r#"{"metadata": {"a": 1, "b": 2}}"#)
        .created();
    let repeat = ann.send("POST", ORDERS, r#"{"metadata":{"b":2,"a":1}}"#);
    assert_eq!(repeat.expect(200)["id"], id);
    ann.post(ORDERS, json!({"metadata": {"a": 2}}))
        .refused("key_reused", "different");
}

fn erasure_removes_the_metadata_of_that_buyers_orders(plan: Plan) {
    let shop = selling(plan, json!({"stock": 9, "hold_seconds": 600}));
    let (api, admin) = (shop.on(1), shop.admin());
    let [ann, _] = ["ann", "bob"].map(|buyer| {
        let metadata = json!({"address": format!("street-of-{buyer}")});
        let id = place(&api.buyer(buyer), json!({"metadata": metadata})).created();
        act(&api, &id, "confirm", json!({})).expect(200);
        id
    });
    admin
        .patch(SALE, json!({"closes_at": in_seconds(-1)}))
        .expect(200);
    let mentions = |buyer: &str| {
        let places = [
            events(&api, 4),
            admin.all("/v1/orders?sale=s", "orders"),
            exported(&api, "sale=s"),
        ];
        places.map(|place| {
            json!(place)
                .to_string()
                .matches(&format!("street-of-{buyer}"))
                .count()
        })
    };
    assert_eq!(mentions("ann"), [2, 1, 1]);
    admin
        .post("/v1/erasures", json!({"buyer": "ann"}))
        .expect(200);
    // A later change, on a node that had the order in memory, must not write it back.
    assert!(act(&api, &ann, "redeem", json!({})).expect(200)["metadata"].is_null());
    events(&api, 5);
    assert_eq!((mentions("ann"), mentions("bob")), ([0, 0, 0], [2, 1, 1]));
    assert_eq!(shop.audit()["sold"], 2);
}
