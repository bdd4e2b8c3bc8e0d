//! One connection to any of the databases, and how to open it.
//!
//! SQLite and MySQL use sqlx. PostgreSQL uses tokio-postgres, which has channel binding and lets us
//! choose whom TLS trusts.

mod mysql;
mod postgres;
mod postgres_tls;
mod postgres_url;
mod sqlite;

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection};
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Either};

use crate::dialect::Dialect;
use crate::row::{DriverRow, Row};
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// The rows of each statement, in order.
pub(crate) type ResultSets = Vec<Vec<Row>>;

pub(crate) enum Connector {
    Sqlite(Box<SqliteConnectOptions>),
    MySql(Box<MySqlConnectOptions>),
    Postgres(postgres::Connector),
}

/// Dropping it closes it, which ends its transaction.
pub(crate) enum Connection {
    Sqlite(SqliteConnection),
    MySql(MySqlConnection),
    Postgres(postgres::Connection),
}

fn bad_url(problem: impl std::fmt::Display) -> Error {
    Error::Setup(format!("bad database URL: {problem}"))
}

impl Connector {
    /// Returns the connector, and the URL without its credentials.
    pub fn parse(url: &str, will_write: bool) -> Result<(Self, String)> {
        match url.split(':').next().unwrap_or_default() {
            "sqlite" => sqlite::parse(url, will_write)
                .map(|(options, name)| (Self::Sqlite(Box::new(options)), name)),
            "mysql" | "mariadb" => {
                mysql::parse(url).map(|(options, name)| (Self::MySql(Box::new(options)), name))
            }
            "postgres" | "postgresql" => postgres::Connector::parse(url, will_write)
                .map(|(connector, name)| (Self::Postgres(connector), name)),
            _ => Err(bad_url(
                "it must start with sqlite:, mysql:// or postgres://",
            )),
        }
    }

    /// MariaDB counts as MySQL here, since only the server can tell them apart.
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::MySql(_) => Dialect::MySql,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }

    /// `min_timeout` gives a slow server longer than usual.
    pub async fn connect(&self, min_timeout: Duration) -> Result<Connection> {
        let timeout = CONNECT_TIMEOUT.max(min_timeout);
        let connected = match self {
            Self::Sqlite(options) => options
                .connect()
                .await
                .map(Connection::Sqlite)
                .map_err(sqlite::error),
            Self::MySql(options) => {
                within(timeout, async {
                    options
                        .connect()
                        .await
                        .map(Connection::MySql)
                        .map_err(mysql::error)
                })
                .await
            }
            Self::Postgres(connector) => connector.connect(timeout).await.map(Connection::Postgres),
        };
        connected.map_err(nothing_sent)
    }
}

/// Restates an error that came before any of the caller's statements was sent.
pub(crate) fn nothing_sent(error: Error) -> Error {
    match error {
        Error::NoReply(cause) | Error::Failed(cause) => Error::CannotConnect(cause),
        other => other,
    }
}

pub(crate) async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let timed_out = |_| Err(Error::NoReply(format!("nothing came for {timeout:?}")));
    tokio::time::timeout(timeout, work)
        .await
        .unwrap_or_else(timed_out)
}

impl Connection {
    /// Runs statements in one round trip. The first that fails ends them.
    pub async fn run(&mut self, statements: String) -> Result<ResultSets> {
        match self {
            Self::Sqlite(connection) => {
                let replies = sqlx::raw_sql(AssertSqlSafe(statements)).fetch_many(connection);
                collect(replies, DriverRow::Sqlite)
                    .await
                    .map_err(sqlite::error)
            }
            Self::MySql(connection) => {
                let replies = sqlx::raw_sql(AssertSqlSafe(statements)).fetch_many(connection);
                collect(replies, DriverRow::MySql)
                    .await
                    .map_err(mysql::error)
            }
            Self::Postgres(connection) => connection.run(&statements).await,
        }
    }

    /// Says goodbye, which lets SQLite fold its log into the main file.
    pub async fn close(self) {
        match self {
            Self::Sqlite(connection) => _ = connection.close().await,
            Self::MySql(connection) => _ = connection.close().await,
            Self::Postgres(connection) => connection.close().await,
        }
    }
}

async fn collect<Done, R>(
    mut replies: futures_util::stream::BoxStream<'_, sqlx::Result<Either<Done, R>>>,
    wrap: fn(R) -> DriverRow,
) -> sqlx::Result<ResultSets> {
    let mut sets = Vec::new();
    let mut rows = Vec::new();
    while let Some(reply) = replies.try_next().await? {
        match reply {
            Either::Left(_) => sets.push(std::mem::take(&mut rows)),
            Either::Right(row) => rows.push(Row::new(wrap(row))),
        }
    }
    Ok(sets)
}
