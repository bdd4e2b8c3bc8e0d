//! Asking, waiting and asking again until a claim is granted or given up. Written once for all
//! backends.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::Error;
use crate::claim::{Claim, POLL, RETRY, Reply, Request, Wake};
use crate::client::Client;
use crate::lines::{Place, Signal};

/// Long enough for a request that timed out to be sent once more.
pub(crate) const SHORT_PATIENCE: Duration = Duration::from_millis(700);
/// How long a caller that gives up waits for its withdrawal, which then goes on in the background.
pub(crate) const WITHDRAWAL_WAIT: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub(crate) enum Wait {
    No,
    Until(Instant),
    Forever,
}

impl Wait {
    pub fn up_to(limit: Duration) -> Self {
        if limit.is_zero() {
            return Self::No;
        }
        Instant::now()
            .checked_add(limit)
            .map_or(Self::Forever, Self::Until)
    }

    pub fn deadline(self) -> Option<Instant> {
        match self {
            Self::No => Some(Instant::now()),
            Self::Until(deadline) => Some(deadline),
            Self::Forever => None,
        }
    }

    fn outlasts(self, delay: Duration) -> bool {
        self.deadline()
            .is_none_or(|deadline| deadline.duration_since(Instant::now()) > delay)
    }

    fn is_over(self) -> bool {
        self.deadline()
            .is_some_and(|deadline| deadline <= Instant::now())
    }
}

pub(crate) struct Grant {
    pub token: u64,
    /// A moment before the backend started the lease.
    pub counted_from: Instant,
}

/// Dropping an attempt withdraws whatever it may have left in the backend.
pub(crate) struct Attempt<'a> {
    client: &'a Client,
    claim: &'a mut Claim,
    wait: Wait,
    patience: Duration,
    /// Whether a lock that is handed over will do without claiming it. Its lease counts from the
    /// start of the wait, so it must be one that is renewed; and any later answer outranks it.
    accepts_outright: bool,
    place: Option<Place<'a>>,
    left_traces: bool,
    failing_since: Option<Instant>,
    polling_since: Option<Instant>,
    /// When to give up the part of a quorum that this claim holds.
    #[cfg(feature = "redis")]
    partial_until: Option<Instant>,
}

/// When to ask again, if no signal comes first.
struct Pause {
    until: Instant,
    only_if_first: bool,
}

enum Next {
    Ask(Request),
    Hold(Grant),
}

impl<'a> Attempt<'a> {
    pub fn new(
        client: &'a Client,
        claim: &'a mut Claim,
        wait: Wait,
        patience: Duration,
        renewed: bool,
    ) -> Self {
        Self {
            client,
            claim,
            wait,
            patience,
            accepts_outright: renewed,
            place: None,
            left_traces: false,
            failing_since: None,
            polling_since: None,
            #[cfg(feature = "redis")]
            partial_until: None,
        }
    }

    pub async fn run(&mut self) -> Result<Grant, Error> {
        let outcome = self.contend().await;
        if self.left_traces {
            Box::pin(self.withdraw()).await;
        }
        outcome
    }

    /// A caller that has given up often ends its process next, so this is not left to a later task.
    async fn withdraw(&mut self) {
        self.place = None;
        let release = self.client.backend.ask(Request::Release, self.claim);
        if let Ok(Reply::Done | Reply::NotHeld) = timeout(WITHDRAWAL_WAIT, release).await {
            self.left_traces = false;
            self.client.pass_on(self.claim);
        }
    }

    async fn contend(&mut self) -> Result<Grant, Error> {
        let client = self.client;
        let mut sent = self.claim.since;
        let mut next = match self.wait {
            _ if !client.backend.has_queue() && client.lines.length(&self.claim.name) > 0 => {
                self.park(Pause {
                    until: sent,
                    only_if_first: true,
                })
                .await?
            }
            Wait::No => Next::Ask(Request::Try),
            _ => Next::Ask(Request::Join),
        };
        loop {
            let request = match next {
                Next::Ask(request) => request,
                Next::Hold(grant) => {
                    self.left_traces = false;
                    return Ok(grant);
                }
            };
            if self.place.is_some() || self.left_traces {
                sent = Instant::now();
                self.accepts_outright = false;
                self.claim.round += 1;
            }
            let left_traces_before = std::mem::replace(&mut self.left_traces, true);
            self.claim.may_have_queued = request != Request::Try;
            next = match client.backend.ask(request, self.claim).await {
                Reply::Granted { token, kept_place } if sent.elapsed() < self.claim.validity() => {
                    self.claim.may_have_queued &= left_traces_before;
                    self.check_place(request, kept_place);
                    Next::Hold(Grant {
                        token,
                        counted_from: sent,
                    })
                }
                Reply::Busy { .. } if request == Request::Try => {
                    self.left_traces = left_traces_before;
                    return Err(Error::Busy);
                }
                Reply::Busy {
                    retry_in,
                    wake,
                    kept_place,
                } => {
                    self.failing_since = None;
                    self.check_place(request, kept_place);
                    #[cfg(feature = "redis")]
                    self.limit_partial_hold(wake);
                    let pause = self.pause(retry_in, wake);
                    Box::pin(self.park(pause)).await?
                }
                reply => {
                    sleep(self.bear(sent, reply)?).await;
                    Next::Ask(request)
                }
            };
        }
    }

    /// If the backend has forgotten this waiter, it has forgotten those behind it too.
    fn check_place(&self, request: Request, kept_place: bool) {
        if let (Request::Return, false, Some(place)) = (request, kept_place, &self.place) {
            place.tell_those_behind(&Signal::Rejoin);
        }
    }

    /// Clients that disagree on the order of a quorum's nodes could each hold a part for ever. So a
    /// claim that has held one for a while lets go of it, and its next request starts afresh.
    #[cfg(feature = "redis")]
    fn limit_partial_hold(&mut self, wake: Wake) {
        let now = Instant::now();
        match self.partial_until {
            _ if wake != Wake::Partial => self.partial_until = None,
            None => self.partial_until = Some(now + POLL * rand::random_range(2..8)),
            Some(until) if now < until => {}
            Some(_) => {
                self.partial_until = None;
                self.client.backend.abandon(self.claim);
            }
        }
    }

    fn pause(&mut self, retry_in: Duration, wake: Wake) -> Pause {
        let now = Instant::now();
        let polled_for = now - *self.polling_since.get_or_insert(now);
        let (delay, only_if_first) = match wake {
            // A release just before this waiter is in line would wake nobody, so it looks again.
            _ if self.place.is_none() && !self.client.backend.has_queue() => (Duration::ZERO, true),
            Wake::Pushed => (retry_in, true),
            Wake::Polled => (
                retry_in.min(Duration::from_millis(1) + polled_for / 4),
                true,
            ),
            #[cfg(feature = "redis")]
            Wake::Partial => (retry_in, false),
        };
        Pause {
            until: now + delay,
            only_if_first,
        }
    }

    /// Waits in line for a reason to ask again.
    async fn park(&mut self, pause: Pause) -> Result<Next, Error> {
        let (client, claim) = (self.client, &*self.claim);
        let parked = Instant::now();
        loop {
            if self.wait.is_over() {
                return Err(Error::Busy);
            }
            let place = self.place.get_or_insert_with(|| client.lines.join(claim));
            let poll = (!pause.only_if_first || place.is_first()).then_some(pause.until);
            let signal = match poll.into_iter().chain(self.wait.deadline()).min() {
                Some(alarm) if alarm <= Instant::now() => None,
                Some(alarm) => timeout_at(alarm, place.signal()).await.ok(),
                None => Some(place.signal().await),
            };
            match signal {
                // The hand-over came after the claim began, so counting from then is safe. Over a
                // newer connection it may be from a server that has restarted and has to sit out.
                Some(Signal::Granted {
                    token,
                    connected_at,
                }) if self.accepts_outright
                    && connected_at <= claim.since
                    && claim.since.elapsed() < claim.lease() / 8 =>
                {
                    return Ok(Next::Hold(Grant {
                        token,
                        counted_from: claim.since,
                    }));
                }
                Some(Signal::Turn | Signal::Granted { .. }) => {
                    return Ok(Next::Ask(Request::Return));
                }
                Some(Signal::Rejoin) => return Ok(Next::Ask(Request::Join)),
                Some(Signal::Trouble(since, error)) => {
                    self.check_patience(since.max(parked), &error)?
                }
                Some(Signal::First) => {}
                None if self.wait.is_over() => return Err(Error::Busy),
                None => return Ok(Next::Ask(Request::Return)),
            }
        }
    }

    /// Notes a request that came to nothing, and gives up if that has gone on for too long. Returns
    /// the time to wait before the next request.
    fn bear(&mut self, sent: Instant, reply: Reply) -> Result<Duration, Error> {
        let error = match reply {
            Reply::Failed(error) => error,
            _ => Arc::new(Error::unreachable(
                "the lock",
                "the grant took longer than the lease",
            )),
        };
        let since = *self.failing_since.get_or_insert(sent);
        if let Some(place) = &self.place {
            place.tell_those_behind(&Signal::Trouble(since, error.clone()));
        }
        self.check_patience(since, &error)?;
        match *error {
            Error::SittingOut { ready_in } if self.wait.outlasts(ready_in) => {
                self.failing_since = None;
                Ok(ready_in.min(POLL))
            }
            _ => Ok(RETRY),
        }
    }

    fn check_patience(&self, failing_since: Instant, error: &Error) -> Result<(), Error> {
        let failing_for = failing_since.elapsed();
        let give_up = match *error {
            Error::Invalid(_) => true,
            Error::SittingOut { ready_in } if self.wait.outlasts(ready_in) => false,
            Error::SittingOut { ready_in } if ready_in > SHORT_PATIENCE.min(self.patience) => true,
            _ => {
                failing_for >= self.patience || failing_for >= SHORT_PATIENCE && self.wait.is_over()
            }
        };
        if give_up { Err(error.clone()) } else { Ok(()) }
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.place = None;
        if self.left_traces {
            self.client.abandon(self.claim);
        }
    }
}
