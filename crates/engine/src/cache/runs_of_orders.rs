//! Finding the runs that a joint command needs, from the ids of its orders.

use std::sync::Arc;

use rushgate_domain::Refusal;
use rushgate_domain::keyring::{Keyring, OrderId};
use rushgate_domain::order::Order;
use rushgate_store::Database;

use super::inventory::CacheEntry;
use super::refresher::Refresher;
use super::table::Cache;
use crate::clock::Clock;

pub(crate) struct RunsOfOrders {
    pub database: Arc<dyn Database>,
    pub keyring: Arc<Keyring>,
    pub cache: Arc<Cache>,
    pub refresher: Arc<Refresher>,
    pub clock: Arc<Clock>,
}

impl RunsOfOrders {
    /// The run of each order. Long histories are read here, so that they are not read under a lock.
    pub async fn find(&self, orders: &[OrderId]) -> Result<Vec<CacheEntry>, Refusal> {
        let mut runs = Vec::with_capacity(orders.len());
        for order in orders {
            let (id, serial) = self.keyring.locate(*order);
            let name = match self.cache.find(id) {
                Some(entry) => entry.name.clone(),
                None => {
                    let mut session = self.database.open_request_session();
                    let found = session.orders(&[(id, vec![serial])]).await?.pop();
                    found.ok_or_else(Order::not_found)?.name
                }
            };
            let entry = self.cache.entry(&name, self.clock.tick());
            self.refresher.refresh_if_stale(&entry).await?;
            runs.push(entry);
        }
        Ok(runs)
    }
}
