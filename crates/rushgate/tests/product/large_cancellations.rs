//! Cancelling a sale whose orders take several transactions.

use rushgate_testkit::process::wait_for;

use crate::sale_endings::CANCEL;
use crate::support::*;

on_mariadb_and_postgres!(another_node_finishes_a_cancellation_whose_node_was_killed);

/// More orders than one transaction cancels.
const MANY: usize = 4200;

fn with_many_orders(plan: Plan) -> Shop {
    let shop = selling(plan.nodes(1), json!({"stock": 9999}));
    race(60, |racer| {
        for buyer in (racer..MANY).step_by(60) {
            place(&shop.admin(), json!({"buyer": buyer.to_string()})).created();
        }
    });
    shop
}

#[track_caller]
fn assert_each_of_many_has_one_cancellation(api: &Api) {
    let events = events(api, 2 * MANY);
    assert_eq!(events.len(), 2 * MANY);
    let mut ids = std::collections::HashSet::new();
    for event in &events[MANY..] {
        assert_includes(
            event.clone(),
            json!({"type": "order.cancelled", "order": {"cause": "sale_cancelled"}}),
        );
        assert!(ids.insert(event["order"]["id"].to_string()), "{event}");
    }
}

#[test]
fn the_answer_to_a_cancellation_comes_once_thousands_of_orders_are_cancelled() {
    let shop = with_many_orders(sqlite());
    shop.admin().post(CANCEL, json!({})).expect(200);
    let cancelled = "SELECT COUNT(*) FROM rushgate_orders WHERE status = 'cancelled'";
    assert_eq!(shop.sql().run(cancelled), [MANY as i64]);
    assert_each_of_many_has_one_cancellation(&shop.on(0));
    assert_eq!(shop.audit()["sold"], 0);
}

fn another_node_finishes_a_cancellation_whose_node_was_killed(plan: Plan) {
    let mut shop = with_many_orders(plan);
    let (admin, mut blocker, mut sql) = (shop.admin(), shop.sql(), shop.sql());
    let inventory = sql.run("SELECT id FROM rushgate_inventories")[0];
    let mut cancelled =
        || sql.run("SELECT COUNT(*) FROM rushgate_orders WHERE status = 'cancelled'")[0];
    // The lock on the last order keeps the node from finishing before it is killed.
    blocker.run("BEGIN");
    blocker.run(&format!(
        "SELECT inventory FROM rushgate_orders WHERE inventory = {inventory} AND serial = {MANY} FOR UPDATE"
    ));
    std::thread::scope(|scope| {
        let caller = scope.spawn(|| admin.post(CANCEL, json!({})));
        wait_for("the first cancellations", || {
            (cancelled() > 0).then_some(())
        });
        shop.nodes[0].process.kill();
        assert_ne!(caller.join().unwrap().status, 200);
    });
    assert!(cancelled() < MANY as i64);
    shop.audit();
    blocker.run("ROLLBACK");

    // Nobody asks the new node about the sale.
    let url = shop.url.clone();
    let api = add_node(&mut shop, url);
    wait_for("the other cancellations", || {
        (cancelled() == MANY as i64).then_some(())
    });
    assert_each_of_many_has_one_cancellation(&api);
    assert_eq!(shop.audit()["sold"], 0);
}
