//! The report that each node leaves for the console.

use rushgate_domain::Moment;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::format::FORMAT;
use crate::row::Row;
use crate::sql::{json, sql};
use crate::{Result, Session};

impl Session {
    pub async fn report(&mut self, node: i64, now: Moment, report: &impl Serialize) -> Result<()> {
        let mut sql = self.sql();
        sql!(sql, "INSERT INTO rushgate_nodes (id, created_at, report, format) VALUES ("
            {node} "," {now} "," {json(report)} "," {FORMAT} ")"
            (self.dialect.or_update()) "created_at = " {now} ", report = " {json(report)});
        self.write(sql).await
    }

    /// The reports made since a time, and when each was made.
    pub async fn reports<T: DeserializeOwned>(
        &mut self,
        since: Moment,
    ) -> Result<Vec<(Moment, T)>> {
        let mut sql = self.sql();
        sql!(sql, "SELECT format, created_at, report FROM rushgate_nodes WHERE created_at >= " {since});
        let report = |row: &mut Row| {
            row.check_format()?;
            Ok((row.moment()?, row.json()?))
        };
        self.read_readable("rushgate_nodes", sql, report).await
    }

    /// Forgets a node that is stopping, and any that has been silent since a time.
    pub async fn forget_nodes(&mut self, node: i64, silent_since: Moment) -> Result<()> {
        let mut sql = self.sql();
        sql!(sql, "DELETE FROM rushgate_nodes WHERE id = " {node} " OR created_at < " {silent_since});
        self.write(sql).await
    }
}
