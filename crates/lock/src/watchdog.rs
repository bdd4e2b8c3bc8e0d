//! Renews leases from one task, which runs only while there are leases.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::claim::{RETRY, Reply};
use crate::client::Client;
use crate::hold::Hold;

const MAX_RENEWING: usize = 2048;
/// The task keeps the connections open, so it looks this often whether it is still needed.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Which watchdog looks after a new lock. No runtime's locks may depend on another runtime.
pub(crate) enum Watchdogs {
    /// One for the whole client, on the library's own thread.
    #[cfg(any(feature = "redis", feature = "sql"))]
    Shared(Arc<Watchdog>),
    /// One on each runtime that acquires. Locks in memory follow that runtime's clock, which a
    /// test may have paused.
    PerRuntime(Mutex<Vec<Arc<Watchdog>>>),
}

impl Watchdogs {
    pub fn current(&self) -> Arc<Watchdog> {
        match self {
            #[cfg(any(feature = "redis", feature = "sql"))]
            Self::Shared(watchdog) => watchdog.clone(),
            Self::PerRuntime(watchdogs) => {
                let runtime = Handle::current();
                let mut watchdogs = watchdogs.lock();
                if let Some(found) = watchdogs.iter().find(|it| it.runtime.id() == runtime.id()) {
                    return found.clone();
                }
                watchdogs.retain(|watchdog| Arc::strong_count(watchdog) > 1);
                let watchdog = Watchdog::on(runtime);
                watchdogs.push(watchdog.clone());
                watchdog
            }
        }
    }
}

pub(crate) struct Watchdog {
    runtime: Handle,
    state: Mutex<State>,
    wake: Notify,
}

#[derive(Default)]
struct State {
    /// Holds that the task has not seen yet, by serial. Most are released before it next looks, and
    /// so never pay for a place in the schedule.
    fresh: HashMap<u64, (Instant, Arc<Hold>), FxBuildHasher>,
    /// Whether there has been a new hold since the task last looked.
    busy: bool,
    /// When the task will next look, if it runs.
    alarm: Option<Instant>,
    /// The newest hold's time to its first renewal. If the task sleeps no longer than that, holds
    /// like it need not wake it.
    last_term: Duration,
    renew_all: bool,
}

impl Watchdog {
    pub fn on(runtime: Handle) -> Arc<Self> {
        Arc::new(Self {
            runtime,
            state: Mutex::default(),
            wake: Notify::new(),
        })
    }

    pub fn watch(self: &Arc<Self>, client: &Arc<Client>, hold: &Arc<Hold>, granted: Instant) {
        let due = hold.next_renewal(granted);
        let mut state = self.state.lock();
        state.fresh.insert(hold.claim.serial, (due, hold.clone()));
        state.busy = true;
        state.last_term = due - granted;
        if state.alarm.is_some_and(|alarm| alarm <= due) {
            return;
        }
        let was_running = state.alarm.replace(due).is_some();
        drop(state);
        if was_running {
            self.wake.notify_one();
        } else {
            self.runtime.spawn(self.clone().run(client.clone()));
        }
    }

    /// Lets go of a hold early. One that is already scheduled is dropped when it falls due.
    pub fn forget(&self, hold: &Hold) {
        self.state.lock().fresh.remove(&hold.claim.serial);
    }

    /// Renews every lock now, because a server may have lost them and renewing takes them back.
    #[cfg(feature = "redis")]
    pub fn renew_all(&self) {
        let mut state = self.state.lock();
        state.renew_all = state.alarm.is_some();
        self.wake.notify_one();
    }

    async fn run(self: Arc<Self>, client: Arc<Client>) {
        let mut schedule = BTreeMap::new();
        let mut renewing = FuturesUnordered::new();
        let mut swept = Instant::now();
        let mut all_asked_at = None;
        loop {
            let now = Instant::now();
            if now >= swept + LONGEST_SLEEP {
                schedule.retain(|_, hold: &mut Arc<Hold>| hold.is_guarded());
                swept = now;
            }
            let alarm = {
                let mut state = self.state.lock();
                let fresh = std::mem::take(&mut state.fresh).into_iter();
                schedule.extend(fresh.map(|(serial, (due, hold))| ((due, serial), hold)));
                if std::mem::take(&mut state.renew_all) {
                    all_asked_at = Some(now);
                    let later = schedule.split_off(&(now, 0)).into_iter();
                    schedule.extend(later.map(|((_, serial), hold)| ((now, serial), hold)));
                }
                while renewing.len() < MAX_RENEWING
                    && let Some(next) = schedule.first_entry().filter(|next| next.key().0 <= now)
                {
                    renewing.push(renew(&client, next.remove()));
                }
                if !std::mem::take(&mut state.busy) && schedule.is_empty() && renewing.is_empty() {
                    state.alarm = None;
                    return;
                }
                let next_due = schedule
                    .keys()
                    .next()
                    .map(|(due, _)| *due)
                    .filter(|due| *due > now);
                let latest = now + LONGEST_SLEEP.min(state.last_term);
                *state
                    .alarm
                    .insert(next_due.map_or(latest, |due| due.min(latest)))
            };
            tokio::select! {
                Some(outcome) = renewing.next() => {
                    if let Some(Attempted { hold, sent, next }) = outcome {
                        let due = all_asked_at.filter(|&asked| sent < asked).unwrap_or(next);
                        schedule.insert((due, hold.claim.serial), hold);
                    }
                }
                () = self.wake.notified() => {}
                () = sleep_until(alarm) => {}
            }
        }
    }
}

/// A renewal after which the lock is not known to be lost.
struct Attempted {
    hold: Arc<Hold>,
    sent: Instant,
    next: Instant,
}

async fn renew(client: &Client, hold: Arc<Hold>) -> Option<Attempted> {
    if !hold.is_guarded() || !hold.is_held() {
        return None;
    }
    let sent = Instant::now();
    match client.backend.ask(hold.renewal(), &hold.claim).await {
        // A renewal can take a lock back, perhaps after the release has passed.
        Reply::Done if !hold.is_guarded() => client.abandon(&hold.claim),
        Reply::Done => {
            hold.extend(sent);
            return Some(Attempted {
                next: hold.next_renewal(sent),
                hold,
                sent,
            });
        }
        Reply::Failed(error) => {
            tracing::debug!(lock = &*hold.claim.name, %error, "could not renew");
            return Some(Attempted {
                next: Instant::now() + RETRY,
                hold,
                sent,
            });
        }
        _ => hold.refuse(),
    }
    None
}
