//! Itineraries and exchanges that race on two nodes.

use crate::support::*;
use crate::travel::*;

on_every_store!(
    itineraries_that_race_in_opposite_directions_are_whole_and_take_every_seat,
    racing_payments_and_cancellations_leave_each_itinerary_in_one_state,
    exchanges_that_race_make_one_new_order_for_each_old_one,
);

fn itineraries_that_race_in_opposite_directions_are_whole_and_take_every_seat(plan: Plan) {
    let shop = out_and_back(plan, "ABCDEFGHIJ", json!({}));
    // Each buyer clicks twice, once on each node.
    let answers = race(32, |racer| {
        let buyer = racer / 2;
        let mut trips = round_trip(&["p"]);
        trips.rotate_left(buyer % 2);
        let caller = shop.on(racer).buyer(buyer).key("k");
        settled(|| caller.post(ITINERARIES, json!({"trips": trips})))
    });
    assert_eq!(
        ["created", "ok", "sold_out"].map(|outcome| count(&answers, outcome)),
        [10, 10, 12]
    );
    for clicks in answers.chunks(2) {
        assert_eq!(clicks[0].body["id"], clicks[1].body["id"]);
    }
    assert_includes(shop.audit(), json!({"orders": 20, "sold": 20}));

    // Single orders now compete for one of the two runs.
    let next_day = |ride| with(ride, json!({"run": NEXT_DATE}));
    let answers = race(24, |racer| {
        let caller = shop.on(racer).buyer(racer);
        let [out, back] = round_trip(&["p"]).map(next_day);
        match racer % 3 {
            0 => order(&caller, back),
            1 => book(&caller, &[out, back]),
            _ => book(&caller, &[back, out]),
        }
    });
    assert_eq!(
        (count(&answers, "created"), count(&answers, "sold_out")),
        (10, 14)
    );
    let itineraries = answers.iter().filter(|it| it.body["orders"].is_array());
    assert_eq!(shop.audit()["sold"], 30 + itineraries.count());
}

fn racing_payments_and_cancellations_leave_each_itinerary_in_one_state(plan: Plan) {
    let shop = out_and_back(plan, "ABCDEFGH", json!({"hold_seconds": 600}));
    let booked = race(8, |buyer| {
        let mut trips = round_trip(&["p"]);
        trips.rotate_left(buyer % 2);
        book(&shop.on(buyer / 2).buyer(buyer), &trips).expect(201)
    });
    let answers = race(24, |racer| {
        let (buyer, api) = (racer / 3, shop.on(racer));
        if racer % 3 == 0 {
            let path = format!("{}/cancel", itinerary_path(&booked[buyer]));
            return settled(|| api.buyer(buyer).post(&path, json!({})));
        }
        let payment = json!({"reference": format!("pay {racer}")});
        act_on_itinerary(&api, &booked[buyer], "confirm", payment)
    });
    let mut sold = 0;
    for (itinerary, answers) in booked.iter().zip(answers.chunks(3)) {
        assert_eq!(count(answers, "ok"), 1, "{answers:?}");
        let is_paid = answers[0].status != 200;
        let status = if is_paid { "confirmed" } else { "cancelled" };
        let ended = shows_itinerary(&shop.on(0), itinerary, &[status; 2]);
        assert_eq!(
            ended["orders"][0]["reference"],
            ended["orders"][1]["reference"]
        );
        if is_paid {
            sold += 2;
        }
    }
    assert_includes(shop.audit(), json!({"held": 0, "sold": sold}));
}

fn exchanges_that_race_make_one_new_order_for_each_old_one(plan: Plan) {
    let shop = out_and_back(plan, "ABCDEFGH", json!({}));
    let dates = [DATE, NEXT_DATE];
    let old = race(8, |buyer| {
        let ride = with(
            ride("out", "A", "C", &["p"]),
            json!({"run": dates[buyer % 2]}),
        );
        order(&shop.on(buyer / 2).buyer(buyer), ride).created()
    });
    // Half go to the other half's run. Each order is also asked for twice, and for another trip.
    let answers = race(24, |racer| {
        let buyer = racer / 3;
        let mut body = json!({"run": dates[1 - buyer % 2]});
        if racer % 3 == 0 {
            body["to"] = "B".into();
        }
        exchange(&shop.on(racer), &old[buyer], body)
    });
    for (old, answers) in old.iter().zip(answers.chunks(3)) {
        let outcomes = ["created", "ok", "conflict"].map(|it| count(answers, it));
        let expected = if answers[0].status == 201 {
            [1, 0, 2]
        } else {
            [1, 1, 1]
        };
        assert_eq!(outcomes, expected, "{answers:?}");
        for new in answers.iter().filter(|it| it.status < 300) {
            shows_order(&shop.on(0), old, json!({"replaced_by": new.body["id"]}));
        }
    }
    assert_includes(shop.audit(), json!({"orders": 16, "sold": 8}));

    // Now all want the one first-class seat of the other train.
    let new: Vec<_> = answers
        .into_iter()
        .filter(|it| it.status == 201)
        .map(Answer::created)
        .collect();
    let body = json!({"train": "back", "run": DATE, "from": "C", "to": "A", "class": "first"});
    let answers = race(8, |racer| {
        exchange(&shop.on(racer), &new[racer], body.clone())
    });
    assert_eq!(
        (count(&answers, "created"), count(&answers, "sold_out")),
        (1, 7)
    );
    assert_includes(shop.audit(), json!({"orders": 17, "sold": 8}));
}
