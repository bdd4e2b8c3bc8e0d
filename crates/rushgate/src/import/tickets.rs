//! Telling the operator about the tickets that an import affects.

use std::collections::BTreeSet;

use anyhow::Result;
use reqwest::Method;

use super::likeness::Comparison;
use super::plan::Planned;
use super::upload::DiscontinuedRun;
use crate::client::Node;

const LIVE_STATUSES: [&str; 3] = ["held", "confirmed", "redeemed"];

/// The runs with tickets whose times move, each as "CODE on DATE".
pub fn retimed_runs(comparison: &Comparison<'_>, trains: &[Planned]) -> Vec<String> {
    let mut runs = Vec::new();
    for train in trains {
        let Some(stored) = train.stored else { continue };
        for piece in &train.pieces {
            if piece.replaces.is_some_and(|(_, it)| it.shift_seconds > 0) {
                let dates = piece
                    .dates
                    .intersection(&comparison.stored.trains[stored].ticket_dates);
                runs.extend(
                    dates
                        .to_sorted()
                        .iter()
                        .map(|date| format!("{} on {date}", train.code)),
                );
            }
        }
    }
    runs
}

/// The stations of trains with tickets that `stops.txt` no longer has.
pub fn unknown_stations(comparison: &Comparison<'_>, trains: &[Planned]) -> Vec<String> {
    let Comparison { stored, places, .. } = comparison;
    let trains = trains
        .iter()
        .filter_map(|it| Some(&stored.trains[it.stored?]));
    let with_tickets = trains.filter(|train| !train.ticket_dates.is_empty());
    let calls = with_tickets.flat_map(|train| stored.calls_of(train));
    let names: BTreeSet<_> = (calls.filter(|call| !places.is_listed(call)))
        .map(|call| stored.stations[call.station as usize].name.to_string())
        .collect();
    names.into_iter().collect()
}

/// Prints every run with all its orders, since each of them needs an exchange or a refund.
pub async fn print_discontinued(node: &Node, key: &str, heading: &str, runs: &[DiscontinuedRun]) {
    if !runs.is_empty() {
        println!("Runs with tickets that {heading}. Exchange or refund their orders:");
    }
    for run in runs {
        let orders = live_orders(node, key, run).await;
        println!(
            "  {} on {}: {} sold, {} held; orders {}",
            run.train,
            run.run,
            run.sold,
            run.held,
            orders.map_or_else(
                |error| format!("cannot be listed: {error:#}"),
                |ids| ids.join(", ")
            )
        );
    }
}

async fn live_orders(node: &Node, key: &str, run: &DiscontinuedRun) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    let mut after = None::<String>;
    loop {
        let request = node
            .request(Method::GET, &["orders"], key)
            .query(&[
                ("train", &*run.train),
                ("run", &run.run.to_string()),
                ("limit", "1000"),
            ])
            .query(&[("after", &after)]);
        let page = node.call(request).await?;
        for order in page["orders"].as_array().into_iter().flatten() {
            if LIVE_STATUSES
                .iter()
                .any(|status| order["status"] == *status)
            {
                ids.extend(order["id"].as_str().map(str::to_owned));
            }
        }
        match page["next"].as_str() {
            Some(next) => after = Some(next.to_owned()),
            None => return Ok(ids),
        }
    }
}
