//! The rows of entries and places, and the wake-ups of their inventories. These are part of the stored format.

use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId, OrderId};
use rushgate_domain::metadata::Metadata;
use rushgate_domain::name::InventoryName;
use rushgate_domain::queue::{
    Arrival, EndedEntry, Entry, EntryId, ErasedRows, JoinRow, MemberStatus, RowKind,
};
use rushgate_domain::values::PassengerId;
use serde::{Deserialize, Serialize};

use crate::orders::ROWS_PER_BUCKET;
use crate::row::Row;
use crate::sql::{Sql, Value, json, list, row, sql};
use crate::{Error, Result, Session, Write};

const NUMBERS_PER_QUERY: usize = 500;

/// What an erasure deletes.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    passengers: Vec<PassengerId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata>,
}

pub(crate) const SELECT_ENTRIES: &str = "SELECT format, inventory, number, buyer_hash, id, buyer, key_hash, created_at, demand, details, status, order_id FROM rushgate_queue";

pub(crate) fn entry(row: &mut Row) -> Result<Entry> {
    row.check_format()?;
    let inventory = InventoryId(row.number()?);
    let arrival = Arrival(row.number()?);
    let buyer_hash = Fingerprint(row.array()?);
    let id = EntryId(row.array()?);
    let buyer = row.parsed()?;
    let key = row.optional(Row::array)?.map(Fingerprint);
    let created_at = row.moment()?;
    let demand = row.json()?;
    let Details {
        passengers,
        metadata,
    } = row.optional(Row::json)?.unwrap_or_default();
    let status = row.optional(|row| {
        let word = row.word()?;
        let status = MemberStatus::ALL
            .into_iter()
            .find(|status| status.name() == word);
        status.ok_or_else(|| Error::unreadable("an unknown status"))
    })?;
    Ok(Entry {
        id,
        inventory,
        arrival,
        buyer,
        buyer_hash,
        key,
        created_at,
        demand,
        passengers,
        metadata,
        status: status.unwrap_or(MemberStatus::Waiting),
        order: row.optional(Row::array)?.map(OrderId),
    })
}

pub(crate) fn insert(sql: &mut Sql, writes: &[Write]) {
    let mut entries = Vec::new();
    let mut places = Vec::new();
    for write in writes {
        let version = write.change().version.number;
        for entry in &write.decision.queue_rows.entries {
            let has_details = entry.metadata.is_some() || !entry.passengers.is_empty();
            let details = || Details {
                passengers: entry.passengers.clone(),
                metadata: entry.metadata.clone(),
            };
            entries.push(row![
                write.id,
                RowKind::Entry,
                entry.arrival.0,
                entry.arrival.0 / ROWS_PER_BUCKET,
                &entry.buyer_hash,
                version,
                &entry.id.0[..],
                &*entry.buyer,
                entry.key.as_ref(),
                entry.created_at,
                json(&entry.demand),
                has_details.then(|| json(&details())),
            ]);
        }
        for (number, buyer) in &write.decision.queue_rows.places {
            places.push(row![
                write.id,
                RowKind::Place,
                *number,
                *number / ROWS_PER_BUCKET,
                buyer,
                version
            ]);
        }
    }
    let columns = [
        "inventory",
        "kind",
        "number",
        "bucket",
        "buyer_hash",
        "version",
        "id",
        "buyer",
        "key_hash",
        "created_at",
        "demand",
        "details",
    ];
    sql.insert("rushgate_queue", columns, &entries);
    sql.insert(
        "rushgate_queue",
        *columns
            .first_chunk()
            .expect("a place has the first of them"),
        &places,
    );
}

/// Writes what a batch does to rows that exist by now.
pub(crate) fn update(sql: &mut Sql, write: &Write, or_update: &'static str) {
    let rows = &write.decision.queue_rows;
    let id = write.id;
    let values = |ended: &EndedEntry| {
        row![
            ended.arrival.0,
            Value::Word(ended.status.name()),
            ended.order.map(|order| order.0.to_vec())
        ]
    };
    let ended: Vec<_> = rows.ended.iter().map(values).collect();
    let scope = [("inventory", id.into()), ("kind", RowKind::Entry.into())];
    sql.update(
        "rushgate_queue",
        &scope,
        ["number", "status", "order_id"],
        &ended,
    );
    for ErasedRows {
        rows,
        demands,
        pseudonym,
        pseudonym_hash,
    } in &rows.erased
    {
        let demands: Vec<_> = demands
            .iter()
            .map(|(arrival, demand)| row![arrival.0, json(demand)])
            .collect();
        sql.update("rushgate_queue", &scope, ["number", "demand"], &demands);
        for row in rows {
            let buyer = (row.kind == RowKind::Entry).then_some(&**pseudonym);
            sql!(*sql, "UPDATE rushgate_queue SET key_hash = NULL, details = NULL, buyer = " {buyer} ", buyer_hash = " {pseudonym_hash}
                " WHERE inventory = " {id} " AND kind = " {row.kind} " AND number = " {row.number});
            sql.end();
        }
    }
    if let Some(keep) = rows.keep {
        for (kind, count) in [
            (RowKind::Entry, keep.entries),
            (RowKind::Place, keep.places),
        ] {
            sql!(*sql, "DELETE FROM rushgate_queue WHERE inventory = " {id} " AND kind = " {kind} " AND number >= " {count} ";");
        }
    }
    match rows.agenda.map(|agenda| agenda.next()) {
        None => {}
        Some(None) => sql!(*sql, "DELETE FROM rushgate_wakeups WHERE id = " {id} ";"),
        Some(Some(due_at)) => {
            let train = match &write.name {
                InventoryName::Sale(_) => None,
                InventoryName::Run(train, _) => Some(&**train),
            };
            sql!(*sql, "INSERT INTO rushgate_wakeups (id, due_at, train) VALUES (" {id} "," {due_at} "," {train} ")"
                (or_update) "due_at = " {due_at} ", train = " {train} ";");
        }
    }
}

impl Session {
    /// Those of these entries that exist, in no particular order.
    pub async fn entries(&mut self, wanted: &[(InventoryId, Vec<Arrival>)]) -> Result<Vec<Entry>> {
        let mut sql = self.sql();
        for (id, arrivals) in wanted {
            for arrivals in arrivals.chunks(NUMBERS_PER_QUERY) {
                sql!(sql, (SELECT_ENTRIES) (self.dialect.by_primary_key()) " WHERE inventory = " {*id} " AND kind = " {RowKind::Entry}
                    " AND number IN (" {list(arrivals.iter().map(|arrival| arrival.0))} ")");
                sql.end();
            }
        }
        self.read(sql, entry).await
    }

    /// A buyer's entries and places in all inventories.
    pub async fn joins_of(&mut self, buyer: Fingerprint) -> Result<Vec<(InventoryName, JoinRow)>> {
        let mut sql = self.sql();
        sql.raw("SELECT bucket FROM rushgate_queue ORDER BY bucket DESC LIMIT 1");
        let Some(last_bucket) = self.read(sql, Row::number::<u32>).await?.pop() else {
            return Ok(Vec::new());
        };
        let mut sql = self.sql();
        sql!(sql, "SELECT (SELECT name FROM rushgate_inventories WHERE id = q.inventory), kind, number, version FROM rushgate_queue q"
            " WHERE bucket IN (" {list(0..=last_bucket)} ") AND buyer_hash = " {&buyer});
        let read = |row: &mut Row| {
            let name = row.parsed()?;
            let kind = if row.flag()? {
                RowKind::Place
            } else {
                RowKind::Entry
            };
            Ok((
                name,
                JoinRow {
                    kind,
                    number: row.number()?,
                    version: row.number()?,
                },
            ))
        };
        self.read(sql, read).await
    }

    /// The inventories whose queues are due to be looked at, the most overdue first.
    pub async fn wakeups(&mut self, now: Moment) -> Result<Vec<InventoryName>> {
        let mut sql = self.sql();
        sql!(sql, "SELECT (SELECT name FROM rushgate_inventories WHERE id = w.id) FROM rushgate_wakeups w"
            " WHERE due_at <= " {now} " ORDER BY due_at LIMIT 2000");
        self.read_readable("rushgate_wakeups", sql, Row::parsed)
            .await
    }
}
