//! Checks that each merchant code was added once and went to one ticket.

use std::collections::HashMap;

use super::evidence::ItemEvidence;
use super::rules::{self, COUPON, PART_SIZE, PARTS};

pub fn check(evidence: &ItemEvidence) -> Vec<String> {
    let mut findings = check_uploads(evidence);
    findings.extend(check_tickets(evidence));
    findings
}

/// Every part is sent once more at the end, so an accepted upload that was lost is added twice.
fn check_uploads(evidence: &ItemEvidence) -> Vec<String> {
    let mut findings = Vec::new();
    let mut added = HashMap::<(&str, u64), u64>::new();
    for upload in &evidence.notes.uploads {
        let total = added.entry((&upload.sale, upload.part)).or_default();
        *total += upload.added;
        if upload.added + upload.skipped != PART_SIZE {
            findings.push(format!(
                "codes: {upload:?} does not account for its {PART_SIZE} codes"
            ));
        } else if upload.added > 0 && *total > PART_SIZE {
            findings.push(format!("codes: {upload:?} adds codes that had been added"));
        }
    }
    findings
}

/// Looks at every answer that showed a ticket, so a code that moved from one to another is found too.
fn check_tickets(evidence: &ItemEvidence) -> Vec<String> {
    let orders = evidence.stored.iter();
    let sales: HashMap<&str, &str> = orders
        .map(|order| (&*order.id, &*order.inventory))
        .collect();
    let mut uploaded = HashMap::<&str, Vec<String>>::new();
    let mut ticket_of_code = HashMap::new();
    let mut code_of_ticket = HashMap::new();
    let mut findings = Vec::new();
    for ticket in evidence.notes.tickets.iter().chain(&evidence.tickets) {
        if ticket.voucher_code.is_some() != (ticket.item == COUPON) {
            findings.push(format!(
                "codes: coupons and only they have a code, unlike {ticket:?}"
            ));
        }
        let (Some(code), Some(sale)) = (&ticket.voucher_code, sales.get(&*ticket.order)) else {
            continue;
        };
        let all_parts = || {
            (0..PARTS)
                .flat_map(|part| rules::codes(sale, part))
                .collect()
        };
        if !uploaded
            .entry(sale)
            .or_insert_with(all_parts)
            .contains(code)
        {
            findings.push(format!("codes: {code} was never uploaded to {sale}"));
        }
        let id = (&ticket.order, ticket.number);
        if *ticket_of_code.entry(code).or_insert(id) != id {
            findings.push(format!("code given twice: {code} went to two tickets"));
        }
        if *code_of_ticket.entry(id).or_insert(code) != code {
            findings.push(format!("codes: {ticket:?} had another code before"));
        }
    }
    findings
}
