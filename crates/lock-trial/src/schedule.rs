//! Which faults strike when. A seed always gives the same schedule, though not the same timing of
//! the processes that it strikes.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rushgate_testkit::proxy::{Direction, Mishap, Trap};

use crate::backend::Shape;

#[derive(Clone, Debug)]
pub enum Fault {
    /// Strikes the next message between one client and some of the servers.
    Message(Trap),
    LoseWakeUps,
    CutOffClient,
    PauseClient,
    KillClient,
    PauseServer,
    PauseMajority,
    PauseReplicas,
    PauseCommands,
    RestartServer,
    RestartFromSnapshot,
    RestartMaster,
    StopServer,
    WipeServer,
    FlushScripts,
    /// Promotes a replica while its master still runs and takes writes.
    ForceFailover,
    /// Kills a master whose replicas have missed its last writes.
    LoseMaster,
    RestartDatabase,
    PauseDatabase,
    LockRow,
}

pub struct Event {
    pub at: Duration,
    pub fault: Fault,
    /// How long the fault lasts, if it is of a kind that lasts.
    pub length: Duration,
    /// Random numbers that choose the client and the servers.
    pub client: usize,
    pub server: usize,
}

pub fn plan(shape: Shape, seed: u64, length: Duration) -> Vec<Event> {
    let mut random = StdRng::seed_from_u64(seed);
    let menu = process_faults(shape);
    let mut events = Vec::new();
    let mut add = |mean_gap: Duration, choose: &dyn Fn(&mut StdRng) -> Fault| {
        let mut at = mean_gap.mul_f64(random.random());
        while at < length {
            events.push(Event {
                at,
                fault: choose(&mut random),
                length: fault_length(&mut random),
                client: random.random::<u16>().into(),
                server: random.random::<u16>().into(),
            });
            at += mean_gap.mul_f64(random.random_range(0.0..2.0));
        }
    };
    let client_faults = [Fault::PauseClient, Fault::PauseClient, Fault::KillClient];
    add(Duration::from_millis(1200), &|random| {
        client_faults.choose(random).expect("some").clone()
    });
    if !menu.is_empty() {
        // Often enough to overlap, and seldom enough that locks are held when the next one comes.
        add(Duration::from_millis(1700), &|random| {
            menu.choose(random).expect("some").clone()
        });
        let gap = if shape == Shape::Database { 250 } else { 110 };
        add(Duration::from_millis(gap), &message_fault);
    }
    events.sort_by_key(|event| event.at);
    events
}

/// Lengths on both sides of Redis's timeout, and of the lease.
fn fault_length(random: &mut StdRng) -> Duration {
    Duration::from_millis(match random.random_range(0..10) {
        0..4 => random.random_range(1..100),
        4..8 => random.random_range(300..800),
        _ => random.random_range(800..1600),
    })
}

fn message_fault(random: &mut StdRng) -> Fault {
    let direction = if random.random() {
        Direction::Request
    } else {
        Direction::Reply
    };
    let mishap = match random.random_range(0..20) {
        0 => return Fault::LoseWakeUps,
        1 => return Fault::CutOffClient,
        2..4 => Mishap::Drop,
        4..9 => Mishap::Cut,
        9..15 if direction == Direction::Request => Mishap::Straggle(fault_length(random)),
        _ => Mishap::Delay(fault_length(random)),
    };
    Fault::Message(Trap {
        direction,
        text: String::new(),
        mishap,
    })
}

fn process_faults(shape: Shape) -> Vec<Fault> {
    use Fault::*;
    let mut faults = match shape {
        Shape::Memory | Shape::Sqlite => return Vec::new(),
        Shape::Database => return vec![RestartDatabase, PauseDatabase, LockRow, LockRow, LockRow],
        Shape::Single => vec![RestartServer],
        Shape::Quorum => vec![
            PauseMajority,
            PauseMajority,
            PauseMajority,
            WipeServer,
            StopServer,
        ],
        Shape::Sentinel | Shape::Cluster => {
            vec![
                RestartMaster,
                RestartMaster,
                PauseReplicas,
                StopServer,
                ForceFailover,
                LoseMaster,
            ]
        }
    };
    faults.extend([
        PauseServer,
        PauseCommands,
        RestartServer,
        RestartFromSnapshot,
        FlushScripts,
    ]);
    faults
}
