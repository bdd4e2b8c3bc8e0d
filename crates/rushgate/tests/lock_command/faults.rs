//! Whatever happens to the wrapper, nothing of the command runs on beside the next holder.

use nix::sys::signal::Signal;
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::RedisServer;

use crate::host::{Host, Outcome};
use crate::running::HOLD;

const LEASE: [&str; 2] = ["--lease", "2s"];

/// A grandchild that ignores SIGTERM and writes to the log for up to half a minute.
const WRITER: &str =
    "(trap '' TERM; for _ in $(seq 1500); do echo old >> log; touch started; sleep 0.02; done)";

/// Whether the old command wrote anything once a next holder had begun.
fn overlaps(host: &Host, mut next: std::process::Command) -> bool {
    Outcome::of(next.args(["--", "sh", "-c", "echo new >> log; sleep 0.5"])).assert(0, "");
    let log = host.read("log");
    assert!(log.starts_with("old"));
    !log.ends_with("new\n")
}

#[test]
fn the_group_does_not_outlive_a_killed_wrapper() {
    let host = Host::new();
    let mut holder = host.start(&LEASE, &format!("{WRITER} & wait"));
    let mut unrelated = host.program(env!("CARGO_BIN_EXE_rushgate"));
    unrelated.args(["lock", "run", "another"]);
    assert!(
        overlaps(&host, unrelated),
        "the control: under another name they do overlap"
    );
    holder.signal(Signal::SIGKILL);
    assert_eq!(holder.code(), None);
    assert!(!overlaps(&host, host.lock("run")));
}

#[test]
#[ignore = "needs Redis"]
fn the_group_is_killed_when_its_wrapper_is_frozen_past_the_lease() {
    let server = RedisServer::start();
    let host = Host::using(&["--redis", &server.url()]);
    // `timeout` makes itself the leader of a group, which must not be a way out.
    let mut holder = host.start(
        &LEASE,
        &format!("exec timeout 60 sh -c \"{}\"", WRITER.replace('$', "\\$")),
    );
    holder.signal(Signal::SIGSTOP);
    assert!(!overlaps(&host, host.lock("run")));
    holder.signal(Signal::SIGCONT);
    assert_eq!(holder.code(), Some(74));
}

#[test]
#[ignore = "needs Redis"]
fn a_holder_that_is_cut_off_asks_its_group_to_stop_and_then_kills_it() {
    for fault in [Proxy::cut, Proxy::stall] {
        let server = RedisServer::start();
        let (host, proxy) = (Host::new(), Proxy::start(server.port()));
        let options = ["--redis", &proxy.reroute(&server.url()), "--lease", "3s"];
        let mut holder = host.start(
            &options,
            &format!("trap 'touch asked' TERM; {WRITER} & wait; wait"),
        );
        fault(&proxy);
        let mut next = host.lock("run");
        next.args(["--redis", &server.url()]);
        assert!(!overlaps(&host, next));
        assert_eq!(holder.code(), Some(74));
        assert!(host.home.join("asked").exists());
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_command_runs_on_alone_through_a_restart_of_redis() {
    let mut server = RedisServer::start();
    let host = Host::using(&["--redis", &server.url(), "--lease", "3s"]);
    let mut holder = host.start(
        &[],
        "touch started; until [ -e finish ]; do sleep 0.05; done",
    );
    server.restart();
    assert_ne!(host.run(&["--no-wait"], "touch ran").code, 0);
    host.run(&["--wait", "5s"], "touch ran").assert(75, "busy");
    std::fs::write(host.home.join("finish"), "").unwrap();
    assert_eq!(holder.code(), Some(0));
    assert!(!host.home.join("ran").exists());
}

#[test]
#[ignore = "needs Redis"]
fn a_command_whose_lock_cannot_be_confirmed_at_its_end_does_not_succeed() {
    let server = RedisServer::start();
    let host = Host::using(&[
        "--redis",
        &server.url(),
        "--no-restart-guard",
        "--lease",
        "3s",
    ]);
    let pause = |time| {
        format!(
            "redis-cli -h 127.0.0.1 -p {} CLIENT PAUSE {time}",
            server.port()
        )
    };
    host.run(&[], &pause(700)).assert(0, "");
    host.run(&[], &pause(6_000))
        .assert(74, "ended with status 0: the lock may have been lost");
}

#[test]
fn what_the_command_leaves_running_is_stopped_before_the_release() {
    let host = Host::new();
    let script = format!("{WRITER} & until [ -e log ]; do sleep 0.02; done; exit 3");
    host.run(&LEASE, &script).assert(3, "");
    assert!(!overlaps(&host, host.lock("run")));
}

#[test]
fn breaking_a_lock_stops_its_command_and_lets_the_next_run() {
    let host = Host::new();
    Outcome::of(&mut host.lock("break")).assert(0, "job: free");
    let mut holder = host.start(&LEASE, &format!("{WRITER} & wait"));
    Outcome::of(&mut host.lock("break")).assert(0, "broken");
    assert!(!overlaps(&host, host.lock("run")));
    assert_eq!(holder.code(), Some(74));
}

#[test]
#[ignore = "needs Redis"]
fn a_deleted_key_is_a_lost_lock_and_a_foreign_key_cannot_be_broken() {
    let server = RedisServer::start();
    let host = Host::using(&["--redis", &server.url(), "--no-restart-guard"]);
    let mut holder = host.start(&LEASE, HOLD);
    server.cli(&["DEL", "job"]);
    assert_eq!(holder.code(), Some(74));

    let replace = format!("redis-cli -h 127.0.0.1 -p {} SET job theirs", server.port());
    host.run(&[], &replace).assert(74, "ended with status 0");
    Outcome::of(&mut host.lock("status")).assert(0, "another kind of client, no end");
    Outcome::of(&mut host.lock("break")).assert(1, "cannot be forbidden");
}
