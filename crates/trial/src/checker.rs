//! Holds what clients were told against what was stored and announced.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use crate::api::{Answer, Api};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Order {
    pub id: String,
    /// A sale's id or a train's code.
    #[serde(alias = "sale", alias = "train")]
    pub inventory: String,
    pub buyer: String,
    pub quantity: u64,
    pub status: String,
    /// Stations are named by their position on the line.
    pub from: String,
    pub to: String,
    pub tickets: Vec<SeatTicket>,
    pub history: Vec<Step>,
    pub lines: Vec<Line>,
    pub phase: Option<String>,
    pub cause: Option<String>,
    pub reference: Option<String>,
    pub duplicate_references: Vec<String>,
    pub metadata: serde_json::Value,
    /// The id of the entry that it was made from.
    pub entry: Option<String>,
    pub created_at: jiff::Timestamp,
    pub expires_at: Option<jiff::Timestamp>,
    pub itinerary: Option<String>,
    pub replaces: Option<String>,
    pub replaced_by: Option<String>,
}

impl Order {
    pub fn is_live(&self) -> bool {
        !matches!(&*self.status, "expired" | "cancelled")
    }

    pub fn passengers(&self) -> impl Iterator<Item = &str> {
        self.tickets.iter().map(|ticket| &*ticket.passenger)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Line {
    pub item: String,
    pub quantity: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SeatTicket {
    pub passenger: String,
    #[serde(flatten)]
    pub seat: Seat,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Hash)]
pub struct Seat {
    pub car: u32,
    pub row: u32,
    pub column: char,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Step {
    pub event: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Event {
    pub id: String,
    pub r#type: String,
    pub order: Order,
    pub ticket: Option<EventTicket>,
    pub reference: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct EventTicket {
    pub number: u64,
    /// Empty for a seat on a train.
    #[serde(default)]
    pub item: String,
}

#[derive(Clone, Debug)]
pub enum Told {
    /// A request for an order, by inventory, buyer and idempotency key, and what came of it.
    Purchase([String; 3], Purchase),
    Confirmed(String),
    Cancelled(String),
}

#[derive(Clone, Debug)]
pub enum Purchase {
    Order(String),
    Refused,
    /// It may or may not have made an order.
    Unknown,
}

impl Told {
    pub fn purchase(request: [&str; 3], answer: &Answer) -> Self {
        let outcome = match (answer.body["id"].as_str(), answer.outcome()) {
            (Some(id), _) => Purchase::Order(id.into()),
            (_, "no_answer" | "outcome_unknown") => Purchase::Unknown,
            _ => Purchase::Refused,
        };
        Self::Purchase(request.map(Into::into), outcome)
    }
}

#[derive(Clone, Default)]
pub struct Evidence {
    /// The stock of every sale.
    pub stock: u64,
    /// How many units of a sale a buyer may have, and how many different passengers on a run.
    pub per_buyer: u64,
    pub told: Vec<Told>,
    pub stored: Vec<Order>,
    /// Absent for a design that has no feed.
    pub events: Option<Vec<Event>>,
}

pub fn typed<T: serde::de::DeserializeOwned>(items: Vec<serde_json::Value>) -> Vec<T> {
    items
        .into_iter()
        .map(|item| serde_json::from_value(item).expect("an item of the documented shape"))
        .collect()
}

impl Evidence {
    /// Reads the orders and the whole feed from a node.
    pub fn gather(admin: &Api, stock: u64, per_buyer: u64, told: Vec<Told>) -> Self {
        let stored: Vec<Order> = typed(admin.all("/v1/orders?limit=1000", "orders"));
        std::thread::sleep(std::time::Duration::from_secs(1));
        Self {
            stock,
            per_buyer,
            told,
            stored,
            events: Some(typed(admin.all("/v1/events?limit=1000", "events"))),
        }
    }

    /// Every broken promise. Each starts with its kind.
    pub fn findings(&self) -> Vec<String> {
        let mut findings = self.check_answers();
        findings.extend(self.replay(&self.stored));
        if let Some(events) = &self.events {
            findings.extend(self.replay(events.iter().map(|event| &event.order)));
            findings.extend(self.check_feed(events));
        }
        findings
    }

    /// The control on real answers: a stored train order that is there twice must be found. It would not
    /// be if this module no longer understood the API's tickets.
    pub fn notices_a_seat_sold_twice(&self) -> bool {
        let is_seated = |order: &&Order| order.status == "confirmed" && !order.tickets.is_empty();
        self.stored.iter().find(is_seated).is_some_and(|order| {
            let twin = Order {
                id: "twin".into(),
                ..order.clone()
            };
            self.replay([order, &twin])
                .iter()
                .any(|finding| finding.contains("seat that is taken"))
        })
    }

    fn check_answers(&self) -> Vec<String> {
        let stored: HashMap<&str, &Order> = self
            .stored
            .iter()
            .map(|order| (&*order.id, order))
            .collect();
        let (mut findings, mut by_key) = (Vec::new(), HashMap::<&[String; 3], Option<&str>>::new());
        for told in &self.told {
            let (id, is_kept): (&str, &dyn Fn(&Order) -> bool) = match told {
                Told::Purchase(_, Purchase::Refused) => continue,
                Told::Purchase(request, Purchase::Unknown) => {
                    by_key.entry(request).or_default();
                    continue;
                }
                Told::Purchase(request, Purchase::Order(id)) => {
                    if by_key.entry(request).or_default().get_or_insert(id) != id {
                        findings.push(format!("duplicated: {request:?} got two orders"));
                    }
                    (id, &|order| {
                        order.inventory == request[0] && order.buyer == request[1]
                    })
                }
                Told::Confirmed(id) => (id, &|order| {
                    order.history.iter().any(|it| it.event == "order.confirmed")
                }),
                Told::Cancelled(id) => (id, &|order| order.status == "cancelled"),
            };
            if !stored.get(id).is_some_and(|order| is_kept(order)) {
                findings.push(format!("lost: {told:?} is not what is stored"));
            }
        }
        let mut allowed = HashMap::<[&str; 2], i64>::new();
        by_key
            .keys()
            .for_each(|[inventory, buyer, _]| *allowed.entry([inventory, buyer]).or_default() += 1);
        for order in &self.stored {
            let left = allowed.entry([&order.inventory, &order.buyer]).or_default();
            *left -= 1;
            if *left < 0 {
                findings.push(format!(
                    "duplicated: no request accounts for order {}",
                    order.id
                ));
            }
        }
        findings
    }

    /// Applies states of orders in turn, and checks the stock, the limit and the seats after each.
    fn replay<'a>(&self, states: impl IntoIterator<Item = &'a Order>) -> Vec<String> {
        let (mut findings, mut live) = (Vec::new(), HashMap::<&str, &Order>::new());
        let (mut units, mut seats) = (HashMap::<[&str; 2], u64>::new(), HashSet::new());
        // For each run and buyer, how many tickets each passenger has.
        let mut parties = HashMap::<[&str; 2], HashMap<&str, u64>>::new();
        let legs = |order: &'a Order| {
            let range = order.from.parse().unwrap_or(0u32)..order.to.parse().unwrap_or(0);
            let seats = order.tickets.iter().map(|ticket| &ticket.seat);
            seats.flat_map(move |seat| range.clone().map(move |leg| (&order.inventory, seat, leg)))
        };
        for order in states {
            if let Some(before) = live.remove(&*order.id) {
                legs(before).for_each(|leg| _ = seats.remove(&leg));
                for owner in ["", &before.buyer] {
                    *units.entry([&before.inventory, owner]).or_default() -= before.quantity;
                }
                for passenger in before.passengers() {
                    let party = parties
                        .entry([&before.inventory, &before.buyer])
                        .or_default();
                    *party.entry(passenger).or_default() -= 1;
                }
            }
            if !order.is_live() {
                continue;
            }
            live.insert(&order.id, order);
            if legs(order).filter(|leg| !seats.insert(*leg)).count() > 0 {
                findings.push(format!(
                    "oversold: order {} has a seat that is taken",
                    order.id
                ));
            }
            let [of_all, of_buyer] = ["", &order.buyer].map(|owner| {
                let count = units.entry([&order.inventory, owner]).or_default();
                *count += order.quantity;
                *count
            });
            let (taken, toward_limit) = if order.tickets.is_empty() {
                (of_all, of_buyer)
            } else {
                let party = parties.entry([&order.inventory, &order.buyer]).or_default();
                for passenger in order.passengers() {
                    *party.entry(passenger).or_default() += 1;
                }
                let passengers = party.values().filter(|tickets| **tickets > 0).count();
                // A run has seats in place of a stock.
                (0, passengers as u64)
            };
            for (count, most, kind) in [
                (taken, self.stock, "oversold"),
                (toward_limit, self.per_buyer, "over the limit"),
            ] {
                if count > most {
                    findings.push(format!(
                        "{kind}: order {} makes {count} of {most}",
                        order.id
                    ));
                }
            }
        }
        findings
    }

    fn check_feed(&self, events: &[Event]) -> Vec<String> {
        let mut announced = HashMap::<&str, Vec<&str>>::new();
        events.iter().for_each(|event| {
            announced
                .entry(&event.order.id)
                .or_default()
                .push(&event.r#type)
        });
        let mut findings = Vec::new();
        for order in &self.stored {
            let (types, history) = (
                announced.remove(&*order.id).unwrap_or_default(),
                order.history.iter(),
            );
            if !types.iter().eq(history.map(|step| &step.event)) {
                findings.push(format!(
                    "feed: order {} has {:?} and the feed has {types:?}",
                    order.id, order.history
                ));
            }
        }
        findings.extend(
            announced
                .keys()
                .map(|id| format!("feed: it announces order {id}, which is not stored")),
        );
        if events
            .iter()
            .map(|event| &event.id)
            .collect::<HashSet<_>>()
            .len()
            < events.len()
        {
            findings.push("feed: two events have one id".into());
        }
        findings
    }
}

#[cfg(test)]
mod tests;
