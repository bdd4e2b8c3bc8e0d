//! The task that takes one server's calls out of their outbox, sends them in batches, and delivers
//! the answers and the hand-overs.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use redis::{PushKind, RedisResult, Value};
use tokio::time::{Instant, Sleep, sleep, timeout, timeout_at};

use super::batch::Batch;
use super::contended::Contended;
use super::handshake;
use super::node::{Contact, Peer};
use super::session::Session;
use super::wire::Wire;
use crate::Error;
use crate::claim::{RETRY, Reply};
use crate::lines::Signal;
use crate::outbox::{Call, Outbox};

/// A script blocks the server, so a batch is kept to a fraction of a millisecond.
const MAX_BATCH: usize = 128;
/// With two under way, the server works on one while callers work on the other.
const MAX_UNDER_WAY: usize = 2;
/// After a batch this large, its callers run before the next answer is read. Otherwise both batches
/// fall into step, and client and server take turns at being idle.
const CROWD: usize = 8;

/// Serves the outbox until its lane is dropped. It is safe to drop this future and start another.
pub(super) async fn run(peer: Arc<Peer>, outbox: Arc<Outbox>) {
    outbox.resend();
    // Only the first connection is opened before there is a call for it.
    while !peer.first_contact.initialized() || outbox.has_more().await {
        let opened = connect(&peer, &outbox).await;
        let contact = opened
            .as_ref()
            .map_err(Error::clone)
            .and_then(|(_, it)| Contact::of(it));
        let is_first_contact = peer.first_contact.set(contact).is_ok();
        match opened {
            Err(error) => outbox.fail([], error),
            Ok((wire, session)) => {
                if !is_first_contact {
                    peer.context.watchdog.renew_all();
                }
                let mut courier = Courier {
                    peer: &peer,
                    outbox: &outbox,
                    wire,
                    session,
                    under_way: VecDeque::new(),
                    contended: Contended::default(),
                };
                match courier.serve().await {
                    Ok(()) => return,
                    Err(error) => outbox.fail(courier.take_unanswered(), error),
                }
                // Renewals are tried until they succeed, which also brings the connection back.
                peer.context.watchdog.renew_all();
            }
        }
        peer.report_trouble();
        sleep(RETRY).await;
        outbox.resend();
    }
}

/// A handshake takes several round trips, so it goes on after the first callers have been failed.
async fn connect(peer: &Peer, outbox: &Outbox) -> Result<(Wire, Session), Error> {
    let (server, options) = (&peer.server, &peer.context.options);
    let give_up = Instant::now() + options.handshake_timeout();
    let mut opening = pin!(timeout_at(give_up, handshake::open(peer)));
    loop {
        match timeout(options.timeout, &mut opening).await {
            Ok(outcome) => {
                return outcome.map_err(|_| server.silence(options.handshake_timeout()))?;
            }
            Err(_) => {
                peer.report_trouble();
                outbox.fail([], server.silence(options.timeout));
            }
        }
    }
}

struct Courier<'a> {
    peer: &'a Peer,
    outbox: &'a Outbox,
    wire: Wire,
    session: Session,
    under_way: VecDeque<Batch>,
    contended: Contended,
}

enum Event {
    Value(Value),
    Tick,
    Finished,
}

impl Courier<'_> {
    /// Returns once the lane is dropped and all is sent, or with the reason to drop the socket.
    async fn serve(&mut self) -> Result<(), Error> {
        let (server, limit) = (&self.peer.server, self.peer.context.options.timeout);
        // One timer, which runs only while there is work, serves for all timeouts and resends.
        let (mut tick, mut ticking) = (pin!(sleep(RETRY)), true);
        loop {
            let event =
                poll_fn(|context| self.poll_event(context, tick.as_mut(), &mut ticking)).await;
            match event.map_err(|error| server.failure(error))? {
                Event::Value(Value::Push {
                    kind: PushKind::Message,
                    data,
                }) => self.hand_over(&data),
                Event::Value(Value::Push { .. }) => {}
                Event::Value(answer) => {
                    if self.receive(answer)? >= CROWD {
                        tokio::task::yield_now().await;
                    }
                }
                Event::Tick
                    if self
                        .under_way
                        .front()
                        .is_some_and(|batch| batch.sent.elapsed() >= limit) =>
                {
                    return Err(server.silence(limit));
                }
                Event::Tick => {
                    ticking = self.outbox.resend() || !self.under_way.is_empty();
                    tick.as_mut().reset(Instant::now() + RETRY);
                }
                Event::Finished => return Ok(()),
            }
        }
    }

    fn poll_event(
        &mut self,
        context: &mut Context<'_>,
        mut tick: Pin<&mut Sleep>,
        ticking: &mut bool,
    ) -> Poll<RedisResult<Event>> {
        // A second batch waits until it is as large as the first, or the two would stay lopsided.
        while self.under_way.len() < MAX_UNDER_WAY
            && let wanted = self
                .under_way
                .front()
                .map_or(1, |batch| batch.calls.len().min(MAX_BATCH / 2))
            && self.outbox.poll_calls(context, wanted).is_ready()
        {
            let calls = self.outbox.take(MAX_BATCH);
            self.dispatch(Batch::new(calls, self.peer, &self.session, &self.contended));
            if !std::mem::replace(ticking, true) {
                tick.as_mut().reset(Instant::now() + RETRY);
            }
        }
        // Answers come before the timer, so a pause of this process is not blamed on the server.
        if let Poll::Ready(value) = self.wire.poll_value(context) {
            let overdue = *ticking && tick.is_elapsed();
            if overdue {
                self.outbox.resend();
                tick.reset(Instant::now() + RETRY);
            }
            return Poll::Ready(value.map(Event::Value));
        }
        if *ticking && tick.poll(context).is_ready() {
            return Poll::Ready(Ok(Event::Tick));
        }
        let finished = self.under_way.is_empty() && self.outbox.is_finished();
        if finished {
            Poll::Ready(Ok(Event::Finished))
        } else {
            Poll::Pending
        }
    }

    fn dispatch(&mut self, mut batch: Batch) {
        batch.send(&mut self.wire, self.peer, &mut self.session);
        self.under_way.push_back(batch);
    }

    /// Gives an answer to the oldest batch, and returns the number of callers that this has served.
    fn receive(&mut self, answer: Value) -> Result<usize, Error> {
        let unasked = || self.peer.server.failure("an answer to no question");
        let oldest = self.under_way.front_mut().ok_or_else(unasked)?;
        oldest.receive(answer, self.peer, &mut self.session, self.contended.aged())?;
        let Some(mut batch) = self.under_way.pop_front_if(|batch| batch.is_answered()) else {
            return Ok(0);
        };
        if batch.has_sequel() {
            self.dispatch(batch);
            return Ok(0);
        }
        batch.withhold_unsafe_replies(self.peer, &self.session);
        match batch.verdict() {
            Some(false) => self.peer.report_trouble(),
            Some(true) => self.peer.suspect.store(false, Relaxed),
            None => {}
        }
        let served = batch.calls.len();
        let can_subscribe = !self.session.is_subscribed && batch.has_granted();
        batch
            .into_replies()
            .for_each(|(call, reply)| self.outbox.answer(call, reply));
        if can_subscribe && self.under_way.is_empty() {
            return Err(self
                .peer
                .server
                .failure("it is no longer full; connecting again"));
        }
        Ok(served)
    }

    /// A hand-over is a claim's serial in 12 hexadecimal digits, and perhaps a token.
    fn hand_over(&self, message: &[Value]) {
        if let [_channel, Value::BulkString(payload)] = message
            && let Some((serial, token)) = str::from_utf8(payload)
                .ok()
                .and_then(|text| text.split_at_checked(12))
            && let Ok(serial) = u64::from_str_radix(serial, 16)
        {
            let signal = match token.parse() {
                Ok(token) if self.session.eviction.is_none() => Signal::Granted {
                    token,
                    connected_at: self.session.connected_at,
                },
                _ => Signal::Turn,
            };
            if let Some(ended) = self.peer.context.lines.hand_over(serial, signal) {
                self.outbox.release(ended);
            }
        }
    }

    fn take_unanswered(&mut self) -> Vec<Call> {
        self.under_way
            .drain(..)
            .flat_map(|batch| batch.calls)
            .collect()
    }
}

impl Drop for Courier<'_> {
    /// Calls are still under way only if the task is being moved to another thread.
    fn drop(&mut self) {
        let failure = Reply::from(
            self.peer
                .server
                .failure("the runtime that connected has stopped"),
        );
        for call in self.take_unanswered() {
            self.outbox.answer(call, failure.clone());
        }
    }
}
