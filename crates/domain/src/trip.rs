//! The part of an order that is a train journey: what was asked for, and the tickets.

use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::keyring::Fingerprint;
use crate::metadata::Metadata;
use crate::seats::{Seat, SeatPreference};
use crate::values::{BuyerId, Class, Money, PassengerId, Station};
use crate::{Moment, Refusal};

pub const MAX_PASSENGERS: usize = 5;

/// An order for seats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TripRequest {
    /// With a key, the buyer. With a buyer's token, leave it out.
    #[serde(skip_serializing)]
    pub buyer: Option<BuyerId>,
    #[serde(skip_serializing)]
    pub metadata: Option<Metadata>,
    /// A solved challenge, as the ALTCHA widget gives it. Only an entry can need it.
    #[serde(skip_serializing)]
    pub altcha: Option<String>,
    pub from: Station,
    pub to: Station,
    pub class: Class,
    /// One to five. All are seated, or none.
    #[schema(min_items = 1, max_items = 5)]
    pub passengers: Vec<Passenger>,
    /// Refuse, rather than take the nearest arrangement, if the chosen seats are not free.
    #[serde(default)]
    pub exact_seats: bool,
    /// Picks one ride where the train makes the same journey twice. By default, the next one.
    pub departs_at: Option<Moment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"id": "P1"}"#)]
pub struct Passenger {
    pub id: PassengerId,
    /// A column's letter and a row relative to the rest of the party, such as `C1`.
    #[schema(value_type = Option<String>, pattern = "^[A-Za-z][1-9]?$")]
    pub seat: Option<SeatPreference>,
}

impl TripRequest {
    pub fn validate(&self) -> Result<(), Refusal> {
        let party = self.passengers.len();
        if !(1..=MAX_PASSENGERS).contains(&party) {
            let problem = format!("expected 1 to {MAX_PASSENGERS}, not {party}");
            return Err(Refusal::invalid("passengers", problem));
        }
        for (index, passenger) in self.passengers.iter().enumerate() {
            let earlier = &self.passengers[..index];
            if earlier.iter().any(|other| other.id == passenger.id) {
                let field = format!("passengers[{index}].id");
                return Err(Refusal::invalid(field, "this passenger is named twice"));
            }
            if passenger.seat.is_some() && earlier.iter().any(|other| other.seat == passenger.seat)
            {
                let field = format!("passengers[{index}].seat");
                return Err(Refusal::invalid(
                    field,
                    "two passengers ask for the same seat",
                ));
            }
        }
        Ok(())
    }
}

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
    pub seat: Seat,
    pub price: Option<Money>,
    /// Set if this passenger alone was cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancelled: Option<Disposal>,
    /// Whether the seat was taken off sale with the cancellation of the whole order.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}
