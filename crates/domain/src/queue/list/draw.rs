//! A draw's secret seed, and the lots that it gives.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::EntryId;
use crate::Moment;
use crate::change::BatchId;
use crate::keyring::{InventoryId, Keyring, Purpose};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(
    deny_unknown_fields,
    expecting = r#"an object such as {"at": "2030-03-01T10:00:00Z"}"#
)]
#[schema(as = DrawDefinition)]
pub struct DrawSettings {
    /// Buyers enter until this time, and are then served in a shuffled order.
    pub at: Moment,
}

/// This is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draw {
    /// The seed follows from this and from the store's secret.
    salt: i64,
    pub commitment: [u8; 32],
    pub is_drawn: bool,
    /// Present once the draw's winners have been served, so that whoever sees it sees the whole result.
    pub seed: Option<[u8; 32]>,
}

fn secret_seed(keyring: &Keyring, inventory: InventoryId, salt: i64) -> [u8; 32] {
    let half = |half: u8| {
        keyring.sign(
            Purpose::Draw,
            &[&inventory.0.to_le_bytes(), &salt.to_le_bytes(), &[half]],
        )
    };
    let mut seed = [0; 32];
    seed[..16].copy_from_slice(&half(0));
    seed[16..].copy_from_slice(&half(1));
    seed
}

impl Draw {
    pub(crate) fn new(keyring: &Keyring, inventory: InventoryId, batch: BatchId) -> Self {
        Self {
            salt: batch.0,
            commitment: Sha256::digest(secret_seed(keyring, inventory, batch.0)).into(),
            is_drawn: false,
            seed: None,
        }
    }

    pub(crate) fn drawn(self) -> Self {
        Self {
            is_drawn: true,
            ..self
        }
    }

    pub(crate) fn revealed(self, keyring: &Keyring, inventory: InventoryId) -> Self {
        Self {
            seed: Some(secret_seed(keyring, inventory, self.salt)),
            ..self
        }
    }

    /// The first 64 bits of the hash by which entries are served. It is worked out when the entry is made, so
    /// that the draw only has to sort. Among a million entries, two share a lot in one draw of 37 million.
    pub(crate) fn lot(&self, keyring: &Keyring, inventory: InventoryId, entry: EntryId) -> u64 {
        let hash = Sha256::new()
            .chain_update(secret_seed(keyring, inventory, self.salt))
            .chain_update(entry.to_string())
            .finalize();
        u64::from_be_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
    }
}
