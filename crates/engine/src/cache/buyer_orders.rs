//! The orders of the buyers who have asked about themselves lately, so that asking again reads nothing.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rushgate_domain::keyring::Fingerprint;
use rushgate_domain::order::Order;
use rushgate_domain::standing::OrdersStamp;

/// Up to twice this many orders are kept.
const ORDERS_PER_GENERATION: usize = 50_000;

/// A buyer in one replay of one inventory.
type Key = (u64, Fingerprint);

/// What is not used during one generation is dropped at the end of the next.
#[derive(Default)]
struct Generations {
    current: HashMap<Key, (OrdersStamp, Arc<[Order]>)>,
    previous: HashMap<Key, (OrdersStamp, Arc<[Order]>)>,
    orders_in_current: usize,
}

#[derive(Default)]
pub(crate) struct BuyerOrders(Mutex<Generations>);

impl BuyerOrders {
    pub fn get(&self, key: Key, stamp: OrdersStamp) -> Option<Arc<[Order]>> {
        let mut generations = self.0.lock();
        if let Some((read_at, orders)) = generations.current.get(&key) {
            return (*read_at == stamp).then(|| orders.clone());
        }
        let (_, orders) = generations
            .previous
            .remove(&key)
            .filter(|(read_at, _)| *read_at == stamp)?;
        drop(generations);
        self.insert(key, stamp, orders.clone());
        Some(orders)
    }

    /// The stamp must have been taken before the orders were read.
    pub fn insert(&self, key: Key, stamp: OrdersStamp, orders: Arc<[Order]>) {
        let mut generations = self.0.lock();
        generations.orders_in_current += orders.len().max(1);
        generations.current.insert(key, (stamp, orders));
        if generations.orders_in_current >= ORDERS_PER_GENERATION {
            generations.orders_in_current = 0;
            let current = std::mem::take(&mut generations.current);
            let oldest = std::mem::replace(&mut generations.previous, current);
            // Freeing it takes a while, which nobody should wait for.
            drop(generations);
            drop(oldest);
        }
    }
}
