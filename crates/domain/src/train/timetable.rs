//! A checked list of stops, and the rides that it offers.

use std::hash::Hasher;

use jiff::tz::TimeZone;
use siphasher::sip::SipHasher13;

use super::{ClockTime, Ride, Stop, TrainDefinition, time_zone};
use crate::Refusal;
use crate::seats::Legs;
use crate::trip::Span;
use crate::values::Station;

/// The legs of a run fit one 128-bit word.
pub const MAX_STOPS: usize = 129;

/// A stop with nothing left out.
#[derive(Debug)]
pub struct Call {
    pub station: Station,
    /// Seconds into the service day.
    pub arrives: u32,
    pub departs: u32,
    pub boarding: bool,
    pub leaving: bool,
    /// Whether passengers can change trains here, and how long that takes if the definition says.
    pub(super) changing: bool,
    pub(super) change_seconds: Option<u32>,
    pub(super) metres: u32,
    pub(super) zone: TimeZone,
    has_own_zone: bool,
}

impl Call {
    /// How many days after the service date the train may leave here, by the station's calendar.
    pub fn days_after_service_date(&self) -> std::ops::RangeInclusive<i32> {
        // Clocks change by two hours at most, and no two zones are more than 26 hours apart.
        let margin = if self.has_own_zone { 28 } else { 2 } * 3600;
        let day = |shift: i32| (self.departs as i32 + shift).div_euclid(86_400);
        day(-margin)..=day(margin)
    }
}

#[derive(Debug)]
pub struct Timetable {
    pub calls: Vec<Call>,
    legs: Vec<Span>,
    /// Stands for the stations and their times. Runs store it, so it is the same on every node.
    pub(super) digest: u64,
}

fn digest(calls: &[Call]) -> u64 {
    let mut hasher = SipHasher13::new();
    for call in calls {
        hasher.write(call.station.as_bytes());
        hasher.write(&call.arrives.to_le_bytes());
        hasher.write(&call.departs.to_le_bytes());
    }
    hasher.finish()
}

/// Pairs each place to leave with the last place to board before it, unless an earlier place to leave
/// lies between. Both lists are in the order of travel.
pub fn pair_stops<T: PartialOrd>(
    boardings: impl Iterator<Item = T>,
    leavings: impl Iterator<Item = T>,
) -> impl Iterator<Item = (T, T)> {
    let mut boardings = boardings.peekable();
    leavings.filter_map(move |to| {
        let from = std::iter::from_fn(|| boardings.next_if(|from| *from < to)).last()?;
        Some((from, to))
    })
}

impl Timetable {
    pub(super) fn new(
        path: &str,
        stops: &[Stop],
        zone: &TimeZone,
        train: &TrainDefinition,
    ) -> Result<Self, Refusal> {
        if !(2..=MAX_STOPS).contains(&stops.len()) {
            let problem = format!("expected 2 to {MAX_STOPS}, not {}", stops.len());
            return Err(Refusal::invalid(format!("{path}stops"), problem));
        }
        let mut calls: Vec<Call> = Vec::with_capacity(stops.len());
        for (index, stop) in stops.iter().enumerate() {
            let field = |name: &str| format!("{path}stops[{index}].{name}");
            let (Some(arrives), Some(departs)) =
                (stop.arrives.or(stop.departs), stop.departs.or(stop.arrives))
            else {
                return Err(Refusal::invalid(field("departs"), "a stop needs a time"));
            };
            let left = ClockTime(calls.last().map_or(0, |call| call.departs));
            for (name, time, floor) in [("arrives", arrives, left), ("departs", departs, arrives)] {
                if time < floor {
                    let problem =
                        format!("{time} is before {floor}; after midnight, count on: 25:10");
                    return Err(Refusal::invalid(field(name), problem));
                }
            }
            let reached = calls.last().map_or(0, |call| call.metres);
            let metres = match stop.km {
                Some(km) if km.metres() < reached => {
                    return Err(Refusal::invalid(
                        field("km"),
                        "is less than at the stop before",
                    ));
                }
                None if train.fares.is_some() => {
                    return Err(Refusal::invalid(field("km"), "fares need it"));
                }
                km => km.map_or(reached, |km| km.metres()),
            };
            let own_zone = stop
                .timezone
                .as_ref()
                .map(|name| time_zone(&field("timezone"), name));
            let details = train.stations.get(&stop.station);
            calls.push(Call {
                station: stop.station.clone(),
                arrives: arrives.0,
                departs: departs.0,
                boarding: stop.boarding && index + 1 < stops.len(),
                leaving: stop.leaving && index > 0,
                changing: details.is_none_or(|details| details.changing),
                change_seconds: details.and_then(|details| Some(details.change_seconds?.0)),
                metres,
                has_own_zone: own_zone.is_some(),
                zone: own_zone.transpose()?.unwrap_or_else(|| zone.clone()),
            });
        }
        let mark = |time: u32, earlier: &[Call]| {
            time * 256
                + earlier
                    .iter()
                    .rev()
                    .take_while(|call| call.departs == time)
                    .count() as u32
        };
        let leg = |to: usize| {
            let start = mark(calls[to - 1].departs, &calls[..to - 1]);
            Span(start, mark(calls[to].arrives, &calls[..to]))
        };
        let legs = (1..calls.len()).map(leg).collect();
        Ok(Self {
            digest: digest(&calls),
            calls,
            legs,
        })
    }

    pub fn span(&self, ride: Ride) -> Span {
        Span(self.legs[ride.from].0, self.legs[ride.to - 1].1)
    }

    pub(crate) fn legs_of(&self, span: Span) -> Legs {
        let from = self.legs.partition_point(|leg| leg.1 <= span.0);
        Legs::between(
            from,
            self.legs.partition_point(|leg| leg.0 < span.1).max(from),
        )
    }

    /// Every way to ride between two stations without passing either on the way, in order.
    pub(super) fn rides(&self, from: &str, to: &str) -> impl Iterator<Item = Ride> {
        let calls = || self.calls.iter().zip(0..);
        let boardings = calls().filter(move |(call, _)| call.boarding && *call.station == *from);
        let leavings = calls().filter(move |(call, _)| call.leaving && *call.station == *to);
        pair_stops(
            boardings.map(|(_, stop)| stop),
            leavings.map(|(_, stop)| stop),
        )
        .map(|(from, to)| Ride { from, to })
    }

    /// Whether an order could ask for this ride.
    pub(super) fn offers(&self, ride: Ride) -> bool {
        let [from, to] = [ride.from, ride.to].map(|stop| &self.calls[stop].station);
        from != to && self.rides(from, to).any(|offered| offered == ride)
    }

    /// Says why [`Self::rides`] has none.
    pub(super) fn no_ride(&self, from: &Station, to: &Station) -> Refusal {
        let first = self.calls.iter().position(|call| call.station == *from);
        let last = self.calls.iter().rposition(|call| call.station == *to);
        let boards = |calls: &[Call]| {
            calls
                .iter()
                .any(|call| call.station == *from && call.boarding)
        };
        let unknown = |field, station| {
            Refusal::invalid(
                field,
                format!("this train does not stop at {station}; spell it just as the journey does"),
            )
        };
        match (first, last) {
            (None, _) => unknown("from", from),
            (_, None) => unknown("to", to),
            _ if last <= first => {
                Refusal::invalid("to", format!("this train does not reach {to} after {from}"))
            }
            (_, Some(last)) if boards(&self.calls[..last]) => {
                Refusal::invalid("to", format!("nobody may leave at {to}"))
            }
            _ => Refusal::invalid("from", format!("nobody may board at {from}")),
        }
    }
}
