//! An order: what never changes about it, the revision that it is at, and the revisions before.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::basket::Lines;
use crate::keyring::{Fingerprint, InventoryId, OrderId, Serial};
use crate::metadata::Metadata;
use crate::name::InventoryName;
use crate::queue::EntryId;
use crate::trip::{SeatTicket, Trip};
use crate::values::{BuyerId, Currency, PhaseName, Quantity, Reference};
use crate::{Code, Moment, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Held,
    Confirmed,
    Redeemed,
    Expired,
    Cancelled,
}

impl Status {
    pub const ALL: [Self; 5] = [
        Self::Held,
        Self::Confirmed,
        Self::Redeemed,
        Self::Expired,
        Self::Cancelled,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Confirmed => "confirmed",
            Self::Redeemed => "redeemed",
            Self::Expired => "expired",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the order has its units.
    pub fn is_live(self) -> bool {
        !matches!(self, Self::Expired | Self::Cancelled)
    }
}

/// What led to a revision, where its status alone does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The hold's deadline moved.
    Extended,
    /// A payment came after expiry, and the order got its units back.
    Revived,
    /// A payment came for an order that has no units. The shop should refund it.
    LatePayment,
    /// The buyer gave up their hold.
    ByBuyer,
    /// A confirmed order was cancelled.
    Refunded,
    /// One ticket was cancelled, and the order keeps the others.
    TicketCancelled,
    /// The operator cancelled the whole run.
    RunCancelled,
    /// The operator cancelled the whole sale.
    SaleCancelled,
    /// One ticket was redeemed.
    TicketRedeemed,
    /// The redemption of one ticket was undone.
    TicketUnredeemed,
    /// The redemption of the order was undone.
    Unredeemed,
    /// The order was paid for a second time. The shop should refund that payment.
    DuplicatePayment,
}

/// Everything about an order that can change. Each new revision is one event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderRevision {
    pub at: Moment,
    pub status: Status,
    pub quantity: Quantity,
    /// Units of this order that were cancelled without going back on sale.
    pub withdrawn: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
    /// The reference of the request that made this revision, where that is not the order's payment.
    #[serde(alias = "redemption", skip_serializing_if = "Option::is_none")]
    pub action_reference: Option<Reference>,
    /// The position of the one ticket that this revision is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tickets: Vec<SeatTicket>,
}

impl OrderRevision {
    /// The revision that follows this one, to be filled in further by the caller.
    pub(crate) fn next(&self, at: Moment, status: Status, cause: Option<Cause>) -> Self {
        let expires_at = self
            .expires_at
            .filter(|_| matches!(status, Status::Held | Status::Expired));
        Self {
            at,
            status,
            cause,
            expires_at,
            action_reference: None,
            ticket: None,
            ..self.clone()
        }
    }

    pub(crate) fn duplicate_reference(&self) -> Option<&Reference> {
        self.action_reference
            .as_ref()
            .filter(|_| self.cause == Some(Cause::DuplicatePayment))
    }

    /// Whether a request with this reference made this revision. Requests without one cannot be told apart.
    pub(crate) fn has_action(&self, reference: Option<&Reference>) -> bool {
        reference.is_some() && self.action_reference.as_ref() == reference
    }

    /// The deadline of the hold, while there is one.
    pub fn hold(&self) -> Option<Moment> {
        self.expires_at.filter(|_| self.status == Status::Held)
    }

    /// Whether this counts against the buyer as a hold that they let go.
    pub(crate) fn is_lapse(&self) -> bool {
        matches!(
            (self.status, self.cause),
            (Status::Expired, None) | (_, Some(Cause::ByBuyer))
        )
    }

    /// The type of the event that announces this revision.
    pub fn event_type(&self) -> &'static str {
        match (self.cause, self.status) {
            (Some(Cause::Extended), _) => "order.extended",
            (Some(Cause::LatePayment), _) => "order.late_payment",
            (Some(Cause::TicketCancelled), _) => "order.ticket_cancelled",
            (Some(Cause::DuplicatePayment), _) => "order.duplicate_payment",
            (Some(Cause::TicketRedeemed), Status::Confirmed) => "order.ticket_redeemed",
            (Some(Cause::TicketUnredeemed), _) => "order.ticket_unredeemed",
            (Some(Cause::Unredeemed), _) => "order.unredeemed",
            (_, Status::Held) => "order.held",
            (_, Status::Confirmed) => "order.confirmed",
            (_, Status::Redeemed) => "order.redeemed",
            (_, Status::Expired) => "order.expired",
            (_, Status::Cancelled) => "order.cancelled",
        }
    }
}

pub const EVENT_TYPES: [&str; 12] = [
    "order.held",
    "order.confirmed",
    "order.redeemed",
    "order.expired",
    "order.cancelled",
    "order.extended",
    "order.late_payment",
    "order.duplicate_payment",
    "order.ticket_cancelled",
    "order.ticket_redeemed",
    "order.ticket_unredeemed",
    "order.unredeemed",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    pub id: OrderId,
    pub name: InventoryName,
    pub inventory: InventoryId,
    pub serial: Serial,
    pub buyer: BuyerId,
    pub buyer_hash: Fingerprint,
    /// Which of the buyer's orders in this inventory it is, from 1. The database checks that it is new.
    pub nth: u32,
    pub key: Option<Fingerprint>,
    /// An order from a sale has at least one. An order of seats has a trip instead.
    pub lines: Lines,
    pub phase: Option<PhaseName>,
    pub metadata: Option<Metadata>,
    /// The entry that it was made for.
    pub entry: Option<EntryId>,
    pub currency: Option<Currency>,
    /// Whether it was made in a rehearsal, so that nobody should fulfil it.
    pub rehearsal: bool,
    pub trip: Option<Box<Trip>>,
    pub current: OrderRevision,
    /// The earlier revisions, oldest first.
    pub past: Vec<OrderRevision>,
}

impl Order {
    /// Also the answer to a buyer who asks for somebody else's order.
    pub fn not_found() -> Refusal {
        Code::NotFound.because("there is no such order")
    }

    /// Every revision, oldest first. A revision's position here is its number.
    pub fn revisions(&self) -> impl Iterator<Item = &OrderRevision> {
        self.past.iter().chain([&self.current])
    }

    pub fn first_revision(&self) -> &OrderRevision {
        self.past.first().unwrap_or(&self.current)
    }

    pub fn created_at(&self) -> Moment {
        self.first_revision().at
    }

    /// The revisions up to the one with this number.
    pub(crate) fn revisions_through(&self, number: usize) -> impl Iterator<Item = &OrderRevision> {
        self.revisions().take(number + 1)
    }

    pub fn revision(&self, number: usize) -> &OrderRevision {
        self.past.get(number).unwrap_or(&self.current)
    }

    /// The references of the payments after the first.
    pub fn duplicate_references(&self) -> impl Iterator<Item = &Reference> {
        self.revisions()
            .filter_map(OrderRevision::duplicate_reference)
    }
}
