//! Settings of a connection to a database.

use std::time::Duration;

/// Settings for [`Locks::database_with`](crate::Locks::database_with). They matter only on a MySQL
/// that does not flush its commits, and so can lose locks in a crash.
///
/// ```
/// # use std::time::Duration;
/// let options = rushgate_lock::DatabaseOptions::default().max_lease(Duration::from_secs(60));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DatabaseOptions {
    pub(super) max_lease: Duration,
    pub(super) restart_guard: bool,
}

impl Default for DatabaseOptions {
    fn default() -> Self {
        Self {
            max_lease: Duration::ZERO,
            restart_guard: true,
        }
    }
}

impl DatabaseOptions {
    /// The longest lease that any client uses for the same locks. After a restart, each acquisition
    /// sits out its own lease, or this if it is longer.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let options = rushgate_lock::DatabaseOptions::default().max_lease(Duration::from_secs(60));
    /// ```
    pub fn max_lease(self, max_lease: Duration) -> Self {
        Self { max_lease, ..self }
    }

    /// Whether a server that may have lost its last commits sits out a lease after it starts. It is
    /// on by default.
    ///
    /// ```
    /// let fenced = rushgate_lock::DatabaseOptions::default().restart_guard(false);
    /// ```
    pub fn restart_guard(self, restart_guard: bool) -> Self {
        Self {
            restart_guard,
            ..self
        }
    }
}
