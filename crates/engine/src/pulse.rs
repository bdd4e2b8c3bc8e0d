//! The pulse: four times a second a node samples the database's clock, follows the journal, and ends
//! overdue holds. An idle inventory costs it nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rushgate_domain::{Code, Refusal};
use rushgate_store::feed::{Cursor, Mark};
use rushgate_store::{Result, Session};
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;

use crate::Engine;
use crate::breaker::Breaker;

const PERIOD: Duration = Duration::from_millis(250);

/// What the last pulse found, for the rest of the node.
pub(crate) struct Vitals {
    pub database: Breaker,
    /// The end of the feed, and the number of webhooks.
    pub feed: watch::Sender<(Mark, u64)>,
}

impl Default for Vitals {
    fn default() -> Self {
        Self {
            database: Breaker::new("the database"),
            feed: watch::Sender::default(),
        }
    }
}

impl Engine {
    /// Refuses at once while the database is known to be away.
    pub fn check_database(&self) -> Result<(), Refusal> {
        self.vitals
            .database
            .is_up()
            .then_some(())
            .ok_or_else(database_away)
    }

    pub(crate) fn session(&self) -> Result<Session, Refusal> {
        self.check_database().map(|()| self.store.session())
    }
}

pub(crate) fn database_away() -> Refusal {
    Code::Unavailable.because("the database is unavailable; nothing was changed")
}

pub(crate) struct Pulser {
    engine: Arc<Engine>,
    session: Session,
    /// How far the journal has been followed.
    mark: Option<Mark>,
}

impl Pulser {
    pub async fn start(engine: Arc<Engine>) -> Result<Self> {
        let mut pulser = Self {
            session: engine.store.reserved_session(),
            engine,
            mark: None,
        };
        pulser.beat().await?;
        Ok(pulser)
    }

    pub async fn run(mut self) {
        let mut ticks = tokio::time::interval(PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Err(error) = self.beat().await {
                tracing::debug!(%error, "a pulse failed");
            }
        }
    }

    async fn beat(&mut self) -> Result<()> {
        let engine = self.engine.clone();
        let began = engine.clock.tick();
        // One lost connection is not an outage.
        let pulse = match self.session.pulse().await {
            Ok(pulse) => pulse,
            Err(_) => self
                .session
                .pulse()
                .await
                .inspect_err(|error| engine.vitals.database.trip(error))?,
        };
        engine.clock.sample(pulse.now, began, engine.clock.tick());
        engine.vitals.database.reset();
        if Some(pulse.catalog) != engine.catalog.stamp() {
            engine.catalog.sync(&mut self.session).await?;
        }
        crate::expiry::on_pulse(&engine, &mut self.session, &pulse).await?;
        let end = if pulse.awaits_sequencing {
            self.session.sequence().await?
        } else {
            pulse.feed
        };
        self.follow(end).await?;
        engine.slots.followed.store(began, Relaxed);
        engine
            .vitals
            .feed
            .send_if_modified(|old| std::mem::replace(old, (end, pulse.webhooks)) != *old);
        Ok(())
    }

    /// Tells the slots which versions exist, up to the journal's row at `end`.
    async fn follow(&mut self, end: Mark) -> Result<()> {
        let engine = &self.engine;
        while self.mark != Some(end) {
            let rows = match self.mark.filter(|mark| mark.place < end.place) {
                Some(mark) => self.session.journal(Cursor::after(mark), 5000).await?,
                None => None,
            };
            let Some(rows) = rows.filter(|rows| !rows.is_empty()) else {
                // This is the start, or the database was restored.
                engine
                    .slots
                    .distrust(self.session.inventory_ids().await?, engine.clock.tick());
                self.mark = Some(end);
                break;
            };
            for row in rows.iter().take_while(|row| row.mark.place <= end.place) {
                engine
                    .slots
                    .announce(row.items.iter().map(|item| (item.inventory, item.version)));
                self.mark = Some(row.mark);
            }
            if rows[0].mark.place > end.place {
                self.mark = None;
            }
        }
        Ok(())
    }
}
