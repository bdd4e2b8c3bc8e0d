//! What is known of the server behind one connection, and the check that it still holds.
//!
//! A restart closes every connection, so what the handshake learned about the process stays true.
//! A server's role and its eviction policy can change under an open connection, so a connection
//! that is in use asks about them again every second.

use std::collections::HashMap;
use std::time::Duration;

use redis::{Cmd, RedisResult, Value, cmd, from_redis_value};
use tokio::time::Instant;

use super::info::Info;
use super::node::{Peer, Role};
use super::tenure::Tenure;
use super::wire::Wire;
use crate::Error;
use crate::claim::Claim;

const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Session {
    pub connected_at: Instant,
    /// A quorum's node is marked with this. It is empty for a server without `INFO`.
    pub run_id: String,
    /// Absent if the restart guard is off, and on a quorum, whose scripts have their own.
    pub tenure: Option<Tenure>,
    /// The reason to grant nothing here, while the server can evict locks.
    pub eviction: Option<Error>,
    /// For how long a quorum's node has kept all that it was given, if that is known.
    pub intact_for: Option<Duration>,
    promotion: Option<String>,
    /// False if the server was too full to accept the subscription to hand-overs.
    pub is_subscribed: bool,
    sources: Vec<Source>,
    checked_at: Instant,
}

/// Where the server's settings can be read.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Info,
    Config,
    ClusterInfo,
}

impl Session {
    pub async fn establish(
        peer: &Peer,
        wire: &mut Wire,
        info: Option<Info>,
    ) -> Result<Self, Error> {
        let options = &peer.context.options;
        let mut session = Self {
            connected_at: Instant::now(),
            run_id: info.as_ref().map(Info::run_id).unwrap_or_default(),
            tenure: None,
            eviction: None,
            intact_for: None,
            promotion: info.as_ref().and_then(Info::promotion),
            is_subscribed: false,
            sources: Vec::new(),
            checked_at: Instant::now(),
        };
        if let Some(info) = &info {
            session.read_info(peer, info)?;
            if options.restart_guard || !options.allow_eviction {
                session.sources.push(Source::Info);
            }
        } else {
            session.do_without_info(peer, wire).await?;
        }
        if let Role::Voter(roll) = &peer.role {
            session.intact_for = roll.admit(peer, wire, info.as_ref()).await?;
        } else if options.restart_guard {
            session.tenure =
                Some(Tenure::measure(peer, wire, info.as_ref(), session.promotion.clone()).await?);
        }
        Ok(session)
    }

    /// Finds other sources for the eviction policy and the last promotion.
    async fn do_without_info(&mut self, peer: &Peer, wire: &mut Wire) -> Result<(), Error> {
        let options = &peer.context.options;
        let failed = |error| peer.server.failure(error);
        if !options.allow_eviction {
            let settings = wire
                .ask_if_allowed(&Source::Config.command())
                .await
                .map_err(failed)?;
            if let Some(settings) = settings {
                self.read_config(peer, &settings);
                self.sources.push(Source::Config);
            } else if !peer.first_contact.initialized() {
                tracing::warn!(
                    "Redis at {} allows neither INFO nor CONFIG GET, so its eviction policy \
                     cannot be checked; it must be noeviction",
                    peer.server.address()
                );
            }
        }
        if options.restart_guard && peer.is_clustered() {
            let info: Info = wire
                .ask(&Source::ClusterInfo.command())
                .await
                .map_err(failed)?;
            self.promotion = Some(info.cluster_epoch());
            self.sources.push(Source::ClusterInfo);
        } else if options.restart_guard && matches!(peer.role, Role::Master { .. }) {
            // This needs no recheck, because a Sentinel closes a server's connections when it
            // changes its role.
            peer.await_votes().await?;
            self.promotion = Some(peer.replication.elected_as());
        }
        Ok(())
    }

    /// How much longer the restart guard keeps this claim from being granted, if it does.
    pub fn sit_out_left(&self, claim: &Claim, now: Instant) -> Option<Duration> {
        self.tenure.as_ref()?.sit_out_left(claim, now)
    }

    /// The sources that are to be read again now.
    pub fn due_rechecks(&mut self, now: Instant) -> &[Source] {
        if now < self.checked_at + RECHECK_INTERVAL {
            return &[];
        }
        self.checked_at = now;
        &self.sources
    }

    /// Takes in what a source says. An error means that a new handshake is needed.
    pub fn recheck(&mut self, peer: &Peer, source: Source, answer: Value) -> Result<(), Error> {
        fn parse<T: redis::FromRedisValue>(answer: Value) -> RedisResult<T> {
            Ok(from_redis_value(answer.extract_error()?)?)
        }
        let failed = |error| peer.server.failure(error);
        match source {
            Source::Info => self.read_info(peer, &parse(answer).map_err(failed)?)?,
            Source::Config => self.read_config(peer, &parse(answer).map_err(failed)?),
            Source::ClusterInfo => {
                let info: Info = parse(answer).map_err(failed)?;
                if self.promotion != Some(info.cluster_epoch()) {
                    return Err(peer.server.failure("it may just have been a replica"));
                }
            }
        }
        Ok(())
    }

    fn read_info(&mut self, peer: &Peer, info: &Info) -> Result<(), Error> {
        let promotion = info.promotion();
        if info.is_replica() || promotion.is_some() && promotion != self.promotion {
            return Err(peer.server.failure("it is, or has just been, a replica"));
        }
        peer.replication
            .note_attached(info.text("connected_slaves").parse().unwrap_or(0));
        self.eviction = eviction(
            peer,
            &info.text("maxmemory"),
            &info.text("maxmemory_policy"),
        );
        Ok(())
    }

    fn read_config(&mut self, peer: &Peer, settings: &HashMap<String, String>) {
        let setting = |name| settings.get(name).map_or("", String::as_str);
        self.eviction = eviction(peer, setting("maxmemory"), setting("maxmemory-policy"));
    }
}

impl Source {
    pub fn command(self) -> Cmd {
        match self {
            Self::Info => cmd("INFO"),
            Self::Config => cmd("CONFIG").arg("GET").arg("maxmemory*").take(),
            Self::ClusterInfo => cmd("CLUSTER").arg("INFO").take(),
        }
    }
}

/// Every policy but one can evict a key that has a lease, once the memory has a limit.
fn eviction(peer: &Peer, limit: &str, policy: &str) -> Option<Error> {
    if peer.context.options.allow_eviction || matches!(limit, "" | "0") || policy == "noeviction" {
        return None;
    }
    Some(Error::Invalid(format!(
        "Redis at {} can evict locks when it is full, because its maxmemory-policy is {policy}; \
         set maxmemory-policy noeviction, or accept that by --allow-eviction or \
         RedisOptions::allow_eviction",
        peer.server.address()
    )))
}
