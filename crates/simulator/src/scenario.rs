//! What is on sale in every run.

use rushgate_domain::keyring::Keyring;
use rushgate_domain::name::InventoryName;
use rushgate_domain::sale::Sale;
use rushgate_domain::train::TrainDefinition;
use rushgate_domain::values::TrainCode;
use serde_json::json;

/// Above one, so that a purchase that is carried out twice is not hidden by the limit.
pub const PER_BUYER: u32 = 2;
pub const HOLD_SECONDS: u32 = 3;
pub const LEGS: u32 = 3;
pub const SEATS_PER_CAR: u64 = 4;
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

pub fn sale(stock: u64, has_holds: bool) -> Sale {
    let hold_seconds = if has_holds { HOLD_SECONDS } else { 0 };
    let sale = json!({"stock": stock, "per_buyer": PER_BUYER, "hold_seconds": hold_seconds, "max_lapses": 10_000});
    serde_json::from_value(sale).expect("a valid sale")
}

pub fn train_code() -> TrainCode {
    "T".parse().expect("a valid code")
}

/// The cars are numbered from 1.
pub fn train(cars: u16) -> TrainDefinition {
    let stop =
        |number: u32| json!({"station": number.to_string(), "departs": format!("1{number}:00")});
    let car = |number: u16| json!({"number": number, "class": "any", "rows": SEATS_PER_CAR / 2, "columns": "AB"});
    let train = json!({
        "timezone": "UTC",
        "dates": ["2040-01-01"],
        "per_buyer": PER_BUYER,
        "hold_seconds": HOLD_SECONDS,
        "max_lapses": 10_000,
        "stops": Vec::from_iter((0..=LEGS).map(stop)),
        "cars": Vec::from_iter((1..=cars).map(car)),
    });
    serde_json::from_value(train).expect("a valid train")
}
