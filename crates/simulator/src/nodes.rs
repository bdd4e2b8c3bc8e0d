//! A node: a real engine that can crash and start again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

use parking_lot::Mutex;
use rand::RngExt;
use rushgate_domain::Moment;
use rushgate_engine::{Engine, Host, Settings};
use tokio::sync::Notify;

use crate::network::Link;
use crate::scenario;
use crate::world::SharedWorld;

pub struct Node {
    pub number: usize,
    world: SharedWorld,
    pub wall_clock_offset_millis: Arc<AtomicI64>,
    running: Mutex<Option<Running>>,
    crashed: Notify,
}

struct Running {
    engine: Arc<Engine<Link>>,
    is_cut: Arc<AtomicBool>,
}

struct SimulatedHost {
    world: SharedWorld,
    wall_clock_offset_millis: Arc<AtomicI64>,
}

impl Host for SimulatedHost {
    fn random(&self) -> i64 {
        self.world.lock().random.random()
    }

    fn wall_clock(&self) -> Moment {
        Moment::from_millis(
            self.world.lock().true_time().millis() + self.wall_clock_offset_millis.load(Relaxed),
        )
    }
}

impl Node {
    pub fn new(number: usize, world: SharedWorld) -> Self {
        Self {
            number,
            world,
            wall_clock_offset_millis: Arc::default(),
            running: Mutex::default(),
            crashed: Notify::new(),
        }
    }

    /// Like a supervisor, this keeps trying until the node has started.
    pub async fn start(&self) {
        loop {
            let link = Link {
                world: self.world.clone(),
                node: self.number,
                is_cut: Arc::default(),
            };
            let host = SimulatedHost {
                world: self.world.clone(),
                wall_clock_offset_millis: self.wall_clock_offset_millis.clone(),
            };
            let is_cut = link.is_cut.clone();
            let started = Engine::start_selling(
                link,
                scenario::keyring(),
                Arc::new(host),
                Settings::default(),
            )
            .await;
            if let Ok(engine) = started {
                *self.running.lock() = Some(Running {
                    engine: Arc::new(engine),
                    is_cut,
                });
                let mut world = self.world.lock();
                // A node that starts during a jump has no earlier time to compare with.
                let is_off = self.engine().is_some_and(|engine| {
                    (engine.now().millis() - world.true_time().millis()).abs() > 10
                });
                world.history.may_have_followed_a_jump |= is_off;
                return;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Says whether it was running.
    pub fn crash(&self) -> bool {
        let Some(running) = self.running.lock().take() else {
            return false;
        };
        running.is_cut.store(true, Relaxed);
        self.crashed.notify_waiters();
        true
    }

    pub fn engine(&self) -> Option<Arc<Engine<Link>>> {
        self.running
            .lock()
            .as_ref()
            .map(|running| running.engine.clone())
    }

    /// The switch that cuts it off from the database, until its next crash.
    pub fn link_switch(&self) -> Option<Arc<AtomicBool>> {
        self.running
            .lock()
            .as_ref()
            .map(|running| running.is_cut.clone())
    }

    /// Waits for the answer to a request. There is none if the node crashes first.
    pub async fn answer<T>(&self, request: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.crashed.notified() => None,
            answer = request => Some(answer),
        }
    }
}
