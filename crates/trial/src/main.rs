//! The long fault trial. It runs rounds on every database and Redis set-up in turn.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use rushgate_trial::shop::{Brand, Plan, Topology};
use rushgate_trial::trial::round;

#[derive(Parser)]
struct Options {
    /// Go on until this many faults have been injected
    #[arg(long, default_value_t = 1000)]
    faults: usize,
    /// And until this many orders have been checked
    #[arg(long, default_value_t = 1_000_000)]
    orders: usize,
    /// Start no round after this many minutes
    #[arg(long, default_value_t = 60)]
    minutes: u64,
    /// The first round's seed, which sets its set-up and its schedule; each next round adds one
    #[arg(long)]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let binary = std::env::current_exe()
        .expect("this program's path")
        .with_file_name("rushgate");
    let (began, mut faults, mut orders) = (Instant::now(), BTreeMap::<&str, usize>::new(), 0);
    let mut item_events = BTreeMap::<String, usize>::new();
    let mut queue_counts = BTreeMap::<String, usize>::new();
    let mut itinerary_counts = BTreeMap::<&str, usize>::new();
    for seed in options.seed.unwrap_or_else(|| rand::random::<u32>().into()).. {
        let database = [
            Some(Brand::MariaDb),
            Some(Brand::Postgres),
            None,
            Some(Brand::MySql),
        ][seed as usize % 4];
        let topology = [
            Topology::Single,
            Topology::Sentinel,
            Topology::Single,
            Topology::Quorum,
            Topology::Cluster,
        ][seed as usize % 5];
        // Every second round on MariaDB and on PostgreSQL has a replica to fail over to.
        let replicated =
            matches!(database, Some(Brand::MariaDb | Brand::Postgres)) && seed % 8 >= 4;
        println!(
            "seed {seed}: {}{}, {topology:?}",
            database.map_or("SQLite".into(), |brand| format!("{brand:?}")),
            if replicated { " with a replica" } else { "" }
        );
        let plan = Plan::new(&binary, database).topology(topology);
        let verdict = if replicated {
            // A failover takes several times as long as the database's other faults.
            round(plan.replicated(), seed, 192, [24, 40, 8])
        } else {
            round(plan, seed, 192, [24, 40, 36])
        };
        if !verdict.findings.is_empty() {
            verdict
                .findings
                .iter()
                .take(20)
                .for_each(|finding| println!("  {finding}"));
            println!(
                "BROKEN. Replay this schedule with: scripts/trial --seed {seed} --faults 1 --orders 1"
            );
            return ExitCode::FAILURE;
        }
        verdict
            .faults
            .into_iter()
            .for_each(|(kind, count)| *faults.entry(kind).or_default() += count);
        for (kind, count) in verdict.item_events {
            *item_events.entry(kind).or_default() += count;
        }
        for (what, count) in verdict.queue_counts {
            *queue_counts.entry(what).or_default() += count;
        }
        for (what, count) in verdict.itinerary_counts {
            *itinerary_counts.entry(what).or_default() += count;
        }
        orders += verdict.orders;
        let injected: usize = faults.values().sum();
        println!(
            "  clean; so far {injected} faults and {orders} orders in {} s",
            began.elapsed().as_secs()
        );
        if injected >= options.faults && orders >= options.orders
            || began.elapsed() > Duration::from_secs(options.minutes * 60)
        {
            break;
        }
    }
    faults
        .iter()
        .for_each(|(kind, count)| println!("{count:>6}  {kind}"));
    println!("The sales with items had these events:");
    for (kind, count) in item_events {
        println!("{count:>6}  {kind}");
    }
    println!("The waiting rooms, lists and draws had:");
    for (what, count) in queue_counts {
        println!("{count:>6}  {what}");
    }
    println!("The travellers had:");
    for (what, count) in itinerary_counts {
        println!("{count:>6}  {what}");
    }
    println!(
        "None oversold, duplicated, lost, booked in part or served out of turn, and all stock could be sold afterwards."
    );
    ExitCode::SUCCESS
}
