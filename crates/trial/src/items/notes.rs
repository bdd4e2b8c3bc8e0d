//! The requests that the trial makes of a sale with items, and what it writes down about their answers.

use std::collections::BTreeMap;

use rushgate_testkit::node::JWT_SECRET;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rules::{self, ACCESS_CODE, COUPON};
use crate::api::{Answer, Api, signed};
use crate::checker::{Told, typed};

/// The units of each item.
pub type Units = BTreeMap<String, u64>;

/// A request for an order. Its key also goes into the order's `metadata`, so that an order whose answer
/// was lost can still be held against its request.
#[derive(Clone, Debug, Default)]
pub struct Basket {
    pub sale: String,
    pub buyer: String,
    pub key: String,
    pub units: Units,
    pub is_member: bool,
    pub is_invited: bool,
}

#[derive(Clone, Debug)]
pub struct Payment {
    pub order: String,
    pub reference: String,
    /// As [`Answer::outcome`] gives it.
    pub outcome: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Ticket {
    pub code: String,
    pub order: String,
    pub number: u64,
    pub item: String,
    pub status: String,
    pub voucher_code: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Redeem,
    Unredeem,
    Refund { restock: bool },
}

/// A request for one ticket. Its reference is used again only to repeat it.
#[derive(Clone, Debug)]
pub struct Scan {
    pub order: String,
    pub number: u64,
    pub action: Action,
    pub reference: String,
    pub is_accepted: bool,
}

/// An upload of merchant codes that was accepted.
#[derive(Clone, Debug)]
pub struct Upload {
    pub sale: String,
    pub part: u64,
    pub added: u64,
    pub skipped: u64,
}

/// Each method sends one request, and writes down its answer.
#[derive(Clone, Default)]
pub struct Notes {
    pub told: Vec<Told>,
    /// By key.
    pub baskets: BTreeMap<String, Basket>,
    pub payments: Vec<Payment>,
    /// Every ticket that an answer showed.
    pub tickets: Vec<Ticket>,
    pub scans: Vec<Scan>,
    pub uploads: Vec<Upload>,
    /// Answers that no fault explains. They would otherwise leave a part of the trial undone in silence.
    pub unexpected: Vec<String>,
}

impl Notes {
    pub fn append(&mut self, other: Self) {
        self.told.extend(other.told);
        self.baskets.extend(other.baskets);
        self.payments.extend(other.payments);
        self.tickets.extend(other.tickets);
        self.scans.extend(other.scans);
        self.uploads.extend(other.uploads);
        self.unexpected.extend(other.unexpected);
    }

    fn post(&mut self, caller: &Api, path: &str, body: Value) -> Answer {
        let answer = caller.post(path, body);
        self.screen(path, answer)
    }

    fn screen(&mut self, path: &str, answer: Answer) -> Answer {
        if !answer.is_passing() && !matches!(answer.status, 200 | 201 | 404 | 409) {
            self.unexpected
                .push(format!("{path} answered {}", answer.text));
        }
        answer
    }

    pub fn define(&mut self, node: &Api, sale: &str) -> Answer {
        let path = format!("/v1/sales/{sale}");
        let answer = node.admin().put(&path, rules::definition());
        if answer.outcome() == "conflict" {
            self.unexpected
                .push(format!("{path} no longer has its definition"));
        }
        self.screen(&path, answer)
    }

    pub fn upload(&mut self, node: &Api, sale: &str, part: u64) -> Answer {
        let path = format!("/v1/sales/{sale}/items/{COUPON}/codes");
        let answer = self.post(
            &node.admin(),
            &path,
            json!({"codes": rules::codes(sale, part)}),
        );
        if answer.status == 200 {
            let count = |name: &str| answer.body[name].as_u64().unwrap_or(0);
            self.uploads.push(Upload {
                sale: sale.into(),
                part,
                added: count("added"),
                skipped: count("skipped"),
            });
        }
        answer
    }

    pub fn order(&mut self, node: &Api, basket: &Basket) -> Answer {
        let Basket {
            sale, buyer, key, ..
        } = basket;
        let tier = if basket.is_member { "gold" } else { "plain" };
        let claims = json!({"sub": buyer, "exp": 4_000_000_000u64, "tier": tier});
        let line = |(item, quantity)| json!({"item": item, "quantity": quantity});
        let lines: Value = basket.units.iter().map(line).collect();
        let mut body = json!({"lines": lines, "metadata": {"key": key}});
        if basket.is_invited {
            body["access_code"] = ACCESS_CODE.into();
        }
        let caller = node.bearer(&signed(&claims, JWT_SECRET)).key(key);
        let answer = self.post(&caller, &format!("/v1/sales/{sale}/orders"), body);
        self.baskets.insert(key.clone(), basket.clone());
        self.told.push(Told::purchase([sale, buyer, key], &answer));
        answer
    }

    pub fn pay(&mut self, node: &Api, order: &str, reference: &str) -> Answer {
        let path = format!("/v1/orders/{order}/confirm");
        let answer = self.post(&node.shop(), &path, json!({"reference": reference}));
        if answer.status == 200 {
            self.told.push(Told::Confirmed(order.into()));
        }
        self.payments.push(Payment {
            order: order.into(),
            reference: reference.into(),
            outcome: answer.outcome().into(),
        });
        answer
    }

    pub fn cancel(&mut self, node: &Api, order: &str) -> Answer {
        let answer = self.post(
            &node.shop(),
            &format!("/v1/orders/{order}/cancel"),
            json!({}),
        );
        if answer.body["status"] == "cancelled" {
            self.told.push(Told::Cancelled(order.into()));
        }
        answer
    }

    /// Returns no tickets if the node does not answer.
    pub fn read_tickets(&mut self, node: &Api, order: &str) -> Vec<Ticket> {
        let path = format!("/v1/orders/{order}/tickets");
        let answer = self.screen(&path, node.shop().get(&path));
        let tickets: Vec<Ticket> = typed(
            answer.body["tickets"]
                .as_array()
                .cloned()
                .unwrap_or_default(),
        );
        self.tickets.extend(tickets.clone());
        tickets
    }

    pub fn scan(&mut self, node: &Api, ticket: &Ticket, action: Action, reference: &str) -> Answer {
        let (verb, body) = match action {
            Action::Redeem => ("redeem", json!({"reference": reference})),
            Action::Unredeem => ("unredeem", json!({"reference": reference})),
            Action::Refund { restock } => (
                "refund",
                json!({"reference": reference, "restock": restock}),
            ),
        };
        let answer = self.post(
            &node.shop(),
            &format!("/v1/tickets/{}/{verb}", ticket.code),
            body,
        );
        let is_accepted = answer.status == 200;
        if is_accepted {
            self.tickets.extend(typed(vec![answer.body.clone()]));
        }
        self.scans.push(Scan {
            order: ticket.order.clone(),
            number: ticket.number,
            action,
            reference: reference.into(),
            is_accepted,
        });
        answer
    }
}
