//! Signatures in the Standard Webhooks scheme.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use rushgate_domain::Refusal;

const MAX_SECRETS: usize = 3;

fn key(secret: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_STANDARD
        .decode(secret.strip_prefix("whsec_")?)
        .ok()?;
    (24..=64).contains(&bytes.len()).then_some(bytes)
}

pub(crate) fn new_secret() -> String {
    format!(
        "whsec_{}",
        BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
    )
}

pub(crate) fn check_secrets(secrets: &[String]) -> Result<(), Refusal> {
    if secrets.len() > MAX_SECRETS {
        return Err(Refusal::invalid(
            "secrets",
            format!("the limit is {MAX_SECRETS}"),
        ));
    }
    match secrets.iter().position(|secret| key(secret).is_none()) {
        Some(index) => Err(Refusal::invalid(
            format!("secrets[{index}]"),
            "expected whsec_ and 24 to 64 bytes in base64",
        )),
        None => Ok(()),
    }
}

/// The value of the `webhook-signature` header.
pub(super) fn sign(secrets: &[String], id: &str, timestamp: i64, body: &str) -> String {
    let content = format!("{id}.{timestamp}.{body}");
    let sign =
        |key: Vec<u8>| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), content.as_bytes());
    let tags = secrets.iter().filter_map(|secret| key(secret)).map(sign);
    tags.map(|tag| format!("v1,{}", BASE64_STANDARD.encode(tag)))
        .collect::<Vec<_>>()
        .join(" ")
}
