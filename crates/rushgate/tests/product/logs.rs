//! What a node's log must never hold, at its most talkative.

use rushgate_testkit::node::{ADMIN_KEY, JWT_SECRET, SHOP_KEY};
use rushgate_trial::api::token;

use crate::support::*;
use crate::trains::{SEATS, running, train, trip};

on_every_store!(no_secret_buyer_or_passenger_reaches_the_log);

fn no_secret_buyer_or_passenger_reaches_the_log(plan: Plan) {
    let mut shop = running(plan.nodes(1).flag("--log=trace"), train());
    let order = |passenger| {
        shop.on(0)
            .buyer("private-buyer")
            .post(SEATS, trip("A", "B", &[passenger]))
    };
    let first = order("private-passenger");
    let (answer, id) = (first.text.clone(), first.created());
    order("private-passenger").refused("conflict", "");
    let receiver = Mock::start(axum::Router::new());
    let hook = shop
        .admin()
        .put("/v1/webhooks/w", json!({"url": receiver.url}))
        .expect(201);

    // A parser quotes what it cannot read, and MySQL the key that it refuses.
    let mut sql = shop.sql();
    sql.run(r#"UPDATE rushgate_orders SET details = '{"tickets":["private-passenger"]}'"#);
    act(&shop.on(0), &id, "cancel", json!({})).refused("unavailable", "");
    shop.admin()
        .get(&format!("/v1/orders/{id}"))
        .refused("unavailable", "");
    sql.run("CREATE UNIQUE INDEX one_each ON rushgate_orders (buyer)");
    order("private-companion").refused("unavailable", "");
    assert_eq!(shop.nodes[0].process.terminate(), 0);

    let secrets = [
        "private-",
        &hex::encode("private-"),
        ADMIN_KEY,
        SHOP_KEY,
        JWT_SECRET,
        &token("private-buyer"),
        hook["secrets"][0].as_str().unwrap(),
    ];
    let leak = |text: &str| secrets.into_iter().find(|secret| text.contains(secret));
    let log = shop.nodes[0].process.output();
    assert_eq!(leak(&log), None, "{log}");
    assert!(
        log.lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok()),
        "{log}"
    );
    // The controls: the search finds what is there, and the log does speak of both failures, in detail.
    assert_eq!(leak(&answer), Some("private-"));
    for words in [
        "cannot be read",
        "refused a statement",
        r#""level":"DEBUG""#,
    ] {
        assert!(log.contains(words), "no {words} in {log}");
    }
}
