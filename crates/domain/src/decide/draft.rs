//! An inventory with a batch's uncommitted effects laid over it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Context, Decision, Erased, Summary};
use crate::change::{Change, Effect, Entry};
use crate::command::Answer;
use crate::inventory::{Counts, Standing};
use crate::keyring::{Fingerprint, Serial};
use crate::order::{Order, Stage};
use crate::run::{Seating, move_passenger};
use crate::sale::Sale;
use crate::terms::Terms;
use crate::train::Schedule;
use crate::trip::Span;
use crate::{Inventory, Refusal};

pub(super) struct Draft<'a> {
    pub base: &'a Inventory,
    pub context: Context<'a>,
    pub counts: Counts,
    pub sale: Option<Cow<'a, Arc<Sale>>>,
    pub erased: Vec<Erased>,
    /// Copied only once a second command has to see the effects of a first.
    seating: Option<Cow<'a, Seating>>,
    seated_effects: usize,
    buyers: HashMap<Fingerprint, Standing>,
    keys: HashMap<Fingerprint, Serial>,
    passengers: HashMap<Fingerprint, Vec<Span>>,
    created: Vec<Arc<Order>>,
    stored: HashMap<Serial, Arc<Order>>,
    updated: BTreeSet<Serial>,
    paid: HashSet<Serial>,
    effects: Vec<Effect>,
}

impl<'a> Draft<'a> {
    pub fn new(base: &'a Inventory, context: Context<'a>) -> Self {
        Self {
            base,
            context,
            counts: base.counts,
            sale: base.sale.as_ref().map(Cow::Borrowed),
            erased: Vec::new(),
            seating: base.run.as_ref().map(|run| Cow::Borrowed(&run.seating)),
            seated_effects: 0,
            buyers: HashMap::default(),
            keys: HashMap::default(),
            passengers: HashMap::default(),
            created: Vec::new(),
            stored: HashMap::default(),
            updated: BTreeSet::new(),
            paid: HashSet::default(),
            effects: Vec::new(),
        }
    }

    pub fn prepare(&mut self, orders: Vec<Arc<Order>>, commands: usize) {
        self.stored = orders
            .into_iter()
            .map(|order| (order.serial, order))
            .collect();
        self.buyers.reserve(commands);
        self.keys.reserve(commands);
        self.effects.reserve(commands);
    }

    /// The stand-ins of erased buyers.
    pub fn stand_ins(&self) -> impl Iterator<Item = &Fingerprint> {
        self.base
            .erased
            .iter()
            .chain(self.erased.iter().map(|erased| &erased.stand_in))
    }

    pub fn standing(&self, buyer: Fingerprint) -> Standing {
        let known = self
            .buyers
            .get(&buyer)
            .or_else(|| self.base.buyers.get(buyer));
        known.copied().unwrap_or_default()
    }

    pub fn keyed(&self, key: Fingerprint) -> Option<Serial> {
        self.keys
            .get(&key)
            .or_else(|| self.base.keys.get(key))
            .copied()
    }

    /// The stretches on which a passenger has a ticket.
    pub fn travels(&self, passenger: Fingerprint) -> &[Span] {
        let stored = || self.base.run.as_ref()?.passengers.get(&passenger);
        self.passengers
            .get(&passenger)
            .or_else(stored)
            .map_or(&[], Vec::as_slice)
    }

    /// The run's timetable and its seats as they stand, if the inventory is a run that exists.
    pub fn run(&mut self) -> Result<(&'a Schedule, &Seating), Refusal> {
        let schedule = self.base.run.as_ref().and_then(|run| run.schedule.as_ref());
        let (Some(schedule), Some(seating)) = (schedule, &mut self.seating) else {
            return Err(self.base.name.not_found());
        };
        for effect in &self.effects[self.seated_effects..] {
            seating.to_mut().apply(effect, Some(schedule));
        }
        self.seated_effects = self.effects.len();
        Ok((schedule, seating))
    }

    pub fn terms(&self) -> Option<Terms> {
        let of_run = || self.base.run.as_ref()?.terms();
        self.sale.as_ref().map(|sale| sale.terms()).or_else(of_run)
    }

    pub fn order(&self, serial: Serial) -> Option<&Arc<Order>> {
        match serial.0.checked_sub(self.base.counts.orders + 1) {
            Some(index) => self.created.get(index as usize),
            None => self.stored.get(&serial),
        }
    }

    /// The serials of all orders at hand, in order.
    pub fn serials(&self) -> BTreeSet<Serial> {
        self.stored
            .keys()
            .copied()
            .chain(self.created.iter().map(|order| order.serial))
            .collect()
    }

    pub fn affect(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Moves an order to its next stage.
    pub fn advance(&mut self, order: &Order, stage: Stage) -> Arc<Order> {
        let mut order = order.clone();
        order.past.push(std::mem::replace(&mut order.stage, stage));
        self.record(order)
    }

    /// Stores an order whose latest stage is new, and books what that stage moves.
    pub fn record(&mut self, order: Order) -> Arc<Order> {
        let entry = Entry::of(&order, self.context.keyring);
        self.counts.apply(&entry);
        let mut standing = self.standing(entry.buyer);
        standing.apply(&entry);
        self.buyers.insert(entry.buyer, standing);
        self.keys.extend(entry.key.map(|key| (key, entry.serial)));
        for step in &entry.seats {
            for passenger in &step.passenger {
                let mut spans = self.travels(*passenger).to_vec();
                move_passenger(&mut spans, step);
                self.passengers.insert(*passenger, spans);
            }
        }
        self.affect(Effect::Order(entry));
        self.rewrite(order)
    }

    /// Stores an order without an event.
    pub fn rewrite(&mut self, order: Order) -> Arc<Order> {
        let (serial, order) = (order.serial, Arc::new(order));
        let unpaid = || {
            self.order(serial)
                .is_none_or(|old| old.stage.reference.is_none())
        };
        if order.stage.reference.is_some() && unpaid() {
            self.paid.insert(serial);
        }
        match serial
            .0
            .checked_sub(self.base.counts.orders + 1)
            .map(|index| index as usize)
        {
            Some(index) if index == self.created.len() => self.created.push(order.clone()),
            Some(index) => self.created[index] = order.clone(),
            None => {
                self.updated.insert(serial);
                self.stored.insert(serial, order.clone());
            }
        }
        order
    }

    pub fn finish(self, answers: Vec<Result<Answer, Refusal>>) -> Decision {
        let at_hand = |serial: &Serial| self.order(*serial).cloned();
        let updated: Vec<_> = self.updated.iter().filter_map(at_hand).collect();
        let paid = self.paid.iter().filter_map(at_hand).collect();
        let untouched = self
            .base
            .holds
            .iter()
            .find(|(_, serial)| !self.updated.contains(serial));
        let touched = self
            .created
            .iter()
            .chain(&updated)
            .filter_map(|order| order.stage.hold());
        let summary = Summary {
            counts: self.counts,
            defined: match &self.sale {
                Some(Cow::Owned(sale)) => Some(sale.clone()),
                _ => None,
            },
            stock: self.sale.as_ref().map(|sale| sale.stock),
            per_buyer: self.terms().map(|terms| terms.per_buyer),
            next_expiry: touched
                .chain(untouched.map(|(deadline, _)| *deadline))
                .min(),
        };
        let change = (!self.effects.is_empty() || !updated.is_empty()).then(|| {
            let mut change = Change::after(
                self.base.version,
                self.context.batch,
                self.context.now,
                self.effects,
            );
            // An earlier command of this batch may have concerned a buyer who is now erased.
            self.erased
                .iter()
                .for_each(|erased| _ = change.erase(erased.buyer, erased.stand_in));
            change
        });
        let (created, erased) = (self.created, self.erased);
        Decision {
            change,
            created,
            updated,
            paid,
            erased,
            summary,
            answers,
        }
    }
}
