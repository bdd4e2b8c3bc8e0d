//! What a place and an entry add to a node's resident memory.

use std::time::Duration;

use anyhow::Result;

use super::Queue;
use crate::Options;
use crate::rig::Rig;

const BUYERS: u64 = 1_000_000;
/// Time for the allocator to return what the requests or the loading used.
const SETTLING_TIME: Duration = Duration::from_secs(3);

pub fn run(rig: &mut Rig, options: &Options) -> Result<String> {
    let buyers = options.shrunk(BUYERS);
    let places = measure(rig, Queue::Room, buyers)?;
    let fresh = &mut Rig::product(options.backend(), 1, &options.flag)?;
    let entries = measure(fresh, Queue::List, buyers)?;
    Ok(format!("a place takes {places}; an entry takes {entries}"))
}

fn resident_bytes(rig: &Rig) -> f64 {
    std::thread::sleep(SETTLING_TIME);
    rig.nodes[0].resident_megabytes() * 1e6
}

fn measure(rig: &mut Rig, queue: Queue, buyers: u64) -> Result<String> {
    queue.set_up(rig)?;
    let empty = resident_bytes(rig);
    queue.fill(rig, buyers)?;
    let filled = resident_bytes(rig);
    let began = std::time::Instant::now();
    let stored = queue.count_stored(rig)?;
    let restart = began.elapsed().as_secs_f64();
    let restarted = resident_bytes(rig);
    Ok(format!(
        "{:.0} bytes among {stored:.0}, over an empty node's {:.0} MB, and {:.0} bytes after a restart of {restart:.1} s",
        (filled - empty) / stored,
        empty / 1e6,
        (restarted - empty) / stored,
    ))
}
