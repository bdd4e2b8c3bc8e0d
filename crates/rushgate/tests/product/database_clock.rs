//! Holds expire on time when the database's clock jumps, or when the database stalls briefly.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::node::Node;
use rushgate_testkit::process::{Process, faketime_library, flag, program, wait_for};

use crate::support::*;

/// The column of `rushgate_control` that says when a node was last alive.
const HEARTBEAT: &str = "heartbeat";
const GRACE_UNTIL: &str = "SELECT grace_until FROM rushgate_control";
const MINUTE_MILLIS: i64 = 60_000;

/// A MariaDB server whose wall clock can be moved while it runs.
struct ServerWithClock(DatabaseServer);

impl ServerWithClock {
    fn start() -> Self {
        let mut this = Self(DatabaseServer::start(Brand::MariaDb, &[]));
        this.set_offset("+0");
        let server = &mut this.0;
        let mut command = Command::new(program("mariadbd"));
        command
            .args(["--no-defaults", "--user=root", "--bind-address=127.0.0.1"])
            .arg(format!("--port={}", server.port()))
            .arg(flag("datadir", server.sql("SELECT @@datadir").trim()))
            .arg(flag("socket", server.folder().join("socket")))
            .arg(flag("tmpdir", server.folder()))
            .env("LD_PRELOAD", faketime_library())
            .env("FAKETIME_TIMESTAMP_FILE", server.folder().join("offset"))
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
            .env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
        server.crash();
        server.process = Process::spawn(&command, &server.folder().join("faketime.log"));
        server.process.wait_until("answer from MariaDB", |it| {
            it.output().contains("ready for connections")
        });
        this
    }

    fn set_offset(&self, offset: &str) {
        // The server reads the file all the time, and must never find it half written.
        let draft = self.0.folder().join("offset.new");
        std::fs::write(&draft, offset).unwrap();
        std::fs::rename(draft, self.0.folder().join("offset")).unwrap();
    }

    fn minutes_ahead(&self) -> i64 {
        let seconds = self.0.sql("SELECT UNIX_TIMESTAMP()");
        (seconds.trim().parse::<i64>().unwrap() - Timestamp::now().as_second() + 30) / 60
    }
}

#[test]
#[ignore = "needs MariaDB and faketime"]
fn holds_expire_on_time_although_the_databases_clock_was_an_hour_fast_for_a_moment() {
    const HOLD: SignedDuration = SignedDuration::from_secs(6);
    const TOLERANCE: SignedDuration = SignedDuration::from_secs(1);
    let server = ServerWithClock::start();
    let url = server.0.create_database();
    let nodes = [(); 2].map(|()| Node::start(serve_alone(&url)));
    let apis = nodes.each_ref().map(|node| Api::new(node.url()));
    let sale = json!({"stock": 9, "hold_seconds": HOLD.as_secs()});
    apis[0].admin().put(SALE, sale).expect(201);
    let hold = |node: usize, buyer: &'static str| {
        let earliest_end = Timestamp::now() + HOLD - TOLERANCE;
        let order = settled(|| buy(&apis[node], buyer)).expect(201);
        (buyer, order, earliest_end)
    };

    let before = hold(0, "before");
    server.set_offset("+1h");
    assert_eq!(server.minutes_ahead(), 60);
    sleep(Duration::from_millis(1500));
    let during = hold(1, "during");
    sleep(Duration::from_millis(1500));
    server.set_offset("+0");
    assert_eq!(server.minutes_ahead(), 0);
    let after = hold(0, "after");

    for (buyer, order, earliest_end) in [before, during, after] {
        let path = format!("/v1/orders/{}", order["id"].as_str().unwrap());
        shows(&apis[0].shop(), &path, json!({"status": "expired"}));
        assert!(Timestamp::now() >= earliest_end, "{buyer} expired early");
    }
    shows(&apis[1], SALE, json!({"available": 9}));
}

#[test]
fn a_pause_in_expiry_that_a_fast_clock_left_behind_is_cut_to_a_minute() {
    let shop = selling(sqlite().nodes(1), json!({"stock": 1}));
    buy(&shop.on(0), "ann").created();
    let (mut sql, now) = (shop.sql(), || Timestamp::now().as_millisecond());
    let in_an_hour = now() + 60 * MINUTE_MILLIS;
    sql.run(&format!(
        "UPDATE rushgate_control SET {HEARTBEAT} = {in_an_hour}, grace_until = {in_an_hour}"
    ));
    let grace_until = wait_for("the pause to be shortened", || {
        Some(sql.run(GRACE_UNTIL)[0]).filter(|until| *until != in_an_hour)
    });
    // A node knows the time only roughly.
    let remaining = grace_until - now();
    assert!(remaining <= MINUTE_MILLIS + 1000, "{remaining} ms remain");
}

#[test]
#[ignore = "needs MariaDB"]
fn a_stall_of_under_six_seconds_does_not_pause_expiry() {
    let plan = on(Brand::MariaDb).topology(Topology::NoRedis);
    let mut shop = plan.nodes(0).start();
    let (api, proxy) = add_node_behind_proxy(&mut shop);
    let sale = json!({"stock": 1, "hold_seconds": 4});
    api.admin().put(SALE, sale).expect(201);
    let mut sql = shop.sql();
    let grace_until = sql.run(GRACE_UNTIL);
    let mut await_heartbeat = || {
        let query = format!("SELECT {HEARTBEAT} FROM rushgate_control");
        let last = sql.run(&query);
        wait_for("a heartbeat", || {
            (sql.run(&query) != last).then(Instant::now)
        })
    };
    let (first, second) = (await_heartbeat(), await_heartbeat());
    let id = buy(&api, "ann").created();
    // A stall looks longest if it begins just before a heartbeat is due.
    sleep(((second - first) * 4 / 5).saturating_sub(second.elapsed()));
    proxy.stall();
    sleep(Duration::from_millis(4600));
    proxy.heal();

    await_heartbeat();
    assert_eq!(sql.run(GRACE_UNTIL), grace_until, "expiry was paused");
    let order = format!("/v1/orders/{id}");
    shows(&api.shop(), &order, json!({"status": "expired"}));
}
