//! Calls that travel together. Most need one round trip. Those that a short cut leaves, or whose
//! script the server lacks, go again as a sequel.

use std::collections::VecDeque;

use redis::{ServerError, Value};
use tokio::time::Instant;

use super::contended::Contended;
use super::node::{Peer, Role};
use super::plan::plan;
use super::quorum::disagreement;
use super::run::{Kind, Run};
use super::session::{Session, Source};
use super::wire::Wire;
use crate::Error;
use crate::claim::{Reply, Request};
use crate::outbox::Call;

pub(super) struct Batch {
    pub calls: Vec<Call>,
    pub sent: Instant,
    replies: Vec<Reply>,
    unsent: Vec<Run>,
    unanswered: VecDeque<Command>,
    /// How many replicas are known to have everything that the batch has written.
    replicated_to: usize,
}

/// Something that was sent, and will have an answer.
enum Command {
    Recheck(Source),
    Run(Run),
    Wait { replicas: usize },
}

impl Batch {
    pub fn new(calls: Vec<Call>, peer: &Peer, session: &Session, contended: &Contended) -> Self {
        let now = Instant::now();
        let needs_queue = |call: &Call| {
            session.sit_out_left(&call.claim, now).is_some() && call.request.acquires()
        };
        Self {
            unsent: plan(&calls, peer.is_clustered(), contended, needs_queue),
            replies: vec![Reply::NotHeld; calls.len()],
            calls,
            sent: now,
            unanswered: VecDeque::new(),
            replicated_to: 0,
        }
    }

    pub fn send(&mut self, wire: &mut Wire, peer: &Peer, session: &mut Session) {
        self.sent = Instant::now();
        for &source in session.due_rechecks(self.sent) {
            wire.queue(&source.command());
            self.unanswered.push_back(Command::Recheck(source));
        }
        for run in self.unsent.drain(..) {
            wire.queue(&run.command(&self.calls, peer, session));
            self.unanswered.push_back(Command::Run(run));
        }
        self.replicated_to = 0;
        let options = &peer.context.options;
        if matches!(peer.role, Role::Master { .. })
            && options.wait_for_replicas
            && self
                .calls
                .iter()
                .any(|call| call.request != Request::Release)
            && let replicas @ 1.. = peer.replication.awaited(self.sent)
        {
            // Shorter than the timeout, so that a slow replica is not taken for a dead master.
            let limit = options.timeout * 2 / 5;
            wire.queue(
                redis::cmd("WAIT")
                    .arg(replicas)
                    .arg(limit.as_millis() as u64),
            );
            self.unanswered.push_back(Command::Wait { replicas });
        }
    }

    /// Takes in the next answer. An error means that the socket is of no more use.
    pub fn receive(
        &mut self,
        answer: Value,
        peer: &Peer,
        session: &mut Session,
        contended: &mut Contended,
    ) -> Result<(), Error> {
        let run = match self
            .unanswered
            .pop_front()
            .expect("an answered batch has been removed")
        {
            Command::Recheck(source) => return session.recheck(peer, source, answer),
            Command::Wait { replicas } => return self.receive_wait(answer, replicas, peer),
            Command::Run(run) => run,
        };
        let left = match answer {
            Value::ServerError(error) if error.code() == "NOSCRIPT" && !run.with_source => {
                self.follow_with(Run {
                    with_source: true,
                    ..run
                });
                return Ok(());
            }
            // A name that pointed at a master may point at its successor by now.
            Value::ServerError(error) if is_read_only(&error) => {
                return Err(peer.server.failure(error));
            }
            Value::ServerError(error) => Err(refusal(&error, peer)),
            answer => run
                .read(&answer, &self.calls, &mut self.replies, peer, session)
                .ok_or_else(|| peer.server.failure(format!("unexpected answer {answer:?}"))),
        };
        match left.map_err(Reply::from) {
            Ok(left) => {
                left.iter()
                    .for_each(|&index| contended.note(&self.calls[index].claim.name));
                self.follow_with(Run::new(Kind::Queue, run.slot, left));
            }
            Err(failure) => run
                .calls
                .iter()
                .for_each(|&index| self.replies[index] = failure.clone()),
        }
        Ok(())
    }

    fn receive_wait(&mut self, answer: Value, awaited: usize, peer: &Peer) -> Result<(), Error> {
        let Value::Int(replicas) = answer else {
            return Err(peer.server.failure(format!("WAIT answered {answer:?}")));
        };
        self.replicated_to = replicas as usize;
        if self.replicated_to < awaited {
            peer.replication.note_lag(self.replicated_to, self.sent);
        }
        Ok(())
    }

    fn follow_with(&mut self, mut run: Run) {
        // The release of a cancelled call may have gone out in the meantime.
        run.calls.retain(|&index| !self.calls[index].is_stale());
        match self
            .unsent
            .iter_mut()
            .find(|other| (other.kind, other.slot) == (run.kind, run.slot))
        {
            // One run keeps the calls in their order of arrival.
            Some(other) => {
                other.calls.append(&mut run.calls);
                other.calls.sort_unstable();
                other.with_source |= run.with_source;
            }
            None => self.unsent.extend((!run.calls.is_empty()).then_some(run)),
        }
    }

    /// Turns into failures the grants and renewals that the server was not fit to make.
    pub fn withhold_unsafe_replies(&mut self, peer: &Peer, session: &Session) {
        if let Some(error) = &session.eviction {
            self.withhold(error.clone(), Request::acquires);
        }
        if matches!(peer.role, Role::Master { .. })
            && self
                .calls
                .iter()
                .any(|call| call.request != Request::Release)
            && let Err(error) = peer.check_still_master(self.replicated_to, self.sent)
        {
            self.withhold(error, |request| request != Request::Release);
        }
    }

    fn withhold(&mut self, error: Error, applies: impl Fn(Request) -> bool) {
        let failure = Reply::from(error);
        for (call, reply) in self.calls.iter().zip(&mut self.replies) {
            if applies(call.request) && matches!(reply, Reply::Granted { .. } | Reply::Done) {
                *reply = failure.clone();
            }
        }
    }

    pub fn is_answered(&self) -> bool {
        self.unanswered.is_empty()
    }

    pub fn has_sequel(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn has_granted(&self) -> bool {
        self.replies
            .iter()
            .any(|reply| matches!(reply, Reply::Granted { .. }))
    }

    /// Whether the server is fit to grant locks, if the replies tell.
    pub fn verdict(&self) -> Option<bool> {
        let any = |test: fn(&Reply) -> bool| self.replies.iter().any(test);
        if any(|reply| matches!(reply, Reply::Failed(_))) {
            return Some(false);
        }
        any(|reply| matches!(reply, Reply::Granted { .. } | Reply::Busy { .. })).then_some(true)
    }

    pub fn into_replies(self) -> impl Iterator<Item = (Call, Reply)> {
        self.calls.into_iter().zip(self.replies)
    }
}

/// Redis 6.2 wraps the error of a command in a script, so there its code is inside the text.
fn is_read_only(error: &ServerError) -> bool {
    error.code() == "READONLY"
        || error
            .details()
            .is_some_and(|text| text.contains("-READONLY"))
}

fn refusal(error: &ServerError, peer: &Peer) -> Error {
    match error.code() {
        "LONGESTLEASE" => disagreement(
            &peer.server.address(),
            error.details().unwrap_or_default(),
            peer.context.options.quorum_max_lease(),
        ),
        _ => peer.server.failure(error),
    }
}
