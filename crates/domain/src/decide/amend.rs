//! The life of an order after it is made. A command that finds its work done answers with the order
//! as it stands, so each takes effect once.

use std::sync::Arc;

use super::Draft;
use super::draft::DraftKind;
use crate::command::{Amendment, Answer, Cancellation, TicketAction, TicketAmendment};
use crate::keyring::OrderId;
use crate::order::{Cause, Order, OrderRevision, Status};
use crate::ticket::{TicketCode, TicketStatus, TicketStatuses};
use crate::trip::Disposal;
use crate::{Code, Moment, Refusal};

/// How often one hold can be extended.
const MAX_EXTENSIONS: usize = 50;
/// Each revision rewrites its order with all the earlier ones. Past this many, an order takes only the
/// changes that it can have once.
const MAX_REVISIONS: usize = 2000;

pub(super) type Amended = Result<Arc<Order>, Refusal>;

pub(super) fn conflict(order: &Order, so: &str) -> Refusal {
    Code::Conflict.because(format!(
        "the order is {}, {so}",
        order.current.status.name()
    ))
}

pub(super) fn is_history_full(order: &Order) -> bool {
    order.past.len() >= MAX_REVISIONS
}

pub(super) fn check_history_has_room(order: &Order) -> Result<(), Refusal> {
    if is_history_full(order) {
        let detail = format!(
            "the order has had {MAX_REVISIONS} changes, so it can now only be redeemed or cancelled whole"
        );
        return Err(Code::Conflict.because(detail));
    }
    Ok(())
}

impl Draft<'_> {
    pub fn find(&self, id: OrderId) -> Amended {
        let order = self
            .order(self.context.keyring.locate(id).1)
            .filter(|order| order.id == id);
        order.cloned().ok_or_else(Order::not_found)
    }

    pub fn amend(&mut self, id: OrderId, amendment: &Amendment) -> Result<Answer, Refusal> {
        let mut order = self.find(id)?;
        // A sale's cancellation may not have reached this order yet, and a store of format 1 can have
        // redeemed orders on a cancelled run.
        if let Some(cause) = self.cancellation_cause()
            && order.current.status.is_live()
        {
            order = self.cancel_whole(&order, Disposal::Restocked, Some(cause));
        }
        let status = order.current.status;
        let order = match amendment {
            Amendment::Confirm(reference) => self.confirm(order, reference.as_ref()),
            Amendment::Extend(until) => self.extend(order, *until),
            Amendment::Redeem(reference) => self.redeem(order, reference.as_ref()),
            Amendment::Unredeem(reference) => self.unredeem(order, reference.as_ref()),
            Amendment::Ticket(amendment) => self.amend_ticket(order, amendment),
            Amendment::Refund(_) if order.confirmed_at().is_none() => Err(conflict(
                &order,
                "and was never confirmed, so there is nothing to refund",
            )),
            Amendment::Cancel(how) | Amendment::Refund(how) => self.cancel(
                order,
                how,
                (status == Status::Confirmed).then_some(Cause::Refunded),
            ),
            Amendment::GiveUp(buyer) if *buyer != order.buyer => Err(Order::not_found()),
            Amendment::GiveUp(_) if matches!(status, Status::Confirmed | Status::Redeemed) => {
                Err(Code::Forbidden.because("a buyer can cancel only a held order; ask the shop"))
            }
            Amendment::GiveUp(_) => self.cancel(order, &Cancellation::WHOLE, Some(Cause::ByBuyer)),
        }?;
        Ok(Answer::Order {
            order,
            created: false,
        })
    }

    fn cancellation_cause(&self) -> Option<Cause> {
        match &self.kind {
            DraftKind::Sale(_) => self.is_cancelled_sale().then_some(Cause::SaleCancelled),
            DraftKind::Run { run, .. } => run.seating.cancelled.then_some(Cause::RunCancelled),
        }
    }

    fn amend_ticket(&mut self, order: Arc<Order>, amendment: &TicketAmendment) -> Amended {
        let ticket = amendment.ticket;
        let reference = amendment.reference.as_ref();
        if ticket >= order.ticket_count() {
            return Err(TicketCode::not_found());
        }
        let (needed, result) = match amendment.action {
            TicketAction::Redeem => (TicketStatus::Valid, TicketStatus::Redeemed),
            TicketAction::Unredeem => (TicketStatus::Redeemed, TicketStatus::Valid),
            TicketAction::Refund(_) => (TicketStatus::Valid, TicketStatus::Cancelled),
        };
        let statuses = TicketStatuses::of(&order);
        if statuses.is_repeat(ticket, result, reference) {
            return Ok(order);
        }
        statuses.check(ticket, needed)?;
        check_history_has_room(&order)?;
        let revision = match amendment.action {
            TicketAction::Redeem => self.ticket_redemption(&order, &statuses, ticket, reference)?,
            TicketAction::Unredeem => self.undoing(&order, Some(ticket), reference)?,
            TicketAction::Refund(disposal) => {
                self.ticket_cancellation(&order, &statuses, ticket, disposal, Some(Cause::Refunded))
            }
        };
        let revision = OrderRevision {
            action_reference: reference.cloned(),
            ..revision
        };
        Ok(self.advance(&order, revision))
    }

    pub fn expire(&mut self, cutoff: Moment) -> Answer {
        if self
            .base
            .sale()
            .is_some_and(|sale| sale.ending.cancelled_at.is_some())
        {
            return self.cancel_sale().unwrap_or(Answer::Done);
        }
        let now = self.context.now;
        for serial in self.base.due(cutoff) {
            // An earlier command of this batch may have confirmed or extended it.
            let lapsed = |order: &&Arc<Order>| order.current.hold().is_some_and(|end| end <= now);
            if let Some(order) = self.order(serial).filter(lapsed).cloned() {
                self.advance(&order, order.current.next(now, Status::Expired, None));
            }
        }
        Answer::Done
    }

    fn extend(&mut self, order: Arc<Order>, until: Option<Moment>) -> Amended {
        let Some(deadline) = order.current.hold() else {
            return Err(match order.current.status {
                Status::Expired => Code::HoldExpired.because("the hold has already expired"),
                _ => conflict(&order, "so it has no hold to extend"),
            });
        };
        let longest = self
            .terms()
            .map_or(0, |terms| terms.holds.max_hold_seconds.0);
        let limit = order.created_at().plus_seconds(longest).max(deadline);
        let until = until.unwrap_or(limit);
        if until <= deadline {
            return Ok(order);
        }
        if until > limit {
            return Err(Code::Conflict.because(format!("the hold cannot last past {limit}")));
        }
        if order.past.len() >= MAX_EXTENSIONS {
            return Err(
                Code::Conflict.because(format!("a hold can be extended {MAX_EXTENSIONS} times"))
            );
        }
        let revision = order
            .current
            .next(self.context.now, Status::Held, Some(Cause::Extended));
        Ok(self.advance(
            &order,
            OrderRevision {
                expires_at: Some(until),
                ..revision
            },
        ))
    }
}
