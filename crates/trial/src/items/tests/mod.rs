//! Feeds the checks histories that are sound, and histories with one thing wrong.

mod history;

use history::SALE;
use serde_json::{Value, json};

use super::evidence::ItemEvidence;
use super::notes::{Action, Scan};
use super::rules::{COUPON, PHASES};
use crate::checker::{Purchase, Told};

/// Tickets 1 and 2 are VIP tickets, of which the first is redeemed. Tickets 3 to 5 are coupons, of which
/// the last is refunded.
fn sound() -> ItemEvidence {
    let mut it = ItemEvidence::default();
    it.upload(10, 0);
    it.upload(0, 10);
    let order = it.hold("ann", "public", &[("vip", 2), (COUPON, 3)]);
    it.pay(order);
    it.pay_again(order, "second");
    it.notes.tickets = it.tickets.clone();
    it.scan(1, Action::Redeem, "door");
    it.scan(1, Action::Unredeem, "mistake");
    it.scan(1, Action::Redeem, "door again");
    it.scan(5, Action::Refund { restock: true }, "refund");
    it
}

/// What a node would show after the sound history.
fn shown() -> Value {
    let counts = |sold: u64, withdrawn: u64, available: u64| json!({"held": 0, "sold": sold, "withdrawn": withdrawn, "available": available});
    json!({
        "held": 0,
        "sold": 4,
        "items": {"standard": counts(0, 0, 198), "vip": counts(2, 0, 23), "box": counts(0, 0, 58),
                  "parking": counts(0, 0, 50), "coupon": counts(2, 1, 57)},
        "pools": {"hall": counts(2, 0, 198), "balcony": counts(2, 0, 58), "extras": counts(2, 0, 88)},
        "phases": PHASES.map(|phase| counts(if phase.name == "public" { 4 } else { 0 }, 0, 0)),
    })
}

#[track_caller]
fn assert_found(finding: &str, spoil: impl Fn(&mut ItemEvidence)) {
    let mut evidence = sound();
    spoil(&mut evidence);
    let findings = evidence.findings();
    assert!(
        findings.iter().any(|it| it.starts_with(finding)),
        "{findings:#?}"
    );
}

#[test]
fn a_sound_history_has_no_findings() {
    let mut it = sound();
    it.hold_many(23, "public", "vip");
    it.announce(1, "expired", "expired");
    it.hold_many(1, "members", "vip");
    assert_eq!(it.findings(), [""; 0]);
}

#[test]
fn a_basket_that_is_not_all_or_none_is_found() {
    assert_found("all or none", |it| drop(it.events[0].order.lines.pop()));
    assert_found("all or none", |it| it.stored[0].lines[0].quantity = 1);
    assert_found("all or none", |it| it.stored[0].quantity = 5);
    assert_found("all or none", |it| {
        it.notes.told[0] = Told::Purchase([SALE, "ann", "0"].map(Into::into), Purchase::Refused);
    });
}

#[test]
fn an_oversold_item_pool_or_phase_is_found() {
    assert_found("oversold: Item(\"vip\")", |it| {
        it.hold_many(24, "public", "vip")
    });
    assert_found("oversold: Pool(\"balcony\")", |it| {
        it.hold_many(59, "public", "box")
    });
    assert_found("oversold: Phase(\"invited\")", |it| {
        it.hold_many(31, "invited", "standard")
    });
}

#[test]
fn a_unit_that_is_sold_again_after_it_was_withdrawn_or_its_code_was_shown_is_found() {
    assert_found("oversold: Item(\"coupon\")", |it| {
        it.hold_many(58, "public", COUPON)
    });
    assert_found("oversold: Item(\"vip\")", |it| {
        it.scan(2, Action::Refund { restock: false }, "withdraw");
        it.hold_many(24, "public", "vip");
    });
}

#[test]
fn a_late_payment_that_revives_an_order_without_room_is_found() {
    assert_found("oversold: Item(\"vip\")", |it| {
        it.hold_many(23, "public", "vip");
        it.announce(1, "expired", "expired");
        it.hold_many(1, "public", "vip");
        it.pay(1);
    });
}

#[test]
fn a_buyer_over_any_limit_is_found() {
    assert_found("over the limit: BuyerInLimit", |it| {
        _ = it.hold("ann", "public", &[("box", 1)])
    });
    assert_found("over the limit: BuyerInPhase", |it| {
        _ = it.hold("ann", "public", &[("standard", 2)])
    });
    assert_found("over the limit: Buyer(", |it| {
        it.hold("ann", "members", &[("standard", 3)]);
        it.hold("ann", "invited", &[("parking", 1)]);
    });
}

#[test]
fn an_order_in_the_wrong_phase_is_found() {
    assert_found("wrong phase", |it| it.hold_many(1, "past", "box"));
    assert_found("wrong phase", |it| {
        it.events[1].order.phase = Some("members".into())
    });
    assert_found("wrong phase", |it| {
        it.hold_many(1, "invited", "box");
        it.notes.baskets.get_mut("1").unwrap().is_invited = false;
    });
    assert_found("wrong phase", |it| {
        it.hold_many(1, "public", "box");
        it.notes.baskets.get_mut("1").unwrap().is_member = true;
    });
}

#[test]
fn a_ticket_that_is_redeemed_twice_without_an_undo_is_found() {
    assert_found("redeemed twice", |it| {
        it.scan(1, Action::Redeem, "other door")
    });
    assert_found("undone twice", |it| it.scan(1, Action::Unredeem, "mistake"));
    assert_found("lost: Scan", |it| {
        let reference = "other door".into();
        it.notes.scans.push(Scan {
            reference,
            ..it.notes.scans[0].clone()
        });
    });
}

#[test]
fn a_ticket_in_a_state_that_it_cannot_have_is_found() {
    assert_found("tickets: ticket 5", |it| {
        it.scan(5, Action::Redeem, "refunded")
    });
    assert_found("tickets: ticket 1", |it| {
        _ = it.announce(0, "cancelled", "cancelled")
    });
    assert_found("tickets: the feed leaves", |it| {
        it.tickets[0].status = "valid".into()
    });
    assert_found("tickets: no request", |it| it.notes.scans.clear());
}

#[test]
fn a_missing_or_shared_ticket_is_found() {
    assert_found("tickets: order 0", |it| drop(it.tickets.remove(1)));
    assert_found("tickets: two", |it| it.tickets[1].code = "code-0".into());
    assert_found("lost: Ticket", |it| it.tickets[1].code = "new".into());
}

#[test]
fn a_merchant_code_that_does_not_go_to_exactly_one_ticket_is_found() {
    assert_found("code given twice", |it| {
        let order = it.hold("bob", "public", &[(COUPON, 1)]);
        it.pay(order);
        it.tickets[5].voucher_code = it.tickets[4].voucher_code.clone();
    });
    assert_found("codes: coupons", |it| it.tickets[2].voucher_code = None);
    assert_found("codes: made up", |it| {
        it.tickets[2].voucher_code = Some("made up".into())
    });
    assert_found("codes: Ticket", |it| {
        it.tickets[2].voucher_code = Some(format!("{SALE}/1/0"))
    });
}

#[test]
fn an_upload_that_miscounts_or_adds_a_code_again_is_found() {
    assert_found("codes: Upload", |it| it.upload(1, 9));
    assert_found("codes: Upload", |it| it.upload(0, 9));
}

#[test]
fn a_payment_without_exactly_one_event_is_found() {
    assert_found("lost: Payment", |it| {
        it.note_payment(0, "third", "conflict")
    });
    assert_found("lost: Payment", |it| it.note_payment(0, "second", "ok"));
    assert_found("lost: Payment", |it| {
        it.note_payment(0, "first", "hold_expired")
    });
    assert_found("payments: second for order 0", |it| {
        it.pay_again(0, "second")
    });
    assert_found("payments: no request", |it| it.notes.payments.truncate(1));
    assert_found("payments: event", |it| it.pay(0));
    assert_found("payments: order 0", |it| {
        it.stored[0].duplicate_references.clear()
    });
}

#[test]
fn counts_that_differ_from_the_orders_are_found() {
    let mut it = sound();
    it.shown = vec![(SALE.into(), shown())];
    let findings = it.findings();
    assert!(
        findings.iter().all(|it| it.starts_with("undersold")),
        "{findings:#?}"
    );
    for count in [
        "/sold",
        "/items/vip/held",
        "/items/coupon/withdrawn",
        "/items/box/available",
        "/pools/hall/sold",
        "/pools/extras/available",
        "/phases/4/sold",
    ] {
        let mut shown = shown();
        *shown.pointer_mut(count).unwrap() = 9.into();
        assert_found("counts", |it| it.shown = vec![(SALE.into(), shown.clone())]);
    }
    assert_found("feed: order 0 is not", |it| {
        it.stored[0].status = "redeemed".into()
    });
}

#[test]
fn stock_that_is_left_at_the_end_is_found() {
    assert_found("undersold", |it| it.shown = vec![(SALE.into(), shown())]);
}

#[test]
fn an_answer_that_no_fault_explains_is_found() {
    assert_found("unexpected", |it| it.notes.unexpected.push("400".into()));
}
