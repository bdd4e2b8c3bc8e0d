//! Finding stations and journeys.

use crate::support::*;
use crate::trains::{SEATS, journeys, running, train, trip};

#[test]
fn search_finds_overnight_runs_loops_and_stations_by_any_spelling() {
    let stop = |station: &str, departs: &str| json!({"station": station, "departs": departs});
    let mut train = train();
    train["stops"] = json!([stop("Montréal", "22:00"), stop("北京南", "23:00"), {"station": "Yard", "departs": "24:30", "boarding": false, "leaving": false},
        {"station": "Winnipeg", "departs": "48:30", "timezone": "America/Chicago"}, stop("Montréal", "100:00"), stop("北京南", "110:29")]);
    (train["timezone"], train["fares"], train["dates"]) =
        ("America/Toronto".into(), Value::Null, json!([]));
    train["calendar"] =
        json!({"weekdays": ["fri"], "from": "2040-01-01", "except": ["2040-02-10"]});
    let shop = running(sqlite().nodes(1), train);
    let api = shop.on(0);
    let times = |query: &str| {
        journeys(&api, query)
            .iter()
            .map(|it| format!("{} {}", it["run"], it["departs_at"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        times("from=montreal&to=北京南&date=2040-02-03"),
        ["2040-02-03 2040-02-03T22:00:00-05:00"]
    );
    assert_eq!(
        times("from=Montréal&to=北京南&date=2040-02-07"),
        ["2040-02-03 2040-02-07T04:00:00-05:00"]
    );
    assert_eq!(
        times("from=Winnipeg&to=Montréal&date=2040-02-04"),
        ["2040-02-03 2040-02-04T23:30:00-06:00"]
    );
    // The clocks go forward on 11 March, in mid-run.
    assert_eq!(
        times("from=Montréal&to=北京南&date=2040-03-13"),
        ["2040-03-09 2040-03-13T05:00:00-04:00"]
    );
    assert!(
        times("from=Montréal&to=北京南&date=2040-02-10").is_empty()
            && times("from=Yard&to=Winnipeg&date=2040-02-04").is_empty()
    );
    assert_eq!(
        api.get("/v1/journeys?from=Montreal&to=Paris&date=2040-02-03")
            .expect(200)["unknown_stations"],
        json!(["Paris"])
    );
    assert_eq!(
        journeys(&api, "from=montreal&to=北京南&date=2040-02-03")[0]["from"],
        "Montréal"
    );
    for (part, name) in [
        ("TREAL", "Montréal"),
        ("京", "北京南"),
        ("beijing", "北京南"),
    ] {
        assert_eq!(
            api.get(&format!("/v1/stations?q={part}")).expect(200)["stations"],
            json!([{"name": name, "trains": 1}])
        );
    }
    let (ann, run) = (api.buyer("ann"), "/v1/trains/G1/runs/2040-02-03/orders");
    ann.post(run, trip("Yard", "Winnipeg", &["a"]))
        .refused("invalid", "nobody may board");
    ann.post(run, trip("Montréal", "北京南", &["a"])).created();
    let mut second_lap = trip("Montréal", "北京南", &["a"]);
    second_lap["departs_at"] = "2040-02-07T04:00:00-05:00".into();
    ann.post(run, second_lap).created();
    ann.post(SEATS, trip("Montréal", "北京南", &["a"]))
        .refused("not_found", "2040-02-01");
}

#[test]
fn search_joins_no_two_trains_or_timetables_and_follows_edits() {
    let stops = |stations: &str| -> Value {
        let stop = |(hour, station)| json!({"station": station, "departs": format!("1{hour}:00")});
        stations.split(' ').enumerate().map(stop).collect()
    };
    let calling = |stations: &str| {
        let mut train = train();
        (train["stops"], train["fares"]) = (stops(stations), Value::Null);
        train
    };
    let mut diverted = calling("A X");
    diverted["variants"] = json!([{"dates": ["2040-02-03"], "stops": stops("X Y B")}]);
    let shop = running(sqlite().nodes(1), diverted);
    let (admin, api) = (shop.admin(), shop.on(0));
    for (code, stations) in [
        ("up", "A B"),
        ("down", "B A"),
        ("out", "A Y"),
        ("in", "Y X B"),
        ("loop", "A Y A B X B"),
    ] {
        admin
            .put(&format!("/v1/trains/{code}"), calling(stations))
            .expect(201);
    }
    let found = |query: &str| {
        let describe = |it: &Value| {
            format!(
                "{} {}",
                it["train"],
                &it["departs_at"].as_str().unwrap()[11..13]
            )
        };
        journeys(&api, query)
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(", ")
            .replace('"', "")
    };
    assert_eq!(found("from=A&to=B&date=2040-02-01"), "up 10, loop 12");
    assert_eq!(found("from=B&to=A&date=2040-02-01"), "down 10");
    assert_eq!(found("from=A&to=B&date=2040-02-03"), "");
    assert_eq!(found("from=X&to=B&date=2040-02-03"), "G1 10");

    let reroute = |code: &str, stations| {
        admin.patch(
            &format!("/v1/trains/{code}"),
            json!({"stops": stops(stations)}),
        )
    };
    reroute("up", "B Z").expect(200);
    reroute("down", "X A B").expect(200);
    assert_eq!(found("from=A&to=B&date=2040-02-01"), "down 11, loop 12");
    let stations =
        |part: &str| api.get(&format!("/v1/stations?q={part}")).expect(200)["stations"].clone();
    assert_eq!(stations("a"), json!([{"name": "A", "trains": 4}]));
    assert_eq!(stations("z"), json!([{"name": "Z", "trains": 1}]));
    reroute("up", "A B").expect(200);
    assert_eq!(stations("z"), json!([]));
}

#[test]
fn a_search_during_an_edit_still_finds_the_train() {
    let shop = running(sqlite().nodes(1), train());
    shop.on(0)
        .buyer("ann")
        .post(SEATS, trip("A", "B", &["ann"]))
        .created();
    race(9, |racer| {
        for again in 0..150 {
            if racer == 0 {
                let title = json!({"title": again.to_string()});
                shop.admin().patch("/v1/trains/G1", title).expect(200);
            } else {
                let found = journeys(&shop.on(0), "from=A&to=B&date=2040-02-01");
                assert_eq!(column(&found, "train"), json!(["G1"]));
            }
        }
    });
}

#[test]
fn two_timetables_may_share_no_date_however_early() {
    let shop = sqlite().nodes(1).start();
    let put = |variant: Value| {
        let mut train = train();
        (train["dates"], train["calendar"]) = (
            json!([]),
            json!({"weekdays": ["fri"], "until": "1969-12-31"}),
        );
        train["variants"] = json!([{"calendar": variant, "stops": train["stops"]}]);
        shop.admin().put("/v1/trains/G1", train)
    };
    put(json!({"weekdays": ["fri"]})).refused("invalid", "already has a timetable for 1969-12");
    put(json!({"weekdays": ["fri"], "from": "1970-01-01"})).expect(201);
}
