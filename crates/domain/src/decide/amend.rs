//! The life of an order after it is made. A command that finds its work done answers with the order
//! as it stands, so each takes effect once.

use std::sync::Arc;

use super::Draft;
use crate::command::{Amendment, Answer, Cancellation};
use crate::keyring::{OrderId, Serial};
use crate::order::{Cause, Order, Stage, Status};
use crate::trip::Disposal;
use crate::values::{PassengerId, Quantity, Reference};
use crate::{Code, Moment, Refusal};

/// How often one hold can be extended. It bounds an order's history.
const MOST_EXTENSIONS: usize = 50;

type Amended = Result<Arc<Order>, Refusal>;

fn conflict(order: &Order, so: &str) -> Refusal {
    Code::Conflict.because(format!("the order is {}, {so}", order.stage.status.name()))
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
        let status = order.stage.status;
        let order = match amendment {
            Amendment::Confirm(reference) => self.confirm(order, reference.as_ref()),
            Amendment::Extend(until) => self.extend(order, *until),
            Amendment::Redeem(reference) => self.redeem(order, reference.as_ref()),
            Amendment::Refund(_) if order.stages().all(|it| it.status != Status::Confirmed) => {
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
            let lapsed = |order: &&Arc<Order>| order.stage.hold().is_some_and(|end| end <= now);
            if let Some(order) = self.order(serial).filter(lapsed).cloned() {
                self.advance(&order, order.stage.next(now, Status::Expired, None));
            }
        }
        Answer::Done
    }

    fn confirm(&mut self, order: Arc<Order>, reference: Option<&Reference>) -> Amended {
        let (now, known) = (self.context.now, order.stage.reference.as_ref());
        if known
            .zip(reference)
            .is_some_and(|(known, given)| known != given)
        {
            return Err(Code::Conflict.because("the order was paid under a different reference"));
        }
        let paid = |stage: Stage| Stage {
            reference: known.or(reference).cloned(),
            ..stage
        };
        let status = order.stage.status;
        if status == Status::Held {
            return Ok(self.advance(&order, paid(order.stage.next(now, Status::Confirmed, None))));
        }
        // A payment that is known gets the same answer for ever: the shop may have refunded it.
        let is_payment =
            |it: &Stage| it.status == Status::Confirmed || it.cause == Some(Cause::LatePayment);
        if !order.stages().any(is_payment) {
            if let Some(revived) = self.revival(&order) {
                return Ok(self.advance(&order, paid(revived)));
            }
            self.advance(
                &order,
                paid(order.stage.next(now, status, Some(Cause::LatePayment))),
            );
        } else if known.is_none() && reference.is_some() {
            // One payment, reported twice and only now with its reference: no second event.
            self.rewrite(Order {
                stage: paid(order.stage.clone()),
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

    /// The confirmed stage of an expired order, if the stock and the buyer's limit allow one.
    fn revival(&mut self, order: &Order) -> Option<Stage> {
        let (now, quantity) = (self.context.now, order.stage.quantity);
        // Nobody could tell what else an erased buyer has.
        let is_erased = self
            .stand_ins()
            .any(|stand_in| *stand_in == order.buyer_print);
        (order.stage.status == Status::Expired && !is_erased).then_some(())?;
        self.check_limit(order.buyer_print, quantity, &self.terms()?)
            .ok()?;
        let mut stage = order
            .stage
            .next(now, Status::Confirmed, Some(Cause::Revived));
        let Some(trip) = &order.trip else {
            return self
                .counts
                .supply(self.sale.as_ref()?)
                .check(quantity.0)
                .ok()
                .map(|()| stage);
        };
        let mut tickets: Vec<_> = stage
            .tickets
            .iter_mut()
            .filter(|it| it.cancelled.is_none())
            .collect();
        let passengers = tickets.iter().map(|ticket| &ticket.passenger);
        self.check_passengers(passengers, order.buyer_print, trip.vouched, trip.span)
            .ok()?;
        let (schedule, seating) = self.run().ok()?;
        let ride = schedule
            .ride_of(trip)
            .filter(|_| !seating.cancelled && now < trip.departs.at)?;
        let layout = &schedule.train.layout;
        let class = layout.class(&trip.class).ok()?;
        let still_free =
            |index| class.seats.contains(&index) && seating.map.is_free(index, ride.legs());
        if !tickets
            .iter()
            .all(|ticket| layout.index_of(ticket.seat).is_some_and(still_free))
        {
            let (seats, _) = self.seat(class, ride, &vec![None; tickets.len()]).ok()?;
            tickets
                .iter_mut()
                .zip(seats)
                .for_each(|(ticket, seat)| ticket.seat = seat);
        }
        Some(stage)
    }

    fn extend(&mut self, order: Arc<Order>, until: Option<Moment>) -> Amended {
        let Some(deadline) = order.stage.hold() else {
            return Err(match order.stage.status {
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
        if order.past.len() >= MOST_EXTENSIONS {
            return Err(
                Code::Conflict.because(format!("a hold can be extended {MOST_EXTENSIONS} times"))
            );
        }
        let stage = order
            .stage
            .next(self.context.now, Status::Held, Some(Cause::Extended));
        Ok(self.advance(
            &order,
            Stage {
                expires_at: Some(until),
                ..stage
            },
        ))
    }

    fn redeem(&mut self, order: Arc<Order>, reference: Option<&Reference>) -> Amended {
        match order.stage.status {
            Status::Confirmed => {
                let stage = order.stage.next(self.context.now, Status::Redeemed, None);
                Ok(self.advance(
                    &order,
                    Stage {
                        redemption: reference.cloned(),
                        ..stage
                    },
                ))
            }
            // Only the reference tells a till's retry from a second use of the voucher.
            Status::Redeemed
                if reference.is_some() && order.stage.redemption.as_ref() == reference =>
            {
                Ok(order)
            }
            Status::Redeemed => Err(conflict(&order, &format!("since {}", order.stage.at))),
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
                .stage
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
        let Stage {
            status, quantity, ..
        } = order.stage;
        if !status.is_live() || ticket.is_some_and(|at| order.stage.tickets[at].cancelled.is_some())
        {
            return Ok(order);
        }
        if status == Status::Redeemed {
            return Err(conflict(&order, "so it cannot be cancelled"));
        }
        let (now, withdraw) = (self.context.now, how.disposal == Disposal::Withdrawn);
        let mut stage;
        if let Some(at) = ticket.filter(|_| quantity.0 > 1) {
            stage = order.stage.next(now, status, Some(Cause::TicketCancelled));
            stage.tickets[at].cancelled = Some(how.disposal);
            stage.quantity = Quantity(quantity.0 - 1);
            stage.withdrawn += u32::from(withdraw);
        } else {
            stage = order.stage.next(now, Status::Cancelled, cause);
            stage
                .tickets
                .iter_mut()
                .for_each(|ticket| ticket.withdrawn = withdraw);
            stage.withdrawn += if withdraw { quantity.0 } else { 0 };
        }
        Ok(self.advance(&order, stage))
    }
}
