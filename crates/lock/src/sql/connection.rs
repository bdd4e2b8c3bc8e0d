//! One connection to any of the three databases.

use std::time::Duration;

use sqlx::{AssertSqlSafe, FromRow, raw_sql};
use tokio::time::Instant;

pub(super) struct Connection {
    pub driver: Driver,
    pub preamble: &'static str,
    /// For a server that can lose its last commits in a crash: its uptime, and when that was read.
    pub uptime: Option<(Duration, Instant)>,
    pub max_lease: Duration,
}

pub(super) enum Driver {
    #[cfg(feature = "mysql")]
    MySql(sqlx::MySqlConnection),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgConnection),
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqliteConnection),
}

/// Expands `$body` once for each driver.
macro_rules! on_driver {
    ($connection:expr, $driver:ident => $body:expr) => {
        match &mut $connection.driver {
            #[cfg(feature = "mysql")]
            Driver::MySql($driver) => $body,
            #[cfg(feature = "postgres")]
            Driver::Postgres($driver) => $body,
            #[cfg(feature = "sqlite")]
            Driver::Sqlite($driver) => $body,
        }
    };
}

pub(super) struct Row {
    pub now: i64,
    pub holder: Vec<u8>,
    pub token: i64,
    pub expires_at: i64,
    pub broken: bool,
    pub next_holder: Vec<u8>,
    pub next_since: i64,
    pub next_until: i64,
}

impl Connection {
    /// Runs a statement, and tells whether it matched a row.
    pub async fn write(&mut self, sql: String) -> sqlx::Result<bool> {
        let query = raw_sql(self.with_preamble(&sql));
        on_driver!(self, driver => Ok(query.execute(driver).await?.rows_affected() > 0))
    }

    pub async fn read_row(&mut self, sql: String) -> sqlx::Result<Option<Row>> {
        type Columns = (i64, Vec<u8>, i64, i64, i64, Vec<u8>, i64, i64);
        let query = raw_sql(self.with_preamble(&sql));
        let columns = on_driver!(self, driver => {
            query.fetch_all(driver).await?.first().map(Columns::from_row).transpose()?
        });
        Ok(columns.map(
            |(now, holder, token, expires_at, broken, next_holder, next_since, next_until)| {
                let broken = broken != 0;
                Row {
                    now,
                    holder,
                    token,
                    expires_at,
                    broken,
                    next_holder,
                    next_since,
                    next_until,
                }
            },
        ))
    }

    pub async fn read_names(&mut self, sql: String) -> sqlx::Result<Vec<Vec<u8>>> {
        let query = raw_sql(self.with_preamble(&sql));
        on_driver!(self, driver => {
            query.fetch_all(driver).await?.iter().map(|row| sqlx::Row::try_get(row, 0)).collect()
        })
    }

    /// How much longer a server that may have lost a lease of this length has to sit out.
    pub fn sit_out_left(&self, lease: Duration) -> Option<Duration> {
        let (uptime, read_at) = self.uptime?;
        lease
            .max(self.max_lease)
            .checked_sub(uptime + read_at.elapsed())
    }

    fn with_preamble(&self, sql: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(format!("{}{sql}", self.preamble))
    }
}

/// Whether a statement gave up waiting for a lock that some transaction holds.
pub(super) fn is_lock_timeout(error: &sqlx::Error) -> bool {
    const POSTGRES_LOCK_NOT_AVAILABLE: &str = "55P03";
    let Some(error) = error.as_database_error() else {
        return false;
    };
    #[cfg(feature = "mysql")]
    if let Some(error) = error.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>() {
        const LOCK_WAIT_TIMEOUT: u16 = 1205;
        return error.number() == LOCK_WAIT_TIMEOUT;
    }
    error
        .code()
        .is_some_and(|code| code == POSTGRES_LOCK_NOT_AVAILABLE)
}
