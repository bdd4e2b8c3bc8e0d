//! One contending process. It takes and gives up locks in every way that the library offers.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rushgate_lock::{Error, Guard, Locks, RedisOptions};
use tokio::time::{sleep, timeout};

use crate::history::{self, Entry, Hold};

/// The files whose creation tells the contenders to finish, and then to look for leftovers.
pub const STOP: &str = "stop";
pub const AUDIT: &str = "audit";
const GLANCE: Duration = Duration::from_millis(20);

/// A group of locks, and how they are used.
struct Workload {
    prefix: &'static str,
    names: usize,
    tasks: usize,
    /// The longest hold, in leases.
    longest_hold: f64,
}

const BUSY_WORKLOADS: [Workload; 3] = [
    Workload {
        prefix: "hot",
        names: 1,
        tasks: 2,
        longest_hold: 0.002,
    },
    Workload {
        prefix: "wide",
        names: 48,
        tasks: 10,
        longest_hold: 0.0,
    },
    Workload {
        prefix: "brief",
        names: 6,
        tasks: 3,
        longest_hold: 0.1,
    },
];
/// Holds that outlast a lease, so that they depend on renewals.
const SLOW_WORKLOAD: Workload = Workload {
    prefix: "long",
    names: 12,
    tasks: 5,
    longest_hold: 1.8,
};

#[derive(clap::Args)]
pub struct Orders {
    #[arg(long)]
    seed: u64,
    #[arg(long)]
    lease_seconds: u64,
    /// Where the history goes; the signal files are beside it
    #[arg(long)]
    history: PathBuf,
    /// Take only long holds, so that a fault on a message is likely to hit a renewal
    #[arg(long)]
    slow: bool,
    /// Use shorter leases too
    #[arg(long)]
    mixed_leases: bool,
    #[arg(long)]
    no_replica_wait: bool,
    /// None for locks in memory
    urls: Vec<String>,
}

impl Orders {
    fn lease(&self) -> Duration {
        Duration::from_secs(self.lease_seconds)
    }
}

struct Contender {
    orders: Orders,
    locks: Locks,
    history: File,
    stopping: AtomicBool,
    /// The same moment on both clocks. The first is read first, so no conversion comes out late.
    epoch: (u64, Instant),
}

pub fn run(orders: Orders) {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    let mut runtime = match orders.seed % 2 {
        0 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    runtime
        .worker_threads(2)
        .enable_all()
        .build()
        .expect("a runtime")
        .block_on(contend(orders));
}

async fn contend(orders: Orders) {
    let history = File::options()
        .create(true)
        .append(true)
        .open(&orders.history);
    let contender = Arc::new(Contender {
        locks: connect(&orders).await,
        history: history.expect("open the history"),
        stopping: AtomicBool::new(false),
        epoch: (history::now(), Instant::now()),
        orders,
    });
    let mut random = StdRng::seed_from_u64(contender.orders.seed);
    let mut tasks = tokio::task::JoinSet::new();
    let busy: &[Workload] = if contender.orders.slow {
        &[]
    } else {
        &BUSY_WORKLOADS
    };
    for workload in busy.iter().chain([&SLOW_WORKLOAD]) {
        for _ in 0..workload.tasks {
            tasks.spawn(
                contender
                    .clone()
                    .work(workload, StdRng::from_rng(&mut random)),
            );
        }
    }
    contender.await_file(STOP).await;
    contender.stopping.store(true, Relaxed);
    tasks.join_all().await;
    contender.locks.flush().await;
    contender.write(Entry::Idle);
    contender.await_file(AUDIT).await;
    contender.audit().await;
    std::future::pending().await
}

/// Every setting is the default, but for the longest lease where the manual asks for it.
async fn connect(orders: &Orders) -> Locks {
    let mut options = RedisOptions::default().wait_for_replicas(!orders.no_replica_wait);
    if orders.mixed_leases || orders.urls.len() > 1 {
        options = options.max_lease(orders.lease());
    }
    loop {
        let outcome = match orders.urls.first() {
            None => Ok(Locks::memory()),
            Some(url) if url.starts_with("redis") => {
                Locks::redis_with(&orders.urls, options.clone()).await
            }
            Some(url) => Locks::database(url).await,
        };
        match outcome {
            Ok(locks) => return locks,
            Err(Error::Invalid(fault)) => panic!("{fault}"),
            Err(_) => sleep(GLANCE).await,
        }
    }
}

impl Contender {
    async fn work(self: Arc<Self>, workload: &'static Workload, mut random: StdRng) {
        let longest_hold = self.orders.lease().mul_f64(workload.longest_hold);
        while !self.stopping.load(Relaxed) {
            let name = format!(
                "{}:{}",
                workload.prefix,
                random.random_range(0..workload.names)
            );
            let asked = history::now();
            let outcome = match self.acquire(&name, &mut random).await {
                Ok(guard) => {
                    let length = longest_hold.mul_f64(random.random());
                    self.hold(&guard, asked, length).await;
                    end(guard, &mut random).await
                }
                Err(error) => Err(error),
            };
            match outcome {
                // A fixed lease is lost without any fault.
                Ok(()) | Err(Error::Lost) => {}
                Err(Error::Busy) => sleep(GLANCE.min(longest_hold / 50)).await,
                Err(Error::Invalid(fault)) => panic!("{fault}"),
                Err(_) => {
                    self.write(Entry::Failure(history::now()));
                    sleep(GLANCE).await;
                }
            }
            tokio::task::yield_now().await;
        }
    }

    async fn acquire(&self, name: &str, random: &mut StdRng) -> Result<Guard, Error> {
        let is_short = self.orders.mixed_leases && random.random_bool(0.5);
        let lease = if is_short {
            self.orders.lease() / 2
        } else {
            self.orders.lease()
        };
        let locks = match random.random_bool(0.1) {
            true => self.locks.with_fixed_lease(lease),
            false => self.locks.with_lease(lease),
        };
        let limit = Duration::from_micros(1 << random.random_range(8..20));
        match random.random_range(0..10) {
            0..4 => locks.acquire(name).await,
            4..6 => locks.acquire_within(name, limit).await,
            6..9 => locks.try_acquire(name).await,
            _ => timeout(limit / 64, locks.acquire(name))
                .await
                .unwrap_or(Err(Error::Busy)),
        }
    }

    /// Records a guard's promise: from its grant until it runs out or is about to be given up.
    async fn hold(&self, guard: &Guard, asked: u64, length: Duration) {
        let (from, began) = (history::now(), Instant::now());
        loop {
            let now = history::now();
            let valid_until = self.epoch.0 + (guard.valid_until() - self.epoch.1).as_nanos() as u64;
            let (name, token) = (guard.name().to_owned(), guard.token().get());
            self.write(Entry::Hold(Hold {
                name,
                token,
                asked,
                from,
                until: now.min(valid_until),
            }));
            if began.elapsed() >= length || !guard.is_held() || self.stopping.load(Relaxed) {
                return;
            }
            let pause = length.saturating_sub(began.elapsed()).min(GLANCE * 5);
            timeout(pause, guard.lost()).await.ok();
        }
    }

    async fn audit(&self) {
        let workloads = BUSY_WORKLOADS.iter().chain([&SLOW_WORKLOAD]);
        let names = workloads.flat_map(|it| (0..it.names).map(|n| format!("{}:{n}", it.prefix)));
        for name in names.collect::<Vec<_>>() {
            if !self.is_free(&name).await {
                // A queue lapses 3 s after the last sign of a waiter.
                sleep(self.orders.lease() + Duration::from_secs(3)).await;
                let outlived_lease = !self.is_free(&name).await;
                self.write(Entry::Leftover {
                    name,
                    outlived_lease,
                });
            }
        }
        self.write(Entry::Audited);
    }

    async fn is_free(&self, name: &str) -> bool {
        loop {
            match self.locks.status(name).await {
                Ok(status) => return status.holder.is_none() && status.waiters == 0,
                Err(_) => sleep(GLANCE).await,
            }
        }
    }

    async fn await_file(&self, name: &str) {
        while !self.orders.history.with_file_name(name).exists() {
            sleep(GLANCE).await;
        }
    }

    /// Unbuffered, so that a kill loses nothing.
    fn write(&self, entry: Entry) {
        (&self.history)
            .write_all(format!("{entry}\n").as_bytes())
            .expect("write the history");
    }
}

async fn end(guard: Guard, random: &mut StdRng) -> Result<(), Error> {
    match random.random_range(0..10) {
        0..5 => guard.release().await,
        5..7 => guard.run(async {}).await,
        7 => timeout(Duration::ZERO, guard.release())
            .await
            .unwrap_or(Ok(())),
        _ => {
            drop(guard);
            Ok(())
        }
    }
}
