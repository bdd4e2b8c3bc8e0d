//! Re-entry. Async tasks move between threads and have no lasting identity, so the owner is a value.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::time::timeout_at;

use crate::attempt::Wait;
use crate::hold::Hold;
use crate::{Error, Guard, Locks};

/// A [`Locks`] handle that may take a lock again while it holds it. Its clones are the same owner.
///
/// Each entry gives a guard with the first entry's token and lease, and the lock is released with
/// the last of them. Entering a lock that was lost meanwhile fails with [`Error::Lost`].
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
/// let locks = rushgate_lock::Locks::memory();
/// let owner = locks.owner();
/// let outer = owner.acquire("account").await?;
/// let inner = owner.acquire("account").await?;
/// assert_eq!(outer.token(), inner.token());
///
/// inner.release().await?;
/// assert!(locks.try_acquire("account").await.is_err());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Owner(Locks);

impl Deref for Owner {
    type Target = Locks;

    fn deref(&self) -> &Locks {
        &self.0
    }
}

impl Locks {
    /// A new [`Owner`], distinct from every other.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let locks = rushgate_lock::Locks::memory();
    /// let _guard = locks.owner().acquire("account").await?;
    /// assert!(locks.owner().try_acquire("account").await.is_err());
    /// # Ok(()) }
    /// ```
    pub fn owner(&self) -> Owner {
        let mut locks = self.clone();
        locks.owner = Some(Arc::default());
        Owner(locks)
    }
}

/// Locked while the owner is acquiring the name, so that its other tasks join that acquisition.
type Entry = Arc<tokio::sync::Mutex<Weak<Hold>>>;

#[derive(Default)]
pub(crate) struct Entries(Mutex<HashMap<String, Entry>>);

impl Entries {
    pub async fn enter(&self, locks: &Locks, name: &str, wait: Wait) -> Result<Guard, Error> {
        let entry = self.entry(name);
        let mut known = match wait.deadline() {
            Some(deadline) => timeout_at(deadline, entry.lock())
                .await
                .map_err(|_| Error::Busy)?,
            None => entry.lock().await,
        };
        if let Some(hold) = known.upgrade().filter(|hold| hold.enter()) {
            let guard = Guard::new(locks.client.clone(), hold);
            return if guard.is_held() {
                Ok(guard)
            } else {
                Err(Error::Lost)
            };
        }
        let guard = locks.take_anew(name, wait).await?;
        *known = Arc::downgrade(&guard.hold);
        Ok(guard)
    }

    fn entry(&self, name: &str) -> Entry {
        let mut entries = self.0.lock();
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| {
                Arc::strong_count(entry) > 1
                    || entry.try_lock().is_ok_and(|hold| hold.strong_count() > 0)
            });
        }
        entries.entry(name.to_owned()).or_default().clone()
    }
}
