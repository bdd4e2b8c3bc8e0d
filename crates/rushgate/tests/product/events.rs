//! The event feed.

use std::sync::atomic::{AtomicUsize, Ordering};

use rushgate_testkit::process::wait_for;

use crate::support::*;

on_every_store!(
    a_reader_that_follows_three_busy_nodes_sees_each_event_once_and_in_order,
    a_cursor_into_pruned_events_is_told_so
);

fn a_reader_that_follows_three_busy_nodes_sees_each_event_once_and_in_order(plan: Plan) {
    let shop = plan.nodes(3).start();
    (0..3).for_each(|sale| {
        drop(
            shop.admin()
                .put(
                    &format!("/v1/sales/s{sale}"),
                    json!({"stock": 999, "price": 1}),
                )
                .expect(201),
        )
    });
    let buyers = AtomicUsize::new(0);
    let mut seen = race(21, |racer| {
        let (mut seen, mut cursor) = (Vec::new(), String::new());
        if racer == 0 {
            while seen.len() < 400 {
                let read = || {
                    shop.on(seen.len())
                        .shop()
                        .get(&format!("/v1/events?limit=7&after={cursor}"))
                        .expect(200)
                };
                let mut page = wait_for("more events", || {
                    Some(read()).filter(|page| page["events"][0].is_object())
                });
                seen.append(page["events"].as_array_mut().unwrap());
                cursor = page["next"].as_str().unwrap().into();
            }
        }
        for _ in 0..if racer == 0 { 0 } else { 10 } {
            let buyer = buyers.fetch_add(1, Ordering::Relaxed);
            let id = shop
                .on(racer)
                .buyer(buyer)
                .post(&format!("/v1/sales/s{}/orders", buyer % 3), json!({}))
                .created();
            act(&shop.on(racer + 1), &id, "confirm", json!({})).expect(200);
        }
        seen
    });
    let seen = seen.swap_remove(0);
    assert_eq!(seen, events(&shop.on(0), 400));
    for sale in ["s0", "s1", "s2"] {
        let made: Vec<Value> = seen
            .iter()
            .map(|it| it["order"].clone())
            .filter(|it| it["sale"] == sale && it["status"] == "held")
            .collect();
        assert_eq!(
            column(&made, "id"),
            column(
                &shop
                    .admin()
                    .all(&format!("/v1/orders?sale={sale}"), "orders"),
                "id"
            )
        );
    }
}

fn a_cursor_into_pruned_events_is_told_so(plan: Plan) {
    let shop = selling(
        plan.nodes(1).flag("--event-retention=2s"),
        json!({"stock": 9}),
    );
    let read = |cursor: &Value| {
        shop.admin()
            .get(&format!("/v1/events?after={}", cursor.as_str().unwrap()))
    };
    let start = read(&json!("now")).expect(200)["next"].clone();
    buy(&shop.on(0), "ann").created();
    let end = read(&json!("now")).expect(200)["next"].clone();
    wait_for("pruning", || (read(&start).status != 200).then_some(()));
    read(&start).refused("cursor_expired", "pruned");
    read(&json!("zz")).refused("invalid", "after");
    // A reader that had read everything has lost nothing.
    wait_for("pruning", || {
        (shop.sql().run("SELECT COUNT(*) FROM rushgate_journal") == [0]).then_some(())
    });
    buy(&shop.on(0), "bob").created();
    let page = wait_for("the event", || {
        Some(read(&end).expect(200)).filter(|page| page["events"][0].is_object())
    });
    assert_eq!(page["events"][0]["order"]["buyer"], "bob");
}
