//! One busy sale on one node, whose large batches are written without a read, and what can go wrong.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use rushgate_testkit::process::wait_for;

use crate::support::*;

on_servers!(large_batches_survive_lost_replies_a_rival_and_a_crash);

/// Stops the crowd, also if the test fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn large_batches_survive_lost_replies_a_rival_and_a_crash(plan: Plan) {
    // Without Redis, each node believes that it has the lease.
    let plan = plan.topology(Topology::NoRedis).breakable();
    let mut shop = selling(
        plan,
        json!({"stock": 1_000_000, "per_buyer": 9, "hold_seconds": 3600}),
    );
    let (api, rival, proxy) = (shop.on(0), shop.on(1), shop.proxy.as_ref().unwrap());
    let available = || api.admin().get("/v1/sales").body["sales"][0]["available"].as_u64();
    let await_sales = || {
        let before = wait_for("the database", available);
        wait_for("more orders", || {
            available().filter(|left| left + 300 < before)
        });
    };
    proxy.delay_replies(Duration::from_millis(10));
    let (stop, buyers) = (AtomicBool::new(false), AtomicUsize::new(0));
    // Each buyer asks once and without a key, so a batch that was decided twice would show.
    let client = |_| {
        let mut told = Vec::new();
        while !stop.load(Relaxed) {
            let buyer = buyers.fetch_add(1, Relaxed);
            let mut answer = api.shop().post(ORDERS, json!({"buyer": buyer.to_string()}));
            if let Some(id) = answer.body["id"].as_str().filter(|_| buyer % 4 == 0) {
                answer.body = settled(|| act(&api, id, "confirm", json!({}))).expect(200);
            } else if answer.is_passing() {
                std::thread::sleep(Duration::from_millis(200));
            }
            told.push((buyer, answer));
        }
        told
    };
    let told = std::thread::scope(|scope| {
        let (crowd, stop_crowd) = (scope.spawn(|| race(100, client)), StopOnDrop(&stop));
        for (faults, statement) in (1..).zip(["INSERT INTO rushgate_changes"; 3]) {
            await_sales();
            proxy.lose_reply_to(statement);
            wait_for("the reply to be lost", || {
                (proxy.faults() == faults).then_some(())
            });
        }
        await_sales();
        settled(|| buy(&rival.key("k"), "rival")).created();
        await_sales();
        shop.server.as_mut().unwrap().crash();
        shop.server.as_mut().unwrap().restart();
        await_sales();
        drop(stop_crowd);
        crowd.join().unwrap()
    });
    let stored = api.admin().all("/v1/orders?limit=1000", "orders");
    let told: Vec<_> = told.into_iter().flatten().collect();
    assert_eq!(discord(&told, &stored), None);
    // The controls: orders that are lost, or one that is doubled, are noticed.
    assert!(discord(&told, &stored[..stored.len() / 2]).is_some());
    assert!(discord(&told, &[&stored[..], &stored[..1]].concat()).is_some());
    assert_eq!(shop.audit()["orders"], stored.len());
}

/// The first answer that the stored orders do not bear out.
fn discord(told: &[(usize, Answer)], stored: &[Value]) -> Option<String> {
    let by_buyer: std::collections::HashMap<_, _> = stored
        .iter()
        .map(|it| (it["buyer"].as_str().unwrap(), it))
        .collect();
    if by_buyer.len() < stored.len() {
        return Some("a buyer who asked once has two orders".into());
    }
    told.iter().find_map(|(buyer, answer)| {
        let order = by_buyer.get(&*buyer.to_string());
        let is_true = match answer.outcome() {
            "created" => order.is_some_and(|order| {
                ["id", "status"]
                    .iter()
                    .all(|it| order[it] == answer.body[it])
            }),
            "unavailable" => order.is_none(),
            outcome => outcome == "outcome_unknown",
        };
        (!is_true).then(|| format!("{buyer} was told {}, and has {order:?}", answer.text))
    })
}
