//! Takes, renews and releases rows of the lease table over one connection.

use std::time::Duration;

use super::connection::{Connection, Row, is_lock_timeout};
use super::statements::{Dialect, RESERVATION};
use crate::claim::{Claim, Reply, Request, Wake};
use crate::{Error, Holder, Status};

const LONGEST_POLL: Duration = Duration::from_millis(200);
/// The most rows that one sweep deletes.
const SWEEP_LIMIT: usize = 500;

/// A connection, with the statements in its dialect.
pub(super) struct Rows<'a> {
    pub connection: Connection,
    pub sql: &'a Dialect,
}

impl Rows<'_> {
    pub async fn prepare(&mut self) -> sqlx::Result<()> {
        // Looking first lets a user that may not create tables use one that exists.
        if self
            .read(b"")
            .await
            .is_err_and(|error| !is_lock_timeout(&error))
        {
            self.connection.write(self.sql.create()).await?;
            self.read(b"").await?;
        }
        Ok(())
    }

    /// Deletes some rows that are no longer used, and tells whether there may be more.
    pub async fn sweep(&mut self) -> sqlx::Result<bool> {
        let names = self
            .connection
            .read_names(self.sql.find_unused(SWEEP_LIMIT))
            .await?;
        if !names.is_empty() {
            self.connection
                .write(self.sql.delete_unused(&names))
                .await?;
        }
        Ok(names.len() == SWEEP_LIMIT)
    }

    /// Whether some transaction has this name's row locked. It does not wait for that one.
    pub async fn is_locked(&mut self, name: &[u8]) -> sqlx::Result<bool> {
        let unlocked = self
            .connection
            .read_row(self.sql.read_unless_locked(name))
            .await?;
        Ok(unlocked.is_none() && self.read(name).await?.is_some())
    }

    pub async fn apply(
        &mut self,
        request: Request,
        claim: &Claim,
        id: &[u8],
    ) -> sqlx::Result<Reply> {
        let name = claim.name.as_bytes();
        let Self { connection, sql } = self;
        let held = match request {
            Request::Renew { lease_ms, .. } => {
                connection.write(sql.renew(name, id, lease_ms)).await?
            }
            Request::Release => {
                let held = connection.write(sql.release(name, id, false)).await?;
                // A broken lock is freed too, but its holder is told that it had lost it.
                if !held && !connection.write(sql.release(name, id, true)).await? {
                    connection.write(sql.withdraw(name, id)).await?;
                }
                held
            }
            request => return self.take(claim, id, request != Request::Try).await,
        };
        Ok(if held { Reply::Done } else { Reply::NotHeld })
    }

    async fn take(&mut self, claim: &Claim, id: &[u8], waits: bool) -> sqlx::Result<Reply> {
        let name = claim.name.as_bytes();
        let row = loop {
            match self.read(name).await? {
                Some(row) => break row,
                None => self.connection.write(self.sql.insert(name)).await?,
            };
        };
        let since = row.now - claim.since.elapsed().as_micros() as i64;
        let reserved = row.next_until > row.now;
        let ours = row.next_holder == id;
        let first = !reserved || ours || waits && since < row.next_since;
        if row.expires_at <= row.now && first || row.holder == id {
            if let Some(ready_in) = self.connection.sit_out_left(claim.lease()) {
                return Ok(Error::SittingOut { ready_in }.into());
            }
            let token = row.now.max(row.token + 1);
            let take = self.sql.take(name, id, row.token, token, claim.lease_ms);
            if self.connection.write(take).await? {
                return Ok(Reply::Granted {
                    token: token as u64,
                    kept_place: true,
                });
            }
        } else if waits && first && !(ours && row.next_until - row.now > RESERVATION / 2) {
            self.connection
                .write(self.sql.line_up(name, id, since, row.next_until))
                .await?;
        }
        Ok(Reply::Busy {
            retry_in: LONGEST_POLL,
            wake: Wake::Polled,
            kept_place: true,
        })
    }

    pub async fn inspect(&mut self, name: &[u8], and_break: bool) -> sqlx::Result<Status> {
        if and_break {
            self.connection.write(self.sql.forbid(name)).await?;
        }
        let Some(row) = self.read(name).await? else {
            return Ok(Status {
                holder: None,
                waiters: 0,
            });
        };
        let holder = (row.expires_at > row.now).then(|| Holder {
            id: String::from_utf8_lossy(&row.holder).into_owned(),
            time_left: Some(Duration::from_micros((row.expires_at - row.now) as u64)),
            broken: row.broken,
            foreign: false,
        });
        Ok(Status {
            holder,
            waiters: usize::from(row.next_until > row.now),
        })
    }

    async fn read(&mut self, name: &[u8]) -> sqlx::Result<Option<Row>> {
        self.connection.read_row(self.sql.read(name)).await
    }
}
