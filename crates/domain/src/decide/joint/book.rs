//! Booking an itinerary.

use std::sync::Arc;

use super::Drafts;
use crate::command::{Answer, Purchase, key_reused};
use crate::decide::buy::Route;
use crate::keyring::{Fingerprint, InventoryId, Keyring, OrderId, Purpose, Serial};
use crate::order::{Order, Status};
use crate::{Code, Refusal};

type Trips = [(InventoryId, Purchase)];

/// How many of the trips before this one are on its run.
fn count_earlier_on_run(trips: &Trips, index: usize) -> usize {
    let (run, _) = &trips[index];
    trips[..index]
        .iter()
        .filter(|(other, _)| other == run)
        .count()
}

/// The idempotency key of a trip's order. No two orders of a run may share one, so a further trip on a run derives its own.
pub(in crate::decide) fn key_of_trip(
    trips: &Trips,
    index: usize,
    keyring: &Keyring,
) -> Option<Fingerprint> {
    let key = trips[index].1.key?;
    Some(match count_earlier_on_run(trips, index) {
        0 => key,
        earlier => keyring.fingerprint(Purpose::FurtherTrip, &[&key.0, &[earlier as u8]]),
    })
}

impl Drafts<'_> {
    pub(super) fn book(&mut self, trips: &Trips) -> Result<Answer, Refusal> {
        if let Some(orders) = self.repeated_itinerary(trips)? {
            return Ok(Answer::Itinerary {
                orders,
                created: false,
            });
        }
        let runs = || trips.iter().map(|(run, _)| *run);
        runs().for_each(|run| self.of(run).serve_entries());
        let context = self.context();
        let ids: Arc<[OrderId]> = (0..trips.len())
            .map(|index| self.id_of_trip(trips, index))
            .collect();
        let hold_seconds = self.least_of_holds(runs(), |holds| holds.hold_seconds);
        let mut is_rehearsal = None;
        let mut prepare = |drafts: &mut Self, index: usize| {
            let (run, purchase) = &trips[index];
            let draft = drafts.of(*run);
            let mut order = draft.prepare_order(purchase, Route::Direct)?;
            draft.check_no_backlog()?;
            if *is_rehearsal.get_or_insert(order.rehearsal) != order.rehearsal {
                return Err(
                    Code::Conflict.because("an itinerary cannot mix real trains and rehearsals")
                );
            }
            assert_eq!(order.id, ids[index]);
            order.key = key_of_trip(trips, index, context.keyring);
            order
                .trip
                .as_mut()
                .expect("an order on a run has a trip")
                .itinerary = Some(ids.clone());
            if let Some(seconds) = hold_seconds {
                order.current.status = Status::Held;
                order.current.expires_at = Some(context.now.plus_seconds(seconds));
            }
            Ok(order)
        };
        let orders = self.record_all_or_none(trips.len(), |drafts, index| {
            prepare(drafts, index).map_err(|refusal: Refusal| refusal.at_trip(index))
        })?;
        Ok(Answer::Itinerary {
            orders,
            created: true,
        })
    }

    fn id_of_trip(&mut self, trips: &Trips, index: usize) -> OrderId {
        let draft = self.of(trips[index].0);
        draft.id_for(Serial(
            draft.counts.orders + 1 + count_earlier_on_run(trips, index) as u32,
        ))
    }

    /// The orders that the idempotency key has already made. It is refused if it made anything else on these runs.
    fn repeated_itinerary(&mut self, trips: &Trips) -> Result<Option<Vec<Arc<Order>>>, Refusal> {
        let keyring = self.context().keyring;
        let mut orders = Vec::new();
        for (index, (run, purchase)) in trips.iter().enumerate() {
            let draft = self.of(*run);
            let key = key_of_trip(trips, index, keyring);
            if let Some(serial) = key.and_then(|key| draft.order_with_key(key)) {
                let purchase = Purchase {
                    key,
                    ..purchase.clone()
                };
                orders.push(purchase.repeat(draft.order(serial), keyring)?);
            }
        }
        let Some(first) = orders.first() else {
            return Ok(None);
        };
        let ids: Vec<_> = orders.iter().map(|order| order.id).collect();
        if ids.len() != trips.len() || first.booked_with() != Some(&ids) {
            return Err(key_reused());
        }
        Ok(Some(orders))
    }
}
