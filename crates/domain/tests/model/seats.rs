//! Random journeys on a small train, against a grid of booleans.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use rushgate_domain::command::{Amendment, Cancellation, Command, RequestedItems};
use rushgate_domain::keyring::Serial;
use rushgate_domain::order::Order;
use rushgate_domain::train::Train;
use rushgate_domain::trip::SeatChoice;
use serde_json::json;

use crate::{Bench, seeded};

const LEGS: usize = 6;
const CARS: [(u16, u16, &str); 2] = [(3, 3, "ABC"), (7, 2, "ABCD")];

type Seat = (u16, u16, char);
type Grid = BTreeMap<Seat, [bool; LEGS]>;
type Wishes = Vec<Option<(char, u16)>>;

#[derive(Clone, Debug)]
enum Step {
    Buy(usize, usize, Wishes),
    Cancel(u32),
}

/// A party's front row must be row 1.
fn from_row_one(mut preferences: Wishes) -> Wishes {
    let front = preferences.iter().flatten().map(|(_, row)| *row).min();
    for (_, row) in preferences.iter_mut().flatten() {
        *row -= front.unwrap() - 1;
    }
    preferences
}

fn step() -> impl Strategy<Value = Step> {
    let items = prop::option::weighted(
        0.3,
        (prop::sample::select(&['A', 'B', 'C', 'D'][..]), 1..3u16),
    );
    let distinct = |preferences: &Wishes| {
        preferences.iter().flatten().all(|items| {
            preferences
                .iter()
                .flatten()
                .filter(|it| *it == items)
                .count()
                == 1
        })
    };
    let party = prop_oneof![
        prop::collection::vec(items, 1..=5)
            .prop_filter("distinct seats", distinct)
            .prop_map(from_row_one),
        Just(vec![None])
    ];
    prop_oneof![
        4 => (0..LEGS, 1..=LEGS, party).prop_map(|(from, length, preferences)| Step::Buy(from, (from + length).min(LEGS), preferences)),
        1 => (1..20u32).prop_map(Step::Cancel),
    ]
}

fn seats_of(order: &Order) -> Vec<Seat> {
    order
        .current
        .tickets
        .iter()
        .map(|ticket| (ticket.seat.car.0, ticket.seat.row.0, ticket.seat.column))
        .collect()
}

fn mark(grid: &mut Grid, order: &Order, taken: bool) {
    let trip = order.trip.as_ref().unwrap();
    let legs = trip.from.parse::<usize>().unwrap()..trip.to.parse().unwrap();
    seats_of(order)
        .iter()
        .for_each(|seat| grid.get_mut(seat).unwrap()[legs.clone()].fill(taken));
}

/// Everything that must be true of the seats that a party is given, or of its refusal.
fn check(
    grid: &Grid,
    (from, to): (usize, usize),
    preferences: &Wishes,
    order: Option<&Order>,
) -> Result<(), TestCaseError> {
    let free: Vec<Seat> = grid
        .iter()
        .filter(|(_, legs)| !legs[from..to].contains(&true))
        .map(|(seat, _)| *seat)
        .collect();
    prop_assert_eq!(order.is_some(), free.len() >= preferences.len());
    let Some(order) = order else { return Ok(()) };
    let seats = seats_of(order);
    prop_assert!(
        seats
            .iter()
            .all(|seat| free.contains(seat) && seats.iter().filter(|it| *it == seat).count() == 1)
    );
    let pattern_at = |car: u16, shift: i32| {
        preferences.iter().map(move |items| {
            items.map(|(column, row)| (car, (i32::from(row) + shift) as u16, column))
        })
    };
    let places = || {
        CARS.iter()
            .flat_map(|(car, ..)| (-2..4).map(move |shift| (*car, shift)))
    };
    if preferences.iter().any(Option::is_some) {
        let is_possible = places().any(|(car, shift)| {
            pattern_at(car, shift)
                .flatten()
                .all(|seat| free.contains(&seat))
        });
        let is_met = places().any(|(car, shift)| {
            pattern_at(car, shift)
                .zip(&seats)
                .all(|(items, seat)| items.is_none_or(|it| it == *seat))
        });
        let says_so = order.trip.as_ref().unwrap().seat_choice == Some(SeatChoice::Honoured);
        prop_assert_eq!([is_met, says_so], [is_possible; 2]);
    } else if let [seat] = seats[..] {
        let gap = |seat: &Seat| {
            grid[seat][..from]
                .iter()
                .rev()
                .take_while(|it| !**it)
                .count()
                + grid[seat][to..].iter().take_while(|it| !**it).count()
        };
        prop_assert_eq!(Some(gap(&seat)), free.iter().map(gap).min());
    } else {
        for rows in 1..=3 {
            let within = |seats: &[Seat], (car, first, _): &Seat| {
                seats
                    .iter()
                    .filter(|it| it.0 == *car && (*first..first + rows).contains(&it.1))
                    .count()
            };
            let fits = |seats: &[Seat]| {
                seats
                    .iter()
                    .any(|start| within(seats, start) >= preferences.len())
            };
            prop_assert_eq!(
                fits(&seats),
                fits(&free),
                "the party is not within {} rows",
                rows
            );
        }
    }
    Ok(())
}

fn train() -> Arc<Train> {
    // Several stops share a minute, as they do in real feeds.
    let stops: Vec<_> = (0..=LEGS)
        .map(|at| json!({"station": at.to_string(), "departs": format!("10:0{}", at / 3)}))
        .collect();
    let cars = CARS.map(|(number, rows, columns)| json!({"number": number, "class": "any", "rows": rows, "columns": columns}));
    let definition = json!({"timezone": "UTC", "dates": ["2040-01-01"], "per_buyer": 9999, "stops": stops, "cars": cars});
    Arc::new(
        Train::new(
            "t".parse().unwrap(),
            serde_json::from_value(definition).unwrap(),
        )
        .unwrap(),
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn seats_agree_with_a_naive_grid(batches in prop::collection::vec(prop::collection::vec(step(), 1..5), 1..15)) {
        let (mut bench, mut passengers, mut cancelled) = (Bench::new("run/t/2040-01-01"), 0.., Vec::new());
        let seats = CARS.iter().flat_map(|(car, rows, columns)| (1..=*rows).flat_map(move |row| columns.chars().map(move |column| (*car, row, column))));
        let mut grid: Grid = seats.map(|seat| (seat, [false; LEGS])).collect();
        for (number, steps) in batches.iter().enumerate() {
            // Now and then the map is drawn again from the taken seats, as after an edit.
            if number % 3 == 0 {
                bench.inventory.use_train(Some(&train()));
            }
            let commands: Vec<Command> = steps.iter().map(|step| match step {
                Step::Cancel(serial) => Command::Amend(bench.keyring.seal(bench.inventory.id, Serial(*serial), 1), Amendment::Cancel(Cancellation::WHOLE)),
                Step::Buy(from, to, preferences) => {
                    let party = preferences.iter().zip(&mut passengers).map(|(items, id): (_, u32)| json!({"id": id.to_string(), "seat": items.map(|(column, row)| format!("{column}{row}"))}));
                    let request = json!({"from": from.to_string(), "to": to.to_string(), "class": "any", "passengers": party.collect::<Vec<_>>()});
                    bench.purchase(0, None, RequestedItems::Seats(serde_json::from_value(request).unwrap()))
                }
            }).collect();
            for (step, answer) in steps.iter().zip(bench.run(&commands)) {
                let order = answer.and_then(|answer| answer.into_order()).ok().map(|(order, _)| order);
                match (step, order.as_deref()) {
                    (Step::Buy(from, to, preferences), order) => {
                        check(&grid, (*from, *to), preferences, order)?;
                        order.into_iter().for_each(|order| mark(&mut grid, order, true));
                        // The control: the same seats a second time do not pass.
                        prop_assert!(order.is_none() || check(&grid, (*from, *to), preferences, order).is_err());
                    }
                    (Step::Cancel(serial), Some(order)) if !cancelled.contains(serial) => {
                        cancelled.push(*serial);
                        mark(&mut grid, order, false);
                    }
                    _ => {}
                }
            }
        }
    }
}
