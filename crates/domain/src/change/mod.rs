//! The record of what one batch did to one inventory. Replaying an inventory's changes rebuilds it,
//! and their order deltas are the event feed.
//!
//! Effects are stored in postcard's wire format, which has no field names: add variants at the end
//! of [`Effect`], and never alter one that a release has written.

mod delta;

pub(crate) use delta::scopes;
pub use delta::{BasketDelta, LineDelta, Occupancy, OrderDelta, SeatMove, UnitsDelta};
use serde::{Deserialize, Serialize};

use crate::Moment;
use crate::keyring::{Fingerprint, Serial};
use crate::queue::{Demand, Draw, Joins, QueueEffect};
use crate::sale::{Counter, Ending, Usage};
use crate::seats::Seat;
use crate::time::as_millis;
use crate::trip::Span;
use crate::values::ItemName;

/// The random id of one transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BatchId(pub i64);

impl BatchId {
    /// What keeps the ids that this batch makes from being made again after a database restore.
    pub(crate) fn salt(self) -> u32 {
        self.0 as u32
    }
}

/// How many changes an inventory has had, and which batch made the last. A restored database can
/// reach the same number again, but not the same batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub number: u64,
    pub batch: BatchId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub version: Version,
    /// The batch of the version that this was decided on.
    pub parent: BatchId,
    pub at: Moment,
    pub effects: Vec<Effect>,
}

impl Change {
    pub fn after(before: Version, batch: BatchId, at: Moment, effects: Vec<Effect>) -> Self {
        Self {
            version: Version {
                number: before.number + 1,
                batch,
            },
            parent: before.batch,
            at,
            effects,
        }
    }

    pub fn encode_effects(&self) -> Vec<u8> {
        let buffer = Vec::with_capacity(self.effects.len() * 48);
        postcard::to_extend(&self.effects, buffer).expect("effects hold nothing that can fail")
    }

    pub fn decode_effects(bytes: &[u8]) -> Result<Vec<Effect>, String> {
        postcard::from_bytes(bytes).map_err(|error| error.to_string())
    }

    /// Takes every trace of a buyer and their passengers out, and says whether there was any.
    pub fn erase(&mut self, buyer: Fingerprint, pseudonym_hash: Fingerprint) -> bool {
        let mut found = false;
        for effect in &mut self.effects {
            if let Effect::Order(delta) | Effect::Basket(delta, _) = effect
                && delta.buyer == buyer
            {
                (delta.buyer, delta.key, found) = (pseudonym_hash, None, true);
                delta
                    .seats
                    .iter_mut()
                    .for_each(|step| step.passenger.clear());
            }
            if let Effect::Queue(
                QueueEffect::Joined { buyer: member, .. }
                | QueueEffect::Entered { buyer: member, .. },
            ) = effect
                && *member == buyer
            {
                *member = pseudonym_hash;
                found = true;
            }
        }
        self.erase_access_codes(pseudonym_hash);
        found
    }

    /// A demand is added just before the first entry that has it.
    fn erase_access_codes(&mut self, pseudonym_hash: Fingerprint) {
        for index in 1..self.effects.len() {
            let Effect::Queue(QueueEffect::Entered {
                buyer,
                demand: group,
                ..
            }) = self.effects[index]
            else {
                continue;
            };
            // No two demands may be the same.
            let pseudonym = || format!("erased-{group}").parse().ok();
            if buyer == pseudonym_hash
                && let Effect::Queue(QueueEffect::DemandAdded(json)) = &mut self.effects[index - 1]
                && let Ok(demand) = serde_json::from_str::<Demand>(json)
                && let Some(erased) = demand.with_code_erased(pseudonym())
            {
                *json = erased.to_json();
            }
        }
    }

    pub fn order_deltas(&self) -> impl Iterator<Item = &OrderDelta> {
        self.effects
            .iter()
            .filter_map(|effect| Some(effect.order()?.0))
    }

    /// The position of the last effect that needs nothing before it.
    pub fn checkpoint(&self) -> Option<usize> {
        let is_checkpoint =
            |effect: &Effect| matches!(effect, Effect::Archived(_) | Effect::Deleted);
        self.effects.iter().rposition(is_checkpoint)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// The sale's new definition, as JSON.
    Defined(String),
    /// In a sale, its units are of the default item and in no phase.
    Order(OrderDelta),
    Blocked(Seat, bool),
    RunCancelled,
    /// A buyer was erased, and earlier changes now name this pseudonym.
    Erased(Fingerprint),
    Basket(OrderDelta, BasketDelta),
    /// An item now has this many merchant codes.
    Codes(ItemName, u64),
    /// The sale is cancelled, and so are its orders up to this one.
    SaleCancelled(Ending, Serial),
    Archived(Box<Archive>),
    /// The sale is as if it had never been defined.
    Deleted,
    /// An order got its payment's reference, without a revision.
    Referenced(Serial),
    /// A sale's draw was committed to, has taken place, or was removed.
    Draw(Option<Box<Draw>>),
    Queue(QueueEffect),
    /// A run's orders are now in terms of the schedule with this digest, on which these have new spans.
    Scheduled(u64, Vec<(Serial, Span)>),
}

impl Effect {
    pub fn order(&self) -> Option<(&OrderDelta, Option<&BasketDelta>)> {
        match self {
            Self::Order(delta) => Some((delta, None)),
            Self::Basket(delta, basket) => Some((delta, Some(basket))),
            _ => None,
        }
    }
}

/// All that is remembered of an archived sale. A replay starts from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Archive {
    /// As JSON.
    pub definition: String,
    pub usage: Usage,
    pub orders: u32,
    pub counters: Vec<Counter>,
    pub ending: Ending,
    pub cancelled_through: Serial,
    #[serde(with = "as_millis")]
    pub last_event_at: Option<Moment>,
    pub draw: Option<Draw>,
    pub joins: Joins,
}
