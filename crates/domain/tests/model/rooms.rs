//! A waiting room with a crowd in it, on virtual time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use proptest::prelude::*;
use rushgate_domain::Moment;
use rushgate_domain::command::{Command, RequestedItems, Visit};
use rushgate_domain::json::to_object;
use rushgate_domain::queue::{Place, Progress};
use rushgate_domain::terms::State;
use rushgate_domain::values::Quantity;
use serde_json::json;

use crate::{Bench, seeded};

const STEP_MILLIS: i64 = 50;

/// Everyone has come before the opening, which is at the time 0. A buyer is known by their position less one.
struct Crowd {
    bench: Bench,
    opening: Moment,
    names: Vec<u32>,
    /// When each buyer who is there next acts.
    agenda: BinaryHeap<Reverse<(i64, usize)>>,
    /// For those who do not follow the advice.
    interval_of: fn(usize) -> Option<i64>,
    /// How long an admitted buyer takes to order, if they do.
    reaction_of: fn(usize) -> Option<i64>,
    admitted_at: Vec<Option<i64>>,
    /// A buyer, when they were told, and what.
    estimates: Vec<(usize, i64, Option<u32>)>,
}

impl Crowd {
    fn new(size: u32, stock: u32, rate: u32, is_there: impl Fn(usize) -> bool) -> Self {
        let mut bench = Bench::new("sale/s");
        let opening = bench.now.plus_seconds(60);
        let sale = json!({"stock": stock, "opens_at": opening, "gate": {"admit_per_second": rate}});
        bench.run(&[Command::Define(serde_json::from_value(sale).unwrap())]);
        let mut names = Vec::from_iter(0..size);
        bench.run(&Vec::from_iter(
            names.iter().map(|name| visit(&bench, *name)),
        ));
        bench.now = opening;
        // Only the first request after the opening shuffles the room.
        bench.run(&[visit(&bench, 0)]);
        names.sort_by_cached_key(|name| place(&bench, *name).position);
        let there = (0..names.len()).filter(|buyer| is_there(*buyer));
        Self {
            agenda: there
                .map(|buyer| Reverse((buyer as i64 * 377 % 1000, buyer)))
                .collect(),
            admitted_at: vec![None; names.len()],
            estimates: Vec::new(),
            interval_of: |_| None,
            reaction_of: |_| Some(500),
            bench,
            opening,
            names,
        }
    }

    fn elapsed(&self) -> i64 {
        self.bench.now.millis() - self.opening.millis()
    }

    fn run_until(&mut self, second: i64) {
        while self.elapsed() < second * 1000
            && self.bench.inventory.state(self.bench.now) != State::SoldOut
        {
            self.bench.now = Moment::from_millis(self.bench.now.millis() + STEP_MILLIS);
            self.step();
        }
    }

    /// Does what a node would for the requests of one moment.
    fn step(&mut self) {
        let now = self.bench.now;
        let elapsed = self.elapsed();
        let mut commands = Vec::new();
        let mut asking = Vec::new();
        let mut may_look = true;
        while self
            .agenda
            .peek()
            .is_some_and(|Reverse((at, _))| *at <= elapsed)
        {
            let Reverse((_, buyer)) = self.agenda.pop().unwrap();
            let name = self.names[buyer];
            if self.admitted_at[buyer].is_some() {
                commands.push(
                    self.bench
                        .purchase(name, None, RequestedItems::Units(Quantity(1))),
                );
                continue;
            }
            let inventory = &self.bench.inventory;
            let found = inventory.place(
                &inventory.opening_of(&None, now).unwrap(),
                self.bench.buyer_hash(name),
                now,
            );
            if found.unwrap().needs_visit(|| std::mem::take(&mut may_look)) {
                commands.push(visit(&self.bench, name));
            }
            asking.push(buyer);
        }
        if self
            .bench
            .inventory
            .queues
            .agenda
            .next()
            .is_some_and(|due| due <= now)
        {
            commands.push(Command::Advance);
        }
        if !commands.is_empty() {
            self.bench.run(&commands);
        }
        for buyer in asking {
            let place = place(&self.bench, self.names[buyer]);
            let wait = if place.progress == Progress::Admitted {
                self.admitted_at[buyer] = Some(elapsed);
                (self.reaction_of)(buyer)
            } else {
                self.estimates
                    .push((buyer, elapsed, place.estimate_seconds));
                (self.interval_of)(buyer).or(Some(i64::from(place.ask_again_seconds) * 1000))
            };
            self.agenda
                .extend(wait.map(|wait| Reverse((elapsed + wait, buyer))));
        }
    }

    fn winners(&self) -> Vec<usize> {
        let has_won = |buyer: &usize| {
            self.bench
                .inventory
                .knows_buyer(self.bench.buyer_hash(self.names[*buyer]))
        };
        (0..self.names.len()).filter(has_won).collect()
    }

    /// The share of the answers to those who were admitted in the end that had an estimate within a factor of two.
    fn share_of_good_estimates(&self) -> f64 {
        let judge = |(buyer, at, estimate): &(usize, i64, Option<u32>)| {
            let wait = self.admitted_at[*buyer]? - at;
            Some(estimate.is_some_and(|seconds| {
                (wait / 2..=wait * 2).contains(&(i64::from(seconds) * 1000))
            }))
        };
        let verdicts: Vec<_> = self.estimates.iter().filter_map(judge).collect();
        verdicts.iter().filter(|is_good| **is_good).count() as f64 / verdicts.len() as f64
    }

    fn pause(&mut self, is_paused: bool) {
        self.bench
            .run(&[Command::Edit(to_object(&json!({"paused": is_paused})))]);
    }
}

fn visit(bench: &Bench, name: u32) -> Command {
    Command::Visit(Visit {
        buyer: bench.buyer_hash(name),
        phase: None,
        may_join: true,
    })
}

fn place(bench: &Bench, name: u32) -> Place {
    let opening = bench.inventory.opening_of(&None, bench.now).unwrap();
    bench
        .inventory
        .place(&opening, bench.buyer_hash(name), bench.now)
        .unwrap()
        .describe()
}

/// True for about one in `every`, with no pattern.
fn one_in(every: u64, buyer: usize) -> bool {
    ((buyer as u64 + 1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .rotate_left(29)
        .wrapping_mul(0xbf58_476d_1ce4_e5b9)
        >> 32)
        .is_multiple_of(every)
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn the_first_who_are_there_win_however_fast_the_others_ask(stock in 1..40u32, rate in 2..300u32, every in 1..12u64) {
        let mut crowd = Crowd::new(900, stock, rate, |buyer| one_in(every, buyer));
        crowd.interval_of = |buyer| (buyer % 3 == 0).then_some(STEP_MILLIS);
        crowd.reaction_of = |buyer| Some(if buyer % 3 == 0 { 0 } else { 3000 });
        crowd.run_until(90);
        let first = (0..900).filter(|buyer| one_in(every, *buyer)).take(stock as usize);
        prop_assert_eq!(crowd.winners(), Vec::from_iter(first));
        let mut times = Vec::from_iter(crowd.admitted_at.iter().flatten());
        times.sort_unstable();
        for (earlier, at) in (1..).zip(times) {
            prop_assert!(earlier <= (at + 1000) * i64::from(rate) / 1000, "the pace is broken");
        }
    }
}

#[test]
fn a_room_that_has_mostly_gone_home_sells_out_with_good_estimates() {
    for rate in [5, 10, 20, 50, 100, 1000] {
        let mut crowd = Crowd::new(10_000, 100, rate, |buyer| one_in(20, buyer));
        crowd.run_until(45);
        let first = (0..10_000).filter(|buyer| one_in(20, *buyer)).take(100);
        assert_eq!(crowd.winners(), Vec::from_iter(first), "at {rate} a second");
        let share = crowd.share_of_good_estimates();
        assert!(share >= 0.9, "{share} at {rate} a second");
    }
}

#[test]
fn the_estimate_follows_the_pace_when_everyone_is_there() {
    let mut crowd = Crowd::new(600, 1000, 10, |_| true);
    crowd.run_until(64);
    assert_eq!(crowd.winners().len(), 600);
    assert!(crowd.share_of_good_estimates() >= 0.9);
}

#[test]
fn a_buyer_who_slept_goes_before_those_behind() {
    let mut crowd = Crowd::new(200, 200, 1, |buyer| buyer != 3);
    crowd.run_until(60);
    assert!(crowd.admitted_at[50].is_some() && crowd.admitted_at[3].is_none());
    crowd.agenda.push(Reverse((60_000, 3)));
    crowd.run_until(63);
    assert!(crowd.admitted_at[3].is_some());
}

#[test]
fn after_a_long_pause_the_first_who_are_still_there_win_and_the_pause_writes_next_to_nothing() {
    let mut crowd = Crowd::new(300, 10, 1, |_| true);
    crowd.interval_of = |buyer| (buyer > 30).then_some(STEP_MILLIS);
    crowd.run_until(3);
    crowd.pause(true);
    crowd.run_until(20);
    let version = crowd.bench.inventory.version;
    let mut expected = crowd.winners();
    crowd.agenda.retain(|Reverse((_, buyer))| *buyer >= 20);
    crowd.run_until(60);
    assert_eq!(crowd.bench.inventory.version, version);
    crowd.pause(false);
    crowd.run_until(80);
    expected.extend((20..).take(10 - expected.len()));
    assert_eq!(crowd.winners(), expected);
}

#[test]
fn a_call_that_falls_in_an_outage_is_made_again() {
    let mut crowd = Crowd::new(100, 5, 100, |buyer| buyer == 99);
    crowd.interval_of = |buyer| (buyer == 99).then_some(STEP_MILLIS);
    crowd.run_until(1);
    crowd.bench.now = crowd.opening.plus_seconds(30);
    crowd
        .agenda
        .extend((0..5).map(|buyer| Reverse((31_500, buyer))));
    crowd.run_until(40);
    assert_eq!(crowd.winners(), [0, 1, 2, 3, 4]);
}

#[test]
fn buyers_who_are_admitted_and_never_order_do_not_stop_the_room() {
    let mut crowd = Crowd::new(400, 5, 100, |_| true);
    crowd.reaction_of = |buyer| (buyer >= 150).then_some(500);
    crowd.run_until(14);
    assert_eq!(crowd.admitted_at.iter().flatten().count(), 5);
    crowd.run_until(180);
    assert_eq!(crowd.winners().len(), 5);
}

#[test]
fn the_advice_grows_with_the_distance_and_with_the_size_of_the_room() {
    let advice = |size: u32| {
        let crowd = Crowd::new(size, 10, 1, |_| false);
        [0, 200, size as usize - 1]
            .map(|buyer| place(&crowd.bench, crowd.names[buyer]).ask_again_seconds)
    };
    assert_eq!([advice(4000), advice(10_000)], [[1, 2, 7], [1, 2, 10]]);
}

#[test]
fn the_pace_resumes_after_an_outage() {
    for outage in [2, 5, 10, 60] {
        let mut crowd = Crowd::new(15_000, 5000, 20, |buyer| one_in(10, buyer));
        crowd.run_until(20);
        crowd.bench.now = crowd.bench.now.plus_seconds(outage);
        crowd.run_until(30 + outage);
        let before = crowd.winners().len();
        crowd.run_until(50 + outage);
        assert!(crowd.winners().len() - before >= 380, "after {outage} s");
    }
}
