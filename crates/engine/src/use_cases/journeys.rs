//! Searching for journeys, from memory.

use jiff::civil::Date;
use rushgate_domain::train::{Connection, ConnectionSearch, Ride, Schedule};
use rushgate_domain::values::Station;
use rushgate_domain::{Moment, Refusal};

use super::free_seats::SeatCounter;
use crate::engine::Engine;

pub struct JourneyQuery {
    pub from: Station,
    pub to: Station,
    /// The date of boarding, by the station's own calendar.
    pub date: Date,
    /// Asks for connections too, with at least this long to change.
    pub min_change_seconds: Option<u32>,
}

pub struct Journey {
    pub schedule: Schedule,
    pub ride: Ride,
    /// The free seats of each class, in the order of the train's layout.
    pub free: Vec<u64>,
}

/// Both lists are in the order of departure.
#[derive(Default)]
pub struct Journeys {
    pub direct: Vec<Journey>,
    pub connections: Vec<[Journey; 2]>,
    pub unknown_stations: Vec<Station>,
}

impl Journey {
    /// There is none if the run is cancelled.
    fn new(schedule: Schedule, ride: Ride, seats: &mut SeatCounter<'_>) -> Option<Self> {
        let free = seats.count(&schedule, ride)?;
        Some(Self {
            schedule,
            ride,
            free,
        })
    }

    pub fn departs_at(&self) -> Moment {
        self.schedule.departs_at(self.ride.from)
    }

    pub fn arrives_at(&self) -> Moment {
        self.schedule.arrives_at(self.ride.to)
    }
}

impl Engine {
    pub fn stations(&self, part: &str, limit: usize) -> Vec<(Station, usize)> {
        self.catalog.stations().matching(part, limit)
    }

    /// Cancelled runs are left out.
    pub async fn journeys(&self, query: &JourneyQuery) -> Result<Journeys, Refusal> {
        let began = self.clock.tick();
        if !self.catalog.is_fresh(began) {
            self.refresher.refresh_catalog().await?;
        }
        let given = [&query.from, &query.to];
        let named = given.map(|station| self.catalog.stations().named(station));
        let [Some(from), Some(to)] = &named else {
            let unknown = given
                .into_iter()
                .zip(named)
                .filter(|(_, named)| named.is_none());
            return Ok(Journeys {
                unknown_stations: unknown.map(|(station, _)| station.clone()).collect(),
                ..Journeys::default()
            });
        };
        let mut seats = SeatCounter::new(self, began);
        loop {
            let mut journeys = Journeys {
                direct: self.direct_journeys([from, to], query.date, &mut seats),
                ..Journeys::default()
            };
            if let Some(min_change_seconds) = query.min_change_seconds.filter(|_| from != to) {
                let search =
                    self.catalog
                        .stations()
                        .connections([from, to], query.date, min_change_seconds);
                journeys.connections = best_connections(&search, self.clock.at(began), &mut seats);
            }
            if seats.end_round().await? {
                return Ok(journeys);
            }
        }
    }

    fn direct_journeys(
        &self,
        [from, to]: [&Station; 2],
        date: Date,
        seats: &mut SeatCounter<'_>,
    ) -> Vec<Journey> {
        let rides = self.catalog.stations().rides(from, to);
        let mut found = Vec::with_capacity(rides.len());
        for (train, variant, ride) in rides {
            let schedules = train.boarding_on(variant, ride.from, date);
            found.extend(schedules.filter_map(|schedule| Journey::new(schedule, ride, seats)));
        }
        found.sort_unstable_by(|one, other| {
            let [ours, theirs] = [one, other].map(|it| (it.departs_at(), &it.schedule.train.code));
            ours.cmp(&theirs)
        });
        found
    }
}

/// The best of all connections, together with the best of those that can be booked now.
fn best_connections(
    search: &ConnectionSearch,
    now: Moment,
    seats: &mut SeatCounter<'_>,
) -> Vec<[Journey; 2]> {
    let can_be_booked = |schedule: &Schedule, ride: Ride, free: &[u64]| {
        free.iter().any(|free| *free > 0) && schedule.terms_from(ride.from).check_open(now).is_ok()
    };
    let mut could_book_all = true;
    let mut best = search.best(|schedule, ride| {
        let free = seats.count(schedule, ride);
        could_book_all &= free
            .as_ref()
            .is_none_or(|free| can_be_booked(schedule, ride, free));
        free.is_some()
    });
    if !could_book_all {
        let times = |[(first, first_ride), (second, second_ride)]: &Connection<'_>| {
            (
                first.departs_at(first_ride.from),
                second.arrives_at(second_ride.to),
            )
        };
        // Of two with the same times, the one that can be booked is kept.
        best.splice(
            ..0,
            search.best(|schedule, ride| {
                seats
                    .count(schedule, ride)
                    .is_some_and(|free| can_be_booked(schedule, ride, &free))
            }),
        );
        best.sort_by_key(times);
        best.dedup_by_key(|connection| times(connection));
    }
    let journeys = |connection: Connection<'_>| {
        let [first, second] =
            connection.map(|(schedule, ride)| Journey::new(schedule.clone(), ride, seats));
        Some([first?, second?])
    };
    best.into_iter().filter_map(journeys).collect()
}
