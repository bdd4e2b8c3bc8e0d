//! The pass that a waiting room gives to a buyer whose turn has come.

use crate::Moment;
use crate::keyring::{Fingerprint, InventoryId, Keyring, Purpose};

const PASS_SECONDS: u32 = 120;
const FOREIGN_PASS: PassCheck = PassCheck::Refused("the pass is not for this buyer and this sale");

/// What a request has to show at a waiting room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassCheck {
    /// It comes from the shop, or from the waiting list.
    NotNeeded,
    /// Its pass is this buyer's, and counts as long as they have an admitted place.
    Signed,
    Refused(&'static str),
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

    /// Checks several passes, of which the others are for other inventories.
    pub fn check_any(
        texts: &[&[u8]],
        keyring: &Keyring,
        inventory: InventoryId,
        buyer: Fingerprint,
        now: Moment,
    ) -> PassCheck {
        let check = |text: Option<&[u8]>| Self::check(text, keyring, inventory, buyer, now);
        let checks = texts.iter().map(|text| check(Some(text)));
        let best = checks.min_by_key(|check| (*check != PassCheck::Signed, *check == FOREIGN_PASS));
        best.unwrap_or_else(|| check(None))
    }

    pub fn check(
        text: Option<&[u8]>,
        keyring: &Keyring,
        inventory: InventoryId,
        buyer: Fingerprint,
        now: Moment,
    ) -> PassCheck {
        let Some(text) = text else {
            return PassCheck::Refused(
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
            Some(expiry) if now.millis() < expiry => PassCheck::Signed,
            Some(_) => PassCheck::Refused("the pass has expired: ask the queue for a new one"),
            None => FOREIGN_PASS,
        }
    }
}

fn signature(keyring: &Keyring, inventory: InventoryId, buyer: Fingerprint, expiry: i64) -> u128 {
    let parts: [&[u8]; 3] = [&inventory.0.to_le_bytes(), &buyer.0, &expiry.to_le_bytes()];
    u128::from_le_bytes(keyring.sign(Purpose::Pass, &parts))
}
