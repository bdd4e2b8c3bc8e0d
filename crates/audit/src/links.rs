//! The check that itineraries and exchanges are whole. Their orders are on different runs, so only an audit of the
//! whole store can tell that one is missing.

use std::collections::{BTreeMap, BTreeSet};

use rushgate_domain::Moment;
use rushgate_domain::keyring::OrderId;
use rushgate_domain::order::{Cause, Order, Status};

use crate::Report;

/// What all the orders of an itinerary must agree on.
#[derive(PartialEq)]
struct Life {
    confirmed_at: Option<Moment>,
    /// Its status and deadline, until it is paid for.
    unpaid: Option<(Status, Option<Moment>)>,
}

struct Itinerary {
    unseen: Vec<OrderId>,
    life: Life,
    /// The other orders of a held itinerary end a moment after one that was cancelled with its run.
    has_cancelled_run: bool,
    has_differences: bool,
}

/// Remembers each link only until all its orders have been seen.
#[derive(Default)]
pub(crate) struct Links {
    /// By their first order.
    itineraries: BTreeMap<OrderId, Itinerary>,
    /// The old and the new order of each exchange of which one half has been seen.
    exchanges: BTreeSet<(OrderId, OrderId)>,
    problems: Vec<String>,
}

impl Links {
    pub fn add(&mut self, order: &Order) {
        let Some(trip) = &order.trip else { return };
        if let Some(new) = trip.replaced_by {
            self.add_half((order.id, new));
            if order.current.status != Status::Cancelled {
                self.problems.push(format!(
                    "{}: order {} has outlived its exchange",
                    order.name, order.id
                ));
            }
        }
        match (trip.replaces, &trip.itinerary) {
            (Some(replaced), _) => self.add_half((replaced.order, order.id)),
            (None, Some(ids)) => self.add_trip(order, ids),
            (None, None) => {}
        }
    }

    fn add_half(&mut self, exchange: (OrderId, OrderId)) {
        if !self.exchanges.remove(&exchange) {
            self.exchanges.insert(exchange);
        }
    }

    fn add_trip(&mut self, order: &Order, ids: &[OrderId]) {
        let mut revisions = order.past.iter().chain([&order.current]);
        let confirmed_at = revisions
            .clone()
            .find(|it| it.status == Status::Confirmed)
            .map(|it| it.at);
        let life = || Life {
            confirmed_at,
            unpaid: confirmed_at
                .is_none()
                .then_some((order.current.status, order.current.expires_at)),
        };
        let itinerary = self.itineraries.entry(ids[0]).or_insert_with(|| Itinerary {
            unseen: ids.to_vec(),
            life: life(),
            has_cancelled_run: false,
            has_differences: false,
        });
        itinerary.unseen.retain(|id| *id != order.id);
        itinerary.has_cancelled_run |= revisions.any(|it| it.cause == Some(Cause::RunCancelled));
        itinerary.has_differences |= itinerary.life != life();
        let is_torn = itinerary.life.confirmed_at != confirmed_at
            || itinerary.unseen.is_empty()
                && itinerary.has_differences
                && !itinerary.has_cancelled_run;
        if is_torn {
            self.problems.push(format!(
                "{}: order {} is out of step with its itinerary",
                order.name, order.id
            ));
        }
        if itinerary.unseen.is_empty() {
            self.itineraries.remove(&ids[0]);
        }
    }

    pub fn finish(self, has_seen_all: bool, report: &mut Report) {
        self.problems
            .into_iter()
            .for_each(|problem| report.breach(problem));
        if !has_seen_all {
            return;
        }
        for (first, itinerary) in self.itineraries {
            report.breach(format!(
                "the itinerary that starts with order {first} lacks order {}",
                itinerary.unseen[0]
            ));
        }
        for (old, new) in self.exchanges {
            report.breach(format!(
                "only one half is stored of the exchange of order {old} for {new}"
            ));
        }
    }
}
