//! The transaction that changes inventories: lock their rows, then store what was decided.

use std::collections::HashMap;

use rushgate_domain::change::{Change, Version};
use rushgate_domain::inventory::Counts;
use rushgate_domain::keyring::{InventoryId, Keyring};
use rushgate_domain::name::InventoryName;
use rushgate_domain::{Decision, Summary};

use crate::feed::{self, Item};
use crate::inventories::{Versions, change, head, in_order, select_changes, select_heads};
use crate::sql::{Sql, json, row, sql};
use crate::trains::Stamp;
use crate::{Head, Result, Session, orders};

/// What a transaction found once it had its locks.
#[derive(Default)]
pub struct Locked {
    pub heads: HashMap<InventoryId, Head>,
    pub catalog: Option<Stamp>,
    pub changes: Vec<(InventoryId, Change)>,
}

/// One inventory's part of a commit.
pub struct Write<'a> {
    pub id: InventoryId,
    pub decision: &'a Decision,
}

impl Session {
    /// Begins a transaction and locks the rows of `ids`, in sorted order so that nodes cannot deadlock.
    ///
    /// `unborn` are those that may have no row yet. They get an empty one, so that there is something
    /// to lock. With `trains`, no train can be edited until the transaction ends. Those of the
    /// `expected` changes that exist are read in the same round trip.
    pub async fn lock(
        &mut self,
        ids: &[InventoryId],
        unborn: &mut [(InventoryId, &InventoryName)],
        trains: bool,
        expected: &[Versions],
    ) -> Result<Locked> {
        let (mut sql, dialect) = (self.begin().await?, self.dialect);
        if trains {
            sql.raw(dialect.share_catalog());
        }
        if !unborn.is_empty() {
            unborn.sort_unstable_by_key(|(id, _)| *id);
            sql.raw("INSERT INTO rushgate_inventories (id, name) VALUES ");
            sql.joined(
                ",",
                unborn,
                |sql, (id, name)| sql!(*sql, "(" {*id} "," {name.to_string()} ")"),
            );
            sql.raw(dialect.unless_present());
        }
        select_heads(&mut sql, dialect.by_primary_key(), ids);
        sql.raw(dialect.for_update());
        sql.end();
        select_changes(&mut sql, expected);
        let mut locked = Locked::default();
        for mut row in self.run(sql).await? {
            match row.width() {
                1 => locked.catalog = Some(Stamp(row.number()?)),
                5 => locked.heads.extend([head(&mut row)?]),
                _ => locked.changes.push(change(&mut row)?),
            }
        }
        Ok(Locked {
            changes: in_order(locked.changes),
            ..locked
        })
    }

    /// Those of `ids` whose row another transaction has locked at this moment.
    pub async fn locked_elsewhere(&mut self, ids: &[InventoryId]) -> Result<Vec<InventoryId>> {
        let (mut sql, existing) = (self.sql(), self.heads(ids).await?);
        select_heads(&mut sql, self.dialect.by_primary_key(), ids);
        sql.raw(self.dialect.skip_locked());
        let free: HashMap<_, _> = self.read(sql, head).await?.into_iter().collect();
        Ok(existing
            .into_iter()
            .map(|(id, _)| id)
            .filter(|id| !free.contains_key(id))
            .collect())
    }

    /// Stores the decisions and commits. After an error, the commit may or may not have happened.
    ///
    /// With `locked`, this ends the transaction of [`Self::lock`]. Without, it is a whole transaction in
    /// one round trip, which locks each row as it goes and fails unless the row is still at the version
    /// that was decided on. Either way a change's row is keyed by its version, so no two can share one.
    pub async fn store(
        &mut self,
        locked: Option<&Locked>,
        writes: &[Write<'_>],
        keyring: &Keyring,
    ) -> Result<()> {
        let changed = writes
            .iter()
            .filter_map(|it| Some((it, it.decision.change.as_ref()?)));
        let changed: Vec<(&Write<'_>, &Change)> = changed.collect();
        if changed.is_empty() {
            self.roll_back().await;
            return Ok(());
        }
        let mut sql = if locked.is_some() {
            self.sql()
        } else {
            self.begin().await?
        };
        write_changes(
            &mut sql,
            &changed,
            locked.is_none().then_some(self.dialect.for_update()),
        );
        for (write, _) in &changed {
            for erased in &write.decision.erased {
                self.erase(&mut sql, write, erased).await?;
            }
            orders::update(&mut sql, write.id, write.decision);
        }
        let decisions = || changed.iter().map(|(write, _)| write.decision);
        orders::insert(&mut sql, decisions().flat_map(|decision| &decision.created));
        orders::index_payments(&mut sql, decisions(), keyring);
        write_heads(&mut sql, &changed);
        if let Some(locked) = locked {
            write_rarities(&mut sql, locked, &changed);
        }
        self.commit(sql).await.map(drop)
    }
}

type Changed<'a> = [(&'a Write<'a>, &'a Change)];

fn write_heads(sql: &mut Sql, changed: &Changed<'_>) {
    let head = |(Write { id, decision }, change): &(&Write<'_>, &Change)| {
        let (
            Summary {
                stock,
                counts,
                next_expiry,
                ..
            },
            Version { number, batch },
        ) = (&decision.summary, change.version);
        let Counts {
            held,
            sold,
            withdrawn,
            orders,
        } = *counts;
        row![
            *id,
            number,
            batch,
            stock.map(|stock| stock.0),
            held,
            sold,
            withdrawn,
            orders,
            *next_expiry
        ]
    };
    let columns = [
        "id",
        "version",
        "batch",
        "stock",
        "held",
        "sold",
        "withdrawn",
        "orders",
        "next_expiry",
    ];
    sql.update(
        "rushgate_inventories",
        None,
        columns,
        &changed.iter().map(head).collect::<Vec<_>>(),
    );
}

/// What only a new inventory or new terms call for.
fn write_rarities(sql: &mut Sql, locked: &Locked, changed: &Changed<'_>) {
    let unborn = locked
        .heads
        .iter()
        .filter(|(_, head)| head.version.number == 0)
        .map(|(id, _)| *id);
    for id in unborn.filter(|id| changed.iter().all(|(write, _)| write.id != *id)) {
        sql!(*sql, "DELETE FROM rushgate_inventories WHERE id = " {id} ";");
    }
    for (Write { id, decision }, _) in changed {
        let Summary {
            per_buyer, defined, ..
        } = &decision.summary;
        let limit = per_buyer.map_or(0, |limit| limit.0);
        let highest = locked.heads.get(id).map_or(0, |head| head.buyer_limit);
        if limit > highest || defined.is_some() {
            sql!(*sql, "UPDATE rushgate_inventories SET buyer_limit = " {limit.max(highest)}
                ", definition = COALESCE(" {defined.as_ref().map(json)} ", definition) WHERE id = " {*id} ";");
        }
    }
}

/// With `locking`, a change reads its parent from its inventory's row, and so is refused as NULL if the
/// row has moved or gone.
fn write_changes(sql: &mut Sql, changed: &Changed<'_>, locking: Option<&'static str>) {
    let mut items = Vec::with_capacity(changed.len());
    for changed in changed.chunks(256) {
        sql.raw("INSERT INTO rushgate_changes (inventory, version, batch, made_at, effects, parent) VALUES ");
        sql.joined(",", changed, |sql, (Write { id, .. }, change)| {
            let Version { number, batch } = change.version;
            sql!(*sql, "(" {*id} "," {number} "," {batch} "," {change.at} "," {change.encode_effects()} ",");
            match locking {
                None => sql!(*sql, {change.parent} ")"),
                Some(lock) => sql!(*sql, "(SELECT batch FROM rushgate_inventories WHERE id = " {*id}
                    " AND batch = " {change.parent} (lock) "))"),
            }
            items.push(Item { inventory: *id, version: number, events: change.entries().count() as u32 });
        });
        sql.end();
    }
    if let Some((_, first)) = changed.first() {
        feed::append(sql, first.version.batch, first.at, &items);
    }
}
