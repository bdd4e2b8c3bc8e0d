//! Deleting what has outlived its retention, a little at a time.

use rushgate_domain::Moment;

use crate::feed::ROWS_AT_ONCE;
use crate::row::Row;
use crate::sql::{list, sql};
use crate::{Result, Session};

const SALES_AT_ONCE: u32 = 20;
const CHANGES_AT_ONCE: u64 = 1000;

impl Session {
    /// Deletes some of the journal rows, deliveries and notes of train edits made before `cutoff`, and of the
    /// changes that archived and deleted sales no longer need. Says whether more remain.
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
        if old.max(deliveries.len()) == ROWS_AT_ONCE as usize {
            return Ok(true);
        }
        // The nodes' clocks differ a little, so a row that is kept can be older than one before it.
        let kept = rows[old..].iter().map(|(_, created_at)| *created_at);
        self.prune_changes(kept.fold(cutoff, Moment::min)).await
    }

    /// Deletes some of the changes before the checkpoints of sales whose last event was before the
    /// feed's start, and says whether there were any such sales.
    async fn prune_changes(&mut self, feed_start: Moment) -> Result<bool> {
        let mut sql = self.sql();
        sql!(sql, "SELECT id, version FROM rushgate_checkpoints WHERE last_event_at < " {feed_start} " LIMIT " {SALES_AT_ONCE});
        let checkpoints = self
            .read(sql, |row| Ok((row.number::<i64>()?, row.number::<u64>()?)))
            .await?;
        for (id, checkpoint) in checkpoints.iter().copied() {
            let mut sql = self.sql();
            sql!(sql, "SELECT version FROM rushgate_changes WHERE inventory = " {id} " ORDER BY version LIMIT 1");
            let first = self
                .read(sql, Row::number::<u64>)
                .await?
                .pop()
                .unwrap_or(checkpoint);
            let end = checkpoint.min(first + CHANGES_AT_ONCE);
            let delete = self.transact(|sql| {
                sql!(*sql, "DELETE FROM rushgate_changes WHERE inventory = " {id} " AND version < " {end} ";"
                    "DELETE FROM rushgate_checkpoints WHERE id = " {id} " AND version = " {end} ";");
            });
            delete.await?;
        }
        Ok(!checkpoints.is_empty())
    }
}
