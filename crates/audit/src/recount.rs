//! The recount of one inventory.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use rushgate_domain::keyring::{Fingerprint, OrderId};
use rushgate_domain::order::{Order, Status};
use rushgate_domain::seats::Seat;
use rushgate_domain::trip::{Disposal, Span};
use rushgate_domain::values::{BuyerId, ItemName, PassengerId};
use rushgate_store::audit::StoredTotals;

use crate::sale::SaleRecount;
use crate::{Report, tickets};

pub(crate) struct Recount<'a> {
    totals: &'a StoredTotals,
    report: &'a mut Report,
    orders: i64,
    held: i64,
    sold: i64,
    withdrawn: i64,
    units: HashMap<BuyerId, i64>,
    /// On a run, the limit counts these and not units.
    parties: HashMap<BuyerId, HashSet<PassengerId>>,
    ids: HashSet<OrderId>,
    keys: HashSet<Fingerprint>,
    sale: Option<SaleRecount<'a>>,
    seats: Stretches<Seat>,
    passengers: Stretches<(Option<BuyerId>, PassengerId)>,
}

/// The stretches of a run that each seat, or each passenger, is booked for.
struct Stretches<K>(HashMap<K, Vec<(Span, OrderId)>>);

impl<K: Eq + Hash> Stretches<K> {
    /// Books a stretch, and returns an order that already has part of it.
    fn book(&mut self, key: K, Span(start, end): Span, order: OrderId) -> Option<OrderId> {
        let booked = self.0.entry(key).or_default();
        let clash = booked
            .iter()
            .find(|(other, _)| start.max(other.0) < end.min(other.1))
            .map(|it| it.1);
        booked.push((Span(start, end), order));
        clash
    }
}

impl<'a> Recount<'a> {
    pub fn new(
        totals: &'a StoredTotals,
        codes: Vec<(ItemName, i64, i64)>,
        report: &'a mut Report,
    ) -> Self {
        let (units, ids, keys) = Default::default();
        let seats = Stretches(HashMap::new());
        let passengers = Stretches(HashMap::new());
        Self {
            totals,
            report,
            orders: 0,
            held: 0,
            sold: 0,
            withdrawn: 0,
            units,
            parties: HashMap::new(),
            ids,
            keys,
            sale: totals
                .sale
                .as_ref()
                .map(|sale| SaleRecount::new(sale, totals.limits_since, codes)),
            seats,
            passengers,
        }
    }

    fn breach(&mut self, problem: String) {
        self.report
            .breach(format!("{}: {problem}", self.totals.name));
    }

    pub fn add(&mut self, order: Order) {
        let id = order.id;
        let quantity = i64::from(order.current.quantity.0);
        self.orders += 1;
        self.withdrawn += i64::from(order.current.withdrawn);
        if !self.ids.insert(id) {
            self.breach(format!("two orders have the id {id}"));
        }
        if order.key.is_some_and(|key| !self.keys.insert(key)) {
            self.breach(format!("order {id} repeats the idempotency key of another"));
        }
        if quantity == 0 {
            self.breach(format!("order {id} is empty"));
        }
        let is_live = match order.current.status {
            Status::Held => Some(&mut self.held),
            Status::Confirmed | Status::Redeemed => Some(&mut self.sold),
            Status::Expired | Status::Cancelled => None,
        };
        let is_live = is_live.map(|count| *count += quantity).is_some();
        if order.current.status == Status::Held && order.current.expires_at.is_none() {
            self.breach(format!("order {id} is held without a deadline"));
        }
        if is_live && self.totals.is_cancelled {
            self.breach(format!(
                "order {id} has outlived the cancellation of its sale"
            ));
        }
        let mut problems = tickets::check_history(&order);
        if let Some(sale) = &mut self.sale {
            sale.add(&order, &mut problems);
        }
        for problem in problems {
            self.breach(format!("order {id} {problem}"));
        }
        self.add_seats(&order, is_live);
        if is_live {
            let limit = self.totals.buyer_limit;
            if self.add_to_buyer(order) > limit {
                self.breach(format!(
                    "order {id} takes its buyer past the limit of {limit}"
                ));
            }
        }
    }

    /// Adds a live order, and returns how much of their limit its buyer then uses.
    fn add_to_buyer(&mut self, order: Order) -> i64 {
        if order.trip.is_none() {
            let units = self.units.entry(order.buyer).or_default();
            *units += i64::from(order.current.quantity.0);
            return *units;
        }
        let party = self.parties.entry(order.buyer).or_default();
        let travelling = order
            .current
            .tickets
            .into_iter()
            .filter(|ticket| ticket.cancelled.is_none());
        party.extend(travelling.map(|ticket| ticket.passenger));
        party.len() as i64
    }

    fn add_seats(&mut self, order: &Order, is_live: bool) {
        let (Some(trip), id) = (&order.trip, order.id) else {
            return;
        };
        let travelling = order
            .current
            .tickets
            .iter()
            .filter(|ticket| ticket.cancelled.is_none())
            .count();
        if travelling != order.current.quantity.0 as usize {
            self.breach(format!(
                "order {id} is for {} seats and has {travelling}",
                order.current.quantity.0
            ));
        }
        for ticket in &order.current.tickets {
            let travels = is_live && ticket.cancelled.is_none();
            let off_sale = ticket
                .cancelled
                .map_or(ticket.withdrawn, |how| how == Disposal::Withdrawn);
            if (travels || off_sale)
                && let Some(other) = self.seats.book(ticket.seat, trip.span, id)
            {
                self.breach(format!(
                    "{} is sold twice on one leg, to orders {other} and {id}",
                    ticket.seat
                ));
            }
            let scopes = [
                Some(Some(order.buyer.clone())),
                trip.vouched.then_some(None),
            ];
            for scope in scopes.into_iter().flatten().filter(|_| travels) {
                if let Some(other) =
                    self.passengers
                        .book((scope, ticket.passenger.clone()), trip.span, id)
                {
                    self.breach(format!(
                        "one passenger has overlapping tickets in orders {other} and {id}"
                    ));
                }
            }
        }
    }

    pub fn finish(mut self) {
        let totals = self.totals;
        let taken = self.held + self.sold + self.withdrawn;
        if let Some(stock) = totals.stock.filter(|stock| taken > *stock) {
            self.breach(format!(
                "oversold: its orders take {taken} of a stock of {stock}"
            ));
        }
        for problem in self
            .sale
            .take()
            .map(SaleRecount::finish)
            .unwrap_or_default()
        {
            self.breach(problem);
        }
        let counts = [
            ("orders", totals.orders, self.orders),
            ("held units", totals.held, self.held),
            ("sold units", totals.sold, self.sold),
            ("withdrawn units", totals.withdrawn, self.withdrawn),
        ];
        for (what, stored, found) in counts
            .into_iter()
            .filter(|(_, stored, found)| stored != found)
        {
            self.breach(format!(
                "it counts {stored} {what}, and the order rows make {found}"
            ));
        }
        self.report.inventories += 1;
        self.report.orders += self.orders as u64;
        self.report.held += self.held as u64;
        self.report.sold += self.sold as u64;
    }
}
