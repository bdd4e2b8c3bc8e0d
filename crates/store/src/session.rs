//! Running statements and transactions on the pool's connections.

use std::sync::Arc;
use std::time::Duration;

use rushgate_domain::change::BatchId;
use tokio::sync::{Mutex, OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::connection::ResultSets;
use crate::dialect::Dialect;
use crate::pool::{ACQUIRE_TIMEOUT, Pool, PooledConnection};
use crate::row::Row;
use crate::sql::{Sql, Value, sql};
use crate::{Error, Result};

/// A little longer than the database waits for a lock.
const REPLY_TIMEOUT: Duration = Duration::from_secs(6);

/// What all the sessions of one store have in common.
pub(crate) struct Shared {
    pub pool: Pool,
    pub dialect: Dialect,
    /// SQLite makes a second writer poll, which starves it beside a busy one. This queue is fair.
    pub writer_queue: Option<Arc<Mutex<()>>>,
}

/// Takes a connection for each round trip, or for each transaction.
///
/// An error ends the transaction. A connection whose future is dropped is closed, so none is ever
/// used again in an unknown state.
pub struct Session {
    pub(crate) shared: Arc<Shared>,
    pub(crate) dialect: Dialect,
    pub(crate) timeout: Duration,
    /// Limits how many connections the sessions of this kind have between them.
    quota: Option<Arc<Semaphore>>,
    transaction: Option<Checkout>,
    /// The connection that [`Self::poll`] keeps to itself.
    pub(crate) poll_connection: Option<PooledConnection>,
}

/// A connection that is in use.
struct Checkout {
    pooled: PooledConnection,
    /// Whether the connection can go back to the pool. It cannot if its settings were changed.
    is_reusable: bool,
    _quota: Option<OwnedSemaphorePermit>,
    _writer: Option<OwnedMutexGuard<()>>,
}

impl Session {
    pub(crate) fn new(shared: Arc<Shared>, quota: Option<Arc<Semaphore>>) -> Self {
        Self {
            dialect: shared.dialect,
            shared,
            timeout: REPLY_TIMEOUT,
            quota,
            transaction: None,
            poll_connection: None,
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

    async fn check_out(&mut self, will_write: bool) -> Result<Checkout> {
        let quota = match self.quota.clone() {
            Some(quota) => {
                let permit = tokio::time::timeout(ACQUIRE_TIMEOUT, quota.acquire_owned()).await;
                Some(
                    permit
                        .ok()
                        .and_then(Result::ok)
                        .ok_or(Error::PoolExhausted)?,
                )
            }
            None => None,
        };
        // The connection comes first, so that the writer never keeps others waiting while it waits.
        let pooled = self.shared.pool.acquire().await?;
        let writer = match self.shared.writer_queue.clone() {
            Some(queue) if will_write => Some(queue.lock_owned().await),
            _ => None,
        };
        Ok(Checkout {
            pooled,
            is_reusable: true,
            _quota: quota,
            _writer: writer,
        })
    }

    fn check_in(&self, checkout: Checkout) {
        if checkout.is_reusable {
            self.shared.pool.release(checkout.pooled);
        }
    }

    /// PostgreSQL gets its settings with each transaction, because a pooler may give each one
    /// another server connection.
    pub(crate) fn settings(&self) -> [&'static str; 2] {
        let must_flush = self.shared.pool.requirements.flushes_commits;
        let durability = if must_flush {
            self.dialect.synchronous_commit()
        } else {
            ""
        };
        [self.dialect.transaction_settings(), durability]
    }

    /// A number to store in a column that is NOT NULL. It is NULL if the server has stopped meeting
    /// the requirements, so that the write fails even before the connection is next checked. Only
    /// MySQL needs this: it lets its administrators write while it is read-only.
    pub(crate) fn guarded(&self, batch: BatchId) -> Value<'static> {
        let mut conditions = Vec::new();
        if matches!(self.dialect, Dialect::MySql | Dialect::MariaDb) {
            conditions.push(self.dialect.is_read_only());
            if self.shared.pool.requirements.flushes_commits {
                conditions.push(self.dialect.does_not_flush());
            }
        }
        Value::NullIf {
            conditions,
            otherwise: batch.0,
        }
    }

    /// Statements that start a transaction, for the caller to add to and run.
    pub(crate) async fn begin(&mut self) -> Result<Sql> {
        self.transaction = None;
        self.transaction = Some(self.check_out(true).await?);
        let mut sql = self.sql();
        self.settings()
            .into_iter()
            .for_each(|setting| sql.raw(setting));
        sql.raw(self.dialect.begin());
        Ok(sql)
    }

    /// Makes the reads that follow, until [`Self::roll_back`], all go to one server. Around a failover,
    /// two connections can lead to two histories. Returns false if a transaction is open already.
    pub async fn begin_reading(&mut self) -> Result<bool> {
        if self.transaction.is_some() {
            return Ok(false);
        }
        self.transaction = Some(self.check_out(false).await?);
        self.run_text(self.settings().concat() + "BEGIN").await?;
        Ok(true)
    }

    /// Keeps one connection for all that follows, and closes it in the end.
    pub(crate) async fn begin_on_own_connection(&mut self, statements: &str) -> Result<Vec<Row>> {
        self.transaction = Some(Checkout {
            is_reusable: false,
            ..self.check_out(false).await?
        });
        self.run_text(self.settings().concat() + statements).await
    }

    /// Runs the last statements of a transaction, and commits.
    pub(crate) async fn commit(&mut self, mut sql: Sql) -> Result<Vec<Row>> {
        if self.transaction.is_none() {
            return Err(Error::Interrupted("the transaction has already ended"));
        }
        sql!(sql, "COMMIT"(self.dialect.after_transaction()));
        let rows = self.run(sql).await?;
        self.shared.pool.forget_stalled();
        if let Some(checkout) = self.transaction.take() {
            self.check_in(checkout);
        }
        Ok(rows)
    }

    /// Ends the transaction without writing, if there is one.
    pub async fn roll_back(&mut self) {
        if let Some(checkout) = self.transaction.take() {
            self.roll_back_and_check_in(checkout).await;
        }
    }

    /// If the ROLLBACK fails, closing the connection has the same effect.
    async fn roll_back_and_check_in(&mut self, mut checkout: Checkout) {
        let statements = ["ROLLBACK", self.dialect.after_transaction()].concat();
        if self
            .shared
            .pool
            .run(&mut checkout.pooled, self.timeout, [statements])
            .await
            .is_ok()
        {
            self.check_in(checkout);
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
        self.send(sql.into_packets(), true).await.map(drop)
    }

    /// The rows of each statement. Settings may come first, so count from the end.
    pub(crate) async fn run_each(&mut self, sql: Sql) -> Result<ResultSets> {
        self.send(sql.into_packets(), false).await
    }

    /// The rows of all the statements.
    pub(crate) async fn run(&mut self, sql: Sql) -> Result<Vec<Row>> {
        Ok(self.run_each(sql).await?.into_iter().flatten().collect())
    }

    pub(crate) async fn run_text(&mut self, text: impl Into<String>) -> Result<Vec<Row>> {
        let sets = self.send([text.into()].into_iter(), false).await?;
        Ok(sets.into_iter().flatten().collect())
    }

    /// Runs a query and reads each of its rows.
    pub(crate) async fn read<T>(
        &mut self,
        sql: Sql,
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.run(sql).await?.iter_mut().map(read).collect()
    }

    /// The same, but logs and skips a row that cannot be read, so that it does not stop work on the rest.
    pub(crate) async fn read_readable<T>(
        &mut self,
        table: &str,
        sql: Sql,
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let readable = |row| {
            read(row)
                .inspect_err(|error| tracing::error!(%error, table, "skipped a row"))
                .ok()
        };
        Ok(self
            .run(sql)
            .await?
            .iter_mut()
            .filter_map(readable)
            .collect())
    }

    async fn send(
        &mut self,
        packets: impl Iterator<Item = String>,
        will_write: bool,
    ) -> Result<ResultSets> {
        let is_in_transaction = self.transaction.is_some();
        let (mut checkout, settings) = match self.transaction.take() {
            Some(checkout) => (checkout, String::new()),
            None => (self.check_out(will_write).await?, self.settings().concat()),
        };
        let with_settings = |mut packet: String| {
            packet.insert_str(0, &settings);
            packet
        };
        let sent_at = Instant::now();
        let outcome = self
            .shared
            .pool
            .run(
                &mut checkout.pooled,
                self.timeout,
                packets.map(with_settings),
            )
            .await;
        match &outcome {
            Ok(_) if is_in_transaction => self.transaction = Some(checkout),
            Ok(_) => self.check_in(checkout),
            // These are routine, and a server that is full would not replace the connection.
            Err(Error::LockTimeout | Error::ConstraintViolation(_)) => {
                checkout.pooled.check_before_next_use();
                self.roll_back_and_check_in(checkout).await;
            }
            Err(_) => {
                self.shared.pool.distrust_idle();
                if (will_write || is_in_transaction) && sent_at.elapsed() >= self.timeout {
                    self.shared.pool.close_stalled(checkout.pooled);
                }
            }
        }
        outcome
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(pooled) = self.poll_connection.take() {
            self.shared.pool.release(pooled);
        }
    }
}

/// The row of a query that always has one.
pub(crate) fn only<T>(rows: Vec<T>) -> Result<T> {
    rows.into_iter()
        .next()
        .ok_or_else(|| Error::unreadable("a table has lost its one row"))
}
