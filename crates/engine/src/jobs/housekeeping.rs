//! The small jobs that run on a timer.

use std::sync::Arc;
use std::time::Duration;

use rushgate_domain::Moment;
use rushgate_store::{Result, Store};
use tokio::time::sleep;

use super::supervisor::Job;
use crate::admission::{Guesses, PermitBroker, RedisGate};
use crate::cache::Cache;
use crate::clock::Clock;
use crate::commit::{CommandQueues, Leases};
use crate::health::DatabaseHealth;
use crate::redis::Redis;

/// Frees memory, however long the database takes.
pub(crate) struct MemorySweep {
    pub cache: Arc<Cache>,
    pub queues: Arc<CommandQueues>,
    pub guesses: Arc<Guesses>,
    pub permits: Arc<PermitBroker>,
    pub clock: Arc<Clock>,
}

impl Job for MemorySweep {
    const NAME: &str = "freeing memory";

    async fn step(&mut self) -> Result<()> {
        for _ in 0..4 {
            sleep(Duration::from_millis(500)).await;
            self.cache.evict(self.clock.tick());
            self.queues.sweep();
        }
        self.guesses.sweep(self.clock.now());
        self.permits.sweep();
        Ok(())
    }
}

/// Deletes the events and deliveries that have outlived their retention.
pub(crate) struct Pruning {
    pub store: Store,
    pub clock: Arc<Clock>,
    pub health: Arc<DatabaseHealth>,
    pub retention: Duration,
}

impl Job for Pruning {
    const NAME: &str = "pruning";

    async fn step(&mut self) -> Result<()> {
        const MAX_PAGES: usize = 50;
        sleep((self.retention / 5).clamp(Duration::from_secs(2), Duration::from_secs(60))).await;
        if self.health.check_writable().is_err() {
            return Ok(());
        }
        let now = self.clock.now();
        let cutoff = Moment::from_millis(now.millis() - self.retention.as_millis() as i64);
        let mut session = self.store.session();
        for _ in 0..MAX_PAGES {
            if !session.prune(cutoff).await? {
                break;
            }
        }
        session.forget_nodes(0, now.plus_seconds(-60)).await
    }
}

pub(crate) struct KeepAlive {
    pub store: Store,
}

impl Job for KeepAlive {
    const NAME: &str = "keeping connections open";

    async fn step(&mut self) -> Result<()> {
        sleep(Duration::from_secs(2)).await;
        self.store.keep_alive().await;
        Ok(())
    }
}

/// Finds out when Redis is back.
pub(crate) struct RedisProbe {
    pub redis: Arc<Redis>,
    pub leases: Arc<Leases>,
    pub gate: Arc<RedisGate>,
    pub node_id: i64,
}

impl Job for RedisProbe {
    const NAME: &str = "probing Redis";

    async fn step(&mut self) -> Result<()> {
        sleep(Duration::from_millis(250)).await;
        match self.redis.ensure_connected().await {
            Ok(()) => _ = tokio::join!(self.leases.probe(self.node_id), self.gate.probe()),
            Err(error @ rushgate_lock::Error::Invalid(_)) => {
                return Err(rushgate_store::Error::Setup(error.to_string()));
            }
            Err(error) => tracing::debug!(%error, "Redis is still away"),
        }
        Ok(())
    }
}
