//! The simulator's command line.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::process::ExitCode;

use clap::Parser;
use rushgate_simulator::{simulate, simulate_many};

#[derive(Parser)]
#[command(name = "scripts/simulate")]
struct Options {
    /// The first run's seed; each next run adds one
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many runs to make
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
    /// Make one run, and print everything that happens in it
    #[arg(long, conflicts_with = "runs")]
    trace: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if options.trace {
        let report = simulate(options.seed, true);
        report
            .trace
            .iter()
            .chain(&report.findings)
            .for_each(|line| println!("{line}"));
        return ExitCode::from(u8::from(!report.findings.is_empty()));
    }
    let mut faults = BTreeMap::<&str, u64>::new();
    let mut answers = BTreeMap::<&str, u64>::new();
    let mut digest = 0_u64;
    let outcome = simulate_many(options.seed, options.runs, |report| {
        if !report.findings.is_empty() {
            return ControlFlow::Break(report);
        }
        for (totals, counts) in [(&mut faults, report.faults), (&mut answers, report.answers)] {
            counts
                .into_iter()
                .for_each(|(kind, count)| *totals.entry(kind).or_default() += count);
        }
        digest = digest.rotate_left(1) ^ report.digest;
        ControlFlow::Continue(())
    });
    if let ControlFlow::Break(report) = outcome {
        println!("BROKEN with seed {}:", report.seed);
        report
            .findings
            .iter()
            .take(10)
            .for_each(|finding| println!("  {finding}"));
        println!(
            "Watch it with: scripts/simulate --seed {} --trace",
            report.seed
        );
        return ExitCode::FAILURE;
    }
    for (title, counts) in [("Faults", &faults), ("Answers", &answers)] {
        println!("{title}:");
        counts
            .iter()
            .for_each(|(kind, count)| println!("{count:>10}  {kind}"));
    }
    println!(
        "Clean: {} runs from seed {}, with {} faults and {} answers. Digest {digest:016x}.",
        options.runs,
        options.seed,
        faults.values().sum::<u64>(),
        answers.values().sum::<u64>()
    );
    ExitCode::SUCCESS
}
