//! Holds the notes about the sales with items against their orders, tickets, events and counts.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::ledger::Ledger;
use super::notes::{Action, Basket, Notes, Ticket, Units};
use super::rules::SALE_PREFIX;
use super::{codes, payments, tickets};
use crate::api::{Api, race, settled};
use crate::checker::{Event, Evidence, Order, Purchase, Told, typed};

#[derive(Clone, Default)]
pub struct ItemEvidence {
    pub notes: Notes,
    pub stored: Vec<Order>,
    pub events: Vec<Event>,
    /// The tickets of all stored orders, as they are at the end.
    pub tickets: Vec<Ticket>,
    /// Each sale's name, with what a node shows of it at the end.
    pub shown: Vec<(String, Value)>,
}

/// The units that an order's lines show.
pub fn units_of(order: &Order) -> Units {
    let mut units = Units::new();
    for line in order.lines.iter().filter(|line| line.quantity > 0) {
        *units.entry(line.item.clone()).or_default() += line.quantity;
    }
    units
}

impl ItemEvidence {
    /// Takes the orders and events of the sales with items out of `all`, and reads the rest from the nodes.
    pub fn gather(all: &mut Evidence, nodes: &[Api], sales: &[String], notes: Notes) -> Self {
        let has_items = |order: &Order| order.inventory.starts_with(SALE_PREFIX);
        let stored: Vec<Order> = all
            .stored
            .extract_if(.., |order| has_items(order))
            .collect();
        let feed = all.events.get_or_insert_default();
        let events = feed
            .extract_if(.., |event| has_items(&event.order))
            .collect();
        let read = |node: &Api, path: String| settled(|| node.admin().get(&path)).expect(200);
        let tickets = race(8, |racer| {
            let mut tickets = Vec::new();
            for order in stored.iter().skip(racer).step_by(8) {
                let path = format!("/v1/orders/{}/tickets", order.id);
                let mut page = read(&nodes[racer % nodes.len()], path);
                tickets.append(page["tickets"].as_array_mut().expect("a list"));
            }
            typed::<Ticket>(tickets)
        });
        let mut shown = Vec::new();
        for node in nodes {
            for sale in sales {
                shown.push((sale.clone(), read(node, format!("/v1/sales/{sale}"))));
            }
        }
        Self {
            notes,
            stored,
            events,
            tickets: tickets.concat(),
            shown,
        }
    }

    /// How often each kind of change happened, which shows what the checks had to work on.
    pub fn changes(&self) -> BTreeMap<String, usize> {
        let mut changes = BTreeMap::new();
        for event in &self.events {
            let kind = match event.order.cause.as_deref() {
                Some("revived") if event.r#type == "order.confirmed" => "order.confirmed, revived",
                _ => &event.r#type,
            };
            *changes.entry(kind.to_owned()).or_default() += 1;
        }
        changes
    }

    /// Every broken promise. Each starts with its kind.
    pub fn findings(&self) -> Vec<String> {
        // The checks that all orders share: none is lost or duplicated, and the feed has each change once.
        let mut findings = Evidence {
            stock: u64::MAX,
            per_buyer: u64::MAX,
            told: self.notes.told.clone(),
            stored: self.stored.clone(),
            events: Some(self.events.clone()),
        }
        .findings();
        let unexpected = self.notes.unexpected.iter();
        findings.extend(unexpected.map(|answer| format!("unexpected: {answer}")));
        findings.extend(self.check_baskets());
        findings.extend(self.check_counts());
        findings.extend(tickets::check(self));
        findings.extend(codes::check(self));
        findings.extend(payments::check(self));
        findings
    }

    /// The request that made an order.
    pub fn basket_of(&self, order: &Order) -> Option<&Basket> {
        let basket = self.notes.baskets.get(order.metadata["key"].as_str()?)?;
        (basket.sale == order.inventory && basket.buyer == order.buyer).then_some(basket)
    }

    /// An order must have all that its request named, less the tickets that were refunded, and a request
    /// that was only ever refused must have nothing.
    fn check_baskets(&self) -> Vec<String> {
        let possible_key = |told: &'_ Told| match told {
            Told::Purchase([.., key], Purchase::Order(_) | Purchase::Unknown) => Some(key.clone()),
            _ => None,
        };
        let mut possible: HashSet<String> =
            self.notes.told.iter().filter_map(possible_key).collect();
        let mut expected = HashMap::<&str, Units>::new();
        let mut findings = Vec::new();
        for order in &self.stored {
            match self.basket_of(order) {
                Some(basket) if possible.remove(&basket.key) => {
                    expected.insert(&order.id, basket.units.clone());
                }
                _ => findings.push(format!(
                    "all or none: no request that was not refused accounts for order {}",
                    order.id
                )),
            }
        }
        let announced = self.events.iter().map(|event| {
            let is_refund = event.r#type == "order.ticket_cancelled";
            (&event.order, event.ticket.as_ref().filter(|_| is_refund))
        });
        for (order, refunded) in announced.chain(self.stored.iter().map(|order| (order, None))) {
            let Some(units) = expected.get_mut(&*order.id) else {
                continue;
            };
            if let Some(left) = refunded.and_then(|ticket| units.get_mut(&ticket.item)) {
                *left -= 1;
                units.retain(|_, left| *left > 0);
            }
            let is_whole =
                units_of(order) == *units && order.quantity == units.values().sum::<u64>();
            if order.status != "cancelled" && !is_whole {
                findings.push(format!(
                    "all or none: order {} has {:?} and should have {units:?}",
                    order.id, order.lines
                ));
            }
        }
        findings
    }

    /// Replays the feed through a ledger for each sale, and compares the result with what the nodes show.
    fn check_counts(&self) -> Vec<String> {
        let scans = self.notes.scans.iter();
        let withdrawals: HashSet<&str> = scans
            .filter(|scan| scan.action == Action::Refund { restock: false })
            .map(|scan| &*scan.reference)
            .collect();
        let mut ledgers = HashMap::<&str, Ledger<'_>>::new();
        let mut latest = HashMap::<&str, &Order>::new();
        let mut findings = Vec::new();
        for Event {
            order, reference, ..
        } in &self.events
        {
            let ledger = ledgers.entry(&order.inventory).or_default();
            let before = latest.insert(&order.id, order);
            let due_phase = match before {
                Some(before) => before.phase.as_deref(),
                None => self
                    .basket_of(order)
                    .and_then(|basket| ledger.phase_for(basket)),
            };
            if order.phase.as_deref() != due_phase {
                findings.push(format!(
                    "wrong phase: order {} is in {:?} and belongs in {due_phase:?}",
                    order.id, order.phase
                ));
            }
            let withdraws = reference
                .as_deref()
                .is_some_and(|it| withdrawals.contains(it));
            findings.extend(ledger.apply(before, order, withdraws));
        }
        for order in &self.stored {
            let is_same = |last: &&Order| last.status == order.status && last.phase == order.phase;
            if !latest.get(&*order.id).is_some_and(is_same) {
                findings.push(format!(
                    "feed: order {} is not as its last event left it",
                    order.id
                ));
            }
        }
        for (sale, shown) in &self.shown {
            let ledger = ledgers.entry(sale).or_default();
            findings.extend(ledger.compare(sale, shown));
            findings.extend(ledger.unsold(sale));
        }
        findings
    }
}
