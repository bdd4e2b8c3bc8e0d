//! This process's waiters, in order of arrival for each name. Only the first of a line keeps a
//! timer and polls, so a thousand waiters cost what one does.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::Instant;

use crate::Error;
use crate::claim::Claim;

const DEPARTED_KEPT: usize = 4096;

#[derive(Clone)]
pub(crate) enum Signal {
    /// The lock is free or reserved for this waiter.
    Turn,
    /// The lock has been granted outright, over a connection that was opened at `connected_at`.
    #[cfg_attr(not(feature = "redis"), expect(dead_code))]
    Granted { token: u64, connected_at: Instant },
    /// Everybody ahead in this process has left.
    First,
    /// The backend has lost its queue.
    Rejoin,
    /// The first in line has had nothing but failures since then.
    Trouble(Instant, Arc<Error>),
}

#[derive(Default)]
pub(crate) struct Lines(Mutex<State>);

#[derive(Default)]
struct State {
    lines: HashMap<Arc<str>, BTreeSet<u64>>,
    waiters: HashMap<u64, UnboundedSender<Signal>>,
    /// Hand-overs that overtook the answer "busy". Waiters join a line only after that answer, which
    /// keeps this lock off the uncontended path.
    early: VecDeque<(u64, Signal)>,
    /// The latest claims that have waited and ended. A queue can still have them, if a withdrawal
    /// was lost or an older copy of the queue came back, and each would hold it up for a second.
    departed: BTreeMap<u64, Claim>,
}

impl State {
    fn send(&self, serial: u64, signal: Signal) {
        if let Some(waiter) = self.waiters.get(&serial) {
            waiter.send(signal).ok();
        }
    }

    fn first(&self, name: &str) -> Option<u64> {
        self.lines.get(name)?.first().copied()
    }
}

impl Lines {
    pub fn join(&self, claim: &Claim) -> Place<'_> {
        let (sender, signals) = unbounded_channel();
        let mut state = self.0.lock();
        state
            .lines
            .entry(claim.name.clone())
            .or_default()
            .insert(claim.serial);
        state.waiters.insert(claim.serial, sender);
        let early = state
            .early
            .iter()
            .position(|(serial, _)| *serial == claim.serial);
        if let Some((serial, signal)) = early.and_then(|index| state.early.remove(index)) {
            state.send(serial, signal);
        }
        Place {
            lines: self,
            name: claim.name.clone(),
            serial: claim.serial,
            signals,
        }
    }

    pub fn length(&self, name: &str) -> usize {
        self.0.lock().lines.get(name).map_or(0, BTreeSet::len)
    }

    pub fn wake_first(&self, name: &str) {
        let state = self.0.lock();
        if let Some(first) = state.first(name) {
            state.send(first, Signal::Turn);
        }
    }

    pub fn note_departure(&self, claim: &Claim) {
        let departed = &mut self.0.lock().departed;
        if departed.len() == DEPARTED_KEPT {
            departed.pop_first();
        }
        departed.insert(claim.serial, claim.clone());
    }

    #[cfg(feature = "redis")]
    pub fn wake(&self, serial: u64) {
        self.0.lock().send(serial, Signal::Turn);
    }

    /// Delivers a hand-over that the backend pushed. Returns its claim if that has ended, so that
    /// the lock can be released again.
    #[cfg(feature = "redis")]
    pub fn hand_over(&self, serial: u64, signal: Signal) -> Option<Claim> {
        const EARLY_KEPT: usize = 256;
        let mut state = self.0.lock();
        if state.waiters.contains_key(&serial) {
            state.send(serial, signal);
            return None;
        }
        if let Some(claim) = state.departed.get(&serial) {
            return Some(claim.clone());
        }
        state.early.truncate(EARLY_KEPT);
        state.early.push_front((serial, signal));
        None
    }
}

/// A place in line. Dropping it leaves the line.
pub(crate) struct Place<'a> {
    lines: &'a Lines,
    name: Arc<str>,
    serial: u64,
    signals: UnboundedReceiver<Signal>,
}

impl Place<'_> {
    pub fn is_first(&self) -> bool {
        self.lines.0.lock().first(&self.name) == Some(self.serial)
    }

    pub async fn signal(&mut self) -> Signal {
        self.signals
            .recv()
            .await
            .expect("the line keeps the sender until the place is dropped")
    }

    pub fn tell_those_behind(&self, signal: &Signal) {
        let state = self.lines.0.lock();
        for &serial in state.lines[&self.name].range(self.serial + 1..) {
            state.send(serial, signal.clone());
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let Self {
            lines,
            name,
            serial,
            ..
        } = &*self;
        let mut state = lines.0.lock();
        state.waiters.remove(serial);
        let Some(line) = state.lines.get_mut(name) else {
            return;
        };
        line.remove(serial);
        match line.first().copied() {
            None => drop(state.lines.remove(name)),
            Some(next) if next > *serial => state.send(next, Signal::First),
            Some(_) => {}
        }
    }
}
