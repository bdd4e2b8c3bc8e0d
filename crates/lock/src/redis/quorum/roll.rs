//! Checks each node of a quorum when it is connected to: that it is not another node under a second
//! name, and whether it has restarted.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{RedisResult, Value, cmd};

use crate::Error;
use crate::redis::address::named_twice;
use crate::redis::info::{Info, SECOND};
use crate::redis::keys::MARKER;
use crate::redis::node::Peer;
use crate::redis::record::Record;
use crate::redis::wire::Wire;

/// The server at each address. One server under two names would have two votes.
#[derive(Default)]
pub(in crate::redis) struct Roll(Mutex<HashMap<String, Member>>);

enum Member {
    RunId(String),
    /// Without `INFO`, a server is known by a key, which a client of another database would miss.
    Keyed {
        id: String,
        database: i64,
    },
}

impl Roll {
    /// Returns the node's uptime if it has no mark of its own and has lost nothing since it started.
    pub async fn admit(
        &self,
        peer: &Peer,
        wire: &mut Wire,
        info: Option<&Info>,
    ) -> Result<Option<Duration>, Error> {
        let failed = |error| peer.server.failure(error);
        let Some(info) = info else {
            let id = identify_without_info(peer, wire).await.map_err(failed)?;
            self.enter(
                peer,
                Member::Keyed {
                    id,
                    database: peer.server.login.db(),
                },
            )?;
            return Ok(None);
        };
        self.enter(peer, Member::RunId(info.run_id()))?;
        let marked: Option<String> = wire
            .ask(cmd("HGET").arg(MARKER).arg("run_id"))
            .await
            .map_err(failed)?;
        if marked == Some(info.run_id()) || info.was_replica() || info.was_flushed() {
            return Ok(None);
        }
        let now = wire.server_time().await.map_err(failed)?;
        Ok(Some(Duration::from_micros(
            now.saturating_sub(info.start_second(now) + SECOND),
        )))
    }

    fn enter(&self, peer: &Peer, member: Member) -> Result<(), Error> {
        let address = peer.server.address();
        let mut roll = self.0.lock();
        for (other_address, other) in roll.iter().filter(|(other, _)| **other != address) {
            match (&member, other) {
                (Member::RunId(id), Member::RunId(other))
                | (Member::Keyed { id, .. }, Member::Keyed { id: other, .. })
                    if id == other =>
                {
                    return Err(named_twice(other_address, &address));
                }
                (
                    Member::Keyed { database, .. },
                    Member::Keyed {
                        database: other, ..
                    },
                ) if database != other => {
                    return Err(Error::Invalid(format!(
                        "{other_address} and {address} do not allow INFO, so they must use the \
                         same database number; otherwise they could be one server, named twice"
                    )));
                }
                _ => {}
            }
        }
        let (Member::RunId(id) | Member::Keyed { id, .. }) = &member;
        let rank = id
            .get(..16)
            .and_then(|digits| u64::from_str_radix(digits, 16).ok());
        peer.rank.store(rank.unwrap_or(0), Relaxed);
        roll.insert(address, member);
        Ok(())
    }
}

/// The scripts cannot tell the restart of such a node by its run id, so this takes its mark away.
async fn identify_without_info(peer: &Peer, wire: &mut Wire) -> RedisResult<String> {
    let record = Record::read(peer, wire, None, None).await?;
    if record.since.is_none() {
        wire.ask::<Value>(cmd("HDEL").arg(MARKER).arg("run_id").arg("ready"))
            .await?;
        let now = wire.server_time().await?;
        record.write(wire, now).await?;
    }
    let read_id = cmd("HGET").arg(&record.key).arg("id").take();
    if wire.ask::<Option<String>>(&read_id).await?.is_none() {
        let id = format!("{:016x}", rand::random::<u64>());
        wire.ask::<Value>(cmd("HSETNX").arg(&record.key).arg("id").arg(id))
            .await?;
    }
    Ok(wire.ask::<String>(&read_id).await? + &record.process)
}
