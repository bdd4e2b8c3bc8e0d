//! Which database a URL names, and how to connect to it.

use std::time::Duration;

use parking_lot::Mutex;
use sqlx::ConnectOptions;

use super::DatabaseOptions;
use super::connection::{Connection, Driver};
use super::statements::Dialect;
use crate::Error;

/// How long a database may take to answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Database {
    options: Options,
    guard: DatabaseOptions,
    /// Shared by the lanes, so that a client with one lock has one connection.
    pub idle: Mutex<Vec<Connection>>,
    /// Names the database in errors, without its password.
    pub title: String,
    pub dialect: Dialect,
}

enum Options {
    #[cfg(feature = "mysql")]
    MySql(sqlx::mysql::MySqlConnectOptions),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::postgres::PgConnectOptions),
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::sqlite::SqliteConnectOptions),
}

impl Database {
    pub fn parse(url: &str, guard: DatabaseOptions) -> Result<Self, Error> {
        super::url::check_url(url)?;
        let bad_url = |error| Error::Invalid(format!("bad database URL: {error}"));
        let (title, options, dialect) = match url.split_once(':').unwrap_or_default().0 {
            #[cfg(feature = "mysql")]
            "mysql" | "mariadb" => {
                use sqlx::mysql::MySqlSslMode::{Preferred, Required, VerifyCa};
                let mut options: sqlx::mysql::MySqlConnectOptions = url.parse().map_err(bad_url)?;
                if names_authority(url) && matches!(options.get_ssl_mode(), Preferred | Required) {
                    options = options.ssl_mode(VerifyCa);
                }
                let title = format!("MySQL at {}:{}", options.get_host(), options.get_port());
                let dialect = Dialect {
                    now: "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
                    bytes: "VARBINARY(512)",
                    unless_present: "ON DUPLICATE KEY UPDATE name = name",
                    table_options: " ENGINE = InnoDB",
                    hex: ["X'", "'"],
                    preamble: "",
                };
                (
                    title,
                    Options::MySql(options.disable_statement_logging()),
                    dialect,
                )
            }
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => {
                use sqlx::postgres::PgSslMode::{Prefer, Require, VerifyCa};
                let mut options: sqlx::postgres::PgConnectOptions = url.parse().map_err(bad_url)?;
                if names_authority(url) && matches!(options.get_ssl_mode(), Prefer | Require) {
                    options = options.ssl_mode(VerifyCa);
                }
                let title = format!(
                    "PostgreSQL at {}:{}",
                    options.get_host(),
                    options.get_port()
                );
                let dialect = Dialect {
                    now: "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000)::BIGINT",
                    bytes: "BYTEA",
                    unless_present: "ON CONFLICT DO NOTHING",
                    table_options: "",
                    hex: ["decode('", "', 'hex')"],
                    preamble: "SET LOCAL lock_timeout = 250; SET LOCAL synchronous_commit = on; \
                               SET LOCAL bytea_output = hex; ",
                };
                // PgBouncer refuses this parameter, and the lock has no floats.
                let options = options.extra_float_digits(None).disable_statement_logging();
                (title, Options::Postgres(options), dialect)
            }
            #[cfg(feature = "sqlite")]
            "sqlite" => {
                let options: sqlx::sqlite::SqliteConnectOptions = url.parse().map_err(bad_url)?;
                let in_memory = url.contains(":memory:") || url.contains("mode=memory");
                if in_memory || options.get_filename().as_os_str().is_empty() {
                    let fault = "name a file, or no other process would see the locks";
                    return Err(Error::Invalid(format!("bad database URL: {fault}")));
                }
                let title = format!("SQLite at {}", options.get_filename().display());
                let options = options
                    .disable_statement_logging()
                    .create_if_missing(true)
                    .journal_mode(sqlx::sqlite::SqliteJournalMode::Wal)
                    .busy_timeout(TIMEOUT);
                let dialect = Dialect {
                    now: "(CAST(unixepoch('subsec') * 1000 AS INTEGER) * 1000)",
                    bytes: "BLOB",
                    unless_present: "ON CONFLICT DO NOTHING",
                    table_options: " WITHOUT ROWID",
                    hex: ["X'", "'"],
                    preamble: "",
                };
                (title, Options::Sqlite(options), dialect)
            }
            _ => {
                let forms = [
                    (cfg!(feature = "mysql"), "mysql://"),
                    (cfg!(feature = "postgres"), "postgres://"),
                    (cfg!(feature = "sqlite"), "sqlite:"),
                ];
                let forms: Vec<_> = forms
                    .iter()
                    .filter(|form| form.0)
                    .map(|form| form.1)
                    .collect();
                let forms = forms.join(" or ");
                return Err(Error::Invalid(format!(
                    "bad database URL: it must start with {forms}"
                )));
            }
        };
        Ok(Self {
            options,
            guard,
            idle: Mutex::default(),
            title,
            dialect,
        })
    }

    pub fn connections(&self) -> usize {
        match self.options {
            // It has one writer at a time.
            #[cfg(feature = "sqlite")]
            Options::Sqlite(_) => 1,
            #[cfg(any(feature = "mysql", feature = "postgres"))]
            _ => 4,
        }
    }

    pub async fn connect(&self) -> sqlx::Result<Connection> {
        let (driver, uptime) = match &self.options {
            #[cfg(feature = "mysql")]
            Options::MySql(options) => {
                let mut connection = options.connect().await?;
                // A server may be set to leave each statement's transaction open. A second is the
                // shortest wait for a lock that MySQL has.
                let settings =
                    "SET autocommit = 1, innodb_lock_wait_timeout = 1, lock_wait_timeout = 1";
                sqlx::raw_sql(settings).execute(&mut connection).await?;
                let uptime = uptime_if_unflushed(&mut connection).await?;
                (Driver::MySql(connection), uptime)
            }
            #[cfg(feature = "postgres")]
            Options::Postgres(options) => (Driver::Postgres(options.connect().await?), None),
            #[cfg(feature = "sqlite")]
            Options::Sqlite(options) => (Driver::Sqlite(options.connect().await?), None),
        };
        let uptime = uptime.filter(|_| self.guard.restart_guard);
        let uptime = uptime.map(|uptime| (uptime, tokio::time::Instant::now()));
        let preamble = self.dialect.preamble;
        Ok(Connection {
            driver,
            preamble,
            uptime,
            max_lease: self.guard.max_lease,
        })
    }
}

/// Whoever names an authority wants it checked, which the driver does only in the verifying modes.
#[cfg(any(feature = "mysql", feature = "postgres"))]
fn names_authority(url: &str) -> bool {
    const NAMES: [&str; 4] = ["ssl-ca", "sslca", "sslrootcert", "ssl-root-cert"];
    url::Url::parse(url).is_ok_and(|url| url.query_pairs().any(|(name, _)| NAMES.contains(&&*name)))
}

/// A session cannot make MySQL flush its commits. If the server does not, it may have lost locks
/// when it last stopped, so its uptime matters.
#[cfg(feature = "mysql")]
async fn uptime_if_unflushed(
    connection: &mut sqlx::MySqlConnection,
) -> sqlx::Result<Option<Duration>> {
    use sqlx::Row;
    let question = "SHOW GLOBAL STATUS \
                    WHERE Variable_name = 'Uptime' AND @@innodb_flush_log_at_trx_commit IN (0, 2)";
    let rows = sqlx::raw_sql(question).fetch_all(connection).await?;
    let Some(row) = rows.first() else {
        return Ok(None);
    };
    let seconds: u64 = row.try_get::<&str, _>(1)?.parse().unwrap_or(0);
    // It is a difference of whole seconds, so it can be a second too long.
    Ok(Some(Duration::from_secs(seconds.saturating_sub(1))))
}
