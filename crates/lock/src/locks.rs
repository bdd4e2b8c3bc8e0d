//! The handle through which locks are taken.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::attempt::{Attempt, SHORT_PATIENCE, Wait};
use crate::backend::Backend;
use crate::client::Client;
use crate::hold::Hold;
use crate::memory::Memory;
use crate::owner::Entries;
use crate::watchdog::Watchdogs;
use crate::{Error, Guard, Token};

const DEFAULT_LEASE: Duration = Duration::from_secs(10);
pub(crate) const MIN_LEASE: Duration = Duration::from_millis(100);
pub(crate) const MAX_LEASE: Duration = Duration::from_secs(24 * 60 * 60);
/// Long enough for a failover with Sentinel's and Cluster's default timeouts.
pub(crate) const LONG_PATIENCE: Duration = Duration::from_secs(60);
const MAX_NAME_BYTES: usize = 512;
/// The start of every key that the library keeps for itself.
pub(crate) const RESERVED: &str = "rushgate-lock:";

/// Named locks on one backend. Clones are cheap, and share its connections.
///
/// A name is any text of 1 to 512 bytes that does not start with `rushgate-lock:`. Names compare as
/// bytes.
///
/// Every way of acquiring is cancel-safe: a dropped future gives up its place in the queue, and
/// releases the lock if the grant was already on its way.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
/// let locks = rushgate_lock::Locks::memory();
/// let guard = locks.acquire("invoice:42").await?;
/// // Only one task at a time is here.
/// guard.release().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Locks {
    pub(crate) client: Arc<Client>,
    pub(crate) owner: Option<Arc<Entries>>,
    lease: Duration,
    renewed: bool,
    patience: Option<Duration>,
}

impl Locks {
    pub(crate) fn new(client: Arc<Client>) -> Self {
        let lease = DEFAULT_LEASE.min(client.max_lease);
        Self {
            client,
            owner: None,
            lease,
            renewed: true,
            patience: None,
        }
    }

    /// Locks that are shared by this handle and its clones, and by nobody else.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// let locks = rushgate_lock::Locks::memory();
    /// let _guard = locks.acquire("report").await?;
    /// assert!(locks.clone().try_acquire("report").await.is_err());
    /// # Ok(()) }
    /// ```
    pub fn memory() -> Self {
        let backend = Backend::Memory(Memory::new());
        let watchdogs = Watchdogs::PerRuntime(Default::default());
        Self::new(Client::new(backend, Arc::default(), watchdogs, MAX_LEASE))
    }

    /// A handle whose locks have this lease, renewed four times per term. The default is 10 s.
    ///
    /// The lease is how long a dead holder keeps others out. A live holder rides out an outage of
    /// about two thirds of it. Acquiring fails with [`Error::Invalid`] if it is under 100 ms, over
    /// 24 hours, or over a quorum's longest lease.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// let locks = rushgate_lock::Locks::memory().with_lease(Duration::from_secs(3));
    /// let guard = locks.acquire("report").await?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn with_lease(&self, lease: Duration) -> Self {
        Self {
            lease,
            renewed: true,
            ..self.clone()
        }
    }

    /// A handle whose locks have this lease and are never renewed.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// let locks = rushgate_lock::Locks::memory().with_fixed_lease(Duration::from_millis(200));
    /// let first = locks.acquire("report").await?;
    /// let _second = locks.acquire("report").await?;
    /// assert!(!first.is_held());
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn with_fixed_lease(&self, lease: Duration) -> Self {
        Self {
            lease,
            renewed: false,
            ..self.clone()
        }
    }

    /// The lease of this handle's locks.
    ///
    /// ```
    /// assert_eq!(rushgate_lock::Locks::memory().lease().as_secs(), 10);
    /// ```
    pub fn lease(&self) -> Duration {
        self.lease
    }

    /// A handle whose waits sit through an outage this long before they report it. The default is
    /// a minute for a wait without limit, and 0.7 s for any other.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// let minute = Duration::from_secs(60);
    /// let locks = rushgate_lock::Locks::memory().with_patience(minute);
    /// let guard = locks.acquire_within("report", minute).await?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self {
            patience: Some(patience),
            ..self.clone()
        }
    }

    /// Waits for the lock for as long as it is busy, or a server sits out. An outage that outlasts
    /// the [patience](Self::with_patience) is [`Error::Unreachable`].
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let guard = locks.acquire("report").await?;
    /// assert!(guard.is_held());
    /// # Ok(()) }
    /// ```
    pub async fn acquire(&self, name: impl AsRef<str>) -> Result<Guard, Error> {
        self.take(name.as_ref(), Wait::Forever).await
    }

    /// Waits up to `limit` for the lock, and then fails with [`Error::Busy`].
    ///
    /// If Redis is dead, frozen, full or without a majority, another error comes after about a
    /// second, however long the limit and also to a caller that is already waiting. A request that
    /// is under way at the limit is given the time to finish. A server that sits out is waited
    /// for if it will be ready within the limit; otherwise the error is [`Error::SittingOut`].
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use rushgate_lock::Error;
    /// # #[tokio::main] async fn main() -> Result<(), Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let _guard = locks.acquire("report").await?;
    /// let second = locks.acquire_within("report", Duration::from_millis(20)).await;
    /// assert_eq!(second.unwrap_err(), Error::Busy);
    /// # Ok(()) }
    /// ```
    pub async fn acquire_within(
        &self,
        name: impl AsRef<str>,
        limit: Duration,
    ) -> Result<Guard, Error> {
        self.take(name.as_ref(), Wait::up_to(limit)).await
    }

    /// Takes the lock if it is free and nobody waits for it, or fails with [`Error::Busy`].
    ///
    /// ```
    /// # use rushgate_lock::Error;
    /// # #[tokio::main] async fn main() -> Result<(), Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// match locks.try_acquire("nightly").await {
    ///     Ok(guard) => guard.run(async { println!("working") }).await?,
    ///     Err(Error::Busy) => println!("somebody else is on it"),
    ///     Err(error) => return Err(error),
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn try_acquire(&self, name: impl AsRef<str>) -> Result<Guard, Error> {
        self.take(name.as_ref(), Wait::No).await
    }

    /// [Acquires](Self::acquire) the lock and [runs](Guard::run) `work` under it, with the token.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let line = locks.run("ledger", |token| async move { format!("written under {token}") }).await?;
    /// assert!(line.starts_with("written"));
    /// # Ok(()) }
    /// ```
    pub async fn run<F: Future>(
        &self,
        name: impl AsRef<str>,
        work: impl FnOnce(Token) -> F,
    ) -> Result<F::Output, Error> {
        let guard = self.acquire(name).await?;
        let work = work(guard.token());
        guard.run(work).await
    }

    /// Waits until the releases of dropped guards and dropped waits have been sent and answered, or
    /// have failed twice. Call it before the process ends. Dropping this future loses nothing.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// drop(locks.acquire("report").await?);
    /// locks.flush().await;
    /// assert!(locks.status("report").await?.holder.is_none());
    /// # Ok(()) }
    /// ```
    pub async fn flush(&self) {
        self.client.backend.flush().await;
    }

    pub(crate) async fn take(&self, name: &str, wait: Wait) -> Result<Guard, Error> {
        check_name(name)?;
        let max_lease = self.client.max_lease;
        if !(MIN_LEASE..=max_lease).contains(&self.lease) {
            return Err(Error::Invalid(format!(
                "a lease must be from {MIN_LEASE:?} to the longest lease, {max_lease:?}, not {:?}",
                self.lease
            )));
        }
        match &self.owner {
            Some(entries) => Box::pin(entries.enter(self, name, wait)).await,
            None => self.take_anew(name, wait).await,
        }
    }

    pub(crate) async fn take_anew(&self, name: &str, wait: Wait) -> Result<Guard, Error> {
        let mut claim = self.client.claim(name, self.lease);
        let patience = self.patience.unwrap_or(match wait {
            Wait::Forever => LONG_PATIENCE,
            _ => SHORT_PATIENCE,
        });
        let grant = Attempt::new(&self.client, &mut claim, wait, patience, self.renewed)
            .run()
            .await?;
        let watchdog = self.client.watchdogs.current();
        let hold = Arc::new(Hold::new(claim, &grant, self.renewed, watchdog));
        hold.watchdog.watch(&self.client, &hold, grant.counted_from);
        Ok(Guard::new(self.client.clone(), hold))
    }
}

impl fmt::Debug for Locks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Locks");
        fields
            .field("lease", &self.lease)
            .field("renewed", &self.renewed)
            .finish_non_exhaustive()
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    let fault = if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        format!("must have 1 to {MAX_NAME_BYTES} bytes, not {}", name.len())
    } else if name.starts_with(RESERVED) {
        format!("must not start with `{RESERVED}`")
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("a lock's name {fault}")))
}
