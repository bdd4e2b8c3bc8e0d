//! What has been true during a run, so that each answer can be held against it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rushgate_domain::change::Version;
use rushgate_domain::keyring::InventoryId;
use tokio::time::Instant;

use crate::database::{InventoryRows, Tables};
use crate::itineraries::Requests;

/// One purchase, with all its repeats: its buyer and its idempotency key.
pub type PurchaseId = (String, Option<u64>);

#[derive(Default)]
pub struct History {
    states: BTreeMap<InventoryId, Vec<State>>,
    /// The purchases that were told yes, or were not told no.
    pub may_have_an_order: BTreeSet<PurchaseId>,
    /// The same for itineraries and exchanges.
    pub travel: Requests,
    /// When commits that had been acknowledged were last lost, which no promise covers.
    pub last_data_loss: Option<Instant>,
    /// Until when a read may have come from a server that is no longer the primary.
    pub stale_reads_until: Option<Instant>,
    /// Whether a node may rightly have taken a wrong time from the database.
    pub may_have_followed_a_jump: bool,
}

struct State {
    since: Instant,
    version: Version,
    free_units: Option<u64>,
}

impl History {
    /// Says whether the inventory has changed.
    pub fn record_state(&mut self, id: InventoryId, rows: &InventoryRows) -> bool {
        let states = self.states.entry(id).or_default();
        let version = rows.head.version;
        if states.last().is_some_and(|last| last.version == version) {
            return false;
        }
        // Within one batch, units can run out and then come back.
        let deltas = rows
            .changes
            .last()
            .into_iter()
            .flat_map(|change| change.order_deltas());
        let taken: u64 = deltas
            .map(|delta| (delta.held + delta.sold).max(0) as u64)
            .sum();
        let midway = states
            .last()
            .and_then(|last| last.free_units)
            .map(|free| free.saturating_sub(taken));
        for free_units in [midway, rows.free_units()] {
            states.push(State {
                since: Instant::now(),
                version,
                free_units,
            });
        }
        true
    }

    /// Whether a sale had fewer than `quantity` free units at any time since `max_age` before `asked`.
    pub fn was_short(
        &self,
        id: InventoryId,
        quantity: u32,
        asked: Instant,
        max_age: Duration,
    ) -> bool {
        for state in self.states[&id].iter().rev() {
            if state.free_units.is_none_or(|free| free < quantity.into()) {
                return true;
            }
            if state.since + max_age < asked {
                break;
            }
        }
        false
    }

    pub fn lost_data_since(&self, time: Instant) -> bool {
        self.last_data_loss.is_some_and(|loss| loss >= time)
    }

    pub fn may_have_read_old_primary_since(&self, time: Instant) -> bool {
        self.stale_reads_until.is_some_and(|until| until >= time)
    }

    /// Holds the orders that were bought on their own against what their buyers were told.
    pub fn find_unwanted_orders(&self, tables: &Tables) -> Vec<String> {
        let keyring = crate::scenario::keyring();
        let mut wanted = BTreeSet::new();
        for (buyer, key) in &self.may_have_an_order {
            let buyer = keyring.buyer(&buyer.parse().expect("a valid buyer"));
            wanted.insert((
                buyer,
                key.map(|key| keyring.idempotency_key(buyer, &key.to_le_bytes())),
            ));
        }
        let mut seen = BTreeSet::new();
        let mut findings = Vec::new();
        for order in tables.all_orders() {
            if order.booked_with().is_some() || order.replaces().is_some() {
                continue;
            }
            let purchase = (order.buyer_hash, order.key);
            if !wanted.contains(&purchase) {
                findings.push(format!(
                    "a refusal left something behind: {} was told no, and has an order",
                    order.buyer
                ));
            }
            if !seen.insert(purchase) {
                findings.push(format!(
                    "once only: {} asked once, and has two orders",
                    order.buyer
                ));
            }
        }
        findings
    }
}
