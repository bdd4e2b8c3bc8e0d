//! The cluster as an operator sees it. Nodes do not talk to each other: each leaves a short report in
//! the database.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rushgate_domain::name::InventoryName;
use rushgate_domain::{Code, Moment, Refusal};
pub use rushgate_store::Listing;
use serde::{Deserialize, Serialize};
use tokio::time::MissedTickBehavior;

use crate::Engine;

/// A node with nothing new to say still reports this often, in seconds.
const QUIET_REPORTS: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Health {
    pub database: bool,
    /// Absent if the node was given no Redis.
    pub redis: Option<bool>,
    pub leases: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Report {
    health: Health,
    /// In the second before the report.
    refusals: Vec<(String, Code, u32)>,
}

pub struct Cluster {
    pub nodes: Vec<Health>,
    /// Refusals in the last second on all nodes, for the inventory that was asked about.
    pub refusals: BTreeMap<Code, u32>,
}

impl Engine {
    pub fn health(&self) -> Health {
        Health {
            database: self.vitals.database.is_up(),
            redis: self.gate.redis_is_up(),
            leases: self.lanes.leases.is_up(),
        }
    }

    pub async fn cluster(&self, inventory: Option<&InventoryName>) -> Result<Cluster, Refusal> {
        let (now, name) = (self.now(), inventory.map(ToString::to_string));
        let since = now.plus_seconds(-2 - QUIET_REPORTS as i64);
        let reports: Vec<(Moment, Report)> = self.session()?.reports(since).await?;
        let mut refusals = BTreeMap::new();
        let recent = reports.iter().filter(|(at, _)| at.plus_seconds(2) > now);
        for (_, code, count) in recent
            .flat_map(|(_, it)| &it.refusals)
            .filter(|it| Some(&it.0) == name.as_ref())
        {
            *refusals.entry(*code).or_default() += count;
        }
        Ok(Cluster {
            nodes: reports.iter().map(|(_, report)| report.health).collect(),
            refusals,
        })
    }

    /// How many have a place in an inventory's waiting room, and how many of them have been admitted.
    pub async fn room(&self, name: &InventoryName) -> (u64, u64) {
        self.gate
            .room_size(self.keyring.inventory(name), self.now())
            .await
    }

    /// The inventories of a kind, such as [`InventoryName::SALES`], whose name starts with `prefix`.
    pub async fn list(
        &self,
        kind: &str,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<Listing>, Refusal> {
        Ok(self
            .session()?
            .list(&[kind, prefix].concat(), &[kind, after].concat(), limit)
            .await?)
    }
}

pub(crate) async fn report(engine: Arc<Engine>) {
    let mut ticks = tokio::time::interval(Duration::from_secs(1));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut session, mut last) = (engine.store.reserved_session(), None);
    for second in 0.. {
        ticks.tick().await;
        let tally = std::mem::take(&mut *engine.metrics.tally.lock());
        let refusals = tally
            .into_iter()
            .map(|((name, code), count)| (name.to_string(), code, count));
        let report = Report {
            health: engine.health(),
            refusals: refusals.collect(),
        };
        let is_news = !report.refusals.is_empty() || last.as_ref() != Some(&report);
        if (is_news || second % QUIET_REPORTS == 0)
            && session
                .report(engine.node, engine.now(), &report)
                .await
                .is_ok()
        {
            last = Some(report);
        }
    }
}
