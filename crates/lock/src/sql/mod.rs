//! Locks as rows of one table, timed by the database's clock.
//!
//! Every statement commits by itself, so a client that freezes holds no row lock. Each write names
//! the token or the holder that it expects, and does nothing if that has changed.

mod connection;
mod database;
mod options;
mod rows;
mod statements;
pub(crate) mod url;
mod worker;

use std::hash::BuildHasher;
use std::sync::Arc;

use self::database::Database;
pub use self::options::DatabaseOptions;
use self::worker::Worker;
use crate::backend::Backend;
use crate::client::Client;
use crate::identity::Identity;
use crate::locks::MAX_LEASE;
use crate::outbox::Lane;
use crate::watchdog::{Watchdog, Watchdogs};
use crate::{Error, Locks, Status, background};

pub(crate) struct Table {
    /// Each uses one connection at a time. A name always takes the same lane.
    lanes: Vec<(Lane, Arc<Worker>)>,
}

impl Table {
    pub fn lane(&self, name: &str) -> &Lane {
        &self.way(name).0
    }

    pub async fn inspect(&self, name: &str, and_break: bool) -> Result<Status, Error> {
        background::run(self.way(name).1.clone().inspect(name.to_owned(), and_break)).await
    }

    pub async fn flush(&self) {
        for (lane, _) in &self.lanes {
            lane.flush().await;
        }
    }

    fn way(&self, name: &str) -> &(Lane, Arc<Worker>) {
        &self.lanes[rustc_hash::FxBuildHasher.hash_one(name) as usize % self.lanes.len()]
    }
}

impl Locks {
    /// Keeps locks in the table `rushgate_locks`, which is created if it is missing. The URL starts
    /// with `mysql://`, `postgres://` or `sqlite:`, and needs the cargo feature of that name.
    ///
    /// It uses up to four connections, and reconnects by itself. Waiters of one process are served
    /// in order; between processes the longest waiter goes next as a rule, and finds out by polling.
    ///
    /// ```
    /// # #[cfg(not(feature = "sqlite"))] fn main() {}
    /// # #[cfg(feature = "sqlite")]
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("locks.db");
    /// let locks = rushgate_lock::Locks::database(&format!("sqlite:{}", path.display())).await?;
    /// locks.acquire("report").await?.release().await?;
    /// # Ok(()) }
    /// ```
    pub async fn database(url: &str) -> Result<Self, Error> {
        Self::database_with(url, DatabaseOptions::default()).await
    }

    /// [Connects](Self::database) with other than the default options.
    ///
    /// ```
    /// # use rushgate_lock::{DatabaseOptions, Error, Locks};
    /// # #[tokio::main] async fn main() {
    /// let options = DatabaseOptions::default().restart_guard(false);
    /// assert!(matches!(Locks::database_with("nonsense", options).await, Err(Error::Invalid(_))));
    /// # }
    /// ```
    pub async fn database_with(url: &str, options: DatabaseOptions) -> Result<Self, Error> {
        let database = Arc::new(Database::parse(url, options)?);
        let identity = Identity::random();
        let lane = |_| {
            let worker = Arc::new(Worker::new(database.clone(), identity.clone()));
            let (lane, outbox) = Lane::new();
            background::runtime().spawn(worker.clone().serve(outbox));
            (lane, worker)
        };
        let lanes: Vec<_> = (0..database.connections()).map(lane).collect();
        background::run(lanes[0].1.clone().prepare()).await?;
        let watchdogs = Watchdogs::Shared(Watchdog::on(background::runtime().clone()));
        let backend = Backend::Sql(Table { lanes });
        Ok(Self::new(Client::new(
            backend,
            Arc::default(),
            watchdogs,
            MAX_LEASE,
        )))
    }
}
