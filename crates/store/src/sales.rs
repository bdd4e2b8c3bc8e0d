//! The part of a sale's row that only its operator changes.

use std::collections::HashMap;

use rushgate_domain::SaleRecord;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::metadata::Metadata;

use crate::row::Row;
use crate::sql::{Sql, json, list, sql};
use crate::{Result, Session, Write};

pub(crate) fn write(sql: &mut Sql, write: &Write, record: &SaleRecord, or_update: &'static str) {
    let definition = record.rules.as_ref().map(|rules| &rules.definition);
    let metadata = definition.and_then(|sale| sale.metadata.as_ref());
    let checkpoint = write
        .change()
        .checkpoint()
        .map(|_| write.change().version.number);
    let limits_since = record
        .has_new_limits
        .then_some(write.decision.summary.counts.orders);
    sql!(*sql, "UPDATE rushgate_inventories SET definition = " {definition.map(json)}
        ", metadata = " {metadata.map(Metadata::text)}
        ", cancelled_at = " {record.ending.cancelled_at} ", archived_at = " {record.ending.archived_at}
        ", checkpoint = COALESCE(" {checkpoint} ", checkpoint), limits_since = COALESCE(" {limits_since} ", limits_since)"
        " WHERE id = " {write.id});
    sql.end();
    if let Some(version) = checkpoint {
        let last_event_at = record.last_event_at.unwrap_or_default();
        sql!(*sql, "INSERT INTO rushgate_checkpoints (id, version, last_event_at) VALUES ("
            {write.id} "," {version} "," {last_event_at} ")"
            (or_update) "version = " {version} ", last_event_at = " {last_event_at} ";");
    }
}

impl Session {
    /// The metadata of those of these inventories that have any.
    pub async fn sale_metadata(
        &mut self,
        ids: impl Iterator<Item = InventoryId>,
    ) -> Result<HashMap<InventoryId, Metadata>> {
        let mut sql = self.sql();
        sql!(sql, "SELECT id, metadata FROM rushgate_inventories" (self.dialect.by_primary_key())
            " WHERE id IN (" {list(ids)} ") AND metadata IS NOT NULL");
        let read = |row: &mut Row| Ok((InventoryId(row.number()?), row.json()?));
        Ok(self.read(sql, read).await?.into_iter().collect())
    }
}
