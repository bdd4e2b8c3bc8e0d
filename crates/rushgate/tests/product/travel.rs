//! What the tests of connections, itineraries, exchanges and retiming share.

use rushgate_testkit::process::wait_for;
use rushgate_trial::shop::skew_clock;

use crate::queues::text;
use crate::support::*;
use crate::trains::{journeys, trip};

pub const DATE: &str = "2040-02-01";
pub const NEXT_DATE: &str = "2040-02-02";
pub const ITINERARIES: &str = "/v1/itineraries";

/// Stops 100 km apart, from text such as `A 08:00, B 09:00`.
pub fn stops(calls: &str) -> Value {
    let stop = |(index, call): (usize, &str)| {
        let (station, time) = call.rsplit_once(' ').unwrap();
        json!({"station": station, "arrives": time, "departs": time, "km": index * 100})
    };
    calls.split(", ").enumerate().map(stop).collect()
}

/// A train in UTC that confirms orders at once. Car 1 has one row of second class with these columns,
/// at 1000 a leg, and car 2 has one first-class seat, at 2500 a leg.
pub fn line(calls: &str, columns: &str) -> Value {
    json!({"timezone": "UTC", "dates": [DATE, NEXT_DATE], "hold_seconds": 0, "stops": stops(calls),
        "cars": [{"number": 1, "class": "second", "rows": 1, "columns": columns},
                 {"number": 2, "class": "first", "rows": 1, "columns": "A"}],
        "fares": {"currency": "EUR", "per_km": {"first": "0.25", "second": "0.10"}, "concessions": {"child": 50}}})
}

/// The object with these members added or replaced.
pub fn with(mut object: Value, members: Value) -> Value {
    for (name, value) in members.as_object().unwrap() {
        object[name] = value.clone();
    }
    object
}

/// A cluster with these trains, whose buyers may ask as fast as they like.
pub fn railway(plan: Plan, trains: &[(&str, Value)]) -> Shop {
    let shop = plan.flag("--buyer-rate=1000").start();
    for (code, definition) in trains {
        shop.admin()
            .put(&format!("/v1/trains/{code}"), definition.clone())
            .expect(201);
    }
    shop
}

/// One node on SQLite, for tests of rules.
pub fn alone() -> Plan {
    sqlite().nodes(1)
}

/// The train `out` from A by B to C, and the train `back`, each with these further members.
pub fn out_and_back(plan: Plan, columns: &str, members: Value) -> Shop {
    let train = |calls| with(line(calls, columns), members.clone());
    let trains = [
        ("out", train("A 08:00, B 09:00, C 10:00")),
        ("back", train("C 16:00, B 17:00, A 18:00")),
    ];
    railway(plan, &trains)
}

#[track_caller]
pub fn edit_train(shop: &Shop, train: &str, patch: Value) -> Value {
    shop.admin()
        .patch(&format!("/v1/trains/{train}"), patch)
        .expect(200)
}

pub fn run_path(train: &str, rest: &str) -> String {
    format!("/v1/trains/{train}/runs/{DATE}{rest}")
}

#[track_caller]
pub fn cancel_run(shop: &Shop, train: &str) -> Value {
    settled(|| shop.admin().post(&run_path(train, "/cancel"), json!({}))).expect(200)
}

/// A trip of an itinerary, in second class on [`DATE`]. A passenger is `id` or `id:seat`.
pub fn ride(train: &str, from: &str, to: &str, passengers: &[&str]) -> Value {
    let run = json!({"train": train, "run": DATE});
    with(trip(from, to, passengers), run)
}

/// The trips from A to C and back again on [`out_and_back`].
pub fn round_trip(passengers: &[&str]) -> [Value; 2] {
    [
        ride("out", "A", "C", passengers),
        ride("back", "C", "A", passengers),
    ]
}

/// Posts as a careful client does. The new idempotency key also rules out a stale refusal.
fn post_once(caller: &Api, path: &str, body: Value) -> Answer {
    let caller = caller.key(rand::random::<u64>());
    settled(|| caller.post(path, body.clone()))
}

fn post_to_run(caller: &Api, resource: &str, mut ride: Value) -> Answer {
    let members = ride.as_object_mut().unwrap();
    let [train, run] = ["train", "run"].map(|name| text(&members.remove(name).unwrap()));
    let path = format!("/v1/trains/{train}/runs/{run}/{resource}");
    post_once(caller, &path, ride)
}

/// Orders a [`ride`] on its own.
pub fn order(caller: &Api, ride: Value) -> Answer {
    post_to_run(caller, "orders", ride)
}

/// Orders a ride for one passenger, who is also the buyer.
pub fn travel(api: &Api, buyer: &str, train: &str, from: &str, to: &str) -> Answer {
    order(&api.buyer(buyer), ride(train, from, to, &[buyer]))
}

/// Makes an entry for a [`ride`], which has to wait.
#[track_caller]
pub fn wait_for_ride(caller: &Api, ride: Value) {
    let entry = post_to_run(caller, "entries", ride).expect(201);
    assert_eq!(entry["status"], "waiting");
}

pub fn book(caller: &Api, trips: &[Value]) -> Answer {
    post_once(caller, ITINERARIES, json!({"trips": trips}))
}

pub fn itinerary_path(itinerary: &Value) -> String {
    format!("{ITINERARIES}/{}", text(&itinerary["id"]))
}

/// Does something to an itinerary with the shop's key.
pub fn act_on_itinerary(api: &Api, itinerary: &Value, action: &str, body: Value) -> Answer {
    let path = format!("{}/{action}", itinerary_path(itinerary));
    settled(|| api.shop().post(&path, body.clone()))
}

pub fn orders_of(itinerary: &Value) -> &[Value] {
    itinerary["orders"].as_array().expect("a list of orders")
}

pub fn order_ids(itinerary: &Value) -> Vec<String> {
    let ids = orders_of(itinerary).iter().map(|order| text(&order["id"]));
    ids.collect()
}

/// Waits until the itinerary's orders have these statuses, and returns it.
#[track_caller]
pub fn shows_itinerary(api: &Api, itinerary: &Value, statuses: &[&str]) -> Value {
    let orders = statuses.iter().map(|status| json!({"status": status}));
    let expected = json!({"orders": orders.collect::<Value>()});
    shows_nested(&api.shop(), &itinerary_path(itinerary), expected)
}

pub fn exchange(api: &Api, order: &str, body: Value) -> Answer {
    settled(|| act(api, order, "exchange", body.clone()))
}

/// Waits until the order has these members, and returns it with its history.
#[track_caller]
pub fn shows_order(api: &Api, order: &str, members: Value) -> Value {
    shows_nested(&api.shop(), &format!("/v1/orders/{order}"), members)
}

/// The types of all the order's events so far, without `order.`, as in `held confirmed`.
#[track_caller]
pub fn history(api: &Api, order: &str) -> String {
    let order = shows_order(api, order, json!({"id": order}));
    let steps = order["history"].as_array().unwrap().iter();
    let types = steps.map(|step| text(&step["event"]).replace("order.", ""));
    types.collect::<Vec<_>>().join(" ")
}

/// An order's seats, as in `2-7C 2-7D`.
pub fn seats_of(order: &Value) -> String {
    let seat = |it: &Value| format!("{}-{}{}", it["car"], it["row"], text(&it["column"]));
    let seats = order["tickets"].as_array().unwrap().iter().map(seat);
    seats.collect::<Vec<_>>().join(" ")
}

/// Waits until the search shows this many free second-class seats on [`DATE`].
pub fn await_free(api: &Api, train: &str, from: &str, to: &str, free: u64) {
    wait_for(&format!("{free} free seats on {train}"), || {
        journeys(api, &format!("from={from}&to={to}&date={DATE}"))
            .into_iter()
            .find(|it| it["train"] == train && it["classes"]["second"]["available"] == free)
    });
}

/// A time on [`DATE`] in UTC, as an order shows it.
pub fn at(time: &str) -> String {
    format!("{DATE}T{time}:00+00:00")
}

pub fn date_in_days(days: i64) -> String {
    in_seconds(days * 86_400)[..10].to_owned()
}

/// Restarts the only node of a shop on SQLite with its clock ahead. It needs faketime.
pub fn skip_days(shop: &mut Shop, days: u32) {
    skew_clock(&mut shop.nodes[0], &format!("+{days}d"));
    shop.nodes[0].restart();
}

#[track_caller]
pub fn erase(shop: &Shop, buyer: &str) -> Value {
    settled(|| shop.admin().post("/v1/erasures", json!({"buyer": buyer}))).expect(200)
}
