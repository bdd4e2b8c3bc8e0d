//! Carries out one lane's calls, one after another, over a connection that comes back by itself.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::connection::is_lock_timeout;
use super::database::{Database, TIMEOUT};
use super::rows::Rows;
use crate::claim::{RETRY, Reply};
use crate::identity::Identity;
use crate::outbox::{Call, Outbox};
use crate::{Error, Status};

const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
/// A row that an outside transaction keeps locked must not hold up the lane's other names. Once a
/// statement has timed out on one, each call first looks at its row without waiting, for this long.
const PROBING_TIME: Duration = Duration::from_secs(30);

pub(super) struct Worker {
    database: Arc<Database>,
    identity: Identity,
    /// Held while this worker uses a connection.
    busy: Mutex<()>,
}

enum Outcome {
    Answered(Reply),
    FoundLocked,
    TimedOutOnLock,
}

impl Worker {
    pub fn new(database: Arc<Database>, identity: Identity) -> Self {
        Self {
            database,
            identity,
            busy: Mutex::default(),
        }
    }

    /// Creates the table. Processes that start together can trip over each other's creation, or over
    /// SQLite's change to write-ahead logging, so a failure is tried again for a moment.
    pub async fn prepare(self: Arc<Self>) -> Result<(), Error> {
        let began = Instant::now();
        while let Err(error) = self.run(|rows| rows.prepare().boxed()).await {
            if began.elapsed() >= TIMEOUT / 3 {
                return Err(error);
            }
            sleep(RETRY).await;
        }
        self.sweep().await;
        Ok(())
    }

    pub async fn serve(self: Arc<Self>, outbox: Outbox) {
        let mut next_sweep = Instant::now() + SWEEP_INTERVAL;
        let mut next_resend = Instant::now();
        let mut probe_until = Instant::now();
        loop {
            if Instant::now() >= next_resend && outbox.resend() {
                next_resend = Instant::now() + RETRY;
            }
            let pause = if outbox.has_unreleased() {
                RETRY
            } else {
                Duration::MAX
            };
            match timeout(pause, outbox.has_more()).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(_) => continue,
            }
            let call = outbox.take(1).pop().expect("the outbox has a call");
            let probe = Instant::now() < probe_until;
            let row_locked = || {
                Error::unreachable(
                    &self.database.title,
                    "a transaction keeps the lock's table or row locked",
                )
            };
            match self.carry_out(&call, probe).await {
                Ok(Outcome::Answered(reply)) => outbox.answer(call, reply),
                Ok(Outcome::FoundLocked) => outbox.answer(call, row_locked().into()),
                Ok(Outcome::TimedOutOnLock) => {
                    probe_until = Instant::now() + PROBING_TIME;
                    outbox.answer(call, row_locked().into());
                }
                Err(error) => {
                    outbox.fail([call], error);
                    sleep(RETRY).await;
                }
            }
            if Instant::now() >= next_sweep {
                let has_more = self.sweep().await;
                next_sweep = Instant::now() + if has_more { RETRY } else { SWEEP_INTERVAL };
            }
        }
    }

    pub async fn inspect(self: Arc<Self>, name: String, and_break: bool) -> Result<Status, Error> {
        self.run(|rows| rows.inspect(name.as_bytes(), and_break).boxed())
            .await
    }

    async fn carry_out(&self, call: &Call, probe: bool) -> Result<Outcome, Error> {
        if call.is_stale() {
            return Ok(Outcome::Answered(Reply::NotHeld));
        }
        let mut id = Vec::new();
        self.identity.write_id(&call.claim, &mut id);
        self.run(|rows| {
            Box::pin(async move {
                if probe && rows.is_locked(call.claim.name.as_bytes()).await? {
                    return Ok(Outcome::FoundLocked);
                }
                match rows.apply(call.request, &call.claim, &id).await {
                    Err(error) if is_lock_timeout(&error) => Ok(Outcome::TimedOutOnLock),
                    outcome => outcome.map(Outcome::Answered),
                }
            })
        })
        .await
    }

    /// A sweep that fails is left to the next one. Tells whether there is more to sweep.
    async fn sweep(&self) -> bool {
        self.run(|rows| rows.sweep().boxed()).await.unwrap_or(false)
    }

    async fn run<'a, T>(
        &'a self,
        work: impl for<'r> FnOnce(&'r mut Rows<'a>) -> BoxFuture<'r, sqlx::Result<T>>,
    ) -> Result<T, Error> {
        let _busy = self.busy.lock().await;
        let attempt = async {
            // It is put back only after a success, so a statement that is cut short closes it.
            let idle = self.database.idle.lock().pop();
            let connection = match idle {
                Some(connection) => connection,
                None => self.database.connect().await?,
            };
            let mut rows = Rows {
                connection,
                sql: &self.database.dialect,
            };
            let output = work(&mut rows).await?;
            self.database.idle.lock().push(rows.connection);
            Ok::<_, sqlx::Error>(output)
        };
        let title = &self.database.title;
        let cause = match timeout(TIMEOUT, attempt).await {
            Ok(Ok(output)) => return Ok(output),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer within {TIMEOUT:?}"),
        };
        // The other connections have most likely met the same fate.
        self.database.idle.lock().clear();
        Err(Error::unreachable(title, cause))
    }
}
