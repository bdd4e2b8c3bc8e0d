//! The rules of the waiting room: who stands where, how far the queue may move, and the pass.

use serde::{Deserialize, Serialize};

use crate::Moment;
use crate::command::Credential;
use crate::keyring::{Fingerprint, InventoryId, Keyring, Purpose};
use crate::values::{PhaseName, Rate};

/// Those who come before the opening draw lots below this number. Later ones count up from it.
pub const FIRST_LATE_LOT: u64 = 1 << 48;
/// How long an admitted buyer keeps a unit from being offered to the next, at the least.
const RESERVATION_MILLIS: i64 = 10_000;
const PASS_SECONDS: u32 = 120;

/// A buyer's lot in the shuffle. It depends on the store's secret, and not on when, where or how
/// often they ask.
pub fn lot(keyring: &Keyring, inventory: InventoryId, buyer: Fingerprint) -> u64 {
    let drawn = keyring.fingerprint(Purpose::Shuffle, &[&inventory.0.to_le_bytes(), &buyer.0]);
    drawn.number() % FIRST_LATE_LOT
}

/// Each phase of a sale has a waiting room of its own, with its own shuffle and pace.
pub fn room_id(
    keyring: &Keyring,
    inventory: InventoryId,
    phase: Option<&PhaseName>,
) -> InventoryId {
    phase.map_or(inventory, |phase| {
        let hash = keyring.fingerprint(
            Purpose::Room,
            &[&inventory.0.to_le_bytes(), phase.as_bytes()],
        );
        InventoryId((hash.number() >> 1) as i64)
    })
}

/// What the pace depends on.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    pub now: Moment,
    pub rate: Rate,
    /// How many have a place.
    pub size: u64,
    /// How many units are free. Zero stops the queue, as does a closed window or a pause.
    pub free: u64,
    /// How many orders the inventory has had.
    pub orders: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Checkpoint {
    at: i64,
    admitted: u64,
    orders: u64,
}

/// How far a queue has moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frontier {
    /// Places up to this one are admitted. It never falls.
    pub admitted: u64,
    /// The pace has been paid out up to this time, in microseconds.
    paid_until: i64,
    /// Whoever was admitted before the older checkpoint has had their chance.
    older: Checkpoint,
    newer: Checkpoint,
    /// How many rounds of admitted buyers in a row have made no order.
    empty_rounds: u8,
}

impl Frontier {
    /// Admits as many as the pace has earned, but only so many that those who may still order do not
    /// outnumber the free units. Otherwise the quickest among the admitted would win, not the first.
    pub fn advance(mut self, conditions: Conditions) -> Self {
        let Conditions {
            now,
            rate,
            size,
            free,
            orders,
        } = conditions;
        let here = Checkpoint {
            at: now.millis(),
            admitted: self.admitted,
            orders,
        };
        if self == Self::default() {
            (self.older, self.newer) = (here, here);
        } else if here.at - self.newer.at >= RESERVATION_MILLIS {
            let went_unused =
                self.newer.admitted > self.older.admitted && orders == self.older.orders;
            self.empty_rounds = (self.empty_rounds + u8::from(went_unused && free > 0)).min(20);
            (self.older, self.newer) = (self.newer, here);
        }
        let ordered = orders.saturating_sub(self.older.orders);
        // When most of a queue has gone home, each round is twice the last until somebody orders.
        if ordered > 0 {
            self.empty_rounds = 0;
        }
        let free = free << self.empty_rounds;
        let undecided = (self.admitted - self.older.admitted).saturating_sub(ordered);
        let now = now.millis() * 1000;
        let each = 1_000_000 / i64::from(rate.0);
        // A second's worth can be saved up, so that a short queue moves at once.
        let paid_until = self.paid_until.max(now - 1_000_000);
        let earned = (now - paid_until).max(0) / each;
        let more = (earned as u64)
            .min(free.saturating_sub(undecided))
            .min(size.saturating_sub(self.admitted));
        if more > 0 {
            self.admitted += more;
            self.paid_until = paid_until + more as i64 * each;
        }
        self
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).unwrap_or_default()
    }

    /// Nothing, or something unreadable, is a queue that has not moved yet.
    pub fn decode(bytes: &[u8]) -> Self {
        postcard::from_bytes(bytes).unwrap_or_default()
    }
}

/// Lets one buyer order from one inventory for a short time.
pub struct Pass {
    pub text: String,
    pub expires_at: Moment,
}

impl Pass {
    /// A pass ends with its phase, so that it is no head start in the next.
    pub fn issue(
        keyring: &Keyring,
        inventory: InventoryId,
        buyer: Fingerprint,
        now: Moment,
        closes_at: Option<Moment>,
    ) -> Self {
        let expires_at = now
            .plus_seconds(PASS_SECONDS)
            .min(closes_at.unwrap_or(Moment::NEVER));
        let signature = signature(keyring, inventory, buyer, expires_at.millis());
        Self {
            text: format!("{}.{signature:032x}", expires_at.millis()),
            expires_at,
        }
    }

    pub fn check(
        text: Option<&[u8]>,
        keyring: &Keyring,
        inventory: InventoryId,
        buyer: Fingerprint,
        now: Moment,
    ) -> Credential {
        let Some(text) = text else {
            return Credential::None(
                "there is a waiting room: queue for a pass, and send it as Rushgate-Pass",
            );
        };
        let expiry = || {
            let (expiry, given) = str::from_utf8(text).ok()?.split_once('.')?;
            let expiry = expiry.parse().ok()?;
            let given = u128::from_str_radix(given, 16).ok()?;
            (given ^ signature(keyring, inventory, buyer, expiry) == 0).then_some(expiry)
        };
        match expiry() {
            Some(expiry) if now.millis() < expiry => Credential::Pass,
            Some(_) => Credential::None("the pass has expired: ask the queue for a new one"),
            None => Credential::None("the pass is not for this buyer and this sale"),
        }
    }
}

fn signature(keyring: &Keyring, inventory: InventoryId, buyer: Fingerprint, expiry: i64) -> u128 {
    let parts: [&[u8]; 3] = [&inventory.0.to_le_bytes(), &buyer.0, &expiry.to_le_bytes()];
    u128::from_le_bytes(keyring.sign(Purpose::Pass, &parts))
}
