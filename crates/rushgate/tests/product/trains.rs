//! Seats, leg by leg.

use crate::support::*;

on_every_store!(
    two_nodes_sell_every_seat_of_every_leg_once,
    an_edit_that_would_harm_a_ticket_is_refused_and_any_other_is_followed,
    seats_are_blocked_passengers_cancelled_and_runs_called_off,
    a_node_follows_edits_with_or_without_their_notes,
);

const TRAIN: &str = "/v1/trains/G1";
const RUN: &str = "/v1/trains/G1/runs/2040-02-01";
pub const SEATS: &str = "/v1/trains/G1/runs/2040-02-01/orders";

/// Ten second-class seats and two first-class ones, over three legs.
pub fn train() -> Value {
    json!({"timezone": "Asia/Shanghai", "dates": ["2040-02-01", "2040-02-02"], "hold_seconds": 0,
        "stops": [{"station": "A", "departs": "06:43", "km": 0}, {"station": "B", "arrives": "08:20", "departs": "08:23", "km": 406},
                  {"station": "C", "departs": "23:50", "km": 406.125}, {"station": "D", "arrives": "25:10", "km": 1318}],
        "cars": [{"number": 1, "class": "first", "rows": 1, "columns": "A F"}, {"number": 2, "class": "second", "rows": 2, "columns": "ABC DF"}],
        "fares": {"currency": "CNY", "per_km": {"first": "0.48", "second": "0.36"}}})
}

/// A passenger is `id` or `id:seat`.
pub fn trip(from: &str, to: &str, passengers: &[&str]) -> Value {
    let passenger = |text: &&str| {
        text.split_once(':').map_or(
            json!({"id": text}),
            |(id, seat)| json!({"id": id, "seat": seat}),
        )
    };
    json!({"from": from, "to": to, "class": "second", "passengers": passengers.iter().map(passenger).collect::<Value>()})
}

pub fn running(plan: Plan, train: Value) -> Shop {
    let shop = plan.flag("--buyer-rate=1000").start();
    shop.admin().put(TRAIN, train).expect(201);
    shop
}

fn seats(order: &Value) -> String {
    let seat = |ticket: &Value| format!("{}{}", ticket["row"], ticket["column"].as_str().unwrap());
    order["tickets"]
        .as_array()
        .unwrap()
        .iter()
        .map(seat)
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn journeys(api: &Api, query: &str) -> Vec<Value> {
    api.get(&format!("/v1/journeys?{query}")).expect(200)["journeys"]
        .as_array()
        .unwrap()
        .clone()
}

fn await_free(api: &Api, query: &str, free: u64) {
    let found = || {
        journeys(api, &format!("{query}&date=2040-02-01"))
            .pop()
            .filter(|it| it["classes"]["second"]["available"] == free)
    };
    rushgate_testkit::process::wait_for("the count of free seats", found);
}

fn two_nodes_sell_every_seat_of_every_leg_once(plan: Plan) {
    let shop = running(plan, train());
    assert_eq!(
        shop.audit()["inventories"],
        0,
        "a run costs nothing until its first order"
    );
    let order = |racer: usize, from, to, party: &[&str]| {
        settled(|| {
            shop.on(racer)
                .buyer(format!("{from}{racer}"))
                .post(SEATS, trip(from, to, party))
        })
    };
    assert_eq!(
        count(
            &race(9, |racer| order(racer, "A", "C", &["x", "y", "z"])),
            "created"
        ),
        3
    );
    await_free(&shop.on(1), "from=B&to=D", 1);
    await_free(&shop.on(0), "from=C&to=D", 10);
    assert_eq!(
        count(
            &race(40, |racer| order(
                racer + 9,
                ["A", "B", "C"][racer % 3],
                ["B", "C", "D"][racer % 3],
                &["x"]
            )),
            "created"
        ),
        12
    );
    await_free(&shop.on(1), "from=C&to=D", 0);
    assert_eq!(shop.audit()["sold"], 21);
    // The control: the audit notices one order's seats given to another.
    shop.sql().run("UPDATE rushgate_orders SET details = (SELECT details FROM (SELECT details FROM rushgate_orders WHERE serial = 1 LIMIT 1) AS one) WHERE serial = 2");
    let report = || shop.run(&["audit", "--database", &shop.url]).1;
    assert!(report().contains("sold twice on one leg") && !report().contains("overlapping"));
    shop.sql()
        .run("UPDATE rushgate_orders SET buyer = 'one' WHERE serial <= 2");
    assert!(report().contains("overlapping tickets"));
}

fn an_edit_that_would_harm_a_ticket_is_refused_and_any_other_is_followed(plan: Plan) {
    let shop = running(plan, train());
    let (admin, api) = (shop.admin(), shop.on(1));
    let sold = api
        .buyer("ann")
        .key("k")
        .post(SEATS, trip("B", "D", &["ann:F1"]))
        .expect(201);
    let edited = |edit: &dyn Fn(&mut Value)| {
        let mut train = train();
        edit(&mut train);
        admin.patch(TRAIN, train)
    };
    let harms: [&dyn Fn(&mut Value); 7] = [
        &|it| it["dates"] = json!(["2040-02-02"]),
        &|it| it["timezone"] = "Asia/Tokyo".into(),
        &|it| it["stops"][1]["departs"] = "08:22".into(),
        &|it| it["stops"][1]["boarding"] = false.into(),
        &|it| it["stops"][3]["station"] = "E".into(),
        &|it| it["cars"][1]["columns"] = "ABC D".into(),
        &|it| it["cars"][1]["class"] = "first".into(),
    ];
    harms
        .into_iter()
        .for_each(|harm| drop(edited(harm).refused("conflict", "G1 on 2040-02-01")));
    admin
        .send("DELETE", TRAIN, "")
        .refused("conflict", "2040-02-01");
    admin.put(TRAIN, train()).expect(200);
    let harmless = |it: &mut Value| {
        it["stops"]
            .as_array_mut()
            .unwrap()
            .insert(2, json!({"station": "Halt", "departs": "09:00", "km": 406}));
        it["stops"]
            .as_array_mut()
            .unwrap()
            .insert(0, json!({"station": "Depot", "departs": "06:00", "km": 0}));
        (it["cars"][1]["rows"], it["dates"]) = (3.into(), json!(["2040-02-01"]));
    };
    edited(&harmless).expect(200);
    await_free(&api, "from=Halt&to=C", 14);
    await_free(&api, "from=Depot&to=B", 15);
    assert_eq!(
        api.buyer("ann")
            .key("k")
            .post(SEATS, trip("B", "D", &["ann:F1"]))
            .expect(200),
        sold
    );
    api.buyer("ann")
        .key("k")
        .post(SEATS, trip("B", "C", &["ann:F1"]))
        .refused("key_reused", "");
    assert_eq!(
        seats(
            &api.buyer("bob")
                .post(SEATS, trip("Depot", "B", &["bob"]))
                .expect(201)
        ),
        seats(&sold)
    );
    admin.patch(TRAIN, json!({"paused": true})).expect(200);
    api.buyer("cy")
        .post(SEATS, trip("A", "B", &["cy"]))
        .refused("paused", "");
    shop.audit();
}

fn a_node_follows_edits_with_or_without_their_notes(plan: Plan) {
    let shop = running(plan, train());
    let (admin, other) = (shop.admin(), shop.on(1).admin());
    let await_codes = |query: &str, codes: Value| {
        let listed = || {
            column(
                &other.all(&format!("/v1/trains?limit=1{query}"), "trains"),
                "code",
            )
        };
        rushgate_testkit::process::wait_for("the list", || (listed() == codes).then_some(()));
    };
    await_codes("", json!(["G1"]));
    ["G2", "G", "H1"].into_iter().for_each(|code| {
        drop(
            admin
                .put(&format!("/v1/trains/{code}"), train())
                .expect(201),
        )
    });
    admin.send("DELETE", TRAIN, "").expect(200);
    await_codes("&prefix=G", json!(["G", "G2"]));
    shop.sql().run("DELETE FROM rushgate_edits");
    admin.send("DELETE", "/v1/trains/G2", "").expect(200);
    admin
        .patch("/v1/trains/G", json!({"paused": true, "gate": {}}))
        .expect(200);
    await_codes("", json!(["G", "H1"]));
    let mut read = shows(&other, "/v1/trains/G", json!({"paused": true}));
    read["gate"] = json!({});
    admin.put("/v1/trains/G", read.clone()).expect(200);
    admin.put("/v1/trains/H1", read).refused("invalid", "code");
}

#[test]
fn a_run_that_has_left_the_timetable_for_now_is_not_finished() {
    let shop = running(sqlite().nodes(1), train());
    let (admin, api) = (shop.admin(), shop.on(0));
    let id = api
        .buyer("ann")
        .post(SEATS, trip("A", "B", &["ann"]))
        .created();
    act(&api, &id, "cancel", json!({})).expect(200);
    admin.send("DELETE", TRAIN, "").expect(200);
    assert_eq!(
        admin
            .post("/v1/erasures", json!({"buyer": "ann"}))
            .expect(200)["erased"],
        0
    );
    admin.put(TRAIN, train()).expect(201);
    api.buyer("bob")
        .post(SEATS, trip("A", "B", &["bob"]))
        .created();
}

#[test]
fn zones_come_from_the_binary_and_not_from_the_host() {
    let mut shop = running(sqlite().nodes(1), train());
    let (folder, zones) = (
        shop.folder.join("zones"),
        std::path::Path::new("/usr/share/zoneinfo"),
    );
    std::fs::create_dir_all(folder.join("Asia")).unwrap();
    std::fs::copy(zones.join("UTC"), folder.join("Asia/Shanghai")).unwrap();
    shop.nodes[0].command.env("TZDIR", folder);
    shop.nodes[0].restart();
    assert_eq!(
        shop.on(0).get(RUN).expect(200)["stops"][0]["departs_at"],
        "2040-02-01T06:43:00+08:00"
    );
}

fn seats_are_blocked_passengers_cancelled_and_runs_called_off(plan: Plan) {
    let shop = running(plan, train());
    let (admin, api) = (shop.admin(), shop.on(1));
    let family = api
        .buyer("ann")
        .post(SEATS, trip("A", "D", &["a", "b", "c"]))
        .created();
    let block = |method: &str, seat: &str| admin.send(method, &format!("{RUN}/blocks/{seat}"), "");
    assert_eq!(block("PUT", "2-1A").expect(200)["orders"][0]["id"], family);
    assert_eq!(block("PUT", "2-2F").expect(200)["orders"], json!([]));
    block("PUT", "2-3A").refused("not_found", "3A");
    await_free(&api, "from=A&to=D", 6);
    for (passenger, restock) in [("a", true), ("b", false), ("b", true)] {
        act(
            &api,
            &family,
            "refund",
            json!({"passenger": passenger, "restock": restock}),
        )
        .expect(200);
    }
    block("DELETE", "2-1A").expect(200);
    await_free(&api, "from=A&to=D", 7);
    shows(&api, RUN, json!({"sold": 1, "withdrawn": 1}));
    let map = api.get(&format!("{RUN}/seats?from=A&to=B")).expect(200);
    assert_eq!(
        column(&map["cars"][1]["seats"].as_array().unwrap()[..4], "free"),
        json!([true, false, false, true])
    );
    api.buyer("ann")
        .post(SEATS, trip("A", "B", &["b"]))
        .created();
    let affected = [(); 2]
        .map(|()| admin.post(&format!("{RUN}/cancel"), json!({})).expect(200)["orders"].clone());
    assert_eq!(
        (
            column(affected[0].as_array().unwrap(), "cause"),
            &affected[0]
        ),
        (json!(["run_cancelled", "run_cancelled"]), &affected[1])
    );
    api.buyer("bob")
        .key("k")
        .post(SEATS, trip("A", "B", &["bob"]))
        .refused("closed", "cancelled");
    assert!(journeys(&api, "from=A&to=B&date=2040-02-01").is_empty());
    assert_eq!(shop.audit()["sold"], 0);
}

#[test]
fn a_party_sits_together_and_a_choice_is_honoured_or_explained() {
    let shop = running(sqlite().nodes(1), train());
    let order = |buyer: &str, trip: Value| shop.on(0).buyer(buyer).post(SEATS, trip);
    let chosen = order("ann", trip("A", "B", &["a:C1", "b:D2"])).expect(201);
    assert_eq!(
        (&*seats(&chosen), &chosen["seat_choice"]),
        ("1C 2D", &json!("honoured"))
    );
    assert_eq!(
        (&chosen["tickets"][0]["price"], &chosen["total"]),
        (&json!(14616), &json!(29232))
    );
    let mut insistent = trip("A", "B", &["a:C1", "b:D1"]);
    insistent["exact_seats"] = true.into();
    order("bob", insistent).refused("conflict", "exact_seats");
    assert_eq!(
        seats(&order("cy", trip("A", "B", &["a", "b", "c"])).expect(201)),
        "2A 2B 2C"
    );
    let nearest = order("bob", trip("A", "B", &["a:C1", "b:D1"])).expect(201);
    assert_eq!(
        (&*seats(&nearest), &nearest["seat_choice"]),
        ("1B 1D", &json!("nearest"))
    );
    // The tightest fit: a seat that is taken up to here, not one that is free throughout.
    assert_eq!(
        seats(&order("dee", trip("B", "C", &["d"])).expect(201)),
        "1B"
    );
    // 0.125 km at 0.36 is 4.5 fen, which rounds up.
    assert_eq!(order("eve", trip("B", "C", &["e"])).expect(201)["total"], 5);
    order("fay", trip("A", "B", &["a", "b", "c", "d"])).refused("sold_out", "only 3");
    order("fay", trip("A", "B", &["a", "b", "c"])).created();
    order("fay", trip("C", "D", &["d", "e", "f"])).refused("limit_reached", "5");
    order("fay", trip("C", "D", &["a", "b", "c"])).created();
}

#[test]
fn a_passenger_is_kept_from_overlapping_tickets_but_nobody_can_block_a_stranger() {
    let shop = running(sqlite().nodes(1), train());
    let api = shop.on(0);
    let vouched = |buyer: &str, from, to| {
        let mut trip = trip(from, to, &["passport"]);
        trip["buyer"] = buyer.into();
        api.shop().post(SEATS, trip)
    };
    api.buyer("troll")
        .post(SEATS, trip("A", "D", &["passport"]))
        .created();
    api.buyer("troll")
        .post(SEATS, trip("B", "C", &["passport"]))
        .refused("conflict", "passengers[0]");
    vouched("ann", "A", "C").created();
    vouched("bob", "B", "D").refused("conflict", "passengers[0]");
    vouched("bob", "C", "D").created();
    shop.audit();
}

#[test]
fn sales_open_with_the_horizon_and_close_stop_by_stop() {
    let today = jiff::Timestamp::now().in_tz("UTC").unwrap();
    let (yesterday, minutes) = (
        today.date().yesterday().unwrap(),
        24 * 60 + i32::from(today.hour()) * 60 + i32::from(today.minute()),
    );
    let mut train = train();
    // The most stops that a train may have, of which it has left the first 64.
    let stop = |at: i32| json!({"station": at.to_string(), "departs": format!("{}:{:02}", (minutes + at * 10 - 635) / 60, (minutes + at * 10 - 635) % 60), "km": at});
    (train["stops"], train["timezone"], train["booking_days"]) =
        ((0..129).map(stop).collect(), "UTC".into(), 30.into());
    train["dates"] = json!([yesterday, "2040-02-01"]);
    let shop = running(sqlite().nodes(1), train);
    let (ann, run) = (
        shop.on(0).buyer("ann"),
        format!("{TRAIN}/runs/{yesterday}/orders"),
    );
    ann.post(&run, trip("63", "128", &["a"]))
        .refused("closed", "");
    assert_eq!(
        ann.post(&run, trip("64", "128", &["a"])).expect(201)["total"],
        64 * 36
    );
    ann.post(&run, trip("127", "128", &["a"]))
        .refused("conflict", "passengers[0]");
    ann.post(SEATS, trip("0", "128", &["a"]))
        .refused("not_open", "2040-01-02T00:00:00Z");
}

#[test]
fn a_bad_train_or_trip_names_its_field() {
    let shop = running(sqlite().nodes(1), train());
    for (member, value, cause) in [
        ("/timezone", json!("Mars/Olympus"), "timezone"),
        ("/dates", json!([]), "dates"),
        ("/dates/0", json!("2040-02-30"), "dates[0]"),
        ("/stops/1/departs", json!("8h23"), "stops[1].departs"),
        ("/stops/3/arrives", json!("01:10"), "25:10"),
        ("/stops/2/km", json!(5), "stops[2].km"),
        ("/stops/2/km", Value::Null, "stops[2].km"),
        ("/cars/1/number", json!(1), "cars[1].number"),
        ("/cars/1/columns", json!("ABA"), "cars[1].columns"),
        ("/cars/1/class", json!("third"), "fares.per_km.third"),
        ("/fares/per_km/first", json!("-1"), "fares.per_km.first"),
    ] {
        let mut train = train();
        *train.pointer_mut(member).unwrap() = value;
        shop.admin()
            .put("/v1/trains/new", train)
            .refused("invalid", cause);
    }
    for (trip, cause) in [
        (trip("C", "A", &["a"]), "does not reach A"),
        (trip("A", "Z", &["a"]), "does not stop at Z"),
        (trip("A", "B", &[]), "passengers"),
        (
            trip("A", "B", &["a", "b", "c", "d", "e", "f"]),
            "passengers",
        ),
        (trip("A", "B", &["a", "a"]), "passengers[1].id"),
        (trip("A", "B", &["a:E1"]), "no column E"),
        (trip("A", "B", &["a:1A"]), "passengers[0].seat"),
    ] {
        shop.on(0)
            .buyer("ann")
            .post(SEATS, trip)
            .refused("invalid", cause);
    }
    assert_eq!(shop.audit()["inventories"], 0);
}
