//! Tickets: the single units of a confirmed order.
//!
//! No ticket is stored. Its code is derived from its order, and its status from the order's revisions, so
//! an order costs the same whatever its quantity.

mod status;
mod view;

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE32_NOPAD;
use serde::{Serialize, Serializer};
pub use status::{TicketStatus, TicketStatuses};
use utoipa::ToSchema;
pub use view::Ticket;

use crate::order::{Order, Status};
use crate::sale::Rules;
use crate::values::Money;
use crate::{Code, Moment, Refusal};

/// A ticket's code: 32 capital letters and digits that cannot be guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ToSchema)]
#[schema(value_type = String, pattern = "^[A-Z2-7]{32}$")]
pub struct TicketCode(pub [u8; 20]);

impl TicketCode {
    pub fn not_found() -> Refusal {
        Code::NotFound.because("there is no such ticket")
    }
}

impl fmt::Display for TicketCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        BASE32_NOPAD.encode_write(&self.0, formatter)
    }
}

/// A scanner that acts as a keyboard may type the code in either case.
impl FromStr for TicketCode {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let bytes = BASE32_NOPAD
            .decode(text.to_ascii_uppercase().as_bytes())
            .ok();
        let code = bytes.and_then(|bytes| bytes.try_into().ok());
        code.map(Self).ok_or_else(Self::not_found)
    }
}

impl Serialize for TicketCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// When a ticket can be redeemed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Validity {
    pub from: Option<Moment>,
    pub until: Option<Moment>,
}

impl Validity {
    /// It follows the item's current definition, which an edit can only lengthen.
    pub fn of(order: &Order, ticket: u32, rules: Option<&Rules>) -> Self {
        let item = rules.and_then(|rules| rules.items.get(order.item_of(ticket)));
        let (Some(item), Some(confirmed_at)) =
            (item.map(|item| &item.definition), order.confirmed_at())
        else {
            return Self::default();
        };
        let start = confirmed_at.max(item.valid_from.unwrap_or_default());
        let lapses_at = item
            .valid_seconds
            .map(|seconds| start.plus_seconds(seconds.0));
        Self {
            from: item.valid_from,
            until: item.valid_until.into_iter().chain(lapses_at).min(),
        }
    }

    pub(crate) fn check(self, now: Moment) -> Result<(), Refusal> {
        let detail = match (self.from, self.until) {
            (_, Some(until)) if now >= until => format!("the ticket was valid until {until}"),
            (Some(from), _) if now < from => format!("the ticket is not valid before {from}"),
            _ => return Ok(()),
        };
        Err(Code::Conflict.because(detail))
    }
}

impl Order {
    /// When the order was first confirmed. It has tickets from then on.
    pub fn confirmed_at(&self) -> Option<Moment> {
        let confirmation = self
            .revisions()
            .find(|revision| revision.status == Status::Confirmed);
        confirmation.map(|revision| revision.at)
    }

    /// How many tickets the order has, cancelled or not.
    pub fn ticket_count(&self) -> u32 {
        self.confirmed_at()
            .map_or(0, |_| self.first_revision().quantity.0)
    }

    /// The item of a ticket, or the class of a seat.
    pub fn item_of(&self, ticket: u32) -> &str {
        match (&self.trip, self.line_of(ticket)) {
            (Some(trip), _) => &trip.class,
            (None, Some((line, _))) => &self.lines[line].item,
            (None, None) => panic!("the order has no ticket at position {ticket}"),
        }
    }

    /// The number of a ticket's merchant code within its item, if it has one.
    pub fn code_number_of(&self, ticket: u32) -> Option<u32> {
        let (line, offset) = self.line_of(ticket)?;
        Some(self.lines[line].first_code? + offset)
    }

    pub fn price_of(&self, ticket: u32) -> Option<Money> {
        match self.line_of(ticket) {
            Some((line, _)) => self.lines[line].price,
            None => self.current.tickets.get(ticket as usize)?.price,
        }
    }
}
