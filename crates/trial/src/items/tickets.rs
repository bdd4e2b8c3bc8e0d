//! Checks that each paid unit is one ticket, and that each ticket went through its states in turn.

use std::collections::{HashMap, HashSet};

use super::evidence::ItemEvidence;
use super::notes::{Action, Scan, Units};
use crate::checker::Event;

/// An order's id and a ticket's number in it.
type TicketId<'a> = (&'a str, u64);

pub fn check(evidence: &ItemEvidence) -> Vec<String> {
    let mut findings = check_issue(evidence);
    findings.extend(replay(evidence));
    findings.extend(check_scans(evidence));
    findings
}

/// The status that an event gives to its ticket.
fn status_after(event: &Event) -> Option<&'static str> {
    match &*event.r#type {
        "order.ticket_redeemed" | "order.redeemed" => Some("redeemed"),
        "order.ticket_unredeemed" | "order.unredeemed" => Some("valid"),
        "order.ticket_cancelled" | "order.cancelled" => Some("cancelled"),
        _ => None,
    }
}

/// An order that was ever confirmed has a ticket for each unit, and any other has none. A ticket keeps
/// its code and shares it with no other.
fn check_issue(evidence: &ItemEvidence) -> Vec<String> {
    let mut findings = Vec::new();
    let mut issued = HashMap::<&str, Units>::new();
    let mut by_code = HashMap::<&str, TicketId<'_>>::new();
    for ticket in &evidence.tickets {
        let units = issued.entry(&ticket.order).or_default();
        *units.entry(ticket.item.clone()).or_default() += 1;
        if by_code
            .insert(&ticket.code, (&ticket.order, ticket.number))
            .is_some()
        {
            findings.push(format!("tickets: two have the code {}", ticket.code));
        }
    }
    for ticket in &evidence.notes.tickets {
        if by_code.get(&*ticket.code) != Some(&(&ticket.order, ticket.number)) {
            findings.push(format!("lost: {ticket:?} was shown and is not stored"));
        }
    }
    for order in &evidence.stored {
        let was_confirmed = order
            .history
            .iter()
            .any(|step| step.event == "order.confirmed");
        let due = evidence
            .basket_of(order)
            .filter(|_| was_confirmed)
            .map(|basket| &basket.units);
        let found = issued.get(&*order.id);
        if found != due {
            findings.push(format!(
                "tickets: order {} has {found:?} and should have {due:?}",
                order.id
            ));
        }
    }
    findings
}

/// Follows every ticket through the feed, to the status that it shows at the end.
fn replay(evidence: &ItemEvidence) -> Vec<String> {
    let mut findings = Vec::new();
    let mut statuses = HashMap::<&str, HashMap<u64, &str>>::new();
    for ticket in &evidence.tickets {
        statuses
            .entry(&ticket.order)
            .or_default()
            .insert(ticket.number, "valid");
    }
    for event in &evidence.events {
        let order = &*event.order.id;
        let (Some(next), Some(tickets)) = (status_after(event), statuses.get_mut(order)) else {
            continue;
        };
        // An event without a ticket is about all those that the order still has.
        let concerned = tickets
            .iter_mut()
            .filter(|(number, status)| match &event.ticket {
                Some(ticket) => ticket.number == **number,
                None => **status != "cancelled",
            });
        for (number, status) in concerned {
            match (*status, next) {
                ("valid", "redeemed" | "cancelled") | ("redeemed", "valid") => {}
                ("redeemed", "redeemed") => {
                    findings.push(format!("redeemed twice: ticket {number} of order {order}"))
                }
                _ => findings.push(format!(
                    "tickets: ticket {number} of order {order} went from {status} to {next}"
                )),
            }
            *status = next;
        }
    }
    for ticket in &evidence.tickets {
        let due = statuses[&*ticket.order][&ticket.number];
        if ticket.status != due {
            findings.push(format!("tickets: the feed leaves {ticket:?} {due}"));
        }
    }
    findings
}

/// Every accepted request has its event, and every event its request. Together with the replay, this
/// means that two scanners were never both told yes without an undo between them.
fn check_scans(evidence: &ItemEvidence) -> Vec<String> {
    fn effect(scan: &Scan) -> (TicketId<'_>, Option<&str>, Option<&str>) {
        let status = match scan.action {
            Action::Redeem => "redeemed",
            Action::Unredeem => "valid",
            Action::Refund { .. } => "cancelled",
        };
        (
            (&scan.order, scan.number),
            Some(status),
            Some(&scan.reference),
        )
    }
    let requested: HashSet<_> = evidence.notes.scans.iter().map(effect).collect();
    let mut announced = HashSet::new();
    let mut findings = Vec::new();
    for event in &evidence.events {
        let Some(ticket) = &event.ticket else {
            continue;
        };
        let status = status_after(event);
        let change = (
            (&*event.order.id, ticket.number),
            status,
            event.reference.as_deref(),
        );
        if !requested.contains(&change) {
            findings.push(format!(
                "tickets: no request accounts for event {}",
                event.id
            ));
        }
        // A repeated redemption may take effect again after an undo, but a repeated undo never does.
        if !announced.insert(change) && status == Some("valid") {
            findings.push(format!("undone twice: event {} repeats an undo", event.id));
        }
    }
    for scan in evidence.notes.scans.iter().filter(|scan| scan.is_accepted) {
        if !announced.contains(&effect(scan)) {
            findings.push(format!("lost: {scan:?} has no event"));
        }
    }
    findings
}
