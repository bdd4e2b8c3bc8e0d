//! Fitting the orders of a run to a changed timetable.

use std::collections::BTreeSet;

use super::{Ride, Schedule};
use crate::order::Order;
use crate::trip::{SeatTicket, Trip};

/// One end of a sold trip. At one mark, arrivals come before departures.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TripEnd {
    old_mark: u32,
    is_departure: bool,
    new_stop: usize,
}

/// Finds the rides that the orders of one run would have on a schedule. An edit is checked with this, and the
/// run later moves its orders with it.
#[derive(Clone)]
pub struct Fitting {
    pub schedule: Schedule,
    pub may_retime: bool,
    /// The new stops are in the same order as the old marks. So two trips that did not overlap still do not.
    ends: BTreeSet<TripEnd>,
    /// Whether any order so far would get new times.
    pub retimes: bool,
}

impl Schedule {
    /// The ride that a sold trip has on this schedule, at whatever times.
    pub(crate) fn ride_for(&self, trip: &Trip) -> Option<Ride> {
        self.ride_of(trip)
            .or_else(|| self.retimed_ride((&trip.from, &trip.to), trip.departs.at, trip.lap))
    }
}

impl Fitting {
    pub fn new(schedule: Schedule, may_retime: bool) -> Self {
        Self {
            schedule,
            may_retime,
            ends: BTreeSet::new(),
            retimes: false,
        }
    }

    /// Takes in an order, or says why its tickets would not be good.
    pub fn add(&mut self, order: &Order) -> Result<(), String> {
        let Some(trip) = order
            .trip
            .as_ref()
            .filter(|_| order.current.status.is_live())
        else {
            return Ok(());
        };
        let Trip { from, to, .. } = &**trip;
        let Some(ride) = self.schedule.ride_for(trip) else {
            return Err(format!("it would no longer go from {from} to {to}"));
        };
        self.check_seats(order, trip)?;
        if !self.schedule.times(ride).are_same_instants(trip.times()) {
            if !self.may_retime {
                return Err(format!(
                    "{from} to {to} would change its times, which takes `retime`"
                ));
            }
            self.retimes = true;
        }
        for (old_mark, is_departure, new_stop) in [
            (trip.span.0, true, ride.from),
            (trip.span.1, false, ride.to),
        ] {
            let end = TripEnd {
                old_mark,
                is_departure,
                new_stop,
            };
            if self.ends.insert(end) && !self.ends.iter().is_sorted_by_key(|end| end.new_stop) {
                return Err(format!(
                    "{from} and {to} would change their order among the stations of other tickets"
                ));
            }
        }
        Ok(())
    }

    fn check_seats(&self, order: &Order, trip: &Trip) -> Result<(), String> {
        let layout = &self.schedule.train.layout;
        let class = layout.class(&trip.class).ok();
        let is_kept = |ticket: &&SeatTicket| {
            class.is_some_and(|class| layout.index_in(class, ticket.seat).is_some())
        };
        match order.current.kept_tickets().find(|ticket| !is_kept(ticket)) {
            Some(lost) => Err(format!(
                "{} would no longer be in class {}",
                lost.seat, trip.class
            )),
            None => Ok(()),
        }
    }
}
