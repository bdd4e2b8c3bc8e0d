//! Whether a master under Sentinel or in a Cluster may still grant and renew.
//!
//! A master that has been replaced goes on accepting writes until it hears of it. So a grant or a
//! renewal counts only with one of two proofs that there was no other master yet:
//!
//! - every replica has the write, so none of them has been promoted; or
//! - a majority of the voters (the Sentinels, or the masters of a Cluster) named this master a
//!   moment ago. A new master sits out a lease, and that moment, from when a majority names it.
//!
//! The first is the usual one. The second keeps locks alive while a replica is dead or slow.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// For how long after the voters were asked their answer counts.
pub(super) const VOTE_LIFETIME: Duration = Duration::from_secs(1);
/// The voters go on being asked for this long after their votes were last needed.
const DEMAND_LIFETIME: Duration = Duration::from_secs(30);
/// A replica that was too slow is not waited for again for this long.
const LAG_LIFETIME: Duration = Duration::from_secs(5);

/// How many replicas a master has, according to the voters.
#[derive(Clone, Copy, Default)]
pub(super) struct Replicas {
    pub all: usize,
    /// Those that are not known to have failed.
    pub working: usize,
    /// Masters of a Cluster that have no slots. Any of them may be this one's predecessor.
    pub deposed: usize,
}

#[derive(Default)]
pub(super) struct Replication(Mutex<State>);

#[derive(Default)]
struct State {
    replicas: Replicas,
    /// `WAIT` also counts replicas that the voters do not know of, which could stand in for one that
    /// has been promoted. So this is the most that the voters or the master have reported since a
    /// majority last named it.
    most_replicas: usize,
    /// How many replicas the master last said that it has.
    attached: usize,
    /// What the voters call the master. It changes at each failover.
    master_id: String,
    /// How many replicas answered the last `WAIT` that timed out, and when it was sent.
    lag: Option<(usize, Instant)>,
    /// When the voters were last asked and a majority named this master.
    elected_at: Option<Instant>,
    votes_needed_at: Option<Instant>,
}

impl Replication {
    pub fn update(&self, master_id: &str, replicas: Replicas, elected_at: Option<Instant>) {
        let mut state = self.0.lock();
        state.replicas = replicas;
        if elected_at.is_some() {
            state.elected_at = elected_at;
            state.most_replicas = state.attached;
            master_id.clone_into(&mut state.master_id);
        }
        state.most_replicas = state.most_replicas.max(replicas.all);
    }

    pub fn note_attached(&self, attached: usize) {
        let mut state = self.0.lock();
        state.attached = attached;
        state.most_replicas = state.most_replicas.max(attached);
    }

    /// How many replicas must have a write to prove that none has been promoted.
    pub fn replicas(&self) -> usize {
        self.0.lock().most_replicas
    }

    /// How many other servers could be this shard's master, if they did not follow this one.
    pub fn rivals(&self) -> usize {
        let state = self.0.lock();
        state.most_replicas + state.replicas.deposed
    }

    pub fn elected_as(&self) -> String {
        self.0.lock().master_id.clone()
    }

    /// How many replicas a write is to wait for.
    pub fn awaited(&self, now: Instant) -> usize {
        let state = self.0.lock();
        let unlisted = state.attached.saturating_sub(state.replicas.all);
        let working = state.replicas.working + unlisted;
        match state.lag {
            Some((answering, since)) if now < since + LAG_LIFETIME => answering.min(working),
            _ => working,
        }
    }

    pub fn note_lag(&self, answering: usize, sent: Instant) {
        self.0.lock().lag = Some((answering, sent));
    }

    /// Whether the voters' last answer covers a request that was sent at `sent`.
    pub fn is_elected(&self, sent: Instant) -> bool {
        let mut state = self.0.lock();
        state.votes_needed_at = Some(sent);
        state
            .elected_at
            .is_some_and(|elected_at| sent < elected_at + VOTE_LIFETIME)
    }

    pub fn needs_votes(&self) -> bool {
        self.0
            .lock()
            .votes_needed_at
            .is_some_and(|needed| needed.elapsed() < DEMAND_LIFETIME)
    }
}
