//! Everything about one buyer in one inventory.

use std::sync::Arc;

use rushgate_domain::Refusal;
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::queue::{EntryState, MemberStatus};
use rushgate_domain::standing::OrdersStamp;
use rushgate_domain::terms::State;
use rushgate_domain::values::BuyerId;
use rushgate_store::Search;

use super::PlaceWithPass;
use crate::cache::CacheEntry;
use crate::engine::Engine;

const MAX_ORDERS: u32 = 100;

pub struct BuyerView {
    pub state: State,
    /// The latest, oldest first.
    pub orders: Arc<[Order]>,
    pub entry: Option<EntryState>,
    pub place: Option<PlaceWithPass>,
}

impl Engine {
    /// Asking counts as being there, for a buyer who has a place.
    pub async fn about_buyer(
        &self,
        name: &InventoryName,
        buyer: BuyerId,
    ) -> Result<BuyerView, Refusal> {
        let arrived = self.clock.tick();
        let now = self.clock.at(arrived);
        let buyer_hash = self.keyring.buyer(&buyer);
        self.rates.count(buyer_hash, now)?;
        let cached = self.refresher.current(name, &self.keyring, arrived).await?;

        let mut place = None;
        let opening = self.cache.view(&cached).opening_awaited_by(buyer_hash, now);
        if let Some(opening) = opening
            && let Some(sighting) = self.find_place(&cached, &opening, buyer_hash, now)
        {
            place = match self
                .visit_if_needed(&cached, &opening, buyer_hash, Some(sighting))
                .await
            {
                Err(refusal) if refusal.code.is_server_fault() => return Err(refusal),
                outcome => outcome.ok().flatten(),
            };
        }

        let replay = cached.replay();
        let (state, mut entry, stamp) = {
            let inventory = self.cache.view(&cached);
            let arrival = inventory.queues.list.queue.latest(buyer_hash);
            let entry =
                arrival.and_then(|arrival| inventory.entry_state(arrival, &self.keyring, now));
            (
                inventory.state(now),
                entry,
                inventory.orders_stamp(buyer_hash),
            )
        };
        let orders = match stamp {
            Some(stamp) => self.orders_of(&cached, replay, buyer, stamp).await?,
            None => Arc::default(),
        };
        if let Some(entry) = &mut entry {
            entry.order = orders
                .iter()
                .find(|order| order.entry == Some(entry.id))
                .map(|order| order.id);
            // The orders may have been read after the entry was served.
            if entry.order.is_some() {
                entry.status = MemberStatus::Served;
                entry.position = None;
            }
        }
        Ok(BuyerView {
            state,
            orders,
            entry,
            place,
        })
    }

    async fn orders_of(
        &self,
        cached: &CacheEntry,
        replay: u64,
        buyer: BuyerId,
        stamp: OrdersStamp,
    ) -> Result<Arc<[Order]>, Refusal> {
        let key = (replay, self.keyring.buyer(&buyer));
        if let Some(orders) = self.buyer_orders.get(key, stamp)
            && !orders
                .iter()
                .any(|order| cached.read().has_added_reference_to(order))
        {
            return Ok(orders);
        }
        let search = Search {
            inventory: Some(cached.id),
            buyer: Some(buyer),
            newest_first: true,
            limit: MAX_ORDERS,
            ..Search::default()
        };
        let orders: Arc<[Order]> = Box::pin(self.search(&search))
            .await?
            .into_iter()
            .rev()
            .collect();
        self.buyer_orders.insert(key, stamp, orders.clone());
        Ok(orders)
    }
}
