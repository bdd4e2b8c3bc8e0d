//! What is sent, and what is set up for it first.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use rand::RngExt;
use rand::rngs::StdRng;
use reqwest::Method;
use rushgate_testkit::node::SHOP_KEY;
use serde_json::{Value, json};

use crate::designs::STOCK;
use crate::items;
use crate::load::{Load, new_buyer, request, token};
use crate::provider::Provider;
use crate::queues::Queue;
use crate::rig::Rig;
use crate::search::Network;

const RUNS: usize = 400;
const STOPS: usize = 16;
pub const TRAINS: usize = 10_000;
pub const STATIONS: usize = 2000;
pub const MINUTES_PER_LEG: usize = 25;
/// More buyers than any design can serve in a second here.
const BUYERS_PER_SECOND: usize = 140_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    /// Each request is a new buyer with an idempotency key, for one of this many sales.
    Orders(usize),
    /// The same, for a random one of 12 sizes.
    Sizes,
    /// The same, for three lines: two tiers on one pool, and an extra on another.
    Baskets,
    /// The same, for a random one of 1,000 items, in the last of 400 phases.
    Catalogue,
    /// The same on one sale, with RS256 tokens from an identity provider.
    Rs256,
    /// A sold-out sale, asked by 10,000 buyers with RS256 tokens again and again.
    Rs256Again,
    /// An order with a hold, and then its confirmation.
    Pairs,
    SoldOut {
        keys: bool,
    },
    ReadSale,
    /// Up to this many passengers for a random journey on a random run.
    Seats(usize),
    /// One passenger for two trips, each a random journey, on two random runs.
    Itineraries,
    /// Two stations of a random train.
    Search(Network),
    /// Two stations that a change of trains connects, with `changes=1`.
    Connections(Network),
    /// Each request is a new buyer, who takes a place or makes an entry.
    Join(Queue),
    /// Looking up a place in a waiting room of this size.
    Places(u64),
    /// The same with `GET /me`.
    Me(u64),
}

pub fn time(minutes: usize) -> String {
    format!("{:02}:{:02}", minutes / 60, minutes % 60)
}

/// The stations of a train of the national network: 16 on one of 400 lines, which cross each other.
pub fn stations_of(train: usize) -> impl Iterator<Item = usize> {
    let (line, skipped) = (train % 400, train / 400);
    (0..30)
        .filter(move |stop| (stop * 7 + skipped) % 30 < STOPS)
        .map(move |stop| (line * 5 + stop * (1 + line % 11) * 37) % STATIONS)
}

/// Twelve cars with 1,080 seats.
pub fn template() -> Value {
    let cars: Vec<_> = (1..=12)
        .map(|number| json!({"number": number, "class": "second", "rows": 18, "columns": "ABC DF"}))
        .collect();
    json!({"cars": cars, "fares": {"currency": "CNY", "per_km": {"second": "0.36"}}, "hold_seconds": 0})
}

/// In minutes after midnight.
pub fn first_departure(train: usize) -> usize {
    300 + train % 600
}

pub fn train(number: usize, stations: impl IntoIterator<Item = usize>) -> Value {
    train_leaving_at(first_departure(number), stations)
}

pub fn train_leaving_at(minutes: usize, stations: impl IntoIterator<Item = usize>) -> Value {
    let stop = |(at, station)| json!({"station": format!("S{station}"), "departs": time(minutes + at * MINUTES_PER_LEG), "km": at * 80});
    let mut definition = template();
    definition["stops"] = stations.into_iter().enumerate().map(stop).collect();
    definition["timezone"] = "Asia/Shanghai".into();
    definition["calendar"] = json!({"weekdays": ["mon", "tue", "wed", "thu", "fri"]});
    definition
}

pub fn define_trains(
    rig: &Rig,
    numbers: Range<usize>,
    stations: impl Fn(usize) -> Vec<usize>,
) -> Result<()> {
    store_trains(rig, numbers, |number| train(number, stations(number)))
}

pub fn store_trains(
    rig: &Rig,
    numbers: Range<usize>,
    definition: impl Fn(usize) -> Value,
) -> Result<()> {
    for numbers in numbers.collect::<Vec<_>>().chunks(200) {
        let define = |number: &usize| (format!("T{number}"), definition(*number));
        let trains: serde_json::Map<_, _> = numbers.iter().map(define).collect();
        rig.call(Method::POST, "/v1/trains", &json!({"trains": trains}))?;
    }
    Ok(())
}

pub fn two_of(stations: &[usize], random: &mut StdRng) -> (usize, usize) {
    let from = random.random_range(0..stations.len() - 1);
    (
        stations[from],
        stations[random.random_range(from + 1..stations.len())],
    )
}

/// A Friday.
pub const DATE: &str = "2036-02-01";

pub fn seats(train: usize, (from, to): (usize, usize), party: usize) -> (String, Value) {
    let passengers: Value = (0..party)
        .map(|at| json!({"id": format!("passenger{at}")}))
        .collect();
    let body = json!({"from": format!("S{from}"), "to": format!("S{to}"), "class": "second", "passengers": passengers});
    (format!("/v1/trains/T{train}/runs/{DATE}/orders"), body)
}

/// The runs differ, because a passenger cannot hold overlapping tickets on one.
fn two_trips(random: &mut StdRng) -> Value {
    let first = random.random_range(0..RUNS);
    let second = (first + random.random_range(1..RUNS)) % RUNS;
    let trips = [first, second].map(|train| {
        let (_, mut trip) = seats(train, two_of(&Vec::from_iter(0..STOPS), random), 1);
        trip["train"] = format!("T{train}").into();
        trip["run"] = DATE.into();
        trip
    });
    json!({"trips": trips})
}

pub const ORDERS: &str = "/v1/sales/s0/orders";

pub fn numbered(path: &str) -> String {
    request("POST", path, SHOP_KEY, Some(1), r#"{"buyer":"NUMBER__"}"#)
}

impl Workload {
    /// Whether its measure is orders stored, rather than answers given.
    pub fn stores(self) -> bool {
        matches!(
            self,
            Self::Orders(_)
                | Self::Sizes
                | Self::Baskets
                | Self::Catalogue
                | Self::Rs256
                | Self::Pairs
                | Self::Seats(_)
                | Self::Itineraries
        )
    }

    pub fn set_up(self, rig: &Rig) -> Result<()> {
        let sale = |terms: Value| rig.put("/v1/sales/s0", &terms);
        match self {
            Self::Orders(sales) => (0..sales).try_for_each(|it| {
                rig.put(&format!("/v1/sales/s{it}"), &json!({"stock": STOCK}))
            })?,
            Self::Sizes => sale(items::sizes())?,
            Self::Baskets => sale(items::tiers())?,
            Self::Catalogue => sale(items::catalogue())?,
            Self::Rs256 | Self::ReadSale => sale(json!({"stock": STOCK}))?,
            Self::Pairs => sale(json!({"stock": STOCK, "price": 1999, "currency": "EUR"}))?,
            Self::SoldOut { .. } | Self::Rs256Again => {
                sale(json!({"stock": 10_000}))?;
                Load::repeat(&rig.urls()[0], &numbered(ORDERS), 30_000)?;
            }
            Self::Seats(_) | Self::Itineraries => {
                define_trains(rig, 0..RUNS, |_| (0..STOPS).collect())?
            }
            Self::Search(network) | Self::Connections(network) => network.set_up(rig)?,
            Self::Join(queue) => queue.set_up(rig)?,
            Self::Places(size) | Self::Me(size) => {
                sale(json!({"stock": 10, "gate": {"admit_per_second": 1}}))?;
                Load::repeat(&rig.urls()[0], &numbered(Queue::Room.path()), size)?;
            }
        }
        // Other nodes have seen the set-up by then, and a sale is no longer counted as shared.
        std::thread::sleep(Duration::from_secs(1));
        Ok(())
    }

    pub fn load(self, nodes: usize, seconds: u32, provider: &Provider) -> Result<Load> {
        let count = BUYERS_PER_SECOND * seconds as usize;
        let order = |path: &str, random: &mut StdRng| {
            request("POST", path, &new_buyer(random), Some(random.random()), "")
        };
        let baskets = |basket: fn(&mut StdRng) -> Value| {
            Load::new("cycle", nodes, count, |_, random| {
                let body = basket(random).to_string();
                request(
                    "POST",
                    ORDERS,
                    &new_buyer(random),
                    Some(random.random()),
                    &body,
                )
            })
        };
        let look_ups = |method: &str, path: &str, size: u64| {
            Load::new("cycle", nodes, 200_000, |_, random| {
                let buyer = format!("{:08}", random.random_range(2..size));
                request(method, path, &token(&buyer), None, "")
            })
        };
        match self {
            Self::Sizes => baskets(items::one_size),
            Self::Baskets => baskets(items::three_lines),
            Self::Catalogue => baskets(items::one_of_catalogue),
            Self::Orders(sales) => Load::new("cycle", nodes, count, |_, random| {
                order(
                    &format!("/v1/sales/s{}/orders", random.random_range(0..sales)),
                    random,
                )
            }),
            // Signing is what limits the count; the measure is taken over the time that they last.
            Self::Rs256 => Load::new("cycle", nodes, 40_000, |at, random| {
                request(
                    "POST",
                    ORDERS,
                    &provider.token(at),
                    Some(random.random()),
                    "",
                )
            }),
            Self::Rs256Again => Load::new("cycle", nodes, 10_000, |at, _| {
                request("POST", ORDERS, &provider.token(at), None, "")
            }),
            Self::Pairs => Load::new("pairs", nodes, count / 2, |at, random| match at {
                0 => request(
                    "POST",
                    "/v1/orders/ORDER/confirm",
                    SHOP_KEY,
                    None,
                    r#"{"reference":"pay_NUMBER__"}"#,
                ),
                _ => order(ORDERS, random),
            }),
            Self::SoldOut { keys } => Load::new("cycle", nodes, count, |_, random| {
                request(
                    "POST",
                    ORDERS,
                    &new_buyer(random),
                    keys.then(|| random.random()),
                    "",
                )
            }),
            Self::ReadSale => Load::new("cycle", nodes, nodes, |_, _| {
                request("GET", "/v1/sales/s0", "", None, "")
            }),
            Self::Seats(most) => Load::new("cycle", nodes, count / 3, |_, random| {
                let (path, body) = seats(
                    random.random_range(0..RUNS),
                    two_of(&Vec::from_iter(0..STOPS), random),
                    random.random_range(1..=most),
                );
                request(
                    "POST",
                    &path,
                    &new_buyer(random),
                    Some(random.random()),
                    &body.to_string(),
                )
            }),
            Self::Itineraries => Load::new("cycle", nodes, count / 3, |_, random| {
                let body = two_trips(random).to_string();
                request(
                    "POST",
                    "/v1/itineraries",
                    &new_buyer(random),
                    Some(random.random()),
                    &body,
                )
            }),
            Self::Search(network) => network.direct_searches(nodes),
            Self::Connections(network) => network.searches_with_a_change(nodes),
            Self::Join(Queue::Room) => Load::new("cycle", nodes, count, |_, random| {
                request("POST", Queue::Room.path(), &new_buyer(random), None, "")
            }),
            Self::Join(Queue::List) => Load::new("cycle", nodes, count, |_, random| {
                order(Queue::List.path(), random)
            }),
            Self::Places(size) => look_ups("POST", Queue::Room.path(), size),
            Self::Me(size) => look_ups("GET", "/v1/sales/s0/me", size),
        }
    }
}
