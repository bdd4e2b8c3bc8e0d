//! The cluster as an operator sees it, from the reports that the nodes leave.

use std::collections::BTreeMap;

use rushgate_domain::name::InventoryName;
use rushgate_domain::{Code, Moment, Refusal};

use crate::engine::Engine;
use crate::health::Health;
use crate::jobs::NodeReport;

pub struct Cluster {
    pub nodes: Vec<Health>,
    /// Refusals in the last second on all nodes, for the inventory that was asked about.
    pub refusals: BTreeMap<Code, u32>,
}

impl Engine {
    pub async fn cluster(&self, inventory: Option<&InventoryName>) -> Result<Cluster, Refusal> {
        let now = self.now();
        let wanted = inventory.map(ToString::to_string);
        let since = now.plus_seconds(-2 - NodeReport::MAX_INTERVAL_SECONDS);
        let reports: Vec<(Moment, NodeReport)> = self.session()?.reports(since).await?;
        let mut refusals = BTreeMap::new();
        let recent = reports.iter().filter(|(at, _)| at.plus_seconds(2) > now);
        for (name, code, count) in recent.flat_map(|(_, report)| &report.refusals) {
            if Some(name) == wanted.as_ref() {
                *refusals.entry(*code).or_default() += count;
            }
        }
        Ok(Cluster {
            nodes: reports.iter().map(|(_, report)| report.health).collect(),
            refusals,
        })
    }
}
