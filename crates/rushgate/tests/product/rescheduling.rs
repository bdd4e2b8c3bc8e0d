//! Edits of a timetable at the edges of retiming.

use crate::support::*;
use crate::travel::*;

fn one_seat() -> Shop {
    railway(alone(), &[("T", line("A 08:00, B 09:00, C 10:00", "A"))])
}

fn patch_with_retime(shop: &Shop, patch: Value) {
    shop.admin()
        .patch("/v1/trains/T?retime=true", patch)
        .expect(200);
}

#[test]
fn a_run_with_nothing_but_a_withdrawn_seat_shows_it_as_taken_at_its_new_times() {
    let shop = one_seat();
    let api = shop.on(0);
    let id = travel(&api, "ann", "T", "A", "C").created();
    act(&api, &id, "cancel", json!({"restock": false})).expect(200);
    edit_train(
        &shop,
        "T",
        json!({"stops": stops("A 12:00, B 13:00, C 14:00")}),
    );
    await_free(&api, "T", "A", "C", 0);
}

#[test]
fn a_harmless_edit_straight_after_a_retiming_needs_no_flag() {
    let shop = one_seat();
    travel(&shop.on(0), "ann", "T", "A", "C").created();
    patch_with_retime(&shop, json!({"stops": stops("A 12:00, B 13:00, C 14:00")}));
    let cars = json!([{"number": 1, "class": "second", "rows": 1, "columns": "AB"}]);
    edit_train(&shop, "T", json!({"cars": cars}));
}

#[test]
fn a_stop_can_be_added_at_the_very_time_of_a_tickets_departure() {
    let shop = one_seat();
    let api = shop.on(0);
    let id = travel(&api, "ann", "T", "A", "C").created();
    edit_train(
        &shop,
        "T",
        json!({"stops": stops("Z 08:00, A 08:00, B 09:00, C 10:00")}),
    );
    travel(&api, "bob", "T", "Z", "A").created();
    travel(&api, "cy", "T", "A", "B").refused("sold_out", "");
    assert_eq!(history(&api, &id), "confirmed");
    shop.audit();
}
