use super::history::{seat, units};
use super::{History, assert_found, assert_sound};
use crate::queues::notes::{Entry, Leaving, Moment, Status};
use crate::queues::rules::{Kind, STOCK};

/// Direct orders `0` and up took every unit. Ann waits for two, and Bob, Cy and Di for one each. One unit
/// came back, and went past Ann to Bob.
fn sale() -> History {
    let mut it = History::new(Kind::SaleList);
    for number in 0..STOCK {
        it.buy(&number.to_string(), units(1), 0);
    }
    it.enter("ann", units(2));
    for id in ["bob", "cy", "di"] {
        it.enter(id, units(1));
    }
    it.announce("0", "expired");
    it.fill("bob", 0);
    it
}

/// Every seat is sold from stop 0 to 2, and the first one also from there on. Ann waits from 1 to 2.
fn run() -> History {
    let mut it = History::new(Kind::RunList);
    for row in 0..STOCK as u32 {
        it.buy(&row.to_string(), seat(0, 2), row);
    }
    it.enter("ann", seat(1, 2));
    it.buy("onward", seat(2, 3), 0);
    it
}

#[test]
fn an_answered_entry_that_is_gone_or_replaced_is_found() {
    assert_found(sale(), "entry lost", |it| drop(it.entries.pop()));
    assert_found(sale(), "entry lost", |it| it.entry("di").id = "new".into());
}

#[test]
fn an_entry_that_ends_for_no_reason_is_found() {
    for status in [Status::Withdrawn, Status::Closed] {
        assert_found(sale(), "entry lost", |it| it.entry("di").status = status);
    }
}

#[test]
fn an_entry_that_waits_again_after_it_was_served_is_found() {
    assert_found(sale(), "entry lost", |it| {
        let shown = serde_json::json!({"id": "di", "status": "served", "order": "gone"});
        it.notes.saw_entry("di", &shown);
    });
}

#[test]
fn an_entry_that_waits_after_its_withdrawal_is_found() {
    assert_found(sale(), "withdrawal lost", |it| {
        it.notes.buyer("di").leaving = Leaving::Answered;
    });
}

#[test]
fn an_entry_without_a_request_of_its_own_is_found() {
    assert_found(sale(), "entry duplicated", |it| {
        let twin = Entry {
            id: "twin".into(),
            ..it.entry("di").clone()
        };
        it.entries.push(twin);
    });
    assert_found(sale(), "entry duplicated", |it| {
        it.notes.buyer("di").may_have_entry = false;
    });
}

#[test]
fn an_entry_with_two_orders_is_found() {
    assert_found(sale(), "served twice", |it| it.fill("bob", 0));
}

#[test]
fn an_entry_and_an_order_that_do_not_pair_up_are_found() {
    let spoilers: [fn(&mut History); 6] = [
        |it| drop(it.orders.pop()),
        |it| it.order("bob").quantity = 2,
        |it| it.order("bob").buyer = "cy".into(),
        |it| it.order("1").entry = Some("nobody's".into()),
        |it| it.entry("bob").order = Some("1".into()),
        |it| it.entry("bob").status = Status::Waiting,
    ];
    for spoil in spoilers {
        assert_found(sale(), "entry's order", spoil);
    }
}

#[test]
fn an_entry_that_is_served_before_an_earlier_one_is_found() {
    let serve_di = |it: &mut History| {
        it.announce("1", "cancelled");
        it.fill("di", 0);
    };
    assert_found(sale(), "out of turn: the entry's order", serve_di);
    assert_found(sale(), "out of turn: the entry's order", |it| {
        serve_di(it);
        it.announce("2", "cancelled");
        it.fill("cy", 0);
    });
    assert_found(sale(), "out of turn: entry di", |it| {
        serve_di(it);
        it.entries.swap(2, 3);
    });
}

#[test]
fn an_entry_that_may_have_been_withdrawn_can_be_passed() {
    let mut it = sale();
    it.notes.buyer("cy").leaving = Leaving::Sent;
    it.entry("cy").status = Status::Withdrawn;
    it.announce("1", "cancelled");
    it.fill("di", 0);
    assert_sound(&it);
}

#[test]
fn a_direct_order_that_takes_an_entrys_unit_is_found() {
    assert_found(sale(), "out of turn: the direct order", |it| {
        it.announce("1", "expired");
        it.buy("ed", units(1), 0);
    });
    assert_found(run(), "out of turn: the direct order", |it| {
        it.announce("1", "expired");
        it.buy("ed", seat(0, 3), 1);
    });
}

#[test]
fn a_late_payment_that_takes_an_entrys_unit_is_found() {
    assert_found(sale(), "out of turn: the late payment", |it| {
        it.announce("1", "expired");
        it.notes.payments.insert("0".into(), Moment::now());
        it.order("0").cause = Some("revived".into());
        it.announce("0", "confirmed");
    });
}

#[test]
fn a_free_unit_that_would_fill_an_entry_is_found() {
    for history in [sale(), run()] {
        assert_found(history, "undersold", |it| it.announce("1", "expired"));
    }
}
