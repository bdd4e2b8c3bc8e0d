//! The inventories that this node has in memory, and the one protocol that keeps them fresh.

mod eviction;
mod freshness;
mod inventory;
mod refresher;
mod replay;
mod table;

pub(crate) use inventory::Entry;
pub(crate) use refresher::Refresher;
pub(crate) use replay::Replay;
pub(crate) use table::Cache;
