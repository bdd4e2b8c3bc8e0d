//! Tickets: reading them, scanning them, undoing a scan, and their validity.

use std::collections::HashSet;

use crate::support::*;

on_mariadb_and_postgres!(scans_that_race_on_three_nodes_redeem_each_ticket_once);

/// A sale in which Ann has paid for two VIP tickets and a parking pass.
pub fn three_tickets(plan: Plan) -> (Shop, String, Vec<Value>) {
    let shop = selling(plan, crate::items::concert());
    let id = buy_lines(&shop.on(0), "ann", &[("vip", 2), ("parking", 1)]).created();
    act(&shop.on(0), &id, "confirm", json!({})).expect(200);
    let tickets = tickets_of(&shop.on(1), &id);
    (shop, id, tickets)
}

pub fn order_now(api: &Api, id: &str) -> Value {
    api.shop().get(&format!("/v1/orders/{id}")).expect(200)
}

pub fn statuses(api: &Api, order: &str) -> Value {
    column(&tickets_of(api, order), "status")
}

fn scans_that_race_on_three_nodes_redeem_each_ticket_once(plan: Plan) {
    let (shop, id, tickets) = three_tickets(plan.nodes(3));
    // Each ticket is scanned at three doors, and each scanner sends its request to two nodes.
    let scans = race(18, |racer| {
        let scan = json!({"reference": format!("door-{}", racer / 2)});
        act_on_ticket(&shop.on(racer), &tickets[racer / 6], "redeem", scan)
    });
    for scans in scans.chunks(6) {
        assert_eq!((count(scans, "ok"), count(scans, "conflict")), (2, 4));
    }
    assert_eq!(order_now(&shop.on(1), &id)["status"], "redeemed");
    assert_eq!(
        column(&events(&shop.on(2), 5)[2..], "type"),
        json!([
            "order.ticket_redeemed",
            "order.ticket_redeemed",
            "order.redeemed"
        ])
    );
    assert_eq!(shop.audit()["sold"], 3);
}

#[test]
fn an_order_has_a_ticket_for_each_unit_once_it_is_confirmed() {
    let mut shop = selling_alone(crate::items::concert());
    let api = shop.on(0);
    let id = buy_lines(&api, "ann", &[("vip", 2), ("parking", 1)]).created();
    let path = format!("/v1/orders/{id}/tickets");
    assert_eq!(
        api.buyer("ann").get(&path).expect(200)["tickets"],
        json!([])
    );
    act(&api, &id, "confirm", json!({})).expect(200);
    let page = api.buyer("ann").get(&path).expect(200);
    assert_includes(
        page.clone(),
        json!({"next": null, "tickets": [
            {"order": id, "sale": "s", "number": 1, "item": "vip", "price": 12000, "status": "valid"},
            {"number": 2, "item": "vip"}, {"number": 3, "item": "parking", "price": 1500}]}),
    );
    api.buyer("bob").get(&path).refused("not_found", "");
    api.get(&path).refused("unauthorized", "");
    shop.nodes[0].restart();
    for ticket in page["tickets"].as_array().unwrap() {
        let path = format!("/v1/tickets/{}", ticket["code"].as_str().unwrap());
        assert_eq!(api.shop().get(&path).expect(200), *ticket);
        api.buyer("ann").get(&path).refused("forbidden", "");
        for action in ["redeem", "unredeem", "refund"] {
            api.buyer("ann")
                .post(&format!("{path}/{action}"), json!({}))
                .refused("forbidden", "");
        }
    }
}

#[test]
fn a_large_order_lists_its_tickets_in_pages_and_no_code_leads_to_another() {
    let shop = selling_alone(json!({"stock": 1500, "per_buyer": 1500}));
    let api = shop.on(0);
    let id = place(&api.buyer("ann"), json!({"quantity": 1500})).created();
    let first = api
        .shop()
        .get(&format!("/v1/orders/{id}/tickets"))
        .expect(200);
    assert_eq!(first["tickets"].as_array().unwrap().len(), 1000);
    let tickets = tickets_of(&api, &id);
    assert_eq!(column(&tickets, "number"), (1..=1500).collect::<Value>());
    let codes: Vec<&str> = tickets
        .iter()
        .map(|it| it["code"].as_str().unwrap())
        .collect();
    for code in &codes {
        assert!(
            code.len() == 32 && code.bytes().all(|it| it.is_ascii_alphanumeric()),
            "{code}"
        );
    }
    for half in [0..16, 16..32] {
        let halves: HashSet<&str> = codes.iter().map(|code| &code[half.clone()]).collect();
        assert_eq!(halves.len(), 1500);
    }
    let mut wrong = vec![id.clone(), "short".to_owned(), "é".repeat(16)];
    for position in 0..32 {
        let mut code = codes[0].to_owned();
        let other = if code[position..].starts_with('A') {
            "B"
        } else {
            "A"
        };
        code.replace_range(position..=position, other);
        wrong.push(code);
    }
    for code in wrong {
        act_on_ticket(&api, &json!({"code": code}), "redeem", json!({})).refused("not_found", "");
    }
    let last = act_on_ticket(&api, &tickets[1499], "redeem", json!({})).expect(200);
    assert_includes(last, json!({"number": 1500, "status": "redeemed"}));
}

#[test]
fn a_scan_and_its_undoing_each_take_effect_once() {
    let (shop, id, tickets) = three_tickets(sqlite().nodes(1));
    let api = shop.on(0);
    let send = |action: &str, reference: &str| {
        act_on_ticket(&api, &tickets[1], action, json!({"reference": reference}))
    };
    send("unredeem", "too-early").refused("conflict", "");
    let scanned = send("redeem", "scan-1").expect(200);
    assert_eq!(send("redeem", "scan-1").expect(200), scanned);
    send("redeem", "scan-2").refused("conflict", scanned["redeemed_at"].as_str().unwrap());
    for _ in 0..2 {
        let undone = send("unredeem", "undo-1").expect(200);
        assert_includes(undone, json!({"status": "valid", "redeemed_at": null}));
    }
    send("unredeem", "undo-2").refused("conflict", "");
    send("redeem", "scan-3").expect(200);
    // The first undoing arrives again, late.
    send("unredeem", "undo-1");
    assert_eq!(statuses(&api, &id), json!(["valid", "redeemed", "valid"]));
    let event = |kind: &str, reference: &str| json!({"type": kind, "reference": reference, "ticket": {"number": 2, "item": "vip"}, "order": {"status": "confirmed"}});
    assert_includes(
        &events(&api, 5)[2..],
        json!([
            event("order.ticket_redeemed", "scan-1"),
            event("order.ticket_unredeemed", "undo-1"),
            event("order.ticket_redeemed", "scan-3")
        ]),
    );
    // Without a reference, nothing shows that a request is a repeat.
    let bare = || act_on_ticket(&api, &tickets[0], "redeem", json!({}));
    bare().expect(200);
    bare().refused("conflict", "");
}

#[test]
fn a_scanner_that_insists_on_another_sale_leaves_the_ticket_as_it_is() {
    let (shop, id, tickets) = three_tickets(sqlite().nodes(1));
    let api = shop.on(0);
    shop.admin()
        .put("/v1/sales/other", json!({"stock": 1}))
        .expect(201);
    act_on_ticket(&api, &tickets[0], "redeem", json!({"sale": "s"})).expect(200);
    for sale in ["other", "unknown"] {
        for (ticket, action) in tickets.iter().zip(["unredeem", "redeem", "refund"]) {
            act_on_ticket(&api, ticket, action, json!({"sale": sale})).refused("conflict", "sale");
        }
    }
    assert_eq!(statuses(&api, &id), json!(["redeemed", "valid", "valid"]));
}

#[test]
fn undoing_the_redemption_of_an_order_spares_the_tickets_that_were_scanned_before() {
    let (shop, id, tickets) = three_tickets(sqlite().nodes(1));
    let api = shop.on(0);
    let undo = |reference: &str| act(&api, &id, "unredeem", json!({"reference": reference}));
    let scan = |ticket: usize| act_on_ticket(&api, &tickets[ticket], "redeem", json!({}));
    scan(0).expect(200);
    undo("too-early").refused("conflict", "");
    act(&api, &id, "cancel", json!({})).refused("conflict", "redeemed");
    act(&api, &id, "redeem", json!({})).expect(200);
    assert_eq!(statuses(&api, &id), json!(vec!["redeemed"; 3]));
    scan(1).refused("conflict", "");
    for _ in 0..2 {
        assert_eq!(undo("undo-1").expect(200)["status"], "confirmed");
    }
    assert_eq!(statuses(&api, &id), json!(["redeemed", "valid", "valid"]));
    assert_includes(
        &events(&api, 5)[3..],
        json!([{"type": "order.redeemed"}, {"type": "order.unredeemed", "reference": "undo-1"}]),
    );

    // Once all were scanned one by one, it makes them all valid.
    scan(1).expect(200);
    scan(2).expect(200);
    undo("undo-2").expect(200);
    assert_eq!(statuses(&api, &id), json!(vec!["valid"; 3]));

    act(&api, &id, "redeem", json!({})).expect(200);
    act_on_ticket(&api, &tickets[2], "unredeem", json!({})).expect(200);
    assert_eq!(
        statuses(&api, &id),
        json!(["redeemed", "redeemed", "valid"])
    );
    assert_eq!(order_now(&api, &id)["status"], "confirmed");
    assert_eq!(shop.audit()["sold"], 3);
}

#[test]
fn a_ticket_is_redeemed_only_within_its_validity_which_can_be_lengthened() {
    let (past, future) = ("2020-01-01T00:00:00Z", "2040-01-01T00:00:00Z");
    let shop = selling_alone(json!({"per_buyer": 9, "items": {
        "early": {"stock": 1, "valid_from": future}, "late": {"stock": 2, "valid_until": in_seconds(4)},
        "now": {"stock": 1, "valid_from": past, "valid_until": future}}}));
    let api = shop.on(0);
    let id = buy_lines(&api, "ann", &[("early", 1), ("late", 1), ("now", 1)]).created();
    let tickets = tickets_of(&api, &id);
    assert_includes(
        tickets.clone(),
        json!([{"valid_from": future}, {}, {"valid_from": past, "valid_until": future}]),
    );
    let scan = |ticket: usize| act_on_ticket(&api, &tickets[ticket], "redeem", json!({}));
    shows_nested(&api, SALE, json!({"items": {"late": {"available": 0}}}));
    buy_lines(&api, "bob", &[("late", 1)]).refused("closed", "valid_until");
    scan(0).refused("conflict", "valid");
    scan(1).refused("conflict", "valid");
    act(&api, &id, "redeem", json!({})).refused("conflict", "valid");
    scan(2).expect(200);
    let longer = json!({"items": {"early": {"valid_from": null}, "late": {"valid_until": future}}});
    shop.admin().patch(SALE, longer).expect(200);
    scan(0).expect(200);
    assert_eq!(scan(1).expect(200)["valid_until"], future);
}

#[test]
fn valid_seconds_count_from_the_confirmation() {
    let shop = selling_alone(
        json!({"hold_seconds": 600, "items": {"flash": {"stock": 1, "valid_seconds": 1}}}),
    );
    let api = shop.on(0);
    let id = buy(&api, "ann").created();
    std::thread::sleep(std::time::Duration::from_millis(20));
    act(&api, &id, "confirm", json!({})).expect(200);
    let confirmed = instant(&events(&api, 2)[1]["timestamp"]);
    let ticket = tickets_of(&api, &id).remove(0);
    let ends = instant(&ticket["valid_until"]);
    assert_eq!(ends.duration_since(confirmed).as_millis(), 1000);
    rushgate_testkit::process::wait_for("the end of the validity", || {
        (instant(&api.get(SALE).body["now"]) > ends).then_some(())
    });
    act_on_ticket(&api, &ticket, "redeem", json!({})).refused("conflict", "valid");
}
