//! The way of a purchase up to its queue. Most of a crowd is answered here, from memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rushgate_domain::admission::Pass;
use rushgate_domain::change::BatchId;
use rushgate_domain::command::{Answer, Command, Credential, Purchase, Wish};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::values::BuyerId;
use rushgate_domain::{Context, Refusal, Screening, screen};

use crate::Engine;
use crate::clock::{SECOND, Tick};
use crate::gate::Claim;
use crate::lane::{Outcome, outcome};
use crate::slot::Slot;

/// A request that finds no token tries once more after about one commit. By then the buyer's own
/// earlier request has its answer, or the last units have theirs, and there is more to say than
/// `slow_down`.
const SECOND_TRY: Duration = Duration::from_millis(15);

pub struct OrderRequest<'a> {
    pub buyer: BuyerId,
    pub wish: Wish,
    pub idempotency_key: Option<&'a [u8]>,
    /// Whether it came with a key, which needs no pass and vouches for the passengers' ids.
    pub from_shop: bool,
    pub pass: Option<&'a [u8]>,
}

impl Engine {
    /// Places an order. Returns it, and whether it is new rather than a repeat.
    pub async fn order(
        self: &Arc<Self>,
        name: &InventoryName,
        request: OrderRequest<'_>,
    ) -> Result<(Arc<Order>, bool), Refusal> {
        let arrived = self.clock.tick();
        let outcome = self
            .purchase(name, request, arrived)
            .await
            .and_then(Answer::into_order);
        let seconds = (self.clock.tick() - arrived) as f64 / SECOND as f64;
        self.metrics
            .count_order(name, outcome.as_ref().map(|(_, created)| *created), seconds);
        outcome
    }

    async fn purchase(
        self: &Arc<Self>,
        name: &InventoryName,
        request: OrderRequest<'_>,
        arrived: Tick,
    ) -> Outcome {
        if let Wish::Seats(trip) = &request.wish {
            trip.validate()?;
        }
        let (keyring, now) = (&self.keyring, self.clock.at(arrived));
        let buyer_print = keyring.buyer(&request.buyer);
        let mut charge = self.gate.count_request(buyer_print, now)?;
        let slot = self.current(name, arrived).await?;
        let purchase = Purchase {
            buyer: request.buyer,
            buyer_print,
            key: request
                .idempotency_key
                .map(|key| keyring.idempotency_key(buyer_print, key)),
            wish: request.wish,
            credential: match request.from_shop {
                true => Credential::Shop,
                false => Pass::check(request.pass, keyring, slot.id, buyer_print, now),
            },
        };
        let mut is_last_try = false;
        loop {
            let (terms, free, pool) = match self.screen(&slot, &purchase, arrived).await? {
                Screening::Admit { terms, free, pool } => (terms, free, pool),
                Screening::Repeat(serial) => {
                    // Boxed, or every purchase would carry a database call's state around.
                    let read = Box::pin(self.order_at(slot.id, serial));
                    return purchase.repeat(read.await?, keyring);
                }
            };
            self.check_database()?;
            let cooldown = terms
                .gate
                .cooldown_seconds
                .filter(|_| !is_last_try)
                .map_or(0, |it| it.0);
            let claim = Claim::new(
                keyring,
                slot.id,
                buyer_print,
                pool,
                free,
                cooldown,
                std::mem::take(&mut charge),
            );
            let (pending, reply) = self.lanes.accept(Command::Buy(purchase.clone()))?;
            self.apply_for_token(claim, slot.clone(), pending);
            match outcome(reply).await {
                Err(refusal) if !is_last_try && Claim::may_soon_succeed(&refusal) => {
                    Box::pin(tokio::time::sleep(SECOND_TRY)).await;
                    is_last_try = true;
                }
                outcome => return outcome,
            }
        }
    }

    /// Checks a purchase against memory. A refusal writes nothing, so no version check would catch a
    /// stale one, and a request with a key may have won on another node a moment ago. Such a request is
    /// refused only after a read that began after it arrived.
    async fn screen(
        &self,
        slot: &Arc<Slot>,
        purchase: &Purchase,
        arrived: Tick,
    ) -> Result<Screening, Refusal> {
        let check = || {
            let context = Context {
                now: self.now(),
                batch: BatchId::default(),
                keyring: &self.keyring,
            };
            screen(&self.view(slot), purchase, context)
        };
        let is_verified = slot.verified.load(Relaxed) > arrived;
        match check() {
            Err(_) if purchase.key.is_some() && !is_verified => {
                self.refresh(slot).await?;
                check()
            }
            screening => screening,
        }
    }
}
