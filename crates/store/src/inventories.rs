//! Reading inventories: their versions, their changes and lists of them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rushgate_domain::change::{BatchId, Change, Version};
use rushgate_domain::inventory::Counts;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::name::InventoryName;
use rushgate_domain::sale::{Ending, Sale};

use crate::row::Row;
use crate::sql::{Sql, list, sql};
use crate::{Error, Result, Session};

/// SQLite refuses an expression that nests deeper than 1,000.
pub(crate) const TERMS_PER_QUERY: usize = 200;

/// Where an inventory stands in the database.
#[derive(Clone, Copy, Debug, Default)]
pub struct Head {
    pub version: Version,
    /// A replay starts at this version, or at the first. The changes before it may be gone.
    pub checkpoint: u64,
    /// How many orders a replay keeps in memory.
    pub orders: u32,
    /// How many entries and places it does.
    pub joins: u32,
    /// The highest limit per buyer that has been in force.
    pub buyer_limit: u32,
}

pub type Heads = BTreeMap<InventoryId, Head>;

pub(crate) fn select_heads(sql: &mut Sql, hint: &'static str, ids: &[InventoryId]) {
    sql!(*sql, "SELECT id, version, batch, checkpoint, CASE WHEN archived_at IS NULL THEN orders ELSE 0 END,"
        " CASE WHEN archived_at IS NULL THEN joins ELSE 0 END, buyer_limit"
        " FROM rushgate_inventories" (hint)
        " WHERE id IN (" {list(ids.iter().copied())} ") ORDER BY id");
}

pub(crate) fn head(row: &mut Row) -> Result<(InventoryId, Head)> {
    let id = InventoryId(row.number()?);
    let version = Version {
        number: row.number()?,
        batch: BatchId(row.number()?),
    };
    Ok((
        id,
        Head {
            version,
            checkpoint: row.number()?,
            orders: row.number()?,
            joins: row.number()?,
            buyer_limit: row.number()?,
        },
    ))
}

pub(crate) const SELECT_CHANGES: &str = "SELECT format, inventory, version, batch, parent, created_at, effects FROM rushgate_changes WHERE ";

/// Some of one inventory's version numbers.
pub type Versions = (InventoryId, RangeInclusive<u64>);

pub(crate) fn select_changes(sql: &mut Sql, wanted: &[Versions]) {
    for wanted in wanted.chunks(TERMS_PER_QUERY) {
        sql.raw(SELECT_CHANGES);
        sql.joined(" OR ", wanted, |sql, (id, versions)| {
            sql!(*sql, "inventory = " {*id} " AND version BETWEEN " {*versions.start()}
                " AND " {*versions.end()});
        });
        sql.end();
    }
}

pub(crate) fn in_order(mut changes: Vec<(InventoryId, Change)>) -> Vec<(InventoryId, Change)> {
    changes.sort_by_key(|(id, change)| (*id, change.version.number));
    changes
}

pub(crate) fn change(row: &mut Row) -> Result<(InventoryId, Change)> {
    row.check_format()?;
    let id = InventoryId(row.number()?);
    let version = Version {
        number: row.number()?,
        batch: BatchId(row.number()?),
    };
    let parent = BatchId(row.number()?);
    let at = row.moment()?;
    let effects = Change::decode_effects(&row.bytes()?).map_err(Error::Unreadable)?;
    Ok((
        id,
        Change {
            version,
            parent,
            at,
            effects,
        },
    ))
}

/// An inventory's row, for lists.
pub struct Listing {
    pub name: InventoryName,
    pub counts: Counts,
    /// Absent for a run.
    pub sale: Option<ListedSale>,
}

pub struct ListedSale {
    pub definition: Sale,
    pub stock: u64,
    pub ending: Ending,
}

/// The condition that leaves out the rows of deleted sales. Those stay, so that a name's versions never
/// start again.
pub(crate) const NOT_DELETED: &str = " AND (definition IS NOT NULL OR checkpoint = 0)";

impl Session {
    /// The heads of those of `ids` that exist.
    pub async fn heads(&mut self, ids: &[InventoryId]) -> Result<Heads> {
        let mut sql = self.sql();
        select_heads(&mut sql, self.dialect.by_primary_key(), ids);
        self.run(sql).await?.iter_mut().map(head).collect()
    }

    /// The changes with these version numbers, each inventory's in order.
    pub async fn changes(&mut self, wanted: &[Versions]) -> Result<Vec<(InventoryId, Change)>> {
        let mut sql = self.sql();
        select_changes(&mut sql, wanted);
        self.read(sql, change).await.map(in_order)
    }

    /// The ids of all inventories that have a row.
    pub async fn inventory_ids(&mut self) -> Result<Vec<InventoryId>> {
        let mut ids = Vec::new();
        loop {
            let mut sql = self.sql();
            let after = ids.last().copied().unwrap_or(InventoryId(-1));
            sql!(sql, "SELECT id FROM rushgate_inventories WHERE id > " {after} " ORDER BY id LIMIT 50000");
            let page = self.read(sql, |row| row.number().map(InventoryId)).await?;
            ids.extend(&page);
            if page.len() < 50_000 {
                return Ok(ids);
            }
        }
    }

    /// Inventories by name: those whose stored name starts with `prefix` and comes after `after`.
    pub async fn list(&mut self, prefix: &str, after: &str, limit: u32) -> Result<Vec<Listing>> {
        let mut sql = self.sql();
        sql!(
            sql,
            "SELECT format, name, held, sold, withdrawn, orders, definition, stock, cancelled_at, archived_at"
            " FROM rushgate_inventories WHERE "
        );
        name_starts_with(&mut sql, prefix, after);
        sql!(sql, (NOT_DELETED) " ORDER BY name LIMIT " {limit});
        let read = |row: &mut Row| {
            row.check_format()?;
            let name = row.parsed()?;
            let held = row.number()?;
            let sold = row.number()?;
            let counts = Counts {
                held,
                sold,
                withdrawn: row.number()?,
                orders: row.number()?,
            };
            let sale = row.optional(|row| {
                Ok(ListedSale {
                    definition: row.json()?,
                    stock: row.number()?,
                    ending: Ending {
                        cancelled_at: row.optional(Row::moment)?,
                        archived_at: row.optional(Row::moment)?,
                    },
                })
            })?;
            Ok(Listing { name, counts, sale })
        };
        self.read(sql, read).await
    }
}

pub(crate) fn name_starts_with(sql: &mut Sql, prefix: &str, after: &str) {
    // No UTF-8 text holds the byte FF.
    let end = [prefix.as_bytes(), &[0xff]].concat();
    // Given two lower bounds, SQLite may seek to the lesser.
    let start = if after < prefix {
        "name >= "
    } else {
        "name > "
    };
    sql!(*sql, (start) {prefix.max(after)} " AND name < " {end});
}
