//! `rushgate token`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rushgate_domain::json::Object;
use rushgate_domain::values::BuyerId;
use serde_json::Value;

use crate::data::{DataDir, Secret};

#[derive(clap::Args)]
pub struct Args {
    /// Any text of up to 255 bytes
    buyer: BuyerId,
    /// How long the token is good for
    #[arg(long, env = "RUSHGATE_VALID_FOR", value_name = "TIME", default_value = "1h", value_parser = crate::flags::duration)]
    valid_for: Duration,
    /// A further claim, such as tier=gold. A value that is JSON, such as true or 3, keeps its type
    #[arg(long = "claim", env = "RUSHGATE_CLAIM", value_name = "NAME=VALUE", value_parser = claim)]
    claims: Vec<(String, Value)>,
    #[command(flatten)]
    data: DataDir,
}

fn claim(text: &str) -> Result<(String, Value), &'static str> {
    match text.split_once('=') {
        Some(("sub" | "exp", _)) => Err("the buyer and --valid-for set this claim"),
        Some((name, value)) => Ok((
            name.into(),
            serde_json::from_str(value).unwrap_or_else(|_| value.into()),
        )),
        None => Err("expected NAME=VALUE"),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let secret = args.data.require(Secret::Jwt)?;
    let claims = args.claims.into_iter().collect();
    println!(
        "{}",
        issue_with_claims(&secret, &args.buyer, args.valid_for, &claims)?
    );
    Ok(ExitCode::SUCCESS)
}

pub fn issue(secret: &str, buyer: &BuyerId, valid_for: Duration) -> Result<String> {
    issue_with_claims(secret, buyer, valid_for, &Object::new())
}

pub fn issue_with_claims(
    secret: &str,
    buyer: &BuyerId,
    valid_for: Duration,
    claims: &Object,
) -> Result<String> {
    let expires = Timestamp::now().checked_add(valid_for)?.into();
    Ok(rushgate_server::identity::sign(
        secret, buyer, expires, claims,
    )?)
}
