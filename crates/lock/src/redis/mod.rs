//! Locks on Redis: one server, Sentinel, Cluster, or a Redlock quorum.

mod address;
mod batch;
mod connection;
mod contended;
mod courier;
mod dial;
mod discovery;
mod handshake;
mod info;
mod keys;
mod link;
mod node;
mod options;
mod plan;
mod quorum;
mod record;
mod replication;
mod router;
mod run;
mod session;
mod standby;
mod tenure;
mod tls;
mod topology;
mod wire;

use std::sync::Arc;

use tokio::runtime::Handle;

use self::address::Setup;
use self::dial::Dialer;
pub use self::link::RedisLink;
pub use self::options::RedisOptions;
pub(crate) use self::quorum::Quorum;
pub(crate) use self::router::Router;
use crate::backend::Backend;
use crate::client::Client;
use crate::identity::Identity;
use crate::lines::Lines;
use crate::locks::MAX_LEASE;
use crate::watchdog::{Watchdog, Watchdogs};
use crate::{Error, Locks, background};

/// What all connections of one client share.
struct Context {
    identity: Identity,
    lines: Arc<Lines>,
    watchdog: Arc<Watchdog>,
    /// The runtime that connected.
    home: Handle,
    dialer: Dialer,
    options: RedisOptions,
}

impl Locks {
    /// Connects to Redis 6.2 or later, or Valkey. From then on it reconnects by itself.
    ///
    /// | URLs | Set-up |
    /// |---|---|
    /// | `redis://[user:password@]host[:port][/db]` | one server |
    /// | `redis+sentinel://[user:password@]host,host/master[/db]` | Sentinel |
    /// | `redis+cluster://[user:password@]host,host` | Cluster |
    /// | three or more of the first kind | a Redlock quorum |
    ///
    /// `rediss` in place of `redis` turns on TLS. Sentinels that need a login of their own get it
    /// from `?sentinel_password=` and `sentinel_username=`.
    ///
    /// A server that can evict locks is refused. One that has just started grants nothing until it
    /// has been up for a lease. [`RedisOptions`] can turn both off.
    ///
    /// ```ignore,standalone_crate
    /// # // Needs redis-server, so `scripts/test` runs it and plain `cargo test` does not.
    /// # #[tokio::main] async fn main() -> Result<(), rushgate_lock::Error> {
    /// # let server = rushgate_testkit::redis::RedisServer::start();
    /// # let url = server.url();
    /// use std::time::Duration;
    ///
    /// use rushgate_lock::{Error, Locks};
    ///
    /// let (here, elsewhere) = (Locks::redis(&[&url]).await?, Locks::redis(&[&url]).await?);
    /// let guard = here.with_lease(Duration::from_secs(1)).acquire("report").await?;
    /// assert!(matches!(elsewhere.try_acquire("report").await, Err(Error::Busy)));
    /// guard.release().await?;
    /// # Ok(()) }
    /// ```
    pub async fn redis(urls: &[impl AsRef<str>]) -> Result<Self, Error> {
        Self::redis_with(urls, RedisOptions::default()).await
    }

    /// [Connects](Self::redis) with other than the default options.
    ///
    /// ```ignore,standalone_crate
    /// # // Needs redis-server.
    /// # use std::time::Duration;
    /// # use rushgate_lock::{Error, Locks, RedisOptions};
    /// # use rushgate_testkit::redis::RedisServer;
    /// # #[tokio::main] async fn main() -> Result<(), Error> {
    /// # let servers = [(); 3].map(|()| RedisServer::start());
    /// # let three_urls = servers.each_ref().map(RedisServer::url);
    /// let longest = Duration::from_secs(1);
    /// let options = RedisOptions::default().max_lease(longest);
    /// let quorum = Locks::redis_with(&three_urls, options).await?.with_lease(longest);
    /// // These nodes have just started, so they first sit out the longest lease.
    /// quorum.acquire("report").await?.release().await?;
    /// # Ok(()) }
    /// ```
    pub async fn redis_with(
        urls: &[impl AsRef<str>],
        options: RedisOptions,
    ) -> Result<Self, Error> {
        options.check()?;
        let setup = Setup::parse(urls)?;
        if setup.uses_tls() {
            tls::seed_background_thread().await;
        }
        let context = Arc::new(Context {
            identity: Identity::random(),
            lines: Arc::default(),
            watchdog: Watchdog::on(background::runtime().clone()),
            home: Handle::current(),
            dialer: Dialer::new(&options, &setup)?,
            options,
        });
        let (backend, max_lease) = match setup {
            Setup::Quorum(nodes) => {
                let quorum = Quorum::connect(nodes, &context).await?;
                (
                    Backend::Quorum(Arc::new(quorum)),
                    context.options.quorum_max_lease(),
                )
            }
            Setup::Routed(source) => {
                let router = background::run(Router::connect(source, context.clone())).await?;
                (Backend::Redis(router), MAX_LEASE)
            }
        };
        let watchdogs = Watchdogs::Shared(context.watchdog.clone());
        Ok(Self::new(Client::new(
            backend,
            context.lines.clone(),
            watchdogs,
            max_lease,
        )))
    }
}
