//! What the buyers of a rehearsal were told.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::basket::Basket;
use super::buyer::Answer;

pub struct Tally {
    began: Instant,
    /// When the last new order was answered, and the last request of any kind.
    last_order: Instant,
    last_answer: Instant,
    outcomes: BTreeMap<String, u64>,
    micros: Histogram<u64>,
    /// Each order's buyer and units.
    pub orders: HashMap<String, (u32, u64)>,
    /// The lines that each order was answered with, if its request had lines.
    pub baskets: HashMap<String, Basket>,
    /// Answers whose lines were not those of the request.
    wrong_baskets: u64,
    has_holds: bool,
}

impl Default for Tally {
    fn default() -> Self {
        let now = Instant::now();
        let micros = Histogram::new(3).expect("3 digits are allowed");
        Self {
            began: now,
            last_order: now,
            last_answer: now,
            outcomes: BTreeMap::new(),
            micros,
            orders: HashMap::new(),
            baskets: HashMap::new(),
            wrong_baskets: 0,
            has_holds: false,
        }
    }
}

impl Tally {
    pub fn start(&mut self) {
        *self = Self::default();
    }

    /// `latency` is absent for an answer from the waiting room.
    pub fn count(&mut self, buyer: u32, answer: &Answer, latency: Option<Duration>) {
        *self.outcomes.entry(answer.outcome.clone()).or_default() += 1;
        self.last_answer = Instant::now();
        latency.map(|latency| self.micros.record(latency.as_micros() as u64));
        if let (Some(id), Some(units)) =
            (answer.body["id"].as_str(), answer.body["quantity"].as_u64())
            && self.orders.insert(id.to_owned(), (buyer, units)).is_none()
        {
            self.last_order = self.last_answer;
            self.has_holds |= answer.body["status"] == "held";
        }
    }

    /// Notes the lines of an order, which must be all those that were asked for.
    pub fn count_basket(&mut self, asked: &Basket, answer: &Answer) {
        if let Some(id) = answer.body["id"].as_str() {
            let told = Basket::deserialize(&answer.body["lines"]).unwrap_or_default();
            self.wrong_baskets += u64::from(told != *asked);
            self.baskets.insert(id.to_owned(), told);
        }
    }

    /// Whether every request for an order had an answer that says what became of it.
    pub fn is_complete(&self) -> bool {
        !["no_answer", "outcome_unknown"]
            .iter()
            .any(|outcome| self.outcomes.contains_key(*outcome))
    }

    pub fn summary(&self, inventory: String, per_buyer: Option<u64>) -> Summary {
        let mut units_of = HashMap::<u32, u64>::new();
        self.orders
            .values()
            .for_each(|(buyer, units)| *units_of.entry(*buyer).or_default() += units);
        let count = |outcomes: &[&str]| {
            outcomes
                .iter()
                .filter_map(|it| self.outcomes.get(*it))
                .sum::<u64>()
        };
        let refusals =
            self.outcomes.values().sum::<u64>() - count(&["created", "repeated", "no_answer"]);
        let rate = |count: u64, until: Instant| {
            (count as f64 / (until - self.began).as_secs_f64().max(1e-6)).round()
        };
        let per_buyer = per_buyer.unwrap_or(u64::MAX);
        let over_limit = units_of
            .values()
            .filter(|units| **units > per_buyer)
            .count();
        let mut faults = Vec::new();
        if over_limit > 0 && !self.has_holds {
            faults.push(format!("{over_limit} buyers got more than {per_buyer}"));
        }
        if self.wrong_baskets > 0 {
            faults.push(format!(
                "{} answers had other lines than their request",
                self.wrong_baskets
            ));
        }
        if count(&["unauthorized"]) > 0 {
            faults.push(
                "the nodes refused the buyers' tokens; is RUSHGATE_JWT_SECRET theirs?".into(),
            );
        }
        if self.orders.is_empty() && count(&["no_answer", "unavailable"]) > 0 {
            faults.push("no order was answered".into());
        }
        let percentiles = [
            ("p50", 0.5),
            ("p90", 0.9),
            ("p99", 0.99),
            ("p99.9", 0.999),
            ("worst", 1.0),
        ];
        Summary {
            inventory,
            seconds: (self.last_answer - self.began).as_secs_f64(),
            orders: self.orders.len() as u64,
            units: units_of.values().sum(),
            available: None,
            orders_per_second: rate(self.orders.len() as u64, self.last_order),
            refusals_per_second: rate(refusals, self.last_answer),
            outcomes: self.outcomes.clone(),
            latency_ms: percentiles
                .map(|(name, at)| (name, self.micros.value_at_quantile(at) as f64 / 1000.0))
                .into(),
            bots: None,
            faults,
            is_conclusive: !self.has_holds && self.is_complete(),
        }
    }
}

#[derive(Serialize)]
pub struct Summary {
    pub inventory: String,
    pub seconds: f64,
    pub orders: u64,
    pub units: u64,
    /// What is left afterwards.
    pub available: Option<u64>,
    /// New orders, over the time up to the last of them.
    pub orders_per_second: f64,
    pub refusals_per_second: f64,
    pub outcomes: BTreeMap<String, u64>,
    pub latency_ms: BTreeMap<&'static str, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bots: Option<BotShare>,
    /// Empty if the promises held.
    pub faults: Vec<String>,
    /// Whether the answers alone tell exactly what must be stored.
    #[serde(skip)]
    pub is_conclusive: bool,
}

#[derive(Serialize)]
pub struct BotShare {
    pub sales: u32,
    pub percent_of_accounts: f64,
    pub percent_of_wins: f64,
}

impl fmt::Display for Summary {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            inventory,
            seconds,
            orders,
            units,
            ..
        } = self;
        let left = self
            .available
            .map(|left| format!(", {left} left"))
            .unwrap_or_default();
        writeln!(
            to,
            "{inventory}: {orders} orders for {units} units in {seconds:.2} s{left}"
        )?;
        self.outcomes
            .iter()
            .try_for_each(|(outcome, count)| writeln!(to, "  {outcome:<16}{count:>9}"))?;
        writeln!(
            to,
            "  {} orders/s, {} refusals/s",
            self.orders_per_second, self.refusals_per_second
        )?;
        let latencies: Vec<_> = self
            .latency_ms
            .iter()
            .map(|(name, millis)| format!("{name} {millis:.1}"))
            .collect();
        writeln!(to, "  latency in ms: {}", latencies.join(", "))?;
        if let Some(BotShare {
            sales,
            percent_of_accounts,
            percent_of_wins,
        }) = self.bots
        {
            writeln!(
                to,
                "Over {sales} sales, bots were {percent_of_accounts:.1}% of the buyers and won {percent_of_wins:.1}%."
            )?;
        }
        self.faults
            .iter()
            .try_for_each(|fault| writeln!(to, "FAULT: {fault}"))
    }
}
