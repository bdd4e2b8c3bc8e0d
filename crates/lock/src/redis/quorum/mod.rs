//! Redlock: a lock is held on a majority of independent servers.

mod ballot;
mod members;
mod roll;
mod tokens;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::ballot::Ballot;
pub(super) use self::members::disagreement;
pub(super) use self::roll::Roll;
use self::tokens::{Proposer, settle};
use super::contended::Contended;
use super::keys;
use super::node::Node;
use crate::claim::{Claim, RETRY, Reply, Request, Wake};

pub(crate) struct Quorum {
    /// Sorted by address. Contenders take them in the order of [`Self::rank`], and the first that
    /// works is the gate: its queue decides whose turn it is.
    nodes: Vec<Node>,
    proposer: Mutex<Proposer>,
    /// Asking every node for these would only get in the way of the waiter whose turn it is.
    contended: Mutex<Contended>,
}

impl Quorum {
    pub async fn ask(&self, request: Request, claim: &Claim) -> Reply {
        match request {
            Request::Release => self.release(claim).await,
            Request::Renew { .. } => self.renew(request, claim).await,
            _ => self.take(request, claim).await,
        }
    }

    pub fn abandon(&self, claim: &Claim) {
        release(&self.nodes, claim);
    }

    pub(super) fn node_for(&self, key: &[u8]) -> &Node {
        &self.nodes[keys::slot(key) % self.nodes.len()]
    }

    pub async fn flush(&self) {
        join_all(self.nodes.iter().map(|node| node.lane.flush())).await;
    }

    async fn release(&self, claim: &Claim) -> Reply {
        let mut ballot = Ballot::cast(&self.nodes, Request::Release, claim, 0);
        let reply = ballot.confirmation().await;
        // The caller will not try again, so the nodes that failed are left to the background.
        if !matches!(reply, Reply::Failed(_)) {
            for (node, vote) in self.nodes.iter().zip(ballot.votes()) {
                if matches!(vote, Some(Reply::Failed(_))) {
                    node.lane.tell(Request::Release, claim);
                }
            }
        }
        reply
    }

    async fn renew(&self, request: Request, claim: &Claim) -> Reply {
        let mut ballot = Ballot::cast(&self.nodes, request, claim, 0);
        let reply = ballot.confirmation().await;
        if matches!(reply, Reply::Done) {
            // A holder with a bare majority would lose the lock with the next node that fails.
            ballot.linger(|_| true).await;
            for (node, vote) in self.nodes.iter().zip(ballot.votes()) {
                if matches!(vote, Some(Reply::NotHeld)) {
                    node.lane.tell(Request::Try, claim);
                }
            }
        }
        reply
    }

    async fn take(&self, request: Request, claim: &Claim) -> Reply {
        let gate = self
            .first(|node| !self.nodes[node].is_suspect())
            .unwrap_or(0);
        if request == Request::Join && self.contended.lock().has(&claim.name) {
            match self.nodes[gate].lane.ask(request, claim, 0).await {
                Reply::Busy {
                    retry_in,
                    wake,
                    kept_place,
                } => {
                    return Reply::Busy {
                        retry_in,
                        wake,
                        kept_place,
                    };
                }
                _ => self.contended.lock().forget(&claim.name),
            }
        }

        let proposal = self.proposer.lock().propose(Instant::now());
        let mut ballot = Ballot::cast(&self.nodes, Request::Try, claim, proposal);
        let won = match ballot.election().await {
            Ok(won) => won,
            Err(error) => {
                release(&self.nodes, claim);
                return error.into();
            }
        };
        if request == Request::Join || !won && request == Request::Return {
            ballot.linger(|node| node == gate || !won).await;
        }
        // The other nodes are free between two turns, which is no reason to pass the gate's queue.
        let is_busy = |vote: &Option<Reply>| matches!(vote, Some(Reply::Busy { .. }));
        if won && !(request == Request::Join && is_busy(&ballot.votes()[gate])) {
            return self.grant(claim, proposal, ballot.votes(), gate).await;
        }
        let blocker = self
            .first(|node| is_busy(&ballot.votes()[node]))
            .unwrap_or(gate);
        if request == Request::Try {
            // A caller that is refused often ends its process next, so this is waited for.
            let took_none = ballot.votes().iter().all(is_busy);
            if !took_none && matches!(self.release(claim).await, Reply::Failed(_)) {
                release(&self.nodes, claim);
            }
            return Reply::Busy {
                retry_in: RETRY,
                wake: Wake::Pushed,
                kept_place: true,
            };
        }
        self.contended.lock().aged().note(&claim.name);
        self.wait_at(blocker, claim, won, self.rank(blocker) > self.rank(gate))
            .await
    }

    /// A node's place in an order that is the same for all clients, whatever addresses they use.
    fn rank(&self, node: usize) -> (u64, usize) {
        (self.nodes[node].peer.rank.load(Relaxed), node)
    }

    fn first(&self, qualifies: impl Fn(usize) -> bool) -> Option<usize> {
        (0..self.nodes.len())
            .filter(|&node| qualifies(node))
            .min_by_key(|&node| self.rank(node))
    }

    /// Queues at the first node that refused, keeping only the nodes before it. Nobody then waits
    /// for a node while holding a later one, so contenders cannot block each other in a circle.
    async fn wait_at(&self, node: usize, claim: &Claim, yielded: bool, partial: bool) -> Reply {
        let later = (0..self.nodes.len()).filter(|&other| self.rank(other) > self.rank(node));
        release(later.map(|other| &self.nodes[other]), claim);
        let (retry_in, wake, kept_place) =
            match self.nodes[node].lane.ask(Request::Join, claim, 0).await {
                // The gate may hold a stray key, which must not keep a free majority idle for long.
                Reply::Busy { kept_place, .. } if yielded => (RETRY, Wake::Pushed, kept_place),
                Reply::Busy { retry_in, .. } if partial => (retry_in, Wake::Partial, true),
                Reply::Busy {
                    retry_in,
                    wake,
                    kept_place,
                } => (retry_in, wake, kept_place),
                Reply::Granted { .. } => (Duration::ZERO, Wake::Partial, true),
                _ => (RETRY, Wake::Partial, true),
            };
        Reply::Busy {
            retry_in,
            wake,
            kept_place,
        }
    }

    /// Settles the token. It counts once a majority has stored it while holding the lock.
    async fn grant(
        &self,
        claim: &Claim,
        proposal: u64,
        votes: &[Option<Reply>],
        gate: usize,
    ) -> Reply {
        let counters = votes.iter().filter_map(|vote| match vote {
            Some(Reply::Granted { token, .. }) => Some(*token),
            _ => None,
        });
        let token = settle(proposal, counters);
        if token != proposal {
            self.proposer.lock().observe(token, Instant::now());
            let store = Request::Renew {
                lease_ms: claim.lease_ms,
                token,
            };
            match Ballot::cast(&self.nodes, store, claim, token)
                .confirmation()
                .await
            {
                Reply::Done => {}
                failure => {
                    release(&self.nodes, claim);
                    return failure;
                }
            }
        }
        let kept_place = !matches!(
            votes[gate],
            Some(Reply::Granted {
                kept_place: false,
                ..
            })
        );
        Reply::Granted { token, kept_place }
    }
}

fn release<'a>(nodes: impl IntoIterator<Item = &'a Node>, claim: &Claim) {
    nodes
        .into_iter()
        .for_each(|node| node.lane.tell(Request::Release, claim));
}
