//! Divides a batch of calls among the scripts.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::contended::Contended;
use super::keys;
use super::run::{Kind, Run};
use crate::claim::Request;
use crate::outbox::Call;

/// The runs for a batch: at most one of each kind, or on a Cluster that many for each slot.
pub(super) fn plan(
    calls: &[Call],
    clustered: bool,
    contended: &Contended,
    needs_queue: impl Fn(&Call) -> bool,
) -> Vec<Run> {
    let mut taken = FxHashSet::with_capacity_and_hasher(calls.len(), FxBuildHasher);
    let releases = calls
        .iter()
        .enumerate()
        .filter(|(_, call)| call.request == Request::Release);
    let last_release: FxHashMap<_, _> = releases
        .map(|(index, call)| (call.claim.serial, index))
        .collect();
    let mut runs: Vec<Run> = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let name = &*call.claim.name;
        let kind = match call.request {
            Request::Release if !contended.has(name) => Kind::Release,
            Request::Release => Kind::Queue,
            // Releases run first, so a request that a later release undoes must not run at all.
            _ if last_release
                .get(&call.claim.serial)
                .is_some_and(|&last| last > index) =>
            {
                continue;
            }
            Request::Renew { .. } => Kind::Renew,
            _ if needs_queue(call) => Kind::Queue,
            Request::Try | Request::Join if !contended.has(name) && taken.insert(name) => {
                Kind::Take {
                    lease_ms: call.claim.lease_ms,
                }
            }
            _ => Kind::Queue,
        };
        let slot = clustered.then(|| keys::slot(name.as_bytes()));
        match runs
            .iter_mut()
            .rfind(|run| (run.kind, run.slot) == (kind, slot))
        {
            Some(run) => run.calls.push(index),
            None => runs.push(Run::new(kind, slot, vec![index])),
        }
    }
    runs.sort_by_key(|run| run.kind);
    runs
}
