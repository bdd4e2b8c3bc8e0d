//! A sale's items, pools, limits and phases, as the admin key reads them, and what a buyer needs to qualify.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize)]
pub struct Catalog {
    #[serde(default)]
    pub items: BTreeMap<String, Item>,
    #[serde(default)]
    pub pools: BTreeMap<String, Counts>,
    #[serde(default)]
    pub limits: Vec<Limit>,
    #[serde(default)]
    pub phases: Vec<Phase>,
    pub per_buyer: Option<u64>,
    opens_at: Option<Timestamp>,
    requires: Option<Requirements>,
    /// The database's clock at `read_at`.
    now: Timestamp,
    #[serde(skip, default = "Instant::now")]
    read_at: Instant,
}

#[derive(Deserialize)]
pub struct Counts {
    pub stock: Option<u64>,
    pub held: u64,
    pub sold: u64,
    pub withdrawn: u64,
}

#[derive(Deserialize)]
pub struct Item {
    #[serde(default)]
    pub pools: Vec<String>,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Deserialize)]
pub struct Limit {
    pub items: Vec<String>,
    pub max: u64,
}

#[derive(Deserialize)]
pub struct Phase {
    pub name: String,
    opens_at: Option<Timestamp>,
    closes_at: Option<Timestamp>,
    pub per_buyer: Option<u64>,
    requires: Option<Requirements>,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    claims: Map<String, Value>,
    access_codes: Vec<String>,
    shop: bool,
}

/// What a buyer sends in order to qualify.
#[derive(Default)]
pub struct Credentials {
    pub claims: Map<String, Value>,
    pub access_code: Option<String>,
    pub needs_key: bool,
}

impl Catalog {
    pub fn read(sale: &Value) -> Result<Self> {
        Self::deserialize(sale)
            .context("cannot understand the sale; is the node of another version?")
    }

    /// Whether the sale has more to count than its one stock.
    pub fn has_structure(&self) -> bool {
        !self.items.is_empty() || !self.phases.is_empty()
    }

    pub fn now(&self) -> Timestamp {
        self.now + self.read_at.elapsed()
    }

    /// One of the phases that are open, or else one of those that open next.
    pub fn random_phase(&self) -> Option<&Phase> {
        let now = self.now();
        let earliest = self.opens_at.map_or(now, |opening| opening.max(now));
        let start = |phase: &Phase| phase.opens_at.map_or(earliest, |it| it.max(earliest));
        let remaining = self
            .phases
            .iter()
            .filter(|phase| phase.closes_at.is_none_or(|end| end > earliest));
        let first_start = remaining.clone().map(start).min()?;
        remaining
            .filter(|phase| start(phase) == first_start)
            .choose(&mut rand::rng())
    }

    /// Meets the requirements of both the sale and the phase.
    pub fn credentials(&self, phase: Option<&Phase>) -> Credentials {
        let of_phase = phase.and_then(|phase| phase.requires.as_ref());
        let mut credentials = Credentials::default();
        let mut code_lists = Vec::new();
        for requirements in self.requires.iter().chain(of_phase) {
            add_claims(&mut credentials.claims, &requirements.claims);
            credentials.needs_key |= requirements.shop;
            if !requirements.access_codes.is_empty() {
                code_lists.push(&requirements.access_codes);
            }
        }
        // An order has one code, so with two lists it needs a code that is in both.
        let code = match code_lists[..] {
            [only] => only.choose(&mut rand::rng()),
            [of_sale, of_phase] => of_phase.iter().find(|code| of_sale.contains(code)),
            _ => None,
        };
        credentials.access_code = code.cloned();
        credentials
    }
}

/// Where two values are required of one claim, it becomes a list of both.
fn add_claims(claims: &mut Map<String, Value>, required: &Map<String, Value>) {
    let as_list = |value: &Value| {
        value
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![value.clone()])
    };
    for (name, value) in required {
        match (claims.get_mut(name), value) {
            (None, _) => drop(claims.insert(name.clone(), value.clone())),
            (Some(Value::Object(nested)), Value::Object(more)) => add_claims(nested, more),
            (Some(present), _) if present == value => {}
            (Some(present), _) => *present = [as_list(present), as_list(value)].concat().into(),
        }
    }
}
