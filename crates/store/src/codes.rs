//! Merchant codes.

use std::collections::{BTreeMap, HashMap};

use rushgate_domain::CodeEdit;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::values::{ItemName, MerchantCode};

use crate::row::Row;
use crate::sql::{Sql, list, row, sql};
use crate::{Result, Session};

const CODES_PER_QUERY: usize = 900;
/// A round trip has a time limit of its own, and holds one of the few connections.
const CODES_PER_ROUND_TRIP: usize = 5 * CODES_PER_QUERY;

pub(crate) fn write(sql: &mut Sql, inventory: InventoryId, edit: &CodeEdit) {
    match edit {
        CodeEdit::Append { item, first, codes } => {
            let numbered = (*first..).zip(codes.iter());
            let rows: Vec<_> = numbered
                .map(|(number, code)| row![inventory, &**item, number, &**code])
                .collect();
            sql.insert(
                "rushgate_codes",
                ["inventory", "item", "number", "code"],
                &rows,
            );
        }
        CodeEdit::Truncate { item, keep } => {
            sql!(*sql, "DELETE FROM rushgate_codes WHERE inventory = " {inventory} " AND item = " {&**item}
                " AND number >= " {*keep} ";");
        }
    }
}

impl Session {
    /// Which of these codes a sale has, and in which item.
    pub async fn items_of_codes(
        &mut self,
        inventory: InventoryId,
        codes: &[MerchantCode],
    ) -> Result<HashMap<MerchantCode, ItemName>> {
        let mut found = HashMap::new();
        for codes in codes.chunks(CODES_PER_ROUND_TRIP) {
            let mut sql = self.sql();
            sql.raw(self.dialect.without_table_scans());
            for codes in codes.chunks(CODES_PER_QUERY) {
                // The sum keeps a planner without statistics from reading all of the sale's codes instead.
                sql!(sql, "SELECT code, item FROM rushgate_codes WHERE code IN (" {list(codes.iter().map(|code| &**code))}
                    ") AND inventory + 0 = " {inventory});
                sql.end();
            }
            found.extend(
                self.read(sql, |row| Ok((row.parsed()?, row.parsed()?)))
                    .await?,
            );
        }
        Ok(found)
    }

    /// The codes with these numbers in these items.
    pub async fn codes(
        &mut self,
        inventory: InventoryId,
        wanted: &BTreeMap<&str, Vec<u32>>,
    ) -> Result<HashMap<(String, u32), MerchantCode>> {
        let mut sql = self.sql();
        for (item, numbers) in wanted {
            for numbers in numbers.chunks(CODES_PER_QUERY) {
                sql!(sql, "SELECT format, item, number, code FROM rushgate_codes WHERE inventory = " {inventory}
                    " AND item = " {*item} " AND number IN (" {list(numbers.iter().copied())} ")");
                // Without statistics, PostgreSQL seeks by this range and only filters by a long list.
                sql!(sql, " AND number BETWEEN " {numbers.iter().min().copied()} " AND " {numbers.iter().max().copied()});
                sql.end();
            }
        }
        let read = |row: &mut Row| {
            row.check_format()?;
            Ok(((row.parsed()?, row.number()?), row.parsed()?))
        };
        Ok(self.read(sql, read).await?.into_iter().collect())
    }
}
