//! The clients of the sales with items. They order baskets, pay once, twice or late, cancel, upload
//! merchant codes, and race each other for the same tickets.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::notes::{Action, Basket, Notes, Ticket};
use super::rules::{self, ITEMS, PARTS};
use crate::api::{Answer, Api};

/// Few enough that they meet their limits, and race with themselves.
const BUYERS: u32 = 120;
/// Few enough that several clients act on one ticket at once.
const MAX_RECENT_TICKETS: usize = 16;

#[derive(Default)]
pub struct ItemCrowd {
    /// The crowd moves on to a new sale when the newest has sold out.
    newest_sale: AtomicU64,
    /// Holds that are to be paid around or after their deadline, each with the time for it.
    late_payments: Mutex<VecDeque<(Instant, String)>>,
    recent_tickets: Mutex<VecDeque<Ticket>>,
}

struct Client<'a> {
    crowd: &'a ItemCrowd,
    nodes: &'a [Api],
    random: StdRng,
    notes: Notes,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("another client failed")
}

impl ItemCrowd {
    pub fn client(&self, nodes: &[Api], stop: &AtomicBool, seed: u64) -> Notes {
        let mut client = Client {
            crowd: self,
            nodes,
            random: StdRng::seed_from_u64(seed),
            notes: Notes::default(),
        };
        while !stop.load(Relaxed) {
            client.pay_late();
            match client.random.random_range(0..20) {
                0 => client.upload(),
                1..8 => client.scan(),
                _ => client.shop(),
            }
        }
        client.notes
    }

    /// The names of the sales that the crowd may have used.
    pub fn sales(&self) -> Vec<String> {
        (0..=self.newest_sale.load(Relaxed))
            .map(rules::sale_name)
            .collect()
    }
}

impl Client<'_> {
    fn node(&mut self) -> Api {
        let node = &self.nodes[self.random.random_range(0..self.nodes.len())];
        node.clone().timeout(Duration::from_secs(1))
    }

    fn unique_text(&mut self) -> String {
        format!("{:x}", self.random.random::<u64>())
    }

    /// Repeats a request on any node while its answer is a passing one. Now and then it repeats one that
    /// has its answer, as if that had been lost.
    fn retry(&mut self, request: impl Fn(&mut Notes, &Api) -> Answer) -> Answer {
        let mut answer = Answer::default();
        for _ in 0..4 {
            let node = self.node();
            answer = request(&mut self.notes, &node);
            if answer.is_passing() {
                std::thread::sleep(Duration::from_millis(20));
            } else if self.random.random_bool(0.9) {
                break;
            }
        }
        answer
    }

    /// Mostly the newest sale. The older ones are where new orders compete with late payments.
    fn sale_number(&mut self) -> u64 {
        let newest = self.crowd.newest_sale.load(Relaxed);
        if self.random.random_bool(0.7) {
            newest
        } else {
            newest.saturating_sub(self.random.random_range(1..6))
        }
    }

    fn basket(&mut self, sale_number: u64) -> Basket {
        let mut basket = Basket {
            sale: rules::sale_name(sale_number),
            buyer: self.random.random_range(0..BUYERS).to_string(),
            key: self.unique_text(),
            is_member: self.random.random_bool(0.3),
            is_invited: self.random.random_bool(0.3),
            ..Basket::default()
        };
        for _ in 0..self.random.random_range(1..=4) {
            // The first item is drawn most often, because it has the most stock.
            let position = self.random.random_range(0..ITEMS.len() + 2);
            let item = ITEMS.get(position).unwrap_or(&ITEMS[0]);
            *basket.units.entry(item.name.into()).or_default() += 1;
        }
        basket
    }

    fn shop(&mut self) {
        let number = self.sale_number();
        let basket = self.basket(number);
        let answer = self.retry(|notes, node| notes.order(node, &basket));
        let is_hall_full = answer.body["item"] == ITEMS[0].name;
        match (answer.outcome(), answer.body["id"].as_str()) {
            ("not_found", _) => drop(self.retry(|notes, node| notes.define(node, &basket.sale))),
            ("sold_out" | "all_held", _) if is_hall_full && self.random.random_bool(0.1) => {
                self.crowd.newest_sale.fetch_max(number + 1, Relaxed);
            }
            (_, Some(order)) => self.follow_up(order),
            _ => {}
        }
    }

    fn follow_up(&mut self, order: &str) {
        match self.random.random_range(0..10) {
            0 => {}
            1 | 2 => {
                let due =
                    Instant::now() + Duration::from_millis(self.random.random_range(900..3500));
                lock(&self.crowd.late_payments).push_back((due, order.into()));
            }
            _ => self.pay(order),
        }
        if self.random.random_bool(0.08) {
            self.retry(|notes, node| notes.cancel(node, order));
        }
    }

    fn pay_late(&mut self) {
        let mut waiting = lock(&self.crowd.late_payments);
        let now = Instant::now();
        let position = waiting.iter().position(|(due, _)| *due <= now);
        let next = position.and_then(|position| waiting.remove(position));
        drop(waiting);
        if let Some((_, order)) = next {
            self.pay(&order);
        }
    }

    fn pay(&mut self, order: &str) {
        for _ in 0..1 + usize::from(self.random.random_bool(0.15)) {
            let reference = self.unique_text();
            self.retry(|notes, node| notes.pay(node, order, &reference));
        }
        if self.random.random_bool(0.3) {
            let node = self.node();
            let tickets = self.notes.read_tickets(&node, order);
            let mut recent = lock(&self.crowd.recent_tickets);
            recent.extend(tickets);
            let surplus = recent.len().saturating_sub(MAX_RECENT_TICKETS);
            recent.drain(..surplus);
        }
    }

    fn scan(&mut self) {
        let position = self.random.random_range(0..MAX_RECENT_TICKETS);
        let Some(ticket) = lock(&self.crowd.recent_tickets).get(position).cloned() else {
            return;
        };
        let action = match self.random.random_range(0..10) {
            0..5 => Action::Redeem,
            5..8 => Action::Unredeem,
            _ => Action::Refund {
                restock: self.random.random_bool(0.7),
            },
        };
        let reference = self.unique_text();
        self.retry(|notes, node| notes.scan(node, &ticket, action, &reference));
    }

    fn upload(&mut self) {
        let sale = rules::sale_name(self.sale_number());
        let part = self.random.random_range(0..PARTS);
        self.retry(|notes, node| notes.upload(node, &sale, part));
    }
}
