//! Writes the histories that the checks are tested on.

use serde_json::json;

use crate::checker::{Event, EventTicket, Line, Order, Purchase, Step, Told};
use crate::items::evidence::ItemEvidence;
use crate::items::notes::{Action, Basket, Payment, Scan, Ticket, Upload};
use crate::items::rules::COUPON;

pub const SALE: &str = "items-0";

/// Plays the part of the clients and of the product. Orders are known by their position.
impl ItemEvidence {
    pub(super) fn announce(&mut self, order: usize, kind: &str, status: &str) -> &mut Event {
        let order = &mut self.stored[order];
        let r#type = format!("order.{kind}");
        order.status = status.into();
        order.history.push(Step {
            event: r#type.clone(),
        });
        let id = self.events.len().to_string();
        self.events.push(Event {
            id,
            r#type,
            order: order.clone(),
            ..Event::default()
        });
        self.events.last_mut().unwrap()
    }

    /// The buyer qualifies for `phase` and for the public one.
    pub(super) fn hold(
        &mut self,
        buyer: impl ToString,
        phase: &str,
        lines: &[(&str, u64)],
    ) -> usize {
        let position = self.stored.len();
        let id = position.to_string();
        let buyer = buyer.to_string();
        let basket = Basket {
            sale: SALE.into(),
            buyer: buyer.clone(),
            key: id.clone(),
            units: lines
                .iter()
                .map(|&(item, units)| (item.into(), units))
                .collect(),
            is_member: phase == "members",
            is_invited: phase == "invited",
        };
        self.notes.baskets.insert(id.clone(), basket);
        let request = [SALE, &buyer, &id].map(Into::into);
        self.notes
            .told
            .push(Told::Purchase(request, Purchase::Order(id.clone())));
        self.stored.push(Order {
            metadata: json!({"key": id}),
            id,
            inventory: SALE.into(),
            buyer,
            quantity: lines.iter().map(|line| line.1).sum(),
            lines: lines
                .iter()
                .map(|&(item, quantity)| Line {
                    item: item.into(),
                    quantity,
                })
                .collect(),
            phase: Some(phase.into()),
            ..Order::default()
        });
        self.announce(position, "held", "held");
        position
    }

    pub(super) fn hold_many(&mut self, count: u64, phase: &str, item: &str) {
        for _ in 0..count {
            self.hold(self.stored.len(), phase, &[(item, 1)]);
        }
    }

    pub(super) fn note_payment(&mut self, order: usize, reference: &str, outcome: &str) {
        self.notes.payments.push(Payment {
            order: order.to_string(),
            reference: reference.into(),
            outcome: outcome.into(),
        });
    }

    pub(super) fn pay(&mut self, order: usize) {
        self.note_payment(order, "first", "ok");
        self.stored[order].reference = Some("first".into());
        let lines = self
            .announce(order, "confirmed", "confirmed")
            .order
            .lines
            .clone();
        let items = lines
            .iter()
            .flat_map(|line| (0..line.quantity).map(|_| &line.item));
        for (number, item) in (1..).zip(items) {
            let serial = self.tickets.len();
            self.tickets.push(Ticket {
                code: format!("code-{serial}"),
                order: order.to_string(),
                number,
                item: item.clone(),
                status: "valid".into(),
                voucher_code: (item == COUPON).then(|| format!("{SALE}/0/{serial}")),
            });
        }
    }

    pub(super) fn pay_again(&mut self, order: usize, reference: &str) {
        self.note_payment(order, reference, "conflict");
        self.stored[order]
            .duplicate_references
            .push(reference.into());
        self.announce(order, "duplicate_payment", "confirmed")
            .reference = Some(reference.into());
    }

    /// Acts on a ticket of the first order.
    pub(super) fn scan(&mut self, number: u64, action: Action, reference: &str) {
        let (kind, status) = match action {
            Action::Redeem => ("ticket_redeemed", "redeemed"),
            Action::Unredeem => ("ticket_unredeemed", "valid"),
            Action::Refund { .. } => ("ticket_cancelled", "cancelled"),
        };
        let ticket = &mut self.tickets[number as usize - 1];
        ticket.status = status.into();
        let item = ticket.item.clone();
        if status == "cancelled" {
            let order = &mut self.stored[0];
            order.quantity -= 1;
            order
                .lines
                .iter_mut()
                .find(|line| line.item == item)
                .unwrap()
                .quantity -= 1;
        }
        self.notes.scans.push(Scan {
            order: "0".into(),
            number,
            action,
            reference: reference.into(),
            is_accepted: true,
        });
        let event = self.announce(0, kind, "confirmed");
        event.ticket = Some(EventTicket { number, item });
        event.reference = Some(reference.into());
    }

    pub(super) fn upload(&mut self, added: u64, skipped: u64) {
        self.notes.uploads.push(Upload {
            sale: SALE.into(),
            part: 0,
            added,
            skipped,
        });
    }
}
