//! The running node: the gate, the queues, the turns at an inventory and the group commit, with the
//! background work that keeps them fresh.

mod breaker;
mod buy;
mod catalog;
mod catch_up;
mod clock;
mod commit;
pub mod events;
mod expiry;
mod gate;
mod housekeeping;
pub mod journeys;
mod lane;
mod metrics;
mod orders;
pub mod overview;
mod pulse;
mod refresh;
mod slot;
mod stations;
pub mod trains;
pub mod webhooks;

use std::sync::Arc;
use std::time::Duration;

pub use buy::OrderRequest;
pub use gate::{Limiter, Place, PlaceState};
pub use orders::Erasure;
use parking_lot::Mutex;
use rushgate_domain::Moment;
use rushgate_domain::keyring::{Keyring, Purpose};
use rushgate_lock::Locks;
pub use rushgate_store::Search;
pub use rushgate_store::webhooks::Replay;
use rushgate_store::{Result, Store};
use tokio::task::JoinSet;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How many purchases may be under way on this node. As many other commands may be, besides.
    pub queue_limit: usize,
    /// How many times a second one buyer may ask.
    pub buyer_rate: u32,
    /// How long events and finished deliveries are kept.
    pub event_retention: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            queue_limit: 4096,
            buyer_rate: 20,
            event_retention: Duration::from_secs(30 * 86_400),
        }
    }
}

pub struct Engine {
    store: Store,
    keyring: Keyring,
    settings: Settings,
    /// Tells this node from the others in reports and claims.
    node: i64,
    /// Starts every Redis key, so that several stores can share one Redis.
    prefix: String,
    clock: clock::Clock,
    slots: slot::Slots,
    catalog: catalog::Catalog,
    refresher: refresh::Refresher,
    lanes: lane::Lanes,
    gate: gate::Gate,
    /// A permit for each hold that is being ended.
    expiring: tokio::sync::Semaphore,
    vitals: pulse::Vitals,
    metrics: metrics::Metrics,
    runtime: tokio::runtime::Handle,
    tasks: Mutex<JoinSet<()>>,
}

impl Engine {
    /// Reads what a node needs before its first request, and starts the background work on the
    /// current runtime. Requests may come from another.
    pub async fn start(
        store: Store,
        keyring: Keyring,
        locks: Locks,
        settings: Settings,
    ) -> Result<Arc<Self>> {
        let prefix = format!(
            "rushgate:{}",
            hex::encode(&keyring.sign(Purpose::Store, &[])[..6])
        );
        let (lanes, turns) = lane::Lanes::new(&locks, settings.queue_limit);
        let engine = Arc::new(Self {
            gate: gate::Gate::new(locks.redis_link(), &prefix, settings.buyer_rate),
            node: rand::random(),
            expiring: tokio::sync::Semaphore::new(expiry::AT_ONCE),
            clock: clock::Clock::new(),
            slots: slot::Slots::default(),
            catalog: catalog::Catalog::default(),
            refresher: refresh::Refresher::default(),
            vitals: pulse::Vitals::default(),
            metrics: metrics::Metrics::new(),
            runtime: tokio::runtime::Handle::current(),
            tasks: Mutex::default(),
            store,
            keyring,
            settings,
            prefix,
            lanes,
        });
        let pulse = pulse::Pulser::start(engine.clone()).await?;
        let mut tasks = engine.tasks.lock();
        tasks.spawn(pulse.run());
        let granted = Arc::new(tokio::sync::Mutex::new(turns));
        // With a second committer, one decides while the other waits for the database.
        for _ in 0..if engine.store.is_embedded() { 1 } else { 2 } {
            tasks.spawn(commit::run(engine.clone(), granted.clone()));
        }
        tasks.spawn(refresh::run(engine.clone()));
        tasks.spawn(gate::run(engine.clone()));
        tasks.spawn(breaker::probe(engine.clone()));
        tasks.spawn(overview::report(engine.clone()));
        tasks.spawn(housekeeping::run(engine.clone()));
        tasks.spawn(webhooks::supervise(engine.clone()));
        drop(tasks);
        Ok(engine)
    }

    /// The time on the database's clock.
    pub fn now(&self) -> Moment {
        self.clock.now()
    }

    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Resolves if a background task ends, which only a bug can make it do. The node should then exit.
    pub async fn failure(&self) {
        std::future::poll_fn(|context| self.tasks.lock().poll_join_next(context)).await;
    }

    /// Gives back leases and tokens and stops. Call it once no request is waiting for an answer.
    pub async fn stop(&self) {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        let tidy_up = async {
            self.lanes.drained().await;
            tasks.shutdown().await;
            let leases = self
                .slots
                .all()
                .into_iter()
                .filter_map(|slot| slot.lane.lock().wake());
            futures_util::future::join_all(leases.map(|lease| lease.release())).await;
            self.gate.flush().await;
            self.store
                .session()
                .forget_nodes(self.node, Moment::default())
                .await
                .ok();
        };
        tokio::time::timeout(Duration::from_secs(3), tidy_up)
            .await
            .ok();
        drop(tasks);
        self.store.close().await;
    }
}
