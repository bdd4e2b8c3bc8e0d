//! The part of an order that is a train journey: its times and its tickets.

mod request;

use std::sync::Arc;

use jiff::tz::Offset;
pub use request::{MAX_PASSENGERS, Origin, Passenger, TripRequest};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Moment;
use crate::keyring::{Fingerprint, OrderId};
use crate::seats::Seat;
use crate::values::{Class, Money, PassengerId, PassengerType, Reference, Station};

/// A stretch of a run, as a half-open range of marks. A mark is a timetable time in seconds, times
/// 256, plus a count that parts legs with the same time. Unlike a stop's position it stays the same
/// when stops are added around it, and two spans overlap exactly when they share a leg.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span(pub u32, pub u32);

impl Span {
    pub fn overlaps(self, other: Self) -> bool {
        self.0 < other.1 && other.0 < self.1
    }
}

/// An instant, with the offset of the station's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalTime {
    pub at: Moment,
    pub offset_seconds: i32,
}

impl std::fmt::Display for LocalTime {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let offset = Offset::from_seconds(self.offset_seconds).unwrap_or(Offset::UTC);
        self.at
            .timestamp()
            .display_with_offset(offset)
            .fmt(formatter)
    }
}

/// Whether the passengers got the seats that they chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SeatChoice {
    Honoured,
    Nearest,
}

/// The journey of an order. It repeats what it needs from the timetable, which may change once the
/// run is over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trip {
    pub from: Station,
    pub to: Station,
    pub class: Class,
    pub departs: LocalTime,
    pub arrives: LocalTime,
    pub span: Span,
    /// Whether the order came with the shop's key, which vouches for the passengers' ids.
    pub vouched: bool,
    pub seat_choice: Option<SeatChoice>,
    /// Tells a repeat of the request from another one under the same idempotency key.
    pub request: Option<Fingerprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lap: Option<Lap>,
    /// Whether the party would take no other seats.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_exact_seats: bool,
    /// The orders with which its itinerary was booked. An order from an exchange has those of the one that it replaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub itinerary: Option<Arc<[OrderId]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Replaced>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<OrderId>,
    /// The payments of the orders that it replaces, other than its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_references: Vec<Reference>,
}

impl Trip {
    pub fn times(&self) -> Times {
        Times {
            departs: self.departs,
            arrives: self.arrives,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub departs: LocalTime,
    pub arrives: LocalTime,
}

impl Times {
    /// Whether they differ at most in the stations' offsets.
    pub(crate) fn are_same_instants(self, other: Self) -> bool {
        (self.departs.at, self.arrives.at) == (other.departs.at, other.arrives.at)
    }
}

/// Which ride it is, where a run makes the same journey several times. A retiming keeps a ticket on its lap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lap {
    /// From 0.
    pub number: u8,
    pub of: u8,
}

/// The order that was exchanged for this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replaced {
    pub order: OrderId,
    /// The new total less the old, in minor units.
    pub difference: i64,
}

/// What became of the units of a cancellation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposal {
    Restocked,
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeatTicket {
    pub passenger: PassengerId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passenger_type: Option<PassengerType>,
    pub seat: Seat,
    pub price: Option<Money>,
    /// Set if this passenger alone was cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancelled: Option<Disposal>,
    /// Whether the seat was taken off sale with the cancellation of the whole order.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

impl SeatTicket {
    /// Whether its seat was taken off sale when it was cancelled.
    pub(crate) fn is_withdrawn(&self) -> bool {
        self.cancelled
            .map_or(self.withdrawn, |how| how == Disposal::Withdrawn)
    }
}
