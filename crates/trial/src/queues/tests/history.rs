//! Builds histories as a correct node and its clients would have left them.

use crate::checker::{Event, Order, Purchase, Seat, SeatTicket, Step, Told};
use crate::queues::draw::{rank, sha256};
use crate::queues::evidence::History;
use crate::queues::notes::{Entry, Moment, Notes, ShownDraw, Status};
use crate::queues::rules::{Inventory, Kind, Request};

pub const SEED: [u8; 32] = [7; 32];

pub fn units(quantity: u64) -> Request {
    Request {
        quantity,
        ..Request::default()
    }
}

pub fn seat(from: u32, to: u32) -> Request {
    Request {
        quantity: 1,
        from,
        to,
    }
}

/// A buyer's entry and order have the buyer's id, so one name does for all three.
impl History {
    pub fn new(kind: Kind) -> Self {
        Self {
            inventory: Inventory::new(kind, 0),
            notes: Notes::default(),
            orders: Vec::new(),
            events: Vec::new(),
            entries: Vec::new(),
            places: Default::default(),
        }
    }

    /// The buyer's request leaves, and has no answer yet.
    pub fn send(&mut self, id: &str, request: Request) {
        let buyer = self.notes.buyer(id);
        buyer.request = request;
        buyer.first_sent = Moment::now();
        let key = [&self.inventory.name, id, "key"].map(Into::into);
        self.notes.told.push(Told::Purchase(key, Purchase::Unknown));
    }

    pub fn take_place(&mut self, id: &str, state: &str, position: u64) {
        self.send(id, units(1));
        let shown = serde_json::json!({"state": state, "position": position});
        self.notes.saw_place(id, &shown);
        self.places.insert(id.into(), position);
    }

    pub fn enter(&mut self, id: &str, request: Request) {
        self.send(id, request);
        let shown = serde_json::json!({"id": id, "status": "waiting"});
        let entry = self.notes.saw_entry(id, &shown).expect("an entry");
        self.notes.buyer(id).may_have_entry = true;
        self.entries.push(Entry {
            buyer: id.into(),
            ..entry
        });
    }

    pub fn entry(&mut self, id: &str) -> &mut Entry {
        let mut entries = self.entries.iter_mut();
        entries.find(|entry| entry.id == id).expect("an entry")
    }

    pub fn order(&mut self, id: &str) -> &mut Order {
        let mut orders = self.orders.iter_mut();
        orders.find(|order| order.id == id).expect("an order")
    }

    /// Makes the order that a buyer has sent. On a run it gets the seat in `row`.
    pub fn fill(&mut self, id: &str, row: u32) {
        let request = self.notes.buyer(id).request;
        let seat = Seat {
            car: 1,
            row,
            column: 'A',
        };
        let is_run = self.inventory.kind == Kind::RunList;
        let entry = self.entries.iter_mut().find(|entry| entry.id == id);
        self.orders.push(Order {
            id: id.into(),
            inventory: self.inventory.name.clone(),
            buyer: id.into(),
            quantity: request.quantity,
            from: request.from.to_string(),
            to: request.to.to_string(),
            tickets: Vec::from_iter(is_run.then(|| SeatTicket {
                passenger: id.into(),
                seat,
            })),
            entry: entry.is_some().then(|| id.into()),
            created_at: self.inventory.starts_at,
            ..Order::default()
        });
        if let Some(entry) = entry {
            entry.status = Status::Served;
            entry.order = Some(id.into());
        }
        self.announce(id, "held");
    }

    pub fn buy(&mut self, id: &str, request: Request, row: u32) {
        self.send(id, request);
        self.fill(id, row);
    }

    pub fn announce(&mut self, id: &str, status: &str) {
        let r#type = format!("order.{status}");
        let order = self.order(id);
        order.status = status.into();
        order.history.push(Step {
            event: r#type.clone(),
        });
        let order = order.clone();
        self.events.push(Event {
            id: self.events.len().to_string(),
            r#type,
            order,
            ..Event::default()
        });
    }

    /// Shows the draw before and after it, and returns the entries in drawn order.
    pub fn draw(&mut self) -> Vec<String> {
        let mut ids: Vec<String> = self.entries.iter().map(|it| it.id.clone()).collect();
        ids.sort_by_key(|id| rank(&SEED, id));
        let before = ShownDraw {
            commitment: sha256(&SEED),
            ..ShownDraw::default()
        };
        let after = ShownDraw {
            seed: Some(hex::encode(SEED)),
            order: Some(ids.clone()),
            ..before.clone()
        };
        self.notes.draws = vec![before, after];
        ids
    }
}
