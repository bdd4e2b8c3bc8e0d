//! What the server does with each request once it has arrived.

use std::time::Duration;

use rushgate_domain::Moment;
use rushgate_domain::keyring::InventoryId;
use rushgate_store::{Error, Heads, LockRequest, Locked, Result, WriteRequest};
use tokio::time::{Instant, sleep};

use crate::database::{Tables, TransactionId};
use crate::world::{SharedWorld, World};

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// The server's end of the connection that a request was sent over.
pub struct Connection {
    pub world: SharedWorld,
    pub incarnation: u64,
    pub transaction: Option<TransactionId>,
}

pub fn connection_lost() -> Error {
    Error::NoReply("the connection was lost".into())
}

impl Connection {
    fn check_is_open(&self, world: &mut World) -> Result<()> {
        let server = &mut world.server;
        let is_open = server.incarnation == self.incarnation
            && self.transaction.is_none_or(|id| server.touch(id));
        is_open.then_some(()).ok_or_else(connection_lost)
    }

    fn check_is_writable(&self, world: &mut World) -> Result<()> {
        self.check_is_open(world)?;
        if world.server.is_read_only {
            return Err(Error::Unusable("the database is read-only".into()));
        }
        Ok(())
    }

    /// Tries `attempt` until it gives a value, for as long as the server waits for a lock.
    async fn wait_for<T>(&self, mut attempt: impl FnMut(&mut World) -> Option<T>) -> Result<T> {
        let began = Instant::now();
        while began.elapsed() < LOCK_TIMEOUT {
            {
                let mut world = self.world.lock();
                self.check_is_writable(&mut world)?;
                if let Some(value) = attempt(&mut world) {
                    return Ok(value);
                }
            }
            sleep(began.elapsed() / 4 + Duration::from_millis(1)).await;
        }
        Err(Error::LockTimeout)
    }
}

pub async fn read<T>(
    connection: Connection,
    query: impl FnOnce(&Tables, Moment) -> T,
) -> Result<T> {
    let mut world = connection.world.lock();
    connection.check_is_open(&mut world)?;
    let now = world.database_time();
    let may_be_stale = connection.transaction.is_none()
        && world
            .old_primary
            .as_ref()
            .is_some_and(|(_, until)| Instant::now() < *until);
    if may_be_stale && world.chance(0.5) {
        world.count_fault("read from the old primary");
        return Ok(query(
            &world.old_primary.as_ref().expect("there is one").0,
            now,
        ));
    }
    Ok(query(&world.server.tables, now))
}

/// A small write of its own, which waits for the standby.
pub async fn write<T>(
    connection: Connection,
    statement: impl FnOnce(&mut Tables) -> T,
) -> Result<T> {
    connection
        .wait_for(|world| (!world.server.is_standby_cut_off()).then_some(()))
        .await?;
    Ok(statement(&mut connection.world.lock().server.tables))
}

pub async fn lock(connection: Connection, request: LockRequest) -> Result<(TransactionId, Locked)> {
    let transaction = connection
        .wait_for(|world| world.server.try_begin(&request.ids, request.locks_catalog))
        .await?;
    let world = connection.world.lock();
    let tables = &world.server.tables;
    let mut heads = tables.heads(&request.ids);
    for (id, _) in &request.not_yet_inserted {
        heads.entry(*id).or_default();
    }
    let locked = Locked {
        heads,
        catalog: request.locks_catalog.then_some(tables.catalog),
        changes: tables.changes(&request.expected_changes),
    };
    Ok((transaction, locked))
}

pub async fn locked_elsewhere(connection: Connection, mut ids: Vec<InventoryId>) -> Result<Heads> {
    let mut world = connection.world.lock();
    connection.check_is_writable(&mut world)?;
    ids.retain(|id| world.server.is_locked(*id));
    Ok(world.server.tables.heads(&ids))
}

pub async fn begin_reading(connection: Connection) -> Result<TransactionId> {
    connection
        .wait_for(|world| world.server.try_begin(&[], false))
        .await
}

pub async fn roll_back(connection: Connection) -> Result<()> {
    connection
        .world
        .lock()
        .server
        .roll_back(connection.transaction.expect("a transaction is open"));
    Ok(())
}

pub async fn store(connection: Connection, request: WriteRequest) -> Result<()> {
    let transaction = match connection.transaction {
        Some(transaction) => transaction,
        None => {
            let ids: Vec<_> = request.writes.iter().map(|write| write.id).collect();
            connection
                .wait_for(|world| world.server.try_begin(&ids, false))
                .await?
        }
    };
    {
        let mut world = connection.world.lock();
        let checked = connection
            .check_is_writable(&mut world)
            .and_then(|()| world.server.tables.check_constraints(&request));
        checked.inspect_err(|_| world.server.roll_back(transaction))?;
        world.log(|| format!("the server commits batch {:04x}", request.batch.0 as u16));
        world.server.commit(transaction, request);
        world.after_change();
    }
    while connection
        .world
        .lock()
        .server
        .is_commit_waiting(transaction)
    {
        sleep(Duration::from_millis(50)).await;
    }
    let is_same_server = connection.world.lock().server.incarnation == connection.incarnation;
    is_same_server.then_some(()).ok_or_else(connection_lost)
}
