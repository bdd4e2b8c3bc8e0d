//! Moving a paid order to other seats.

use std::sync::Arc;

use super::Drafts;
use crate::command::{Answer, Exchange, Purchase, RequestedItems};
use crate::decide::Draft;
use crate::decide::amend::conflict;
use crate::decide::buy::Route;
use crate::keyring::{OrderId, Serial};
use crate::order::{Cause, Order, Status};
use crate::queue::PassCheck;
use crate::sale::Claims;
use crate::ticket::TicketStatuses;
use crate::trip::{Disposal, Replaced, TripRequest};
use crate::values::Reference;
use crate::{Code, Refusal};

/// Each order lists the payments of those that it replaces.
const MAX_PAYMENTS: usize = 100;

/// What the new order is to be.
struct Wanted<'a> {
    seats: TripRequest,
    reference: Option<&'a Reference>,
}

impl Drafts<'_> {
    pub(super) fn exchange(&mut self, exchange: &Exchange) -> Result<Answer, Refusal> {
        let old = self.find(exchange.order)?;
        let wanted = Wanted {
            seats: exchange.request.seats_for(&old)?,
            reference: exchange
                .request
                .reference
                .as_ref()
                .or(old.current.reference.as_ref()),
        };
        if old.replaced_by() != exchange.replaced_by {
            return Ok(Answer::Outdated);
        }
        if let Some(id) = old.replaced_by()
            && let Some(order) = self.repeated_exchange(id, exchange, &wanted)
        {
            return Ok(Answer::Order {
                order,
                created: false,
            });
        }
        self.of(old.inventory).check_can_be_exchanged(&old)?;
        let target = self.of(exchange.run);
        target.serve_entries();
        let new_id = target.id_for(Serial(target.counts.orders + 1));
        // The old order goes first, so that on its own run its seats and its passengers are free for the new one.
        let prepare = |drafts: &mut Self, step: usize| match step {
            0 => Ok(drafts.of(old.inventory).replaced(&old, new_id)),
            _ => drafts.of(exchange.run).replacement(&old, &wanted),
        };
        let order = self.record_all_or_none(2, prepare)?.remove(1);
        self.of(exchange.run).note_payment(&order, wanted.reference);
        Ok(Answer::Order {
            order,
            created: true,
        })
    }

    /// The order with this id, if it is what the exchange asks for.
    fn repeated_exchange(
        &mut self,
        id: OrderId,
        exchange: &Exchange,
        wanted: &Wanted<'_>,
    ) -> Option<Arc<Order>> {
        let request = wanted.seats.fingerprint(self.context().keyring);
        let order = self.of(exchange.run).find(id).ok()?;
        let reference = exchange.request.reference.as_ref();
        let is_same = order.trip.as_ref()?.request == Some(request)
            && (reference.is_none() || order.first_revision().reference.as_ref() == reference);
        is_same.then_some(order)
    }
}

impl Draft<'_> {
    fn check_can_be_exchanged(&self, order: &Order) -> Result<(), Refusal> {
        order.check_is_not_replaced()?;
        if order.current.status != Status::Confirmed {
            return Err(conflict(order, "and only a confirmed one can be exchanged"));
        }
        if TicketStatuses::of(order).count_redeemed() > 0 {
            return Err(Code::Conflict
                .because("the order has a redeemed ticket, so it cannot be exchanged"));
        }
        if order.references().count() >= MAX_PAYMENTS {
            return Err(Code::Conflict.because(format!(
                "a booking can have {MAX_PAYMENTS} payments through its exchanges"
            )));
        }
        if self
            .pseudonym_hashes()
            .any(|hash| *hash == order.buyer_hash)
        {
            return Err(Code::Conflict.because("the order's buyer has been erased"));
        }
        Ok(())
    }

    fn replaced(&self, order: &Order, new_id: OrderId) -> Order {
        let mut order =
            order.revised(self.cancellation(order, Disposal::Restocked, Some(Cause::Exchanged)));
        order
            .trip
            .as_mut()
            .expect("an order on a run has a trip")
            .replaced_by = Some(new_id);
        order
    }

    /// Gives the passengers the seats that they had on this run, if those are all free for the new trip.
    fn keep_seats(&mut self, order: &mut Order, old: &Order) -> Result<(), Refusal> {
        let trip = order.trip.as_ref().expect("an order on a run has a trip");
        let (schedule, seating) = self.run()?;
        let class = schedule.train.layout.class(&trip.class)?;
        let legs = schedule.ride_within(trip.span).legs();
        let is_free = |seat| {
            schedule
                .train
                .layout
                .index_in(class, seat)
                .is_some_and(|index| seating.map.is_free(index, legs))
        };
        if old
            .current
            .kept_tickets()
            .all(|ticket| is_free(ticket.seat))
        {
            for ticket in &mut order.current.tickets {
                let before = old
                    .current
                    .kept_tickets()
                    .find(|it| it.passenger == ticket.passenger);
                ticket.seat = before.expect("the passengers are the same").seat;
            }
        }
        Ok(())
    }

    fn replacement(&mut self, old: &Order, wanted: &Wanted<'_>) -> Result<Order, Refusal> {
        let old_trip = old.trip.as_ref().expect("an order on a run has a trip");
        let purchase = Purchase {
            buyer: old.buyer.clone(),
            buyer_hash: old.buyer_hash,
            key: None,
            items: RequestedItems::Seats(Box::new(wanted.seats.clone())),
            // The passengers' ids are still those that the old order was given.
            has_key: old_trip.vouched,
            pass: PassCheck::NotNeeded,
            claims: Claims::default(),
            access_code: None,
            metadata: old.metadata.clone(),
        };
        let mut order = self.prepare_order(&purchase, Route::Direct)?;
        self.check_no_backlog()?;
        if order.currency != old.currency {
            return Err(
                Code::Conflict.because("the new train's fares are not in the order's currency")
            );
        }
        if order.rehearsal != old.rehearsal {
            return Err(
                Code::Conflict.because("an order cannot move between a real train and a rehearsal")
            );
        }
        let has_choices = wanted.seats.passengers.iter().any(|it| it.seat.is_some());
        if order.inventory == old.inventory && !has_choices {
            self.keep_seats(&mut order, old)?;
        }
        order.current.status = Status::Confirmed;
        order.current.expires_at = None;
        order.current.reference = wanted.reference.cloned();
        let [new_total, old_total] = [&order, old].map(|order| {
            order
                .current
                .total_of_seats()
                .map_or(0, |total| total.0 as i64)
        });
        let trip = order.trip.as_mut().expect("an order on a run has a trip");
        trip.request = Some(wanted.seats.fingerprint(self.context.keyring));
        let earlier = old.references().filter(|it| Some(*it) != wanted.reference);
        trip.earlier_references = earlier.cloned().collect();
        trip.itinerary = old_trip.itinerary.clone();
        trip.replaces = Some(Replaced {
            order: old.id,
            difference: new_total - old_total,
        });
        Ok(order)
    }
}
