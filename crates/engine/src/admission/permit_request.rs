//! A request for a permit, and the reasons to deny one.

use rushgate_domain::keyring::{Fingerprint, InventoryId, Keyring, Purpose};
use rushgate_domain::{Code, Refusal};

#[derive(Clone, Copy, Debug)]
pub(crate) struct PermitRequest {
    /// One buyer in one inventory.
    pub(super) holder: Fingerprint,
    pub(super) buyer: Fingerprint,
    pub(super) inventory: InventoryId,
    /// Requests that compete for the same units, and how many permits they may have between them.
    pub(super) pool: u64,
    pub(super) capacity: u32,
    /// How long the buyer must wait after this try, whether it gets a permit or not.
    pub cooldown_seconds: u32,
    /// How many requests to add to the buyer's rate across nodes.
    pub rate_charge: u32,
}

impl PermitRequest {
    /// `free` is how many units the requests of `pool` compete for.
    pub fn new(
        keyring: &Keyring,
        inventory: InventoryId,
        buyer: Fingerprint,
        pool: u32,
        free: u64,
    ) -> Self {
        Self {
            holder: keyring.fingerprint(Purpose::Permit, &[&inventory.0.to_le_bytes(), &buyer.0]),
            buyer,
            inventory,
            // Redis keeps it as a double, so it has 48 bits.
            pool: (inventory.0 as u64 ^ u64::from(pool)) % (1 << 48),
            capacity: free.try_into().unwrap_or(u32::MAX),
            cooldown_seconds: 0,
            rate_charge: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Denial {
    TooOften,
    CoolingDown { millis: u32 },
    AlreadyHasPermit,
    NoPermitLeft,
}

impl Denial {
    /// Whether its cause is a request that is being committed at this moment.
    pub fn ends_with_next_commit(self) -> bool {
        matches!(self, Self::AlreadyHasPermit | Self::NoPermitLeft)
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::TooOften => Code::SlowDown.because("this buyer asks too often"),
            Denial::CoolingDown { millis } => Code::SlowDown
                .because("this buyer must wait between tries")
                .retry_after(millis.div_ceil(1000)),
            Denial::AlreadyHasPermit => {
                Code::SlowDown.because("this buyer already has a request under way")
            }
            Denial::NoPermitLeft => {
                Code::SlowDown.because("as many requests are under way as there are units left")
            }
        }
    }
}
