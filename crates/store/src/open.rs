//! Connecting to a database and checking that it can keep the promises.

use std::sync::Arc;
use std::time::Duration;

use rushgate_domain::keyring::Keyring;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyPool, ConnectOptions, Connection, Row};
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use url::Url;

use crate::dialect::Dialect;
use crate::session::only;
use crate::{Error, Result, Session, schema};

const CONNECTIONS: u32 = 16;
/// How many of them requests cannot take, however many there are.
const RESERVED: u32 = 5;
const CONNECT_TIME: Duration = Duration::from_secs(2);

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
pub struct Store(Arc<Shared>);

struct Shared {
    pool: AnyPool,
    dialect: Dialect,
    name: String,
    places: Arc<Semaphore>,
    /// SQLite makes a second writer poll, which starves it beside a busy one. This queue is fair.
    sole_writer: Option<Arc<Mutex<()>>>,
}

impl Store {
    /// Opens the database at `url`, and returns it with the keys that its nodes share.
    pub async fn open(url: &str, access: Access) -> Result<(Self, Keyring)> {
        let (dialect, options, name) = understand(url, access)?;
        let failed =
            |cause: &dyn std::fmt::Display| Error::Setup(format!("cannot use {name}: {cause}"));
        // A pool would keep trying, and then report only that it had timed out.
        let probe = async {
            let mut connection = options.connect().await?;
            // Only MariaDB runs what this kind of comment holds.
            let brand = sqlx::raw_sql("SELECT 1 /*M! , 2 */")
                .fetch_one(&mut connection)
                .await?;
            connection.close().await.map(|()| {
                if brand.len() == 2 {
                    Dialect::MariaDb
                } else {
                    dialect
                }
            })
        };
        let probed = tokio::time::timeout(Duration::from_secs(10), probe).await;
        let dialect = probed
            .map_err(|_| failed(&"no answer in 10 s"))?
            .map_err(|error| failed(&error))?;
        let pool = AnyPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(CONNECT_TIME)
            .after_connect(move |connection, _| {
                let settings = sqlx::raw_sql(dialect.session_settings());
                Box::pin(async move {
                    sqlx::Executor::execute(connection, settings)
                        .await
                        .map(drop)
                })
            })
            .connect_lazy_with(options);
        let places = Arc::new(Semaphore::new((CONNECTIONS - RESERVED) as usize));
        let sole_writer = (dialect == Dialect::Sqlite).then(Arc::default);
        let store = Self(Arc::new(Shared {
            pool,
            dialect,
            name: name.clone(),
            places,
            sole_writer,
        }));
        let secret = store
            .prepare(access)
            .await
            .map_err(|error| failed(&error))?;
        Ok((store, Keyring::new(&secret)))
    }

    async fn prepare(&self, access: Access) -> Result<[u8; 32]> {
        let mut session = self.session();
        session.patience = Duration::from_secs(600);
        let (query, remedy) = self.dialect().lax_commits();
        if access == Access::Serve && only(session.run_text(query).await?)?.number::<i64>()? != 0 {
            return Err(Error::Setup(format!(
                "it does not flush its commits, so a crash would lose orders that were answered; \
                 {remedy}, or pass --accept-unflushed-commits"
            )));
        }
        schema::ensure(&mut session, access != Access::Inspect).await
    }

    pub fn session(&self) -> Session {
        Session::new(self.clone(), false)
    }

    /// A session that keeps its connection for good. There may be five.
    pub fn reserved_session(&self) -> Session {
        Session::new(self.clone(), true)
    }

    pub(crate) async fn place(&self) -> Result<OwnedSemaphorePermit> {
        let place = tokio::time::timeout(CONNECT_TIME, self.0.places.clone().acquire_owned()).await;
        place.ok().and_then(Result::ok).ok_or(Error::Crowded)
    }

    /// Whether it is SQLite, where only one transaction writes at a time.
    pub fn is_embedded(&self) -> bool {
        self.0.dialect == Dialect::Sqlite
    }

    /// The database's URL without its credentials.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Waits for the connections to close. SQLite then folds its log into the main file.
    pub async fn close(&self) {
        tokio::time::timeout(Duration::from_secs(2), self.0.pool.close())
            .await
            .ok();
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.0.dialect
    }

    pub(crate) async fn connect(&self) -> Result<PoolConnection<Any>> {
        Ok(self.0.pool.acquire().await?)
    }

    pub(crate) async fn sole_writer(&self) -> Option<OwnedMutexGuard<()>> {
        Some(self.0.sole_writer.clone()?.lock_owned().await)
    }
}

/// The dialect, the driver's options, and a name for messages.
fn understand(text: &str, access: Access) -> Result<(Dialect, AnyConnectOptions, String)> {
    let wrong = |problem: &str| Error::Setup(format!("the database URL {problem}"));
    let dialect = match text.split(':').next().unwrap_or_default() {
        "sqlite" => Dialect::Sqlite,
        "mysql" | "mariadb" => Dialect::MySql,
        "postgres" | "postgresql" => Dialect::Postgres,
        _ => return Err(wrong("must start with sqlite:, mysql:// or postgres://")),
    };
    let mut url = Url::parse(text).map_err(|error| wrong(&format!("is malformed: {error}")))?;
    let name = if dialect == Dialect::Sqlite {
        let name = text.split('?').next().unwrap_or(text).to_owned();
        if !url.query_pairs().any(|(key, _)| key == "mode") && access != Access::Inspect {
            url.query_pairs_mut().append_pair("mode", "rwc");
        }
        name
    } else if url.path().len() < 2 {
        return Err(wrong("must end in a database's name, as in /shop"));
    } else {
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        format!(
            "{}://{}{port}{}",
            url.scheme(),
            url.host_str().unwrap_or_default(),
            url.path()
        )
    };
    sqlx::any::install_default_drivers();
    let options = AnyConnectOptions::from_url(&url).map_err(|_| wrong("is malformed"))?;
    // The driver would log slow statements, and with them buyers' ids.
    Ok((dialect, options.disable_statement_logging(), name))
}
