//! What is on sale in every run.

use std::ops::Range;

use rushgate_domain::keyring::Keyring;
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::sale::Sale;
use rushgate_domain::train::TrainDefinition;
use rushgate_domain::values::TrainCode;
use serde_json::json;

/// Above one, so that a purchase that is carried out twice is not hidden by the limit.
pub const PER_BUYER: u32 = 2;
pub const HOLD_SECONDS: u32 = 3;
pub const LEGS: u32 = 3;
pub const SEATS_PER_CAR: u64 = 4;
pub const DATES: [&str; 3] = ["2040-01-01", "2040-01-02", "2040-01-03"];
/// The hour at each stop, in each timetable that the train can have. They are chosen so that a leg
/// of one has the times of another leg of the next.
pub const TIMETABLES: [[i64; LEGS as usize + 1]; 3] =
    [[10, 11, 12, 13], [11, 12, 13, 14], [8, 10, 14, 15]];
/// When every run starts, in milliseconds since 1970.
pub const START_MILLIS: i64 = 1_900_000_000_000;

pub fn keyring() -> Keyring {
    Keyring::new(&[7; 32])
}

/// A sale that confirms at once, a sale with holds, and a train's run.
pub fn inventories() -> [InventoryName; 3] {
    ["sale/instant", "sale/held", "run/T/2040-01-01"]
        .map(|name| name.parse().expect("a valid name"))
}

/// The train's run on one of its dates.
pub fn run(date: usize) -> InventoryName {
    InventoryName::Run(train_code(), DATES[date].parse().expect("a valid date"))
}

/// The legs that an order of seats takes, going by the names of its stations.
pub fn stops_of(order: &Order) -> Range<u32> {
    let stop = |station: &str| station.parse().expect("the stations are numbered");
    let trip = order.trip.as_ref().expect("it is for seats");
    stop(&trip.from)..stop(&trip.to)
}

pub fn sale(stock: u64, has_holds: bool) -> Sale {
    let hold_seconds = if has_holds { HOLD_SECONDS } else { 0 };
    let sale = json!({"stock": stock, "per_buyer": PER_BUYER, "hold_seconds": hold_seconds, "max_lapses": 10_000});
    serde_json::from_value(sale).expect("a valid sale")
}

pub fn train_code() -> TrainCode {
    "T".parse().expect("a valid code")
}

/// The cars are numbered from 1.
pub fn train(cars: u16, timetable: usize) -> TrainDefinition {
    let stop = |(number, hour): (usize, &i64)| json!({"station": number.to_string(), "departs": format!("{hour:02}:00")});
    let car = |number: u16| json!({"number": number, "class": "any", "rows": SEATS_PER_CAR / 2, "columns": "AB"});
    let train = json!({
        "timezone": "UTC",
        "dates": DATES,
        "per_buyer": PER_BUYER,
        "hold_seconds": HOLD_SECONDS,
        "max_lapses": 10_000,
        "stops": Vec::from_iter(TIMETABLES[timetable].iter().enumerate().map(stop)),
        "cars": Vec::from_iter((1..=cars).map(car)),
    });
    serde_json::from_value(train).expect("a valid train")
}
