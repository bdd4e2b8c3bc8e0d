//! Sends each name to the master that has it, and follows failovers.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Context;
use super::address::Source;
use super::discovery::{Discovery, Finding};
use super::keys;
use super::node::{Node, Peer, Role, contact_all};
use crate::claim::{Claim, Request};
use crate::outbox::Pending;
use crate::{Error, Status};

/// How often the masters are looked up while all is well, and at most while it is not.
const CALM_REFRESH: Duration = Duration::from_secs(2);
const TROUBLED_REFRESH: Duration = Duration::from_millis(100);
/// The pause while a master depends on votes, which must not run out between two refreshes.
const VOTING_REFRESH: Duration = Duration::from_millis(200);

type Master = Arc<Node>;

pub(crate) struct Router {
    /// Each range's last slot and its master, sorted. Never empty once connected.
    ranges: RwLock<Vec<(usize, Master)>>,
}

impl Router {
    pub(super) async fn connect(source: Source, context: Arc<Context>) -> Result<Arc<Self>, Error> {
        let trouble = Arc::new(Notify::new());
        let role = match source {
            Source::Single(_) => Role::Single,
            Source::Sentinel { .. } => Role::Master {
                clustered: false,
                trouble: trouble.clone(),
            },
            Source::Cluster(_) => Role::Master {
                clustered: true,
                trouble: trouble.clone(),
            },
        };
        let mut discovery = Discovery::new(source, &context);
        discovery.connect().await?;
        let router = Arc::new(Self {
            ranges: RwLock::default(),
        });
        let mut masters = Masters {
            context,
            role,
            known: HashMap::new(),
        };
        masters.adopt(discovery.shards(false).await?, &router);
        let first_masters: Vec<_> = masters.known.values().cloned().collect();
        if !matches!(masters.role, Role::Single) {
            tokio::spawn(masters.follow(discovery, Arc::downgrade(&router), trouble));
        }
        let nodes = first_masters.iter().map(Arc::as_ref).collect::<Vec<_>>();
        contact_all(nodes, 1, |mut errors| errors.remove(0)).await?;
        Ok(router)
    }

    fn with_master<T>(&self, key: &[u8], act: impl FnOnce(&Master) -> T) -> T {
        let ranges = self.ranges.read();
        let last = ranges.len() - 1;
        let slot = if last == 0 { 0 } else { keys::slot(key) };
        act(&ranges[ranges.partition_point(|(end, _)| *end < slot).min(last)].1)
    }

    pub(super) fn master(&self, key: &[u8]) -> Master {
        self.with_master(key, Arc::clone)
    }

    pub fn ask(&self, request: Request, claim: &Claim) -> Pending {
        self.with_master(claim.name.as_bytes(), |master| {
            master.lane.ask(request, claim, 0)
        })
    }

    pub fn abandon(&self, claim: &Claim) {
        self.with_master(claim.name.as_bytes(), |master| {
            master.lane.tell(Request::Release, claim)
        });
    }

    pub async fn flush(&self) {
        let masters: Vec<_> = self
            .ranges
            .read()
            .iter()
            .map(|(_, master)| master.clone())
            .collect();
        for master in masters {
            master.lane.flush().await;
        }
    }

    pub async fn inspect(&self, name: &str, and_break: bool) -> Result<Status, Error> {
        self.master(name.as_bytes()).inspect(name, and_break).await
    }
}

struct Masters {
    context: Arc<Context>,
    role: Role,
    /// By address. Former masters stay, since releases that failed there still need a new way.
    known: HashMap<String, Master>,
}

impl Masters {
    fn adopt(&mut self, mut findings: Vec<Finding>, router: &Router) {
        // From the last slot down, because resharding moves a master's first slots first.
        findings.sort_by_key(|(shard, _)| Reverse(shard.last_slot));
        let mut ranges = Vec::new();
        let mut seen = HashSet::new();
        for (shard, elected_at) in findings {
            let address = shard.master.address();
            let is_last_range = seen.insert(address.clone());
            let describe = |peer: &Peer| {
                peer.replication
                    .update(&shard.master_id, shard.replicas, elected_at);
                if is_last_range {
                    peer.slot.store(shard.last_slot, Ordering::Relaxed);
                }
            };
            let master = self
                .known
                .entry(address)
                .and_modify(|master| describe(&master.peer));
            let master = master.or_insert_with(|| {
                let peer = Peer::new(shard.master.clone(), &self.context, self.role.clone());
                describe(&peer);
                Arc::new(Node::start(peer))
            });
            ranges.push((shard.last_slot, master.clone()));
        }
        ranges.reverse();
        let before = std::mem::replace(&mut *router.ranges.write(), ranges.clone());
        let is_same =
            |((_, old), (_, new)): (&(usize, Master), &(usize, Master))| Arc::ptr_eq(old, new);
        if !before.iter().zip(&ranges).all(is_same) {
            self.context.watchdog.renew_all();
        }
        for call in self
            .known
            .values()
            .flat_map(|master| master.lane.take_unreleased())
        {
            router.master(call.claim.name.as_bytes()).lane.push(call);
        }
    }

    fn need_votes(&self) -> bool {
        self.known
            .values()
            .any(|master| master.peer.replication.needs_votes())
    }

    async fn follow(
        mut self,
        mut discovery: Discovery,
        router: Weak<Router>,
        trouble: Arc<Notify>,
    ) {
        loop {
            sleep(TROUBLED_REFRESH).await;
            let pause = if self.need_votes() {
                VOTING_REFRESH
            } else {
                CALM_REFRESH
            };
            timeout(pause, trouble.notified()).await.ok();
            let Some(router) = router.upgrade() else {
                return;
            };
            match discovery.shards(self.need_votes()).await {
                Ok(shards) => self.adopt(shards, &router),
                Err(error) => tracing::debug!(%error, "keeping the last known Redis masters"),
            }
        }
    }
}
