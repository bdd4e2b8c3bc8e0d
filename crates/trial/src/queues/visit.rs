//! One client's next step with one inventory. Clients take places and use their passes, make and withdraw
//! entries, pay for and cancel what they are served, and try to pass the lists with direct orders.

use std::sync::MutexGuard;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::crowd::{Shared, lock};
use super::notes::{Leaving, Moment, Notes, ShownDraw, Status};
use super::rules::{Kind, MAX_QUANTITY, Request, STOPS};
use crate::api::{Answer, Api};
use crate::checker::{Purchase, Told};

/// Keeps a draw's public list on one page.
const MAX_BUYERS: usize = 500;
/// Each buyer makes one request, so one idempotency key does for all.
const KEY: &str = "only";

pub struct Visit<'a> {
    pub shared: &'a Shared,
    pub nodes: &'a [Api],
    pub random: &'a mut StdRng,
}

impl<'a> Visit<'a> {
    fn notes(&self) -> MutexGuard<'a, Notes> {
        lock(&self.shared.notes)
    }

    pub fn act(&mut self) {
        if !self.notes().is_defined {
            return self.define();
        }
        let kind = self.shared.inventory.kind;
        let has_room = self.notes().buyers.len() < MAX_BUYERS;
        match (kind, self.random.random_range(0..10)) {
            (Kind::Room, 0..4) if has_room => {
                let buyer = self.new_buyer();
                self.queue(buyer);
            }
            (_, 0..4) if has_room => self.enter(),
            (Kind::SaleList | Kind::RunList | Kind::Draw, 4) if has_room => {
                let buyer = self.new_buyer();
                if let Some(order) = self.order(&buyer, None) {
                    self.follow_up(&order);
                }
            }
            (Kind::Draw, 5) => self.read_draw(),
            _ => {
                let buyer = lock(&self.shared.returning).pop_front();
                match (kind, buyer) {
                    (Kind::Room, Some(buyer)) => self.queue(buyer),
                    (_, Some(buyer)) => self.look_at_entry(buyer),
                    (_, None) => {}
                }
            }
        }
    }

    fn node(&mut self) -> Api {
        let node = &self.nodes[self.random.random_range(0..self.nodes.len())];
        node.clone().timeout(Duration::from_secs(1))
    }

    /// Repeats a request on any node while its answer is a passing one, and now and then as if a lasting
    /// answer had been lost. `note` sees every answer.
    fn retry(
        &mut self,
        path: &str,
        send: impl Fn(Api, &str) -> Answer,
        note: impl Fn(&mut Notes, &Answer),
    ) -> Answer {
        let mut answer = Answer::default();
        for _ in 0..4 {
            answer = send(self.node(), path);
            self.notes().screen(path, &answer);
            note(&mut self.notes(), &answer);
            if answer.is_passing() {
                std::thread::sleep(Duration::from_millis(20));
            } else if self.random.random_bool(0.9) {
                break;
            }
        }
        answer
    }

    fn define(&mut self) {
        let inventory = &self.shared.inventory;
        let path = inventory.definition_path();
        let answer = self.node().admin().put(&path, inventory.definition());
        // A long fault can keep a draw from being defined until its time has passed.
        if inventory.kind != Kind::Draw || jiff::Timestamp::now() < inventory.starts_at {
            self.notes().screen(&path, &answer);
        }
        if matches!(answer.status, 200 | 201) {
            let mut notes = self.notes();
            notes.is_defined = true;
            if inventory.kind == Kind::Draw {
                notes.draws.push(ShownDraw::read(&answer.body["draw"]));
            }
        }
    }

    fn new_buyer(&mut self) -> String {
        let mut request = Request {
            quantity: self.random.random_range(1..=MAX_QUANTITY),
            ..Request::default()
        };
        if self.shared.inventory.kind == Kind::RunList {
            request.from = self.random.random_range(0..STOPS - 1);
            request.to = self.random.random_range(request.from + 1..STOPS);
        }
        let id = format!("{:x}", self.random.random::<u64>());
        let mut notes = self.notes();
        notes.buyer(&id).request = request;
        notes.buyer(&id).first_sent = Moment::now();
        id
    }

    fn body(&self, buyer: &str) -> Value {
        let request = self.notes().buyer(buyer).request;
        self.shared.inventory.body(buyer, request)
    }

    fn queue(&mut self, buyer: String) {
        let answer = self.retry(
            &self.shared.inventory.path("queue"),
            |node, path| node.buyer(&buyer).post(path, json!({})),
            |notes, answer| notes.saw_place(&buyer, &answer.body),
        );
        if let Some(pass) = answer.body["pass"].as_str() {
            self.notes().buyer(&buyer).has_used_pass = true;
            self.order(&buyer, Some(pass));
        } else if self.random.random_bool(0.05) {
            self.leave(&buyer, "queue");
        } else if self.random.random_bool(0.8) {
            lock(&self.shared.returning).push_back(buyer);
        }
    }

    fn leave(&mut self, buyer: &str, what: &str) {
        self.notes().buyer(buyer).leaving = Leaving::Sent;
        self.retry(
            &self.shared.inventory.path(what),
            |node, path| node.buyer(buyer).send("DELETE", path, ""),
            |notes, answer| {
                if answer.status == 204 {
                    notes.buyer(buyer).leaving = Leaving::Answered;
                }
            },
        );
    }

    fn order(&mut self, buyer: &str, pass: Option<&str>) -> Option<String> {
        let inventory = &self.shared.inventory;
        let body = self.body(buyer);
        let answer = self.retry(
            &inventory.path("orders"),
            |node, path| {
                let caller = node.buyer(buyer).key(KEY);
                let with_pass = pass.map(|pass| caller.header("rushgate-pass", pass));
                with_pass.unwrap_or(caller).post(path, body.clone())
            },
            |notes, answer| {
                let told = Told::purchase([&inventory.name, buyer, KEY], answer);
                notes.told.push(told);
            },
        );
        answer.body["id"].as_str().map(str::to_owned)
    }

    fn enter(&mut self) {
        let inventory = &self.shared.inventory;
        let buyer = self.new_buyer();
        let body = self.body(&buyer);
        self.retry(
            &inventory.path("entries"),
            |node, path| node.buyer(&buyer).key(KEY).post(path, body.clone()),
            |notes, answer| {
                notes.saw_entry(&buyer, &answer.body);
                if let "created" | "ok" | "no_answer" | "outcome_unknown" = answer.outcome() {
                    notes.buyer(&buyer).may_have_entry = true;
                    // The entry may become an order at any time.
                    let request = [&inventory.name, &buyer, KEY].map(Into::into);
                    notes.told.push(Told::Purchase(request, Purchase::Unknown));
                }
            },
        );
        if self.notes().buyer(&buyer).first_answered.is_some() {
            lock(&self.shared.returning).push_back(buyer);
        }
    }

    fn look_at_entry(&mut self, buyer: String) {
        let path = self.shared.inventory.path("me");
        let answer = self.node().buyer(&buyer).get(&path);
        self.notes().screen(&path, &answer);
        let entry = self.notes().saw_entry(&buyer, &answer.body["entry"]);
        match entry.map(|entry| (entry.status, entry.order)) {
            Some((_, Some(order))) => self.follow_up(&order),
            Some((Status::Waiting, _)) if self.random.random_bool(0.1) => {
                self.leave(&buyer, "entries");
            }
            _ => lock(&self.shared.returning).push_back(buyer),
        }
    }

    /// Many units come back, so that the list keeps moving. A hold lasts a second, so many payments are late.
    fn follow_up(&mut self, order: &str) {
        let mut actions = Vec::new();
        if self.random.random_bool(0.6) {
            let mut notes = self.notes();
            notes.payments.insert(order.into(), Moment::now());
            actions.push("confirm");
        }
        if self.random.random_bool(0.5) {
            actions.push("cancel");
        }
        for action in actions {
            self.retry(
                &format!("/v1/orders/{order}/{action}"),
                |node, path| node.shop().post(path, json!({})),
                |notes, answer| match answer.body["status"].as_str() {
                    Some("confirmed") => notes.told.push(Told::Confirmed(order.into())),
                    Some("cancelled") => notes.told.push(Told::Cancelled(order.into())),
                    _ => {}
                },
            );
        }
    }

    fn read_draw(&mut self) {
        let path = self.shared.inventory.path("draw?limit=1000");
        let answer = self.node().get(&path);
        self.notes().screen(&path, &answer);
        if answer.status == 200 {
            self.notes().draws.push(ShownDraw::read(&answer.body));
        }
    }
}
