//! The waiting room. Nothing runs in the background: the queue moves when those in it ask.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rushgate_domain::admission::{Conditions, FIRST_LATE_LOT, Frontier, Pass, lot};
use rushgate_domain::keyring::{Fingerprint, InventoryId};
use rushgate_domain::name::InventoryName;
use rushgate_domain::terms::State;
use rushgate_domain::values::BuyerId;
use rushgate_domain::{Code, Moment, Refusal};

use super::{Gate, proof};
use crate::Engine;
use crate::clock::MILLISECOND;

pub(super) const ROOM_SIZE: u64 = 5_000_000;
/// A room is kept this long after its opening or its last arrival, whichever is later.
const KEEP_SECONDS: u32 = 86_400;

/// How to place a buyer who has no place yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub lot: u64,
    /// A late buyer's lot is `lot` plus the number of places so far.
    pub is_late: bool,
    pub keep_until: Moment,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Standing {
    /// How many are before the buyer, if they have a place.
    pub rank: Option<u64>,
    pub size: u64,
    pub frontier: Vec<u8>,
}

pub struct Place {
    /// From 1. Before the opening it is the worst that the shuffle can give: the size of the room.
    pub position: u64,
    /// How many are still to be admitted first.
    pub ahead: u64,
    pub estimate_seconds: u64,
    pub state: PlaceState,
}

pub enum PlaceState {
    BeforeOpening,
    Waiting,
    Admitted(Pass),
}

impl Gate {
    pub(super) async fn look_up(
        &self,
        (inventory, buyer): (InventoryId, Fingerprint),
        entry: Option<Entry>,
        ranked: bool,
        now: Moment,
    ) -> Result<Standing, Refusal> {
        if let Some(redis) = self.shared() {
            match redis.look_up(inventory, buyer, entry, now).await {
                Ok(standing) => return Ok(standing),
                Err(error) => self.breaker.trip(&error),
            }
        }
        // A room in memory starts empty and goes to the quickest, so one slow reply must not open it.
        if self.breaker.has_just_tripped() {
            return Err(
                Code::SlowDown.because("the waiting room is not answering; your place is kept")
            );
        }
        Ok(self.rooms.lock().look_up(inventory, buyer, entry, ranked))
    }

    pub(super) async fn swap_frontier(
        &self,
        inventory: InventoryId,
        old: &[u8],
        new: Vec<u8>,
    ) -> bool {
        let Some(redis) = self.shared() else {
            return self.rooms.lock().swap_frontier(inventory, old, new);
        };
        redis
            .swap_frontier(inventory, old, &new)
            .await
            .map_err(|error| self.breaker.trip(&error))
            == Ok(true)
    }

    /// How many have a place in a room, and how many of them have been admitted.
    pub async fn room_size(&self, inventory: InventoryId, now: Moment) -> (u64, u64) {
        let standing = self
            .look_up((inventory, Fingerprint([0; 12])), None, false, now)
            .await
            .unwrap_or_default();
        (standing.size, Frontier::decode(&standing.frontier).admitted)
    }
}

impl Engine {
    /// Gives a buyer a place, or tells them how theirs stands. `proof` is an ALTCHA payload.
    pub async fn queue(
        self: &Arc<Self>,
        name: &InventoryName,
        buyer: &BuyerId,
        proof: Option<&str>,
    ) -> Result<Place, Refusal> {
        let (keyring, arrived) = (&self.keyring, self.clock.tick());
        let (buyer, now) = (keyring.buyer(buyer), self.clock.at(arrived));
        self.gate.count_request(buyer, now)?;
        let slot = self.current(name, arrived).await?;
        let (outlook, orders) = {
            let inventory = self.view(&slot);
            (inventory.outlook(), inventory.counts.orders.into())
        };
        let (terms, supply) = outlook.ok_or_else(|| name.not_found())?;
        let state = State::of(&terms, supply, now);
        if matches!(state, State::Closed | State::SoldOut) {
            terms.check_open(now).and_then(|()| supply.check(1))?;
        }
        let admitted = |position| {
            let state = PlaceState::Admitted(Pass::issue(keyring, slot.id, buyer, now));
            Place {
                position,
                ahead: 0,
                estimate_seconds: 0,
                state,
            }
        };
        let Some(rate) = terms.gate.room() else {
            return Ok(admitted(0));
        };

        let (opens, is_late) = (
            terms.opens_at.unwrap_or(now).max(now),
            state != State::NotOpen,
        );
        let lot = if is_late {
            FIRST_LATE_LOT
        } else {
            lot(keyring, slot.id, buyer)
        };
        let entry = Entry {
            lot,
            is_late,
            keep_until: opens.plus_seconds(KEEP_SECONDS),
        };
        let may_join = match terms.gate.proof_of_work {
            true => proof::check(keyring, slot.id, buyer, proof, now),
            false => Ok(()),
        };
        let standing = self
            .gate
            .look_up(
                (slot.id, buyer),
                may_join.is_ok().then_some(entry),
                is_late,
                now,
            )
            .await?;
        let Some(rank) = standing.rank else {
            return Err(may_join
                .err()
                .unwrap_or_else(|| Code::Overloaded.because("the waiting room is full")));
        };
        let waiting = |position: u64, ahead: u64, state| {
            let until_opening = ((opens.millis() - now.millis()) as u64).div_ceil(1000);
            Place {
                position,
                ahead,
                estimate_seconds: until_opening + (ahead + 1).div_ceil(rate.0.into()),
                state,
            }
        };
        if !is_late {
            // A buyer who could see their lot early could try account after account for a good one.
            return Ok(waiting(
                standing.size,
                standing.size - 1,
                PlaceState::BeforeOpening,
            ));
        }

        let mut frontier = Frontier::decode(&standing.frontier);
        let free = if state == State::Open { supply.free } else { 0 };
        let next = frontier.advance(Conditions {
            now,
            rate,
            size: standing.size,
            free,
            orders,
        });
        let is_their_turn = (frontier.admitted..next.admitted).contains(&rank);
        if next != frontier
            && (is_their_turn || arrived - slot.room_advanced.load(Relaxed) > 50 * MILLISECOND)
        {
            slot.room_advanced.store(arrived, Relaxed);
            if self
                .gate
                .swap_frontier(slot.id, &standing.frontier, next.encode())
                .await
            {
                frontier = next;
            }
        }
        Ok(match rank.checked_sub(frontier.admitted) {
            Some(ahead) => waiting(rank + 1, ahead, PlaceState::Waiting),
            None => admitted(rank + 1),
        })
    }

    /// A proof-of-work challenge that is good for one buyer and one inventory.
    pub async fn challenge(
        &self,
        name: &InventoryName,
        buyer: &BuyerId,
    ) -> Result<altcha::Challenge, Refusal> {
        let (buyer, arrived) = (self.keyring.buyer(buyer), self.clock.tick());
        self.gate.count_request(buyer, self.clock.at(arrived))?;
        let slot = self.current(name, arrived).await?;
        proof::challenge(&self.keyring, slot.id, buyer, self.now())
    }
}
