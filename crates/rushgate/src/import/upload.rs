//! Sending trains to a node.

use std::collections::BTreeMap;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::civil::Date;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::definition::Definitions;
use super::plan::Planned;
use crate::client::Node;

/// A request is sent once it has this much. No seat is sold while a node stores one.
const TRAINS_PER_REQUEST: usize = 200;
const BYTES_PER_REQUEST: usize = 1 << 20;

#[derive(Default, Serialize)]
struct Request<'a> {
    trains: BTreeMap<&'a str, Box<RawValue>>,
    remove: Vec<&'a str>,
    previous_sources: BTreeMap<&'a str, &'a str>,
    dry_run: bool,
    retime: bool,
    discontinue: bool,
}

#[derive(Deserialize)]
pub struct DiscontinuedRun {
    pub train: String,
    pub run: Date,
    pub held: u64,
    pub sold: u64,
}

/// What was done, or would be.
#[derive(Default, Deserialize)]
pub struct Outcome {
    pub created: u64,
    pub changed: u64,
    pub unchanged: u64,
    pub removed: u64,
    /// The number of runs whose tickets get new times.
    #[serde(default)]
    pub retimed: u64,
    #[serde(default)]
    pub discontinued: Vec<DiscontinuedRun>,
}

impl Outcome {
    fn add(&mut self, other: Self) {
        self.created += other.created;
        self.changed += other.changed;
        self.unchanged += other.unchanged;
        self.removed += other.removed;
        self.retimed += other.retimed;
        self.discontinued.extend(other.discontinued);
    }
}

pub struct Upload<'a> {
    pub node: &'a Node,
    pub key: &'a str,
    pub definitions: Definitions<'a>,
    pub trains: &'a [Planned],
}

impl Upload<'_> {
    /// Makes every check and stores nothing. Retiming is allowed, so that its runs are counted.
    pub async fn check(&self) -> Result<Outcome> {
        self.send(true, true).await
    }

    pub async fn store(&self, retime: bool) -> Result<Outcome> {
        self.send(false, retime).await
    }

    async fn send(&self, dry_run: bool, retime: bool) -> Result<Outcome> {
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} trains")?;
        let bar = ProgressBar::new(self.trains.len() as u64)
            .with_style(style)
            .with_message(if dry_run { "checking" } else { "storing" })
            .with_finish(indicatif::ProgressFinish::AndClear);
        let mut outcome = Outcome::default();
        let mut trains = self.trains.iter().peekable();
        while trains.peek().is_some() {
            let mut request = Request {
                dry_run,
                retime,
                discontinue: true,
                ..Request::default()
            };
            let (mut count, mut bytes) = (0, 0);
            while let Some(train) =
                trains.next_if(|_| count < TRAINS_PER_REQUEST && bytes < BYTES_PER_REQUEST)
            {
                count += 1;
                let Some(definition) = self.definitions.of(train)? else {
                    request.remove.push(&train.code);
                    continue;
                };
                let definition = to_raw_value(&definition)?;
                bytes += definition.get().len();
                request.trains.insert(&train.code, definition);
                let stored = train
                    .stored
                    .map(|it| &self.definitions.comparison.stored.trains[it]);
                if let Some(source) = stored.and_then(|it| it.source_text.as_deref()) {
                    request.previous_sources.insert(&train.code, source);
                }
            }
            let request = self
                .node
                .request(Method::POST, &["trains"], self.key)
                .json(&request);
            outcome.add(serde_json::from_value(self.node.call(request).await?)?);
            bar.inc(count as u64);
        }
        Ok(outcome)
    }
}
