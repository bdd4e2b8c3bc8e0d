//! The counts of free seats on a long train, against a list of what is taken.

use std::ops::Range;
use std::sync::Arc;

use proptest::prelude::*;
use rushgate_domain::command::{Amendment, Cancellation, Command, RequestedItems};
use rushgate_domain::keyring::OrderId;
use rushgate_domain::seats::Legs;
use rushgate_domain::train::{MAX_STOPS, Train};
use serde_json::json;

use crate::{Bench, seeded};

/// Classes end before, at and after a multiple of 64 seats.
const ROWS: [usize; 4] = [3, 61, 70, 5];

fn train() -> Arc<Train> {
    let stop = |at: usize| json!({"station": at.to_string(), "departs": format!("{:02}:00", at)});
    let car = |at: usize| json!({"number": at, "class": at.to_string(), "rows": ROWS[at], "columns": "A"});
    let definition = json!({"timezone": "UTC", "dates": ["2040-01-01"], "per_buyer": 9999,
        "stops": Vec::from_iter((0..MAX_STOPS).map(stop)), "cars": Vec::from_iter((0..ROWS.len()).map(car))});
    Arc::new(
        Train::new(
            "t".parse().unwrap(),
            serde_json::from_value(definition).unwrap(),
        )
        .unwrap(),
    )
}

fn journey() -> impl Strategy<Value = Range<usize>> {
    let last = MAX_STOPS - 1;
    (0..last, 1..=last).prop_map(move |(from, legs)| from..(from + legs).min(last))
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn free_seats_are_those_that_nothing_takes(steps in prop::collection::vec((0..ROWS.len(), journey(), 0..70usize, 0..8u8), 150)) {
        let (mut bench, train) = (Bench::new("run/t/2040-01-01"), train());
        bench.inventory.use_train(Some(&train));
        let (mut taken, mut blocked) = (Vec::<(OrderId, usize, Range<usize>)>::new(), [false; 139]);
        for (number, (class, legs, pick, action)) in steps.into_iter().enumerate() {
            let layout = &train.layout.classes[class];
            match action {
                0 | 1 => {
                    let index = layout.seats.start + pick % ROWS[class];
                    let block = Command::Block(layout.cars[0].seat(index), !blocked[index]);
                    blocked[index] ^= bench.run(&[block])[0].is_ok();
                }
                2 if pick < taken.len() => {
                    let (id, ..) = taken.remove(pick);
                    bench.run(&[Command::Amend(id, Amendment::Cancel(Cancellation::WHOLE))]).remove(0).unwrap();
                }
                _ => {
                    let request = json!({"from": legs.start.to_string(), "to": legs.end.to_string(), "class": class.to_string(), "passengers": [{"id": number.to_string()}]});
                    let purchase = bench.purchase(0, None, RequestedItems::Seats(serde_json::from_value(request).unwrap()));
                    if let Ok((order, _)) = bench.run(&[purchase]).remove(0).and_then(|it| it.into_order()) {
                        let seat = layout.seats.start + usize::from(order.current.tickets[0].seat.row.0) - 1;
                        taken.push((order.id, seat, legs.clone()));
                    }
                }
            }
            let is_free = |seat: &usize| !blocked[*seat] && !taken.iter().any(|(_, other, on)| other == seat && on.start < legs.end && legs.start < on.end);
            let map = &bench.inventory.run().unwrap().seating.map;
            for seats in train.layout.classes.iter().map(|class| class.seats.clone()) {
                let free = seats.clone().filter(is_free).count() as u64;
                prop_assert_eq!(map.free(seats, Legs::between(legs.start, legs.end)), free);
            }
        }
        prop_assert!(taken.len() > 20 && blocked.contains(&true));
    }
}
