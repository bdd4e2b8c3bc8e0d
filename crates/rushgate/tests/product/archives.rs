//! Archiving a sale that is over.

use rushgate_testkit::node::Node;
use rushgate_testkit::process::wait_for;

use crate::support::*;

on_every_store!(an_archived_sale_loses_its_change_records_and_keeps_its_orders);

const ARCHIVE: &str = "/v1/sales/s/archive";

fn close(shop: &Shop) {
    shop.admin()
        .patch(SALE, json!({"closes_at": in_seconds(-1)}))
        .expect(200);
}

#[test]
fn only_a_finished_sale_without_holds_is_archived_and_then_it_cannot_change() {
    let shop = selling_alone(crate::items::concert());
    let (api, admin) = (shop.on(0), shop.admin());
    admin.post(ARCHIVE, json!({})).refused("conflict", "");
    let id = buy_lines(&api, "ann", &[("vip", 1)]).created();
    close(&shop);
    admin.post(ARCHIVE, json!({})).refused("conflict", "hold");
    act(&api, &id, "confirm", json!({})).expect(200);
    api.shop().post(ARCHIVE, json!({})).refused("forbidden", "");
    for _ in 0..2 {
        admin.post(ARCHIVE, json!({})).expect(200);
    }
    shows(&api, SALE, json!({"state": "archived", "sold": 1}));
    admin
        .patch(SALE, json!({"closes_at": null}))
        .refused("conflict", "archived");
    admin.send("DELETE", SALE, "").refused("conflict", "");

    admin.put("/v1/sales/off", json!({"stock": 1})).expect(201);
    for action in ["cancel", "archive"] {
        admin
            .post(&format!("/v1/sales/off/{action}"), json!({}))
            .expect(200);
    }
    shows(&api, "/v1/sales/off", json!({"state": "archived"}));
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
fn an_archived_sale_forgets_its_keys_revives_nothing_and_keeps_its_events() {
    let mut shop = selling(sqlite(), json!({"stock": 9, "hold_seconds": 1}));
    let admin = shop.admin();
    let lapsed = buy(&shop.on(1), "bob").created();
    shows(
        &admin,
        &format!("/v1/orders/{lapsed}"),
        json!({"status": "expired"}),
    );
    admin.patch(SALE, json!({"hold_seconds": 0})).expect(200);
    buy(&shop.on(1).key("k"), "ann").created();
    close(&shop);
    // The control: a sale that is only closed still knows the key.
    buy(&shop.on(1).key("k"), "ann").expect(200);
    let before = events(&admin, 3);
    admin.post(ARCHIVE, json!({})).expect(200);
    shop.nodes[0].restart();
    for node in 0..2 {
        let api = shop.on(node);
        shows(&api, SALE, json!({"state": "archived", "sold": 1}));
        assert_eq!(events(&api, 3), before);
        buy(&api.key("k"), "ann").refused("closed", "");
    }
    act(&shop.on(1), &lapsed, "confirm", json!({})).refused("hold_expired", "refund");
    assert_eq!(events(&admin, 4)[3]["type"], "order.late_payment");
    assert_eq!(shop.audit()["sold"], 1);
}

fn an_archived_sale_loses_its_change_records_and_keeps_its_orders(plan: Plan) {
    let mut shop = selling(
        plan,
        json!({"per_buyer": 3, "pools": {"all": {"stock": 9}}, "phases": [{"name": "p", "stock": 9}],
            "items": {"coffee": {"codes": true, "pools": ["all"]}, "mug": {"pools": ["all"]}}}),
    );
    let (admin, mut sql) = (shop.admin(), shop.sql());
    let inventory = sql.run("SELECT id FROM rushgate_inventories")[0];
    admin
        .post(
            "/v1/sales/s/items/coffee/codes",
            json!({"codes": ["first", "second"]}),
        )
        .expect(200);
    let ann = buy_lines(&shop.on(1), "ann", &[("coffee", 2), ("mug", 1)]).created();
    let bob = buy_lines(&shop.on(0), "bob", &[("mug", 2)]).created();
    admin.put("/v1/sales/live", json!({"stock": 9})).expect(201);
    let live = |api: &Api| {
        api.buyer("ann")
            .key(rand::random::<u64>())
            .post("/v1/sales/live/orders", json!({}))
    };
    live(&admin).created();
    // Node 1 learns of the archiving only after the records that tell of it are gone.
    shop.nodes[1].process.freeze();
    close(&shop);
    let version = sql.run(&format!(
        "SELECT version FROM rushgate_inventories WHERE id = {inventory}"
    ))[0];
    admin.post(ARCHIVE, json!({})).expect(200);

    let old_records = format!(
        "SELECT COUNT(*) FROM rushgate_changes WHERE inventory = {inventory} AND version <= {version}"
    );
    assert_eq!(sql.run(&old_records), [version]);
    let mut forgetful = shop.serve();
    forgetful.arg("--event-retention=1s");
    let forgetful = Node::start(forgetful);
    wait_for("pruning", || (sql.run(&old_records) == [0]).then_some(()));
    drop(forgetful);
    shop.nodes[1].process.thaw();
    shop.nodes[0].restart();

    for node in 0..2 {
        shows_nested(
            &shop.on(node),
            SALE,
            json!({"state": "archived", "sold": 5, "items": {"coffee": {"sold": 2}}, "pools": {"all": {"sold": 5}}, "phases": [{"sold": 5}]}),
        );
    }
    // The control: a sale that is not archived has kept the records of its buyers.
    settled(|| live(&admin)).refused("limit_reached", "");
    let start = admin.get("/v1/events?after=now").expect(200)["next"].take();
    let tickets = tickets_of(&shop.on(1), &ann);
    assert_eq!(
        column(&tickets, "voucher_code"),
        json!(["first", "second", null])
    );
    settled(|| act_on_ticket(&shop.on(1), &tickets[0], "redeem", json!({}))).expect(200);
    act_on_ticket(&admin, &tickets[2], "refund", json!({})).expect(200);
    act(&admin, &bob, "refund", json!({})).expect(200);
    let feed = format!("/v1/events?after={}", start.as_str().unwrap());
    let page = wait_for("the events", || {
        Some(admin.get(&feed).expect(200))
            .filter(|page| page.to_string().contains("order.cancelled"))
    });
    assert!(page.to_string().contains("order.ticket_redeemed"), "{page}");
    assert_eq!(
        admin
            .post("/v1/erasures", json!({"buyer": "bob"}))
            .expect(200)["erased"],
        1
    );
    let rows = exported(&admin, "sale=s");
    assert_eq!(column(&rows, "item"), json!(["coffee", "mug", "mug"]));
    assert_ne!(rows[2]["buyer"], "bob");
    shows_nested(
        &shop.on(1),
        SALE,
        json!({"sold": 2, "pools": {"all": {"sold": 2}}}),
    );
    assert_includes(shop.audit(), json!({"orders": 3, "sold": 3}));
}

#[test]
fn a_new_node_skips_a_pruned_history_that_is_longer_than_one_read() {
    let mut shop = selling(
        sqlite().nodes(1).flag("--event-retention=1s"),
        json!({"stock": 1, "closes_at": "2020-01-01T00:00:00Z"}),
    );
    let admin = shop.admin();
    for edit in 0..2100 {
        admin
            .patch(SALE, json!({"title": edit.to_string()}))
            .expect(200);
    }
    admin.post("/v1/sales/s/archive", json!({})).expect(200);
    rushgate_testkit::process::wait_for("the changes to be pruned", || {
        (shop.sql().run("SELECT COUNT(*) FROM rushgate_changes") == [1]).then_some(())
    });
    shop.nodes[0].restart();
    assert_includes(
        shop.on(0).get(SALE).expect(200),
        json!({"state": "archived", "title": "2099"}),
    );
}
