//! Several locks at once.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use tokio::time::timeout;

use crate::attempt::{WITHDRAWAL_WAIT, Wait};
use crate::locks::check_name;
use crate::{Error, Guard, Locks};

/// Several locks that were taken together, as a slice of guards in the order of their names.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
/// # let locks = rushgate_lock::Locks::memory();
/// let guards = locks.acquire_all(["to", "from"]).await?;
/// assert_eq!(guards[0].name(), "from");
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "the locks are released when their guards are dropped"]
pub struct Guards(Vec<Guard>);

impl Deref for Guards {
    type Target = [Guard];

    fn deref(&self) -> &[Guard] {
        &self.0
    }
}

impl Guards {
    /// Whether every lock [is held](Guard::is_held).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// assert!(locks.acquire_all(["a", "b"]).await?.is_held());
    /// # Ok(()) }
    /// ```
    pub fn is_held(&self) -> bool {
        self.iter().all(Guard::is_held)
    }

    /// Completes when any of the locks is [lost](Guard::lost).
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory().with_lease(Duration::from_secs(1));
    /// let guards = locks.acquire_all(["a", "b"]).await?;
    /// locks.break_lock("b").await?;
    /// guards.lost().await;
    /// # Ok(()) }
    /// ```
    pub async fn lost(&self) {
        select_all(self.iter().map(|guard| Box::pin(guard.lost()))).await;
    }

    /// [Releases](Guard::release) every lock. A loss is reported ahead of any other error.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// locks.acquire_all(["a", "b"]).await?.release().await?;
    /// # Ok(()) }
    /// ```
    pub async fn release(self) -> Result<(), Error> {
        let outcomes = join_all(self.0.into_iter().map(Guard::release)).await;
        let errors = outcomes.into_iter().filter_map(Result::err);
        errors
            .min_by_key(|error| *error != Error::Lost)
            .map_or(Ok(()), Err)
    }
}

impl Locks {
    /// [Acquires](Self::acquire) all the names or none. They are taken in byte order, so callers
    /// cannot deadlock each other, and a name given twice counts once. If an early lock is lost
    /// during the wait for a later one, the result is [`Error::Lost`].
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let guards = locks.acquire_all(["account:7", "account:3"]).await?;
    /// assert_eq!(guards.len(), 2);
    /// # Ok(()) }
    /// ```
    pub async fn acquire_all(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Guards, Error> {
        self.take_all(sorted(names), Wait::Forever).await
    }

    /// The same with one [limit](Self::acquire_within) for the whole wait. Zero only tries.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let _b = locks.acquire("b").await?;
    /// assert!(locks.acquire_all_within(["a", "b"], Duration::ZERO).await.is_err());
    /// assert!(locks.try_acquire("a").await.is_ok());
    /// # Ok(()) }
    /// ```
    pub async fn acquire_all_within(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
        limit: Duration,
    ) -> Result<Guards, Error> {
        self.take_all(sorted(names), Wait::up_to(limit)).await
    }

    async fn take_all(&self, names: BTreeSet<String>, wait: Wait) -> Result<Guards, Error> {
        if names.is_empty() {
            return Err(Error::Invalid("name at least one lock".into()));
        }
        names.iter().try_for_each(|name| check_name(name))?;
        let mut guards = Guards(Vec::with_capacity(names.len()));
        let mut error = Error::Lost;
        for name in &names {
            match self.take(name, wait).await {
                Ok(guard) => guards.0.push(guard),
                Err(refusal) => {
                    error = refusal;
                    break;
                }
            }
        }
        if guards.len() == names.len() && guards.is_held() {
            return Ok(guards);
        }
        drop(guards);
        timeout(WITHDRAWAL_WAIT, self.flush()).await.ok();
        Err(error)
    }
}

fn sorted(names: impl IntoIterator<Item = impl AsRef<str>>) -> BTreeSet<String> {
    names
        .into_iter()
        .map(|name| name.as_ref().to_owned())
        .collect()
}
