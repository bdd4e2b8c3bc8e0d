//! A lock that is held.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::claim::{RETRY, Reply, Request};
use crate::client::Client;
use crate::hold::Hold;
use crate::locks::LONG_PATIENCE;
use crate::{Error, Token};

/// The answer to a release says whether the lock was still ours. If that answer is lost, asking
/// again cannot tell our own release from a loss. So a lock that was held for this long is first
/// confirmed by a renewal, which can be repeated. For shorter holds that round trip costs too much.
const CONFIRM_AFTER: Duration = Duration::from_millis(5);
/// Long enough for a request that timed out to be sent once more.
const RELEASE_PATIENCE: Duration = Duration::from_millis(350);

/// A granted lock. Its lease is renewed for as long as the guard lives.
///
/// Dropping the guard, also by a panic, stops the renewal and queues a release ahead of any later
/// request of the same client. If the process ends before that release is sent, the lock frees when
/// its lease does. [`release`](Self::release) and [`Locks::flush`](crate::Locks::flush) wait for it.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
/// let locks = rushgate_lock::Locks::memory();
/// let guard = locks.acquire("report").await?;
/// drop(guard);
/// assert!(locks.try_acquire("report").await.is_ok());
/// # Ok(()) }
/// ```
#[must_use = "the lock is released when its guard is dropped"]
pub struct Guard {
    client: Arc<Client>,
    pub(crate) hold: Arc<Hold>,
    on_drop: OnDrop,
}

enum OnDrop {
    Leave,
    Abandon,
    Nothing,
}

/// What became of a lock at the end of its guard.
enum Ending {
    /// It was ours to the end, and this guard no longer keeps it.
    Released,
    /// It was ours to the end, but the release failed and goes on in the background.
    Confirmed(Error),
    Lost,
    Unknown(Error),
}

/// The backend's answer to a request that was repeated until there was one.
struct Answer {
    held: bool,
    /// An earlier copy of the request failed, and may have taken effect.
    repeated: bool,
}

impl Guard {
    pub(crate) fn new(client: Arc<Client>, hold: Arc<Hold>) -> Self {
        Self {
            client,
            hold,
            on_drop: OnDrop::Leave,
        }
    }

    /// The lock's name.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// assert_eq!(locks.acquire("report").await?.name(), "report");
    /// # Ok(()) }
    /// ```
    pub fn name(&self) -> &str {
        &self.hold.claim.name
    }

    /// This grant's fencing token. Renewal does not change it.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let guard = locks.acquire("ledger").await?;
    /// println!("UPDATE ledger SET fence = {0} WHERE fence <= {0}", guard.token());
    /// # Ok(()) }
    /// ```
    pub fn token(&self) -> Token {
        Token(self.hold.token)
    }

    /// Whether the lease still runs, by the monotonic clock and without asking the backend. Once
    /// false, it stays false. A key that was deleted is noticed only at the next renewal.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let guard = locks.acquire("report").await?;
    /// assert!(guard.is_held());
    /// # Ok(()) }
    /// ```
    pub fn is_held(&self) -> bool {
        self.hold.is_held()
    }

    /// When the lock will count as lost unless it is renewed first. That is 95% of a lease, less
    /// 2 ms, after the last successful request was sent.
    ///
    /// ```
    /// # use std::time::{Duration, Instant};
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let guard = locks.with_lease(Duration::from_secs(60)).acquire("report").await?;
    /// assert!(guard.valid_until() > Instant::now() + Duration::from_secs(45));
    /// # Ok(()) }
    /// ```
    pub fn valid_until(&self) -> Instant {
        self.hold.valid_until().into_std()
    }

    /// Completes when the lock is lost. A holder that runs but cannot renew is told before its
    /// lease ends. Dropping this future loses nothing.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let guard = locks.with_fixed_lease(Duration::from_millis(200)).acquire("leader").await?;
    /// guard.lost().await;
    /// assert!(!guard.is_held());
    /// # Ok(()) }
    /// ```
    pub async fn lost(&self) {
        self.hold.lost().await;
    }

    /// Runs `work`, then releases. If the lock is lost first, `work` is dropped at the point where
    /// it last awaited, and is never polled again.
    ///
    /// The result is `Ok` only if the backend confirms that the lock was ours to the end of the
    /// work. [`Error::Lost`] says that it was not. If the backend is away when the work ends, this
    /// waits for the rest of the lease, but at most a minute, and then gives [`Error::Unconfirmed`].
    /// There is no other error. Dropping this future drops `work`, and then the guard.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let sum = locks.try_acquire("report").await?.run(async { 2 + 2 }).await?;
    /// assert_eq!(sum, 4);
    /// # Ok(()) }
    /// ```
    pub async fn run<T>(self, work: impl Future<Output = T>) -> Result<T, Error> {
        let mut work = Box::pin(work);
        let covered = std::future::poll_fn(|context| match self.is_held() {
            true => work.as_mut().poll(context).map(Some),
            false => None.into(),
        });
        let output = tokio::select! {
            output = covered => output,
            () = self.lost() => None,
        };
        drop(work);
        let output = output.ok_or(Error::Lost)?;
        let lease_left = self.hold.valid_until() - tokio::time::Instant::now();
        match self.finish(lease_left.min(LONG_PATIENCE)).await {
            Ending::Released | Ending::Confirmed(_) => Ok(output),
            Ending::Lost => Err(Error::Lost),
            Ending::Unknown(_) => Err(Error::Unconfirmed),
        }
    }

    /// Releases the lock, and reports whether it was still ours: if not, with [`Error::Lost`].
    /// Nobody else's lock is ever released. [`Error::Unconfirmed`] says that the lock is released,
    /// but that the answer which would have told was lost on the way.
    ///
    /// After [`Error::Unreachable`], or if this future is dropped, the release goes on in the
    /// background until the lease would have ended.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let guard = locks.acquire("report").await?;
    /// guard.release().await?;
    /// # Ok(()) }
    /// ```
    pub async fn release(self) -> Result<(), Error> {
        match self.finish(RELEASE_PATIENCE).await {
            Ending::Released => Ok(()),
            Ending::Lost => Err(Error::Lost),
            Ending::Confirmed(error) | Ending::Unknown(error) => Err(error),
        }
    }

    /// Releases, and waits through an outage of `patience` to learn whether the lock was ours.
    async fn finish(mut self, patience: Duration) -> Ending {
        if !self.is_held() {
            return Ending::Lost;
        }
        let confirm_first =
            self.hold.has_several_guards() || self.hold.granted_at.elapsed() >= CONFIRM_AFTER;
        if confirm_first {
            match Box::pin(self.insist(self.hold.renewal(), patience)).await {
                Ok(Answer { held: true, .. }) => {}
                Ok(_) => {
                    self.hold.refuse();
                    return Ending::Lost;
                }
                Err(error) => return Ending::Unknown(error),
            }
        }
        self.leave();
        if matches!(self.on_drop, OnDrop::Nothing) {
            return Ending::Released;
        }
        let patience = if confirm_first {
            RELEASE_PATIENCE
        } else {
            patience
        };
        let answer = match self.insist(Request::Release, patience).await {
            Ok(answer) => answer,
            Err(error) if confirm_first => return Ending::Confirmed(error),
            Err(error) => return Ending::Unknown(error),
        };
        self.on_drop = OnDrop::Nothing;
        self.client.pass_on(&self.hold.claim);
        if answer.held || confirm_first {
            Ending::Released
        } else if answer.repeated {
            Ending::Unknown(Error::Unconfirmed)
        } else {
            Ending::Lost
        }
    }

    /// Sends `request` until it is answered, or has been failing for `patience`.
    async fn insist(&self, request: Request, patience: Duration) -> Result<Answer, Error> {
        let mut failing_since = None;
        loop {
            let error = match self.client.backend.ask(request, &self.hold.claim).await {
                Reply::Failed(error) => error,
                reply => {
                    let held = matches!(reply, Reply::Done);
                    return Ok(Answer {
                        held,
                        repeated: failing_since.is_some(),
                    });
                }
            };
            if failing_since
                .get_or_insert_with(tokio::time::Instant::now)
                .elapsed()
                >= patience
            {
                return Err(Error::clone(&error));
            }
            sleep(RETRY).await;
        }
    }

    /// Stops counting as a guard. The last guard of a hold is left with the duty to release it.
    fn leave(&mut self) {
        self.on_drop = OnDrop::Nothing;
        if self.hold.leave() {
            self.hold.watchdog.forget(&self.hold);
            self.on_drop = OnDrop::Abandon;
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if matches!(self.on_drop, OnDrop::Leave) {
            self.leave();
        }
        if matches!(self.on_drop, OnDrop::Abandon) {
            self.client.abandon(&self.hold.claim);
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Guard");
        fields
            .field("name", &self.name())
            .field("token", &self.token());
        fields.field("held", &self.is_held()).finish()
    }
}
