//! The operator's commands.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Draft, Erased};
use crate::change::Effect;
use crate::command::{Answer, Cancellation, Mentions};
use crate::json::{self, Object};
use crate::keyring::{OrderId, Purpose};
use crate::order::{Cause, Order, Status};
use crate::sale::Sale;
use crate::seats::Seat;
use crate::{Code, Refusal};

impl Draft<'_> {
    pub fn define(&mut self, sale: &Sale) -> Result<Answer, Refusal> {
        sale.validate()?;
        let Some(existing) = &self.sale else {
            return Ok(self.put(sale.clone(), true));
        };
        if let Some(field) = json::difference(&existing.spelt_out(), &sale.spelt_out()) {
            let detail =
                format!("the sale exists with a different `{field}`; change it with PATCH");
            return Err(Code::Conflict.because(detail));
        }
        Ok(Answer::Sale {
            sale: Arc::clone(existing),
            counts: self.counts,
            created: false,
        })
    }

    pub fn edit(&mut self, patch: &Object) -> Result<Answer, Refusal> {
        let existing = self
            .sale
            .as_ref()
            .ok_or_else(|| self.base.name.not_found())?;
        let sale: Sale = json::patched::<Sale>(existing, patch)?;
        sale.validate()?;
        let (stock, taken) = (sale.stock.0, self.counts.taken());
        if stock < taken {
            let detail =
                format!("stock: {stock} is below the {taken} units sold, held or withdrawn");
            return Err(Code::Conflict.because(detail));
        }
        if self.stand_ins().next().is_some()
            && sale.closes_at.is_none_or(|end| end > self.context.now)
        {
            return Err(Code::Conflict
                .because("closes_at: a buyer has been erased, so the sale cannot open again"));
        }
        Ok(self.put(sale, false))
    }

    fn put(&mut self, sale: Sale, created: bool) -> Answer {
        let sale = Arc::new(sale);
        if self.sale.as_deref() != Some(&sale) {
            let stored = serde_json::Value::from(json::to_object(&sale));
            self.affect(Effect::Defined(stored.to_string()));
            self.sale = Some(Cow::Owned(sale.clone()));
        }
        Answer::Sale {
            sale,
            counts: self.counts,
            created,
        }
    }

    /// Takes a seat off sale or puts it back. Tickets for it stay good, and are the answer.
    pub fn block(&mut self, seat: Seat, blocked: bool) -> Result<Answer, Refusal> {
        let (schedule, seating) = self.run()?;
        if schedule.train.layout.index_of(seat).is_none() {
            return Err(Code::NotFound.because(format!("this train has no {seat}")));
        }
        if seating.blocked.contains(&seat) != blocked {
            self.affect(Effect::Blocked(seat, blocked));
        }
        Ok(self.orders_where(|order| {
            let mut kept = order
                .stage
                .tickets
                .iter()
                .filter(|ticket| ticket.cancelled.is_none());
            order.stage.status.is_live() && kept.any(|ticket| ticket.seat == seat)
        }))
    }

    /// Closes a run and cancels its orders. Repeating it lists the same orders again.
    pub fn cancel_run(&mut self) -> Result<Answer, Refusal> {
        if !self.run()?.1.cancelled {
            self.affect(Effect::RunCancelled);
        }
        for serial in self.serials() {
            let open = |order: &&Arc<Order>| order.stage.status != Status::Redeemed;
            if let Some(order) = self.order(serial).filter(open).cloned() {
                self.cancel(order, &Cancellation::WHOLE, Some(Cause::RunCancelled))?;
            }
        }
        Ok(self.orders_where(|order| {
            order.stage.status == Status::Redeemed
                || order
                    .stages()
                    .any(|stage| stage.cause == Some(Cause::RunCancelled))
        }))
    }

    fn orders_where(&self, wanted: impl Fn(&Order) -> bool) -> Answer {
        let orders = self
            .serials()
            .into_iter()
            .filter_map(|serial| self.order(serial));
        Answer::Orders(orders.filter(|order| wanted(order)).cloned().collect())
    }

    /// Whether the inventory will never sell again, so that it no longer needs to know its buyers.
    fn is_finished(&self) -> bool {
        let ends = match &self.base.run {
            Some(run) if run.seating.cancelled => return true,
            Some(run) => run.ends_at(),
            None => self.sale.as_ref().and_then(|sale| sale.closes_at),
        };
        self.counts.held == 0 && ends.is_some_and(|ends| ends <= self.context.now)
    }

    pub fn erase(&mut self, ids: &[OrderId], mentions: &Mentions) -> Result<Answer, Refusal> {
        if !self.is_finished() {
            return Err(Code::Conflict.because("it has not closed, or still has holds"));
        }
        let orders = ids
            .iter()
            .map(|id| self.find(*id))
            .collect::<Result<Vec<_>, _>>()?;
        // Pseudonyms come from an order's id, not from the id that they replace, so no guess at
        // that id can be checked against them.
        let keyring = self.context.keyring;
        let pseudonym = |order: &Order, number: usize| {
            let print = keyring.fingerprint(Purpose::Pseudonym, &[&order.id.0, &[number as u8]]);
            format!("erased-{}", hex::encode(print.0))
        };
        let Some(first) = orders.first() else {
            return Ok(Answer::Done);
        };
        if orders.len() < self.standing(first.buyer_print).orders as usize {
            return Err(Code::Conflict.because("the buyer has just made another order; ask again"));
        }
        let buyer = pseudonym(first, 0)
            .parse()
            .map_err(|why| Refusal::invalid("buyer", why))?;
        let buyer_print = keyring.buyer(&buyer);
        self.erased.push(Erased {
            buyer: first.buyer_print,
            stand_in: buyer_print,
            mentions: mentions.clone(),
        });
        self.affect(Effect::Erased(buyer_print));
        for order in &orders {
            let mut erased = Order {
                buyer: buyer.clone(),
                buyer_print,
                key: None,
                ..Order::clone(order)
            };
            erased.trip.iter_mut().for_each(|trip| trip.request = None);
            for stage in erased.past.iter_mut().chain([&mut erased.stage]) {
                for (number, ticket) in (1..).zip(&mut stage.tickets) {
                    let name = pseudonym(order, number).parse();
                    ticket.passenger = name.map_err(|why| Refusal::invalid("passenger", why))?;
                }
            }
            self.rewrite(erased);
        }
        Ok(Answer::Done)
    }
}
