//! The lines of an order from a sale: what was asked for, and what the order has.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use utoipa::ToSchema;

use crate::Refusal;
use crate::order::{Cause, Order, OrderRevision};
use crate::sale::DEFAULT_ITEM;
use crate::values::{ItemName, Money, Quantity};

pub const MAX_LINES: usize = 100;

pub(crate) fn one() -> Quantity {
    Quantity(1)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(
    deny_unknown_fields,
    expecting = r#"an object such as {"item": "vip", "quantity": 2}"#
)]
pub struct RequestedLine {
    pub item: ItemName,
    /// One by default.
    #[serde(default = "one")]
    pub quantity: Quantity,
}

pub(crate) fn validate(lines: &[RequestedLine]) -> Result<(), Refusal> {
    if !(1..=MAX_LINES).contains(&lines.len()) {
        let problem = format!("expected 1 to {MAX_LINES}, not {}", lines.len());
        return Err(Refusal::invalid("lines", problem));
    }
    let units: u64 = lines.iter().map(|line| u64::from(line.quantity.0)).sum();
    if units > Quantity::MAX.0.into() {
        let problem = format!("an order has up to {} units", Quantity::MAX.0);
        return Err(Refusal::invalid("lines", problem));
    }
    Ok(())
}

/// A line as it was ordered. This is part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub item: ItemName,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub quantity: Quantity,
    /// The price of one unit when it was sold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Money>,
    /// The number of the merchant code of the line's first ticket. The others follow it. It is set when
    /// the order is confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_code: Option<u32>,
}

fn is_one(quantity: &Quantity) -> bool {
    quantity.0 == 1
}

pub type Lines = SmallVec<[Line; 1]>;

impl Order {
    /// Whether the order is what a sale without items or phases makes. Such an order is stored without
    /// its lines.
    pub fn is_plain(&self) -> bool {
        let is_default = |line: &Line| *line.item == *DEFAULT_ITEM && line.first_code.is_none();
        self.phase.is_none() && matches!(&self.lines[..], [only] if is_default(only))
    }

    /// The price of one unit, if the order has one line.
    pub fn price(&self) -> Option<Money> {
        match &self.lines[..] {
            [only] => only.price,
            _ => None,
        }
    }

    /// The position of the line that a ticket is on, and the ticket's position within that line.
    pub(crate) fn line_of(&self, mut ticket: u32) -> Option<(usize, u32)> {
        for (position, line) in self.lines.iter().enumerate() {
            if ticket < line.quantity.0 {
                return Some((position, ticket));
            }
            ticket -= line.quantity.0;
        }
        None
    }

    /// The quantity of each line, less the tickets that were refunded on their own.
    pub fn line_quantities(&self) -> SmallVec<[u32; 4]> {
        self.line_quantities_after(self.revisions())
    }

    pub(crate) fn line_quantities_after<'a>(
        &self,
        revisions: impl Iterator<Item = &'a OrderRevision>,
    ) -> SmallVec<[u32; 4]> {
        let mut quantities: SmallVec<_> = self.lines.iter().map(|line| line.quantity.0).collect();
        let refunds = revisions.filter(|revision| revision.cause == Some(Cause::TicketCancelled));
        for (position, _) in refunds.filter_map(|revision| self.line_of(revision.ticket?)) {
            quantities[position] -= 1;
        }
        quantities
    }
}
