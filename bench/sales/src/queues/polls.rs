//! A million buyers in one room, who all ask as often as they are advised to.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::SALE;
use super::crowd::{Buyer, Crowd, Poll, Visit};
use crate::Options;
use crate::designs::STOCK;
use crate::rig::Rig;

const BUYERS: u64 = 1_000_000;
const ADMIT_PER_SECOND: u64 = 100;
const ARRIVAL_SECONDS: u64 = 90;
/// Longer than the longest advice, so that every buyer asks while it is measured.
const MEASURED_SECONDS: u64 = 90;

pub fn run(rig: &mut Rig, options: &Options) -> Result<String> {
    let buyers = options.shrunk(BUYERS);
    let arrival = Duration::from_secs(options.shrunk(ARRIVAL_SECONDS).max(5));
    let measured = Duration::from_secs(options.shrunk(MEASURED_SECONDS).max(15));
    rig.put(
        SALE,
        &json!({"stock": STOCK, "gate": {"admit_per_second": ADMIT_PER_SECOND}}),
    )?;
    let empty_megabytes = rig.nodes[0].resident_megabytes();
    // Starting a million tasks takes a moment.
    let first_arrival = Instant::now() + Duration::from_secs(3);
    let window = first_arrival + arrival..first_arrival + arrival + measured;
    let arrive =
        |index| Buyer::person(first_arrival + arrival.mul_f64(index as f64 / buyers as f64));
    let visits = Crowd::new(rig, SALE, 256, window.end).play((0..buyers).map(arrive))?;
    let megabytes = rig.nodes[0].resident_megabytes();

    let polls = || visits.iter().flat_map(|visit| &visit.polls);
    let served = polls()
        .filter(|poll| poll.state.is_some() && window.contains(&poll.answered_at))
        .count();
    let due: Vec<&Poll> = polls()
        .filter(|poll| window.contains(&poll.due_at))
        .collect();
    ensure!(!due.is_empty(), "nobody was left waiting");
    let failed = due.iter().filter(|poll| poll.state.is_none()).count();
    let mut delays: Vec<Duration> = due
        .iter()
        .map(|poll| poll.answered_at - poll.due_at)
        .collect();
    delays.sort();
    let [median, p99, worst] = [0.5, 0.99, 1.0]
        .map(|share| delays[((delays.len() - 1) as f64 * share) as usize].as_secs_f64() * 1e3);
    let orders = || visits.iter().filter_map(|visit| visit.ordered_at);
    let sold = orders().filter(|at| window.contains(at)).count();
    let stored = rig.audit()?["sold"].as_u64().unwrap_or(0);
    ensure!(stored >= orders().count() as u64, "an order is missing");

    let seconds = measured.as_secs_f64();
    let middle = window.start + measured / 2;
    let advised: f64 = visits.iter().filter_map(|it| poll_rate(it, middle)).sum();
    Ok(format!(
        "the advice to {buyers} buyers added up to {advised:.0} polls/s, and the node served {:.0}/s for \
         {seconds:.0} s and failed {failed}; answers came {median:.1} ms after a poll was due, {p99:.1} ms at p99 \
         and {worst:.0} ms at worst; it sold {sold} meanwhile, or {:.0}/s at a pace of {ADMIT_PER_SECOND}; it grew \
         from {empty_megabytes:.0} to {megabytes:.0} MB, or by {:.0} bytes a place with its orders and connections",
        served as f64 / seconds,
        sold as f64 / seconds,
        (megabytes - empty_megabytes) * 1e6 / buyers as f64,
    ))
}

/// The polls a second that a buyer had last been advised to make at `moment`, if they were still waiting.
fn poll_rate(visit: &Visit, moment: Instant) -> Option<f64> {
    if visit.ordered_at.is_some_and(|at| at < moment) {
        return None;
    }
    let earlier = visit.polls.iter().filter(|poll| poll.answered_at < moment);
    let advice = earlier.rev().find_map(|poll| poll.ask_again_seconds)?;
    Some(1.0 / f64::from(advice))
}
