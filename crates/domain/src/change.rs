//! The record of what one batch did to one inventory. Replaying an inventory's changes rebuilds it,
//! and their order deltas are the event feed.
//!
//! Effects are stored in postcard's wire format, which has no field names: add variants at the end
//! of [`Effect`], and never alter one that a release has written.

use serde::{Deserialize, Serialize};

use crate::Moment;
use crate::keyring::{Fingerprint, Keyring, Serial};
use crate::order::{Cause, Order, OrderRevision, Status};
use crate::seats::Seat;
use crate::time::as_millis;
use crate::trip::{Disposal, Span, Ticket, Trip};

/// The random id of one transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BatchId(pub i64);

/// How many changes an inventory has had, and which batch made the last. A restored database can
/// reach the same number again, but not the same batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub number: u64,
    pub batch: BatchId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub version: Version,
    /// The batch of the version that this was decided on.
    pub parent: BatchId,
    pub at: Moment,
    pub effects: Vec<Effect>,
}

impl Change {
    pub fn after(before: Version, batch: BatchId, at: Moment, effects: Vec<Effect>) -> Self {
        Self {
            version: Version {
                number: before.number + 1,
                batch,
            },
            parent: before.batch,
            at,
            effects,
        }
    }

    pub fn encode_effects(&self) -> Vec<u8> {
        let buffer = Vec::with_capacity(self.effects.len() * 48);
        postcard::to_extend(&self.effects, buffer).expect("effects hold nothing that can fail")
    }

    pub fn decode_effects(bytes: &[u8]) -> Result<Vec<Effect>, String> {
        postcard::from_bytes(bytes).map_err(|error| error.to_string())
    }

    /// Takes every trace of a buyer and their passengers out, and says whether there was any.
    pub fn erase(&mut self, buyer: Fingerprint, pseudonym_hash: Fingerprint) -> bool {
        let mut found = false;
        for effect in &mut self.effects {
            if let Effect::Order(delta) = effect
                && delta.buyer == buyer
            {
                (delta.buyer, delta.key, found) = (pseudonym_hash, None, true);
                delta
                    .seats
                    .iter_mut()
                    .for_each(|step| step.passenger.clear());
            }
        }
        found
    }

    pub fn order_deltas(&self) -> impl Iterator<Item = &OrderDelta> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Order(delta) => Some(delta),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// The sale's new definition, as JSON.
    Defined(String),
    Order(OrderDelta),
    Blocked(Seat, bool),
    RunCancelled,
    /// A buyer was erased, and earlier changes now name this pseudonym.
    Erased(Fingerprint),
}

/// How one new revision of an order moves the inventory's books.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderDelta {
    pub serial: Serial,
    /// 0 for a new order.
    pub revision: u16,
    pub buyer: Fingerprint,
    /// Which of the buyer's orders this is.
    pub nth: u32,
    pub key: Option<Fingerprint>,
    pub held: i32,
    pub sold: i32,
    pub withdrawn: i32,
    pub lapses: i8,
    #[serde(with = "as_millis")]
    pub hold_before: Option<Moment>,
    #[serde(with = "as_millis")]
    pub hold_after: Option<Moment>,
    pub seats: Vec<SeatMove>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Occupancy {
    Free,
    Held,
    Sold,
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeatMove {
    pub seat: Seat,
    pub span: Span,
    pub before: Occupancy,
    pub after: Occupancy,
    /// The passenger within their buyer and, if the shop vouched for them, across buyers.
    pub passenger: Vec<Fingerprint>,
}

impl Occupancy {
    pub fn has_passenger(self) -> bool {
        matches!(self, Self::Held | Self::Sold)
    }

    fn of(revision: &OrderRevision, ticket: &Ticket) -> Self {
        match (ticket.cancelled, revision.status) {
            (Some(Disposal::Restocked), _) => Self::Free,
            (Some(Disposal::Withdrawn), _) => Self::Withdrawn,
            (None, _) if ticket.withdrawn => Self::Withdrawn,
            (None, Status::Held) => Self::Held,
            (None, Status::Confirmed | Status::Redeemed) => Self::Sold,
            (None, Status::Expired | Status::Cancelled) => Self::Free,
        }
    }
}

impl OrderDelta {
    /// The difference between an order's last two revisions. Every count is derived here, so no command
    /// does arithmetic of its own.
    pub(crate) fn of(order: &Order, keyring: &Keyring) -> Self {
        let before = order.past.last();
        let after = &order.current;
        let moved =
            |units: fn(&OrderRevision) -> u32| units(after) as i32 - before.map_or(0, units) as i32;
        let trip = order.trip.as_deref();
        Self {
            serial: order.serial,
            revision: order.past.len() as u16,
            buyer: order.buyer_hash,
            nth: order.nth,
            key: order.key.filter(|_| before.is_none()),
            held: moved(|revision| {
                if revision.status == Status::Held {
                    revision.quantity.0
                } else {
                    0
                }
            }),
            sold: moved(|revision| match revision.status {
                Status::Confirmed | Status::Redeemed => revision.quantity.0,
                _ => 0,
            }),
            withdrawn: moved(|revision| revision.withdrawn),
            lapses: i8::from(after.is_lapse()) - i8::from(after.cause == Some(Cause::Revived)),
            hold_before: before.and_then(OrderRevision::hold),
            hold_after: after.hold(),
            seats: trip.map_or_else(Vec::new, |trip| seat_moves(order, trip, keyring)),
        }
    }
}

/// A ticket changes its seat only while it has none, on revival, so one move a ticket is enough.
fn seat_moves(order: &Order, trip: &Trip, keyring: &Keyring) -> Vec<SeatMove> {
    let earlier = |index: usize| {
        let revision = order.past.last();
        revision.map_or(Occupancy::Free, |revision| {
            Occupancy::of(revision, &revision.tickets[index])
        })
    };
    let moves = order
        .current
        .tickets
        .iter()
        .enumerate()
        .map(|(index, ticket)| SeatMove {
            seat: ticket.seat,
            span: trip.span,
            before: earlier(index),
            after: Occupancy::of(&order.current, ticket),
            passenger: scopes(order.buyer_hash, trip.vouched)
                .map(|scope| keyring.passenger(scope, &ticket.passenger))
                .collect(),
        });
    moves.filter(|step| step.before != step.after).collect()
}

/// The scopes within which a passenger may not hold overlapping tickets.
pub(crate) fn scopes(
    buyer: Fingerprint,
    vouched: bool,
) -> impl Iterator<Item = Option<Fingerprint>> {
    [Some(buyer), None]
        .into_iter()
        .take(if vouched { 2 } else { 1 })
}
