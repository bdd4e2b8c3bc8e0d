//! Redeeming an order or one of its tickets, and undoing that.

use std::sync::Arc;

use super::Draft;
use super::amend::{Amended, check_history_has_room, conflict};
use crate::order::{Cause, Order, OrderRevision, Status};
use crate::sale::Rules;
use crate::ticket::{TicketStatuses, Validity};
use crate::values::Reference;
use crate::{Code, Refusal};

fn is_undoing(
    revision: &OrderRevision,
    ticket: Option<u32>,
    reference: Option<&Reference>,
) -> bool {
    matches!(
        revision.cause,
        Some(Cause::Unredeemed | Cause::TicketUnredeemed)
    ) && revision.ticket == ticket
        && revision.has_action(reference)
}

/// A retry that comes after its redemption was undone must not use the ticket up again.
fn check_is_new_redemption(
    order: &Order,
    ticket: Option<u32>,
    reference: Option<&Reference>,
) -> Result<(), Refusal> {
    let is_same = |revision: &OrderRevision| {
        matches!(revision.cause, None | Some(Cause::TicketRedeemed))
            && revision.ticket == ticket
            && revision.has_action(reference)
    };
    if order.revisions().any(is_same) {
        return Err(Code::Conflict.because(
            "the redemption with this `reference` has been undone; give a new scan its own",
        ));
    }
    Ok(())
}

impl Draft<'_> {
    fn rules(&self) -> Option<&Rules> {
        self.sale().map(|sale| &*sale.rules)
    }

    /// Redeems every ticket that is still valid.
    pub fn redeem(&mut self, order: Arc<Order>, reference: Option<&Reference>) -> Amended {
        let statuses = TicketStatuses::of(&order);
        match order.current.status {
            Status::Confirmed => {}
            // Only the reference tells a till's retry from a second use of the voucher.
            Status::Redeemed if statuses.is_redeemed_by(reference) => return Ok(order),
            Status::Redeemed => {
                let while_redeemed = order
                    .past
                    .iter()
                    .rev()
                    .take_while(|it| it.status == Status::Redeemed);
                let since = while_redeemed.last().unwrap_or(&order.current).at;
                return Err(conflict(&order, &format!("since {since}")));
            }
            _ => return Err(conflict(&order, "and only a confirmed one can be redeemed")),
        }
        check_is_new_redemption(&order, None, reference)?;
        let mut start = 0;
        for (position, line) in order.lines.iter().enumerate() {
            if let Some(ticket) = statuses.first_valid(start..start + line.quantity.0) {
                let validity = Validity::of(&order, ticket, self.rules());
                validity
                    .check(self.context.now)
                    .map_err(|why| why.at_line(position, &line.item))?;
            }
            start += line.quantity.0;
        }
        let revision = OrderRevision {
            action_reference: reference.cloned(),
            ..order.current.next(self.context.now, Status::Redeemed, None)
        };
        Ok(self.advance(&order, revision))
    }

    pub fn unredeem(&mut self, order: Arc<Order>, reference: Option<&Reference>) -> Amended {
        match order.current.status {
            Status::Redeemed => {}
            Status::Confirmed if order.revisions().any(|it| is_undoing(it, None, reference)) => {
                return Ok(order);
            }
            _ => {
                return Err(conflict(
                    &order,
                    "and only a redeemed one can be unredeemed",
                ));
            }
        }
        check_history_has_room(&order)?;
        let revision = OrderRevision {
            action_reference: reference.cloned(),
            ..self.undoing(&order, None, reference)?
        };
        Ok(self.advance(&order, revision))
    }

    /// The revision that redeems a valid ticket.
    pub fn ticket_redemption(
        &self,
        order: &Order,
        statuses: &TicketStatuses<'_>,
        ticket: u32,
        reference: Option<&Reference>,
    ) -> Result<OrderRevision, Refusal> {
        let now = self.context.now;
        check_is_new_redemption(order, Some(ticket), reference)?;
        Validity::of(order, ticket, self.rules()).check(now)?;
        let is_last = statuses.count_redeemed() + 1 == order.current.quantity.0;
        let status = if is_last {
            Status::Redeemed
        } else {
            Status::Confirmed
        };
        Ok(OrderRevision {
            ticket: Some(ticket),
            ..order.current.next(now, status, Some(Cause::TicketRedeemed))
        })
    }

    /// The revision that undoes the redemption of a ticket, or of the order.
    pub fn undoing(
        &self,
        order: &Order,
        ticket: Option<u32>,
        reference: Option<&Reference>,
    ) -> Result<OrderRevision, Refusal> {
        // A retry that comes late must not let the ticket's holder in a second time.
        if order
            .revisions()
            .any(|it| is_undoing(it, ticket, reference))
        {
            return Err(
                Code::Conflict.because("this `reference` has already undone an earlier redemption")
            );
        }
        let cause = ticket.map_or(Cause::Unredeemed, |_| Cause::TicketUnredeemed);
        Ok(OrderRevision {
            ticket,
            ..order
                .current
                .next(self.context.now, Status::Confirmed, Some(cause))
        })
    }
}
