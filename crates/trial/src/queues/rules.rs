//! The inventories that the crowd waits for, and what a buyer can ask of them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

/// The units of a sale with a list or a draw, and the seats of a run. Few enough that most entries wait.
pub const STOCK: u64 = 4;
/// A room must not sell out, because it would then refuse to show its places.
const ROOM_STOCK: u64 = 100_000;
pub const MAX_QUANTITY: u64 = 2;
pub const STOPS: u32 = 4;
/// How long after an inventory's first use its room opens or its draw takes place.
const LEAD: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Room,
    SaleList,
    RunList,
    Draw,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Room, Self::SaleList, Self::RunList, Self::Draw];
}

/// Units of a sale, or seats between two stops. In a sale, both stops are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub quantity: u64,
    pub from: u32,
    pub to: u32,
}

impl Request {
    /// Whether the units that fill `other` would have filled this request too.
    pub fn fits_in(self, other: Self) -> bool {
        self.quantity <= other.quantity && other.from <= self.from && self.to <= other.to
    }
}

#[derive(Clone, Debug)]
pub struct Inventory {
    pub name: String,
    pub kind: Kind,
    /// When the room opens, or the draw takes place.
    pub starts_at: Timestamp,
}

impl Inventory {
    pub fn new(kind: Kind, number: u64) -> Self {
        Self {
            name: format!("q-{kind:?}-{number}").to_lowercase(),
            kind,
            starts_at: Timestamp::from_millisecond((Timestamp::now() + LEAD).as_millisecond())
                .expect("a time near the present"),
        }
    }

    pub fn stock(&self) -> u64 {
        match self.kind {
            Kind::Room => ROOM_STOCK,
            _ => STOCK,
        }
    }

    pub fn definition_path(&self) -> String {
        match self.kind {
            Kind::RunList => format!("/v1/trains/{}", self.name),
            _ => format!("/v1/sales/{}", self.name),
        }
    }

    /// The path of something below the sale or the run.
    pub fn path(&self, rest: &str) -> String {
        match self.kind {
            Kind::RunList => format!("{}/runs/2040-01-01/{rest}", self.definition_path()),
            _ => format!("{}/{rest}", self.definition_path()),
        }
    }

    pub fn definition(&self) -> Value {
        let stock = self.stock();
        let mut definition = match self.kind {
            Kind::Room => {
                json!({"stock": stock, "opens_at": self.starts_at, "gate": {"admit_per_second": 20}})
            }
            Kind::SaleList => json!({"stock": stock, "waiting_list": true}),
            Kind::Draw => json!({"stock": stock, "draw": {"at": self.starts_at}}),
            Kind::RunList => {
                let stop = |at| json!({"station": format!("{at}"), "departs": format!("1{at}:00")});
                json!({
                    "timezone": "UTC", "dates": ["2040-01-01"], "waiting_list": true,
                    "stops": Vec::from_iter((0..STOPS).map(stop)),
                    "cars": [{"number": 1, "class": "any", "rows": stock / 4, "columns": "AB CD"}],
                })
            }
        };
        definition["per_buyer"] = MAX_QUANTITY.into();
        if self.kind != Kind::Room {
            definition["hold_seconds"] = 1.into();
        }
        definition
    }

    /// The body of an order or an entry.
    pub fn body(&self, buyer: &str, request: Request) -> Value {
        if self.kind != Kind::RunList {
            return json!({"quantity": request.quantity});
        }
        let passenger = |number| json!({"id": format!("{buyer}-{number}")});
        json!({
            "from": request.from.to_string(), "to": request.to.to_string(), "class": "any",
            "passengers": Vec::from_iter((0..request.quantity).map(passenger)),
        })
    }
}
