//! Deleting what has outlived its retention, a little at a time.

use rushgate_domain::Moment;

use crate::feed::ROWS_AT_ONCE;
use crate::row::Row;
use crate::sql::{list, sql};
use crate::{Result, Session};

impl Session {
    /// Deletes some of the journal rows, deliveries and notes of train edits made before `cutoff`, and
    /// says whether more remain.
    pub async fn prune(&mut self, cutoff: Moment) -> Result<bool> {
        let mut sql = self.sql();
        sql!(sql, "SELECT position, created_at FROM rushgate_journal WHERE position >= 0 ORDER BY position LIMIT " {ROWS_AT_ONCE});
        let rows = self
            .read(sql, |row| Ok((row.number::<u64>()?, row.moment()?)))
            .await?;
        let old = rows
            .iter()
            .take_while(|(_, created_at)| *created_at < cutoff)
            .count();
        let mut sql = self.sql();
        sql!(sql, "SELECT id FROM rushgate_deliveries WHERE created_at < " {cutoff}
            " AND (next_at IS NULL OR webhook NOT IN (SELECT id FROM rushgate_webhooks)) LIMIT " {ROWS_AT_ONCE});
        let deliveries = self.read(sql, Row::number::<i64>).await?;
        // The last edit stays, since every node starts from it at the next.
        let mut sql = self.sql();
        sql!(sql, "SELECT MAX(id) FROM rushgate_edits WHERE created_at < " {cutoff}
            " AND stamp <> (SELECT stamp FROM rushgate_catalog)");
        let edit = self
            .read(sql, |row| row.optional(Row::number::<i64>))
            .await?
            .pop()
            .flatten();
        if old > 0 || !deliveries.is_empty() || edit.is_some() {
            let position = old.checked_sub(1).map_or(0, |last| rows[last].0);
            let delete = self.transact(|sql| {
                sql!(*sql, "UPDATE rushgate_feed SET pruned = " {position} " WHERE pruned < " {position} ";"
                    "DELETE FROM rushgate_journal WHERE position <= " {position} ";"
                    "DELETE FROM rushgate_edits WHERE id <= " {edit} ";"
                    "DELETE FROM rushgate_deliveries WHERE id IN (" {list(deliveries.iter().copied())} ");");
            });
            delete.await?;
        }
        Ok(old.max(deliveries.len()) == ROWS_AT_ONCE as usize)
    }
}
