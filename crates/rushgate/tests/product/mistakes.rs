//! The classic mistakes, each written as a wrong design on real servers. The checker must catch every
//! one, and must pass the product in the same scenario.

use std::time::Duration;

use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::process::wait_for;
use rushgate_testkit::redis::RedisServer;
use rushgate_testkit::sentinel::SentinelGroup;
use rushgate_trial::checker::{Evidence, Order, Purchase, Told};
use rushgate_trial::shop::Redis;
use rushgate_trial::sql::Sql;

use crate::faults::interrupt_a_turn;
use crate::support::*;

/// A node of the usual design, which trusts its lock: it counts the orders, and adds one if the single
/// unit is still there.
struct Seller {
    buyer: i64,
    sql: Sql,
    saw_stock: bool,
}

fn sellers<const N: usize>() -> [Seller; N] {
    let url = DatabaseServer::shared(Brand::MariaDb).create_database();
    Sql::connect(&url).run("CREATE TABLE orders (buyer BIGINT)");
    std::array::from_fn(|buyer| Seller {
        buyer: buyer as i64,
        sql: Sql::connect(&url),
        saw_stock: false,
    })
}

impl Seller {
    fn look(&mut self, has_lock: bool) {
        self.saw_stock = has_lock && self.sql.run("BEGIN; SELECT COUNT(*) FROM orders") == [0];
    }

    fn write(&mut self) {
        self.saw_stock.then(|| {
            self.sql
                .run(&format!("INSERT INTO orders VALUES ({})", self.buyer))
        });
    }

    fn sell(&mut self) {
        self.write();
        self.sql.run("COMMIT");
    }

    fn lock(&self, redis: &RedisServer, millis: u32) -> bool {
        redis.cli(&[
            "SET",
            "lock",
            &self.buyer.to_string(),
            "NX",
            "PX",
            &millis.to_string(),
        ]) == "OK"
    }

    #[track_caller]
    fn is_caught(&mut self) {
        let buyers: Vec<String> = self
            .sql
            .run("SELECT buyer FROM orders")
            .iter()
            .map(i64::to_string)
            .collect();
        let order = |id: &String| Order {
            id: id.clone(),
            inventory: "s".into(),
            buyer: id.clone(),
            quantity: 1,
            ..Order::default()
        };
        let told = buyers
            .iter()
            .map(|id| Told::Purchase(["s", id, "k"].map(Into::into), Purchase::Order(id.clone())))
            .collect();
        let findings = Evidence {
            stock: 1,
            per_buyer: 1,
            told,
            stored: buyers.iter().map(order).collect(),
            events: None,
        }
        .findings();
        assert!(
            findings.len() == 1 && findings[0].starts_with("oversold"),
            "{findings:?}"
        );
    }
}

fn await_expiry(redis: &RedisServer) {
    wait_for("the lock to expire", || {
        (redis.cli(&["EXISTS", "lock"]) == "0").then_some(())
    });
}

/// The product in the same spot: one node is stopped in the middle of selling the last unit, `fault`
/// strikes, and another node is asked for that unit.
fn product_survives(topology: Topology, fault: impl FnOnce(&mut Shop)) {
    let mut shop = selling(on(Brand::MariaDb).topology(topology), json!({"stock": 1}));
    (0..2).for_each(|node| drop(shows(&shop.on(node), "/readyz", json!({"leases": true}))));
    let [ann, bob] = interrupt_a_turn(&mut shop, fault);
    let told = vec![
        Told::purchase(["s", "ann", "k"], &ann),
        Told::purchase(["s", "bob", "k"], &bob),
    ];
    let evidence = Evidence::gather(&shop.admin(), 1, 1, told);
    assert_eq!((evidence.stored.len(), evidence.findings()), (1, vec![]));
}

fn lease(redis: &RedisServer) -> Option<String> {
    redis
        .cli(&["KEYS", "rushgate:*:lease:*"])
        .lines()
        .find(|key| redis.cli(&["TYPE", key]) == "string")
        .map(Into::into)
}

#[test]
#[ignore = "needs MariaDB"]
fn a_lock_inside_one_process_on_two_nodes() {
    let ([mut one, mut other], locks) = (sellers(), [(); 2].map(std::sync::Mutex::new));
    let guards = locks.each_ref().map(|lock| lock.try_lock());
    one.look(guards[0].is_ok());
    other.look(guards[1].is_ok());
    one.sell();
    other.sell();
    one.is_caught();
    product_survives(Topology::NoRedis, |_| {});
}

#[test]
#[ignore = "needs MariaDB and Redis"]
fn releasing_someone_elses_lock() {
    let ([slow, mut second, mut third], redis) = (sellers(), RedisServer::start());
    assert!(slow.lock(&redis, 50));
    await_expiry(&redis);
    second.look(second.lock(&redis, 60_000));
    redis.cli(&["DEL", "lock"]);
    third.look(third.lock(&redis, 60_000));
    second.sell();
    third.sell();
    third.is_caught();
    product_survives(Topology::Single, |shop| {
        let redis = &shop.masters()[0];
        assert_eq!(redis.cli(&["DEL", &lease(redis).unwrap()]), "1");
    });
}

#[test]
#[ignore = "needs MariaDB and Redis"]
fn a_lease_that_runs_out_under_slow_work() {
    let ([mut slow, mut other], redis) = (sellers(), RedisServer::start());
    slow.look(slow.lock(&redis, 200));
    await_expiry(&redis);
    other.look(other.lock(&redis, 200));
    other.sell();
    slow.sell();
    slow.is_caught();
    product_survives(Topology::Single, |shop| {
        wait_for("the lease to end", || {
            lease(&shop.masters()[0]).is_none().then_some(())
        })
    });
}

#[test]
#[ignore = "needs MariaDB and Redis"]
fn unlocking_before_the_commit() {
    let ([mut hasty, mut other], redis) = (sellers(), RedisServer::start());
    hasty.look(hasty.lock(&redis, 60_000));
    hasty.write();
    redis.cli(&["DEL", "lock"]);
    other.look(other.lock(&redis, 60_000));
    other.sell();
    hasty.sql.run("COMMIT");
    hasty.is_caught();

    // The product's INSERT, and so its COMMIT, is held up for longer than a lease. The lease stays.
    let mut shop = selling(on(Brand::MariaDb), json!({"stock": 1}));
    let (mut sql, api) = (shop.sql(), shop.on(0));
    sql.run("LOCK TABLES rushgate_orders READ");
    std::thread::scope(|scope| {
        let ann = scope.spawn(|| buy(&api, "ann"));
        std::thread::sleep(Duration::from_millis(3800));
        assert!(lease(&shop.masters()[0]).is_some() && !ann.is_finished());
        sql.run("UNLOCK TABLES");
        settled(|| buy(&shop.on(1), "bob")).refused("sold_out", "");
        ann.join().unwrap().created();
    });
    wait_for("the lease to be given back", || {
        lease(&shop.masters()[0]).is_none().then_some(())
    });
}

#[test]
#[ignore = "needs MariaDB and Redis"]
fn a_single_redis_lock_across_a_failover() {
    let ([mut before, mut after], mut group) = (sellers(), SentinelGroup::start());
    group.replica.process.freeze();
    group.master.cli(&["CLIENT", "KILL", "TYPE", "replica"]);
    before.look(before.lock(&group.master, 600_000));
    group.master.process.kill();
    group.replica.process.thaw();
    group.fail_over();
    after.look(after.lock(&group.master, 600_000));
    before.sell();
    after.sell();
    after.is_caught();
    product_survives(Topology::Sentinel, |shop| {
        let Redis::Sentinel(group) = &mut shop.redis else {
            unreachable!()
        };
        group.master.cli(&["FLUSHALL"]);
        group.fail_over();
    });
}

#[test]
#[ignore = "needs MariaDB and Redis"]
fn redlock_with_an_immediate_restart() {
    let ([mut first, mut second], mut five) = (sellers(), [(); 5].map(|()| RedisServer::start()));
    first.look(five[..3].iter().all(|redis| first.lock(redis, 600_000)));
    five[2].restart();
    second.look(five[2..].iter().all(|redis| second.lock(redis, 600_000)));
    first.sell();
    second.sell();
    second.is_caught();
    product_survives(Topology::Quorum, |shop| {
        shop.masters()[2..]
            .iter_mut()
            .for_each(RedisServer::restart)
    });
}
