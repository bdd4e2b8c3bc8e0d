//! A row that is wrong stops only its own inventory, and nothing wrong is stored because of it.

use rushgate_testkit::process::wait_for;

use crate::support::*;

const OTHER_ORDERS: &str = "/v1/sales/other/orders";

/// One node that has read nothing since `damage` was done. Ann has a held order in the sale.
fn damaged(damage: &str) -> (Shop, String) {
    let mut shop = selling(sqlite().nodes(1), json!({"stock": 9, "hold_seconds": 600}));
    let id = buy(&shop.on(0), "ann").created();
    shop.sql().run(damage);
    shop.admin()
        .put("/v1/sales/other", json!({"stock": 99}))
        .expect(201);
    shop.nodes[0].restart();
    (shop, id)
}

fn wait_for_log(shop: &Shop, words: &str) {
    wait_for(words, || {
        shop.nodes[0].process.output().contains(words).then_some(())
    });
}

#[test]
fn a_decision_that_breaks_an_invariant_is_not_stored_and_stops_nothing_else() {
    // Cancelling it would give back a sold unit, and the sale has sold none.
    let (shop, id) = damaged("UPDATE rushgate_orders SET status = 'confirmed'");
    act(&shop.on(0), &id, "cancel", json!({})).refused("unavailable", "nothing was changed");
    wait_for_log(&shop, "a bug stopped a batch");
    assert_eq!(
        shop.sql()
            .run("SELECT COUNT(*) FROM rushgate_orders WHERE status = 'cancelled'"),
        [0]
    );
    buy(&shop.on(0), "bob").created();
}

#[test]
fn a_history_that_cannot_be_read_stops_only_its_own_sale() {
    for (damage, cause) in [
        ("effects = x'ff'", "could not read an inventory"),
        ("format = 99", "format 99"),
    ] {
        let (shop, _) = damaged(&format!("UPDATE rushgate_changes SET {damage}"));
        let answers = race(16, |racer| {
            shop.on(0)
                .buyer(racer)
                .post([ORDERS, OTHER_ORDERS][racer % 2], json!({}))
        });
        assert_eq!(
            (count(&answers, "created"), count(&answers, "unavailable")),
            (8, 8)
        );
        wait_for_log(&shop, cause);
    }
}
