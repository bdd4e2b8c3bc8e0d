//! Proof of work, as ALTCHA's deterministic mode: making a challenge takes one key derivation, solving
//! it thousands, and checking it none.
//!
//! A challenge is signed with a secret of its buyer and inventory, and a buyer has only one place
//! there. So a solution buys at most one place, and no list of spent ones has to be kept.

use altcha::{Challenge, CreateChallengeOptions, Payload, VerifySolutionOptions};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use rushgate_domain::keyring::{Fingerprint, InventoryId, Keyring, Purpose};
use rushgate_domain::{Code, Moment, Refusal};

/// A solver derives about 5,000 keys of 200 rounds each.
const ROUNDS: u32 = 200;
const TRIES: std::ops::Range<u32> = 2500..7500;
const LIFE_SECONDS: u32 = 600;
/// The deadline is kept in the signed data, because the library would hold `expiresAt` against this
/// node's own clock.
const DEADLINE: &str = "until";

fn secrets(keyring: &Keyring, inventory: InventoryId, buyer: Fingerprint) -> [String; 2] {
    [0, 1].map(|part| {
        hex::encode(keyring.sign(
            Purpose::Proof,
            &[&[part], &inventory.0.to_le_bytes(), &buyer.0],
        ))
    })
}

pub(crate) fn challenge(
    keyring: &Keyring,
    inventory: InventoryId,
    buyer: Fingerprint,
    now: Moment,
) -> Result<Challenge, Refusal> {
    let [for_challenge, for_key] = secrets(keyring, inventory, buyer);
    let options = CreateChallengeOptions {
        algorithm: "PBKDF2/SHA-256".into(),
        cost: ROUNDS,
        counter: Some(rand::random_range(TRIES)),
        data: Some(
            [(
                DEADLINE.into(),
                now.plus_seconds(LIFE_SECONDS).millis().into(),
            )]
            .into(),
        ),
        hmac_signature_secret: Some(for_challenge),
        hmac_key_signature_secret: Some(for_key),
        ..Default::default()
    };
    altcha::create_challenge(options).map_err(|error| Code::Unavailable.because(error.to_string()))
}

pub(crate) fn check(
    keyring: &Keyring,
    inventory: InventoryId,
    buyer: Fingerprint,
    proof: Option<&str>,
    now: Moment,
) -> Result<(), Refusal> {
    let refuse = |why| Code::ProofRequired.because(why);
    let proof = proof.ok_or_else(|| {
        refuse("a place takes a proof of work: solve a challenge, and send it as `altcha`")
    })?;
    let payload = BASE64_STANDARD
        .decode(proof)
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok());
    let Payload {
        challenge,
        solution,
    } = payload.ok_or_else(|| refuse("altcha: expected a payload in base64"))?;
    let [for_challenge, for_key] = secrets(keyring, inventory, buyer);
    let options = VerifySolutionOptions {
        hmac_key_signature_secret: Some(for_key),
        ..VerifySolutionOptions::new(&challenge, &solution, for_challenge)
    };
    if !altcha::verify_solution(options).is_ok_and(|result| result.verified) {
        return Err(refuse(
            "altcha: this does not solve a challenge for this buyer and this sale",
        ));
    }
    let deadline = challenge
        .parameters
        .data
        .as_ref()
        .and_then(|data| data.get(DEADLINE)?.as_i64());
    deadline
        .filter(|it| now.millis() < *it)
        .map(drop)
        .ok_or_else(|| refuse("altcha: the challenge has expired"))
}
