//! Counting the free seats of runs for a search, from memory.

use std::collections::BTreeMap;

use rushgate_domain::Refusal;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::name::InventoryName;
use rushgate_domain::train::{Ride, Schedule};

use crate::cache::CacheEntry;
use crate::clock::Tick;
use crate::engine::Engine;

/// A search counts with this as often as it takes: until a round has met no run that must be read first.
pub(super) struct SeatCounter<'a> {
    engine: &'a Engine,
    began: Tick,
    stale: BTreeMap<InventoryId, CacheEntry>,
    /// The runs that have been read for this search.
    refreshed: BTreeMap<InventoryId, CacheEntry>,
    /// Whether a train has been edited during this round, so that its seats are those of another timetable.
    met_edit: bool,
}

impl<'a> SeatCounter<'a> {
    pub fn new(engine: &'a Engine, began: Tick) -> Self {
        Self {
            engine,
            began,
            stale: BTreeMap::new(),
            refreshed: BTreeMap::new(),
            met_edit: false,
        }
    }

    /// The free seats of each class, in the order of the train's layout. There are none if the run is cancelled.
    pub fn count(&mut self, schedule: &Schedule, ride: Ride) -> Option<Vec<u64>> {
        let cache = &self.engine.cache;
        let classes = schedule.train.layout.classes.iter();
        let name = InventoryName::Run(schedule.train.code.clone(), schedule.date);
        if cache.is_untouched(self.engine.keyring.inventory(&name), self.began) {
            return Some(classes.map(|class| class.seats.len() as u64).collect());
        }
        let entry = cache.entry(&name, self.began);
        if !cache.is_fresh(&entry, self.began) && !self.refreshed.contains_key(&entry.id) {
            self.stale.insert(entry.id, entry.clone());
        }
        let inventory = cache.view(&entry);
        let run = inventory.run().expect("it has the name of a run");
        if !run.uses_train(Some(&schedule.train)) {
            self.met_edit = true;
            return None;
        }
        let free = classes.map(|class| run.seating.map.free(class.seats.clone(), ride.legs()));
        (!run.seating.cancelled).then(|| free.collect())
    }

    /// Says whether this round's counts were good. If not, it prepares for another round.
    pub async fn end_round(&mut self) -> Result<bool, Refusal> {
        if self.stale.is_empty() {
            return Ok(!std::mem::take(&mut self.met_edit));
        }
        let reads = self
            .stale
            .values()
            .map(|entry| self.engine.refresher.refresh(entry));
        futures_util::future::try_join_all(reads).await?;
        self.refreshed.append(&mut self.stale);
        self.met_edit = false;
        Ok(false)
    }
}
