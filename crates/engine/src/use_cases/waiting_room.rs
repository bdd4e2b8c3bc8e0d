//! The waiting room. Nothing runs in the background: the queue moves when those in it ask.

use rushgate_domain::admission::{Conditions, FIRST_LATE_LOT, Frontier, Pass, lot, room_id};
use rushgate_domain::keyring::Fingerprint;
use rushgate_domain::name::InventoryName;
use rushgate_domain::sale::{Applicant, Claims, Opening};
use rushgate_domain::terms::State;
use rushgate_domain::values::BuyerId;
use rushgate_domain::{Code, Refusal};

use crate::admission::{NewPlace, proof};
use crate::engine::Engine;

/// A room is kept this long after its opening or its last arrival, whichever is later.
const KEEP_SECONDS: u32 = 86_400;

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

impl Engine {
    /// Gives a buyer a place, or tells them how theirs stands. `proof` is an ALTCHA payload.
    pub async fn queue(
        &self,
        name: &InventoryName,
        buyer: &BuyerId,
        applicant: Applicant<'_>,
        proof: Option<&str>,
    ) -> Result<Place, Refusal> {
        let keyring = &self.keyring;
        let arrived = self.clock.tick();
        let buyer = keyring.buyer(buyer);
        let now = self.clock.at(arrived);
        self.rates.count(buyer, now)?;
        let entry = self.refresher.current(name, &self.keyring, arrived).await?;
        self.limit_guessing(&entry, buyer, applicant).await?;
        let (opening, orders) = {
            let inventory = self.cache.view(&entry);
            (
                inventory.opening_for(applicant, now),
                inventory.counts.orders.into(),
            )
        };
        let Opening {
            phase,
            terms,
            supply,
        } = opening?;
        let room_id = room_id(keyring, entry.id, phase.as_ref());
        let state = State::of(&terms, supply, now);
        if matches!(state, State::Closed | State::SoldOut) {
            terms.check_open(now).and_then(|()| supply.check(1))?;
        }
        let admitted = |position| {
            let state =
                PlaceState::Admitted(Pass::issue(keyring, entry.id, buyer, now, terms.closes_at));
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

        let opens = terms.opens_at.unwrap_or(now).max(now);
        let is_late = state != State::NotOpen;
        let lot = if is_late {
            FIRST_LATE_LOT
        } else {
            lot(keyring, room_id, buyer)
        };
        let new_place = NewPlace {
            lot,
            is_late,
            keep_until: opens.plus_seconds(KEEP_SECONDS),
        };
        let may_join = if terms.gate.proof_of_work {
            proof::check(keyring, entry.id, buyer, proof, now)
        } else {
            Ok(())
        };
        let room = self
            .rooms
            .look_up(
                room_id,
                buyer,
                may_join.is_ok().then_some(new_place),
                is_late,
                now,
            )
            .await?;
        let Some(rank) = room.rank else {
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
            return Ok(waiting(room.size, room.size - 1, PlaceState::BeforeOpening));
        }

        let mut frontier = Frontier::decode(&room.frontier);
        let free = if state == State::Open { supply.free } else { 0 };
        let next = frontier.advance(Conditions {
            now,
            rate,
            size: room.size,
            free,
            orders,
        });
        let is_their_turn = (frontier.admitted..next.admitted).contains(&rank);
        if next != frontier
            && (is_their_turn || self.rooms.take_turn_to_advance(room_id, arrived))
            && self
                .rooms
                .swap_frontier(room_id, &room.frontier, next.encode())
                .await
        {
            frontier = next;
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
        let buyer = self.keyring.buyer(buyer);
        let arrived = self.clock.tick();
        self.rates.count(buyer, self.clock.at(arrived))?;
        let entry = self.refresher.current(name, &self.keyring, arrived).await?;
        proof::challenge(&self.keyring, entry.id, buyer, self.now())
    }

    /// How many have a place in an inventory's waiting room, and how many of them have been admitted.
    /// With phases, it is the room of the first that is open and has units, or else of the next.
    pub async fn room(&self, name: &InventoryName) -> (u64, u64) {
        let anyone = Applicant {
            has_key: true,
            claims: &Claims::default(),
            access_code: None,
        };
        let phase = self
            .read(name, |it| it.opening_for(anyone, self.now()).ok()?.phase)
            .await
            .ok();
        let id = room_id(&self.keyring, self.keyring.inventory(name), phase.as_ref());
        let nobody = Fingerprint([0; 12]);
        let room = self
            .rooms
            .look_up(id, nobody, None, false, self.now())
            .await
            .unwrap_or_default();
        (room.size, Frontier::decode(&room.frontier).admitted)
    }
}
