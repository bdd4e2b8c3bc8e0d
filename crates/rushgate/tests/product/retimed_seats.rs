//! Seats and entries stay between their stations when a train's times move.

use crate::queues::{assert_clean, cancel, order_of, shows_statuses};
use crate::retiming::{AFTER, BEFORE, retime, running, times};
use crate::support::*;
use crate::travel::*;

on_every_store_but_mysql!(
    no_seat_is_sold_twice_on_any_node_after_the_times_shift_by_more_than_a_leg,
    no_seat_is_sold_twice_while_a_train_is_retimed_back_and_forth,
);

fn no_seat_is_sold_twice_on_any_node_after_the_times_shift_by_more_than_a_leg(plan: Plan) {
    let mut shop = running(plan, "A", json!({}));
    let ann = travel(&shop.on(1), "ann", "T", "B", "C").created();
    retime(&shop, AFTER);
    for node in [1, 0] {
        travel(&shop.on(node), "bob", "T", "B", "C").refused("sold_out", "");
    }
    shows_order(&shop.on(1), &ann, times("10:10", "11:10"));
    assert_includes(
        travel(&shop.on(1), "bob", "T", "A", "B").expect(201),
        times("09:10", "10:10"),
    );

    shop.nodes[1].restart();
    let api = shop.on(1);
    travel(&api, "cy", "T", "B", "C").refused("sold_out", "");
    let first_class = |from, to| with(ride("T", from, to, &["ann"]), json!({"class": "first"}));
    order(&api.buyer("ann"), first_class("B", "C")).refused("conflict", "passengers[0]");
    order(&api.buyer("ann"), first_class("A", "B")).created();
    cancel(&api, &ann);
    travel(&shop.on(0), "cy", "T", "A", "B").refused("sold_out", "");
    travel(&shop.on(0), "cy", "T", "B", "D").created();
    assert_eq!(shop.audit()["sold"], 3);
}

fn no_seat_is_sold_twice_while_a_train_is_retimed_back_and_forth(plan: Plan) {
    let shop = running(plan, "ABCD", json!({}));
    let legs = [("A", "B"), ("B", "C"), ("C", "D")];
    let answers = race(7, |racer| {
        if racer == 6 {
            for calls in [AFTER, BEFORE, AFTER] {
                retime(&shop, calls);
            }
            return Vec::new();
        }
        let (from, to) = legs[racer % 3];
        let buy = |turn| travel(&shop.on(racer), &format!("{racer}-{turn}"), "T", from, to);
        (0..4).map(buy).collect()
    });
    let answers: Vec<_> = answers.into_iter().flatten().collect();
    assert_eq!(
        (count(&answers, "created"), count(&answers, "sold_out")),
        (12, 12)
    );
    for sold in answers.iter().filter(|it| it.status == 201) {
        let departs = match sold.body["from"].as_str().unwrap() {
            "A" => "09:10",
            "B" => "10:10",
            _ => "11:10",
        };
        let id = sold.body["id"].as_str().unwrap();
        shows_order(&shop.on(0), id, json!({"departs_at": at(departs)}));
    }
    assert_eq!(shop.audit()["sold"], 12);
}

#[test]
fn a_withdrawn_seat_stays_off_sale_between_the_stations_of_its_old_ticket() {
    let mut shop = running(alone(), "AB", json!({}));
    let api = shop.on(0);
    let pair = order(&api.buyer("ann"), ride("T", "B", "C", &["a", "b"])).created();
    act(
        &api,
        &pair,
        "refund",
        json!({"passenger": "a", "restock": false}),
    )
    .expect(200);
    act(&api, &pair, "refund", json!({"restock": false})).expect(200);
    // No ticket is left, so the edit need not ask for retiming.
    edit_train(&shop, "T", json!({"stops": stops(AFTER)}));
    travel(&api, "bob", "T", "B", "C").refused("sold_out", "");
    order(&api.buyer("cy"), ride("T", "A", "B", &["a", "b"])).created();

    retime(&shop, "A 05:00, B 06:00, C 07:00, D 08:00");
    shop.nodes[0].restart();
    let api = shop.on(0);
    travel(&api, "bob", "T", "B", "C").refused("sold_out", "");
    order(&api.buyer("di"), ride("T", "C", "D", &["a", "b"])).created();
    assert_eq!(history(&api, &pair), "confirmed ticket_cancelled cancelled");
    assert_eq!(shop.audit()["sold"], 4);
}

#[test]
fn tickets_and_entries_on_a_loop_stay_on_their_own_lap() {
    let train = line("A 08:00, B 09:00, A 10:00, B 11:00", "A");
    let shop = railway(
        alone(),
        &[("T", with(train, json!({"waiting_list": true})))],
    );
    let (api, list) = (shop.on(0), run_path("T", "/entries"));
    let lap = |buyer, departs| {
        with(
            ride("T", "A", "B", &[buyer]),
            json!({"departs_at": at(departs)}),
        )
    };
    let first = order(&api.buyer("ann"), lap("ann", "08:00")).created();
    let second = order(&api.buyer("bob"), lap("bob", "10:00")).created();
    wait_for_ride(&api.buyer("cy"), lap("cy", "10:00"));
    // The first lap now has nearly the times that the second had.
    retime(&shop, "A 10:05, B 11:05, A 12:00, B 13:00");
    shows_order(&api, &first, times("10:05", "11:05"));
    shows_order(&api, &second, times("12:00", "13:00"));
    cancel(&api, &first);
    shows_statuses(&api, &list, &["waiting"]);
    cancel(&api, &second);
    let listed = shows_statuses(&api, &list, &["served"]);
    assert_includes(order_of(&api, &listed[0]), times("12:00", "13:00"));
    assert_clean(&shop);
}

#[test]
fn entries_keep_their_places_also_if_they_named_the_old_departure() {
    let mut shop = running(alone(), "A", json!({"waiting_list": true}));
    let api = shop.on(0);
    let holder = travel(&api, "holder", "T", "A", "D").created();
    let timed = with(
        ride("T", "B", "C", &["ann"]),
        json!({"departs_at": at("09:00")}),
    );
    wait_for_ride(&api.buyer("ann"), timed);
    wait_for_ride(&api.buyer("bob"), ride("T", "B", "C", &["bob"]));
    wait_for_ride(&api.buyer("cy"), ride("T", "A", "B", &["cy"]));
    retime(&shop, AFTER);
    shows_order(&api, &holder, times("09:10", "12:10"));
    shop.nodes[0].restart();
    let (api, list) = (shop.on(0), run_path("T", "/entries"));
    shows_statuses(&api, &list, &["waiting"; 3]);
    cancel(&api, &holder);
    let listed = shows_statuses(&api, &list, &["served", "waiting", "served"]);
    assert_includes(order_of(&api, &listed[0]), times("10:10", "11:10"));
    assert_clean(&shop);
}

#[test]
fn a_delay_of_more_than_half_a_lap_moves_no_ticket_to_an_earlier_lap() {
    let shop = railway(
        alone(),
        &[("T", line("A 08:00, B 08:10, A 08:20, B 08:30", "A"))],
    );
    let second_lap = with(
        ride("T", "A", "B", &["ann"]),
        json!({"departs_at": at("08:20")}),
    );
    let id = order(&shop.on(0).buyer("ann"), second_lap).created();
    retime(&shop, "A 08:15, B 08:25, A 08:35, B 08:45");
    assert_includes(
        events(&shop.on(0), 2)[1]["order"].clone(),
        with(times("08:35", "08:45"), json!({"id": id})),
    );
}
