//! One inventory as a node knows it: the sum of its committed changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use crate::Moment;
use crate::change::{Archive, BasketDelta, Change, Effect, OrderDelta, Version};
use crate::keyring::{Fingerprint, InventoryId, Serial};
use crate::name::InventoryName;
use crate::order::Order;
use crate::queue::Queues;
use crate::run::Run;
use crate::sale::{Holdings, Ledger};
use crate::sharded_map::ShardedMap;
use crate::terms::Supply;
use crate::train::Train;

const MAX_CACHED_ORDERS: usize = 50_000;
/// The most orders that one batch expires or cancels, so that buyers never wait long behind an expiry.
pub const MAX_EXPIRIES: usize = 4000;

/// Units by what has become of them. For a run they are tickets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Counts {
    /// Waiting for payment.
    pub held: u64,
    /// Confirmed or redeemed.
    pub sold: u64,
    /// Cancelled without going back on sale.
    pub withdrawn: u64,
    /// Orders ever made, which is also the last serial.
    #[serde(skip)]
    pub orders: u32,
}

impl Counts {
    pub fn taken(&self) -> u64 {
        self.held + self.sold + self.withdrawn
    }

    pub fn supply(&self, stock: u64) -> Supply {
        Supply {
            free: stock.saturating_sub(self.taken()),
            held: self.held,
        }
    }

    /// The counts with a delta added, unless one would fall below zero.
    pub(crate) fn after(self, delta: &OrderDelta) -> Option<Self> {
        Some(Self {
            held: self.held.checked_add_signed(delta.held.into())?,
            sold: self.sold.checked_add_signed(delta.sold.into())?,
            withdrawn: self.withdrawn.checked_add_signed(delta.withdrawn.into())?,
            orders: self.orders.max(delta.serial.0),
        })
    }
}

/// What one buyer has had from an inventory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BuyerTotals {
    pub units: u32,
    pub orders: u32,
    pub lapses: u16,
    /// Counts the revisions of all their orders, and wraps around.
    pub revisions: u16,
}

impl BuyerTotals {
    /// The pseudonym of an erased buyer can give back units that were counted under the buyer, so
    /// the totals stop at zero.
    pub fn apply(&mut self, delta: &OrderDelta) {
        self.units = self.units.saturating_add_signed(delta.held + delta.sold);
        self.orders = self.orders.max(delta.nth);
        self.revisions = self.revisions.wrapping_add(1);
        self.lapses = self.lapses.saturating_add_signed(delta.lapses.into());
    }
}

/// A change does not follow what is in memory, as after the database has been restored.
#[derive(Debug)]
pub struct Diverged;

/// What an inventory sells.
pub enum Kind {
    /// The ledger is absent until the sale has been created, and once it has been deleted.
    Sale(Option<Ledger>),
    Run(Box<Run>),
}

pub struct Inventory {
    pub name: InventoryName,
    pub id: InventoryId,
    pub version: Version,
    pub counts: Counts,
    pub kind: Kind,
    pub queues: Queues,
    pub(crate) buyers: ShardedMap<BuyerTotals>,
    pub(crate) holdings: ShardedMap<Holdings>,
    pub(crate) keys: ShardedMap<Serial>,
    /// The event feed reads the changes up to this time.
    pub(crate) last_event_at: Option<Moment>,
    /// The hashes of the pseudonyms of erased buyers.
    pub(crate) erased: BTreeSet<Fingerprint>,
    /// The orders that got their reference without a revision.
    pub(crate) referenced: BTreeSet<Serial>,
    pub(crate) holds: BTreeSet<(Moment, Serial)>,
    /// Held orders that this node wrote, so that confirming or expiring them needs no read. Whatever
    /// changes a held order makes a delta or moves its span, and so takes it out of here.
    order_cache: HashMap<Serial, Arc<Order>>,
}

impl Inventory {
    /// The inventory before its first change.
    pub fn new(name: InventoryName, id: InventoryId) -> Self {
        let kind = match &name {
            InventoryName::Sale(_) => Kind::Sale(None),
            InventoryName::Run(_, date) => Kind::Run(Box::new(Run::new(*date))),
        };
        Self {
            name,
            id,
            kind,
            version: Version::default(),
            counts: Counts::default(),
            queues: Queues::default(),
            referenced: BTreeSet::new(),

            buyers: ShardedMap::default(),
            holdings: ShardedMap::default(),
            keys: ShardedMap::default(),
            last_event_at: None,
            erased: BTreeSet::new(),
            holds: BTreeSet::new(),
            order_cache: HashMap::default(),
        }
    }

    /// The ledger, if this is a sale that exists.
    pub fn sale(&self) -> Option<&Ledger> {
        match &self.kind {
            Kind::Sale(sale) => sale.as_ref(),
            Kind::Run(_) => None,
        }
    }

    pub fn run(&self) -> Option<&Run> {
        match &self.kind {
            Kind::Sale(_) => None,
            Kind::Run(run) => Some(run),
        }
    }

    /// Whether the buyer has ever had an order here.
    pub fn knows_buyer(&self, buyer: Fingerprint) -> bool {
        self.buyers.get(buyer).is_some()
    }

    /// Whether this idempotency key has made an order here.
    pub fn knows_key(&self, key: Fingerprint) -> bool {
        self.keys.get(key).is_some()
    }

    /// Makes room for a replay, so that the tables need not grow by copying.
    pub fn reserve(&mut self, orders: u32) {
        self.buyers.reserve(orders as usize);
        self.keys.reserve(orders as usize);
    }

    /// Applies the next change. One that is already applied is skipped.
    pub fn apply(&mut self, change: &Change) -> Result<(), Diverged> {
        if change.version.number < self.version.number || change.version == self.version {
            return Ok(());
        }
        let checkpoint = change.checkpoint();
        if checkpoint.is_none()
            && (change.version.number != self.version.number + 1
                || change.parent != self.version.batch)
        {
            return Err(Diverged);
        }
        for effect in &change.effects[checkpoint.unwrap_or(0)..] {
            self.apply_effect(effect, change).ok_or(Diverged)?;
        }
        self.version = change.version;
        Ok(())
    }

    /// Gives nothing if the effect does not fit what is in memory.
    fn apply_effect(&mut self, effect: &Effect, change: &Change) -> Option<()> {
        match &mut self.kind {
            Kind::Sale(ledger) => Ledger::apply(ledger, effect)?,
            Kind::Run(run) => run.apply(effect),
        }
        if let Some((delta, basket)) = effect.order() {
            self.last_event_at = self.last_event_at.max(Some(change.at));
            return self.apply_delta(delta, basket);
        }
        match effect {
            Effect::Erased(pseudonym_hash) => _ = self.erased.insert(*pseudonym_hash),
            Effect::Referenced(serial) => _ = self.referenced.insert(*serial),
            Effect::Queue(effect) => self.queues.apply(effect, change.version.batch, change.at)?,
            Effect::Scheduled(_, spans) if !spans.is_empty() => self.order_cache.clear(),
            Effect::Archived(archive) => self.start_from(archive),
            Effect::Deleted => *self = Self::new(self.name.clone(), self.id),
            _ => {}
        }
        Some(())
    }

    /// Forgets the buyers, their keys and the queues.
    fn start_from(&mut self, archive: &Archive) {
        *self = Self {
            kind: std::mem::replace(&mut self.kind, Kind::Sale(None)),
            counts: Counts {
                held: archive.usage.held,
                sold: archive.usage.sold,
                withdrawn: archive.usage.withdrawn,
                orders: archive.orders,
            },
            last_event_at: archive.last_event_at,
            queues: Queues::archived(archive.joins),
            ..Self::new(self.name.clone(), self.id)
        };
    }

    /// Keeps those of these orders that are held. They must be as the last change left them.
    pub(crate) fn cache_orders<'a>(&mut self, orders: impl Iterator<Item = &'a Arc<Order>>) {
        if self.order_cache.len() < MAX_CACHED_ORDERS {
            let held = orders.filter(|order| order.current.hold().is_some());
            self.order_cache
                .extend(held.map(|order| (order.serial, order.clone())));
        }
    }

    pub fn cached_order(&self, serial: Serial) -> Option<Arc<Order>> {
        self.order_cache.get(&serial).cloned()
    }

    fn apply_delta(&mut self, delta: &OrderDelta, basket: Option<&BasketDelta>) -> Option<()> {
        self.counts = self.counts.after(delta)?;
        if let Kind::Sale(Some(ledger)) = &self.kind {
            if ledger.ending.archived_at.is_some() {
                return Some(());
            }
            if let Some(basket) = basket {
                let holdings = self.holdings.shard_mut(delta.buyer).entry(delta.buyer);
                holdings.or_default().apply(basket, &ledger.rules);
            }
        }
        self.buyers
            .shard_mut(delta.buyer)
            .entry(delta.buyer)
            .or_default()
            .apply(delta);
        if delta.revision == 0 {
            self.queues.note_order(delta.buyer);
        }
        if let Some(key) = delta.key {
            self.keys.shard_mut(key).insert(key, delta.serial);
        }
        if let Some(deadline) = delta.hold_before {
            self.holds.remove(&(deadline, delta.serial));
            self.order_cache.remove(&delta.serial);
        }
        self.holds
            .extend(delta.hold_after.map(|deadline| (deadline, delta.serial)));
        Some(())
    }

    /// Puts a run on the current definition of its train.
    pub fn use_train(&mut self, train: Option<&Arc<Train>>) {
        if let Kind::Run(run) = &mut self.kind {
            run.use_train(train);
        }
    }

    /// Whether this is a run whose next batch must first hold all its orders against a changed timetable.
    pub fn awaits_retiming(&self) -> bool {
        self.counts.orders > 0
            && self
                .run()
                .is_some_and(|run| run.unapplied_schedule().is_some())
    }

    /// The orders that one batch would end at this time: overdue holds, or what is left of a cancelled sale.
    pub fn due(&self, now: Moment) -> Vec<Serial> {
        if self
            .sale()
            .is_some_and(|sale| sale.ending.cancelled_at.is_some())
        {
            return self.next_to_cancel().collect();
        }
        let passed = self
            .holds
            .iter()
            .take_while(|(deadline, _)| *deadline <= now);
        passed
            .take(MAX_EXPIRIES)
            .map(|(_, serial)| *serial)
            .collect()
    }

    /// The orders that the next step of a sale's cancellation looks at.
    pub(crate) fn next_to_cancel(&self) -> impl Iterator<Item = Serial> + use<> {
        let done = self.sale().map_or(0, |sale| sale.cancelled_through.0);
        (done + 1..=self.counts.orders)
            .take(MAX_EXPIRIES)
            .map(Serial)
    }

    /// Roughly how many bytes of memory this takes.
    pub fn estimated_bytes(&self) -> usize {
        let run = self.run().map_or(0, Run::estimated_bytes);
        let sale = self.sale().map_or(0, Ledger::estimated_bytes);
        1024 + sale
            + self.buyers.estimated_bytes()
            + self.holdings.estimated_bytes()
            + self.keys.estimated_bytes()
            + self.queues.estimated_bytes()
            + self.holds.len() * 32
            + self.order_cache.len() * 500
            + run
    }
}
