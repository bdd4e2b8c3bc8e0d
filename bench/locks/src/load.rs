//! Tasks that acquire and release for a fixed time.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::runtime::{Builder, Runtime};

use crate::contestant::{Client, Contestant};

#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub urls: &'a [String],
    /// Each has a runtime and connections of its own, as a process would.
    pub clients: usize,
    /// One means tokio's current-thread runtime.
    pub threads: usize,
    pub tasks: usize,
    pub one_key: bool,
    /// How long a holder works. Its runtime goes on meanwhile, as during a database call.
    pub work: Duration,
    pub length: Duration,
}

pub struct Outcome {
    /// Acquire-and-release pairs per second.
    pub rate: f64,
    /// The fewest and the most turns of any task, as shares of the mean.
    pub shares: (f64, f64),
    pub time_held: f64,
    /// Sorted.
    waits: Vec<Duration>,
}

#[derive(Default)]
struct Tally {
    waits: Vec<Duration>,
    /// Turns that began before the end.
    turns: usize,
    held: Duration,
}

pub fn runtime(threads: usize) -> Runtime {
    let mut builder = if threads == 1 {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    builder
        .worker_threads(threads)
        .enable_all()
        .build()
        .expect("start a runtime")
}

impl Load<'_> {
    pub fn run(self, contestant: Contestant) -> Outcome {
        self.run_after(contestant, || ())
    }

    /// Calls `fault` once all are connected, before the clock starts.
    pub fn run_after(self, contestant: Contestant, fault: impl FnOnce()) -> Outcome {
        let start = Barrier::new(self.clients + 1);
        let client = |number: usize| {
            let runtime = runtime(self.threads);
            let clients = runtime.block_on(contestant.connect(self.urls));
            start.wait();
            start.wait();
            let end = Instant::now() + self.length;
            let tasks =
                clients
                    .iter()
                    .cycle()
                    .take(self.tasks)
                    .enumerate()
                    .map(|(task, client)| {
                        let name = if self.one_key {
                            "hot".into()
                        } else {
                            format!("key:{number}:{task}")
                        };
                        runtime.spawn(take_turns(
                            client.clone(),
                            name,
                            self.one_key,
                            self.work,
                            end,
                        ))
                    });
            runtime
                .block_on(try_join_all(tasks))
                .expect("the tasks to finish")
        };
        let tallies: Vec<Tally> = thread::scope(|scope| {
            let threads: Vec<_> = (0..self.clients)
                .map(|n| scope.spawn(move || client(n)))
                .collect();
            start.wait();
            fault();
            start.wait();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("a client"))
                .collect()
        });
        Outcome::of(tallies, self.length)
    }
}

async fn take_turns(
    client: Client,
    name: String,
    shared: bool,
    work: Duration,
    end: Instant,
) -> Tally {
    static OCCUPIED: AtomicBool = AtomicBool::new(false);
    let mut tally = Tally::default();
    loop {
        let asked = Instant::now();
        if asked >= end {
            return tally;
        }
        let held = client.acquire(&name).await;
        let granted = Instant::now();
        if shared {
            assert!(
                !OCCUPIED.swap(true, Ordering::SeqCst),
                "two holders at once"
            );
            // A tokio timer would round a millisecond up to two.
            while granted.elapsed() < work {
                tokio::task::yield_now().await;
            }
            OCCUPIED.store(false, Ordering::SeqCst);
        }
        tally.waits.push(granted - asked);
        if granted < end {
            tally.turns += 1;
            tally.held += if shared {
                granted.elapsed()
            } else {
                Duration::ZERO
            };
        }
        held.release().await;
    }
}

impl Outcome {
    fn of(tallies: Vec<Tally>, length: Duration) -> Self {
        let turns = || tallies.iter().map(|tally| tally.turns as f64);
        let total: f64 = turns().sum();
        let mean = total / tallies.len() as f64;
        let mut waits: Vec<_> = tallies
            .iter()
            .flat_map(|tally| &tally.waits)
            .copied()
            .collect();
        waits.sort_unstable();
        Self {
            rate: total / length.as_secs_f64(),
            shares: (
                turns().fold(f64::MAX, f64::min) / mean,
                turns().fold(0.0, f64::max) / mean,
            ),
            time_held: tallies
                .iter()
                .map(|tally| tally.held)
                .sum::<Duration>()
                .div_duration_f64(length),
            waits,
        }
    }

    /// A percentile of the time to acquire, in milliseconds.
    pub fn wait_ms(&self, percent: usize) -> f64 {
        self.waits[(self.waits.len() - 1) * percent / 100].as_secs_f64() * 1000.0
    }
}
