//! One request to every node at once. It is decided by the first majority, so a frozen node delays
//! nobody.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::timeout;

use super::members::{majority, no_majority};
use crate::Error;
use crate::claim::{Claim, Reply, Request};
use crate::outbox::Pending;
use crate::redis::node::Node;

/// How long a decided ballot waits for a vote that would be useful to know.
const GRACE: Duration = Duration::from_millis(20);

pub(super) struct Ballot<'a> {
    nodes: &'a [Node],
    pending: Vec<Pending>,
    votes: Vec<Option<Reply>>,
}

impl<'a> Ballot<'a> {
    pub fn cast(nodes: &'a [Node], request: Request, claim: &Claim, floor: u64) -> Self {
        let pending = nodes
            .iter()
            .map(|node| node.lane.ask(request, claim, floor))
            .collect();
        Self {
            nodes,
            pending,
            votes: vec![None; nodes.len()],
        }
    }

    pub fn votes(&self) -> &[Option<Reply>] {
        &self.votes
    }

    /// Whether a majority granted the lock. An error if no majority could say.
    pub async fn election(&mut self) -> Result<bool, Error> {
        let (all, needed) = (self.nodes.len(), majority(self.nodes.len()));
        let granted = |ballot: &Self| ballot.count(|vote| matches!(vote, Reply::Granted { .. }));
        let busy = |ballot: &Self| ballot.count(|vote| matches!(vote, Reply::Busy { .. }));
        let answered = |ballot: &Self| granted(ballot) + busy(ballot) >= needed;
        self.until(|ballot| {
            granted(ballot) >= needed
                || answered(ballot)
                    && (busy(ballot) > all - needed || !ballot.expects_vote(|_| true))
        })
        .await;
        if answered(self) {
            Ok(granted(self) >= needed)
        } else {
            Err(self.failure())
        }
    }

    /// The outcome of a renewal or a release.
    pub async fn confirmation(&mut self) -> Reply {
        let (all, needed) = (self.nodes.len(), majority(self.nodes.len()));
        let done = |ballot: &Self| ballot.count(|vote| matches!(vote, Reply::Done)) >= needed;
        let lost =
            |ballot: &Self| ballot.count(|vote| matches!(vote, Reply::NotHeld)) > all - needed;
        self.until(|ballot| done(ballot) || lost(ballot)).await;
        match (done(self), lost(self)) {
            (true, _) => Reply::Done,
            (_, true) => Reply::NotHeld,
            _ => self.failure().into(),
        }
    }

    /// Waits a little for the `wanted` nodes. One that stays silent is not waited for again.
    pub async fn linger(&mut self, wanted: impl Fn(usize) -> bool) {
        let all_voted = |ballot: &Self| !ballot.expects_vote(&wanted);
        if !all_voted(self) && timeout(GRACE, self.until(all_voted)).await.is_err() {
            self.silent(&wanted)
                .for_each(|node| node.peer.suspect.store(true, Relaxed));
        }
    }

    fn silent(&self, wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = &Node> {
        let is_silent = move |&node: &usize| self.votes[node].is_none() && wanted(node);
        (0..self.nodes.len())
            .filter(is_silent)
            .map(|node| &self.nodes[node])
    }

    fn expects_vote(&self, wanted: impl Fn(usize) -> bool) -> bool {
        self.silent(wanted).any(|node| !node.is_suspect())
    }

    fn count(&self, matches: impl Fn(&Reply) -> bool) -> usize {
        self.votes
            .iter()
            .flatten()
            .filter(|vote| matches(vote))
            .count()
    }

    /// Collects votes until `decided` holds or all are in.
    async fn until(&mut self, decided: impl Fn(&Self) -> bool) {
        poll_fn(|context| {
            for (vote, pending) in self.votes.iter_mut().zip(&mut self.pending) {
                if vote.is_none()
                    && let Poll::Ready(reply) = pending.poll_unpin(context)
                {
                    *vote = Some(reply);
                }
            }
            let finished = self.votes.iter().all(Option::is_some) || decided(self);
            if finished {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }

    fn failure(&self) -> Error {
        let errors = self.votes.iter().filter_map(|vote| match vote {
            Some(Reply::Failed(error)) => Some(Error::clone(error)),
            _ => None,
        });
        no_majority(self.nodes.len(), errors.collect())
    }
}
