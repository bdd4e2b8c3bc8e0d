//! One train on one date: who has which seat on which stretch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::Moment;
use crate::change::{Effect, Occupancy, SeatMove};
use crate::keyring::{Fingerprint, Serial};
use crate::seats::{Seat, SeatMap};
use crate::terms::{Supply, Terms};
use crate::train::{Schedule, Train};
use crate::trip::Span;

pub struct Run {
    date: Date,
    train: Option<Arc<Train>>,
    /// Absent while the train does not exist or does not run on the date.
    pub schedule: Option<Schedule>,
    pub seating: Seating,
    /// Every seat that is not free, in terms that outlast an edit of the train.
    taken_seats: BTreeMap<(Seat, Span), (Occupancy, Serial)>,
    pub(crate) passengers: HashMap<Fingerprint, Vec<Span>>,
}

/// The part of a run that a batch copies and changes as it decides.
#[derive(Clone, Default)]
pub struct Seating {
    pub map: SeatMap,
    pub blocked: BTreeSet<Seat>,
    pub cancelled: bool,
}

impl Seating {
    pub(crate) fn apply(&mut self, effect: &Effect, schedule: Option<&Schedule>) {
        match effect {
            Effect::Order(delta) => {
                delta
                    .seats
                    .iter()
                    .for_each(|step| self.mark(step.seat, step.span, step.after, schedule));
            }
            Effect::Blocked(seat, blocked) => {
                if *blocked {
                    self.blocked.insert(*seat)
                } else {
                    self.blocked.remove(seat)
                };
                self.map.block(*seat, *blocked);
            }
            Effect::RunCancelled => self.cancelled = true,
            _ => {}
        }
    }

    fn mark(&mut self, seat: Seat, span: Span, state: Occupancy, schedule: Option<&Schedule>) {
        if let Some(schedule) = schedule {
            self.map
                .mark(seat, schedule.timetable().legs_of(span), state);
        }
    }
}

/// Keeps the stretches on which one passenger travels in step with a move of their seat.
pub(crate) fn move_passenger(spans: &mut Vec<Span>, step: &SeatMove) {
    if step.before.has_passenger() {
        spans.retain(|span| *span != step.span);
    }
    if step.after.has_passenger() {
        spans.push(step.span);
    }
}

impl Run {
    pub(crate) fn new(date: Date) -> Self {
        let (taken_seats, passengers) = Default::default();
        Self {
            date,
            train: None,
            schedule: None,
            seating: Seating::default(),
            taken_seats,
            passengers,
        }
    }

    pub(crate) fn apply(&mut self, effect: &Effect) {
        self.seating.apply(effect, self.schedule.as_ref());
        let Effect::Order(delta) = effect else { return };
        for step in &delta.seats {
            match step.after {
                Occupancy::Free => self.taken_seats.remove(&(step.seat, step.span)),
                state => self
                    .taken_seats
                    .insert((step.seat, step.span), (state, delta.serial)),
            };
            for passenger in &step.passenger {
                move_passenger(self.passengers.entry(*passenger).or_default(), step);
            }
        }
    }

    /// Whether the seat map was drawn for this definition of the train.
    pub fn uses_train(&self, train: Option<&Arc<Train>>) -> bool {
        self.train.as_ref().map(Arc::as_ptr) == train.map(Arc::as_ptr)
    }

    /// Draws the seat map again if the train's definition is not the one that it was drawn for.
    pub(crate) fn use_train(&mut self, train: Option<&Arc<Train>>) {
        if self.uses_train(train) {
            return;
        }
        self.train = train.cloned();
        self.schedule = train.and_then(|train| train.on(self.date));
        self.seating.map = self.schedule.as_ref().map(SeatMap::new).unwrap_or_default();
        for (&(seat, span), &(state, _)) in &self.taken_seats {
            self.seating.mark(seat, span, state, self.schedule.as_ref());
        }
        for seat in &self.seating.blocked {
            self.seating.map.block(*seat, true);
        }
    }

    /// The terms for the run as a whole.
    pub fn terms(&self) -> Option<Terms> {
        let terms = self.schedule.as_ref()?.terms();
        Some(if self.seating.cancelled {
            terms.ended()
        } else {
            terms
        })
    }

    /// The terms and what is left, if the run exists. It has a unit left for each seat that is free on some leg.
    pub fn availability(&self) -> Option<(Terms, Supply)> {
        Some((self.terms()?, self.seating.map.supply_on_any_leg()))
    }

    /// When the train arrives. A run that has left the timetable may come back, until the latest time
    /// that a timetable can name has passed in every zone.
    pub(crate) fn ends_at(&self) -> Option<Moment> {
        let latest = || {
            Some(
                Moment::from(TimeZone::UTC.to_timestamp(self.date.into()).ok()?)
                    .plus_seconds(1024 * 3600),
            )
        };
        self.schedule
            .as_ref()
            .map(Schedule::ends_at)
            .or_else(latest)
    }

    /// The stretches on which a seat is not free, and the order that took each.
    pub(crate) fn stretches_of(
        &self,
        seat: Seat,
    ) -> impl Iterator<Item = (Span, Occupancy, Serial)> {
        let all_spans = (seat, Span(0, 0))..=(seat, Span(u32::MAX, u32::MAX));
        self.taken_seats
            .range(all_spans)
            .map(|(&(_, span), &(occupancy, serial))| (span, occupancy, serial))
    }

    /// The orders that have a passenger on this seat.
    pub(crate) fn orders_on(&self, seat: Seat) -> impl Iterator<Item = Serial> {
        self.stretches_of(seat)
            .filter(|(_, occupancy, _)| occupancy.has_passenger())
            .map(|(_, _, serial)| serial)
    }

    pub(crate) fn estimated_bytes(&self) -> usize {
        self.seating.map.estimated_bytes()
            + self.taken_seats.len() * 48
            + self.passengers.capacity() * 80
    }
}
