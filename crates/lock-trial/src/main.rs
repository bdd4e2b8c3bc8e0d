//! The lock's fault trial. Processes contend for locks while servers, clients and single messages
//! fail on a seeded schedule. Each writes down when its guards said that they were held, and a
//! checker then looks for overlaps, tokens that did not rise, leaked locks and stuck waiters.

mod backend;
mod checker;
mod clients;
mod contender;
mod faults;
mod history;
mod round;
mod schedule;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, Subcommand, ValueEnum};

use crate::backend::Kind;

#[derive(Parser)]
struct Options {
    /// Go on until this many faults have struck
    #[arg(long, default_value_t = 10_000)]
    faults: usize,
    /// And until this many grants have been checked, not counting those in memory
    #[arg(long, default_value_t = 1_000_000)]
    grants: usize,
    /// Give up after this many minutes
    #[arg(long, default_value_t = 60)]
    minutes: u64,
    /// For how many seconds each round injects faults
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=300))]
    seconds: u64,
    /// The first round's seed, which sets its schedule; each next round adds one
    #[arg(long)]
    seed: Option<u64>,
    /// The backends that take turns [default: all]
    #[arg(long, value_delimiter = ',')]
    backend: Vec<Kind>,
    /// A backend to leave out
    #[arg(long)]
    skip: Vec<Kind>,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Role {
    #[command(hide = true)]
    Contend(contender::Orders),
}

fn main() -> ExitCode {
    let options = Options::parse();
    if let Some(Role::Contend(orders)) = options.role {
        contender::run(orders);
        return ExitCode::SUCCESS;
    }
    let mut kinds = options.backend.clone();
    if kinds.is_empty() {
        kinds = Kind::value_variants().to_vec();
    }
    kinds.retain(|kind| !options.skip.contains(kind));
    let began = Instant::now();
    let mut faults = BTreeMap::<String, usize>::new();
    let mut grants = 0;
    let seeds = options.seed.unwrap_or_else(|| rand::random::<u32>().into())..;
    for (number, (seed, &kind)) in seeds.zip(kinds.iter().cycle()).enumerate() {
        let outcome = round::run(kind, seed, Duration::from_secs(options.seconds));
        println!(
            "seed {seed}, {kind}: {} faults, {} grants",
            outcome.faults.len(),
            outcome.grants
        );
        if !outcome.findings.is_empty() {
            outcome
                .findings
                .iter()
                .take(10)
                .for_each(|finding| println!("  {finding}"));
            println!(
                "BROKEN. Replay this schedule with: scripts/lock-trial --backend {kind} --seed \
                 {seed} --seconds {} --faults 1 --grants 0",
                options.seconds
            );
            return ExitCode::FAILURE;
        }
        for fault in outcome.faults {
            *faults.entry(fault).or_default() += 1;
        }
        if kind != Kind::Memory {
            grants += outcome.grants;
        }
        let struck: usize = faults.values().sum();
        if number + 1 >= kinds.len() && struck >= options.faults && grants >= options.grants {
            faults
                .iter()
                .for_each(|(fault, count)| println!("{count:>6}  {fault}"));
            let seconds = began.elapsed().as_secs();
            println!("Clean: {struck} faults and {grants} grants in {seconds} s.");
            return ExitCode::SUCCESS;
        }
        if began.elapsed() > Duration::from_secs(options.minutes * 60) {
            break;
        }
    }
    println!("Stopped with nothing found, but short of the faults and grants that were asked for.");
    ExitCode::FAILURE
}
