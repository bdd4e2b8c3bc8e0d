//! What the clients write down about one inventory.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use serde::Deserialize;
use serde_json::Value;

use super::rules::Request;
use crate::api::Answer;
use crate::checker::Told;

/// A tick of a counter that all clients share. It tells whether one request was answered before another
/// was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub u64);

impl Moment {
    pub fn now() -> Self {
        static TICKS: AtomicU64 = AtomicU64::new(0);
        Self(TICKS.fetch_add(1, SeqCst))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Waiting,
    Served,
    Withdrawn,
    Closed,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Entry {
    pub id: String,
    /// Only the shop's list has it.
    #[serde(default)]
    pub buyer: String,
    pub status: Status,
    pub order: Option<String>,
}

/// How far a buyer got with giving up their place or their entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Leaving {
    #[default]
    Never,
    Sent,
    Answered,
}

/// A buyer makes one request and only ever repeats it, so no limit can excuse passing them over.
#[derive(Clone, Debug, Default)]
pub struct Buyer {
    pub request: Request,
    pub first_sent: Moment,
    /// When they were first shown a place or an entry.
    pub first_answered: Option<Moment>,
    /// Whether a request for an entry was accepted, or had an unknown outcome.
    pub may_have_entry: bool,
    /// Their entry, as each answer showed it.
    pub entries: Vec<Entry>,
    /// Their position in the room, as each answer after the opening showed it.
    pub positions: Vec<u64>,
    pub leaving: Leaving,
    pub has_used_pass: bool,
}

impl Buyer {
    pub fn was_answered_before(&self, moment: Moment) -> bool {
        self.first_answered.is_some_and(|at| at < moment)
    }
}

/// A draw as a sale or its public list showed it.
#[derive(Clone, Debug, Default)]
pub struct ShownDraw {
    pub commitment: String,
    pub seed: Option<String>,
    /// The ids in the public list.
    pub order: Option<Vec<String>>,
}

impl ShownDraw {
    pub fn read(draw: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let ids = |entries: &Vec<Value>| entries.iter().filter_map(|it| text(&it["id"])).collect();
        Self {
            commitment: text(&draw["commitment"]).unwrap_or_default(),
            seed: text(&draw["seed"]),
            order: draw["entries"].as_array().map(ids),
        }
    }
}

#[derive(Clone, Default)]
pub struct Notes {
    pub is_defined: bool,
    pub buyers: BTreeMap<String, Buyer>,
    pub told: Vec<Told>,
    /// When each order's payment was first sent.
    pub payments: BTreeMap<String, Moment>,
    /// When an answer first showed that the room had opened.
    pub opened: Option<Moment>,
    pub draws: Vec<ShownDraw>,
    /// Answers that no fault explains.
    pub unexpected: Vec<String>,
}

impl Notes {
    pub fn buyer(&mut self, buyer: &str) -> &mut Buyer {
        self.buyers.entry(buyer.into()).or_default()
    }

    pub fn screen(&mut self, path: &str, answer: &Answer) {
        let is_expected = match answer.outcome() {
            "ok" | "created" | "not_open" | "closed" | "sold_out" | "all_held" => true,
            "hold_expired" | "conflict" => path.starts_with("/v1/orders/"),
            _ => answer.is_passing(),
        };
        if !is_expected {
            self.unexpected
                .push(format!("{path} answered {}", answer.text));
        }
    }

    /// Does nothing unless `shown` is a place.
    pub fn saw_place(&mut self, buyer: &str, shown: &Value) {
        let Some(position) = shown["position"].as_u64() else {
            return;
        };
        let now = Moment::now();
        self.buyer(buyer).first_answered.get_or_insert(now);
        if shown["state"] != "before_opening" {
            self.opened.get_or_insert(now);
            self.buyer(buyer).positions.push(position);
        }
    }

    /// Does nothing unless `shown` is an entry.
    pub fn saw_entry(&mut self, buyer: &str, shown: &Value) -> Option<Entry> {
        let entry = Entry::deserialize(shown).ok()?;
        let buyer = self.buyer(buyer);
        buyer.first_answered.get_or_insert_with(Moment::now);
        buyer.entries.push(entry.clone());
        Some(entry)
    }
}
