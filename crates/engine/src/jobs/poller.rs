//! Four times a second, a node asks the database for its time and for what has changed. Other jobs
//! act on the answer, so an idle inventory costs nothing.

use std::sync::Arc;
use std::time::Duration;

use rushgate_store::{DatabaseSession, Poll, Result};

use tokio::time::{Interval, MissedTickBehavior};

use super::latest::{self, Latest, Publisher};
use super::supervisor::Job;
use crate::clock::{Clock, Host, Tick};
use crate::health::DatabaseHealth;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub poll: Poll,
    /// When the poll was sent.
    pub began: Tick,
}

pub(crate) type Samples = Latest<Sample>;

pub(crate) struct Poller {
    session: Box<dyn DatabaseSession>,
    clock: Arc<Clock>,
    host: Arc<dyn Host>,
    health: Arc<DatabaseHealth>,
    ticks: Interval,
    subscribers: Vec<Publisher<Sample>>,
}

impl Poller {
    pub fn new(
        session: Box<dyn DatabaseSession>,
        clock: Arc<Clock>,
        host: Arc<dyn Host>,
        health: Arc<DatabaseHealth>,
    ) -> Self {
        let mut ticks = tokio::time::interval(POLL_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            session,
            clock,
            host,
            health,
            ticks,
            subscribers: Vec::new(),
        }
    }

    async fn poll(&mut self) -> Result<Poll> {
        let mut poll = self.session.poll();
        if let Ok(outcome) = tokio::time::timeout(POLL_INTERVAL, &mut poll).await {
            return outcome;
        }
        self.health.lose_contact();
        poll.await
    }

    pub fn subscribe(&mut self) -> Samples {
        let (sender, receiver) = latest::channel();
        self.subscribers.push(sender);
        receiver
    }
}

impl Job for Poller {
    const NAME: &str = "polling";

    async fn step(&mut self) -> Result<()> {
        self.ticks.tick().await;
        let mut began = self.clock.tick();
        let mut outcome = self.poll().await;
        // One lost connection is not an outage.
        if outcome.is_err() {
            self.health.lose_contact();
            began = self.clock.tick();
            outcome = self.session.poll().await;
        }
        let poll = outcome.inspect_err(|error| self.health.reads.trip(error))?;
        self.clock
            .sample(poll.now, began, self.clock.tick(), self.host.wall_clock());
        self.health.regain_contact();
        for subscriber in &self.subscribers {
            subscriber.publish(Sample { poll, began });
        }
        Ok(())
    }
}
