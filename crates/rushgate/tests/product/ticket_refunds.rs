//! Refunding single tickets, the tickets of a train, and the export of tickets.

use crate::support::*;
use crate::tickets::{order_now, statuses, three_tickets};
use crate::trains::{SEATS, running, train, trip};

#[test]
fn a_refund_returns_one_unit_and_the_last_cancels_the_order() {
    let (shop, id, tickets) = three_tickets(sqlite().nodes(1));
    let api = shop.on(0);
    let refund = |ticket: usize, body: Value| act_on_ticket(&api, &tickets[ticket], "refund", body);
    for _ in 0..2 {
        let refunded = refund(0, json!({"reference": "refund-1"})).expect(200);
        assert_eq!(refunded["status"], "cancelled");
    }
    refund(0, json!({"reference": "refund-2"})).refused("conflict", "cancelled");
    for action in ["redeem", "unredeem"] {
        act_on_ticket(&api, &tickets[0], action, json!({})).refused("conflict", "");
    }
    assert_includes(
        order_now(&api, &id),
        json!({"status": "confirmed", "quantity": 2, "total": 13500, "lines": [{"quantity": 1}, {"quantity": 1}]}),
    );
    assert_eq!(
        column(&tickets_of(&api, &id), "code"),
        column(&tickets, "code")
    );
    refund(1, json!({"restock": false})).expect(200);
    shows_nested(
        &api,
        SALE,
        json!({"pools": {"hall": {"sold": 0, "withdrawn": 1, "available": 4}},
            "items": {"vip": {"sold": 0, "withdrawn": 1, "available": 2}, "parking": {"sold": 1}}}),
    );
    shop.audit();
    refund(2, json!({})).expect(200);
    assert_eq!(statuses(&api, &id), json!(vec!["cancelled"; 3]));
    assert_includes(
        &events(&api, 5)[2..],
        json!([{"type": "order.ticket_cancelled", "reference": "refund-1", "ticket": {"number": 1, "item": "vip"}},
               {"type": "order.ticket_cancelled", "ticket": {"number": 2}},
               {"type": "order.cancelled", "order": {"status": "cancelled"}}]),
    );
    shows(
        &api,
        SALE,
        json!({"sold": 0, "withdrawn": 1, "available": 6}),
    );
    assert_eq!(shop.audit()["sold"], 0);
}

#[test]
fn an_order_is_redeemed_once_its_last_valid_ticket_is_refunded() {
    let (shop, id, tickets) = three_tickets(sqlite().nodes(1));
    let api = shop.on(0);
    act_on_ticket(&api, &tickets[0], "redeem", json!({})).expect(200);
    act_on_ticket(&api, &tickets[0], "refund", json!({})).refused("conflict", "redeemed");
    for ticket in &tickets[1..] {
        act_on_ticket(&api, ticket, "refund", json!({})).expect(200);
    }
    assert_includes(
        order_now(&api, &id),
        json!({"status": "redeemed", "quantity": 1, "total": 12000}),
    );
    assert_eq!(
        statuses(&api, &id),
        json!(["redeemed", "cancelled", "cancelled"])
    );
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
fn a_refunded_ticket_frees_the_buyers_limit_and_does_not_return_again_with_its_order() {
    let shop = selling_alone(
        json!({"items": {"a": {"stock": 3}}, "limits": [{"items": ["a"], "max": 2}], "phases": [{"name": "p", "per_buyer": 2}]}),
    );
    let api = shop.on(0);
    let id = buy_lines(&api, "ann", &[("a", 2)]).created();
    let tickets = tickets_of(&api, &id);
    act_on_ticket(&api, &tickets[0], "refund", json!({})).expect(200);
    buy_lines(&api, "ann", &[("a", 2)]).refused("limit_reached", "");
    buy_lines(&api, "ann", &[("a", 1)]).created();
    act(&api, &id, "refund", json!({"restock": false})).expect(200);
    act_on_ticket(&api, &tickets[1], "redeem", json!({})).refused("conflict", "cancelled");
    shows(
        &api,
        SALE,
        json!({"sold": 1, "withdrawn": 1, "available": 1}),
    );
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
fn of_a_scan_and_a_refund_that_race_on_two_nodes_exactly_one_succeeds() {
    let shop = selling(sqlite(), json!({"stock": 20, "per_buyer": 20}));
    let id = place(&shop.on(0).buyer("ann"), json!({"quantity": 20})).created();
    let tickets = tickets_of(&shop.on(0), &id);
    let answers = race(40, |racer| {
        let action = ["redeem", "refund"][racer % 2];
        act_on_ticket(&shop.on(racer), &tickets[racer / 2], action, json!({}))
    });
    let expected: Vec<&str> = answers
        .chunks(2)
        .map(|pair| match [pair[0].outcome(), pair[1].outcome()] {
            ["ok", "conflict"] => "redeemed",
            ["conflict", "ok"] => "cancelled",
            _ => panic!("{pair:?}"),
        })
        .collect();
    assert_eq!(statuses(&shop.on(1), &id), json!(expected));
    let redeemed = expected.iter().filter(|status| **status == "redeemed");
    assert_eq!(shop.audit()["sold"], redeemed.count());
}

#[test]
fn each_passenger_of_a_train_has_a_ticket_whose_refund_frees_the_seat() {
    let shop = running(sqlite().nodes(1), train());
    let api = shop.on(0);
    let order =
        |buyer: &str, party: &[&str]| api.buyer(buyer).key("k").post(SEATS, trip("A", "D", party));
    let party = ["a", "b", "c", "d", "e"];
    let id = order("ann", &party).created();
    order("bob", &party).created();
    order("cy", &["cy"]).refused("sold_out", "");
    let tickets = tickets_of(&api, &id);
    act_on_ticket(&api, &tickets[0], "redeem", json!({"sale": "s"})).refused("conflict", "");
    act_on_ticket(&api, &tickets[0], "redeem", json!({})).expect(200);
    act_on_ticket(&api, &tickets[0], "redeem", json!({})).refused("conflict", "");
    act(&api, &id, "cancel", json!({"passenger": "a"})).refused("conflict", "redeemed");
    act_on_ticket(&api, &tickets[1], "refund", json!({})).expect(200);
    order("cy", &["cy"]).created();
    act(&api, &id, "cancel", json!({"passenger": "c"})).expect(200);
    let expected = json!(["redeemed", "cancelled", "cancelled", "valid", "valid"]);
    assert_eq!(statuses(&api, &id), expected);
    assert_eq!(order_now(&api, &id)["quantity"], 3);
    let rows = exported(&api, "train=G1&run=2040-02-01&tickets=true");
    assert_eq!(column(&rows[..5], "code"), column(&tickets, "code"));
    assert_eq!(column(&rows[..5], "status"), expected);
    assert_eq!(shop.audit()["sold"], 9);
}

#[test]
fn the_export_of_tickets_has_a_row_for_each_and_none_for_a_hold() {
    let (shop, id, tickets) = three_tickets(sqlite().nodes(1));
    let api = shop.on(0);
    buy_lines(&api, "unpaid", &[("standard", 1)]).created();
    let scanned = act_on_ticket(&api, &tickets[0], "redeem", json!({})).expect(200);
    act_on_ticket(&api, &tickets[1], "refund", json!({})).expect(200);
    assert_includes(
        exported(&api, "sale=s&tickets=true"),
        json!([{"code": tickets[0]["code"], "order": id, "number": "1", "buyer": "ann", "item": "vip", "status": "redeemed",
                "price": "12000", "currency": "EUR", "redeemed_at": scanned["redeemed_at"], "voucher_code": ""},
               {"code": tickets[1]["code"], "number": "2", "status": "cancelled", "redeemed_at": ""},
               {"code": tickets[2]["code"], "number": "3", "item": "parking", "status": "valid", "price": "1500"}]),
    );
    let url = shop.nodes[0].url();
    let (status, csv) = shop.run(&["export", "--url", &url, "--sale", "s", "--tickets"]);
    assert_eq!((status, csv.lines().count()), (0, 4), "{csv}");
    assert_eq!(
        csv.lines().next().unwrap(),
        "\u{feff}code,order,number,buyer,item,status,price,currency,valid_from,valid_until,redeemed_at,voucher_code,passenger,metadata,passenger_type"
    );
}
