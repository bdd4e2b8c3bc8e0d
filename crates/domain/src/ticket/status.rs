//! The status of a ticket, which follows from its order's revisions.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use utoipa::ToSchema;

use crate::order::{Cause, Order, OrderRevision, Status};
use crate::values::Reference;
use crate::{Code, Moment, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TicketStatus {
    Valid,
    Redeemed,
    Cancelled,
}

impl TicketStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Valid => "valid",
            Self::Redeemed => "redeemed",
            Self::Cancelled => "cancelled",
        }
    }

    /// The status that a revision about one ticket gives it.
    fn after(revision: &OrderRevision) -> Self {
        match revision.cause {
            Some(Cause::TicketRedeemed) => Self::Redeemed,
            Some(Cause::TicketUnredeemed) => Self::Valid,
            _ => Self::Cancelled,
        }
    }
}

/// The status of each ticket of one order. Tickets are known by their position, counted from 0 through
/// the order's lines or passengers.
pub struct TicketStatuses<'a> {
    order: &'a Order,
    /// The last revision about each ticket that has had one of its own.
    single: BTreeMap<u32, &'a OrderRevision>,
    /// The redemption of the whole order that is in force. It covers the tickets that are not in `single`.
    whole: Option<&'a OrderRevision>,
}

impl<'a> TicketStatuses<'a> {
    pub fn of(order: &'a Order) -> Self {
        let mut statuses = Self {
            order,
            single: BTreeMap::new(),
            whole: None,
        };
        for revision in order.revisions() {
            statuses.apply(revision);
        }
        statuses
    }

    fn apply(&mut self, revision: &'a OrderRevision) {
        match (revision.ticket, revision.status, revision.cause) {
            (Some(ticket), ..) => _ = self.single.insert(ticket, revision),
            (None, Status::Redeemed, None) => {
                self.forget(TicketStatus::Valid);
                self.whole = Some(revision);
            }
            (None, _, Some(Cause::Unredeemed)) => {
                // If every ticket was redeemed on its own, those are the redemptions to undo.
                if self.count_single(TicketStatus::Redeemed) == revision.quantity.0 {
                    self.forget(TicketStatus::Redeemed);
                }
                self.whole = None;
            }
            _ => {}
        }
    }

    fn forget(&mut self, status: TicketStatus) {
        self.single
            .retain(|_, revision| TicketStatus::after(revision) != status);
    }

    fn count_single(&self, status: TicketStatus) -> u32 {
        let revisions = self.single.values();
        revisions
            .filter(|revision| TicketStatus::after(revision) == status)
            .count() as u32
    }

    pub fn status(&self, ticket: u32) -> TicketStatus {
        let current = &self.order.current;
        let seat = current.tickets.get(ticket as usize);
        if !current.status.is_live() || seat.is_some_and(|seat| seat.cancelled.is_some()) {
            return TicketStatus::Cancelled;
        }
        match (self.single.get(&ticket), self.whole) {
            (Some(revision), _) => TicketStatus::after(revision),
            (None, Some(_)) => TicketStatus::Redeemed,
            (None, None) => TicketStatus::Valid,
        }
    }

    /// A ticket keeps this if its sale or its run is cancelled afterwards.
    pub fn redeemed_at(&self, ticket: u32) -> Option<Moment> {
        if let Some(revision) = self.single.get(&ticket) {
            return (TicketStatus::after(revision) == TicketStatus::Redeemed)
                .then_some(revision.at);
        }
        let seat = self.order.current.tickets.get(ticket as usize);
        let was_cancelled_before = seat.is_some_and(|seat| seat.cancelled.is_some());
        self.whole
            .filter(|_| !was_cancelled_before)
            .map(|whole| whole.at)
    }

    /// Refuses unless the ticket has this status.
    pub(crate) fn check(&self, ticket: u32, needed: TicketStatus) -> Result<(), Refusal> {
        let detail = match (self.status(ticket), self.redeemed_at(ticket)) {
            (status, _) if status == needed => return Ok(()),
            (TicketStatus::Redeemed, Some(at)) => format!("the ticket was redeemed at {at}"),
            (TicketStatus::Valid, _) => "the ticket is valid, and has not been redeemed".into(),
            _ => "the ticket is cancelled".into(),
        };
        Err(Code::Conflict.because(detail))
    }

    /// How many tickets of a live order are redeemed.
    pub(crate) fn count_redeemed(&self) -> u32 {
        match self.whole {
            Some(_) => self.order.current.quantity.0 - self.count_single(TicketStatus::Valid),
            None => self.count_single(TicketStatus::Redeemed),
        }
    }

    /// The first valid ticket in a range of positions.
    pub(crate) fn first_valid(&self, mut tickets: Range<u32>) -> Option<u32> {
        let is_valid = |ticket: &u32| self.status(*ticket) == TicketStatus::Valid;
        match self.whole {
            Some(_) => self
                .single
                .range(tickets)
                .map(|(ticket, _)| *ticket)
                .find(is_valid),
            None => tickets.find(is_valid),
        }
    }

    /// Whether a request with this reference is what gave the ticket this status, which it still has.
    pub(crate) fn is_repeat(
        &self,
        ticket: u32,
        status: TicketStatus,
        reference: Option<&Reference>,
    ) -> bool {
        let last = self.single.get(&ticket);
        self.status(ticket) == status
            && last.is_some_and(|last| {
                TicketStatus::after(last) == status && last.has_action(reference)
            })
    }

    /// Whether a request with this reference is what redeemed the whole order.
    pub(crate) fn is_redeemed_by(&self, reference: Option<&Reference>) -> bool {
        self.whole.is_some_and(|whole| whole.has_action(reference))
    }
}
