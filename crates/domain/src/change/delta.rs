//! How one new revision of an order moves its inventory's books. These are part of the stored format.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Moment;
use crate::keyring::{Fingerprint, Keyring, Serial};
use crate::order::{Cause, Order, OrderRevision, Status};
use crate::sale::Rules;
use crate::seats::Seat;
use crate::time::as_millis;
use crate::trip::{Disposal, SeatTicket, Span, Trip};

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnitsDelta {
    pub held: i32,
    pub sold: i32,
    pub withdrawn: i32,
}

/// How the units of an [`OrderDelta`] divide among a sale's items. Items and phases go by their position in
/// the definition that is in force, which keeps the change of a full batch within a database's packet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BasketDelta {
    pub phase: Option<usize>,
    /// The lines that move.
    pub lines: SmallVec<[LineDelta; 1]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineDelta {
    pub item: usize,
    pub units: UnitsDelta,
    /// How many units went back on sale without their merchant code.
    pub spent_codes: u32,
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

impl SeatMove {
    /// The position in `passenger` of the passenger within their buyer.
    pub(crate) const BUYER_SCOPE: usize = 0;
}

impl Occupancy {
    pub fn has_passenger(self) -> bool {
        matches!(self, Self::Held | Self::Sold)
    }

    fn of(revision: &OrderRevision, ticket: &SeatTicket) -> Self {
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

impl UnitsDelta {
    /// The move from one revision to the next, of something that has these quantities in them.
    fn between(before: Option<(&OrderRevision, u32)>, after: (&OrderRevision, u32)) -> Self {
        let split = |(revision, quantity): (&OrderRevision, u32)| match revision.status {
            Status::Held => (quantity as i32, 0),
            Status::Confirmed | Status::Redeemed => (0, quantity as i32),
            Status::Expired | Status::Cancelled => (0, 0),
        };
        let (held_before, sold_before) = before.map_or((0, 0), split);
        let (held_after, sold_after) = split(after);
        let held = held_after - held_before;
        let sold = sold_after - sold_before;
        // A revision withdraws either all of the units that it gives up, or none.
        let withdraws = before.is_some_and(|(before, _)| after.0.withdrawn > before.withdrawn);
        let withdrawn = if withdraws { -(held + sold) } else { 0 };
        Self {
            held,
            sold,
            withdrawn,
        }
    }
}

impl BasketDelta {
    /// The difference between an order's last two revisions, line by line. There is none if no line moves,
    /// or if the [`OrderDelta`] says it all.
    pub(crate) fn of(order: &Order, rules: &Rules) -> Option<Self> {
        if order.is_plain() {
            return None;
        }
        let quantities_before = order.line_quantities_after(order.past.iter());
        let quantities_after = order.line_quantities();
        let mut lines = SmallVec::new();
        for (position, line) in order.lines.iter().enumerate() {
            let before = order
                .past
                .last()
                .map(|before| (before, quantities_before[position]));
            let units = UnitsDelta::between(before, (&order.current, quantities_after[position]));
            let is_refund = units.sold < 0 && units.withdrawn == 0;
            let spent_codes = if is_refund && line.first_code.is_some() {
                units.sold.unsigned_abs()
            } else {
                0
            };
            if units != UnitsDelta::default() {
                lines.push(LineDelta {
                    item: rules
                        .items
                        .get_index_of(&line.item)
                        .expect("an item stays while it has units"),
                    units,
                    spent_codes,
                });
            }
        }
        (!lines.is_empty()).then(|| Self {
            phase: order.phase.as_ref().map(|name| {
                rules
                    .phases
                    .get_index_of(name)
                    .expect("a phase stays while it has units")
            }),
            lines,
        })
    }
}

impl OrderDelta {
    pub(crate) fn units(&self) -> UnitsDelta {
        UnitsDelta {
            held: self.held,
            sold: self.sold,
            withdrawn: self.withdrawn,
        }
    }

    /// The difference between an order's last two revisions. Every count is derived here, so no command
    /// does arithmetic of its own.
    pub(crate) fn of(order: &Order, keyring: &Keyring) -> Self {
        let before = order.past.last();
        let after = &order.current;
        let units = UnitsDelta::between(
            before.map(|before| (before, before.quantity.0)),
            (after, after.quantity.0),
        );
        let trip = order.trip.as_deref();
        // An itinerary that lapses counts once on each of its runs.
        let lapses = i8::from(after.is_lapse()) - i8::from(after.cause == Some(Cause::Revived));
        Self {
            serial: order.serial,
            revision: order.past.len() as u16,
            buyer: order.buyer_hash,
            nth: order.nth,
            key: order.key.filter(|_| before.is_none()),
            held: units.held,
            sold: units.sold,
            withdrawn: units.withdrawn,
            lapses: if lapses != 0 && order.is_further_trip_on_its_run(keyring) {
                0
            } else {
                lapses
            },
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
