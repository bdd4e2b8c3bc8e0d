//! Sorts the stored orders by the booking that made them, and holds each booking's notes against them.

use std::collections::{BTreeMap, HashMap};

use super::notes::{Booking, itinerary_in};
use super::{bookings, exchanges};
use crate::api::{Api, race, settled};
use crate::checker::{Evidence, Order, Purchase, Told};

/// All that is known about one booking.
#[derive(Clone)]
pub(super) struct History {
    pub booking: Booking,
    /// The stored orders that have its key in their metadata, including those that exchanges made.
    pub orders: Vec<Order>,
}

pub struct ItineraryEvidence {
    histories: Vec<History>,
}

impl ItineraryEvidence {
    /// The orders stay in `all`, whose checks of seats, limits and the feed apply to them too. It is told
    /// how many orders each buyer may have.
    pub fn gather(all: &mut Evidence, nodes: &[Api], bookings: Vec<Booking>) -> Self {
        let bookings = race(8, |racer| {
            let share = bookings.iter().skip(racer).step_by(8).cloned();
            Vec::from_iter(share.map(|it| repeat_requests(it, &nodes[racer % nodes.len()])))
        });
        Self::new(all, bookings.concat())
    }

    pub(super) fn new(all: &mut Evidence, bookings: Vec<Booking>) -> Self {
        all.told.extend(bookings.iter().flat_map(possible_orders));
        let mut by_key = HashMap::<&str, Vec<Order>>::new();
        for order in &all.stored {
            if let Some(key) = order.metadata["booking"].as_str() {
                by_key.entry(key).or_default().push(order.clone());
            }
        }
        let histories = bookings.into_iter().map(|booking| History {
            orders: by_key.remove(&*booking.key).unwrap_or_default(),
            booking,
        });
        Self {
            histories: histories.collect(),
        }
    }

    /// Every broken promise. Each starts with its kind.
    pub fn findings(&self) -> Vec<String> {
        let mut findings = Vec::new();
        for history in &self.histories {
            let Booking {
                key, unexpected, ..
            } = &history.booking;
            let found = bookings::check(history)
                .into_iter()
                .chain(exchanges::check(history))
                .chain(unexpected.iter().map(|it| format!("unexpected: {it}")));
            findings.extend(found.map(|finding| format!("{finding}, in booking {key}")));
        }
        findings
    }

    /// How often each thing happened, which shows what the checks had to work on.
    pub fn counts(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        let mut add = |what| *counts.entry(what).or_default() += 1;
        for history in &self.histories {
            let events = history
                .booked_orders()
                .next()
                .map(bookings::events_until_paid);
            add(match events.as_deref() {
                None => "itineraries not booked",
                Some([.., "order.expired", "order.confirmed"]) => "itineraries revived",
                Some([.., "order.confirmed"]) => "itineraries paid in time",
                Some([.., "order.late_payment"]) => "itineraries paid too late",
                Some([.., "order.cancelled"]) => "itineraries cancelled while held",
                Some(_) => "itineraries expired",
            });
            if events.is_some() && history.booking.shown.is_empty() {
                add("itineraries booked without an answer");
            }
            for order in &history.orders {
                match order.replaces.as_ref().and_then(|id| history.order(id)) {
                    Some(old) if old.inventory == order.inventory => add("exchanges on one run"),
                    Some(_) => add("exchanges to another run"),
                    None => {}
                }
            }
            let exchanges = history.booking.exchanges.iter();
            for _ in exchanges.filter(|it| !it.may_be_stored) {
                add("exchanges refused");
            }
        }
        counts
    }
}

impl History {
    pub fn order(&self, id: &str) -> Option<&Order> {
        self.orders.iter().find(|order| order.id == id)
    }

    /// The orders that the booking itself made.
    pub fn booked_orders(&self) -> impl Iterator<Item = &Order> {
        self.orders.iter().filter(|order| order.replaces.is_none())
    }
}

/// Sends once more each request that was told yes.
fn repeat_requests(mut booking: Booking, node: &Api) -> Booking {
    if !booking.shown.is_empty() {
        booking.at_the_end = itinerary_in(&settled(|| booking.send(node)));
    }
    for exchange in &mut booking.exchanges {
        if !exchange.new_orders.is_empty() {
            let answer = settled(|| exchange.send(node));
            exchange.note(&answer);
            if answer.status != 200 {
                let problem = format!("a repeated exchange got {}", answer.text);
                booking.unexpected.push(problem);
            }
        }
    }
    booking
}

fn possible_orders(booking: &Booking) -> impl Iterator<Item = Told> {
    let booked = booking.trips.iter().filter(|_| booking.may_be_stored);
    let exchanges = booking.exchanges.iter().filter(|it| it.may_be_stored);
    let trips = booked.chain(exchanges.map(|exchange| &exchange.trip));
    trips.enumerate().map(|(number, trip)| {
        let key = format!("{}/{number}", booking.key);
        Told::Purchase(
            [trip.train.clone(), booking.buyer.clone(), key],
            Purchase::Unknown,
        )
    })
}
