//! Settings of a connection to Redis.

use std::fmt;
use std::time::Duration;

use crate::Error;
use crate::locks::{MAX_LEASE, MIN_LEASE};

const DEFAULT_QUORUM_MAX_LEASE: Duration = Duration::from_secs(30);

/// Settings for [`Locks::redis_with`](crate::Locks::redis_with).
///
/// ```
/// # use std::time::Duration;
/// let options = rushgate_lock::RedisOptions::default().timeout(Duration::from_secs(1));
/// ```
#[derive(Clone)]
#[must_use]
pub struct RedisOptions {
    pub(super) max_lease: Option<Duration>,
    pub(super) restart_guard: bool,
    pub(super) allow_eviction: bool,
    pub(super) wait_for_replicas: bool,
    pub(super) timeout: Duration,
    pub(super) root_certificates: Option<Vec<u8>>,
    pub(super) client_certificate: Option<(Vec<u8>, Vec<u8>)>,
    pub(super) server_name: Option<String>,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self {
            max_lease: None,
            restart_guard: true,
            allow_eviction: false,
            wait_for_replicas: true,
            timeout: Duration::from_millis(400),
            root_certificates: None,
            client_certificate: None,
            server_name: None,
        }
    }
}

impl RedisOptions {
    /// The longest lease that any client uses for the same locks. A server that may have lost its
    /// locks sits out for this long.
    ///
    /// On a quorum the default is 30 s, and every client must give the same value or is refused.
    /// Elsewhere each acquisition sits out its own lease, or this if it is longer. So set it if
    /// clients with different leases contend for one lock.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let options = rushgate_lock::RedisOptions::default().max_lease(Duration::from_secs(5));
    /// ```
    pub fn max_lease(self, max_lease: Duration) -> Self {
        Self {
            max_lease: Some(max_lease),
            ..self
        }
    }

    /// Whether a server that has just started or been promoted sits out a lease before it grants.
    /// It is on by default. Without it, a restart or a failover can make a second holder, so turn it
    /// off only in tests, or if every write is fenced.
    ///
    /// ```
    /// let fenced = rushgate_lock::RedisOptions::default().restart_guard(false);
    /// ```
    pub fn restart_guard(self, restart_guard: bool) -> Self {
        Self {
            restart_guard,
            ..self
        }
    }

    /// Whether to use a server that evicts keys when it is full. By default it is refused, because
    /// evicting a lock makes a second holder.
    ///
    /// ```
    /// let fenced = rushgate_lock::RedisOptions::default().allow_eviction(true);
    /// ```
    pub fn allow_eviction(self, allow_eviction: bool) -> Self {
        Self {
            allow_eviction,
            ..self
        }
    }

    /// Whether grants and renewals under Sentinel or on a Cluster wait for replicas, as they do by
    /// default. Turn it off for a service that has no `WAIT`. A failover can then lose the newest
    /// locks, which leaves them to the restart guard, and every grant depends on reaching a majority
    /// of the Sentinels or of the Cluster's masters.
    ///
    /// ```
    /// let managed = rushgate_lock::RedisOptions::default().wait_for_replicas(false);
    /// ```
    pub fn wait_for_replicas(self, wait_for_replicas: bool) -> Self {
        Self {
            wait_for_replicas,
            ..self
        }
    }

    /// How long a server may take to answer, 400 ms by default.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let far_away = rushgate_lock::RedisOptions::default().timeout(Duration::from_secs(2));
    /// ```
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Trusts these authorities, in PEM, instead of the system's.
    ///
    /// ```
    /// # let pem = "";
    /// let options = rushgate_lock::RedisOptions::default().root_certificates(pem);
    /// ```
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates = Some(pem.into());
        self
    }

    /// Shows this certificate, with its key, to servers that ask for one. Both are PEM.
    ///
    /// ```
    /// # let (certificate, key) = ("", "");
    /// let options = rushgate_lock::RedisOptions::default().client_certificate(certificate, key);
    /// ```
    pub fn client_certificate(mut self, pem: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        self.client_certificate = Some((pem.into(), key.into()));
        self
    }

    /// Checks every server's certificate against this name, in place of the host that is dialled.
    ///
    /// ```
    /// let options = rushgate_lock::RedisOptions::default().server_name("redis.example");
    /// ```
    pub fn server_name(self, name: impl Into<String>) -> Self {
        Self {
            server_name: Some(name.into()),
            ..self
        }
    }

    pub(super) fn quorum_max_lease(&self) -> Duration {
        self.max_lease.unwrap_or(DEFAULT_QUORUM_MAX_LEASE)
    }

    /// A handshake takes several round trips.
    pub(super) fn handshake_timeout(&self) -> Duration {
        self.timeout * 5
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let max_lease = self.quorum_max_lease();
        let fault = if !(MIN_LEASE..=MAX_LEASE).contains(&max_lease) {
            format!("the longest lease must be from 100 ms to 24 hours, not {max_lease:?}")
        } else if !(Duration::from_millis(10)..=MAX_LEASE).contains(&self.timeout) {
            format!(
                "the timeout must be from 10 ms to 24 hours, not {:?}",
                self.timeout
            )
        } else {
            return Ok(());
        };
        Err(Error::Invalid(fault))
    }
}

impl fmt::Debug for RedisOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("RedisOptions");
        fields
            .field("max_lease", &self.max_lease)
            .field("timeout", &self.timeout);
        fields.field("restart_guard", &self.restart_guard);
        fields.field("allow_eviction", &self.allow_eviction);
        fields.field("wait_for_replicas", &self.wait_for_replicas);
        fields.finish_non_exhaustive()
    }
}
