//! Buying. The checks run in the documented order: validity, repeat, window, pause, pass, the
//! buyer's limit, stock.

use super::Draft;
use crate::command::{Answer, Credential, Purchase, RequestedItems};
use crate::keyring::{Fingerprint, Serial};
use crate::order::{Order, OrderRevision, Status};
use crate::terms::Terms;
use crate::values::Quantity;
use crate::{Code, Refusal};

/// What the checks make of a purchase that they do not refuse.
#[derive(Clone, Copy, Debug)]
pub enum Screening {
    /// Its idempotency key has already made this order.
    Repeat(Serial),
    Admit {
        terms: Terms,
        /// How many units are free for requests like this one.
        free: u64,
        /// Tells apart the requests that want different stock: a run's classes and journeys.
        pool: u32,
    },
}

impl Draft<'_> {
    pub fn screen(&mut self, purchase: &Purchase) -> Result<Screening, Refusal> {
        // A repeat was valid when it was made, and the timetable may have moved on since.
        if let Some(serial) = purchase.key.and_then(|key| self.order_with_key(key)) {
            return Ok(Screening::Repeat(serial));
        }
        match &purchase.items {
            RequestedItems::Units(quantity) => self.screen_units(purchase, *quantity),
            RequestedItems::Seats(request) => self.screen_seats(purchase, request),
        }
    }

    pub fn check_eligible(&self, purchase: &Purchase, terms: &Terms) -> Result<(), Refusal> {
        terms.check_open(self.context.now)?;
        // A run that is over can be given later times, but it no longer knows all its buyers.
        if self.pseudonym_hashes().next().is_some() {
            return Err(Code::Closed.because("sales are over"));
        }
        if let (Some(_), Credential::None(why)) = (terms.gate.room(), purchase.credential) {
            return Err(Code::PassRequired.because(why));
        }
        let lapses = self.totals(purchase.buyer_hash).lapses;
        if lapses >= terms.holds.max_lapses.0 {
            let detail =
                format!("this buyer has let {lapses} holds go unpaid, which ends their turn");
            return Err(Code::LimitReached.because(detail));
        }
        self.check_limit(purchase.buyer_hash, purchase.items.quantity(), terms)
    }

    pub fn check_limit(
        &self,
        buyer: Fingerprint,
        wanted: Quantity,
        terms: &Terms,
    ) -> Result<(), Refusal> {
        let has = self.totals(buyer).units;
        let limit = terms.per_buyer.0;
        if u64::from(has) + u64::from(wanted.0) > u64::from(limit) {
            let wanted = wanted.0;
            let detail =
                format!("the limit is {limit} a buyer; this one has {has} and asks for {wanted}");
            return Err(Code::LimitReached.because(detail));
        }
        Ok(())
    }

    pub fn buy(&mut self, purchase: &Purchase) -> Result<Answer, Refusal> {
        let keyring = self.context.keyring;
        let now = self.context.now;
        let terms = match self.screen(purchase)? {
            Screening::Admit { terms, .. } => terms,
            Screening::Repeat(serial) => {
                return purchase
                    .repeat(self.order(serial).map(|order| Order::clone(order)), keyring);
            }
        };
        let serial = Serial(self.counts.orders + 1);
        let hold = terms.holds.hold_seconds.0;
        let mut order = Order {
            id: keyring.seal(self.base.id, serial, self.context.batch.0 as u32),
            name: self.base.name.clone(),
            inventory: self.base.id,
            serial,
            buyer: purchase.buyer.clone(),
            buyer_hash: purchase.buyer_hash,
            nth: self.totals(purchase.buyer_hash).orders + 1,
            key: purchase.key,
            price: self.sale().and_then(|sale| sale.price),
            currency: self.sale().and_then(|sale| sale.currency),
            rehearsal: terms.rehearsal,
            trip: None,
            current: OrderRevision {
                at: now,
                status: if hold > 0 {
                    Status::Held
                } else {
                    Status::Confirmed
                },
                quantity: purchase.items.quantity(),
                withdrawn: 0,
                cause: None,
                expires_at: (hold > 0).then(|| now.plus_seconds(hold)),
                reference: None,
                redemption: None,
                tickets: Vec::new(),
            },
            past: Vec::new(),
        };
        if let RequestedItems::Seats(request) = &purchase.items {
            self.issue_tickets(&mut order, purchase, request)?;
        }
        Ok(Answer::Order {
            order: self.record(order),
            created: true,
        })
    }
}
