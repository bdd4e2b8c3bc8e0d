//! Reads the final state of each inventory that the crowd waited for, and holds the notes against it.

use std::collections::BTreeMap;

use rushgate_testkit::process::wait_for;
use serde_json::json;

use super::crowd::QueueCrowd;
use super::notes::{Entry, Notes, ShownDraw, Status};
use super::rules::{Inventory, Kind, MAX_QUANTITY};
use super::{draw, entries, places, turns};
use crate::api::{Api, race, settled};
use crate::checker::{Event, Evidence, Order, typed};

/// All that is known about one inventory.
#[derive(Clone)]
pub(super) struct History {
    pub inventory: Inventory,
    pub notes: Notes,
    pub orders: Vec<Order>,
    pub events: Vec<Event>,
    /// As the shop's list has them at the end.
    pub entries: Vec<Entry>,
    /// The position of each buyer who has a place at the end.
    pub places: BTreeMap<String, u64>,
}

pub struct QueueEvidence {
    histories: Vec<History>,
}

/// Waits for the last draws, and pays for every hold. Otherwise each expiry would serve another entry, and
/// the lists would come to rest only once they were empty.
pub fn settle(crowd: &QueueCrowd, admin: &Api) {
    for (inventory, _) in crowd.notes() {
        if inventory.kind == Kind::Draw {
            wait_for("a draw", || {
                let answer = settled(|| admin.get(&inventory.path("draw?limit=1")));
                (answer.outcome() != "not_open").then_some(())
            });
        }
        wait_for("a list to come to rest", || {
            let page = settled(|| admin.get(&inventory.path("orders?status=held"))).expect(200);
            let held: Vec<Order> = typed(page["orders"].as_array()?.clone());
            for Order { id, .. } in &held {
                settled(|| admin.post(&format!("/v1/orders/{id}/confirm"), json!({})));
            }
            held.is_empty().then_some(())
        });
    }
}

impl QueueEvidence {
    /// Takes these inventories' orders and events out of `all`, and reads the rest from the nodes.
    pub fn gather(all: &mut Evidence, nodes: &[Api], crowd: &QueueCrowd) -> Self {
        let feed = all.events.get_or_insert_default();
        let mut histories = Vec::new();
        for (inventory, notes) in crowd.notes() {
            let is_here = |order: &Order| order.inventory == inventory.name;
            let mut history = History {
                orders: all.stored.extract_if(.., |it| is_here(it)).collect(),
                events: feed.extract_if(.., |it| is_here(&it.order)).collect(),
                entries: Vec::new(),
                places: BTreeMap::new(),
                inventory,
                notes,
            };
            match history.inventory.kind {
                Kind::Room => history.read_places(nodes),
                _ => history.read_entries(nodes),
            }
            histories.push(history);
        }
        Self { histories }
    }

    /// Every broken promise. Each starts with its kind.
    pub fn findings(&self) -> Vec<String> {
        let of_one = |history: &History| {
            let name = history.inventory.name.clone();
            let findings = history.findings().into_iter();
            findings.map(move |finding| format!("{finding}, in {name}"))
        };
        self.histories.iter().flat_map(of_one).collect()
    }

    /// How often each thing happened, which shows what the checks had to work on.
    pub fn counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for history in &self.histories {
            let kind = history.inventory.kind;
            let mut add = |what: &str, count: usize| {
                if count > 0 {
                    *counts.entry(format!("{kind:?}: {what}")).or_default() += count;
                }
            };
            add("inventories", 1);
            add("places", history.places.len());
            let direct = history.orders.iter().filter(|it| it.entry.is_none());
            add("direct orders", direct.count());
            for entry in &history.entries {
                let what = match entry.status {
                    Status::Waiting => "entries left waiting",
                    Status::Served if history.was_seen_waiting(entry) => "entries served later",
                    Status::Served => "entries served at once",
                    Status::Withdrawn => "entries withdrawn",
                    Status::Closed => "entries closed",
                };
                add(what, 1);
            }
        }
        counts
    }
}

impl History {
    fn was_seen_waiting(&self, entry: &Entry) -> bool {
        let buyer = self.notes.buyers.get(&entry.buyer);
        buyer.is_some_and(|it| it.entries.iter().any(|it| it.status == Status::Waiting))
    }

    fn read_places(&mut self, nodes: &[Api]) {
        let path = self.inventory.path("me");
        let found = race(nodes.len(), |node| {
            let read = |buyer: &String| {
                let me = settled(|| nodes[node].buyer(buyer).get(&path)).expect(200);
                Some((buyer.clone(), me["place"]["position"].as_u64()?))
            };
            let buyers = self.notes.buyers.keys().skip(node).step_by(nodes.len());
            buyers.filter_map(read).collect::<Vec<_>>()
        });
        self.places = found.into_iter().flatten().collect();
    }

    fn read_entries(&mut self, nodes: &[Api]) {
        let path = self.inventory.path("entries?limit=1000");
        self.entries = typed(nodes[0].admin().all(&path, "entries"));
        if self.inventory.kind == Kind::Draw {
            for node in nodes {
                let read = |path: String| settled(|| node.get(&path)).expect(200);
                let sale = read(self.inventory.definition_path());
                let list = read(self.inventory.path("draw?limit=1000"));
                let shown = [&sale["draw"], &list].map(ShownDraw::read);
                self.notes.draws.extend(shown);
            }
        }
    }

    pub fn findings(&self) -> Vec<String> {
        // The checks that all orders share: none is oversold, lost or duplicated, and the feed has each change.
        let mut findings = Evidence {
            stock: self.inventory.stock(),
            per_buyer: MAX_QUANTITY,
            told: self.notes.told.clone(),
            stored: self.orders.clone(),
            events: Some(self.events.clone()),
        }
        .findings();
        let unexpected = self.notes.unexpected.iter();
        findings.extend(unexpected.map(|answer| format!("unexpected: {answer}")));
        if self.inventory.kind == Kind::Room {
            findings.extend(places::check(self));
        } else {
            findings.extend(entries::check(self));
            findings.extend(turns::check(self));
        }
        if self.inventory.kind == Kind::Draw {
            findings.extend(draw::check(self));
        }
        findings
    }
}
