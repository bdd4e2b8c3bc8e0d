//! The clients of a trial. They buy, repeat, pay and cancel, and write down every answer.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::api::{Answer, Api};
use crate::checker::Told;

pub const STOCK: u64 = 400;
pub const PER_BUYER: u64 = 3;
pub const STOPS: u32 = 5;
const SEATS: u64 = 60;
/// Lanes 0 and 1 sell vouchers that are confirmed at once, lane 2 vouchers with holds, and lane 3 seats.
pub const LANES: usize = 4;
const SEAT_LANE: usize = 3;

pub struct Crowd {
    pub nodes: Vec<Api>,
    /// Each lane moves on to a new inventory when one has sold out.
    pub waves: [AtomicU64; LANES],
    pub stop: AtomicBool,
}

/// One inventory.
pub struct Wave {
    pub name: String,
    pub is_train: bool,
    /// If it is a train.
    pub seats: u64,
    hold_seconds: u8,
}

impl Wave {
    pub fn new(lane: usize, number: u64) -> Self {
        Self {
            name: format!("w{lane}-{number}"),
            is_train: lane == SEAT_LANE,
            seats: SEATS,
            hold_seconds: u8::from(lane >= 2),
        }
    }

    /// A train with four seats in a row.
    pub fn train(name: String, rows: u64, hold_seconds: u8) -> Self {
        Self {
            name,
            is_train: true,
            seats: rows * 4,
            hold_seconds,
        }
    }

    pub fn path(&self) -> String {
        match self.is_train {
            true => format!("/v1/trains/{}/runs/2040-01-01", self.name),
            false => format!("/v1/sales/{}", self.name),
        }
    }

    pub fn define(&self, admin: &Api) -> Answer {
        let mut definition = json!({"per_buyer": PER_BUYER, "hold_seconds": self.hold_seconds});
        if !self.is_train {
            definition["stock"] = STOCK.into();
            return admin.put(&self.path(), definition);
        }
        definition["stops"] = (0..STOPS)
            .map(|at| json!({"station": at.to_string(), "departs": format!("1{at}:00")}))
            .collect();
        definition["cars"] =
            json!([{"number": 1, "class": "any", "rows": self.seats / 4, "columns": "AB CD"}]);
        (definition["timezone"], definition["dates"]) = ("UTC".into(), json!(["2040-01-01"]));
        admin.put(&format!("/v1/trains/{}", self.name), definition)
    }

    pub fn wish(&self, (from, to): (u32, u32), party: u64, key: &str) -> Value {
        let passengers: Value = (0..party)
            .map(|at| json!({"id": format!("{key}-{at}")}))
            .collect();
        match self.is_train {
            true => {
                json!({"from": from.to_string(), "to": to.to_string(), "class": "any", "passengers": passengers})
            }
            false => json!({"quantity": party}),
        }
    }
}

impl Crowd {
    pub fn client(&self, seed: u64) -> Vec<Told> {
        let (mut random, mut told) = (StdRng::seed_from_u64(seed), Vec::new());
        while !self.stop.load(Relaxed) {
            self.shop(&mut random, &mut told);
        }
        told
    }

    fn shop(&self, random: &mut StdRng, told: &mut Vec<Told>) {
        let lane = [0, 0, 0, 0, 1, 1, 1, 1, 2, SEAT_LANE][random.random_range(0..10)];
        let number = self.waves[lane].load(Relaxed);
        // Few enough buyers that they meet their limit, and race with themselves.
        let (wave, buyer) = (
            Wave::new(lane, number),
            random.random_range(0..STOCK).to_string(),
        );
        let (key, from) = (
            format!("{:x}", random.random::<u64>()),
            random.random_range(0..STOPS - 1),
        );
        let wish = wave.wish(
            (from, random.random_range(from + 1..STOPS)),
            1 + u64::from(random.random_bool(0.1)),
            &key,
        );
        let node = |random: &mut StdRng| {
            self.nodes[random.random_range(0..self.nodes.len())]
                .clone()
                .timeout(Duration::from_secs(1))
        };
        let mut answer = Answer::default();
        for _ in 0..4 {
            answer = node(random)
                .buyer(&buyer)
                .key(&key)
                .post(&format!("{}/orders", wave.path()), wish.clone());
            told.push(Told::purchase([&wave.name, &buyer, &key], &answer));
            // Now and then a client that has its answer asks again, as if it had been lost.
            match answer.is_passing() {
                true => std::thread::sleep(Duration::from_millis(20)),
                false if random.random_bool(0.95) => break,
                false => {}
            }
        }
        match (answer.outcome(), answer.body["id"].as_str()) {
            ("not_found", _) => drop(wave.define(&node(random).admin())),
            ("sold_out" | "all_held", _) if random.random_bool(0.1) => {
                self.waves[lane].fetch_max(number + 1, Relaxed);
            }
            (_, Some(id)) => {
                let (pays, cancels) = (
                    wave.hold_seconds > 0 && random.random_bool(0.7),
                    random.random_bool(0.05),
                );
                let mut act = |action: &str| {
                    node(random)
                        .shop()
                        .post(&format!("/v1/orders/{id}/{action}"), json!({}))
                };
                if pays && act("confirm").status == 200 {
                    told.push(Told::Confirmed(id.into()));
                }
                if cancels && act("cancel").body["status"] == "cancelled" {
                    told.push(Told::Cancelled(id.into()));
                }
            }
            _ => {}
        }
    }
}
