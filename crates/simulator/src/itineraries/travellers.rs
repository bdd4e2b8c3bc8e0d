//! What travellers do: they book, repeat, extend, pay in time or late, exchange and cancel.

use std::sync::Arc;

use rand::RngExt;
use rushgate_domain::Code;
use rushgate_domain::command::{Amendment, Cancellation};
use rushgate_domain::order::Order;
use tokio::time::Instant;

use super::Stretch;
use super::booking::{Booking, Orders};
use crate::clients::{Client, Purchase};
use crate::scenario::{self, PER_BUYER};

const CANCEL: Amendment = Amendment::Cancel(Cancellation::WHOLE);

impl Client {
    /// The runs come in any order, and may come twice. Most parties do not overlap with themselves.
    fn random_booking(&self, buyer: &str, key: Option<u64>) -> Booking {
        let mut world = self.world.lock();
        let count = world.pick(&[1, 2, 2, 2, 3, 4]);
        let mut trips = Vec::<Stretch>::new();
        while trips.len() < count {
            let new = Stretch::random(&mut world);
            if !trips.iter().any(|it| it.overlaps(new)) || world.chance(0.1) {
                trips.push(new);
            }
        }
        Booking {
            buyer: buyer.into(),
            key,
            party: world.pick(&[1, 1, PER_BUYER]),
            trips,
        }
    }

    pub(super) async fn travel(self, name: String, until: Instant) {
        let mut number = 0;
        while Instant::now() < until {
            number += 1;
            let buyer = format!("{name}-{number}");
            let began = Instant::now();
            let choice = self.world.lock().random.random_range(0..10);
            if choice == 0 {
                self.exchange_single_order(buyer, began).await;
            } else if let Ok(orders) = self.book_somehow(&buyer, began).await {
                self.use_itinerary(&orders, began).await;
            }
            self.pause(30..1000).await;
        }
    }

    async fn book_somehow(&self, buyer: &str, began: Instant) -> Result<Orders, Code> {
        let choice = self.world.lock().random.random_range(0..8);
        let booking = self.random_booking(buyer, (choice > 2).then_some(1));
        let rival = match choice {
            0..3 => return self.book(self.any_node(), &booking).await,
            3 => booking.clone(),
            // Another party races for the buyer's limit, and takes the runs in the opposite order.
            4 => Booking {
                key: Some(2),
                trips: booking.trips.iter().rev().copied().collect(),
                ..booking.clone()
            },
            _ => {
                let orders = self.with_repeats(|node| self.book(node, &booking)).await?;
                if choice == 5 {
                    let asked = Instant::now();
                    let repeated = self.book(self.any_node(), &booking).await;
                    self.check_repeat(&orders[0], repeated.map(|it| it[0].clone()), began, asked);
                }
                return Ok(orders);
            }
        };
        let (one, other) = tokio::join!(
            self.book(self.any_node(), &booking),
            self.book(self.any_node(), &rival)
        );
        one.or(other)
    }

    async fn amend_all(&self, orders: &[Arc<Order>], amendment: Amendment) -> Result<Orders, Code> {
        self.with_repeats(|node| self.amend_itinerary(node, orders, amendment.clone()))
            .await
    }

    async fn use_itinerary(&self, orders: &[Arc<Order>], began: Instant) {
        let choice = self.world.lock().random.random_range(0..12);
        let before_paying = match choice {
            0 => return,
            1 => Some(Amendment::GiveUp(orders[0].buyer.clone())),
            2 => Some(Amendment::Extend(
                orders[0].current.hold().map(|it| it.plus_seconds(1)),
            )),
            _ => None,
        };
        if let Some(amendment) = before_paying {
            self.amend_all(orders, amendment).await.ok();
        }
        if choice == 3 {
            // The engine must refuse this. If it does not, the audit finds the orders apart.
            self.amend(self.any_node(), &orders[0], Amendment::Confirm(None))
                .await
                .ok();
        }
        self.pause(if choice < 6 { 2000..5000 } else { 1..1000 })
            .await;
        if self
            .amend_all(orders, Amendment::Confirm(None))
            .await
            .is_err()
        {
            return;
        }
        let position = self.world.lock().random.random_range(0..orders.len());
        let mut order = orders[position].clone();
        while self.world.lock().chance(0.5) {
            order = self.exchange_somehow(&order, began).await.unwrap_or(order);
        }
        let choice = self.world.lock().random.random_range(0..4);
        match choice {
            0 => {}
            1 => {
                let wanted = Stretch::random(&mut self.world.lock());
                let (cancelled, exchanged) = tokio::join!(
                    self.amend_all(orders, CANCEL),
                    self.exchange(self.any_node(), &order, wanted)
                );
                if let (Ok(_), Ok(new)) = (cancelled, exchanged) {
                    self.check_has_ended(&new, began);
                }
            }
            _ => {
                if self.amend_all(orders, CANCEL).await.is_ok() {
                    self.check_has_ended(&order, began);
                }
            }
        }
    }

    fn check_has_ended(&self, order: &Order, began: Instant) {
        let mut world = self.world.lock();
        let stored = world.server.durable().order(order.inventory, order.serial);
        if stored.is_some_and(|it| it.current.status.is_live())
            && !world.history.lost_data_since(began)
        {
            world.report(format!(
                "all or none: an order of {} outlived its itinerary",
                order.buyer
            ));
        }
    }

    /// An order that belongs to no itinerary.
    async fn exchange_single_order(&self, buyer: String, began: Instant) {
        let Stretch { run, from, to } = Stretch::random(&mut self.world.lock());
        let purchase = Purchase {
            inventory: scenario::run(run),
            buyer,
            key: None,
            quantity: 1,
            stops: (from, to),
        };
        if let Ok(order) = self.buy(self.any_node(), &purchase).await
            && self
                .amend_with_repeats(&order, Amendment::Confirm(None))
                .await
                .is_ok()
        {
            let order = self.exchange_somehow(&order, began).await.unwrap_or(order);
            self.amend_with_repeats(&order, CANCEL).await.ok();
        }
    }
}
