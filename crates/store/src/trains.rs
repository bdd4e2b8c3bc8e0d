//! The definitions of trains.
//!
//! One row, the catalog's, stands for them all. A transaction that sells seats holds it shared and an
//! edit holds it alone, so no ticket is sold between an edit's check and its commit.

use std::sync::Arc;

use jiff::civil::Date;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::name::InventoryName;
use rushgate_domain::train::{Train, TrainDefinition};
use rushgate_domain::values::TrainCode;

use crate::inventories::{TERMS_PER_QUERY, name_starts_with};
use crate::row::Row;
use crate::session::only;
use crate::sql::{json, list, row, sql};
use crate::{Result, Session};

/// The random id of an edit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(pub i64);

impl Session {
    pub async fn catalog_stamp(&mut self) -> Result<Stamp> {
        only(self.run_text("SELECT stamp FROM rushgate_catalog").await?)?
            .number()
            .map(Stamp)
    }

    /// The trains that the edits after `stamp` changed or removed. Gives nothing if that edit has been
    /// pruned, or lost in a restore.
    pub async fn edited_since(&mut self, stamp: Stamp) -> Result<Option<Vec<TrainCode>>> {
        let mut sql = self.sql();
        sql!(sql, "SELECT codes FROM rushgate_edits WHERE id >= (SELECT id FROM rushgate_edits WHERE stamp = "
            {stamp.0} ") ORDER BY id");
        let edits = self.read(sql, Row::json::<Vec<TrainCode>>).await?;
        Ok(edits.split_first().map(|(_, later)| later.concat()))
    }

    /// Every train, with the edit that last changed it.
    pub async fn train_stamps(&mut self) -> Result<Vec<(TrainCode, Stamp)>> {
        let mut sql = self.sql();
        sql.raw("SELECT code, stamp FROM rushgate_trains");
        self.read(sql, |row| Ok((row.parsed()?, Stamp(row.number()?))))
            .await
    }

    pub async fn trains(
        &mut self,
        codes: &[TrainCode],
    ) -> Result<Vec<(TrainCode, Stamp, TrainDefinition)>> {
        let mut sql = self.sql();
        sql!(sql, "SELECT code, stamp, definition FROM rushgate_trains WHERE code IN ("
            {list(codes.iter().map(|code| &**code))} ")");
        self.read(sql, |row| {
            Ok((row.parsed()?, Stamp(row.number()?), row.json()?))
        })
        .await
    }

    /// Begins a transaction during which no seat is sold and no other edit made.
    pub async fn lock_catalog(&mut self) -> Result<Stamp> {
        let mut sql = self.begin().await?;
        sql.raw(self.dialect.own_catalog());
        only(self.read(sql, |row| row.number().map(Stamp)).await?)
    }

    /// The runs of these trains that have tickets held or sold.
    pub async fn runs_with_tickets(
        &mut self,
        codes: &[&TrainCode],
    ) -> Result<Vec<(TrainCode, Date, InventoryId)>> {
        let mut sql = self.sql();
        for codes in codes.chunks(TERMS_PER_QUERY) {
            sql.raw("SELECT name, id FROM rushgate_inventories WHERE held + sold > 0 AND (");
            sql.joined(" OR ", codes, |sql, code| {
                name_starts_with(sql, &format!("{}{code}/", InventoryName::RUNS), "")
            });
            sql.raw(");");
        }
        let run = |row: &mut Row| match row.parsed()? {
            InventoryName::Run(code, date) => Ok(Some((code, date, InventoryId(row.number()?)))),
            InventoryName::Sale(_) => Ok(None),
        };
        Ok(self.read(sql, run).await?.into_iter().flatten().collect())
    }

    /// Stores or removes trains, and commits the transaction of [`Self::lock_catalog`].
    pub async fn store_trains(
        &mut self,
        changes: &[(TrainCode, Option<Arc<Train>>)],
        stamp: Stamp,
    ) -> Result<()> {
        let mut sql = self.sql();
        let codes: Vec<&str> = changes.iter().map(|(code, _)| &**code).collect();
        sql!(sql, "UPDATE rushgate_catalog SET stamp = " {stamp.0} ";"
            "INSERT INTO rushgate_edits (stamp, made_at, codes) VALUES (" {stamp.0} "," (self.dialect.now()) "," {json(&codes)} ");"
            "DELETE FROM rushgate_trains WHERE code IN (" {list(codes)} ");");
        let trains: Vec<_> = changes
            .iter()
            .filter_map(|(_, train)| train.as_ref())
            .collect();
        for trains in trains.chunks(4) {
            let rows: Vec<_> = trains
                .iter()
                .map(|it| row![&*it.code, stamp.0, json(&it.definition)])
                .collect();
            sql.insert("rushgate_trains", ["code", "stamp", "definition"], &rows);
        }
        self.commit(sql).await.map(drop)
    }
}
