//! A room in which nineteen buyers in twenty have gone home.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::crowd::{Buyer, Crowd, State, Visit, buyer_id};
use super::{Queue, SALE, after, percent};
use crate::Options;
use crate::rig::Rig;

const PLACES: u64 = 10_000;
const PRESENT: usize = 500;
const UNITS: usize = 100;
/// Those who stay arrive over this long, which is the longest advice in a room of this size.
const ARRIVAL: Duration = Duration::from_secs(10);
const MAX_DURATION: Duration = Duration::from_secs(120);

pub fn run(rig: &mut Rig, options: &Options) -> Result<String> {
    // At the default pace few waits are long enough to estimate, so there is a slow room too.
    let fast = sell(rig, 100)?;
    let slow = sell(&Rig::product(options.backend(), 1, &options.flag)?, 5)?;
    Ok(format!(
        "{PRESENT} of {PLACES} buyers are there for {UNITS} units\n  {fast}\n  {slow}"
    ))
}

fn sell(rig: &Rig, pace: usize) -> Result<String> {
    let (opening, opens_at) = after(ARRIVAL + Duration::from_secs(6))?;
    rig.put(
        SALE,
        &json!({"stock": UNITS, "opens_at": opens_at, "gate": {"admit_per_second": pace}}),
    )?;
    Queue::Room.fill(rig, PLACES - PRESENT as u64)?;
    let last_arrival = opening - Duration::from_millis(500);
    ensure!(
        Instant::now() < last_arrival,
        "the room was not full before its opening"
    );
    let arrive = |_| Buyer::person(last_arrival - ARRIVAL.mul_f64(rand::random()));
    let visits =
        Crowd::new(rig, SALE, 256, opening + MAX_DURATION).play((0..PRESENT).map(arrive))?;

    let orders = || visits.iter().filter_map(|visit| visit.ordered_at);
    let last_order = orders().max().context("nothing was sold")?;
    Ok(format!(
        "at {pace} a second, {} were sold in {:.1} s, of which the pace alone takes {} s; the last winner was \
         number {} among those there; {}",
        orders().count(),
        (last_order - opening).as_secs_f64(),
        UNITS / pace,
        worst_rank(rig, &visits)?,
        judge_estimates(&visits),
    ))
}

/// The sale can be over before a buyer at the back learns their position, which is then read afterwards.
fn worst_rank(rig: &Rig, visits: &[Visit]) -> Result<usize> {
    let mut ranking = Vec::new();
    for (index, visit) in visits.iter().enumerate() {
        let path = format!("{SALE}/me?buyer={}", buyer_id(index));
        let told = visit.polls.iter().rev().find_map(|poll| poll.position);
        let position = match told {
            Some(position) => u64::from(position),
            None => rig.get(&path)?["place"]["position"]
                .as_u64()
                .context("a buyer lost their place")?,
        };
        ranking.push((position, visit.ordered_at.is_some()));
    }
    ranking.sort();
    let last_winner = ranking.iter().rposition(|(_, has_won)| *has_won);
    Ok(last_winner.map_or(0, |index| index + 1))
}

/// Looks at every answer to a waiting buyer from the first admission on. An estimate for a buyer who was
/// never admitted is a wrong one.
fn judge_estimates(visits: &[Visit]) -> String {
    let first_admission = visits.iter().filter_map(Visit::admitted_at).min();
    let mut answers = Vec::new();
    for visit in visits {
        let admitted_at = visit.admitted_at();
        for poll in &visit.polls {
            if poll.state == Some(State::Waiting) && Some(poll.answered_at) >= first_admission {
                // Estimates and advice are in whole seconds.
                let wait = admitted_at.map(|at| (at - poll.answered_at).as_secs_f32().round());
                answers.push((poll.estimate_seconds, wait));
            }
        }
    }
    let is_close = |(estimate, wait): &&(Option<f32>, Option<f32>)| {
        estimate.zip(*wait).is_some_and(|(estimate, wait)| {
            (0.5..=2.0).contains(&(estimate.max(1.0) / wait.max(1.0)))
        })
    };
    let estimates = answers.iter().filter(|(it, _)| it.is_some()).count();
    let of_admitted = || answers.iter().filter(|(_, wait)| wait.is_some());
    format!(
        "{} of {estimates} estimates were within a factor of two; there was no estimate in {} of {} answers, and \
         in {} of the {} to buyers who were later admitted",
        percent(answers.iter().filter(is_close).count(), estimates),
        percent(answers.len() - estimates, answers.len()),
        answers.len(),
        percent(
            of_admitted().filter(|(it, _)| it.is_none()).count(),
            of_admitted().count()
        ),
        of_admitted().count(),
    )
}
