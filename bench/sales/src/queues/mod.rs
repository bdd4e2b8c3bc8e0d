//! The cases for waiting rooms, waiting lists and draws that are not a plain rate.

mod client;
mod crowd;
pub mod draw;
pub mod fairness;
pub mod memory;
pub mod no_shows;
pub mod polls;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reqwest::Method;
use rushgate_testkit::node::SHOP_KEY;
use serde_json::{Value, json};

use crate::load::{Load, request};
use crate::rig::Rig;
use crate::workloads::ORDERS;

const SALE: &str = "/v1/sales/s0";

/// The two ways to wait for the sale `s0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Room,
    List,
}

impl Queue {
    pub fn path(self) -> &'static str {
        match self {
            Self::Room => "/v1/sales/s0/queue",
            Self::List => "/v1/sales/s0/entries",
        }
    }

    /// Makes an open sale with a room, or a sold-out one with a list.
    pub fn set_up(self, rig: &Rig) -> Result<()> {
        match self {
            Self::Room => rig.put(
                SALE,
                &json!({"stock": 10_000, "gate": {"admit_per_second": 100}}),
            ),
            Self::List => {
                rig.put(SALE, &json!({"stock": 1, "waiting_list": true}))?;
                rig.call(Method::POST, ORDERS, &json!({"buyer": "the winner"}))
                    .map(drop)
            }
        }
    }

    /// Adds about `count` buyers who never ask again. Their ids are as long as a UUID.
    fn fill(self, rig: &Rig, count: u64) -> Result<()> {
        let body = r#"{"buyer":"NUMBER__-0000-4000-8000-000000000000"}"#;
        let join = request("POST", self.path(), SHOP_KEY, Some(1), body);
        Load::repeat(&rig.urls()[0], &join, count)
    }

    /// Restarts the node, so that only what is in the database counts, and returns how many are ahead of
    /// a new buyer.
    pub fn count_stored(self, rig: &mut Rig) -> Result<f64> {
        rig.nodes[0].restart();
        let answer = rig.call(Method::POST, self.path(), &json!({"buyer": "the last"}))?;
        Ok(answer["position"].as_f64().context("a position")? - 1.0)
    }
}

/// A moment to come, on this program's clock and as a definition takes it.
fn after(delay: Duration) -> Result<(Instant, Value)> {
    let time = Timestamp::now().checked_add(delay)?;
    Ok((Instant::now() + delay, time.to_string().into()))
}

fn sleep_until(moment: Instant) {
    std::thread::sleep(moment.saturating_duration_since(Instant::now()));
}

fn percent(part: usize, whole: usize) -> String {
    match whole {
        0 => "none".into(),
        _ => format!("{:.1}%", 100.0 * part as f64 / whole as f64),
    }
}
