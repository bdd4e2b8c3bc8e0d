//! Erasing a buyer.

use foldhash::HashMap;
use rushgate_domain::command::Command;
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::values::BuyerId;
use rushgate_domain::{Code, Refusal};
use rushgate_store::Search;

use crate::engine::Engine;

#[derive(Default)]
pub struct Erasure {
    pub erased: usize,
    /// The inventories that still know the buyer, and why.
    pub kept: Vec<(InventoryName, Refusal)>,
}

impl Engine {
    /// Replaces a buyer's id, and their passengers', in every inventory that is finished.
    pub async fn erase(&self, buyer: BuyerId) -> Result<Erasure, Refusal> {
        let mut search = Search {
            buyer: Some(buyer),
            limit: 1000,
            ..Search::default()
        };
        let mut orders_by_inventory = HashMap::<InventoryName, Vec<Order>>::default();
        loop {
            let page = self.search(&search).await?;
            let Some(last) = page.last() else { break };
            search.after = Some(last.id);
            for order in page {
                orders_by_inventory
                    .entry(order.name.clone())
                    .or_default()
                    .push(order);
            }
        }
        let mut erasure = Erasure::default();
        for (name, orders) in orders_by_inventory {
            let entry = self.cache.entry(&name, self.clock.tick());
            let mentions = self.session()?.mentions(entry.id, &orders).await?;
            let ids = orders.iter().map(|order| order.id).collect();
            match self
                .run_command(&entry, Command::Erase(ids, mentions))
                .await
            {
                Ok(_) => erasure.erased += orders.len(),
                Err(refusal) if refusal.code == Code::Conflict => {
                    erasure.kept.push((name, refusal))
                }
                Err(refusal) => return Err(refusal),
            }
        }
        Ok(erasure)
    }
}
