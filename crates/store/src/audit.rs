//! One unchanging view of every inventory and order, for the audit to recount.

use std::time::Duration;

use rushgate_domain::change::Change;
use rushgate_domain::keyring::{InventoryId, Serial};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::queue::{Entry, RowKind};
use rushgate_domain::sale::Sale;
use rushgate_domain::values::ItemName;

use crate::inventories::NOT_DELETED;
use crate::orders::{order, select};
use crate::queue::{SELECT_ENTRIES, entry};
use crate::row::Row;
use crate::search::after_order;
use crate::session::only;
use crate::sql::sql;
use crate::{Result, Session, Store};

const PAGE: u32 = 5000;
const CHANGES_PER_PAGE: u64 = 200;

/// What an inventory's row says.
pub struct StoredTotals {
    pub id: InventoryId,
    pub name: InventoryName,
    pub stock: Option<i64>,
    pub held: i64,
    pub sold: i64,
    pub withdrawn: i64,
    pub orders: i64,
    /// The highest limit per buyer that has been in force.
    pub buyer_limit: i64,
    /// Absent for a run.
    pub sale: Option<Sale>,
    /// How many orders there were when the sale's other limits last changed.
    pub limits_since: u32,
    /// Whether the sale is cancelled, and the cancellation of its orders is over.
    pub is_cancelled: bool,
    /// How many entries and places it has had.
    pub joins: u64,
    /// The version before the first that a replay needs.
    pub before_replay: u64,
}

/// Reads inventories and orders page by page, both in the order of the inventories' ids.
///
/// Dropping it closes its connection, whose timeouts it has lifted.
pub struct Snapshot {
    session: Session,
    only: Option<InventoryId>,
    last_inventory: InventoryId,
    last_order: (InventoryId, Serial),
}

impl Snapshot {
    /// Takes a snapshot of one inventory, or of all.
    pub async fn take(store: &Store, only: Option<InventoryId>) -> Result<Self> {
        let mut session = store.session();
        session.timeout = Duration::from_secs(120);
        session
            .begin_on_own_connection(session.dialect.begin_snapshot())
            .await?;
        let before = InventoryId(-1);
        Ok(Self {
            session,
            only,
            last_inventory: before,
            last_order: (before, Serial(0)),
        })
    }

    /// The next page, which is empty at the end.
    pub async fn inventories(&mut self) -> Result<Vec<StoredTotals>> {
        let mut sql = self.session.sql();
        sql!(sql, "SELECT id, name, stock, held, sold, withdrawn, orders, buyer_limit, definition, limits_since,"
            " CASE WHEN cancelled_at IS NOT NULL AND next_expiry IS NULL THEN 1 ELSE 0 END, joins, checkpoint"
            " FROM rushgate_inventories WHERE id > " {self.last_inventory} (NOT_DELETED));
        if let Some(id) = self.only {
            sql!(sql, " AND id = " {id});
        }
        sql!(sql, " ORDER BY id LIMIT " {PAGE});
        let totals = |row: &mut Row| {
            Ok(StoredTotals {
                id: InventoryId(row.number()?),
                name: row.parsed()?,
                stock: row.optional(Row::number)?,
                held: row.number()?,
                sold: row.number()?,
                withdrawn: row.number()?,
                orders: row.number()?,
                buyer_limit: row.number()?,
                sale: row.optional(Row::json)?,
                limits_since: row.number()?,
                is_cancelled: row.flag()?,
                joins: row.number()?,
                before_replay: row.number::<u64>()?.saturating_sub(1),
            })
        };
        let page = self.session.read(sql, totals).await?;
        self.last_inventory = page.last().map_or(self.last_inventory, |totals| totals.id);
        Ok(page)
    }

    /// The next page, which is empty at the end.
    pub async fn orders(&mut self) -> Result<Vec<Order>> {
        let mut sql = self.session.paging_sql();
        select(&mut sql);
        sql!(sql, " WHERE (SELECT id FROM rushgate_inventories WHERE id = o.inventory" (NOT_DELETED) ") IS NOT NULL");
        match self.only {
            Some(id) => {
                sql!(sql, " AND o.inventory = " {id} " AND o.serial > " {self.last_order.1})
            }
            None => after_order(&mut sql, self.session.dialect, self.last_order),
        }
        sql!(sql, " ORDER BY o.inventory, o.serial LIMIT " {PAGE});
        let page = self.session.read(sql, order).await?;
        self.last_order = page
            .last()
            .map_or(self.last_order, |it| (it.inventory, it.serial));
        Ok(page)
    }

    /// For each item of a sale that has merchant codes: how many, and the highest number among them.
    pub async fn codes(&mut self, id: InventoryId) -> Result<Vec<(ItemName, i64, i64)>> {
        let mut sql = self.session.sql();
        sql!(sql, "SELECT item, COUNT(*), MAX(number) FROM rushgate_codes WHERE inventory = " {id} " GROUP BY item");
        self.session
            .read(sql, |row| Ok((row.parsed()?, row.number()?, row.number()?)))
            .await
    }

    /// A page of an inventory's entries, from this number on.
    pub async fn entries(&mut self, id: InventoryId, first: u32) -> Result<Vec<Entry>> {
        let mut sql = self.session.paging_sql();
        sql!(sql, (SELECT_ENTRIES) " WHERE inventory = " {id} " AND kind = " {RowKind::Entry} " AND number >= " {first}
            " ORDER BY number LIMIT " {PAGE});
        self.session.read(sql, entry).await
    }

    pub async fn count_places(&mut self, id: InventoryId) -> Result<u64> {
        let mut sql = self.session.sql();
        sql!(sql, "SELECT COUNT(*) FROM rushgate_queue WHERE inventory = " {id} " AND kind = " {RowKind::Place});
        only(self.session.read(sql, Row::number).await?)
    }

    /// A page of the changes that follow a version.
    pub async fn changes(&mut self, id: InventoryId, after: u64) -> Result<Vec<Change>> {
        let changes = self
            .session
            .changes(&[(id, after + 1..=after + CHANGES_PER_PAGE)])
            .await?;
        Ok(changes.into_iter().map(|(_, change)| change).collect())
    }

    /// How many orders have lost their inventory's row. The pages leave them out.
    pub async fn orphans(&mut self) -> Result<u64> {
        let mut sql = self.session.sql();
        sql.raw("SELECT COUNT(*) FROM rushgate_orders o WHERE NOT EXISTS");
        sql!(sql, " (SELECT 1 FROM rushgate_inventories i WHERE i.id = o.inventory" (NOT_DELETED) ")");
        if let Some(id) = self.only {
            sql!(sql, " AND o.inventory = " {id});
        }
        only(self.session.read(sql, Row::number).await?)
    }
}
