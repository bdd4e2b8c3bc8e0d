//! Other names of stations, and the rest of a train's `stations`.

use crate::support::*;
use crate::trains::journeys;
use crate::travel::*;

fn aliased() -> Value {
    let stations = json!({"Hauptbahnhof": {"aliases": ["Stuttgart", "Stoccarda"]},
        "Wien": {"aliases": ["Vídeň"]}});
    let train = line("Hauptbahnhof 08:00, Wien 09:00", "AB");
    with(train, json!({"stations": stations}))
}

fn stations(api: &Api, part: &str) -> Value {
    api.get(&format!("/v1/stations?q={part}")).expect(200)["stations"].take()
}

#[test]
fn a_station_is_found_once_by_part_of_any_alias_and_is_given_by_its_name() {
    let shop = railway(alone(), &[("T", aliased())]);
    let api = shop.on(0);
    for (part, name) in [
        ("STUTT", "Hauptbahnhof"),
        ("st", "Hauptbahnhof"),
        ("haupt", "Hauptbahnhof"),
        ("viden", "Wien"),
    ] {
        assert_includes(stations(&api, part), json!([{"name": name, "trains": 1}]));
    }
}

#[test]
fn a_search_takes_an_alias_for_every_train_at_the_station_but_an_order_takes_the_name() {
    let plain = line("Hauptbahnhof 10:00, Wien 11:00", "A");
    let onward = line("Wien 12:00, Graz 13:00", "A");
    let trains = [("T", aliased()), ("plain", plain), ("onward", onward)];
    let shop = railway(alone(), &trains);
    let api = shop.on(0);
    assert_includes(
        api.get(&format!("/v1/journeys?from=stuttgart&to=Viden&date={DATE}"))
            .expect(200),
        json!({"unknown_stations": null, "journeys": [
            {"train": "T", "from": "Hauptbahnhof", "to": "Wien"}, {"train": "plain"}]}),
    );
    assert_includes(
        api.get(&format!(
            "/v1/journeys?from=Stuttgart&to=Graz&date={DATE}&changes=1"
        ))
        .expect(200),
        json!({"connections": [{"trips": [{"from": "Hauptbahnhof"}, {"to": "Graz"}]}]}),
    );
    travel(&api, "ann", "T", "Stuttgart", "Wien").refused("invalid", "Stuttgart");
    travel(&api, "ann", "T", "Hauptbahnhof", "Wien").created();
}

#[test]
fn a_stations_own_name_goes_before_another_stations_alias() {
    let namesake = line("Stuttgart 10:00, Wien 11:00", "A");
    let shop = railway(alone(), &[("T", aliased()), ("namesake", namesake)]);
    let found = journeys(&shop.on(0), &format!("from=Stuttgart&to=Wien&date={DATE}"));
    assert_includes(found, json!([{"train": "namesake", "from": "Stuttgart"}]));
}

#[test]
fn an_alias_that_two_stations_share_lists_both_and_names_neither_in_a_search() {
    let suburb = json!({"stations": {"Cannstatt": {"aliases": ["Stuttgart"]}}});
    let local = with(line("Cannstatt 07:00, Hauptbahnhof 07:10", "A"), suburb);
    let shop = railway(alone(), &[("T", aliased()), ("local", local)]);
    assert_includes(
        stations(&shop.on(0), "Stuttgart"),
        json!([{"name": "Hauptbahnhof"}, {"name": "Cannstatt"}]),
    );
    let search = format!("/v1/journeys?from=Stuttgart&to=Wien&date={DATE}");
    assert_eq!(
        shop.on(0).get(&search).expect(200)["unknown_stations"],
        json!(["Stuttgart"])
    );
}

#[test]
fn an_alias_lasts_on_every_node_for_as_long_as_some_train_gives_it() {
    let mut shop = railway(sqlite(), &[("T", aliased()), ("U", aliased())]);
    edit_train(&shop, "T", json!({"stations": null}));
    let known = json!({"stations": [{"name": "Hauptbahnhof", "trains": 2}]});
    assert_includes(stations(&shop.on(0), "stutt"), known["stations"].clone());
    shop.nodes[1].restart();
    shows_nested(&shop.on(1), "/v1/stations?q=stutt", known);
    shop.admin().send("DELETE", "/v1/trains/U", "").expect(200);
    for node in 0..2 {
        let api = shop.on(node);
        shows(&api, "/v1/stations?q=stutt", json!({"stations": []}));
        let search = format!("/v1/journeys?from=Stuttgart&to=Wien&date={DATE}");
        shows(&api, &search, json!({"unknown_stations": ["Stuttgart"]}));
    }
}

#[test]
fn a_bad_member_of_stations_is_named() {
    let shop = alone().start();
    let put = |station: Value| {
        let train = with(aliased(), json!({"stations": {"Wien": station}}));
        shop.admin().put("/v1/trains/T", train)
    };
    let aliases = |count| Value::from_iter((0..count).map(|it| format!("alias {it}")));
    for (station, cause) in [
        (json!({"aliases": aliases(21)}), "aliases"),
        (json!({"aliases": [""]}), "aliases"),
        (json!({"aliases": "Vienna"}), "aliases"),
        (json!({"change_seconds": -1}), "change_seconds"),
        (json!({"change_seconds": "5m"}), "change_seconds"),
        (json!({"changing": "no"}), "changing"),
        (json!({"platform": 3}), "platform"),
    ] {
        put(station).refused("invalid", cause);
    }
    put(json!({"aliases": aliases(20)})).expect(201);
}
