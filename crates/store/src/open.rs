//! Opening a store: connecting, checking the server, and migrating the tables.

use std::sync::Arc;
use std::time::Duration;

use rushgate_domain::keyring::Keyring;
use tokio::sync::Semaphore;

use crate::connection::Connector;
use crate::dialect::Dialect;
use crate::pool::{MAX_CONNECTIONS, Pool, Requirements};
use crate::session::{Shared, only};
use crate::{Error, Result, Session, migration};

/// How many connections requests cannot take, so that the node's own work always gets one.
const RESERVED_CONNECTIONS: usize = 6;
/// A database that sleeps when it is idle needs a while for its first connection.
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Creates and migrates the tables, and insists that commits reach the disk.
    Serve,
    /// The same on a database that may lose its last commits in a crash.
    ServeWithoutFlush,
    /// Changes nothing, and fails if there is no store.
    Inspect,
}

/// A handle on one database. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    request_quota: Arc<Semaphore>,
    name: Arc<str>,
}

impl Store {
    /// Opens the database at `url`, and returns it with the keys that its nodes share.
    pub async fn open(url: &str, access: Access) -> Result<(Self, Keyring)> {
        let (connector, name) = Connector::parse(url, access != Access::Inspect)?;
        let connector = Arc::new(connector);
        let requirements = Requirements {
            writable: access != Access::Inspect,
            // The only SQLite that does not flush is one in memory, which connections cannot share.
            flushes_commits: access == Access::Serve || connector.dialect() == Dialect::Sqlite,
            current_format: false,
        };
        let (dialect, secret) = prepare(connector.clone(), requirements)
            .await
            .map_err(|error| Error::Setup(format!("cannot use {name}: {error}")))?;
        let shared = Shared {
            pool: Pool::new(
                connector,
                Requirements {
                    current_format: true,
                    ..requirements
                },
            ),
            dialect,
            writer_queue: (dialect == Dialect::Sqlite).then(Arc::default),
        };
        let store = Self {
            shared: Arc::new(shared),
            request_quota: Arc::new(Semaphore::new(MAX_CONNECTIONS - RESERVED_CONNECTIONS)),
            name: name.into(),
        };
        Ok((store, Keyring::new(&secret)))
    }

    /// A session for a request. It shares a limited number of connections with the others.
    pub fn session(&self) -> Session {
        Session::new(self.shared.clone(), Some(self.request_quota.clone()))
    }

    /// A session for the node's own work, which no flood of requests can keep waiting.
    pub fn priority_session(&self) -> Session {
        Session::new(self.shared.clone(), None)
    }

    /// Whether it is SQLite, where only one transaction writes at a time.
    pub fn is_embedded(&self) -> bool {
        self.shared.dialect == Dialect::Sqlite
    }

    /// The database's URL without its credentials.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Keeps some connections open and in working order. Call it every few seconds.
    pub async fn keep_alive(&self) {
        if !self.is_embedded() {
            self.shared.pool.keep_alive().await;
        }
    }

    /// Closes the connections. SQLite then folds its log into the main file.
    pub async fn close(&self) {
        tokio::time::timeout(Duration::from_secs(2), self.shared.pool.close())
            .await
            .ok();
    }
}

/// Finds out which database it is, brings its tables up to date, and returns the store's secret.
async fn prepare(
    connector: Arc<Connector>,
    requirements: Requirements,
) -> Result<(Dialect, [u8; 32])> {
    let dialect = connector.dialect();
    let pool = Pool::new(connector, requirements);
    pool.release(pool.open(FIRST_CONNECT_TIMEOUT).await?);
    let shared = Arc::new(Shared {
        pool,
        dialect,
        writer_queue: None,
    });
    let mut session = Session::new(shared.clone(), None);
    // Only MariaDB runs what this kind of comment holds.
    if only(session.run_text("SELECT 0 /*M! + 1 */").await?)?.flag()? {
        session.dialect = Dialect::MariaDb;
    }
    if session.dialect == Dialect::Postgres {
        // A pooler in statement mode refuses this, and names the mode in its error.
        let begin = session.begin().await?;
        session.run(begin).await?;
        session.roll_back().await;
    }
    let secret = migration::ensure_current(&mut session, requirements.writable).await?;
    shared.pool.close().await;
    Ok((session.dialect, secret))
}
