//! Four times a second, a node asks the database for its time and for what has changed. Other jobs
//! act on the answer, so an idle inventory costs nothing.

use std::sync::Arc;
use std::time::Duration;

use rushgate_store::{DatabaseSession, Poll, Result};
use tokio::sync::watch;
use tokio::time::{Interval, MissedTickBehavior};

use super::supervisor::Job;
use crate::clock::{Clock, Host, Tick};
use crate::health::DatabaseHealth;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub poll: Poll,
    /// When the poll was sent.
    pub began: Tick,
}

/// The polls, for one job. One that falls behind skips to the latest.
pub(crate) struct Samples(watch::Receiver<Option<Sample>>);

impl Samples {
    pub(super) async fn next(&mut self) -> Sample {
        if self.0.changed().await.is_err() {
            // The node is stopping.
            return std::future::pending().await;
        }
        self.0.borrow_and_update().expect("only samples are sent")
    }
}

pub(crate) struct Poller {
    session: Box<dyn DatabaseSession>,
    clock: Arc<Clock>,
    host: Arc<dyn Host>,
    health: Arc<DatabaseHealth>,
    ticks: Interval,
    /// A channel for each, because tokio wakes the receivers of one channel in a random order, and
    /// the simulator needs the same order every time.
    subscribers: Vec<watch::Sender<Option<Sample>>>,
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
        let (sender, receiver) = watch::channel(None);
        self.subscribers.push(sender);
        Samples(receiver)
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
            subscriber.send_replace(Some(Sample { poll, began }));
        }
        Ok(())
    }
}
