//! One inventory as a node knows it: the sum of its committed changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use crate::change::{Change, Effect, Entry, Version};
use crate::keyring::{Fingerprint, InventoryId, Serial};
use crate::name::InventoryName;
use crate::order::Order;
use crate::register::Register;
use crate::run::Run;
use crate::sale::Sale;
use crate::terms::{Supply, Terms};
use crate::train::Train;
use crate::{Decision, Moment};

const MOST_AT_HAND: usize = 50_000;
/// The most holds that one batch ends, so that buyers never wait long behind an expiry.
pub const MOST_EXPIRIES: usize = 4000;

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

    pub fn supply(&self, sale: &Sale) -> Supply {
        Supply {
            free: sale.stock.0.saturating_sub(self.taken()),
            held: self.held,
        }
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        self.held = self.held.saturating_add_signed(entry.held.into());
        self.sold = self.sold.saturating_add_signed(entry.sold.into());
        self.withdrawn = self.withdrawn.saturating_add_signed(entry.withdrawn.into());
        self.orders = self.orders.max(entry.serial.0);
    }
}

/// What one buyer has had from an inventory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Standing {
    pub units: u32,
    pub orders: u32,
    pub lapses: u16,
}

impl Standing {
    pub fn apply(&mut self, entry: &Entry) {
        self.units = self.units.saturating_add_signed(entry.held + entry.sold);
        self.orders = self.orders.max(entry.nth);
        self.lapses = self.lapses.saturating_add_signed(entry.lapses.into());
    }
}

/// A change does not follow the version at hand: the database has been restored.
#[derive(Debug)]
pub struct Diverged;

pub struct Inventory {
    pub name: InventoryName,
    pub id: InventoryId,
    pub version: Version,
    pub counts: Counts,
    /// The definition, if this is a sale that exists.
    pub sale: Option<Arc<Sale>>,
    /// The seats, if this is a run.
    pub run: Option<Box<Run>>,
    pub(crate) buyers: Register<Standing>,
    pub(crate) keys: Register<Serial>,
    /// The stand-ins of erased buyers.
    pub(crate) erased: BTreeSet<Fingerprint>,
    pub(crate) holds: BTreeSet<(Moment, Serial)>,
    /// Held orders that this node wrote, so that confirming or expiring them needs no read. Whatever
    /// changes a held order makes an entry, and so takes it out of here.
    at_hand: HashMap<Serial, Arc<Order>>,
}

impl Inventory {
    /// The inventory before its first change.
    pub fn new(name: InventoryName, id: InventoryId) -> Self {
        let run = match &name {
            InventoryName::Sale(_) => None,
            InventoryName::Run(_, date) => Some(Box::new(Run::new(*date))),
        };
        Self {
            name,
            id,
            run,
            version: Version::default(),
            counts: Counts::default(),
            sale: None,
            buyers: Register::default(),
            keys: Register::default(),
            erased: BTreeSet::new(),
            holds: BTreeSet::new(),
            at_hand: HashMap::default(),
        }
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
        if change.version.number != self.version.number + 1 || change.parent != self.version.batch {
            return Err(Diverged);
        }
        for effect in &change.effects {
            match effect {
                Effect::Defined(json) => {
                    self.sale = Some(serde_json::from_str(json).map_err(|_| Diverged)?);
                }
                Effect::Order(entry) => self.enter(entry),
                Effect::Erased(stand_in) => drop(self.erased.insert(*stand_in)),
                Effect::Blocked(..) | Effect::RunCancelled => {}
            }
            if let Some(run) = &mut self.run {
                run.apply(effect);
            }
        }
        self.version = change.version;
        Ok(())
    }

    /// Applies a decision of this node's own, once it is committed.
    pub fn commit(&mut self, decision: &Decision) -> Result<(), Diverged> {
        let Some(change) = &decision.change else {
            return Ok(());
        };
        self.apply(change)?;
        if self.version == change.version && self.at_hand.len() < MOST_AT_HAND {
            let held = decision
                .created
                .iter()
                .chain(&decision.updated)
                .filter(|it| it.stage.hold().is_some());
            self.at_hand
                .extend(held.map(|order| (order.serial, order.clone())));
        }
        Ok(())
    }

    pub fn order_at_hand(&self, serial: Serial) -> Option<Arc<Order>> {
        self.at_hand.get(&serial).cloned()
    }

    fn enter(&mut self, entry: &Entry) {
        self.counts.apply(entry);
        self.buyers
            .part_mut(entry.buyer)
            .entry(entry.buyer)
            .or_default()
            .apply(entry);
        if let Some(key) = entry.key {
            self.keys.part_mut(key).insert(key, entry.serial);
        }
        if let Some(deadline) = entry.hold_before {
            self.holds.remove(&(deadline, entry.serial));
            self.at_hand.remove(&entry.serial);
        }
        self.holds
            .extend(entry.hold_after.map(|deadline| (deadline, entry.serial)));
    }

    /// Puts a run on the current definition of its train.
    pub fn follow(&mut self, train: Option<&Arc<Train>>) {
        if let Some(run) = &mut self.run {
            run.follow(train);
        }
    }

    /// The terms and what is left, if the inventory exists. A run has a unit left for each seat that
    /// is free on some leg.
    pub fn outlook(&self) -> Option<(Terms, Supply)> {
        match (&self.sale, &self.run) {
            (Some(sale), _) => Some((sale.terms(), self.counts.supply(sale))),
            (_, Some(run)) => Some((run.terms()?, run.seating.map.supply_on_any_leg())),
            _ => None,
        }
    }

    pub fn next_expiry(&self) -> Option<Moment> {
        self.holds.first().map(|(deadline, _)| *deadline)
    }

    /// The holds that one batch would end at this time.
    pub fn due(&self, now: Moment) -> impl Iterator<Item = Serial> {
        let passed = self
            .holds
            .iter()
            .take_while(move |(deadline, _)| *deadline <= now);
        passed.take(MOST_EXPIRIES).map(|(_, serial)| *serial)
    }

    /// Roughly how many bytes of memory this takes.
    pub fn weight(&self) -> usize {
        let run = self.run.as_ref().map_or(0, |run| run.weight());
        1024 + self.buyers.weight()
            + self.keys.weight()
            + self.holds.len() * 32
            + self.at_hand.len() * 500
            + run
    }
}
