//! What is measured, and how it is printed.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::database::{Brand, DatabaseServer};
use rushgate_testkit::process::Scratch;
use rushgate_testkit::redis::RedisServer;
use rushgate_testkit::sentinel::SentinelGroup;

use crate::contestant::Contestant::{self, Rslock, Rushgate};
use crate::contestant::{LEASE, connect};
use crate::load::{Load, Outcome, runtime};

pub struct Bench {
    pub length: Duration,
    pub rounds: usize,
}

fn start_nodes(count: usize) -> (Vec<RedisServer>, Vec<String>) {
    let mut nodes: Vec<_> = (0..count).map(|_| RedisServer::start()).collect();
    // The order in which contenders take them.
    nodes.sort_by_cached_key(|node| node.info("run_id"));
    let urls = nodes.iter().map(RedisServer::url).collect();
    (nodes, urls)
}

impl Bench {
    fn load<'a>(&self, urls: &'a [String], tasks: usize) -> Load<'a> {
        let (work, length) = (Duration::ZERO, self.length);
        Load {
            urls,
            clients: 1,
            threads: 1,
            tasks,
            one_key: false,
            work,
            length,
        }
    }

    /// Each contestant's round with the median rate. They take turns, so drift hits all alike.
    fn compare(&self, load: Load, contestants: &[Contestant]) -> Vec<Outcome> {
        let mut rounds: Vec<Vec<Outcome>> = contestants.iter().map(|_| Vec::new()).collect();
        for _ in 0..self.rounds {
            for (outcomes, &contestant) in rounds.iter_mut().zip(contestants) {
                outcomes.push(load.run(contestant));
            }
        }
        let median = |mut outcomes: Vec<Outcome>| {
            outcomes.sort_by(|left, right| left.rate.total_cmp(&right.rate));
            outcomes.swap_remove(self.rounds / 2)
        };
        rounds.into_iter().map(median).collect()
    }

    pub fn own_keys(&self, nodes: usize, tasks: usize) {
        let (_servers, urls) = start_nodes(nodes);
        let mut contestants = vec![
            Rushgate,
            Rslock {
                connections: 1,
                retry_ms: 10,
            },
        ];
        contestants.extend((tasks > 1).then_some(Rslock {
            connections: 4,
            retry_ms: 10,
        }));
        for threads in [1, 2] {
            println!("\n{tasks} task(s), own keys, {nodes} node(s), {threads} thread(s)");
            let outcomes = self.compare(
                Load {
                    threads,
                    ..self.load(&urls, tasks)
                },
                &contestants,
            );
            for (contestant, outcome) in contestants.iter().zip(&outcomes) {
                println!("  {contestant:32}{:9.0} pairs/s", outcome.rate);
            }
            println!("  ratio to rslock's best: {:.2}", rate_ratio(&outcomes));
        }
    }

    pub fn hot_key(&self) {
        let (_server, urls) = start_nodes(1);
        let peers = [2, 10, 50].map(|retry_ms| Rslock {
            connections: 1,
            retry_ms,
        });
        let contestants = [&[Rushgate][..], &peers].concat();
        for work in [Duration::ZERO, Duration::from_millis(1)] {
            println!("\none key, 4 clients of 16 tasks, {work:?} of work");
            let (one_key, length) = (true, self.length * 2);
            let load = Load {
                clients: 4,
                one_key,
                work,
                length,
                ..self.load(&urls, 16)
            };
            let outcomes = self.compare(load, &contestants);
            for (contestant, outcome) in contestants.iter().zip(&outcomes) {
                let Outcome {
                    rate,
                    shares: (least, most),
                    time_held,
                    ..
                } = outcome;
                println!(
                    "  {contestant:32}{rate:9.0} turns/s, shares {least:.2}-{most:.2}, \
                     held {:.1}%, p99 wait {:.1} ms",
                    time_held * 100.0,
                    outcome.wait_ms(99)
                );
            }
            let best_wait = outcomes[1..]
                .iter()
                .map(|peer| peer.wait_ms(99))
                .fold(f64::MAX, f64::min);
            let wait_ratio = outcomes[0].wait_ms(99) / best_wait;
            println!(
                "  ratio to rslock's best: rate {:.2}, p99 wait {wait_ratio:.2}",
                rate_ratio(&outcomes)
            );
        }
    }

    pub fn frozen(&self) {
        let (mut servers, urls) = start_nodes(5);
        println!("\none task on 5 nodes, with the first in the order frozen: time to acquire");
        for contestant in [
            Rushgate,
            Rslock {
                connections: 1,
                retry_ms: 10,
            },
        ] {
            let load = Load {
                length: self.length * 2,
                ..self.load(&urls, 1)
            };
            let well = load.run(contestant);
            let frozen = load.run_after(contestant, || servers[0].process.freeze());
            servers[0].process.thaw();
            for (label, percent) in [("median", 50), ("p99", 99), ("worst", 100)] {
                let (well, frozen) = (well.wait_ms(percent), frozen.wait_ms(percent));
                let ratio = frozen / well;
                println!(
                    "  {contestant:32}{label:7}{well:8.3} ms, frozen {frozen:8.3} ms: {ratio:.2} times"
                );
            }
        }
    }

    pub fn backends(&self) {
        println!(
            "\npairs/s{:>20}{:>12}{:>12}",
            "1 task", "256 tasks", "one key"
        );
        let row = |backend: &str, urls: &[String]| {
            // Clients of the memory backend share nothing, so there all 64 tasks have one client.
            let clients = if urls.is_empty() { 1 } else { 4 };
            let hot = Load {
                clients,
                one_key: true,
                ..self.load(urls, 64 / clients)
            };
            let [one, many, hot] = [self.load(urls, 1), self.load(urls, 256), hot]
                .map(|load| self.compare(load, &[Rushgate])[0].rate);
            println!("  {backend:13}{one:12.0}{many:12.0}{hot:12.0}");
        };
        row("memory", &[]);
        row("one Redis", &[RedisServer::start().url()]);
        row("Sentinel", &[SentinelGroup::start().url()]);
        row("Cluster", &[RedisCluster::start().url()]);
        row("quorum of 5", &start_nodes(5).1);
        for (backend, brand) in [("PostgreSQL", Brand::Postgres), ("MariaDB", Brand::MariaDb)] {
            row(
                backend,
                &[DatabaseServer::start(brand, &[]).create_database()],
            );
        }
        let folder = Scratch::new();
        row(
            "SQLite",
            &[format!("sqlite:{}", folder.join("locks.db").display())],
        );
    }
}

fn rate_ratio(outcomes: &[Outcome]) -> f64 {
    outcomes[0].rate
        / outcomes[1..]
            .iter()
            .map(|peer| peer.rate)
            .fold(0.0, f64::max)
}

/// The memory figure is the whole process's peak, so this runs before any other scenario.
pub fn many() {
    const LOCKS: usize = 100_000;
    let server = RedisServer::start();
    runtime(2).block_on(async {
        let locks = connect(&[server.url()]).await;
        drop(
            locks
                .acquire("warm-up")
                .await
                .expect("a new server to sit out"),
        );
        let began = Instant::now();
        let acquire = async |number| {
            locks
                .acquire(format!("many:{number}"))
                .await
                .expect("acquire")
        };
        let guards: Vec<_> = stream::iter(0..LOCKS)
            .map(acquire)
            .buffer_unordered(256)
            .collect()
            .await;
        println!(
            "\n{LOCKS} locks with a lease of {LEASE:?}, taken in {:.2?}",
            began.elapsed()
        );
        tokio::time::sleep(LEASE * 5 / 2).await;
        let release = stream::iter(guards)
            .map(|guard| guard.release())
            .buffer_unordered(256);
        let kept = release
            .filter(|outcome| std::future::ready(outcome.is_ok()))
            .count()
            .await;
        let status = std::fs::read_to_string("/proc/self/status").expect("Linux's process status");
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .expect("a peak");
        println!(
            "  still held in Redis after 2.5 leases: {kept}; peak memory {}",
            peak.trim()
        );
    });
}
