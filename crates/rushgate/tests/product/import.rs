//! `rushgate import`, on a small feed.

use crate::import_feeds::{Feed, codes, import, replaced, says};
use crate::support::*;

const WEEK: &str =
    "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date";

fn feed() -> Feed {
    let calendar = format!(
        "{WEEK}\nweekdays,1,1,1,1,1,0,0,20200101,20451231\nweekends,0,0,0,0,0,1,1,20200101,20451231\nold,1,1,1,1,1,1,1,20100101,20101231\n"
    );
    let files = [
        (
            "agency.txt",
            "agency_name,agency_timezone\nLakeside,America/Toronto\n",
        ),
        (
            "routes.txt",
            "route_id,route_short_name,route_type\nmain,Main,2\nbus,Bus,3\n",
        ),
        (
            "stops.txt",
            "stop_id,stop_name,stop_lat,stop_lon,parent_station,stop_timezone\na,\"Aval, Gare\",45,-75,,\na1,Platform 1,45,-75,a,\nb,Bécane,45,-76,,\nc,Cove,45,-78,,America/Chicago\n",
        ),
        ("calendar.txt", &calendar),
        (
            "calendar_dates.txt",
            "service_id,date,exception_type\nweekdays,20400202,2\nonce,20400301,1\n",
        ),
        (
            "trips.txt",
            "route_id,service_id,trip_id,trip_short_name\nmain,weekdays,t1,1\nmain,weekends,t2,1\nmain,old,t3,9\nbus,once,t4,\nbus,once,t5,\n",
        ),
        (
            "frequencies.txt",
            "trip_id,start_time,end_time,headway_secs,exact_times\nt4,6:00:00,7:00:00,1800,1\nt5,6:00:00,7:00:00,600,0\n",
        ),
        (
            "stop_times.txt",
            "trip_id,arrival_time,departure_time,stop_id,stop_sequence,pickup_type\n\
            t1,23:00:00,23:00:00,a1,1,\nt1,26:00:00,26:00:00,c,30,\nt1,,,b,2,\nt2,9:00:00,9:00:00,a,1,\nt2,10:00:00,10:05:00,b,2,1\nt2,12:00:00,12:00:00,c,3,\n\
            t3,9:00:00,9:00:00,a,1,\nt3,10:00:00,10:00:00,b,2,\nt4,0:00:00,0:00:00,b,1,\nt4,0:20:00,0:20:00,a,2,\nt5,0:00:00,0:00:00,b,1,\nt5,0:20:00,0:20:00,a,2,\n",
        ),
        (
            "template.json",
            r#"{"cars": [{"number": 1, "class": "second", "rows": 2, "columns": "AB"}], "fares": {"currency": "CAD", "per_km": {"second": "0.10"}}}"#,
        ),
    ];
    files.map(|(name, text)| (name, text.to_owned())).into()
}

fn changed(file: &'static str, from: &str, to: &str) -> Feed {
    replaced(feed(), file, from, to)
}

#[test]
fn a_feed_becomes_trains_and_importing_it_again_changes_nothing() {
    let shop = sqlite().nodes(1).start();
    says(import(&shop, &feed(), &["--dry-run"]), 0, "3 created");
    assert_eq!(codes(&shop), json!([]));
    says(
        import(&shop, &feed(), &["--route", "Main"]),
        0,
        "Skipped trips that have no date still to come: t3",
    );
    says(
        import(&shop, &feed(), &[]),
        0,
        "Skipped trips that run at intervals",
    );
    assert_eq!(
        codes(&shop),
        json!(["1", "Bécane-AvalGare-0600", "Bécane-AvalGare-0630"])
    );
    let journey = |query: &str| {
        shop.on(0).get(&format!("/v1/journeys?{query}")).expect(200)["journeys"][0].clone()
    };
    // A degree of longitude at 45 degrees north is 78.6 km, and a blank time goes by distance.
    let night = journey("from=Bécane&to=Cove&date=2040-02-07");
    assert_eq!(
        (&night["run"], &night["departs_at"]),
        (&json!("2040-02-06"), &json!("2040-02-07T00:00:00-05:00"))
    );
    assert_eq!(
        (&night["arrives_at"], &night["classes"]["second"]["price"]),
        (&json!("2040-02-07T01:00:00-06:00"), &json!(1573))
    );
    assert_eq!(
        journey("from=Aval, Gare&to=Cove&date=2040-02-04")["departs_at"],
        "2040-02-04T09:00:00-05:00"
    );
    assert!(
        journey("from=Aval, Gare&to=Cove&date=2040-02-02").is_null()
            && journey("from=Bécane&to=Cove&date=2040-02-05").is_null()
    );

    shop.admin()
        .patch("/v1/trains/Bécane-AvalGare-0600", json!({"paused": true}))
        .expect(200);
    let as_windows_saves_it = feed()
        .into_iter()
        .map(|(name, text)| (name, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))))
        .collect();
    says(
        import(&shop, &as_windows_saves_it, &[]),
        0,
        "0 created, 0 changed, 3 unchanged",
    );
}

#[test]
fn a_broken_feed_gets_its_file_line_and_cause_and_imports_nothing() {
    let shop = sqlite().nodes(1).start();
    for (file, from, to, message) in [
        (
            "stop_times.txt",
            "t2,10:00:00",
            "t2,10h00",
            "stop_times.txt, line 6: arrival_time is `10h00`",
        ),
        (
            "stop_times.txt",
            "\nt2,10:00:00",
            "\r\n\r\n\nt2,10h00",
            "stop_times.txt, line 8: arrival_time",
        ),
        (
            "stop_times.txt",
            "26:00:00",
            "02:00:00",
            "stop_times.txt, line 3: trip `t1` goes back in time",
        ),
        (
            "stop_times.txt",
            ",c,3,",
            ",x,3,",
            "stop_times.txt, line 7: stop_id `x` is not in stops.txt",
        ),
        (
            "stops.txt",
            "\"Aval, Gare\"",
            "\"Aval, Gare",
            "stops.txt, line 2: a value runs over",
        ),
        (
            "stops.txt",
            ",",
            ";",
            "stops.txt, line 1: the header has no column stop_id; GTFS separates",
        ),
        (
            "stops.txt",
            "Bécane",
            "\"Birch \"Old Mill\" Halt\"",
            "stops.txt, line 4: a quotation mark is out of place",
        ),
        (
            "stops.txt",
            "Bécane",
            " \"Birch\"",
            "stops.txt, line 4: a quotation mark is out of place",
        ),
        ("stops.txt", "Bécane", "", "stops.txt, line 4: stop_name"),
        (
            "stops.txt",
            "Bécane,45,-76,,\nc,Cove",
            ",45,-76,,\nc,",
            "stop_name: expected 1 to 255 bytes",
        ),
        (
            "calendar_dates.txt",
            "once,20400301,1",
            "once,20400301,1\nonce,20400301,2",
            "calendar_dates.txt, line 4: service `once` has 2040-03-01 both added and removed",
        ),
        (
            "calendar_dates.txt",
            "weekdays,20400202,2",
            "weekdays,20400202,2\nweekdays,20400202,1",
            "calendar_dates.txt, line 3: service `weekdays` has 2040-02-02 both added and removed",
        ),
        (
            "trips.txt",
            "t2,1",
            "t1,1",
            "trips.txt, line 3: trip_id `t1` stands twice",
        ),
        (
            "calendar_dates.txt",
            "20400301",
            "01/03/2040",
            "calendar_dates.txt, line 3: date is `01/03/2040`",
        ),
        (
            "calendar_dates.txt",
            "weekdays",
            "Weekdays",
            "service_id `Weekdays`, which no trip uses",
        ),
        (
            "agency.txt",
            "America/Toronto",
            "Eastern",
            "agency.txt, line 2: agency_timezone",
        ),
        (
            "template.json",
            "\"rows\"",
            "\"row\"",
            "template.json: cars[0].row",
        ),
    ] {
        says(import(&shop, &changed(file, from, to), &[]), 1, message);
    }
    says(
        import(
            &shop,
            &changed("routes.txt", "Main", &"x".repeat(2 << 20)),
            &[],
        ),
        1,
        "routes.txt, line 2: the row is over",
    );
    says(
        import(&shop, &feed(), &["--train", "7"]),
        1,
        "no such train",
    );
    let mut ended = changed("calendar.txt", "2045", "2021");
    ended.insert(
        "calendar_dates.txt",
        "service_id,date,exception_type\nonce,20200301,1\n".into(),
    );
    says(
        import(&shop, &ended, &[]),
        1,
        "calendar ended on 2021-12-31",
    );
    ended.remove("stops.txt");
    says(import(&shop, &ended, &[]), 1, "stops.txt is missing");
    assert_eq!(codes(&shop), json!([]));
}
