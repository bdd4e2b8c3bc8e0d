//! Entering a draw, and what it serves.

use rushgate_testkit::process::wait_for;

use crate::queues::*;
use crate::support::*;

on_every_store!(three_nodes_draw_once_in_the_order_that_the_seed_gives);

fn drawn(api: &Api) -> Vec<Value> {
    api.all(&format!("{DRAW}?limit=7"), "entries")
}

fn three_nodes_draw_once_in_the_order_that_the_seed_gives(plan: Plan) {
    let mut shop = selling_to_fast_buyers(plan.nodes(3), raffle(5));
    let commitment = text(&shop.on(1).get(SALE).expect(200)["draw"]["commitment"]);
    let ids = race(30, |buyer| {
        text(&wait_in_list(&shop.on(buyer).buyer(buyer), json!({}))["id"])
    });
    edit(&shop, json!({"draw": {"at": in_seconds(1)}}));
    let seeds = race(3, |node| text(&await_draw(&shop.on(node))["draw"]["seed"]));
    assert!(seeds.iter().all(|seed| commitment_to(seed) == commitment));

    let order = in_drawn_order(&seeds[0], ids.clone());
    let buyer_of = |id| ids.iter().position(|it| it == id).unwrap().to_string();
    let buyers: Vec<String> = order.iter().map(buyer_of).collect();
    shows(&shop.on(0), SALE, json!({"sold": 5}));
    assert_eq!(owners(&shop.on(0)), buyers[..5]);
    shop.nodes[2].restart();
    for node in 0..3 {
        assert_eq!(column(&drawn(&shop.on(node)), "id"), json!(order));
        assert_eq!(column(&entries(&shop.on(node)), "id"), json!(order));
    }

    // The rest are the waiting list.
    shows_nested(
        &shop.on(2).buyer(&buyers[6]),
        ME,
        json!({"entry": {"position": 2}}),
    );
    cancel(&shop.on(2), &text(&entries(&shop.on(2))[0]["order"]));
    assert_eq!(owners(&shop.on(1)), buyers[1..6]);
    assert_eq!(shop.audit()["orders"], 6);
    let url = shop.nodes[2].url();
    let (status, report) = shop.run(&[
        "draw",
        "verify",
        "s",
        "--url",
        &url,
        "--commitment",
        &commitment,
    ]);
    assert!(
        status == 0 && report.contains("30: 6 served, 24 waiting"),
        "{report}"
    );
}

#[test]
fn until_the_draw_the_sale_is_not_open_and_shows_no_seed_and_no_position() {
    let mut sale = raffle(9);
    sale["opens_at"] = in_seconds(60).into();
    let shop = selling_alone(sale);
    let api = shop.on(0);
    let ann = api.buyer("ann");
    enter(&ann, json!({})).refused("not_open", "");
    edit(&shop, json!({"opens_at": in_seconds(-1)}));
    let entry = wait_in_list(&ann, json!({}));
    assert_eq!(entry.get("position"), Some(&Value::Null));
    assert_eq!(enter(&ann, json!({})).expect(200), entry);
    assert_includes(
        ann.get(ME).expect(200),
        json!({"state": "not_open", "entry": entry}),
    );
    buy(&api, "bob").refused("not_open", "");
    api.shop()
        .post(ORDERS, json!({"buyer": "bob"}))
        .refused("not_open", "");

    line_up(&api, &["b", "c", "d", "e", "f", "g", "h", "i"]);
    let listed = entries(&api);
    assert_eq!(
        column(&listed, "buyer"),
        json!(["ann", "b", "c", "d", "e", "f", "g", "h", "i"])
    );
    assert!(listed.iter().all(|entry| entry["position"].is_null()));
    let mut seen = String::new();
    for caller in [api.clone(), api.admin()] {
        caller.get(DRAW).refused("not_open", "");
        seen += &caller.get(SALE).expect(200).to_string();
    }
    seen += &api.admin().get("/v1/sales").expect(200).to_string();
    let draw = draw_now(&shop)["draw"].take();
    assert!(seen.contains(&text(&draw["commitment"])) && !seen.contains(&text(&draw["seed"])));
}

#[test]
fn the_draw_takes_place_unasked_although_the_node_that_made_the_sale_is_dead() {
    let mut shop = selling_to_fast_buyers(sqlite(), raffle(2));
    line_up(&shop.on(0), &["ann", "bob", "cy"]);
    let sale = edit(&shop, json!({"draw": {"at": in_seconds(2)}}));
    shop.nodes.remove(0).process.kill();
    let mut sql = shop.sql();
    wait_for("the winners' orders", || {
        (sql.run("SELECT COUNT(*) FROM rushgate_orders") == [2]).then_some(())
    });
    for order in shop.admin().all("/v1/orders?sale=s", "orders") {
        assert!(instant(&order["created_at"]) >= instant(&sale["draw"]["at"]));
    }
    assert_clean(&shop);
}

#[test]
fn a_draw_that_no_node_was_running_for_takes_place_when_one_starts() {
    let mut shop = selling_alone(raffle(1));
    line_up(&shop.on(0), &["ann", "bob"]);
    let at = instant(&edit(&shop, json!({"draw": {"at": in_seconds(1)}}))["draw"]["at"]);
    shop.nodes[0].process.kill();
    wait_for("the time of the draw", || {
        (jiff::Timestamp::now() > at).then_some(())
    });
    shop.nodes[0].restart();
    let mut sql = shop.sql();
    wait_for("the winner's order", || {
        (sql.run("SELECT COUNT(*) FROM rushgate_orders") == [1]).then_some(())
    });
    assert_clean(&shop);
}

#[test]
fn every_entry_that_was_answered_takes_part_also_if_it_raced_the_draw() {
    let shop = selling_to_fast_buyers(sqlite(), raffle(3));
    line_up(&shop.on(0), &["early"]);
    edit(&shop, json!({"draw": {"at": in_seconds(1)}}));
    let answered = race(4, |racer| {
        let mut ids = Vec::new();
        wait_for("the draw to close the list", || {
            let answer = enter(
                &shop.on(racer).buyer(format!("{racer} {}", ids.len())),
                json!({}),
            );
            if answer.outcome() == "closed" {
                return Some(());
            }
            ids.push(answer.created());
            None
        });
        ids
    })
    .concat();
    await_draw(&shop.on(0));
    let ids: Vec<String> = drawn(&shop.on(0))
        .iter()
        .map(|entry| text(&entry["id"]))
        .collect();
    assert_eq!(ids.len(), answered.len() + 1);
    assert!(answered.iter().all(|id| ids.contains(id)));
    assert_clean(&shop);
}

#[test]
fn an_outsider_who_orders_at_the_moment_of_the_draw_gets_no_winners_unit() {
    let shop = selling_to_fast_buyers(sqlite(), raffle(2));
    line_up(&shop.on(0), &["ann", "bob", "cy"]);
    edit(&shop, json!({"draw": {"at": in_seconds(1)}}));
    race(6, |racer| {
        let outsider = shop.on(racer).buyer(racer);
        let answer = wait_for("the sale to open", || {
            Some(place(&outsider, json!({}))).filter(|answer| answer.outcome() != "not_open")
        });
        answer.refused("sold_out", "");
    });
    assert_clean(&shop);
}

#[test]
fn units_that_no_entry_takes_go_on_open_sale_and_a_withdrawn_entry_wins_nothing() {
    let shop = selling_alone(raffle(2));
    let api = shop.on(0);
    line_up(&api, &["ann", "bob"]);
    api.buyer("ann").send("DELETE", ENTRIES, "").expect(204);
    draw_now(&shop);
    enter(&api.buyer("late"), json!({})).refused("closed", "");
    place(&api.buyer("late"), json!({})).created();
    assert_eq!(owners(&api), ["bob", "late"]);
    assert_clean(&shop);
}

#[test]
fn with_a_waiting_list_a_late_entry_queues_behind_the_draw_and_is_no_part_of_it() {
    let shop = selling_alone(raffle(1));
    let api = shop.on(0);
    edit(&shop, json!({"waiting_list": true}));
    line_up(&api, &["ann", "bob", "cy"]);
    draw_now(&shop);
    shows(&api, SALE, json!({"sold": 1}));
    assert_eq!(wait_in_list(&api.buyer("late"), json!({}))["position"], 3);
    edit(&shop, json!({"stock": 3}));
    let listed = shows_statuses(&api, ENTRIES, &["served", "served", "served", "waiting"]);
    assert_eq!(listed[3]["buyer"], "late");
    assert_eq!(api.get(DRAW).expect(200)["count"], 3);
    assert_eq!(column(&drawn(&api), "id"), column(&listed[..3], "id"));
    assert_clean(&shop);
}

#[test]
fn a_buyer_may_enter_for_a_later_phase_and_is_served_when_it_opens() {
    let phases = |opens_at: String| {
        json!([
        {"name": "gold", "requires": {"claims": {"tier": "gold"}}},
        {"name": "silver", "opens_at": opens_at, "requires": {"claims": {"tier": "silver"}}}])
    };
    let mut sale = raffle(9);
    sale["phases"] = phases(in_seconds(7200));
    let shop = selling_alone(sale);
    let api = shop.on(0);
    enter(&api.buyer("nobody"), json!({})).refused("not_eligible", "");
    for tier in ["silver", "gold"] {
        wait_in_list(&with_claims(&api, tier, json!({"tier": tier})), json!({}));
    }
    draw_now(&shop);
    await_owners(&api, &["gold"]);
    let groups = column(&drawn(&api), "group");
    assert_ne!(groups[0], groups[1]);
    edit(&shop, json!({"phases": phases(in_seconds(-1))}));
    assert_eq!(owners(&api), ["gold", "silver"]);
    assert_clean(&shop);
}

#[test]
fn the_public_result_groups_equal_requests_marks_other_orders_and_names_no_buyer() {
    let shop = selling_alone(json!({"draw": {"at": in_seconds(3600)},
        "items": {"red": {"stock": 0}, "blue": {"stock": 2}}}));
    let api = shop.on(0);
    let ids = [
        ("secret-ann", "red"),
        ("secret-bob", "red"),
        ("secret-cy", "blue"),
    ]
    .map(|(buyer, item)| {
        let body = json!({"lines": [{"item": item}], "metadata": {"note": "secret-"}});
        wait_in_list(&api.buyer(buyer), body)["id"].take()
    });
    let draw = draw_now(&shop)["draw"].take();
    shows(&api, SALE, json!({"sold": 1}));
    buy_lines(&api, "secret-ann", &[("blue", 1)]).created();

    let result = api.get(DRAW).expect(200);
    assert!(!result.to_string().contains("secret-"), "{result}");
    assert_includes(
        result,
        json!({"commitment": draw["commitment"], "seed": draw["seed"], "count": 3, "next": null}),
    );
    let listed = drawn(&api);
    let [ann, bob, cy] = ids.map(|id| {
        listed
            .iter()
            .find(|entry| entry["id"] == id)
            .unwrap()
            .clone()
    });
    assert!(ann["group"] == bob["group"] && bob["group"] != cy["group"]);
    assert_includes(ann, json!({"status": "waiting", "has_other_orders": true}));
    assert_includes(
        bob,
        json!({"has_other_orders": false, "lines": [{"item": "red", "quantity": 1}]}),
    );
    assert_includes(cy, json!({"status": "served", "has_other_orders": false}));

    edit(&shop, json!({"closes_at": in_seconds(0)}));
    shop.admin()
        .post("/v1/sales/s/archive", json!({}))
        .expect(200);
    shows(&api, DRAW, json!({"code": "closed"}));
    assert_clean(&shop);
}
