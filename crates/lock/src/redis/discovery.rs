//! Asks several Sentinels, or nodes of a Cluster, who is master of what, and counts their votes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::select_ok;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use super::Context;
use super::address::{Server, Source};
use super::connection::Connection;
use super::replication::Replicas;
use super::topology::{Shard, View, ask_cluster, ask_sentinel};
use crate::Error;

/// How many voters are always asked beside the named servers, in case those are all gone.
const VOTERS_ASKED: usize = 3;

pub(super) struct Discovery {
    source: Source,
    context: Arc<Context>,
    /// The servers that the URL names.
    named: Vec<Connection>,
    /// The voters that it does not name. Each is connected to only when it is first asked.
    discovered: Vec<Connection>,
}

/// A shard, and when the voters were asked if a majority of them name its master.
pub(super) type Finding = (Shard, Option<Instant>);

impl Discovery {
    pub fn new(source: Source, context: &Arc<Context>) -> Self {
        let named = source
            .seeds()
            .iter()
            .map(|server| Connection::new(server.clone(), context))
            .collect();
        Self {
            source,
            context: context.clone(),
            named,
            discovered: Vec::new(),
        }
    }

    /// Waits until one named server is connected, which may take longer than one answer may.
    pub async fn connect(&self) -> Result<(), Error> {
        if !self.named.is_empty() {
            select_ok(self.named.iter().map(Connection::session)).await?;
        }
        Ok(())
    }

    /// The shards of the newest view that any server has.
    pub async fn shards(&mut self, ask_all_voters: bool) -> Result<Vec<Finding>, Error> {
        let discovered_asked = match &self.source {
            Source::Single(server) => {
                let shard = Shard::of_all_slots(server.clone(), String::new(), Replicas::default());
                return Ok(vec![(shard, None)]);
            }
            _ if ask_all_voters => usize::MAX,
            _ => VOTERS_ASKED,
        };
        let asked_at = Instant::now();
        let views = self.gather(discovered_asked).await?;
        let newest = newest(&views);
        self.remember(&newest.voters);
        let finding =
            |shard: &Shard| (shard.clone(), is_elected(shard, &views).then_some(asked_at));
        Ok(newest.shards.iter().map(finding).collect())
    }

    /// At least one view. Once a majority agrees, the others are not waited for.
    async fn gather(&self, discovered_asked: usize) -> Result<Vec<View>, Error> {
        let asked = self
            .named
            .iter()
            .chain(self.discovered.iter().take(discovered_asked));
        let mut answers: FuturesUnordered<_> = asked.map(|server| self.view(server)).collect();
        let mut views = Vec::new();
        let mut errors = Vec::new();
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(view) => {
                    views.push(view);
                    if newest(&views)
                        .shards
                        .iter()
                        .all(|shard| is_elected(shard, &views))
                    {
                        break;
                    }
                }
                Err(error) => errors.push(error),
            }
        }
        // A refusal takes longer than a connection to a dead server, and says more.
        if views.is_empty() {
            Err(errors.pop().expect("a URL has a host"))
        } else {
            Ok(views)
        }
    }

    async fn view(&self, server: &Connection) -> Result<View, Error> {
        let view = server.run(|mut socket| async move {
            match &self.source {
                Source::Sentinel { master, login, .. } => {
                    ask_sentinel(&mut socket, &server.server, master, login).await
                }
                _ => ask_cluster(&mut socket, &server.server).await,
            }
        });
        view.await?
            .ok_or_else(|| server.server.failure("it names no master"))
    }

    fn remember(&mut self, voters: &[Server]) {
        let named: HashSet<_> = self.named.iter().map(|it| it.server.address()).collect();
        let mut known: HashMap<_, _> = self
            .discovered
            .drain(..)
            .map(|it| (it.server.address(), it))
            .collect();
        for voter in voters
            .iter()
            .filter(|voter| !named.contains(&voter.address()))
        {
            let connection = known.remove(&voter.address());
            self.discovered
                .push(connection.unwrap_or_else(|| Connection::new(voter.clone(), &self.context)));
        }
    }
}

fn newest(views: &[View]) -> &View {
    views
        .iter()
        .max_by_key(|view| view.epoch)
        .expect("at least one view")
}

/// Whether a majority of all voters name this shard's master. One voter can have two addresses.
fn is_elected(shard: &Shard, views: &[View]) -> bool {
    let agrees = |view: &&View| {
        view.shards
            .iter()
            .any(|other| other.master_id == shard.master_id && !other.has_failed)
    };
    let votes: HashSet<_> = views
        .iter()
        .filter(agrees)
        .filter_map(|it| it.voter.as_ref())
        .collect();
    views.iter().all(|view| votes.len() > view.voter_count / 2)
}
