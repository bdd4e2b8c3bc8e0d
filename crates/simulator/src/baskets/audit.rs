//! The rules that the stored baskets must keep at every moment. This shares no arithmetic with the engine.

use std::collections::{BTreeMap, BTreeSet};

use rushgate_domain::order::{Cause, Order};

use super::{PRESALE_LIMIT, TICKET_LIMIT};
use crate::database::InventoryRows;

/// One unit of an order. Nothing here is ever withdrawn.
pub(super) struct Unit<'a> {
    pub order: &'a Order,
    pub item: &'a str,
    pub is_live: bool,
    pub code: Option<u32>,
}

pub(super) fn units(rows: &InventoryRows) -> Vec<Unit<'_>> {
    let mut units = Vec::new();
    for order in rows.orders.values() {
        let refunds = order
            .revisions()
            .filter(|it| it.cause == Some(Cause::TicketCancelled));
        let refunded: Vec<_> = refunds.filter_map(|revision| revision.ticket).collect();
        let of_lines = order
            .lines
            .iter()
            .flat_map(|line| (0..line.quantity.0).map(move |offset| (line, offset)));
        for (ticket, (line, offset)) in (0..).zip(of_lines) {
            units.push(Unit {
                order,
                item: &line.item,
                is_live: order.current.status.is_live() && !refunded.contains(&ticket),
                code: line.first_code.map(|first| first + offset),
            });
        }
    }
    units
}

/// How many more units of an item fit its own stock and its pool.
pub(super) fn free_units(rows: &InventoryRows, item: &str) -> i64 {
    let sale = &rows.rules.as_ref().expect("the sale exists").definition;
    let units = units(rows);
    let count = |is_counted: &dyn Fn(&Unit<'_>) -> bool| {
        units.iter().filter(|unit| is_counted(unit)).count() as i64
    };
    if item == "coupon" {
        return rows.codes.len() as i64
            - count(&|unit| unit.item == item && (unit.is_live || unit.code.is_some()));
    }
    let in_hall =
        sale.pools[0].stock.0 as i64 - count(&|unit| unit.is_live && unit.item != "coupon");
    let own = sale.items[item]
        .stock
        .map_or(i64::MAX, |stock| stock.0 as i64);
    in_hall.min(own - count(&|unit| unit.is_live && unit.item == item))
}

pub fn recount(rows: &InventoryRows) -> Vec<&'static str> {
    let mut findings = Vec::new();
    if super::ITEMS.iter().any(|item| free_units(rows, item) < 0) {
        findings.push("oversold: the orders take more than an item or the pool has");
    }
    let mut codes = BTreeSet::new();
    let mut tickets_of = BTreeMap::new();
    let mut presale_units_of = BTreeMap::new();
    for unit in units(rows) {
        if unit
            .code
            .is_some_and(|code| !codes.insert(code) || code as usize >= rows.codes.len())
        {
            findings.push("a merchant code went to two tickets, or does not exist");
        }
        if unit.is_live && unit.item != "coupon" {
            *tickets_of.entry(&unit.order.buyer).or_insert(0) += 1;
        }
        if unit.is_live && unit.order.phase.as_deref() == Some("presale") {
            *presale_units_of.entry(&unit.order.buyer).or_insert(0) += 1;
        }
    }
    if tickets_of.values().any(|units| *units > TICKET_LIMIT)
        || presale_units_of
            .values()
            .any(|units| *units > PRESALE_LIMIT)
    {
        findings.push("one per buyer: a buyer is past a limit on items or in a phase");
    }
    let phases = &rows
        .rules
        .as_ref()
        .expect("the sale exists")
        .definition
        .phases;
    let presale = phases
        .iter()
        .find_map(|phase| phase.stock)
        .expect("the presale has stock");
    if u64::from(presale_units_of.values().sum::<u32>()) > presale.0 {
        findings.push("oversold: the orders take more than a phase has");
    }
    if BTreeSet::from_iter(&rows.codes).len() < rows.codes.len() {
        findings.push("once only: an upload of merchant codes was stored twice");
    }
    findings
}
