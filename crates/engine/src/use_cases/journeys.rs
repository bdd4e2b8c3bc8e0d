//! Searching for journeys, from memory.

use jiff::ToSpan;
use jiff::civil::Date;
use rushgate_domain::Refusal;
use rushgate_domain::name::InventoryName;
use rushgate_domain::train::{Ride, Schedule};
use rushgate_domain::values::Station;

use crate::cache::CacheEntry;
use crate::engine::Engine;

pub struct Journey {
    pub schedule: Schedule,
    pub ride: Ride,
    /// The free seats of each class, in the order of the train's layout.
    pub free: Vec<u64>,
}

pub struct Journeys {
    /// The two stations, as the trains spell them.
    pub between: [Station; 2],
    /// In the order of their departure.
    pub found: Vec<Journey>,
    pub unknown_stations: Vec<Station>,
}

impl Engine {
    pub fn stations(&self, part: &str, limit: usize) -> Vec<(Station, usize)> {
        self.catalog.stations().matching(part, limit)
    }

    /// The journeys that board on `date`, by the station's own calendar. Cancelled runs are left out.
    pub async fn journeys(
        &self,
        from: &Station,
        to: &Station,
        date: Date,
    ) -> Result<Journeys, Refusal> {
        loop {
            if let Some(journeys) = self.journeys_unless_edited(from, to, date).await? {
                return Ok(journeys);
            }
        }
    }

    /// Gives up if a train is edited meanwhile, since its seats would be those of another timetable.
    async fn journeys_unless_edited(
        &self,
        from: &Station,
        to: &Station,
        date: Date,
    ) -> Result<Option<Journeys>, Refusal> {
        let now = self.clock.tick();
        if !self.catalog.is_fresh(now) {
            self.refresher.refresh_catalog().await?;
        }
        let named = [from, to].map(|station| self.catalog.stations().named(station));
        let [Some(from), Some(to)] = &named else {
            let unknown = [from, to]
                .into_iter()
                .zip(named)
                .filter(|(_, named)| named.is_none());
            return Ok(Some(Journeys {
                between: [from.clone(), to.clone()],
                found: Vec::new(),
                unknown_stations: unknown.map(|(station, _)| station.clone()).collect(),
            }));
        };
        let rides = self.catalog.stations().rides(from, to);
        let mut candidates: Vec<(Schedule, Ride, Option<CacheEntry>)> = Vec::new();
        for (train, variant, ride) in rides {
            let days = train.timetables[variant].calls[ride.from].days_after_service_date();
            let dates = days.filter_map(|days| date.checked_sub(days.days()).ok());
            let schedules = dates.filter_map(|date| train.variant_on(variant, date));
            for schedule in schedules.filter(|it| it.boarding_date(ride.from) == date) {
                let name = InventoryName::Run(train.code.clone(), schedule.date);
                let has_sold = !self.cache.is_untouched(self.keyring.inventory(&name), now);
                candidates.push((
                    schedule,
                    ride,
                    has_sold.then(|| self.cache.entry(&name, now)),
                ));
            }
        }
        let entries = candidates.iter().filter_map(|(_, _, entry)| entry.as_ref());
        let stale: Vec<_> = entries
            .filter(|entry| !self.cache.is_fresh(entry, now))
            .map(|entry| self.refresher.refresh(entry))
            .collect();
        futures_util::future::try_join_all(stale).await?;
        let mut found = Vec::with_capacity(candidates.len());
        for (schedule, ride, entry) in candidates {
            let classes = schedule.train.layout.classes.iter();
            let inventory = entry.as_ref().map(|entry| self.cache.view(entry));
            let free = match inventory.as_ref().and_then(|inventory| inventory.run()) {
                None => classes.map(|class| class.seats.len() as u64).collect(),
                Some(run) if !run.uses_train(Some(&schedule.train)) => return Ok(None),
                Some(run) if run.seating.cancelled => continue,
                Some(run) => classes
                    .map(|class| run.seating.map.free(class.seats.clone(), ride.legs()))
                    .collect(),
            };
            found.push(Journey {
                schedule,
                ride,
                free,
            });
        }
        found.sort_unstable_by(|one, other| {
            let [ours, theirs] = [one, other].map(|it| {
                (
                    it.schedule.departs_at(it.ride.from),
                    &it.schedule.train.code,
                )
            });
            ours.cmp(&theirs)
        });
        let between = [from.clone(), to.clone()];
        Ok(Some(Journeys {
            between,
            found,
            unknown_stations: Vec::new(),
        }))
    }
}
