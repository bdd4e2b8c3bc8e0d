//! A train's timetable pinned to one service date.

use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;

use super::{Timetable, Train};
use crate::seats::{ClassLayout, Legs};
use crate::terms::Terms;
use crate::trip::{Lap, LocalTime, Span, Times, Trip};
use crate::values::{Money, Station};
use crate::{Moment, Refusal};

/// A journey on one run, as positions in its list of stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ride {
    pub from: usize,
    pub to: usize,
}

impl Ride {
    pub fn legs(self) -> Legs {
        Legs::between(self.from, self.to)
    }
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub train: Arc<Train>,
    pub date: Date,
    variant: usize,
    /// What the times count from: noon less twelve hours, as in GTFS. On a day when the clocks
    /// change, that keeps the times after the change true to the wall clock.
    origin: Moment,
}

impl Schedule {
    pub(super) fn new(train: Arc<Train>, variant: usize, date: Date) -> Option<Self> {
        let noon = Moment::from(train.zone.to_timestamp(date.at(12, 0, 0, 0)).ok()?);
        Some(Self {
            train,
            date,
            variant,
            origin: noon.plus_seconds(-12 * 3600),
        })
    }

    pub fn timetable(&self) -> &Timetable {
        &self.train.timetables[self.variant]
    }

    fn time(&self, stop: usize, seconds: u32) -> LocalTime {
        let at = self.origin.plus_seconds(seconds);
        let offset = self.timetable().calls[stop].zone.to_offset(at.timestamp());
        LocalTime {
            at,
            offset_seconds: offset.seconds(),
        }
    }

    pub fn departs_at(&self, stop: usize) -> Moment {
        self.origin
            .plus_seconds(self.timetable().calls[stop].departs)
    }

    pub fn arrives_at(&self, stop: usize) -> Moment {
        self.origin
            .plus_seconds(self.timetable().calls[stop].arrives)
    }

    /// Changes with any station or time of the run.
    pub fn digest(&self) -> u64 {
        self.timetable().digest ^ self.origin.millis() as u64
    }

    pub fn departure(&self, stop: usize) -> LocalTime {
        self.time(stop, self.timetable().calls[stop].departs)
    }

    pub fn arrival(&self, stop: usize) -> LocalTime {
        self.time(stop, self.timetable().calls[stop].arrives)
    }

    /// The date at the station when the train leaves a stop.
    pub fn boarding_date(&self, stop: usize) -> Date {
        let call = &self.timetable().calls[stop];
        call.zone
            .to_datetime(self.departs_at(stop).timestamp())
            .date()
    }

    /// Whether every ticket that is good on `earlier` is sure to be good on this schedule too: the
    /// stops and times are the same, and no car has changed or gone.
    pub fn keeps_all_tickets_of(&self, earlier: &Self) -> bool {
        let [stops, earlier_stops] = [self, earlier].map(|schedule| {
            let mut services = schedule.train.definition.services();
            services.nth(schedule.variant).map(|(_, stops, _)| stops)
        });
        let cars = &self.train.definition.cars;
        self.origin == earlier.origin
            && stops == earlier_stops
            && earlier
                .train
                .definition
                .cars
                .iter()
                .all(|car| cars.contains(car))
    }

    pub fn ends_at(&self) -> Moment {
        self.arrives_at(self.timetable().calls.len() - 1)
    }

    pub fn fare(&self, class: &ClassLayout, ride: Ride) -> Option<Money> {
        let calls = &self.timetable().calls;
        let metres = calls[ride.to].metres - calls[ride.from].metres;
        self.train.fare(class, metres)
    }

    /// The terms for the run as a whole: it sells until it leaves its last boarding stop.
    pub fn terms(&self) -> Terms {
        self.terms_from(
            self.timetable()
                .calls
                .iter()
                .rposition(|call| call.boarding)
                .unwrap_or(0),
        )
    }

    /// When the train next leaves a stop.
    pub(crate) fn next_departure(&self, now: Moment) -> Option<Moment> {
        let departures = (0..self.timetable().calls.len()).map(|stop| self.departs_at(stop));
        departures.filter(|departure| now < *departure).min()
    }

    /// The terms for passengers who board at one stop.
    pub fn terms_from(&self, stop: usize) -> Terms {
        let definition = &self.train.definition;
        let horizon = definition.booking_days.and_then(|days| {
            let first_day = self.date.checked_sub(i32::from(days.0).days()).ok()?;
            Some(Moment::from(
                self.train.zone.to_timestamp(first_day.into()).ok()?,
            ))
        });
        let terms = definition.terms();
        let closes_at = Some(self.departs_at(stop));
        Terms {
            opens_at: terms.opens_at.max(horizon),
            closes_at,
            ..terms
        }
    }

    /// The ride that leaves at `departs_at` or, without that, the next one or else the last.
    pub fn ride(
        &self,
        (from, to): (&Station, &Station),
        departs_at: Option<Moment>,
        now: Moment,
    ) -> Result<Ride, Refusal> {
        let timetable = self.timetable();
        let mut last = None;
        for ride in timetable.rides(from, to) {
            let leaves = self.departs_at(ride.from);
            if departs_at.map_or(leaves > now, |wanted| leaves == wanted) {
                return Ok(ride);
            }
            last = Some(ride);
        }
        match (last, departs_at) {
            (None, _) => Err(timetable.no_ride(from, to)),
            (Some(ride), None) => Ok(ride),
            _ => Err(Refusal::invalid(
                "departs_at",
                format!("the train does not leave {from} then"),
            )),
        }
    }

    /// From the first leg that a span touches to the last.
    pub(crate) fn ride_within(&self, span: Span) -> Ride {
        let legs = self.timetable().legs_of(span).positions();
        Ride {
            from: legs.start,
            to: legs.end,
        }
    }

    pub(crate) fn times(&self, ride: Ride) -> Times {
        Times {
            departs: self.departure(ride.from),
            arrives: self.arrival(ride.to),
        }
    }

    /// The ride of a sold trip, if this timetable still offers it at the same times.
    pub(crate) fn ride_of(&self, trip: &Trip) -> Option<Ride> {
        let ride @ Ride { from, to } = self.ride_within(trip.span);
        let calls = &self.timetable().calls;
        let same = from < to
            && self.timetable().span(ride) == trip.span
            && (calls[from].boarding && calls[from].station == trip.from)
            && (calls[to].leaving && calls[to].station == trip.to)
            && (self.departure(from).at, self.arrival(to).at) == (trip.departs.at, trip.arrives.at);
        same.then_some(ride)
    }

    /// There is none if the run makes this journey only once.
    pub(crate) fn lap_of(&self, ride: Ride) -> Option<Lap> {
        let calls = &self.timetable().calls;
        let rides = || {
            self.timetable()
                .rides(&calls[ride.from].station, &calls[ride.to].station)
        };
        let count = rides().count();
        (count > 1).then(|| Lap {
            number: rides().take_while(|other| *other != ride).count() as u8,
            of: count as u8,
        })
    }

    /// What has become of a ride that once left at this time, on this lap. If the number of laps has changed, it is
    /// the ride that leaves nearest to that time.
    pub(crate) fn retimed_ride(
        &self,
        (from, to): (&Station, &Station),
        departed: Moment,
        lap: Option<Lap>,
    ) -> Option<Ride> {
        let rides = || self.timetable().rides(from, to);
        match lap.filter(|lap| usize::from(lap.of) == rides().count()) {
            Some(lap) => rides().nth(lap.number.into()),
            None => rides().min_by_key(|ride| {
                self.departs_at(ride.from)
                    .millis()
                    .abs_diff(departed.millis())
            }),
        }
    }

    /// What has become of an entry's `departs_at`.
    pub(crate) fn retimed(
        &self,
        stations: (&Station, &Station),
        departs_at: Option<Moment>,
        lap: Option<Lap>,
    ) -> Option<Moment> {
        let ride = self.retimed_ride(stations, departs_at?, lap)?;
        Some(self.departs_at(ride.from))
    }
}
