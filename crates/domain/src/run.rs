//! One train on one date: who has which seat on which stretch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::Moment;
use crate::change::{Effect, Occupancy, OrderDelta, SeatMove};
use crate::keyring::{Fingerprint, Serial};
use crate::seats::{Seat, SeatMap};
use crate::terms::{Supply, Terms};
use crate::train::{Schedule, Train};
use crate::trip::Span;

#[derive(Clone)]
pub struct Run {
    date: Date,
    train: Option<Arc<Train>>,
    /// Absent while the train does not exist or does not run on the date.
    pub schedule: Option<Schedule>,
    pub seating: Seating,
    /// Every seat that is not free, in terms that outlast an edit of the train.
    taken_seats: BTreeMap<(Seat, Span), (Occupancy, Serial)>,
    pub(crate) passengers: HashMap<Fingerprint, Travels>,
    /// How many different passengers each buyer has tickets for.
    pub(crate) party_sizes: HashMap<Fingerprint, u32>,
    /// The digest of the schedule that the spans are in terms of. Format 1 did not record it.
    schedule_digest: Option<u64>,
}

/// The stretches on which one passenger travels, each with its order.
pub(crate) type Travels = Vec<(Span, Serial)>;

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
            Effect::Order(delta) => self.move_seats(&delta.seats, schedule),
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

    pub(crate) fn move_seats(&mut self, steps: &[SeatMove], schedule: Option<&Schedule>) {
        for step in steps {
            self.mark(step.seat, step.span, step.after, schedule);
        }
    }

    fn mark(&mut self, seat: Seat, span: Span, state: Occupancy, schedule: Option<&Schedule>) {
        if let Some(schedule) = schedule {
            self.map
                .mark(seat, schedule.timetable().legs_of(span), state);
        }
    }
}

/// Keeps one passenger's travels in step with a move of their seat. Returns 1 if they begin to travel on this
/// run, -1 if they cease to, and otherwise 0.
pub(crate) fn move_passenger(travels: &mut Travels, step: &SeatMove, order: Serial) -> i32 {
    let travelled = !travels.is_empty();
    if step.before.has_passenger() {
        travels.retain(|(_, serial)| *serial != order);
    }
    if step.after.has_passenger() {
        travels.push((step.span, order));
    }
    i32::from(!travels.is_empty()) - i32::from(travelled)
}

impl Run {
    pub(crate) fn new(date: Date) -> Self {
        Self {
            date,
            train: None,
            schedule: None,
            seating: Seating::default(),
            taken_seats: BTreeMap::new(),
            passengers: HashMap::default(),
            party_sizes: HashMap::default(),
            schedule_digest: None,
        }
    }

    pub(crate) fn apply(&mut self, effect: &Effect) {
        self.seating.apply(effect, self.schedule.as_ref());
        match effect {
            Effect::Order(delta) => self.move_seats(delta),
            Effect::Scheduled(digest, spans) => {
                self.schedule_digest = Some(*digest);
                self.move_spans(spans);
            }
            _ => {}
        }
    }

    /// A copy of the run with an effect applied.
    pub(crate) fn after(&self, effect: &Effect) -> Self {
        let mut run = self.clone();
        run.apply(effect);
        run
    }

    fn move_seats(&mut self, delta: &OrderDelta) {
        for step in &delta.seats {
            match step.after {
                Occupancy::Free => self.taken_seats.remove(&(step.seat, step.span)),
                state => self
                    .taken_seats
                    .insert((step.seat, step.span), (state, delta.serial)),
            };
            for (scope, passenger) in step.passenger.iter().enumerate() {
                let travels = self.passengers.entry(*passenger).or_default();
                let growth = move_passenger(travels, step, delta.serial);
                if scope == SeatMove::BUYER_SCOPE {
                    let size = self.party_sizes.entry(delta.buyer).or_default();
                    *size = size.saturating_add_signed(growth);
                }
            }
        }
    }

    fn move_spans(&mut self, spans: &[(Serial, Span)]) {
        if spans.is_empty() {
            return;
        }
        let spans: HashMap<Serial, Span> = spans.iter().copied().collect();
        let moved = |span: Span, order: Serial| spans.get(&order).copied().unwrap_or(span);
        self.taken_seats = std::mem::take(&mut self.taken_seats)
            .into_iter()
            .map(|((seat, span), (state, order))| ((seat, moved(span, order)), (state, order)))
            .collect();
        for (span, order) in self.passengers.values_mut().flatten() {
            *span = moved(*span, *order);
        }
        self.draw_seat_map();
    }

    /// The schedule, unless the run's orders are known to be in terms of it.
    pub(crate) fn unapplied_schedule(&self) -> Option<&Schedule> {
        self.schedule
            .as_ref()
            .filter(|schedule| self.schedule_digest != Some(schedule.digest()))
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
        self.draw_seat_map();
    }

    fn draw_seat_map(&mut self) {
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

    /// Each seat that is not free, with a stretch on which it is not, in order.
    pub(crate) fn taken_stretches(&self) -> impl Iterator<Item = (Seat, Span)> {
        self.taken_seats.keys().copied()
    }

    /// How many stretches of seats have a passenger.
    pub(crate) fn count_occupied(&self) -> usize {
        self.taken_seats
            .values()
            .filter(|(state, _)| state.has_passenger())
            .count()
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
            + self.passengers.capacity() * 96
            + self.party_sizes.capacity() * 16
    }
}
