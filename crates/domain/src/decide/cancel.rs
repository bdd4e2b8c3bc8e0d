//! Cancelling an order or one of its tickets.

use std::sync::Arc;

use super::Draft;
use super::amend::{conflict, is_history_full};
use crate::command::Cancellation;
use crate::order::{Cause, Order, OrderRevision, Status};
use crate::ticket::{TicketStatus, TicketStatuses};
use crate::trip::Disposal;
use crate::values::Quantity;
use crate::{Code, Refusal};

impl Draft<'_> {
    /// The revision that a key's request to cancel makes. There is none if that has been done already.
    pub fn cancellation_by_shop(
        &self,
        order: &Order,
        how: &Cancellation,
    ) -> Result<Option<OrderRevision>, Refusal> {
        let mut ticket = None;
        if let Some(passenger) = &how.passenger {
            let seats = &order.current.tickets;
            let Some(position) = seats.iter().position(|seat| seat.passenger == *passenger) else {
                return Err(Refusal::invalid(
                    "passenger",
                    "the order has no ticket for this passenger",
                ));
            };
            ticket = Some(position as u32);
        }
        let statuses = TicketStatuses::of(order);
        let status = order.current.status;
        let cause = (status == Status::Confirmed).then_some(Cause::Refunded);
        if !status.is_live()
            || ticket.is_some_and(|it| statuses.status(it) == TicketStatus::Cancelled)
        {
            return Ok(None);
        }
        if status == Status::Redeemed {
            return Err(conflict(order, "so it cannot be cancelled"));
        }
        if let Some(ticket) = ticket {
            statuses.check(ticket, TicketStatus::Valid)?;
            return Ok(Some(self.ticket_cancellation(
                order,
                &statuses,
                ticket,
                how.disposal,
                cause,
            )));
        }
        let redeemed = statuses.count_redeemed();
        // An order that takes no more changes for single tickets must still have a way out.
        let may_be_withdrawn = is_history_full(order);
        if redeemed > 0 && !(may_be_withdrawn && how.disposal == Disposal::Withdrawn) {
            let quantity = order.current.quantity.0;
            let advice = if may_be_withdrawn {
                "cancel it with \"restock\": false"
            } else {
                "refund the others one by one"
            };
            return Err(Code::Conflict.because(format!(
                "the order has redeemed tickets ({redeemed} of {quantity}); {advice}"
            )));
        }
        Ok(Some(self.cancellation(order, how.disposal, cause)))
    }

    /// Cancels a live order, whatever has become of its tickets.
    pub fn cancel_whole(
        &mut self,
        order: &Order,
        disposal: Disposal,
        cause: Option<Cause>,
    ) -> Arc<Order> {
        self.advance(order, self.cancellation(order, disposal, cause))
    }

    pub fn cancellation(
        &self,
        order: &Order,
        disposal: Disposal,
        cause: Option<Cause>,
    ) -> OrderRevision {
        assert!(order.current.status.is_live());
        let mut revision = order
            .current
            .next(self.context.now, Status::Cancelled, cause);
        if disposal == Disposal::Withdrawn {
            revision.withdrawn += revision.quantity.0;
            for seat in &mut revision.tickets {
                seat.withdrawn = true;
            }
        }
        revision
    }

    /// The revision that cancels a valid ticket. If it is the last, the order is cancelled, with this cause.
    pub fn ticket_cancellation(
        &self,
        order: &Order,
        statuses: &TicketStatuses<'_>,
        ticket: u32,
        disposal: Disposal,
        cause: Option<Cause>,
    ) -> OrderRevision {
        let others = order.current.quantity.0 - 1;
        if others == 0 {
            return OrderRevision {
                ticket: Some(ticket),
                ..self.cancellation(order, disposal, cause)
            };
        }
        let status = if statuses.count_redeemed() == others {
            Status::Redeemed
        } else {
            order.current.status
        };
        let mut revision =
            order
                .current
                .next(self.context.now, status, Some(Cause::TicketCancelled));
        revision.ticket = Some(ticket);
        revision.quantity = Quantity(others);
        if disposal == Disposal::Withdrawn {
            revision.withdrawn += 1;
        }
        if let Some(seat) = revision.tickets.get_mut(ticket as usize) {
            seat.cancelled = Some(disposal);
        }
        revision
    }
}
