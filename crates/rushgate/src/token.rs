//! `rushgate token`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rushgate_domain::values::BuyerId;

use crate::data::{DataDir, Secret};

#[derive(clap::Args)]
pub struct Args {
    /// Any text of up to 255 bytes
    buyer: BuyerId,
    /// How long the token is good for
    #[arg(long, env = "RUSHGATE_VALID_FOR", value_name = "TIME", default_value = "1h", value_parser = crate::flags::duration)]
    valid_for: Duration,
    #[command(flatten)]
    data: DataDir,
}

pub fn run(args: Args) -> Result<ExitCode> {
    println!(
        "{}",
        issue(
            &args.data.require(Secret::Jwt)?,
            &args.buyer,
            args.valid_for
        )?
    );
    Ok(ExitCode::SUCCESS)
}

pub fn issue(secret: &str, buyer: &BuyerId, valid_for: Duration) -> Result<String> {
    Ok(rushgate_server::identity::sign(
        secret,
        buyer,
        Timestamp::now().checked_add(valid_for)?.into(),
    )?)
}
