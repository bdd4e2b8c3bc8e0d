//! A node's connections to its database.
//!
//! A connection is used only if it has shown in the last half second that its server can keep the
//! promises. So after a switchover the node leaves the old primary, whichever of its connections
//! still lead there.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use crate::connection::{Connection, Connector, ResultSets, nothing_sent, within};
use crate::format::FORMAT;
use crate::sql::{Sql, sql};
use crate::{Error, Result};

pub(crate) const MAX_CONNECTIONS: usize = 16;
/// An idle node keeps this many open, so that it can sell when the server has no more to give.
const MIN_CONNECTIONS: usize = 6;
pub(crate) const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(2);
const CHECK_IS_GOOD_FOR: Duration = Duration::from_millis(500);
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);
/// An idle connection is checked this often, so that no firewall takes it for dead.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// What the server of each connection must be like.
#[derive(Clone, Copy)]
pub(crate) struct Requirements {
    pub writable: bool,
    pub flushes_commits: bool,
    /// Whether the store must be in this build's format. It is not until it has been migrated.
    pub current_format: bool,
}

pub(crate) struct Pool {
    connector: Arc<Connector>,
    pub requirements: Requirements,
    /// The last one was used most recently.
    idle: Mutex<Vec<PooledConnection>>,
    capacity: Arc<Semaphore>,
    /// The share of the capacity that closed connections may still take up on the server.
    stalled: Mutex<Vec<OwnedSemaphorePermit>>,
    /// When the connections that were open were last given up.
    abandoned_at: watch::Sender<Instant>,
}

pub(crate) struct PooledConnection {
    connection: Connection,
    opened_at: Instant,
    checked_at: Option<Instant>,
    permit: OwnedSemaphorePermit,
}

impl PooledConnection {
    fn was_checked_within(&self, time: Duration) -> bool {
        self.checked_at
            .is_some_and(|checked_at| checked_at.elapsed() < time)
    }

    pub fn check_before_next_use(&mut self) {
        self.checked_at = None;
    }
}

impl Pool {
    pub fn new(connector: Arc<Connector>, requirements: Requirements) -> Self {
        Self {
            connector,
            requirements,
            idle: Mutex::default(),
            stalled: Mutex::default(),
            capacity: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            abandoned_at: watch::Sender::new(Instant::now()),
        }
    }

    pub async fn acquire(&self) -> Result<PooledConnection> {
        let deadline = Instant::now() + ACQUIRE_TIMEOUT;
        let mut shortage = Error::PoolExhausted;
        loop {
            if let Some(pooled) = self.take_idle(deadline).await? {
                return Ok(pooled);
            }
            // A server that is full is not asked again: one of our own connections will come free.
            if !matches!(shortage, Error::TooManyConnections) {
                match self.open(Duration::ZERO).await {
                    Err(error @ (Error::PoolExhausted | Error::TooManyConnections)) => {
                        shortage = error
                    }
                    opened => return opened,
                }
            }
            if Instant::now() >= deadline {
                return Err(shortage);
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Closes the idle connections that fail their check, until one passes.
    async fn take_idle(&self, deadline: Instant) -> Result<Option<PooledConnection>> {
        loop {
            let Some(mut pooled) = self.idle.lock().pop() else {
                return Ok(None);
            };
            match self.check_if_due(&mut pooled).await {
                Ok(()) => return Ok(Some(pooled)),
                Err(error) if Instant::now() >= deadline => return Err(error),
                Err(_) => {}
            }
        }
    }

    pub fn release(&self, pooled: PooledConnection) {
        if pooled.opened_at >= *self.abandoned_at.borrow() {
            self.idle.lock().push(pooled);
        }
    }

    /// Leaves the last of the capacity to [`Self::open_probe`].
    pub async fn open(&self, min_timeout: Duration) -> Result<PooledConnection> {
        if self.capacity.available_permits() <= 1 {
            return Err(Error::PoolExhausted);
        }
        self.connect(min_timeout).await
    }

    /// Opens a connection to find out whether the others have gone silent.
    pub async fn open_probe(&self) -> Result<PooledConnection> {
        if self.capacity.available_permits() == 0 {
            self.idle.lock().pop();
        }
        self.connect(Duration::ZERO).await
    }

    async fn connect(&self, min_timeout: Duration) -> Result<PooledConnection> {
        let permit = self
            .capacity
            .clone()
            .try_acquire_owned()
            .map_err(|_| Error::PoolExhausted)?;
        let mut pooled = PooledConnection {
            connection: self.connector.connect(min_timeout).await?,
            opened_at: Instant::now(),
            checked_at: None,
            permit,
        };
        if let Some(settings) = self.connector.dialect().session_settings() {
            within(CHECK_TIMEOUT, pooled.connection.run(settings.into()))
                .await
                .map_err(nothing_sent)?;
        }
        self.check(&mut pooled).await?;
        Ok(pooled)
    }

    pub async fn check_if_due(&self, pooled: &mut PooledConnection) -> Result<()> {
        if pooled.was_checked_within(CHECK_IS_GOOD_FOR) {
            return Ok(());
        }
        self.check(pooled).await
    }

    async fn check(&self, pooled: &mut PooledConnection) -> Result<()> {
        let dialect = self.connector.dialect();
        let requirements = self.requirements;
        let mut sql = Sql::new(dialect);
        sql!(sql, (dialect.transaction_settings()) "SELECT CASE WHEN " (dialect.is_read_only()) " THEN 1 ELSE 0 END,"
            " CASE WHEN " (dialect.does_not_flush()) " THEN 1 ELSE 0 END");
        if requirements.current_format {
            sql.raw(", format FROM rushgate_control");
        }
        let began = Instant::now();
        let mut sets = self
            .run(pooled, CHECK_TIMEOUT, sql.into_packets())
            .await
            .map_err(nothing_sent)?;
        let row = sets.last_mut().and_then(|rows| rows.first_mut());
        let row =
            row.ok_or_else(|| Error::Unusable("the table rushgate_control is empty".into()))?;
        if row.flag()? && requirements.writable {
            return Err(Error::read_only());
        }
        if row.flag()? && requirements.flushes_commits {
            return Err(Error::Unusable(format!(
                "the database does not flush its commits, so a crash would lose orders that were answered; {}",
                dialect.how_to_flush()
            )));
        }
        if requirements.current_format {
            let format: u32 = row.number()?;
            if format != FORMAT {
                return Err(Error::Unusable(format!(
                    "the store is now in format {format}, and this node writes format {FORMAT}; restart it with a build that knows that format"
                )));
            }
        }
        pooled.checked_at = Some(began);
        Ok(())
    }

    pub async fn run(
        &self,
        pooled: &mut PooledConnection,
        timeout: Duration,
        packets: impl IntoIterator<Item = String>,
    ) -> Result<ResultSets> {
        let run_all = async {
            let mut sets = Vec::new();
            for packet in packets {
                sets.extend(pooled.connection.run(packet).await?);
            }
            Ok(sets)
        };
        self.unless_abandoned(pooled.opened_at, within(timeout, run_all))
            .await
    }

    /// Runs `work` on a connection that was opened at this time, unless it is given up meanwhile.
    async fn unless_abandoned<T>(
        &self,
        opened_at: Instant,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut abandoned_at = self.abandoned_at.subscribe();
        tokio::select! {
            biased;
            outcome = work => outcome,
            _ = abandoned_at.wait_for(|abandoned_at| *abandoned_at > opened_at) => Err(Error::NoReply("the connection went silent".into())),
        }
    }

    /// Gives up every connection that was opened before this time, whether it is idle or in use.
    pub fn abandon_older_than(&self, time: Instant) {
        self.abandoned_at.send_replace(time);
        self.forget_stalled();
        self.idle.lock().retain(|pooled| pooled.opened_at >= time);
    }

    /// Closes a connection whose write got no reply. A commit that waits for a replica stays on the
    /// server after that, so the connection goes on counting. Half the capacity is always left.
    pub fn close_stalled(&self, pooled: PooledConnection) {
        let mut stalled = self.stalled.lock();
        if stalled.len() < MAX_CONNECTIONS / 2 {
            stalled.push(pooled.permit);
        }
    }

    /// Takes note that no commit is waiting any more.
    pub fn forget_stalled(&self) {
        self.stalled.lock().clear();
    }

    /// Has the idle connections checked before they are used, because another has just failed.
    pub fn distrust_idle(&self) {
        self.idle
            .lock()
            .iter_mut()
            .for_each(PooledConnection::check_before_next_use);
    }

    /// Checks the connections that have long been idle, and opens more if there are too few.
    pub async fn keep_alive(&self) {
        loop {
            let stale = self
                .idle
                .lock()
                .extract_if(.., |pooled| !pooled.was_checked_within(KEEP_ALIVE))
                .next();
            let Some(mut pooled) = stale else { break };
            if self.check(&mut pooled).await.is_ok() {
                self.release(pooled);
            }
        }
        while MAX_CONNECTIONS - self.capacity.available_permits() < MIN_CONNECTIONS {
            let Ok(pooled) = self.open(Duration::ZERO).await else {
                break;
            };
            self.release(pooled);
        }
    }

    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for pooled in idle {
            pooled.connection.close().await;
        }
    }
}
