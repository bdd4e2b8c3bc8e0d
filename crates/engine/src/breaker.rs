//! Going on without Redis. After one failure nobody waits for it again; a probe finds out when it is back.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Engine;

pub(crate) struct Breaker {
    what: &'static str,
    tripped: AtomicBool,
    since: Mutex<Instant>,
}

impl Breaker {
    pub fn new(what: &'static str) -> Self {
        Self {
            what,
            tripped: AtomicBool::new(false),
            since: Mutex::new(Instant::now()),
        }
    }

    pub fn is_up(&self) -> bool {
        !self.tripped.load(Relaxed)
    }

    pub fn has_just_tripped(&self) -> bool {
        !self.is_up() && self.since.lock().elapsed() < Duration::from_millis(1200)
    }

    pub fn trip(&self, cause: &dyn Display) {
        if !self.tripped.swap(true, Relaxed) {
            *self.since.lock() = Instant::now();
            tracing::warn!(%cause, "lost {}", self.what);
        }
    }

    pub fn reset(&self) {
        if self.tripped.swap(false, Relaxed) {
            tracing::info!("regained {}", self.what);
        }
    }
}

pub(crate) async fn probe(engine: Arc<Engine>) {
    let name = format!("{}:probe:{:x}", engine.prefix, engine.node);
    loop {
        tokio::time::sleep(Duration::from_millis(250)).await;
        tokio::join!(engine.lanes.probe(&name), engine.gate.probe());
    }
}
