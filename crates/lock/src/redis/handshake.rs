//! What happens on a new socket for locks: log in, check the server, and subscribe to hand-overs.

use std::collections::HashMap;

use redis::{RedisError, Value, cmd};

use super::info::Info;
use super::keys::MARKER;
use super::node::{Peer, Role};
use super::quorum::disagreement;
use super::session::Session;
use super::wire::Wire;
use crate::Error;
use crate::locks::RESERVED;

const OLDEST_VERSION: [u32; 2] = [6, 2];

pub(super) async fn open(peer: &Peer) -> Result<(Wire, Session), Error> {
    let Peer {
        server,
        context,
        role,
        ..
    } = peer;
    let failed = |error: RedisError| server.failure(error);
    let socket = context
        .dialer
        .dial(server)
        .await
        .map_err(|error| server.failure(error))?;
    let mut wire = Wire::new(socket);
    if let Some(password) = server.login.password() {
        let login = cmd("AUTH")
            .arg(server.login.username())
            .arg(password)
            .take();
        // Only the code, because some servers repeat a command that they do not know.
        let refused = |error: RedisError| match error.code() {
            Some(code) => server.failure(format!("it refused the user or password ({code})")),
            None => server.failure(error),
        };
        wire.ask::<()>(&login).await.map_err(refused)?;
    }
    // RESP3 lets hand-overs arrive on the socket that carries the scripts.
    let hello = wire
        .ask(cmd("HELLO").arg(3))
        .await
        .map_err(|error| match error.code() {
            Some("NOAUTH") => server.failure("it needs a password"),
            _ => server.failure(error),
        })?;
    check_kind(peer, &hello)?;
    if server.login.db() != 0 {
        wire.ask::<()>(cmd("SELECT").arg(server.login.db()))
            .await
            .map_err(failed)?;
    }
    match role {
        Role::Single => {}
        Role::Master { .. } => check_wait(peer, &mut wire).await?,
        Role::Voter(_) => check_longest_lease(peer, &mut wire).await?,
    }
    let info: Option<Info> = wire
        .ask_if_allowed(cmd("INFO").arg("all"))
        .await
        .map_err(failed)?;
    let mut session = Session::establish(peer, &mut wire, info.filter(Info::is_usable)).await?;
    let channel = format!("{RESERVED}{}", context.identity.as_str());
    match wire.ask::<Value>(cmd("SUBSCRIBE").arg(channel)).await {
        Ok(_) => session.is_subscribed = true,
        // Redis 8 refuses this when it is full. It must still renew and release.
        Err(error) if error.code() == Some("OOM") => {}
        Err(error) => return Err(failed(error)),
    }
    Ok((wire, session))
}

/// Refuses a server that is not what its URL says, going by its answer to `HELLO`.
fn check_kind(peer: &Peer, hello: &HashMap<String, Value>) -> Result<(), Error> {
    let field = |name: &str| -> String {
        let value = hello
            .get(name)
            .and_then(|value| redis::from_redis_value_ref(value).ok());
        value.unwrap_or_default()
    };
    let version: Vec<u32> = field("version")
        .split('.')
        .map_while(|n| n.parse().ok())
        .collect();
    let fault = match &*field("mode") {
        _ if !version.is_empty() && version[..] < OLDEST_VERSION[..] => "is older than Redis 6.2",
        "cluster" if !peer.is_clustered() => "is part of a Cluster: use redis+cluster://",
        "sentinel" => "is a Sentinel: use redis+sentinel://",
        _ if field("role") == "replica" => return Err(peer.server.failure("it is a replica")),
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!(
        "the server at {} {fault}",
        peer.server.address()
    )))
}

async fn check_wait(peer: &Peer, wire: &mut Wire) -> Result<(), Error> {
    if !peer.context.options.wait_for_replicas {
        return Ok(());
    }
    let failed = |error| peer.server.failure(error);
    if wire
        .ask_if_allowed::<usize>(cmd("WAIT").arg(0).arg(1))
        .await
        .map_err(failed)?
        .is_some()
    {
        return Ok(());
    }
    // A replica refuses it too, and this server may just have become one.
    check_kind(peer, &wire.ask(cmd("HELLO").arg(3)).await.map_err(failed)?)?;
    Err(Error::Invalid(format!(
        "Redis at {} does not allow WAIT, which makes sure that replicas have a lock; allow \
             it, or do without by --no-replica-wait or RedisOptions::wait_for_replicas(false)",
        peer.server.address()
    )))
}

async fn check_longest_lease(peer: &Peer, wire: &mut Wire) -> Result<(), Error> {
    let ours = peer.context.options.quorum_max_lease();
    match wire
        .ask::<Option<String>>(cmd("HGET").arg(MARKER).arg("longest_lease"))
        .await
    {
        Ok(Some(theirs)) if theirs != ours.as_millis().to_string() => {
            Err(disagreement(&peer.server.address(), &theirs, ours))
        }
        Ok(_) => Ok(()),
        Err(error) => Err(peer.server.failure(error)),
    }
}
