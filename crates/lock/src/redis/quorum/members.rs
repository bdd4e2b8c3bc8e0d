//! Connecting to the nodes of a quorum, and asking them all about a lock.

use std::cmp::Reverse;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use redis::Script;
use tokio::time::Instant;

use super::Quorum;
use crate::claim::{Claim, Request};
use crate::locks::MIN_LEASE;
use crate::redis::Context;
use crate::redis::address::Server;
use crate::redis::keys::MARKER;
use crate::redis::node::{Contact, Node, Peer, Role, contact_all};
use crate::{Error, Holder, Status};

static ENROL: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("../lua/enrol.lua")));

impl Quorum {
    pub(in crate::redis) async fn connect(
        servers: Vec<Server>,
        context: &Arc<Context>,
    ) -> Result<Self, Error> {
        let role = Role::Voter(Arc::default());
        let start = |server| Node::start(Peer::new(server, context, role.clone()));
        let nodes: Vec<_> = servers.into_iter().map(start).collect();
        // All are checked before any is marked, so a client that is refused leaves no mark.
        let too_few = |errors| no_majority(nodes.len(), errors);
        let reached = contact_all(&nodes, majority(nodes.len()), too_few).await?;
        // A lone node without a mark may have taken the place of one that held locks. If none has
        // a mark, nobody has used the quorum since they started, so their uptime counts.
        let unused = reached
            .iter()
            .filter(|(_, contact)| contact.intact_for.is_some());
        if unused.count() == nodes.len() {
            join_all(reached.iter().map(|(node, contact)| enrol(node, contact))).await;
        }
        // Releasing a lock that nobody has is enough to start a new node's sitting out.
        let nothing = Claim {
            name: MARKER.into(),
            serial: 0,
            lease_ms: MIN_LEASE.as_millis() as u32,
            round: 0,
            may_have_queued: false,
            since: Instant::now(),
        };
        join_all(
            reached
                .iter()
                .map(|(node, _)| node.lane.ask(Request::Release, &nothing, 0)),
        )
        .await;
        Ok(Self {
            nodes,
            proposer: Mutex::default(),
            contended: Mutex::default(),
        })
    }

    pub async fn inspect(&self, name: &str, and_break: bool) -> Result<Status, Error> {
        let asked = self.nodes.iter().map(|node| node.inspect(name, and_break));
        let (mut views, mut errors) = (Vec::new(), Vec::new());
        for outcome in join_all(asked).await {
            match outcome {
                Ok(view) => views.push(view),
                Err(error) => errors.push(error),
            }
        }
        let needed = majority(self.nodes.len());
        if views.len() < needed {
            return Err(no_majority(self.nodes.len(), errors));
        }
        let waiters = views.iter().map(|view| view.waiters).max().unwrap_or(0);
        let mut holders: Vec<Holder> = views.into_iter().filter_map(|view| view.holder).collect();
        holders.sort_by_key(|holder| (holder.id.clone(), Reverse(holder.time_left)));
        // Nodes that did not answer may complete a majority.
        let enough = needed - errors.len();
        let holder = holders
            .chunk_by(|a, b| a.id == b.id)
            .find_map(|same| same.get(enough - 1));
        Ok(Status {
            holder: holder.cloned(),
            waiters,
        })
    }
}

/// If this fails, the node sits out in full.
async fn enrol(node: &Node, contact: &Contact) {
    let longest = node.peer.context.options.quorum_max_lease();
    let left = longest.saturating_sub(contact.intact_for.unwrap_or_default());
    let mut call = ENROL.key(MARKER);
    call.arg(&contact.run_id)
        .arg(longest.as_millis() as u64)
        .arg(left.as_micros() as u64);
    node.invoke::<()>(&call).await.ok();
}

pub(super) fn majority(nodes: usize) -> usize {
    nodes / 2 + 1
}

pub(in crate::redis) fn disagreement(address: &str, their_ms: &str, ours: Duration) -> Error {
    let theirs = Duration::from_millis(their_ms.parse().unwrap_or_default());
    Error::Invalid(format!(
        "the quorum's longest lease is {theirs:?} on {address}, but this client's max lease is \
         {ours:?}; all clients must agree (to change it, stop them and delete the key {MARKER} on \
         every node)"
    ))
}

/// Why too few nodes could vote, given the error of each that could not.
pub(super) fn no_majority(nodes: usize, errors: Vec<Error>) -> Error {
    let missing = (majority(nodes) + errors.len()).saturating_sub(nodes);
    let mut returns = Vec::new();
    for error in &errors {
        match error {
            Error::Invalid(_) => return error.clone(),
            Error::SittingOut { ready_in } => returns.push(*ready_in),
            _ => {}
        }
    }
    returns.sort();
    if let Some(&ready_in) = missing.checked_sub(1).and_then(|last| returns.get(last)) {
        return Error::SittingOut { ready_in };
    }
    let causes = errors.iter().map(|error| match error {
        Error::Unreachable { server, cause } => format!("{server}: {cause}"),
        _ => "one is sitting out".to_owned(),
    });
    let server = format!("a majority of the {nodes} Redis nodes");
    Error::unreachable(server, causes.collect::<Vec<_>>().join("; "))
}
