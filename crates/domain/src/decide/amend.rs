//! The life of an order after it is made. A command that finds its work done answers with the order
//! as it stands, so each takes effect once.

use std::sync::Arc;

use super::Draft;
use crate::command::{Amendment, Answer, Cancellation};
use crate::keyring::{OrderId, Serial};
use crate::order::{Cause, Order, OrderRevision, Status};
use crate::trip::Disposal;
use crate::values::{PassengerId, Quantity, Reference};
use crate::{Code, Moment, Refusal};

/// How often one hold can be extended. It bounds an order's history.
const MAX_EXTENSIONS: usize = 50;

type Amended = Result<Arc<Order>, Refusal>;

fn conflict(order: &Order, so: &str) -> Refusal {
    Code::Conflict.because(format!(
        "the order is {}, {so}",
        order.current.status.name()
    ))
}

impl Draft<'_> {
    pub fn find(&self, id: OrderId) -> Amended {
        let order = self
            .order(self.context.keyring.locate(id).1)
            .filter(|order| order.id == id);
        order.cloned().ok_or_else(Order::not_found)
    }

    pub fn amend(&mut self, id: OrderId, amendment: &Amendment) -> Result<Answer, Refusal> {
        let order = self.find(id)?;
        let status = order.current.status;
        let order = match amendment {
            Amendment::Confirm(reference) => self.confirm(order, reference.as_ref()),
            Amendment::Extend(until) => self.extend(order, *until),
            Amendment::Redeem(reference) => self.redeem(order, reference.as_ref()),
            Amendment::Refund(_) if order.revisions().all(|it| it.status != Status::Confirmed) => {
                Err(conflict(
                    &order,
                    "and was never confirmed, so there is nothing to refund",
                ))
            }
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

    pub fn expire(&mut self, due: impl Iterator<Item = Serial>) -> Answer {
        let now = self.context.now;
        for serial in due {
            // An earlier command of this batch may have confirmed or extended it.
            let lapsed = |order: &&Arc<Order>| order.current.hold().is_some_and(|end| end <= now);
            if let Some(order) = self.order(serial).filter(lapsed).cloned() {
                self.advance(&order, order.current.next(now, Status::Expired, None));
            }
        }
        Answer::Done
    }

    fn confirm(&mut self, order: Arc<Order>, reference: Option<&Reference>) -> Amended {
        let now = self.context.now;
        let known = order.current.reference.as_ref();
        if known
            .zip(reference)
            .is_some_and(|(known, given)| known != given)
        {
            return Err(Code::Conflict.because("the order was paid under a different reference"));
        }
        let paid = |revision: OrderRevision| OrderRevision {
            reference: known.or(reference).cloned(),
            ..revision
        };
        let status = order.current.status;
        if status == Status::Held {
            return Ok(self.advance(
                &order,
                paid(order.current.next(now, Status::Confirmed, None)),
            ));
        }
        // A payment that is known gets the same answer for ever: the shop may have refunded it.
        let is_payment = |it: &OrderRevision| {
            it.status == Status::Confirmed || it.cause == Some(Cause::LatePayment)
        };
        if !order.revisions().any(is_payment) {
            if let Some(revived) = self.revival(&order) {
                return Ok(self.advance(&order, paid(revived)));
            }
            self.advance(
                &order,
                paid(order.current.next(now, status, Some(Cause::LatePayment))),
            );
        } else if known.is_none() && reference.is_some() {
            // One payment, reported twice and only now with its reference: no second event.
            self.rewrite(Order {
                current: paid(order.current.clone()),
                ..Order::clone(&order)
            });
        }
        match status {
            Status::Expired => Err(Code::HoldExpired.because(
                "the hold expired and the order cannot have its units back; refund the payment",
            )),
            Status::Cancelled => Err(conflict(&order, "so it cannot be confirmed")),
            _ => self.find(order.id),
        }
    }

    /// The confirmed revision of an expired order, if the stock and the buyer's limit allow one.
    fn revival(&mut self, order: &Order) -> Option<OrderRevision> {
        let now = self.context.now;
        let quantity = order.current.quantity;
        // Nobody could tell what else an erased buyer has.
        let is_erased = self
            .pseudonym_hashes()
            .any(|pseudonym_hash| *pseudonym_hash == order.buyer_hash);
        (order.current.status == Status::Expired && !is_erased).then_some(())?;
        self.check_limit(order.buyer_hash, quantity, &self.terms()?)
            .ok()?;
        let mut revision = order
            .current
            .next(now, Status::Confirmed, Some(Cause::Revived));
        match &order.trip {
            Some(trip) => self.reseat(order, trip, &mut revision)?,
            None => self.counts.supply(self.sale()?).check(quantity.0).ok()?,
        }
        Some(revision)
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

    fn redeem(&mut self, order: Arc<Order>, reference: Option<&Reference>) -> Amended {
        match order.current.status {
            Status::Confirmed => {
                let revision = order.current.next(self.context.now, Status::Redeemed, None);
                Ok(self.advance(
                    &order,
                    OrderRevision {
                        redemption: reference.cloned(),
                        ..revision
                    },
                ))
            }
            // Only the reference tells a till's retry from a second use of the voucher.
            Status::Redeemed
                if reference.is_some() && order.current.redemption.as_ref() == reference =>
            {
                Ok(order)
            }
            Status::Redeemed => Err(conflict(&order, &format!("since {}", order.current.at))),
            _ => Err(conflict(&order, "and only a confirmed one can be redeemed")),
        }
    }

    pub fn cancel(
        &mut self,
        order: Arc<Order>,
        how: &Cancellation,
        cause: Option<Cause>,
    ) -> Amended {
        let position = |id: &PassengerId| {
            order
                .current
                .tickets
                .iter()
                .position(|ticket| ticket.passenger == *id)
        };
        let unknown =
            || Refusal::invalid("passenger", "the order has no ticket for this passenger");
        let ticket = how
            .passenger
            .as_ref()
            .map(|id| position(id).ok_or_else(unknown))
            .transpose()?;
        let OrderRevision {
            status, quantity, ..
        } = order.current;
        if !status.is_live()
            || ticket.is_some_and(|at| order.current.tickets[at].cancelled.is_some())
        {
            return Ok(order);
        }
        if status == Status::Redeemed {
            return Err(conflict(&order, "so it cannot be cancelled"));
        }
        let now = self.context.now;
        let withdraw = how.disposal == Disposal::Withdrawn;
        let mut revision;
        if let Some(at) = ticket.filter(|_| quantity.0 > 1) {
            revision = order
                .current
                .next(now, status, Some(Cause::TicketCancelled));
            revision.tickets[at].cancelled = Some(how.disposal);
            revision.quantity = Quantity(quantity.0 - 1);
            revision.withdrawn += u32::from(withdraw);
        } else {
            revision = order.current.next(now, Status::Cancelled, cause);
            revision
                .tickets
                .iter_mut()
                .for_each(|ticket| ticket.withdrawn = withdraw);
            revision.withdrawn += if withdraw { quantity.0 } else { 0 };
        }
        Ok(self.advance(&order, revision))
    }
}
