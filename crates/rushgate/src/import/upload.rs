//! Sending trains to a node.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use rushgate_domain::json::Object;
use serde_json::{Value, json};

use super::feed::Feed;
use super::naming::Planned;
use crate::client::Node;

/// A request is sent once it has this much. No seat is sold while a node stores one.
const TRAINS_PER_REQUEST: usize = 200;
const BYTES_PER_REQUEST: usize = 1 << 20;

/// The codes of the trains that earlier imports made.
pub async fn stored_by_source(node: &Node, key: &str) -> Result<HashMap<String, Vec<String>>> {
    let (mut stored, mut after) = (HashMap::<String, Vec<String>>::new(), String::new());
    loop {
        let page = node
            .call(
                node.request(Method::GET, &["trains"], key)
                    .query(&[("limit", "1000"), ("after", &after)]),
            )
            .await?;
        for train in page["trains"].as_array().into_iter().flatten() {
            if let (Some(source), Some(code)) = (train["source"].as_str(), train["code"].as_str()) {
                stored.entry(source.into()).or_default().push(code.into());
            }
        }
        let Some(next) = page["next"].as_str() else {
            return Ok(stored);
        };
        after = next.into();
    }
}

pub struct Upload<'a> {
    pub node: Node,
    pub key: String,
    pub feed: &'a Feed,
    pub template: Object,
    pub stored: HashMap<String, Vec<String>>,
    /// Every code of the feed, chosen or not.
    pub planned: HashSet<&'a str>,
}

impl Upload<'_> {
    /// Returns how many trains were created, changed, unchanged and removed.
    pub async fn send(&self, trains: &[&Planned<'_>], dry_run: bool) -> Result<[u64; 4]> {
        let style =
            ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} trains")?;
        let bar = ProgressBar::new(trains.len() as u64)
            .with_style(style)
            .with_message(if dry_run { "checking" } else { "storing" });
        let (mut totals, mut trains, mut sources) =
            ([0; 4], trains.iter().peekable(), HashSet::new());
        while trains.peek().is_some() {
            let mut batch = Object::new();
            let mut remove = Vec::new();
            let mut bytes = 0;
            while let Some(train) =
                trains.next_if(|_| batch.len() < TRAINS_PER_REQUEST && bytes < BYTES_PER_REQUEST)
            {
                let definition = Value::from(train.definition(self.feed, &self.template)?);
                bytes += definition.to_string().len();
                batch.insert(train.code.to_string(), definition);
                // A train whose code has changed must not stay on sale under the old one as well.
                let earlier = self
                    .stored
                    .get(&train.source)
                    .filter(|_| sources.insert(&train.source));
                remove.extend(
                    earlier
                        .into_iter()
                        .flatten()
                        .filter(|code| !self.planned.contains(code.as_str())),
                );
            }
            bar.inc(batch.len() as u64);
            let body = json!({"trains": batch, "remove": remove, "dry_run": dry_run});
            let answer = self
                .node
                .call(
                    self.node
                        .request(Method::POST, &["trains"], &self.key)
                        .json(&body),
                )
                .await;
            let answer = answer.inspect_err(|_| bar.finish_and_clear())?;
            for (total, name) in
                totals
                    .iter_mut()
                    .zip(["created", "changed", "unchanged", "removed"])
            {
                *total += answer[name].as_u64().unwrap_or(0);
            }
        }
        bar.finish_and_clear();
        Ok(totals)
    }
}
