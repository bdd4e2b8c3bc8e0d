//! Making and withdrawing entries.

use rushgate_domain::command::{Answer, Command, Purchase};
use rushgate_domain::name::InventoryName;
use rushgate_domain::queue::{Entry, EntryState, MemberStatus};
use rushgate_domain::values::BuyerId;
use rushgate_domain::{Refusal, screen_entry};

use super::OrderRequest;
use crate::admission::proof;
use crate::cache::CacheEntry;
use crate::engine::Engine;

impl<D> Engine<D> {
    /// Makes an entry. Returns it, and whether it is new rather than a repeat. `proof` is an ALTCHA payload.
    pub async fn enter(
        &self,
        name: &InventoryName,
        request: OrderRequest<'_>,
        proof: Option<&str>,
    ) -> Result<(EntryState, bool), Refusal> {
        request.items.validate()?;
        let arrived = self.clock.tick();
        let now = self.clock.at(arrived);
        let buyer = self.keyring.buyer(&request.buyer);
        self.rates.count(buyer, now)?;
        let cached = self.refresher.current(name, &self.keyring, arrived).await?;
        let purchase = request.into_purchase(buyer, cached.id, &self.keyring, now);
        if purchase.access_code.is_some() {
            Box::pin(self.limit_guessing(&cached, buyer, purchase.applicant())).await?;
        }
        let was_verified = cached.was_verified_after(arrived);
        let mut screening = self.screen_entry(&cached, &purchase, proof);
        if screening.is_err() && !was_verified {
            // It may be the repeat of an entry that another node has just made.
            self.refresher.refresh(&cached).await?;
            screening = self.screen_entry(&cached, &purchase, proof);
        }
        screening?;
        self.check_writable()?;
        let Answer::Entry { entry, created } = self
            .queues
            .submit(&cached, Command::Enter(purchase))
            .await?
        else {
            unreachable!("an entry is answered with an entry");
        };
        Ok((self.state_of(&cached, &entry), created))
    }

    pub async fn withdraw(&self, name: &InventoryName, buyer: &BuyerId) -> Result<(), Refusal> {
        self.count_request(buyer)?;
        self.manage(name, Command::Withdraw(self.keyring.buyer(buyer)))
            .await
            .map(drop)
    }

    fn screen_entry(
        &self,
        cached: &CacheEntry,
        purchase: &Purchase,
        proof: Option<&str>,
    ) -> Result<(), Refusal> {
        let context = self.screening_context();
        let inventory = self.cache.view(cached);
        screen_entry(&inventory, purchase, context)?;
        // One proof is all that a buyer owes an inventory, and a pass shows that they have given it.
        let needs_proof = inventory
            .terms(context.now)
            .is_some_and(|terms| terms.gate.proof_of_work)
            && !purchase.has_key
            && purchase.pass.is_err()
            && inventory
                .queues
                .list
                .queue
                .latest(purchase.buyer_hash)
                .is_none();
        drop(inventory);
        if needs_proof {
            proof::check(
                &self.keyring,
                cached.id,
                purchase.buyer_hash,
                proof,
                context.now,
            )?;
        }
        Ok(())
    }

    /// How an entry stands. A row knows its order, and only memory its position and whether it is closed.
    pub(super) fn state_of(&self, cached: &CacheEntry, entry: &Entry) -> EntryState {
        let mut state = EntryState {
            id: entry.id,
            status: entry.status,
            position: None,
            order: entry.order,
        };
        if entry.status != MemberStatus::Waiting {
            return state;
        }
        let inventory = self.cache.view(cached);
        match inventory.entry_state(entry.arrival, &self.keyring, self.now()) {
            // It has been served since its row was read, when it was at the head of the list.
            Some(later) if later.status == MemberStatus::Served => state.position = Some(1),
            Some(later) => {
                state = EntryState {
                    id: entry.id,
                    ..later
                }
            }
            None => state.status = MemberStatus::Closed,
        }
        state
    }
}
