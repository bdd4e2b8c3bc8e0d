//! Taking a buyer out of an inventory's earlier changes. They are found by their times, which are those
//! of the revisions of the buyer's orders. The row of an entry or a place names its change.

use rushgate_domain::Erased;
use rushgate_domain::command::Mentions;
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::order::Order;

use crate::inventories::{SELECT_CHANGES, change};
use crate::row::Row;
use crate::sql::{Sql, Value, list, sql};
use crate::{Head, Result, Session, Write};

fn times<'a>(orders: impl Iterator<Item = &'a Order>) -> Value<'static> {
    list(
        orders
            .flat_map(Order::revisions)
            .map(|revision| revision.at),
    )
}

impl Session {
    /// Searches an inventory's history for the changes to these orders. It locks nothing.
    pub async fn mentions(&mut self, id: InventoryId, orders: &[Order]) -> Result<Mentions> {
        // The orders are read after the version, so they have every revision up to it.
        let head: Head = self.heads(&[id]).await?.remove(&id).unwrap_or_default();
        if orders.is_empty() {
            return Ok(Mentions {
                versions: Vec::new(),
                searched: head.version.number,
            });
        }
        let orders = self
            .orders(&[(id, orders.iter().map(|order| order.serial).collect())])
            .await?;
        let mut sql = self.sql();
        let searched = head.version.number;
        sql!(sql, "SELECT version FROM rushgate_changes WHERE inventory = " {id}
            " AND version <= " {searched} " AND created_at IN (" {times(orders.iter())} ")");
        Ok(Mentions {
            versions: self.read(sql, Row::number).await?,
            searched,
        })
    }

    /// Rewrites the changes that mention an erased buyer.
    pub(crate) async fn erase(
        &mut self,
        to: &mut Sql,
        write: &Write,
        erased: &Erased,
    ) -> Result<()> {
        let Erased {
            buyer,
            pseudonym_hash,
            mentions,
        } = erased;
        let theirs = write
            .decision
            .updated
            .iter()
            .filter(|order| order.buyer_hash == *pseudonym_hash);
        let mut query = self.sql();
        sql!(query, (SELECT_CHANGES) "inventory = " {write.id} " AND version IN (" {list(mentions.versions.iter().copied())} ");"
            (SELECT_CHANGES) "inventory = " {write.id} " AND version > " {mentions.searched}
            " AND created_at IN (" {times(theirs.map(|order| &**order))} ")");
        for (_, mut change) in self.read(query, change).await? {
            if change.erase(*buyer, *pseudonym_hash) {
                sql!(*to, "UPDATE rushgate_changes SET effects = " {change.encode_effects()}
                    " WHERE inventory = " {write.id} " AND version = " {change.version.number} ";");
            }
        }
        // The next erasure in this batch may read the same rows.
        self.run(std::mem::replace(to, self.sql())).await.map(drop)
    }
}
