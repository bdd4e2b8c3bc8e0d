//! Itineraries: orders for several trips that are booked, paid for and ended together.
//!
//! An itinerary has no row of its own. Each of its orders lists the ids of all.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use crate::keyring::{Keyring, OrderId};
use crate::order::Order;
use crate::{Code, Refusal};

pub const MAX_TRIPS: usize = 4;

/// An itinerary's id: 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
#[schema(value_type = String, pattern = "^[0-9a-f]{32}$")]
pub struct ItineraryId(OrderId);

/// An itinerary is written as its first order's id with every bit flipped. So it is found without an index,
/// and neither id can be taken for the other.
fn flipped(id: OrderId) -> OrderId {
    OrderId(id.0.map(|byte| !byte))
}

impl ItineraryId {
    pub fn first_order(self) -> OrderId {
        self.0
    }

    /// Also the answer to a buyer who asks for somebody else's itinerary.
    pub fn not_found() -> Refusal {
        Code::NotFound.because("there is no such itinerary")
    }
}

impl fmt::Display for ItineraryId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        flipped(self.0).fmt(formatter)
    }
}

impl FromStr for ItineraryId {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let id = text.parse().map_err(|_| Self::not_found())?;
        Ok(Self(flipped(id)))
    }
}

impl Serialize for ItineraryId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Order {
    /// The orders with which its itinerary was booked, if it has one.
    pub fn booked_with(&self) -> Option<&[OrderId]> {
        self.trip.as_ref()?.itinerary.as_deref()
    }

    /// Whether an earlier trip of its itinerary is on the same run.
    pub(crate) fn is_further_trip_on_its_run(&self, keyring: &Keyring) -> bool {
        let ids = self.booked_with().unwrap_or_default().iter();
        ids.take_while(|id| **id != self.id)
            .any(|id| keyring.locate(*id).0 == self.inventory)
    }

    pub fn itinerary(&self) -> Option<ItineraryId> {
        Some(ItineraryId(self.booked_with()?[0]))
    }
}
