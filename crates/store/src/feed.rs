//! The journal of transactions, and the event feed that is read from it.
//!
//! A counter that is drawn inside a transaction can commit out of order, and a reader would skip the
//! latecomer. So a journal row commits without a place, and gets one afterwards, under a lock that
//! only the giving of places takes.

use std::collections::HashMap;

use rushgate_domain::Moment;
use rushgate_domain::change::BatchId;
use rushgate_domain::keyring::{InventoryId, Serial};
use rushgate_domain::order::Order;

use crate::row::Row;
use crate::session::only;
use crate::sql::{Sql, list, row, sql};
use crate::{Error, Result, Session};

pub(crate) const ROWS_AT_ONCE: u32 = 5000;

/// One inventory's change within a transaction.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Item {
    pub inventory: InventoryId,
    pub version: u64,
    pub events: u32,
}

/// A row of the journal. The batch tells it from a row that took its place after a restore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub place: u64,
    pub batch: BatchId,
}

pub struct Record {
    pub mark: Mark,
    pub items: Vec<Item>,
}

/// Everything up to the first `item` events of a row has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub mark: Mark,
    pub item: u32,
}

impl Cursor {
    pub fn after(mark: Mark) -> Self {
        Self {
            mark,
            item: u32::MAX,
        }
    }
}

pub struct Events {
    /// Each order as its event left it.
    pub orders: Vec<Order>,
    pub next: Cursor,
}

pub(crate) fn append(sql: &mut Sql, batch: BatchId, at: Moment, items: &[Item]) {
    let packed = postcard::to_stdvec(items).expect("items hold only numbers");
    sql.insert(
        "rushgate_journal",
        ["batch", "made_at", "changes"],
        &[row![batch, at, packed]],
    );
}

pub(crate) fn mark(row: &mut Row) -> Result<Mark> {
    Ok(Mark {
        place: row.number()?,
        batch: BatchId(row.number()?),
    })
}

impl Session {
    /// Gives places to the journal's committed rows, and returns the last. Two changes of one inventory
    /// keep their order, because the later drew its id only after the earlier had committed.
    pub async fn sequence(&mut self) -> Result<Mark> {
        let mut sql = self.begin().await?;
        sql!(sql, "SELECT place, batch FROM rushgate_feed WHERE id = 1" (self.dialect.for_update()) ";"
            "SELECT id, batch FROM rushgate_journal WHERE place IS NULL ORDER BY place, id LIMIT " {ROWS_AT_ONCE});
        let rows = self.read(sql, mark).await?;
        let [head, first, ..] = rows[..] else {
            self.roll_back().await;
            return only(rows);
        };
        let (shift, last) = (
            (head.place + 1) as i64 - first.place as i64,
            rows[rows.len() - 1],
        );
        let head = Mark {
            place: last.place.saturating_add_signed(shift),
            batch: last.batch,
        };
        let mut sql = self.sql();
        sql!(sql, "UPDATE rushgate_journal" (self.dialect.by_primary_key()) " SET place = id + (" {shift}
            ") WHERE id IN (" {list(rows[1..].iter().map(|row| row.place))} ");"
            "UPDATE rushgate_feed SET place = " {head.place} ", batch = " {head.batch} ";");
        self.commit(sql).await?;
        Ok(head)
    }

    async fn rows_from(&mut self, place: u64, limit: u32) -> Result<Vec<Record>> {
        let mut sql = self.paging_sql();
        sql!(sql, "SELECT place, batch, changes FROM rushgate_journal WHERE place >= " {place}
            " ORDER BY place LIMIT " {limit});
        let record = |row: &mut Row| {
            let mark = mark(row)?;
            Ok(Record {
                mark,
                items: postcard::from_bytes(row.bytes()?).map_err(Error::unreadable)?,
            })
        };
        self.read(sql, record).await
    }

    async fn pruned(&mut self) -> Result<u64> {
        only(self.run_text("SELECT pruned FROM rushgate_feed").await?)?.number()
    }

    /// The rows that a reader at `cursor` has not finished, or `None` if some of them are gone.
    pub async fn journal(&mut self, cursor: Cursor, limit: u32) -> Result<Option<Vec<Record>>> {
        let (mut rows, finished) = (
            self.rows_from(cursor.mark.place, limit + 1).await?,
            cursor.item == u32::MAX,
        );
        match rows
            .first()
            .filter(|first| first.mark.place == cursor.mark.place)
        {
            Some(first) if first.mark != cursor.mark => return Ok(None),
            Some(_) if finished => drop(rows.remove(0)),
            Some(_) => {}
            None if finished && self.pruned().await? == cursor.mark.place => {}
            None => return Ok(None),
        }
        Ok(Some(rows))
    }

    /// Where a reader starts who wants everything that is kept.
    pub async fn oldest_cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor::after(Mark {
            place: self.pruned().await?,
            batch: BatchId::default(),
        }))
    }

    /// Up to `limit` events after `cursor`, or `None` if some of them are gone. A page is empty only
    /// at the end of the feed.
    pub async fn events(&mut self, mut cursor: Cursor, limit: u32) -> Result<Option<Events>> {
        let mut wanted = Vec::new();
        let (mut room, mut rows_at_once) = (limit, 8);
        while room > 0 {
            let Some(rows) = self.journal(cursor, rows_at_once).await? else {
                return Ok(None);
            };
            let is_last_page = rows.len() < rows_at_once as usize;
            for Record { mark, items } in rows {
                let start = if mark == cursor.mark { cursor.item } else { 0 };
                let (mut seen, end) = (0, start.saturating_add(room));
                for item in items {
                    let range = start.max(seen) - seen..end.saturating_sub(seen).min(item.events);
                    seen += item.events;
                    if !range.is_empty() {
                        room -= range.len() as u32;
                        wanted.push((item, range));
                    }
                }
                cursor = if end < seen {
                    Cursor { mark, item: end }
                } else {
                    Cursor::after(mark)
                };
                if room == 0 {
                    break;
                }
            }
            if is_last_page {
                break;
            }
            rows_at_once = (rows_at_once * 4).min(1000);
        }
        let versions = wanted
            .iter()
            .map(|(item, _)| (item.inventory, item.version..=item.version));
        let changes = self.changes(&versions.collect::<Vec<_>>()).await?;
        let changes: HashMap<_, _> = changes
            .iter()
            .map(|(id, it)| ((*id, it.version.number), it))
            .collect();
        let mut stages = Vec::new();
        for (item, range) in wanted {
            let change = changes.get(&(item.inventory, item.version));
            let entries = change
                .ok_or_else(|| Error::unreadable("a change is missing"))?
                .entries();
            let entries = entries.skip(range.start as usize).take(range.len());
            stages.extend(entries.map(|entry| (item.inventory, entry.serial, entry.revision)));
        }
        Ok(Some(Events {
            orders: self.orders_as_of(&stages).await?,
            next: cursor,
        }))
    }

    /// Each order as it stood at a revision.
    pub async fn orders_as_of(
        &mut self,
        stages: &[(InventoryId, Serial, u16)],
    ) -> Result<Vec<Order>> {
        let mut places: HashMap<InventoryId, Vec<Serial>> = HashMap::new();
        for (inventory, serial, _) in stages {
            places.entry(*inventory).or_default().push(*serial);
        }
        let orders = self.orders(&places.into_iter().collect::<Vec<_>>()).await?;
        let orders: HashMap<_, _> = orders
            .iter()
            .map(|it| ((it.inventory, it.serial), it))
            .collect();
        let then = |(inventory, serial, revision): &(InventoryId, Serial, u16)| {
            let order = orders.get(&(*inventory, *serial));
            order
                .map(|it| it.as_of(*revision))
                .ok_or_else(|| Error::unreadable("an order is missing"))
        };
        stages.iter().map(then).collect()
    }
}
