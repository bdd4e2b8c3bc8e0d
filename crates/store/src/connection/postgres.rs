//! Connections to PostgreSQL, and its errors.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::task::JoinSet;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::postgres_url::Parameters;
use super::{ResultSets, postgres_tls, within};
use crate::row::{DriverRow, Row};
use crate::{Error, Result};

/// The server's function that warns when a commit has stopped waiting for its standby.
const STANDBY_WAIT_ROUTINE: &str = "SyncRepWaitForLSN";

pub(crate) struct Connector {
    /// One for each host of the URL. The driver would try them itself, but would wait for ever on
    /// one that accepts the connection and then says nothing.
    hosts: Vec<Config>,
    last_good_host: AtomicUsize,
    tls: MakeRustlsConnect,
}

pub(crate) struct Connection {
    client: Client,
    /// If its wait for the standby is cancelled, a commit reports success and only adds a warning.
    standby_wait_was_cancelled: Arc<AtomicBool>,
    /// The task that owns the socket. Dropping the set ends it.
    socket_task: JoinSet<()>,
}

impl Connector {
    /// Returns the connector, and the URL without its credentials.
    pub fn parse(url: &str, will_write: bool) -> Result<(Self, String)> {
        let parameters = Parameters::parse(url)?;
        let connector = Self {
            hosts: parameters.hosts(will_write)?,
            last_good_host: AtomicUsize::new(0),
            tls: MakeRustlsConnect::new(postgres_tls::config(&parameters)?),
        };
        Ok((connector, parameters.name()))
    }

    /// Tries each host for `timeout`, unless the URL sets a time of its own.
    pub async fn connect(&self, timeout: Duration) -> Result<Connection> {
        let first = self.last_good_host.load(Relaxed);
        let mut last_error = None;
        for index in (first..self.hosts.len()).chain(0..first) {
            let host = &self.hosts[index];
            let timeout = host.get_connect_timeout().copied().unwrap_or(timeout);
            match within(timeout, self.connect_to(host)).await {
                Ok(connection) => {
                    self.last_good_host.store(index, Relaxed);
                    return Ok(connection);
                }
                Err(Error::TooManyConnections) => return Err(Error::TooManyConnections),
                Err(error) => last_error = Some(error),
            }
        }
        Err(last_error.expect("a URL has at least one host"))
    }

    async fn connect_to(&self, host: &Config) -> Result<Connection> {
        let (client, mut socket) = host.connect(self.tls.clone()).await.map_err(error)?;
        let standby_wait_was_cancelled = Arc::new(AtomicBool::new(false));
        let was_cancelled = standby_wait_was_cancelled.clone();
        let mut socket_task = JoinSet::new();
        socket_task.spawn(async move {
            while let Some(Ok(message)) =
                std::future::poll_fn(|context| socket.poll_message(context)).await
            {
                if let AsyncMessage::Notice(notice) = message
                    && notice.routine() == Some(STANDBY_WAIT_ROUTINE)
                {
                    was_cancelled.store(true, Relaxed);
                }
            }
        });
        Ok(Connection {
            client,
            standby_wait_was_cancelled,
            socket_task,
        })
    }
}

impl Connection {
    /// Uses the simple query protocol, which leaves no state on the server and so suits any pooler.
    pub async fn run(&mut self, statements: &str) -> Result<ResultSets> {
        let mut replies = pin!(
            self.client
                .simple_query_raw(statements)
                .await
                .map_err(error)?
        );
        let mut sets = Vec::new();
        let mut rows = Vec::new();
        while let Some(reply) = replies.try_next().await.map_err(error)? {
            match reply {
                SimpleQueryMessage::Row(row) => rows.push(Row::new(DriverRow::Postgres(row))),
                SimpleQueryMessage::CommandComplete(_) => sets.push(std::mem::take(&mut rows)),
                _ => {}
            }
        }
        if self.standby_wait_was_cancelled.load(Relaxed) {
            return Err(Error::NoReply(
                "the wait for the standby was cancelled".into(),
            ));
        }
        Ok(sets)
    }

    pub async fn close(self) {
        drop(self.client);
        self.socket_task.join_all().await;
    }
}

fn error(error: tokio_postgres::Error) -> Error {
    let Some(error) = error.as_db_error() else {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
            error.source()
        });
        let causes: Vec<_> = causes.map(ToString::to_string).collect();
        return Error::NoReply(causes.join(": "));
    };
    // The error's detail would quote values, and its message does not.
    let message = error.message().to_owned();
    match *error.code() {
        SqlState::TOO_MANY_CONNECTIONS => Error::TooManyConnections,
        SqlState::LOCK_NOT_AVAILABLE | SqlState::T_R_DEADLOCK_DETECTED => Error::LockTimeout,
        SqlState::READ_ONLY_SQL_TRANSACTION => Error::read_only(),
        SqlState::NOT_NULL_VIOLATION | SqlState::UNIQUE_VIOLATION | SqlState::CHECK_VIOLATION => {
            Error::ConstraintViolation(message)
        }
        // PgBouncer reports a lost server as a protocol violation.
        SqlState::ADMIN_SHUTDOWN | SqlState::CRASH_SHUTDOWN | SqlState::PROTOCOL_VIOLATION => {
            Error::NoReply(message)
        }
        _ => Error::Failed(message),
    }
}
