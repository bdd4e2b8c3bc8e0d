//! A contest between people and bots.
//!
//! People have the page open at some time in the two seconds before the opening, ask again when they
//! are advised to, and take 200 to 800 ms to react. Bots are there from the first moment, ask a hundred
//! times a second, and react at once.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::buyer::Buyer;
use super::rehearsal::{Rehearsal, Subject, Target};
use super::tally::{BotShare, Summary};

const LEAD: Duration = Duration::from_secs(3);

/// Runs the sales one after another, and returns the last one's summary with the share over all.
pub async fn contest(
    target: &Target,
    terms: &Value,
    stock: u64,
    (buyers, bots): (u32, u32),
    rounds: u32,
) -> Result<Summary> {
    let bar = super::progress(rounds, "sales")?;
    let mut last = None;
    let mut faults = Vec::new();
    let mut wins = 0;
    let mut bot_wins = 0;
    for _ in 0..rounds {
        let now = target
            .call(reqwest::Method::GET, &["cluster"], None)
            .await?["now"]
            .clone();
        let opening = Instant::now() + LEAD;
        let mut terms = terms.clone();
        terms["opens_at"] = serde_json::from_value::<Timestamp>(now)?
            .checked_add(LEAD)?
            .to_string()
            .into();
        let has_room = !terms["gate"].is_null();
        let rehearsal = Rehearsal::prepare(target, Subject::Sale(None, stock), terms).await?;
        let play = |number: u32| {
            let rehearsal = rehearsal.clone();
            tokio::spawn(async move {
                let mut buyer = Buyer::new(&rehearsal, number)?;
                if number < bots {
                    buyer.pace /= 100;
                    buyer.follows_advice = false;
                } else {
                    buyer.reaction = Duration::from_millis(rand::random_range(200..800));
                    let early = Duration::from_millis(rand::random_range(0..2000));
                    sleep_until(if has_room {
                        opening - early
                    } else {
                        opening + buyer.reaction
                    })
                    .await;
                }
                buyer.buy(0, "first").await;
                anyhow::Ok(())
            })
        };
        for player in (0..buyers).map(play).collect::<Vec<_>>() {
            player.await??;
        }
        let summary = last.insert(rehearsal.conclude().await?);
        faults.append(&mut summary.faults);
        wins += summary.orders;
        bot_wins += rehearsal
            .tally
            .lock()
            .orders
            .values()
            .filter(|(buyer, _)| *buyer < bots)
            .count();
        bar.inc(1);
    }
    bar.finish_and_clear();
    let percent_of_accounts = 100.0 * f64::from(bots) / f64::from(buyers);
    let share = BotShare {
        sales: rounds,
        percent_of_accounts,
        percent_of_wins: 100.0 * bot_wins as f64 / wins.max(1) as f64,
    };
    Ok(Summary {
        bots: Some(share),
        faults,
        ..last.context("no sale was run")?
    })
}
