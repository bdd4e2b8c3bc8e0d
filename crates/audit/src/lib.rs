//! Recounts a store from its order rows, and holds the result against the promises.
//!
//! It takes the order's data types from the domain, and none of its arithmetic: a mistake in the
//! engine's counting must not be able to hide itself here.

mod links;
mod queues;
mod recount;
mod sale;
mod tickets;

use std::collections::VecDeque;

use links::Links;
use queues::QueueAudit;
use recount::Recount;
use rushgate_domain::keyring::InventoryId;
use rushgate_store::audit::Snapshot;
use rushgate_store::{Result, Store};
use serde::Serialize;
use utoipa::ToSchema;

/// A report lists this many findings, and counts the rest.
const MAX_FINDINGS: usize = 100;

#[derive(Debug, Default, Serialize, ToSchema)]
#[schema(as = AuditReport)]
pub struct Report {
    pub inventories: u64,
    pub orders: u64,
    /// Entries of waiting lists and draws.
    pub entries: u64,
    /// Places in waiting rooms.
    pub places: u64,
    /// Units waiting for payment.
    pub held: u64,
    /// Units confirmed or redeemed.
    pub sold: u64,
    /// How many breaches were found. At 0 the store is clean.
    pub breaches: u64,
    /// The first hundred of them.
    pub findings: Vec<String>,
}

impl Report {
    fn breach(&mut self, finding: String) {
        self.breaches += 1;
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push(finding);
        }
    }
}

/// Audits one inventory, or all. It reads a snapshot, so sales can go on meanwhile.
pub async fn audit(store: &Store, only: Option<InventoryId>) -> Result<Report> {
    let mut snapshot = Snapshot::take(store, only).await?;
    let mut report = Report::default();
    let mut orders = VecDeque::new();
    let mut more_orders = true;
    let mut links = Links::default();
    loop {
        let inventories = snapshot.inventories().await?;
        if inventories.is_empty() {
            break;
        }
        for totals in inventories {
            let has_codes = totals
                .sale
                .iter()
                .flat_map(|sale| sale.items.values())
                .any(|item| item.codes);
            let codes = if has_codes {
                snapshot.codes(totals.id).await?
            } else {
                Vec::new()
            };
            let mut recount = Recount::new(&totals, codes, &mut report);
            let mut queues = QueueAudit::new(&totals);
            loop {
                if orders.is_empty() && more_orders {
                    orders.extend(snapshot.orders().await?);
                    more_orders = !orders.is_empty();
                }
                let Some(order) = orders.pop_front_if(|order| order.inventory == totals.id) else {
                    break;
                };
                queues.add(&order);
                links.add(&order);
                recount.add(order);
            }
            recount.finish();
            queues.finish(&mut snapshot, &mut report).await?;
        }
    }
    links.finish(only.is_none(), &mut report);
    let orphans = snapshot.orphans().await?;
    if orphans > 0 {
        report.breach(format!("{orphans} orders belong to no inventory"));
    }
    Ok(report)
}
