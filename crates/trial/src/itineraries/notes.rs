//! What a traveller asks for, and what they write down about the answers.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Answer, Api};
use crate::checker::Order;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trip {
    pub train: String,
    pub from: String,
    pub to: String,
}

impl Trip {
    pub fn of(order: &Order) -> Self {
        Self {
            train: order.inventory.clone(),
            from: order.from.clone(),
            to: order.to.clone(),
        }
    }

    fn body(&self) -> Value {
        json!({"train": self.train, "run": "2040-01-01", "from": self.from, "to": self.to, "class": "any"})
    }
}

/// An itinerary as an answer showed it.
#[derive(Clone, Debug, Deserialize)]
pub struct Itinerary {
    pub id: String,
    pub orders: Vec<Order>,
}

/// One request to exchange an order, with all its repeats.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub old_order: String,
    pub trip: Trip,
    /// Whether it was accepted, or had an unknown outcome.
    pub may_be_stored: bool,
    /// The id of the new order in each answer that had one.
    pub new_orders: Vec<String>,
}

/// One request for an itinerary with all its repeats, and everything that its buyer then did with it.
#[derive(Clone, Debug, Default)]
pub struct Booking {
    pub buyer: String,
    /// The idempotency key. It is also in the metadata, which shows whose an order is even if no answer came.
    pub key: String,
    pub passengers: Vec<String>,
    pub trips: Vec<Trip>,
    /// Whether it was accepted, or had an unknown outcome.
    pub may_be_stored: bool,
    /// What each yes showed, whether to booking, paying, cancelling or reading.
    pub shown: Vec<Itinerary>,
    pub was_told_paid: bool,
    pub has_sent_cancellation: bool,
    pub was_told_cancelled: bool,
    pub exchanges: Vec<Exchange>,
    /// What the same request got once the faults were over, unless it was refused.
    pub at_the_end: Option<Itinerary>,
    /// Answers that no fault explains.
    pub unexpected: Vec<String>,
}

fn may_have_succeeded(answer: &Answer) -> bool {
    matches!(
        answer.outcome(),
        "ok" | "created" | "no_answer" | "outcome_unknown"
    )
}

pub fn itinerary_in(answer: &Answer) -> Option<Itinerary> {
    matches!(answer.status, 200 | 201).then(|| {
        Itinerary::deserialize(&answer.body).expect("an itinerary of the documented shape")
    })
}

impl Exchange {
    pub fn new(old_order: &str, trip: Trip) -> Self {
        Self {
            old_order: old_order.into(),
            trip,
            may_be_stored: false,
            new_orders: Vec::new(),
        }
    }

    pub fn send(&self, node: &Api) -> Answer {
        let path = format!("/v1/orders/{}/exchange", self.old_order);
        node.shop().post(&path, self.trip.body())
    }

    pub fn note(&mut self, answer: &Answer) {
        self.may_be_stored |= may_have_succeeded(answer);
        self.new_orders
            .extend(answer.body["id"].as_str().map(Into::into));
    }
}

impl Booking {
    pub fn send(&self, node: &Api) -> Answer {
        let passengers: Value = self.passengers.iter().map(|id| json!({"id": id})).collect();
        let trips = self.trips.iter().map(|trip| {
            let mut body = trip.body();
            body["passengers"] = passengers.clone();
            body
        });
        let body = json!({"trips": Value::from_iter(trips), "metadata": {"booking": self.key}});
        node.buyer(&self.buyer)
            .key(&self.key)
            .post("/v1/itineraries", body)
    }

    pub fn note_booking(&mut self, answer: &Answer) {
        self.may_be_stored |= may_have_succeeded(answer);
        self.note(answer);
    }

    pub fn note_payment(&mut self, answer: &Answer) {
        self.was_told_paid |= answer.status == 200;
        self.note(answer);
    }

    pub fn note_cancellation(&mut self, answer: &Answer) {
        self.has_sent_cancellation = true;
        // One that has expired is left as it is, and a late payment can still revive it.
        self.was_told_cancelled |= itinerary_in(answer)
            .is_some_and(|shown| shown.orders.iter().all(|order| order.status != "expired"));
        self.note(answer);
    }

    pub fn note(&mut self, answer: &Answer) {
        self.shown.extend(itinerary_in(answer));
        self.screen(answer);
    }

    pub fn screen(&mut self, answer: &Answer) {
        let is_expected = match answer.outcome() {
            "ok" | "created" | "not_found" | "sold_out" | "all_held" => true,
            "conflict" | "limit_reached" | "hold_expired" => true,
            _ => answer.is_passing(),
        };
        if !is_expected {
            self.unexpected.push(answer.text.clone());
        }
    }
}
