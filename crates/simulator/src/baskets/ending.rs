//! The checks after the faults: the sale sells out or its cancellation ends, and every node sees the same
//! after it is archived.

use std::time::Duration;

use rushgate_domain::command::{Amendment, Command};
use rushgate_domain::name::InventoryName;
use rushgate_domain::{Code, Moment};
use serde_json::json;
use tokio::time::sleep;

use super::audit::free_units;
use super::buyers::{Basket, line};
use super::{ITEMS, draft_name, sale_name};
use crate::clients::Client;
use crate::database::InventoryRows;
use crate::scenario;

/// The promise: a change is seen on every node within this time.
const MAX_STALENESS: Duration = Duration::from_secs(2);

impl Client {
    fn rows(&self, name: &InventoryName) -> Option<InventoryRows> {
        let id = scenario::keyring().inventory(name);
        self.world
            .lock()
            .server
            .tables
            .inventories
            .get(&id)
            .cloned()
    }

    pub async fn finish_baskets(&self) {
        let name = sale_name();
        let rows = self.rows(&name).expect("the sale exists");
        if rows.ending.cancelled_at.is_none() {
            self.sell_baskets_out().await;
            self.edit(&name, "closes_at", json!(Moment::default()))
                .await;
        } else if rows
            .orders
            .values()
            .any(|order| order.current.status.is_live())
        {
            return self
                .world
                .lock()
                .report("an order has outlived the cancellation of its sale".into());
        }
        if !self.manage(&name, Command::Archive).await {
            self.world
                .lock()
                .report("after the faults, a finished sale cannot be archived".into());
        }
        sleep(MAX_STALENESS).await;
        self.compare_nodes_with_store(&name).await;
        self.compare_nodes_with_store(&draft_name()).await;
    }

    async fn sell_baskets_out(&self) {
        for item in ITEMS.into_iter().rev() {
            let rows = self.rows(&sale_name()).expect("the sale exists");
            for number in 0..free_units(&rows, item) {
                let node = &self.nodes[number as usize % self.nodes.len()];
                let basket = Basket {
                    buyer: format!("last-{item}-{number}"),
                    key: 1,
                    lines: [line(item, 1)].into(),
                    has_access_code: false,
                };
                let paid = match self.buy_basket(node, &basket).await {
                    Ok(order) => self.amend(node, &order, Amendment::Confirm(None)).await,
                    refused => refused,
                };
                if let Err(code) = paid {
                    let finding = format!(
                        "undersold: after the faults, a free {item} is answered {}",
                        code.name()
                    );
                    return self.world.lock().report(finding);
                }
            }
        }
    }

    async fn compare_nodes_with_store(&self, name: &InventoryName) {
        let stored = self.rows(name).and_then(|rows| {
            Some((
                rows.rules?.definition.clone(),
                rows.counts,
                rows.codes.len() as u64,
            ))
        });
        for node in self.nodes.iter() {
            let engine = node.engine().expect("every node runs after the faults");
            let seen = engine.read(name, |inventory| {
                let sale = inventory.sale()?;
                Some((
                    sale.definition().clone(),
                    inventory.counts,
                    sale.uploaded_codes("coupon"),
                ))
            });
            if seen.await.map_err(|refusal| refusal.code) != stored.clone().ok_or(Code::NotFound) {
                self.world.lock().report(format!(
                    "after the faults, a node does not see {name} as it is stored"
                ));
            }
        }
    }
}
