//! Itineraries and exchanges that lose the reply to their commit.

use crate::support::*;
use crate::travel::*;

on_mariadb_and_postgres!(an_itinerary_or_an_exchange_whose_commit_is_unanswered_happens_once);

fn an_itinerary_or_an_exchange_whose_commit_is_unanswered_happens_once(plan: Plan) {
    let shop = out_and_back(plan.nodes(1).breakable(), "AB", json!({}));
    let (proxy, api) = (shop.proxy.as_ref().unwrap(), shop.on(0));
    let commit = "INSERT INTO rushgate_orders";
    let body = json!({"trips": round_trip(&["p"])});
    proxy.lose_reply_to(commit);
    let booked = api.buyer("ann").post(ITINERARIES, body.clone()).expect(201);
    proxy.lose_reply_to(commit);
    act(
        &api,
        &order_ids(&booked)[0],
        "exchange",
        json!({"run": NEXT_DATE}),
    )
    .created();
    assert_eq!(proxy.faults(), 2);
    assert_includes(shop.audit(), json!({"orders": 3, "sold": 2}));

    let bob = api.buyer("bob").key("k");
    proxy.cut_at_reply_to(commit);
    bob.post(ITINERARIES, body.clone())
        .refused("outcome_unknown", "");
    proxy.heal();
    settled(|| bob.post(ITINERARIES, body.clone())).expect(200);
    assert_includes(shop.audit(), json!({"orders": 5, "sold": 4}));
}
