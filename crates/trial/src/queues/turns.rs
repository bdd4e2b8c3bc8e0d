//! Checks that nobody was served out of turn. The feed has the events of an inventory in order, so
//! replaying it shows who was still waiting whenever units were taken.

use std::collections::HashSet;

use super::draw;
use super::entries::request_of;
use super::evidence::History;
use super::notes::{Buyer, Entry, Leaving, Moment, Status};
use super::rules::{Kind, Request};
use crate::checker::Order;

/// The entries in the order in which they are due, each with its buyer.
type Line<'a> = Vec<(&'a Entry, &'a Buyer)>;

pub fn check(history: &History) -> Vec<String> {
    let entries = history.entries.iter();
    let mut line: Line<'_> = entries
        .filter_map(|entry| Some((entry, history.notes.buyers.get(&entry.buyer)?)))
        .collect();
    let mut findings = Vec::new();
    if history.inventory.kind == Kind::Draw {
        let seed = draw::seed(history).unwrap_or_default();
        line.sort_by_cached_key(|(entry, _)| draw::rank(&seed, &entry.id));
    } else {
        findings.extend(check_arrivals(&line));
    }
    findings.extend(check_idle_units(history, &line));
    findings.extend(replay(history, line));
    findings
}

/// The order of a list is the product's own word, so it must agree with what the clients saw.
fn check_arrivals(line: &Line<'_>) -> Vec<String> {
    let mut findings = Vec::new();
    for (index, (entry, buyer)) in line.iter().enumerate() {
        let mut behind = line[index + 1..].iter();
        if let Some((other, _)) = behind.find(|(_, it)| it.was_answered_before(buyer.first_sent)) {
            findings.push(format!(
                "out of turn: entry {} was sent after {} was answered, and is listed before it",
                entry.id, other.id
            ));
        }
    }
    findings
}

fn replay(history: &History, mut waiting: Line<'_>) -> Vec<String> {
    let mut findings = Vec::new();
    let mut made = HashSet::new();
    for event in &history.events {
        let order = &event.order;
        let is_new = made.insert(&order.id);
        let is_revived =
            event.r#type == "order.confirmed" && order.cause.as_deref() == Some("revived");
        let own_index = waiting
            .iter()
            .position(|(entry, _)| order.entry.as_ref() == Some(&entry.id));
        let (taker, ahead): (&str, Line<'_>) = match own_index {
            Some(index) => {
                waiting.remove(index);
                ("the entry's order", waiting[..index].to_vec())
            }
            None if is_new => {
                let sent = history.notes.buyers.get(&order.buyer);
                let sent = sent.map(|buyer| buyer.first_sent);
                ("the direct order", known_by(history, &waiting, sent))
            }
            None if is_revived => {
                let sent = history.notes.payments.get(&order.id).copied();
                ("the late payment of", known_by(history, &waiting, sent))
            }
            None => continue,
        };
        // When a withdrawal took effect is not known, so such an entry has no claim.
        let is_wronged = |(_, buyer): &&(&Entry, &Buyer)| {
            buyer.leaving == Leaving::Never && buyer.request.fits_in(request_of(order))
        };
        if let Some((entry, _)) = ahead.iter().find(is_wronged) {
            findings.push(format!(
                "out of turn: {taker} {} took units that would have filled entry {}",
                order.id, entry.id
            ));
        }
    }
    findings
}

/// The waiting entries that were surely stored before a request that was `sent` then could take a unit.
fn known_by<'a>(history: &History, waiting: &Line<'a>, sent: Option<Moment>) -> Line<'a> {
    // Nothing is sold until the draw, and nobody enters after it.
    let is_draw = history.inventory.kind == Kind::Draw;
    let is_known = |buyer: &Buyer| is_draw || sent.is_some_and(|at| buyer.was_answered_before(at));
    let known = waiting.iter().filter(|(_, buyer)| is_known(buyer));
    known.copied().collect()
}

fn check_idle_units(history: &History, line: &Line<'_>) -> Option<String> {
    let (entry, _) = line.iter().find(|(entry, buyer)| {
        entry.status == Status::Waiting
            && buyer.request.quantity <= free_units(history, buyer.request)
    })?;
    Some(format!(
        "undersold: entry {} waits for units that are free",
        entry.id
    ))
}

/// At the end: the units of a sale, or the seats that are free for the whole of a journey.
fn free_units(history: &History, request: Request) -> u64 {
    let live = history.orders.iter().filter(|order| order.is_live());
    let taken = if history.inventory.kind == Kind::RunList {
        let overlaps = |order: &&Order| {
            let other = request_of(order);
            other.from < request.to && request.from < other.to
        };
        let tickets = live.filter(overlaps).flat_map(|order| &order.tickets);
        let seats = tickets.map(|ticket| &ticket.seat);
        seats.collect::<HashSet<_>>().len() as u64
    } else {
        live.map(|order| order.quantity).sum()
    };
    history.inventory.stock().saturating_sub(taken)
}
