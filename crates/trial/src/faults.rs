//! The faults of a trial. Nodes, Redis and the database are broken side by side, each on a schedule
//! that follows from the seed alone.

use std::thread::sleep;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::node::Node;
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::RedisServer;
use rushgate_testkit::replication::Replica;

use crate::shop::{Redis, fill_disk, skew_clock};

/// Longer than a lease, and than the database waits for a silent transaction.
const PAST_THE_LEASE: Duration = Duration::from_millis(3400);

fn pause(random: &mut StdRng, millis: std::ops::Range<u64>) {
    sleep(Duration::from_millis(random.random_range(millis)));
}

/// Injects `count` faults, and goes through every kind before it repeats one.
fn schedule(
    kinds: &[&'static str],
    count: usize,
    random: &mut StdRng,
    mut inject: impl FnMut(&'static str, &mut StdRng),
) -> Vec<&'static str> {
    let mut done = Vec::new();
    while done.len() < count && !kinds.is_empty() {
        let mut round = kinds.to_vec();
        round.shuffle(random);
        for kind in round.into_iter().take(count - done.len()) {
            pause(random, 300..1300);
            inject(kind, random);
            done.push(kind);
        }
    }
    done
}

pub fn of_nodes(
    nodes: &mut [Node],
    on_sqlite: bool,
    count: usize,
    random: &mut StdRng,
) -> Vec<&'static str> {
    // SQLite's clock and its write lock are the node's own, so a wrong clock or a freeze there is a
    // fault of the database, which the promises do not cover.
    let kinds = match on_sqlite {
        true => &["node killed", "rolling restart", "disk full"][..],
        false => &[
            "node killed",
            "node killed",
            "rolling restart",
            "node frozen",
            "node's clock off",
        ],
    };
    schedule(kinds, count, random, |kind, random| {
        let chosen = random.random_range(0..nodes.len());
        let node = &mut nodes[chosen];
        match kind {
            "node killed" => node.restart(),
            "node frozen" => {
                node.process.freeze();
                sleep(PAST_THE_LEASE);
                node.process.thaw();
            }
            "node's clock off" => {
                skew_clock(node, if random.random() { "+17m" } else { "-9m" });
                node.restart();
            }
            "disk full" => {
                nodes.iter().for_each(|node| fill_disk(node, true));
                pause(random, 100..600);
                nodes.iter().for_each(|node| fill_disk(node, false));
            }
            _ => nodes.iter_mut().for_each(|node| {
                assert_eq!(node.process.terminate(), 0, "{}", node.process.output());
                node.restart();
            }),
        }
    })
}

fn upset(server: &mut RedisServer, kind: &str, random: &mut StdRng) {
    match kind {
        "Redis wiped" => drop(server.cli(&["FLUSHALL"])),
        "Redis frozen" => {
            server.process.freeze();
            pause(random, 200..900);
            server.process.thaw();
        }
        "Redis full" => {
            server.cli(&["CONFIG", "SET", "maxmemory", "1"]);
            pause(random, 200..900);
            server.cli(&["CONFIG", "SET", "maxmemory", "0"]);
        }
        "Redis killed" => {
            server.process.kill();
            pause(random, 0..900);
            server.restart();
        }
        _ => server.restart(),
    }
}

pub fn of_redis(redis: &mut Redis, count: usize, random: &mut StdRng) -> Vec<&'static str> {
    match redis {
        Redis::Plain(servers) => {
            let kinds = match servers.len() {
                0 => &[][..],
                1 => &["Redis killed", "Redis wiped", "Redis frozen", "Redis full"],
                _ => &[
                    "two of five lost",
                    "one of five restarted empty",
                    "Redis frozen",
                ],
            };
            schedule(kinds, count, random, |kind, random| {
                let (first, count) = (random.random_range(0..servers.len()), servers.len());
                if kind == "two of five lost" {
                    servers[(first + 1) % count].process.kill();
                    upset(&mut servers[first], "Redis killed", random);
                    servers[(first + 1) % count].restart();
                } else {
                    upset(&mut servers[first], kind, random);
                }
            })
        }
        Redis::Sentinel(group) => {
            let mut done = schedule(
                &["Redis wiped", "Redis full"],
                count.saturating_sub(1),
                random,
                |kind, random| upset(&mut group.master, kind, random),
            );
            // The replica hears nothing of the locks that the master grants last.
            group.replica.process.freeze();
            group.master.cli(&["CLIENT", "KILL", "TYPE", "replica"]);
            sleep(Duration::from_millis(200));
            group.master.process.kill();
            group.replica.process.thaw();
            group.fail_over();
            done.push("Sentinel failover");
            done
        }
        Redis::Cluster(cluster) => {
            let mut shards = 0..cluster.masters.len();
            let kinds = [
                "Cluster failover",
                "Redis wiped",
                "Redis full",
                "Redis full",
            ];
            let mut done = schedule(
                &kinds[1..],
                count.saturating_sub(1),
                random,
                |kind, random| {
                    upset(
                        &mut cluster.masters[random.random_range(0..3)],
                        kind,
                        random,
                    );
                },
            );
            cluster.fail_over(shards.nth(random.random_range(0..3)).unwrap_or(0));
            done.push(kinds[0]);
            done
        }
    }
}

pub fn of_database(
    server: &mut DatabaseServer,
    proxy: &Proxy,
    count: usize,
    random: &mut StdRng,
) -> Vec<&'static str> {
    let mut kinds = vec!["database killed", "all connections cut after COMMIT"];
    kinds.extend(
        [
            "connection cut before COMMIT",
            "connection cut after COMMIT",
        ]
        .repeat(count.clamp(4, 16) / 2 - 1),
    );
    schedule(&kinds, count, random, |kind, random| {
        // An order's INSERT travels with its COMMIT, and the transaction's locks are asked for before.
        let (commit, faults) = ("INSERT INTO rushgate_orders", proxy.faults());
        match kind {
            "database killed" => return server.restart(),
            "connection cut before COMMIT" => proxy.lose_reply_to("ORDER BY id FOR UPDATE"),
            "connection cut after COMMIT" => proxy.lose_reply_to(commit),
            _ => proxy.cut_at_reply_to(commit),
        }
        rushgate_testkit::process::wait_for("the fault to strike", || {
            (proxy.faults() > faults).then_some(())
        });
        pause(random, 0..400);
        proxy.heal();
    })
}

pub fn of_replicated_database(
    primary: &mut DatabaseServer,
    replica: &mut Replica,
    proxy: &Proxy,
    count: usize,
    random: &mut StdRng,
) -> Vec<&'static str> {
    let kinds = ["planned switchover", "failover"];
    schedule(&kinds, count, random, |kind, random| {
        if kind == "planned switchover" {
            let mut old_primary = replica.switch_over(primary);
            proxy.redirect(primary.port());
            // Open connections go on reading the old primary while the new one takes orders.
            pause(random, 2000..5000);
            old_primary.crash();
        } else {
            // The primary dies with commits that its replica never gets. None may have been answered.
            replica.link.stall();
            pause(random, 300..1200);
            replica.fail_over(primary);
            proxy.retarget(primary.port());
        }
        // The next fault should strike nodes that are selling again.
        pause(random, 1000..2000);
    })
}
