//! A run whose timetable keeps changing, against a grid of seats and stations that knows no times.

use std::sync::Arc;

use proptest::prelude::*;
use rushgate_domain::command::{Amendment, Cancellation, Command, RequestedItems};
use rushgate_domain::order::Order;
use rushgate_domain::seats::Legs;
use rushgate_domain::train::{ClockTime, Fitting, Schedule, Train};
use rushgate_domain::trip::Disposal;
use serde_json::json;

use crate::{Bench, seeded};

const STATIONS: usize = 5;

#[derive(Clone, Debug)]
enum Step {
    Buy(Vec<usize>),
    Cancel(prop::sample::Index, Disposal),
    /// The stations in their new order, each with the minutes since the one before.
    Edit(Vec<(usize, u32)>),
}

fn step() -> impl Strategy<Value = Step> {
    let stations = || (0..STATIONS).collect::<Vec<_>>();
    let order = prop_oneof![
        3 => Just(stations()),
        1 => Just(stations()).prop_shuffle(),
        1 => prop::sample::subsequence(stations(), 3..STATIONS),
    ];
    let minutes = prop::collection::vec(prop_oneof![Just(0), 0..200u32], STATIONS);
    let disposal = prop_oneof![Just(Disposal::Restocked), Just(Disposal::Withdrawn)];
    prop_oneof![
        4 => prop::sample::subsequence(stations(), 2).prop_map(Step::Buy),
        2 => (any::<prop::sample::Index>(), disposal).prop_map(|(order, how)| Step::Cancel(order, how)),
        2 => (order, minutes).prop_map(|(order, minutes)| Step::Edit(order.into_iter().zip(minutes).collect())),
    ]
}

fn train(stops: &[(usize, u32)]) -> Arc<Train> {
    let mut time = 0;
    let stop = |(station, minutes): &(usize, u32)| {
        time += minutes * 60;
        json!({"station": station.to_string(), "departs": ClockTime(time)})
    };
    let definition = json!({"timezone": "UTC", "dates": ["2040-01-01"], "per_buyer": 99, "stops": stops.iter().map(stop).collect::<Vec<_>>(),
        "cars": [{"number": 1, "class": "any", "rows": 1, "columns": "AB"}]});
    Arc::new(
        Train::new(
            "t".parse().unwrap(),
            serde_json::from_value(definition).unwrap(),
        )
        .unwrap(),
    )
}

fn stops_of(order: &Order, schedule: &Schedule) -> [usize; 2] {
    let trip = order.trip.as_ref().unwrap();
    let calls = &schedule.timetable().calls;
    [&trip.from, &trip.to].map(|station| {
        calls
            .iter()
            .position(|call| call.station == *station)
            .unwrap()
    })
}

fn check(bench: &Bench) -> Result<(), TestCaseError> {
    let run = bench.inventory.run().unwrap();
    let schedule = run.schedule.as_ref().unwrap();
    let mut sold = [0; 2];
    let mut has_withdrawn = [false; 2];
    for order in bench.orders.values() {
        let seat = schedule
            .train
            .layout
            .index_of(order.current.tickets[0].seat)
            .unwrap();
        has_withdrawn[seat] |= order.current.withdrawn > 0;
        if order.current.status.is_live() {
            let [from, to] = stops_of(order, schedule);
            let trip = order.trip.as_ref().unwrap();
            prop_assert_eq!(
                (trip.departs, trip.arrives),
                (schedule.departure(from), schedule.arrival(to))
            );
            let Legs(legs) = Legs::between(from, to);
            prop_assert_eq!(sold[seat] & legs, 0, "a seat is sold twice");
            sold[seat] |= legs;
        }
    }
    for seat in 0..2 {
        let (Legs(taken), _) = run.seating.map.legs(seat);
        prop_assert_eq!(taken & sold[seat], sold[seat], "a sold seat is on sale");
        prop_assert!(
            has_withdrawn[seat] || taken == sold[seat],
            "a free seat is off sale"
        );
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn tickets_keep_their_seats_between_their_stations_through_any_retiming(steps in prop::collection::vec(step(), 1..30)) {
        let mut bench = Bench::new("run/t/2040-01-01");
        bench.inventory.use_train(Some(&train(&(0..STATIONS).map(|station| (station, 60)).collect::<Vec<_>>())));
        for (number, step) in steps.into_iter().enumerate() {
            let command = match step {
                Step::Buy(stations) => {
                    let request = json!({"from": stations[0].to_string(), "to": stations[1].to_string(), "class": "any",
                        "passengers": [{"id": (number % 4).to_string()}]});
                    bench.purchase(0, None, RequestedItems::Seats(serde_json::from_value(request).unwrap()))
                }
                Step::Cancel(..) if bench.orders.is_empty() => continue,
                Step::Cancel(index, disposal) => {
                    let id = bench.orders.values().nth(index.index(bench.orders.len())).unwrap().id;
                    Command::Amend(id, Amendment::Cancel(Cancellation { disposal, passenger: None }))
                }
                Step::Edit(stops) => {
                    let train = train(&stops);
                    let mut fitting = Fitting::new(train.on("2040-01-01".parse().unwrap()).unwrap(), true);
                    let fits = bench.orders.values().all(|order| fitting.add(order).is_ok());
                    let calls = &bench.inventory.run().unwrap().schedule.as_ref().unwrap().timetable().calls;
                    let has_same_stations = calls.iter().map(|call| call.station.parse::<usize>().unwrap()).eq(stops.iter().map(|stop| stop.0));
                    prop_assert!(fits || !has_same_stations || bench.inventory.awaits_retiming(), "new times alone are refused");
                    if fits {
                        bench.inventory.use_train(Some(&train));
                    }
                    // The run is not woken, so that several edits can come before its next batch.
                    continue;
                }
            };
            bench.run(&[command]);
            check(&bench)?;
        }
    }
}
