//! Measures `rushgate-lock` beside rslock, on private servers. Absolute figures wander from run to
//! run, so each is printed with its ratio to the peer's in the same run.

mod contestant;
mod load;
mod scenarios;

use std::time::Duration;

use clap::{Parser, ValueEnum};

use crate::scenarios::Bench;

#[derive(Parser)]
struct Args {
    /// What to measure; everything by default
    scenarios: Vec<Scenario>,
    /// The length of one measurement, in milliseconds
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(100..=60_000))]
    millis: u64,
    /// Contestants take turns this many times, and the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scenario {
    /// Hold 100,000 locks for more than two leases
    Many,
    /// 256 tasks with their own keys, on one Redis
    OwnKeys,
    /// The same on a quorum of five
    Quorum,
    /// One task, on one Redis and on a quorum
    OneTask,
    /// 4 clients of 16 tasks on one key, without work and with 1 ms of it
    HotKey,
    /// One task, with one of five nodes frozen
    Frozen,
    /// What each backend costs
    Backends,
}

fn main() {
    // Clients meet at a barrier, where the others would wait for ever for one that has failed.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let args = Args::parse();
    let bench = Bench {
        length: Duration::from_millis(args.millis),
        rounds: args.rounds.into(),
    };
    let all = Scenario::value_variants();
    for scenario in if args.scenarios.is_empty() {
        all
    } else {
        &args.scenarios
    } {
        match scenario {
            Scenario::Many => scenarios::many(),
            Scenario::OwnKeys => bench.own_keys(1, 256),
            Scenario::Quorum => bench.own_keys(5, 256),
            Scenario::OneTask => [1, 5]
                .into_iter()
                .for_each(|nodes| bench.own_keys(nodes, 1)),
            Scenario::HotKey => bench.hot_key(),
            Scenario::Frozen => bench.frozen(),
            Scenario::Backends => bench.backends(),
        }
    }
}
