//! Checks that the shop hears of every payment once: as a confirmation, a late payment or a second payment.

use std::collections::{HashMap, HashSet};

use super::evidence::ItemEvidence;

pub fn check(evidence: &ItemEvidence) -> Vec<String> {
    let payments = &evidence.notes.payments;
    let sent: HashSet<_> = payments
        .iter()
        .map(|payment| (&*payment.order, &*payment.reference))
        .collect();
    let mut findings = Vec::new();
    // The type of the event that announced each payment, by order and reference.
    let mut announced = HashMap::<(&str, &str), &str>::new();
    let mut paid_orders = HashSet::new();
    let mut second_payments = HashMap::<&str, Vec<&str>>::new();
    for event in &evidence.events {
        let order = &*event.order.id;
        let (reference, is_second) = match &*event.r#type {
            "order.confirmed" | "order.late_payment" => (&event.order.reference, false),
            "order.duplicate_payment" => (&event.reference, true),
            _ => continue,
        };
        let reference = reference.as_deref().unwrap_or_default();
        if !sent.contains(&(order, reference)) {
            findings.push(format!(
                "payments: no request accounts for event {}",
                event.id
            ));
        }
        if announced
            .insert((order, reference), &event.r#type)
            .is_some()
        {
            findings.push(format!(
                "payments: {reference} for order {order} has two events"
            ));
        }
        let was_paid = !paid_orders.insert(order);
        if is_second != was_paid {
            findings.push(format!(
                "payments: event {} has the wrong type, {}",
                event.id, event.r#type
            ));
        }
        if is_second {
            second_payments.entry(order).or_default().push(reference);
        }
    }
    for payment in payments {
        let event = announced
            .get(&(&*payment.order, &*payment.reference))
            .copied();
        let is_kept = match &*payment.outcome {
            "ok" => event == Some("order.confirmed"),
            "hold_expired" => event == Some("order.late_payment"),
            // Also the answer to a repeat of the first payment, once the order has been cancelled.
            "conflict" => event.is_some(),
            _ => true,
        };
        if !is_kept {
            findings.push(format!("lost: {payment:?} has the event {event:?}"));
        }
    }
    for order in &evidence.stored {
        let due = second_payments.remove(&*order.id).unwrap_or_default();
        if order.duplicate_references != due {
            findings.push(format!(
                "payments: order {} lists {:?} as second payments, and the feed has {due:?}",
                order.id, order.duplicate_references
            ));
        }
    }
    findings
}
