//! What the random lives do not reach.

use super::*;

#[test]
fn a_limit_that_is_added_later_counts_the_units_of_the_short_form() {
    let mut bench = Bench::new("sale/s");
    let sale = serde_json::from_value(json!({"stock": 9, "per_buyer": 5})).unwrap();
    let with_items = json!({
        "stock": null, "items": {"seat": {"stock": 9}, "default": {"stock": 9}},
        "limits": [{"items": ["default", "seat"], "max": 3}],
    });
    let seat = RequestedLine {
        item: "seat".parse().unwrap(),
        quantity: Quantity(1),
    };
    let buy_seat = bench.purchase(1, None, RequestedItems::Lines([seat].into()));
    let answers = bench.run(&[
        Command::Define(sale),
        bench.purchase(1, None, RequestedItems::Units(Quantity(2))),
        Command::Edit(json::to_object(&with_items)),
        buy_seat.clone(),
        buy_seat,
    ]);
    let codes: Vec<_> = answers
        .into_iter()
        .map(|answer| answer.err().map(|refusal| refusal.code.name()))
        .collect();
    assert_eq!(codes, [None, None, None, None, Some("limit_reached")]);
}

#[test]
fn an_order_whose_history_is_full_can_still_be_cancelled_without_restocking() {
    let mut bench = Bench::new("sale/s");
    let sale = serde_json::from_value(json!({"stock": 2500, "per_buyer": 2500})).unwrap();
    bench.run(&[
        Command::Define(sale),
        bench.purchase(1, None, RequestedItems::Units(Quantity(2500))),
    ]);
    let id = bench.orders[&Serial(1)].id;
    let mut amend = |amendment| bench.run(&[Command::Amend(id, amendment)])[0].is_ok();
    let scan = |ticket| {
        Amendment::Ticket(TicketAmendment {
            ticket,
            action: TicketAction::Redeem,
            reference: None,
        })
    };
    assert_eq!((0..2500).find(|ticket| !amend(scan(*ticket))), Some(2000));
    let refund = |restock| {
        Amendment::Refund(Cancellation {
            disposal: disposal(restock),
            passenger: None,
        })
    };
    assert_eq!(
        [true, false].map(|restock| amend(refund(restock))),
        [false, true]
    );
}

#[test]
fn an_item_takes_a_million_codes_and_no_more() {
    let mut bench = Bench::new("sale/s");
    let sale = serde_json::from_value(json!({"items": {"coupon": {"codes": true}}})).unwrap();
    bench.run(&[Command::Define(sale)]);
    let codes: std::sync::Arc<[_]> = vec!["a".parse().unwrap(); 2500].into();
    let refused = (0..=400).find(|code_edits| {
        let new = NewCodes {
            item: "coupon".parse().unwrap(),
            codes: codes.clone(),
            code_edits: *code_edits,
        };
        bench.run(&[Command::AddCodes(new)])[0].is_err()
    });
    assert_eq!(refused, Some(400));
}
