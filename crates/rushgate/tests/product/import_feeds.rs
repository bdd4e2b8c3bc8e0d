//! Small feeds for the tests of `rushgate import`.

use std::collections::BTreeMap;
use std::io::Write;

use crate::support::*;

/// The text of each file, and of `template.json`.
pub type Feed = BTreeMap<&'static str, String>;

/// The service `both` runs on these two dates, and `first` and `second` on one each.
pub const FIRST: &str = "2040-02-06";
pub const SECOND: &str = "2040-02-07";

/// Three stops 50 km apart.
pub const STOPS: &str = "a,Ash,45,9,\nb,Birch,45.4497,9,\nc,Cedar,45.8993,9,\n";

/// A feed whose trains have two seats at 0.10 a km.
///
/// A trip is written `ID,NUMBER,ROUTE,SERVICE` and then its calls, each `STOP@TIME` or
/// `STOP@TIME@DISTANCE`. A lone time stands for calls at `a`, `b` and `c`, an hour apart.
pub fn feed_of(trips: &[impl AsRef<str>]) -> Feed {
    let mut trip_rows = "trip_id,trip_short_name,route_id,service_id\n".to_owned();
    let mut times = "trip_id,stop_sequence,stop_id,departure_time,shape_dist_traveled\n".to_owned();
    for trip in trips {
        let (row, calls) = trip.as_ref().split_once(' ').unwrap();
        trip_rows += &format!("{row}\n");
        let id = row.split(',').next().unwrap();
        for (sequence, call) in written_out(calls).split(' ').enumerate() {
            times += &format!("{id},{sequence},{}\n", call.replace('@', ","));
        }
    }
    let template = json!({
        "cars": [{"number": 1, "class": "second", "rows": 1, "columns": "AB"}],
        "fares": {"currency": "EUR", "per_km": {"second": "0.10"}},
    });
    let dates = "service_id,date,exception_type\nboth,20400206,1\nboth,20400207,1\nfirst,20400206,1\nsecond,20400207,1\n";
    let feed = Feed::from([
        (
            "agency.txt",
            "agency_name,agency_timezone\nWoodland,UTC\n".into(),
        ),
        (
            "routes.txt",
            "route_id,route_short_name\nr,Red\ng,Green\n".into(),
        ),
        ("calendar_dates.txt", dates.into()),
        ("trips.txt", trip_rows),
        ("stop_times.txt", times),
        ("template.json", template.to_string()),
    ]);
    with_stops(feed, STOPS)
}

fn written_out(calls: &str) -> String {
    if calls.contains('@') {
        return calls.into();
    }
    let (hour, minute) = calls.split_once(':').unwrap();
    let hour: u32 = hour.parse().unwrap();
    format!(
        "a@{hour}:{minute} b@{}:{minute} c@{}:{minute}",
        hour + 1,
        hour + 2
    )
}

/// Each row has an id, a name, a latitude, a longitude and a parent.
pub fn with_stops(mut feed: Feed, rows: &str) -> Feed {
    let header = "stop_id,stop_name,stop_lat,stop_lon,parent_station";
    feed.insert("stops.txt", format!("{header}\n{rows}"));
    feed
}

#[track_caller]
pub fn replaced(mut feed: Feed, file: &'static str, from: &str, to: &str) -> Feed {
    assert!(feed[file].contains(from));
    feed.insert(file, feed[file].replace(from, to));
    feed
}

pub fn of_agency(feed: Feed, name: &str) -> Feed {
    replaced(feed, "agency.txt", "Woodland", name)
}

pub fn node() -> Shop {
    sqlite().nodes(1).flag("--buyer-rate=1000").start()
}

pub fn import(shop: &Shop, feed: &Feed, flags: &[&str]) -> (i32, String) {
    import_through(shop, &shop.nodes[0].url(), feed, flags)
}

pub fn import_through(shop: &Shop, url: &str, feed: &Feed, flags: &[&str]) -> (i32, String) {
    // Zipped as a desktop does it, with the files one level down.
    let mut zip = zip::ZipWriter::new(std::fs::File::create(shop.folder.join("feed.zip")).unwrap());
    for (name, text) in feed {
        zip.start_file(
            format!("feed/{name}"),
            zip::write::SimpleFileOptions::default(),
        )
        .unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    std::fs::write(shop.folder.join("template.json"), &feed["template.json"]).unwrap();
    shop.run(
        &[
            &[
                "import",
                "feed.zip",
                "--template=template.json",
                "--url",
                url,
            ],
            flags,
        ]
        .concat(),
    )
}

#[track_caller]
pub fn says((status, output): (i32, String), expected: i32, words: &str) {
    assert!(
        status == expected && output.contains(words),
        "{status}: {output}"
    );
}

pub fn codes(shop: &Shop) -> Value {
    column(&shop.admin().all("/v1/trains?limit=2", "trains"), "code")
}

/// Imports a feed, insists that it works, and returns the output.
#[track_caller]
pub fn imported(shop: &Shop, feed: &Feed, flags: &[&str]) -> String {
    let (status, output) = import(shop, feed, flags);
    assert_eq!(status, 0, "{output}");
    output
}

pub fn journeys(shop: &Shop, from: &str, to: &str, date: &str) -> Vec<Value> {
    let path = format!("/v1/journeys?from={from}&to={to}&date={date}");
    shop.on(0).get(&path).expect(200)["journeys"]
        .as_array()
        .unwrap()
        .clone()
}

/// The trains that can be found from Ash to Cedar, in the order of their departure.
pub fn trains_on(shop: &Shop, date: &str) -> Value {
    column(&journeys(shop, "Ash", "Cedar", date), "train")
}

/// Orders both seats from Ash to Cedar, for a new buyer.
pub fn order_both_seats(shop: &Shop, train: &str, date: &str) -> Answer {
    order_between(shop, train, date, "Ash", "Cedar")
}

pub fn order_between(shop: &Shop, train: &str, date: &str, from: &str, to: &str) -> Answer {
    let buyer = rand::random::<u64>();
    let path = format!("/v1/trains/{train}/runs/{date}/orders");
    let trip = crate::trains::trip(from, to, &["ann", "bo"]);
    shop.on(0).buyer(buyer).key(buyer).post(&path, trip)
}

/// Sells both seats, and returns the id of the order, which is paid for.
#[track_caller]
pub fn sell_out(shop: &Shop, train: &str, date: &str) -> String {
    let order = order_both_seats(shop, train, date).created();
    act(&shop.on(0), &order, "confirm", json!({"reference": order})).expect(200);
    order
}

/// Insists that a date has just this train, and that it has no seat left.
#[track_caller]
pub fn assert_only_train_is_full(shop: &Shop, train: &str, date: &str) {
    assert_eq!(trains_on(shop, date), json!([train]));
    let outcome = order_both_seats(shop, train, date).outcome().to_owned();
    assert_eq!(outcome, "sold_out");
}

/// Stores a train as release 0.1.0 imported it, with `name` as its number or trip id.
pub fn store_legacy_train(shop: &Shop, name: &str, hour: u32, dates: &[&str], stations: [&str; 3]) {
    let stop = |at: u32| {
        let departs = format!("{:02}:00", hour + at);
        json!({"station": stations[at as usize], "departs": departs, "km": at * 50})
    };
    let mut train: Value =
        serde_json::from_str(&feed_of(&["t,,r,both 8:00"])["template.json"]).unwrap();
    train["timezone"] = "UTC".into();
    train["dates"] = json!(dates);
    train["stops"] = (0..3).map(stop).collect();
    train["source"] = format!("Woodland: {name}").into();
    shop.admin()
        .put(&format!("/v1/trains/{name}"), train)
        .expect(201);
}
