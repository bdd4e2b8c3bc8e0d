//! Payments: the first, a late one and a second one. Every payment that the shop must refund gets one event.

use std::sync::Arc;

use super::Draft;
use super::amend::{Amended, conflict};
use crate::change::Effect;
use crate::order::{Cause, Order, OrderRevision, Status};
use crate::values::Reference;
use crate::{Code, Refusal};

/// Each event of an order repeats its duplicate references.
const MAX_DUPLICATES: usize = 100;

impl Draft<'_> {
    pub fn confirm(&mut self, order: Arc<Order>, reference: Option<&Reference>) -> Amended {
        if order.can_be_revived() {
            self.serve_entries();
            if let Some(revived) = self.revival(&order, reference) {
                self.note_payment(&order, reference);
                return Ok(self.record(revived));
            }
        }
        self.confirm_without_reviving(order, reference)
    }

    /// Makes the order findable by the reference of its payment.
    pub fn note_payment(&mut self, order: &Order, reference: Option<&Reference>) {
        self.payments
            .extend(reference.map(|reference| (order.serial, reference.clone())));
    }

    pub fn confirm_without_reviving(
        &mut self,
        order: Arc<Order>,
        reference: Option<&Reference>,
    ) -> Amended {
        let now = self.context.now;
        let known = order.current.reference.as_ref();
        match (known, reference) {
            (Some(_), Some(given)) if !order.was_paid_with(given) => {
                self.record_duplicate(&order, given)?;
                return Err(Code::Conflict.because(
                    "the order was paid under a different reference; refund this payment",
                ));
            }
            (None, _) => self.note_payment(&order, reference),
            _ => {}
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
        if !order.has_payment() {
            self.advance(
                &order,
                paid(order.current.next(now, status, Some(Cause::LatePayment))),
            );
        } else if known.is_none() && reference.is_some() {
            // One payment, reported twice and only now with its reference: no second event.
            self.add_effect(Effect::Referenced(order.serial));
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

    fn record_duplicate(&mut self, order: &Order, reference: &Reference) -> Result<(), Refusal> {
        if order.duplicate_references().any(|known| known == reference) {
            return Ok(());
        }
        if order.duplicate_references().count() == MAX_DUPLICATES {
            let detail = format!(
                "the order has been paid {MAX_DUPLICATES} times too often; refund this payment, which gets no event"
            );
            return Err(Code::Conflict.because(detail));
        }
        let status = order.current.status;
        let revision = OrderRevision {
            action_reference: Some(reference.clone()),
            ..order
                .current
                .next(self.context.now, status, Some(Cause::DuplicatePayment))
        };
        self.payments.push((order.serial, reference.clone()));
        self.advance(order, revision);
        Ok(())
    }

    /// An expired order as confirmed, if the stock and the buyer's limits allow that. The waiting list must have been served.
    pub fn revival(&mut self, order: &Order, reference: Option<&Reference>) -> Option<Order> {
        // Nobody could tell what else an erased buyer has.
        let is_erased = self
            .pseudonym_hashes()
            .any(|pseudonym_hash| *pseudonym_hash == order.buyer_hash);
        if is_erased || self.may_owe_units_to_entries() {
            return None;
        }
        let mut revision = OrderRevision {
            reference: reference.cloned(),
            ..order
                .current
                .next(self.context.now, Status::Confirmed, Some(Cause::Revived))
        };
        match &order.trip {
            Some(trip) => self.reseat(order, trip, &mut revision)?,
            None => self.has_room_for(order).then_some(())?,
        }
        Some(order.revised(revision))
    }
}
