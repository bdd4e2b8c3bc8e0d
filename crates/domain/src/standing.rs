//! What memory knows about one buyer in an inventory.

use crate::inventory::Kind;
use crate::keyring::Fingerprint;
use crate::order::Order;
use crate::queue::{Arrival, Conditions, Place, Room};
use crate::sale::{Applicant, Holdings, Opening};
use crate::terms::{State, Terms};
use crate::values::PhaseName;
use crate::{Inventory, Moment, Refusal};

/// Changes whenever one of a buyer's orders does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrdersStamp {
    revisions: u16,
    erasures: usize,
    /// An archived sale does not know its buyers, so any change may be theirs.
    archived_version: Option<u64>,
}

/// A buyer's place in a room.
pub struct PlaceInRoom<'a> {
    /// The room's position among the inventory's.
    pub room_position: usize,
    pub arrival: Arrival,
    room: &'a Room,
    opens_at: Option<Moment>,
    conditions: Conditions,
}

impl PlaceInRoom<'_> {
    pub fn describe(&self) -> Place {
        self.room
            .place(self.arrival, self.opens_at, self.conditions)
    }

    /// Whether the buyer's request must go to the database. `may_look` limits how often that is worked out in full.
    pub fn needs_visit(&self, may_look: impl FnOnce() -> bool) -> bool {
        self.room
            .needs_visit(self.arrival, self.conditions, may_look)
    }
}

impl Inventory {
    /// What a buyer of one unit would be told. A run that has left the timetable is closed.
    pub fn state(&self, now: Moment) -> State {
        if let Some(sale) = self.sale() {
            return sale.state(self.counts, now);
        }
        self.opening_of(&None, now)
            .map_or(State::Closed, |it| State::of(&it.terms, it.supply, now))
    }

    pub fn terms(&self, now: Moment) -> Option<Terms> {
        match &self.kind {
            Kind::Sale(sale) => sale.as_ref().map(|sale| sale.terms(now)),
            Kind::Run(run) => run.terms(),
        }
    }

    /// There is none if the buyer is sure to have no order.
    pub fn orders_stamp(&self, buyer: Fingerprint) -> Option<OrdersStamp> {
        let is_archived = self
            .sale()
            .is_some_and(|sale| sale.ending.archived_at.is_some());
        let totals = self.buyers.get(buyer);
        (is_archived || totals.is_some()).then(|| OrdersStamp {
            revisions: totals.map_or(0, |totals| totals.revisions),
            erasures: self.erased.len(),
            archived_version: is_archived.then_some(self.version.number),
        })
    }

    /// Whether this copy of an order lacks a reference that was added later, which makes no revision.
    pub fn has_added_reference_to(&self, order: &Order) -> bool {
        order.current.reference.is_none() && self.referenced.contains(&order.serial)
    }

    /// What a buyer would queue for. They may insist on a phase.
    pub fn opening_for(
        &self,
        buyer: Fingerprint,
        applicant: Applicant<'_>,
        phase: Option<&PhaseName>,
        now: Moment,
    ) -> Result<Opening, Refusal> {
        let find = |name: &PhaseName| {
            self.sale()
                .and_then(|sale| sale.rules.phases.get_index_of(name))
                .ok_or_else(|| Refusal::invalid("phase", format!("there is no phase `{name}`")))
        };
        let wanted = phase.map(find).transpose()?;
        let Some(sale) = self.sale() else {
            return self
                .opening_of(&None, now)
                .ok_or_else(|| self.name.not_found());
        };
        let is_at_limit = |phase: usize| {
            let has = |holdings: &Holdings| {
                holdings.count(0, |holding| holding.phase == sale.rules.phases[phase])
            };
            let limit = sale.definition().phases[phase].per_buyer;
            limit.is_some_and(|limit| self.holdings.get(buyer).map_or(0, has) >= limit.0)
        };
        sale.opening_for(
            applicant,
            |phase| wanted.is_none_or(|wanted| wanted == phase),
            is_at_limit,
            self.counts,
            now,
        )
    }

    /// The opening of a phase, or of an inventory without phases.
    pub fn opening_of(&self, phase: &Option<PhaseName>, now: Moment) -> Option<Opening> {
        if let Some(sale) = self.sale() {
            return sale.opening_of(phase, self.counts, now);
        }
        let (terms, supply) = self.run()?.availability()?;
        Some(Opening {
            phase: None,
            terms,
            supply,
        })
    }

    pub fn place(
        &self,
        opening: &Opening,
        buyer: Fingerprint,
        now: Moment,
    ) -> Option<PlaceInRoom<'_>> {
        let (room_position, room) = self.queues.room(&opening.phase)?;
        Some(PlaceInRoom {
            room_position,
            arrival: room.find(buyer)?,
            room,
            opens_at: opening.terms.opens_at,
            conditions: Conditions::new(opening, self.queues.agenda.is_list_due(now), now),
        })
    }

    /// What a buyer is queueing for: the next opening for which they have a place. A phase that is sold out
    /// does not count, since they should move on to another.
    pub fn opening_awaited_by(&self, buyer: Fingerprint, now: Moment) -> Option<Opening> {
        self.queues
            .phases()
            .filter(|(_, position)| self.queues.rooms[*position].find(buyer).is_some())
            .filter_map(|(phase, _)| self.opening_of(phase, now))
            .filter(|opening| opening.terms.gate.room().is_some() && !opening.terms.has_closed(now))
            .filter(|opening| opening.phase.is_none() || opening.supply.potential() > 0)
            .min_by_key(|opening| {
                (
                    opening.terms.opens_at.max(Some(now)),
                    opening.supply.free == 0,
                )
            })
    }
}
