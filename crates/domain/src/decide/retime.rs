//! Moving a run's orders to its train's new times.
//!
//! An edit of a train changes no run. Each run notices it in its next batch, and does this before anything else.
//! So no seat is sold while the spans of the tickets are in terms of another timetable.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use super::Draft;
use super::draft::DraftKind;
use crate::change::Effect;
use crate::keyring::Serial;
use crate::order::{Cause, Order, OrderRevision};
use crate::seats::Seat;
use crate::train::{Fitting, Schedule};
use crate::trip::{Span, Times, Trip};

/// It overlaps nothing.
const NO_SPAN: Span = Span(0, 0);

fn trip_of(order: &Order) -> &Trip {
    order.trip.as_ref().expect("an order on a run has a trip")
}

/// The seats that an order keeps others from buying.
fn seats_taken_by(order: &Order) -> impl Iterator<Item = Seat> + Clone {
    let is_live = order.current.status.is_live();
    let tickets = order.current.tickets.iter();
    tickets
        .filter(move |ticket| ticket.is_withdrawn() || is_live && ticket.cancelled.is_none())
        .map(|ticket| ticket.seat)
}

/// The orders whose span must change. An edit is checked only against live orders, so the seats that
/// ended orders have withdrawn give way where they would overlap another.
fn new_spans(schedule: &Schedule, orders: &[Arc<Order>]) -> Vec<(Serial, Span)> {
    let (live, ended): (Vec<_>, Vec<_>) = orders
        .iter()
        .partition(|order| order.current.status.is_live());
    let mut taken = HashMap::<Seat, Vec<Span>>::default();
    let mut moves = Vec::new();
    for order in live.into_iter().chain(ended) {
        let seats = seats_taken_by(order);
        if seats.clone().next().is_none() {
            continue;
        }
        let trip = trip_of(order);
        let between_stations = schedule
            .ride_for(trip)
            .map(|ride| schedule.timetable().span(ride));
        let is_free = |span: &Span| {
            let mut others = seats.clone().filter_map(|seat| taken.get(&seat)).flatten();
            !others.any(|other| other.overlaps(*span))
        };
        let span = if order.current.status.is_live() {
            between_stations.expect("every live order fits the schedule")
        } else {
            between_stations
                .into_iter()
                .chain([trip.span])
                .find(is_free)
                .unwrap_or(NO_SPAN)
        };
        seats.for_each(|seat| taken.entry(seat).or_default().push(span));
        if span != trip.span {
            moves.push((order.serial, span));
        }
    }
    moves
}

impl Draft<'_> {
    pub fn retime_if_needed(&mut self) {
        if !self.base.awaits_retiming() {
            return;
        }
        let (schedule, _) = self.run().expect("it has a schedule");
        let orders: Vec<_> = self
            .serials()
            .into_iter()
            .filter_map(|serial| self.order(serial).cloned())
            .collect();
        let now = self.context.now;
        let has_arrived =
            |order: &Arc<Order>| !order.current.status.is_live() || trip_of(order).arrives.at < now;
        // An edit is not checked against a run that is over both before and after it, whose orders stay as they were.
        let is_over = schedule.ends_at() < now && orders.iter().all(has_arrived);
        let mut fitting = Fitting::new(schedule.clone(), true);
        if is_over || orders.iter().any(|order| fitting.add(order).is_err()) {
            return self.move_spans(schedule, Vec::new());
        }
        self.move_spans(schedule, new_spans(schedule, &orders));
        for order in orders.iter().filter(|order| order.current.status.is_live()) {
            self.give_new_times(schedule, order.serial);
        }
    }

    /// A run's first orders are in terms of the schedule that it has then.
    pub fn note_first_schedule(&mut self) {
        if self.base.counts.orders == 0
            && self.counts.orders > 0
            && let Some(schedule) = self.base.run().and_then(|run| run.schedule.as_ref())
        {
            self.add_effect(Effect::Scheduled(schedule.digest(), Vec::new()));
        }
    }

    fn move_spans(&mut self, schedule: &Schedule, spans: Vec<(Serial, Span)>) {
        for (serial, span) in &spans {
            let mut order = Order::clone(self.order(*serial).expect("every order has been read"));
            order
                .trip
                .as_mut()
                .expect("an order on a run has a trip")
                .span = *span;
            self.rewrite(order);
        }
        let has_moves = !spans.is_empty();
        let effect = Effect::Scheduled(schedule.digest(), spans);
        if let DraftKind::Run { run, seating, .. } = &mut self.kind
            && has_moves
        {
            let moved = run.after(&effect);
            *seating = Cow::Owned(moved.seating);
            self.passengers = moved.passengers;
        }
        self.add_effect(effect);
    }

    /// The order already has its new span.
    fn give_new_times(&mut self, schedule: &Schedule, serial: Serial) {
        let order = self.order(serial).expect("every order has been read");
        let trip = trip_of(order);
        let ride = schedule.ride_within(trip.span);
        let previous = trip.times();
        let times @ Times { departs, arrives } = schedule.times(ride);
        if times.are_same_instants(previous) {
            return;
        }
        let revision =
            order
                .current
                .next(self.context.now, order.current.status, Some(Cause::Retimed));
        let mut order = order.revised(OrderRevision {
            previous_times: Some(Box::new(previous)),
            ..revision
        });
        let trip = order.trip.as_mut().expect("an order on a run has a trip");
        trip.departs = departs;
        trip.arrives = arrives;
        trip.lap = schedule.lap_of(ride);
        self.record(order);
    }
}
