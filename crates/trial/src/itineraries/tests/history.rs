//! A sound history for the tests to spoil.

use serde_json::json;

use crate::checker::{Evidence, Order, Seat, SeatTicket, Step};
use crate::itineraries::evidence::{History, ItineraryEvidence};
use crate::itineraries::notes::{Booking, Exchange, Itinerary, Trip};

pub fn trip(train: &str, from: u32, to: u32) -> Trip {
    Trip {
        train: train.into(),
        from: from.to_string(),
        to: to.to_string(),
    }
}

fn order(id: &str, trip: &Trip) -> Order {
    let seat = Seat {
        car: 1,
        row: 1,
        column: 'A',
    };
    Order {
        id: id.into(),
        inventory: trip.train.clone(),
        buyer: "ann".into(),
        quantity: 1,
        from: trip.from.clone(),
        to: trip.to.clone(),
        tickets: vec![SeatTicket {
            passenger: "ann".into(),
            seat,
        }],
        metadata: json!({"booking": "key"}),
        itinerary: Some("tour".into()),
        ..Order::default()
    }
}

pub fn set_status(order: &mut Order, status: &str) {
    order.status = status.into();
    order.history.push(Step {
        event: format!("order.{status}"),
    });
}

impl History {
    /// Ann holds two stretches of one train, with a limit of one passenger, and a trip on another.
    pub fn held() -> Self {
        let trips = vec![trip("a", 0, 1), trip("a", 1, 2), trip("b", 0, 2)];
        let ids = ["first", "second", "third"];
        let mut history = Self {
            orders: ids
                .iter()
                .zip(&trips)
                .map(|(id, it)| order(id, it))
                .collect(),
            booking: Booking {
                buyer: "ann".into(),
                key: "key".into(),
                passengers: vec!["ann".into()],
                trips,
                may_be_stored: true,
                ..Booking::default()
            },
        };
        history
            .orders
            .iter_mut()
            .for_each(|it| set_status(it, "held"));
        history.answer();
        history
    }

    /// She has paid, and `fourth` has replaced `third`.
    pub fn exchanged() -> Self {
        let mut history = Self::held();
        history
            .orders
            .iter_mut()
            .for_each(|it| set_status(it, "confirmed"));
        history.booking.was_told_paid = true;
        history.exchange("fourth", trip("c", 0, 2));
        history.answer();
        history
    }

    /// Exchanges `third`.
    pub fn exchange(&mut self, id: &str, trip: Trip) {
        let mut new = order(id, &trip);
        new.replaces = Some("third".into());
        set_status(&mut new, "confirmed");
        self.orders.push(new);
        set_status(&mut self.orders[2], "cancelled");
        self.orders[2].replaced_by = Some(id.into());
        self.booking.exchanges.push(Exchange {
            may_be_stored: true,
            new_orders: vec![id.into()],
            ..Exchange::new("third", trip)
        });
    }

    fn answer(&mut self) {
        let current = self.orders.iter().filter(|it| it.replaced_by.is_none());
        let shown = Itinerary {
            id: "tour".into(),
            orders: current.cloned().collect(),
        };
        self.booking.shown.push(shown.clone());
        self.booking.at_the_end = Some(shown);
    }

    /// Includes the checks that all orders share.
    pub fn findings(&self) -> Vec<String> {
        let mut all = Evidence {
            per_buyer: 1,
            stored: self.orders.clone(),
            ..Evidence::default()
        };
        let own = ItineraryEvidence::new(&mut all, vec![self.booking.clone()]);
        [own.findings(), all.findings()].concat()
    }
}
