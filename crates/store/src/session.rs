//! One connection at a time, which is never reused in an unknown state.

use std::time::{Duration, Instant};

use sqlx::pool::PoolConnection;
use sqlx::{Any, AssertSqlSafe};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};

use crate::dialect::Dialect;
use crate::row::Row;
use crate::sql::{Sql, sql};
use crate::{Error, Result, Store};

/// A little longer than the database waits for a lock.
const PATIENCE: Duration = Duration::from_secs(6);

/// A firewall may have dropped a connection that has been idle for longer, without telling either end.
const IDLE: Duration = Duration::from_secs(30);

/// Runs statements on one connection, taken at the first and kept until the session is dropped.
///
/// After an error, a timeout or a dropped future the connection is closed, which ends its
/// transaction, and the next statement takes a new one.
pub struct Session {
    pub(crate) store: Store,
    pub(crate) dialect: Dialect,
    pub(crate) patience: Duration,
    connection: Option<PoolConnection<Any>>,
    /// Whether it may use the connections that requests cannot, and otherwise its place among the rest.
    is_reserved: bool,
    place: Option<OwnedSemaphorePermit>,
    last_used: Instant,
    /// Set while a statement is under way, and so left set if its future is dropped.
    busy: bool,
    transaction: Option<Transaction>,
}

struct Transaction {
    _sole_writer: Option<OwnedMutexGuard<()>>,
}

impl Session {
    pub(crate) fn new(store: Store, is_reserved: bool) -> Self {
        let dialect = store.dialect();
        Self {
            store,
            dialect,
            patience: PATIENCE,
            connection: None,
            is_reserved,
            place: None,
            last_used: Instant::now(),
            busy: false,
            transaction: None,
        }
    }

    pub(crate) fn sql(&self) -> Sql {
        Sql::new(self.dialect)
    }

    /// The start of a query for one page in an index's order.
    pub(crate) fn paging_sql(&self) -> Sql {
        let mut sql = self.sql();
        sql.raw(self.dialect.without_sorting());
        sql
    }

    /// Statements that start a transaction, for the caller to add to and run.
    pub(crate) async fn begin(&mut self) -> Result<Sql> {
        if self.busy || self.transaction.is_some() {
            self.abandon();
        }
        self.transaction = Some(Transaction {
            _sole_writer: self.become_writer().await?,
        });
        let mut sql = self.sql();
        sql.raw(self.dialect.begin());
        Ok(sql)
    }

    /// The connection comes first, so that the writer never keeps others waiting while it waits for one.
    async fn become_writer(&mut self) -> Result<Option<OwnedMutexGuard<()>>> {
        self.connection().await?;
        Ok(self.store.sole_writer().await)
    }

    async fn connection(&mut self) -> Result<&mut PoolConnection<Any>> {
        if self.transaction.is_none() && self.last_used.elapsed() > IDLE {
            drop(self.connection.take().map(PoolConnection::detach));
        }
        self.last_used = Instant::now();
        if !self.is_reserved && self.place.is_none() {
            self.place = Some(self.store.place().await?);
        }
        Ok(match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(self.store.connect().await?),
        })
    }

    pub(crate) async fn begin_snapshot(&mut self) -> Result<()> {
        self.transaction = Some(Transaction { _sole_writer: None });
        self.run_text(self.dialect.begin_snapshot()).await.map(drop)
    }

    /// Runs the last statements of a transaction, and commits.
    pub(crate) async fn commit(&mut self, mut sql: Sql) -> Result<Vec<Row>> {
        if self.transaction.is_none() {
            return Err(Error::Unreachable(
                "the transaction has already ended".into(),
            ));
        }
        sql!(sql, "COMMIT"(self.dialect.after_transaction()));
        let rows = self.run(sql).await?;
        self.transaction = None;
        Ok(rows)
    }

    /// Ends the transaction without writing. If that fails, closing the connection does it.
    pub async fn roll_back(&mut self) {
        if self.transaction.is_some() {
            self.run_text(["ROLLBACK", self.dialect.after_transaction()].concat())
                .await
                .ok();
            self.transaction = None;
        }
    }

    /// Runs what `write` adds as one transaction, in one round trip.
    pub(crate) async fn transact(&mut self, write: impl FnOnce(&mut Sql)) -> Result<Vec<Row>> {
        let mut sql = self.begin().await?;
        write(&mut sql);
        self.commit(sql).await
    }

    /// Runs one statement that writes, as a transaction of its own.
    pub(crate) async fn write(&mut self, sql: Sql) -> Result<()> {
        let _sole_writer = self.become_writer().await?;
        self.run(sql).await.map(drop)
    }

    /// The rows of all the statements.
    pub(crate) async fn run(&mut self, sql: Sql) -> Result<Vec<Row>> {
        self.send(sql.into_packets()).await
    }

    pub(crate) async fn run_text(&mut self, text: impl Into<String>) -> Result<Vec<Row>> {
        self.send([text.into()].into_iter()).await
    }

    /// Runs a query and reads each of its rows.
    pub(crate) async fn read<T>(
        &mut self,
        sql: Sql,
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.run(sql)
            .await?
            .into_iter()
            .map(|mut row| read(&mut row))
            .collect()
    }

    async fn send(&mut self, packets: impl Iterator<Item = String>) -> Result<Vec<Row>> {
        if self.busy {
            self.abandon();
        }
        self.busy = true;
        let patience = self.patience;
        let exchange = async {
            let mut rows = Vec::new();
            for packet in packets {
                let connection = self.connection().await?;
                let query = sqlx::raw_sql(AssertSqlSafe(packet));
                rows.extend(
                    query
                        .fetch_all(&mut **connection)
                        .await?
                        .into_iter()
                        .map(Row::new),
                );
            }
            Ok(rows)
        };
        let silent = |_| Err(Error::Unreachable(format!("nothing came for {patience:?}")));
        let outcome = tokio::time::timeout(patience, exchange)
            .await
            .unwrap_or_else(silent);
        match outcome {
            Ok(_) => self.busy = false,
            Err(_) => self.abandon(),
        }
        outcome
    }

    fn abandon(&mut self) {
        drop(self.connection.take().map(PoolConnection::detach));
        (self.busy, self.transaction) = (false, None);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.busy || self.transaction.is_some() {
            self.abandon();
        }
    }
}

/// The row of a query that always has one.
pub(crate) fn only<T>(rows: Vec<T>) -> Result<T> {
    rows.into_iter()
        .next()
        .ok_or_else(|| Error::unreadable("a table has lost its one row"))
}
