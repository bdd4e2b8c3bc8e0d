//! One Redis server, as its callers see it.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::{FromRedisValue, Script, ScriptInvocation};
use tokio::sync::{Notify, SetOnce};
use tokio::time::{Instant, sleep, timeout};

use super::Context;
use super::address::Server;
use super::connection::Connection;
use super::keys::{self, SideKeys};
use super::quorum::Roll;
use super::replication::{Replication, VOTE_LIFETIME};
use super::session::Session;
use super::{courier, standby};
use crate::outbox::Lane;
use crate::{Error, Holder, Status};

static INSPECT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/inspect.lua")));

#[derive(Clone)]
pub(super) enum Role {
    Single,
    /// A master under Sentinel or in a Cluster. `trouble` asks for a fresh look at who is master.
    Master {
        clustered: bool,
        trouble: Arc<Notify>,
    },
    Voter(Arc<Roll>),
}

pub(super) struct Node {
    pub lane: Lane,
    pub peer: Arc<Peer>,
    /// Other scripts have a socket of their own, where they need not stand behind a `WAIT`.
    scripts: Connection,
}

/// What a node and its courier both know of the server.
pub(super) struct Peer {
    pub server: Server,
    pub context: Arc<Context>,
    pub role: Role,
    /// How the first attempt to connect went.
    pub first_contact: SetOnce<Result<Contact, Error>>,
    pub replication: Replication,
    /// A slot that this server has, if it is a master of a Cluster.
    pub slot: AtomicUsize,
    /// Orders the nodes of a quorum. It comes from the server, so all clients have the same.
    pub rank: AtomicU64,
    /// Set when the node fails, is slow or sits out, and cleared when it next answers a bid.
    pub suspect: AtomicBool,
}

/// What a first connection found, if the server was fit for locks.
#[derive(Clone)]
pub(super) struct Contact {
    pub run_id: String,
    pub intact_for: Option<Duration>,
}

impl Contact {
    pub fn of(session: &Session) -> Result<Self, Error> {
        match &session.eviction {
            Some(error) => Err(error.clone()),
            None => Ok(Self {
                run_id: session.run_id.clone(),
                intact_for: session.intact_for,
            }),
        }
    }
}

impl Peer {
    pub fn new(server: Server, context: &Arc<Context>, role: Role) -> Self {
        Self {
            server,
            context: context.clone(),
            role,
            first_contact: SetOnce::new(),
            replication: Replication::default(),
            slot: AtomicUsize::new(0),
            rank: AtomicU64::new(0),
            suspect: AtomicBool::new(false),
        }
    }

    pub fn own_slot(&self) -> Option<usize> {
        self.is_clustered().then(|| self.slot.load(Relaxed))
    }

    /// Checks that no other master can have been granting when a write was sent.
    pub fn check_still_master(&self, replicated_to: usize, sent: Instant) -> Result<(), Error> {
        let replicas = self.replication.replicas();
        if replicated_to >= replicas || self.replication.is_elected(sent) {
            return Ok(());
        }
        Err(self.server.failure(format!(
            "{replicated_to} of {replicas} replicas confirmed the lease in time, and {}",
            self.lack_of_votes()
        )))
    }

    /// Waits a little for a majority of the voters to name this server as master.
    pub async fn await_votes(&self) -> Result<(), Error> {
        let began = Instant::now();
        while !self.replication.is_elected(Instant::now()) {
            if began.elapsed() > VOTE_LIFETIME {
                let cause = format!("it may be a new master, and {}", self.lack_of_votes());
                return Err(self.server.failure(cause));
            }
            self.ask_who_is_master();
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    fn lack_of_votes(&self) -> String {
        let voters = if self.is_clustered() {
            "Cluster's masters"
        } else {
            "Sentinels"
        };
        format!("no majority of the {voters} has confirmed that it is the master")
    }

    pub fn is_clustered(&self) -> bool {
        matches!(
            self.role,
            Role::Master {
                clustered: true,
                ..
            }
        )
    }

    pub fn report_trouble(&self) {
        self.suspect.store(true, Relaxed);
        self.ask_who_is_master();
    }

    fn ask_who_is_master(&self) {
        if let Role::Master { trouble, .. } = &self.role {
            trouble.notify_one();
        }
    }
}

impl Node {
    pub fn start(peer: Peer) -> Self {
        let peer = Arc::new(peer);
        let (lane, outbox) = Lane::new();
        let outbox = Arc::new(outbox);
        let start = {
            let (peer, outbox) = (peer.clone(), outbox.clone());
            move || courier::run(peer.clone(), outbox.clone())
        };
        standby::spawn(&peer.context.home, start, move || outbox.has_work());
        Self {
            lane,
            scripts: Connection::new(peer.server.clone(), &peer.context),
            peer,
        }
    }

    pub fn is_suspect(&self) -> bool {
        self.peer.suspect.load(Relaxed)
    }

    pub async fn invoke<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Result<T, Error> {
        let outcome = self
            .scripts
            .run(|mut socket| async move { call.invoke_async(&mut socket).await });
        outcome.await.inspect_err(|_| self.peer.ask_who_is_master())
    }

    pub async fn inspect(&self, name: &str, and_break: bool) -> Result<Status, Error> {
        let slot = self
            .peer
            .is_clustered()
            .then(|| keys::slot(name.as_bytes()));
        let mut call = INSPECT.key(name);
        call.key(SideKeys::of(slot).queue(name))
            .arg(u8::from(and_break));
        let (value, time_left, waiters): (Option<String>, i64, usize) = self.invoke(&call).await?;
        let holder = value.map(|value| Holder {
            // Without its round and its mark of being broken.
            id: value
                .split(['.', '!'])
                .next()
                .unwrap_or_default()
                .to_owned(),
            time_left: u64::try_from(time_left).ok().map(Duration::from_millis),
            broken: value.ends_with('!'),
            foreign: value.is_empty(),
        });
        Ok(Status { holder, waiters })
    }
}

/// Waits for the first contact with each node, and returns those that answered. Once `needed` have,
/// the rest get one more timeout. It fails if any is unfit for locks, or if too few answer.
pub(super) async fn contact_all<'a>(
    nodes: impl IntoIterator<Item = &'a Node>,
    needed: usize,
    too_few: impl FnOnce(Vec<Error>) -> Error,
) -> Result<Vec<(&'a Node, Contact)>, Error> {
    let contact =
        |node: &'a Node| async move { (node, node.peer.first_contact.wait().await.clone()) };
    let mut contacts: FuturesUnordered<_> = nodes.into_iter().map(contact).collect();
    let mut reached = Vec::new();
    let mut errors = Vec::new();
    let mut limit = Duration::MAX;
    while let Ok(Some((node, outcome))) = timeout(limit, contacts.next()).await {
        match outcome {
            Ok(contact) => reached.push((node, contact)),
            Err(error @ Error::Invalid(_)) => return Err(error),
            Err(error) => errors.push(error),
        }
        if reached.len() >= needed {
            limit = node.peer.context.options.timeout;
        }
    }
    if reached.len() >= needed {
        Ok(reached)
    } else {
        Err(too_few(errors))
    }
}
