//! The restart guard: how long a server has been the master that it is now.
//!
//! A server that has restarted, or a replica that has been promoted, may lack locks that are still
//! held. So it grants nothing until it has been in place for a whole lease. Its uptime says when it
//! restarted. Nothing says when it was promoted, so the first client to notice writes that down.

use std::time::Duration;

use redis::{RedisResult, Value, cmd};
use tokio::time::Instant;

use super::info::{Info, SECOND};
use super::node::{Peer, Role};
use super::record::Record;
use super::replication::VOTE_LIFETIME;
use super::wire::Wire;
use crate::Error;
use crate::claim::Claim;

pub(super) struct Tenure {
    /// The server's time, in microseconds, when the tenure began. A token above this was given out
    /// during it.
    pub began: u64,
    measured_at: Instant,
    /// The least that its length was then.
    length: Duration,
    /// How far the latest that it can have begun was still ahead then.
    begins_in: Duration,
    /// The longest lease of other clients, as far as this one has been told.
    max_lease: Duration,
    /// For how long the master before this one may have gone on granting.
    overlap: Duration,
}

/// The earliest and the latest that a tenure can have begun, by the server's clock.
struct Beginning {
    earliest: u64,
    latest: u64,
    promoted: bool,
}

impl Tenure {
    pub async fn measure(
        peer: &Peer,
        wire: &mut Wire,
        info: Option<&Info>,
        promotion: Option<String>,
    ) -> Result<Self, Error> {
        let failed = |error| peer.server.failure(error);
        let record = Record::read(peer, wire, info, promotion)
            .await
            .map_err(failed)?;
        let beginning = match (record.since, info) {
            (Some(since), _) => Beginning {
                earliest: since,
                latest: since,
                promoted: true,
            },
            (None, Some(info)) if !info.was_replica() => {
                let earliest = info.start_second(wire.server_time().await.map_err(failed)?);
                Beginning {
                    earliest,
                    latest: earliest + SECOND,
                    promoted: false,
                }
            }
            (None, _) => {
                // Until a majority names this master, the last one may still be granting.
                if let Role::Master { .. } = peer.role {
                    peer.await_votes().await?;
                }
                let since = latest_beginning(peer, wire, info, &record)
                    .await
                    .map_err(failed)?;
                record.write(wire, since).await.map_err(failed)?;
                Beginning {
                    earliest: since,
                    latest: since,
                    promoted: true,
                }
            }
        };
        let now = wire.server_time().await.map_err(failed)?;
        let follows_another = beginning.promoted && matches!(peer.role, Role::Master { .. });
        // A client that comes in the server's first second waits as long as later ones will. Otherwise it
        // could be granted a lock, and the next client refused.
        let rest_of_first_second = beginning.latest.saturating_sub(now).min(SECOND);
        Ok(Self {
            began: beginning.earliest,
            begins_in: Duration::from_micros(rest_of_first_second),
            measured_at: Instant::now(),
            length: Duration::from_micros(now.saturating_sub(beginning.latest)),
            max_lease: peer.context.options.max_lease.unwrap_or_default(),
            overlap: if follows_another {
                VOTE_LIFETIME
            } else {
                Duration::ZERO
            },
        })
    }

    pub fn sit_out_left(&self, claim: &Claim, now: Instant) -> Option<Duration> {
        let needed = self.begins_in + claim.lease().max(self.max_lease) + self.overlap;
        needed.checked_sub(self.length + (now - self.measured_at))
    }
}

/// The latest time at which a tenure that nobody has recorded can have begun. That is now, unless
/// the server shows something older, so that the first client after a quiet spell need not wait.
async fn latest_beginning(
    peer: &Peer,
    wire: &mut Wire,
    info: Option<&Info>,
    record: &Record,
) -> RedisResult<u64> {
    let known = match (info, &peer.role) {
        (Some(_), _) => replicas_attached_for(peer, wire).await?,
        // A server that is empty may have restarted, and its last save is no earlier than that.
        (None, Role::Single) if record.is_missing && has_never_replicated(wire).await? => {
            let saved: Option<u64> = wire.ask_if_allowed(&cmd("LASTSAVE")).await?;
            let now = wire.server_time().await?;
            return Ok(saved.map_or(now, |second| now.min((second + 1) * SECOND)));
        }
        (None, _) => 0,
    };
    Ok(wire.server_time().await?.saturating_sub(known))
}

async fn has_never_replicated(wire: &mut Wire) -> RedisResult<bool> {
    let role: Option<Vec<Value>> = wire.ask_if_allowed(&cmd("ROLE")).await?;
    Ok(role.is_some_and(|role| role.get(1) == Some(&Value::Int(0))))
}

/// For how many microseconds all of the server's replicas have followed it. A promotion closes
/// their connections, and a server that follows this one is no master itself.
async fn replicas_attached_for(peer: &Peer, wire: &mut Wire) -> RedisResult<u64> {
    let list = cmd("CLIENT").arg("LIST").arg("TYPE").arg("replica").take();
    let clients = wire.ask_if_allowed::<Value>(&list).await?;
    let clients: String = clients
        .map(redis::from_redis_value)
        .transpose()?
        .unwrap_or_default();
    let ages = clients
        .split_whitespace()
        .filter_map(|field| field.strip_prefix("age="));
    let ages: Vec<u64> = ages.filter_map(|seconds| seconds.parse().ok()).collect();
    if ages.len() < peer.replication.rivals() {
        return Ok(0);
    }
    // An age is a difference of whole seconds, so it can be a second too long.
    Ok(ages.into_iter().min().unwrap_or(0).saturating_sub(1) * SECOND)
}
