//! The travellers. They book itineraries, repeat, pay in time or late, cancel, and race exchanges against
//! each other and against cancellations.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::notes::{Booking, Exchange, Trip};
use crate::api::{Answer, Api, race};
use crate::checker::Order;
use crate::crowd::{PER_BUYER, STOPS, Wave};

/// The rows and the `hold_seconds` of the trains that are on sale together. The first fills up while the
/// others still have seats, so that many itineraries fail on one trip alone.
const TRAINS: [(u64, u8); 3] = [(4, 2), (6, 1), (8, 2)];
/// Few enough that they meet their limit, and race with themselves.
const BUYERS: u32 = 60;

#[derive(Default)]
pub struct ItineraryCrowd {
    /// The crowd moves on to a new set of trains when the newest is full.
    newest_set: AtomicU64,
}

struct Client<'a> {
    crowd: &'a ItineraryCrowd,
    nodes: &'a [Api],
    random: StdRng,
    /// Holds that are to be paid around or after their deadline, each with its time and its set of trains.
    late_payments: VecDeque<(Instant, u64, Booking)>,
    finished: Vec<Booking>,
}

fn train(set: u64, number: usize) -> Wave {
    let (rows, hold_seconds) = TRAINS[number];
    Wave::train(format!("j{number}-{set}"), rows, hold_seconds)
}

fn trains_of(set: u64) -> impl Iterator<Item = Wave> {
    (0..TRAINS.len()).map(move |number| train(set, number))
}

impl ItineraryCrowd {
    pub fn client(&self, nodes: &[Api], stop: &AtomicBool, seed: u64) -> Vec<Booking> {
        let mut client = Client {
            crowd: self,
            nodes,
            random: StdRng::seed_from_u64(seed),
            late_payments: VecDeque::new(),
            finished: Vec::new(),
        };
        while !stop.load(Relaxed) {
            client.pay_late();
            client.travel();
            std::thread::sleep(Duration::from_millis(10));
        }
        let unpaid = client.late_payments.into_iter().map(|(.., it)| it);
        client.finished.into_iter().chain(unpaid).collect()
    }

    /// The trains that the crowd may have used.
    pub fn trains(&self) -> impl Iterator<Item = Wave> {
        (0..=self.newest_set.load(Relaxed)).flat_map(trains_of)
    }
}

impl Client<'_> {
    fn node(&mut self) -> Api {
        let node = &self.nodes[self.random.random_range(0..self.nodes.len())];
        node.clone().timeout(Duration::from_secs(1))
    }

    /// Repeats a request on any node while its answer is a passing one. Now and then it repeats one that
    /// has its answer, as if that had been lost.
    fn retry(&mut self, mut request: impl FnMut(&Api) -> Answer) -> Vec<Answer> {
        let mut answers = Vec::new();
        for _ in 0..4 {
            let answer = request(&self.node());
            let is_passing = answer.is_passing();
            answers.push(answer);
            if is_passing {
                std::thread::sleep(Duration::from_millis(20));
            } else if self.random.random_bool(0.85) {
                break;
            }
        }
        answers
    }

    fn trip(&mut self, set: u64) -> Trip {
        let from = self.random.random_range(0..STOPS - 1);
        let to = STOPS.min(from + self.random.random_range(2..4)) - 1;
        Trip {
            train: train(set, self.random.random_range(0..TRAINS.len())).name,
            from: from.to_string(),
            to: to.to_string(),
        }
    }

    /// The trains come in any order, and may come twice. Most parties do not overlap with themselves.
    fn booking(&mut self, set: u64) -> Booking {
        let mut trips = Vec::<Trip>::new();
        let count = [2, 2, 2, 3, 4][self.random.random_range(0..5)];
        while trips.len() < count {
            let new = self.trip(set);
            let overlaps =
                |it: &Trip| it.train == new.train && it.from < new.to && new.from < it.to;
            if !trips.iter().any(overlaps) || self.random.random_bool(0.1) {
                trips.push(new);
            }
        }
        let buyer = format!("traveller-{}", self.random.random_range(0..BUYERS));
        let first = self.random.random_range(0..=PER_BUYER);
        let party = first..=first + u64::from(self.random.random_bool(0.3));
        Booking {
            key: format!("{:x}", self.random.random::<u64>()),
            passengers: party.map(|number| format!("{buyer}-{number}")).collect(),
            buyer,
            trips,
            ..Booking::default()
        }
    }

    fn travel(&mut self) {
        let set = self.crowd.newest_set.load(Relaxed);
        let mut booking = self.booking(set);
        let answers = if self.random.random_bool(0.15) {
            let nodes = [self.node(), self.node()];
            race(2, |racer| booking.send(&nodes[racer]))
        } else {
            self.retry(|node| booking.send(node))
        };
        answers.iter().for_each(|it| booking.note_booking(it));
        match answers[0].outcome() {
            "not_found" => trains_of(set).for_each(|it| drop(it.define(&self.node().admin()))),
            "sold_out" | "all_held" if self.random.random_bool(0.02) => {
                self.crowd.newest_set.fetch_max(set + 1, Relaxed);
            }
            _ => {}
        }
        if !booking.shown.is_empty() {
            match self.random.random_range(0..10) {
                0 => {}
                1 => self.cancel(&mut booking),
                2 | 3 => {
                    let wait = Duration::from_millis(self.random.random_range(900..3500));
                    return self
                        .late_payments
                        .push_back((Instant::now() + wait, set, booking));
                }
                _ => self.pay(&mut booking, set),
            }
        }
        self.finished.push(booking);
    }

    fn pay_late(&mut self) {
        let now = Instant::now();
        let position = self.late_payments.iter().position(|(due, ..)| *due <= now);
        if let Some((_, set, mut booking)) = position.and_then(|it| self.late_payments.remove(it)) {
            booking.note(&self.node().shop().get(&path(&booking, "")));
            self.pay(&mut booking, set);
            self.finished.push(booking);
        }
    }

    fn pay(&mut self, booking: &mut Booking, set: u64) {
        let (path, body) = (path(booking, "/confirm"), json!({"reference": booking.key}));
        let answers = self.retry(|node| node.shop().post(&path, body.clone()));
        answers.iter().for_each(|it| booking.note_payment(it));
        if !booking.was_told_paid {
            return;
        }
        let orders = &booking.shown[0].orders;
        let mut order = orders[self.random.random_range(0..orders.len())].clone();
        while self.random.random_bool(0.55) {
            order = self.exchange(booking, &order, set).unwrap_or(order);
        }
        if self.random.random_bool(0.3) {
            self.cancel(booking);
        }
    }

    fn cancel(&mut self, booking: &mut Booking) {
        let answers = self.retry(|node| send_cancellation(booking, node));
        answers.iter().for_each(|it| booking.note_cancellation(it));
    }

    /// Half of the exchanges stay on their run.
    fn new_exchange(&mut self, order: &Order, set: u64) -> Exchange {
        let mut trip = self.trip(set);
        if self.random.random_bool(0.25) {
            trip.train = order.inventory.clone();
        }
        Exchange::new(&order.id, trip)
    }

    /// Returns the new order, if an answer showed one.
    fn exchange(&mut self, booking: &mut Booking, order: &Order, set: u64) -> Option<Order> {
        let exchange = self.new_exchange(order, set);
        let nodes = [self.node(), self.node()];
        let attempts = match self.random.random_range(0..10) {
            0 => {
                let answers = race(2, |racer| exchange.send(&nodes[racer]));
                vec![(exchange, answers)]
            }
            1 | 2 => {
                let rivals = [exchange, self.new_exchange(order, set)];
                let answers = race(2, |racer| vec![rivals[racer].send(&nodes[racer])]);
                rivals.into_iter().zip(answers).collect()
            }
            3 => {
                let mut answers = race(2, |racer| match racer {
                    0 => send_cancellation(booking, &nodes[0]),
                    _ => exchange.send(&nodes[1]),
                });
                booking.note_cancellation(&answers.remove(0));
                vec![(exchange, answers)]
            }
            _ => {
                let answers = self.retry(|node| exchange.send(node));
                vec![(exchange, answers)]
            }
        };
        let mut new_order = None;
        for (mut exchange, answers) in attempts {
            for answer in answers {
                exchange.note(&answer);
                booking.screen(&answer);
                if matches!(answer.status, 200 | 201) {
                    new_order = serde_json::from_value(answer.body).ok();
                }
            }
            booking.exchanges.push(exchange);
        }
        new_order
    }
}

fn path(booking: &Booking, action: &str) -> String {
    format!("/v1/itineraries/{}{action}", booking.shown[0].id)
}

fn send_cancellation(booking: &Booking, node: &Api) -> Answer {
    node.shop().post(&path(booking, "/cancel"), json!({}))
}
