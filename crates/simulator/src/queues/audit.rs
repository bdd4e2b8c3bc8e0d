//! The rules that the stored entries and places must keep at every moment. This shares no arithmetic with the engine.

use std::collections::BTreeSet;

use rushgate_domain::change::Effect;
use rushgate_domain::queue::{Entry, MemberStatus, QueueEffect};
use sha2::{Digest, Sha256};

use crate::database::InventoryRows;

fn quantity(entry: &Entry) -> u32 {
    entry.demand.lines[0].quantity.0
}

/// For each time that the draw took place, its seed once that is known, and how many had entered by then.
fn draws(rows: &InventoryRows) -> Vec<(Option<[u8; 32]>, usize)> {
    let mut entered = 0;
    let mut draws: Vec<(_, usize)> = Vec::new();
    for effect in rows.changes.iter().flat_map(|change| &change.effects) {
        match effect {
            Effect::Queue(QueueEffect::Entered { .. }) => entered += 1,
            Effect::Draw(Some(draw)) if draw.seed.is_some() => {
                draws.last_mut().expect("it was drawn").0 = draw.seed
            }
            Effect::Draw(Some(draw)) if draw.is_drawn => draws.push((None, entered)),
            _ => {}
        }
    }
    draws
}

/// Each buyer here enters once and does nothing else, so no limit can hold an entry back.
pub fn recount(rows: &InventoryRows) -> Vec<&'static str> {
    let mut findings = Vec::new();
    if BTreeSet::from_iter(rows.entries.iter().map(|entry| &entry.buyer)).len() < rows.entries.len()
    {
        findings.push("once only: a buyer who entered once has two entries");
    }
    for entry in &rows.entries {
        let orders = rows
            .orders
            .values()
            .filter(|order| order.entry == Some(entry.id));
        if !orders.map(|order| order.id).eq(entry.order)
            || entry.order.is_some() != (entry.status == MemberStatus::Served)
        {
            findings.push("once only: an entry does not have just the order that it was served");
        }
    }
    let sale = &rows.rules.as_ref().expect("the sale exists").definition;
    let draws = draws(rows);
    if draws.len() > 1 {
        findings.push("once only: the draw took place twice");
    }
    if sale.draw.is_some() && draws.is_empty() && !rows.orders.is_empty() {
        findings.push("out of turn: an order was made before the draw");
    }
    let turn = |number: usize| match draws.first() {
        Some((Some(seed), count)) if number < *count => {
            let id = rows.entries[number].id.to_string();
            (
                0,
                Sha256::new()
                    .chain_update(seed)
                    .chain_update(id)
                    .finalize()
                    .to_vec(),
            )
        }
        _ => (number + 1, Vec::new()),
    };

    // The last change is undone effect by effect, which gives the entries that waited at each. Those that it
    // withdraws are left out.
    let change = rows.changes.last().expect("the sale exists");
    let mut waiting: BTreeSet<_> = (0..rows.entries.len())
        .filter(|number| rows.entries[*number].status == MemberStatus::Waiting)
        .collect();
    let mut entered = rows.entries.len();
    let mut taken = Vec::new();
    for effect in change.effects.iter().rev() {
        match effect {
            Effect::Queue(QueueEffect::Entered { .. }) => {
                entered -= 1;
                waiting.remove(&entered);
            }
            Effect::Queue(QueueEffect::Served(arrival, _)) => {
                let served = arrival.0 as usize;
                let (units, _) = taken.pop().expect("its order follows it");
                let is_passed_over = |other: &usize| {
                    quantity(&rows.entries[*other]) <= units && turn(*other) < turn(served)
                };
                if waiting.iter().any(is_passed_over) {
                    findings
                        .push("out of turn: an entry was served before an earlier one that fitted");
                }
                waiting.insert(served);
            }
            Effect::Order(delta) if delta.held + delta.sold > 0 => {
                let units = (delta.held + delta.sold) as u32;
                taken.push((
                    units,
                    waiting
                        .iter()
                        .any(|other| quantity(&rows.entries[*other]) <= units),
                ));
            }
            _ => {}
        }
    }
    if taken
        .iter()
        .any(|(_, would_have_filled)| *would_have_filled)
    {
        findings.push("out of turn: an outsider took units that an entry was waiting for");
    }

    let is_selling =
        !sale.paused && Some(change.at) >= sale.opens_at.max(sale.draw.map(|draw| draw.at));
    let free = rows.free_units().unwrap_or(0);
    let fits =
        |entry: &Entry| entry.status == MemberStatus::Waiting && u64::from(quantity(entry)) <= free;
    if is_selling
        && rows.wakeup.is_none_or(|due| change.at < due)
        && rows.entries.iter().any(|entry| fits(entry))
    {
        findings.push("undersold: an entry was not served in the transaction that freed its units");
    }
    findings
}
