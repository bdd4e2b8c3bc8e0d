//! The fixed seeds that every build must pass.

use std::ops::ControlFlow;

use rushgate_simulator::{simulate, simulate_many};

#[test]
fn the_promises_hold_with_the_first_seeds() {
    let mut faults = 0;
    let outcome = simulate_many(1, 1000, |report| {
        faults += report.faults.values().sum::<u64>();
        if report.findings.is_empty() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break((report.seed, report.findings))
        }
    });
    assert_eq!(outcome, ControlFlow::Continue(()));
    assert!(faults > 50_000, "only {faults} faults struck");
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 1..20 {
        assert_eq!(simulate(seed, true), simulate(seed, true));
    }
    assert_ne!(simulate(1, true).trace, simulate(2, true).trace);
}
