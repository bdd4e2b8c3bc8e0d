//! An ordered way to one server. Callers put requests into a lane; one task, the courier, takes
//! whatever has gathered out of its outbox. There is no timer, so a lone caller waits for nobody.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use crate::Error;
use crate::claim::{Claim, Reply, Request};

/// Beyond this many, a release that failed is left to the end of its lease.
const MAX_UNRELEASED: usize = 8192;

pub(crate) struct Call {
    pub request: Request,
    pub claim: Claim,
    /// A quorum's node raises its token counter to this.
    #[cfg_attr(not(feature = "redis"), expect(dead_code))]
    pub floor: u64,
    caller: Option<oneshot::Sender<Reply>>,
    resend_until: Option<Instant>,
}

impl Call {
    fn without_caller(request: Request, claim: Claim) -> Self {
        Self {
            request,
            claim,
            floor: 0,
            caller: None,
            resend_until: None,
        }
    }

    /// Whether this would take a lock for a caller that has gone.
    pub fn is_stale(&self) -> bool {
        self.request.acquires() && self.caller.as_ref().is_some_and(oneshot::Sender::is_closed)
    }
}

/// The reply to a request that has been queued. Dropping it does not withdraw the request.
pub(crate) struct Pending(oneshot::Receiver<Reply>);

impl Future for Pending {
    type Output = Reply;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Reply> {
        let gone = |_| Error::unreachable("the lock's connection", "its task has ended").into();
        Pin::new(&mut self.0)
            .poll(context)
            .map(|reply| reply.unwrap_or_else(gone))
    }
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    /// How many of the calls that were ever queued have been answered.
    answered: AtomicU64,
}

#[derive(Default)]
struct Queue {
    calls: VecDeque<Call>,
    /// How many calls were ever queued. A release counts again each time that it is sent again.
    queued: u64,
    unreleased: Vec<Call>,
    /// The courier, while it waits, and the number of calls that it waits for.
    courier: Option<(Waker, usize)>,
    closed: bool,
}

impl Queue {
    fn push(&mut self, call: Call) {
        self.calls.push_back(call);
        self.queued += 1;
    }

    fn resend(&mut self) -> bool {
        let count = self.unreleased.len();
        self.unreleased
            .drain(..)
            .rev()
            .for_each(|call| self.calls.push_front(call));
        self.queued += count as u64;
        count > 0
    }
}

/// Unlocks the queue, and wakes the courier if it now has the calls that it waits for.
fn wake_courier(mut queue: MutexGuard<'_, Queue>) {
    let waiting = queue.calls.len();
    if let Some((courier, _)) = queue.courier.take_if(|(_, wanted)| waiting >= *wanted) {
        drop(queue);
        courier.wake();
    }
}

/// The callers' end. Dropping it lets the courier finish what is queued.
pub(crate) struct Lane(Arc<Shared>);

/// The courier's end.
pub(crate) struct Outbox(Arc<Shared>);

impl Lane {
    pub fn new() -> (Self, Outbox) {
        let shared = Arc::<Shared>::default();
        (Self(shared.clone()), Outbox(shared))
    }

    pub fn ask(&self, request: Request, claim: &Claim, floor: u64) -> Pending {
        let (caller, reply) = oneshot::channel();
        let (claim, caller) = (claim.clone(), Some(caller));
        self.push(Call {
            request,
            claim,
            floor,
            caller,
            resend_until: None,
        });
        Pending(reply)
    }

    pub fn tell(&self, request: Request, claim: &Claim) {
        self.push(Call::without_caller(request, claim.clone()));
    }

    pub fn push(&self, call: Call) {
        let mut queue = self.0.queue.lock();
        if !queue.closed {
            queue.push(call);
            wake_courier(queue);
        }
    }

    /// Waits until as many calls have been answered as are queued by now. A release that fails gets
    /// a second try, because the first may only have found its connection closed.
    pub async fn flush(&self) {
        for _ in 0..2 {
            let queued = {
                let mut queue = self.0.queue.lock();
                queue.resend();
                let queued = queue.queued;
                wake_courier(queue);
                queued
            };
            while self.0.answered.load(Relaxed) < queued && !self.0.queue.lock().closed {
                sleep(Duration::from_millis(1)).await;
            }
        }
    }

    /// Removes the releases that wait to be sent again, because another server may be theirs now.
    #[cfg(feature = "redis")]
    pub fn take_unreleased(&self) -> Vec<Call> {
        std::mem::take(&mut self.0.queue.lock().unreleased)
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        let mut queue = self.0.queue.lock();
        queue.closed = true;
        if let Some((courier, _)) = queue.courier.take() {
            courier.wake();
        }
    }
}

impl Outbox {
    /// Ready once `wanted` calls are queued.
    pub fn poll_calls(&self, context: &Context<'_>, wanted: usize) -> Poll<()> {
        let mut queue = self.0.queue.lock();
        if queue.calls.len() >= wanted {
            return Poll::Ready(());
        }
        queue.courier = Some((context.waker().clone(), wanted));
        Poll::Pending
    }

    /// Waits for a call. False if there will never be another.
    pub async fn has_more(&self) -> bool {
        let poll = |context: &mut Context<'_>| match self.poll_calls(context, 1) {
            Poll::Pending if self.is_finished() => Poll::Ready(false),
            poll => poll.map(|()| true),
        };
        std::future::poll_fn(poll).await
    }

    /// Whether any call is queued or under way.
    #[cfg(feature = "redis")]
    pub fn has_work(&self) -> bool {
        let queued = self.0.queue.lock().queued;
        self.0.answered.load(Relaxed) < queued || self.has_unreleased()
    }

    pub fn has_unreleased(&self) -> bool {
        !self.0.queue.lock().unreleased.is_empty()
    }

    pub fn is_finished(&self) -> bool {
        let queue = self.0.queue.lock();
        queue.closed && queue.calls.is_empty() && queue.unreleased.is_empty()
    }

    pub fn take(&self, limit: usize) -> Vec<Call> {
        let mut queue = self.0.queue.lock();
        let count = queue.calls.len().min(limit);
        queue.calls.drain(..count).collect()
    }

    /// A release that failed, and has no caller to try again, is kept. It is sent again until its
    /// lease would have ended.
    pub fn answer(&self, mut call: Call, reply: Reply) {
        let failed = matches!(reply, Reply::Failed(_));
        let delivered = call
            .caller
            .take()
            .is_some_and(|caller| caller.send(reply).is_ok());
        if call.request == Request::Release && failed && !delivered {
            let (now, unreleased) = (Instant::now(), &mut self.0.queue.lock().unreleased);
            let until = *call.resend_until.get_or_insert(now + call.claim.lease());
            if now < until && unreleased.len() < MAX_UNRELEASED {
                unreleased.push(call);
            }
        }
        self.0.answered.fetch_add(1, Relaxed);
    }

    /// Queues a release of the courier's own.
    #[cfg(feature = "redis")]
    pub fn release(&self, claim: Claim) {
        self.0
            .queue
            .lock()
            .push(Call::without_caller(Request::Release, claim));
    }

    /// Fails these calls, and those that are queued: they would only wait for the same.
    pub fn fail(&self, calls: impl IntoIterator<Item = Call>, error: Error) {
        let failure = Reply::from(error);
        for call in calls.into_iter().chain(self.take(usize::MAX)) {
            self.answer(call, failure.clone());
        }
    }

    /// Queues the releases that failed, ahead of everything else. False if there are none.
    pub fn resend(&self) -> bool {
        self.0.queue.lock().resend()
    }
}

impl Drop for Outbox {
    /// If the courier panics, callers get an error and do not wait for ever.
    fn drop(&mut self) {
        let ended = Queue {
            closed: true,
            ..Queue::default()
        };
        let _unsent = std::mem::replace(&mut *self.0.queue.lock(), ended);
    }
}
