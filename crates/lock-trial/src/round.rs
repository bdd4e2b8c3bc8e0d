//! One round: start, inject faults, recover, contend in calm, stop, and check.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rushgate_testkit::process::Scratch;

use crate::backend::{Backend, Kind};
use crate::checker::{self, Finding};
use crate::clients::{self, Client};
use crate::contender::{AUDIT, STOP};
use crate::history::{self, Entry, SECOND};
use crate::{faults, schedule};

/// Long enough for a Sentinel group or a Cluster to sort itself out.
const PATIENCE: Duration = Duration::from_secs(90);
/// After a lease and this long without a failure, nothing that a fault left behind can remain:
/// neither a late message, nor a lock, nor a place in a queue.
const SETTLING: u64 = 3 * SECOND;

pub struct Outcome {
    pub faults: Vec<String>,
    pub grants: usize,
    pub findings: Vec<Finding>,
}

pub fn run(kind: Kind, seed: u64, length: Duration) -> Outcome {
    let folder = Scratch::new();
    let mut backend = Backend::start(kind, &folder);
    let mut clients = clients::start(kind, &backend, seed, &folder);
    let is_hold = |entry: &Entry| matches!(entry, Entry::Hold(_));
    let began = await_all(&mut clients, "a first grant", |entries| {
        entries.iter().any(is_hold)
    });
    let schedule = schedule::plan(backend.shape, seed, length);
    let faults = faults::inject(schedule, &mut backend, &mut clients);
    let calm = clients::lease_seconds(backend.shape, seed) * SECOND + SETTLING;
    let calm_from = began.and_then(|()| finish(&mut clients, calm, &folder));

    let entries: Vec<_> = clients.iter().flat_map(Client::entries).collect();
    let grants = checker::holds_by_name(&entries)
        .values()
        .map(Vec::len)
        .sum();
    let mut findings = checker::check(&entries, *calm_from.as_ref().unwrap_or(&history::now()));
    findings.extend(calm_from.err().map(Finding::Stuck));
    Outcome {
        faults,
        grants,
        findings,
    }
}

/// Returns when the calm began, or what the clients never did.
fn finish(clients: &mut [Client], calm: u64, folder: &Scratch) -> Result<u64, String> {
    let healed = history::now();
    let has_recovered = |entries: &[Entry]| {
        let failures = entries.iter().filter_map(|entry| match entry {
            Entry::Failure(time) => Some(*time),
            _ => None,
        });
        let quiet_from = failures.max().unwrap_or(0).max(healed);
        entries
            .iter()
            .any(|it| matches!(it, Entry::Hold(hold) if hold.from > quiet_from + calm))
    };
    await_all(clients, "grants without failures", has_recovered)?;
    let calm_from = history::now() - calm;
    std::fs::write(folder.join(STOP), "").expect("tell the clients to stop");
    await_all(clients, "the end of every wait", |entries| {
        entries.contains(&Entry::Idle)
    })?;
    std::fs::write(folder.join(AUDIT), "").expect("tell the clients to audit");
    await_all(clients, "an audit", |entries| {
        entries.contains(&Entry::Audited)
    })?;
    Ok(calm_from)
}

fn await_all(
    clients: &mut [Client],
    what: &str,
    is_done: impl Fn(&[Entry]) -> bool,
) -> Result<(), String> {
    let began = Instant::now();
    while !clients
        .iter()
        .all(|client| is_done(&client.latest_entries()))
    {
        clients.iter_mut().for_each(Client::assert_alive);
        if began.elapsed() > PATIENCE {
            return Err(format!("a client never got to {what}"));
        }
        sleep(Duration::from_millis(250));
    }
    Ok(())
}
