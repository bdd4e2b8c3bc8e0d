//! Erasing a buyer from an inventory that is finished.

use super::draft::DraftKind;
use super::{Draft, Erased};
use crate::change::Effect;
use crate::command::{Answer, Mentions};
use crate::keyring::{OrderId, Purpose};
use crate::order::Order;
use crate::{Code, Refusal};

impl Draft<'_> {
    /// Whether the inventory will never sell again, so that it no longer needs to know its buyers.
    pub fn is_finished(&self) -> bool {
        let ends = match &self.kind {
            DraftKind::Run { run, .. } if run.seating.cancelled => return true,
            DraftKind::Run { run, .. } => run.ends_at(),
            DraftKind::Sale(_) => self.terms().and_then(|terms| terms.closes_at),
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
            let hash = keyring.fingerprint(Purpose::Pseudonym, &[&order.id.0, &[number as u8]]);
            format!("erased-{}", hex::encode(hash.0))
        };
        let Some(first) = orders.first() else {
            return Ok(Answer::Done);
        };
        if orders.len() < self.totals(first.buyer_hash).orders as usize {
            return Err(Code::Conflict.because("the buyer has just made another order; ask again"));
        }
        let buyer = pseudonym(first, 0)
            .parse()
            .map_err(|why| Refusal::invalid("buyer", why))?;
        let buyer_hash = keyring.buyer(&buyer);
        self.erased.push(Erased {
            buyer: first.buyer_hash,
            pseudonym_hash: buyer_hash,
            mentions: mentions.clone(),
        });
        self.add_effect(Effect::Erased(buyer_hash));
        for order in &orders {
            let mut erased = Order {
                buyer: buyer.clone(),
                buyer_hash,
                key: None,
                metadata: None,
                ..Order::clone(order)
            };
            erased.trip.iter_mut().for_each(|trip| trip.request = None);
            for revision in erased.past.iter_mut().chain([&mut erased.current]) {
                for (number, ticket) in (1..).zip(&mut revision.tickets) {
                    let name = pseudonym(order, number).parse();
                    ticket.passenger = name.map_err(|why| Refusal::invalid("passenger", why))?;
                }
            }
            self.rewrite(erased);
        }
        Ok(Answer::Done)
    }
}
