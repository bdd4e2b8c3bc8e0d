//! The command runs as it would without the lock, but alone.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::Signal;
use rushgate_testkit::database::{Brand, DatabaseServer};
use rushgate_testkit::process::{free_port, wait_for};
use rushgate_testkit::redis::RedisServer;

use crate::host::{Host, Outcome, Running};

pub const HOLD: &str = "touch started; exec sleep 60";

fn processes_take_turns(host: &Host) {
    let add = "before=$(cat tokens); sleep 0.2; echo $before $RUSHGATE_FENCING_TOKEN > tokens";
    let race = |command: &dyn Fn() -> std::process::Command| {
        std::fs::write(host.home.join("tokens"), "").unwrap();
        let racers: Vec<_> = (0..6)
            .map(|_| Running(command().spawn().unwrap()))
            .collect();
        racers
            .into_iter()
            .for_each(|mut racer| assert_eq!(racer.code(), Some(0)));
        host.read("tokens")
            .split_whitespace()
            .map(|token| token.parse().unwrap())
            .collect::<Vec<u64>>()
    };
    let tokens = race(&|| host.script(&[], add));
    assert!(
        tokens.len() == 6 && tokens.is_sorted_by(|earlier, later| earlier < later),
        "{tokens:?}"
    );

    let unlocked = race(&|| {
        let mut shell = host.program("sh");
        shell.args(["-c", add]).env("RUSHGATE_FENCING_TOKEN", "1");
        shell
    });
    assert!(
        unlocked.len() < 6,
        "the control: without the lock, updates are lost"
    );
}

#[test]
fn with_no_url_processes_of_one_user_take_turns() {
    let host = Host::new();
    processes_take_turns(&host);
    assert!(host.home.join(".local/state/rushgate/locks.db").is_file());
}

#[test]
#[ignore = "needs Redis and PostgreSQL"]
fn processes_take_turns_on_redis_on_a_new_quorum_and_on_a_database() {
    let nodes = [(); 3].map(|()| RedisServer::start());
    let urls = nodes.each_ref().map(RedisServer::url);
    processes_take_turns(&Host::using(&["--redis", &urls[0], "--lease", "3s"]));
    processes_take_turns(&Host::using(&[
        "--redis",
        &urls.join(" "),
        "--max-lease",
        "3s",
    ]));
    Host::using(&["--redis", &urls.join(" ")])
        .run(&[], "true")
        .assert(2, "all clients must agree");
    let database = DatabaseServer::shared(Brand::Postgres).create_database();
    processes_take_turns(&Host::using(&["--database", &database]));
}

#[test]
fn input_output_arguments_and_the_exit_status_pass_through() {
    let host = Host::new();
    let mut command = host.script(&[], r#"cat; echo "$0" >&2; exit 42"#);
    command
        .arg("a; $b --wait")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"in\0put").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(42));
    assert_eq!(
        (&output.stdout[..], &output.stderr[..]),
        (&b"in\0put"[..], &b"a; $b --wait\n"[..])
    );

    host.run(&[], "kill -USR1 $$")
        .assert(128 + Signal::SIGUSR1 as i32, "");
    Outcome::of(host.lock("run").args(["--", "no-such-program"])).assert(127, "no-such-program");
    Outcome::of(host.lock("run").args(["--", "/"])).assert(126, "cannot run");
    host.run(&["--no-wait"], "true").assert(0, "");
}

#[test]
fn the_exit_status_arrives_although_the_caller_ignores_sigchld_or_a_real_time_signal_ends_it() {
    let host = Host::new();
    let run = |script: &str| {
        let mut command = host.program("timeout");
        command.args([
            "-s",
            "KILL",
            "30",
            "env",
            "--ignore-signal=CHLD",
            env!("CARGO_BIN_EXE_rushgate"),
        ]);
        Outcome::of(command.args(["lock", "run", "job", "--", "sh", "-c", script]))
    };
    run("exit 7").assert(7, "");
    run("kill -40 $$").assert(128 + 40, "");
    host.run(&["--no-wait"], "true").assert(0, "");
}

/// The holder ends at once, so anything that the waiter has left would still be there.
fn waiters_leave_nothing_behind(host: &Host) {
    for signal in [None, Some(Signal::SIGTERM), None] {
        let mut holder = host.start(&[], HOLD);
        match signal {
            None => host.run(&["--wait", "100ms"], "true").assert(75, "busy"),
            Some(signal) => {
                let mut waiter = Running(host.script(&[], "true").spawn().unwrap());
                host.wait_for_status("1 waiting");
                waiter.signal(signal);
                assert_eq!(waiter.code(), None);
            }
        }
        Outcome::of(&mut host.lock("status")).assert(0, "0 waiting");
        holder.signal(Signal::SIGTERM);
        holder.code();
        host.run(&["--no-wait"], "true").assert(0, "");
    }
}

#[test]
fn a_waiter_that_gives_up_or_is_interrupted_leaves_nothing_behind_on_sqlite() {
    waiters_leave_nothing_behind(&Host::new());
}

#[test]
#[ignore = "needs Redis and PostgreSQL"]
fn a_waiter_that_gives_up_or_is_interrupted_leaves_nothing_behind_on_a_server() {
    let database = DatabaseServer::shared(Brand::Postgres).create_database();
    waiters_leave_nothing_behind(&Host::using(&["--database", &database]));
    let nodes = [(); 3].map(|()| RedisServer::start());
    let urls = nodes.each_ref().map(RedisServer::url);
    for urls in [urls[0].clone(), urls.join(" ")] {
        waiters_leave_nothing_behind(&Host::using(&["--redis", &urls, "--no-restart-guard"]));
    }
}

#[test]
fn signals_reach_the_command_and_the_lock_is_kept_until_it_ends() {
    let host = Host::new();
    // Signals reach the whole group, so `seq` must have finished before the first is sent.
    let script = "trap 'echo hup >> got' HUP; trap 'echo term >> got; stop=1' TERM
                  rounds=$(seq 600); touch started
                  for _ in $rounds; do [ $stop ] && [ -e finish ] && exit 7; sleep 0.1; done";
    let mut holder = host.start(&[], script);
    for (signal, got) in [(Signal::SIGHUP, "hup\n"), (Signal::SIGTERM, "hup\nterm\n")] {
        holder.signal(signal);
        wait_for("the signal", || (host.read("got") == got).then_some(()));
    }
    host.run(&["--no-wait"], "true").assert(75, "busy");
    std::fs::write(host.home.join("finish"), "").unwrap();
    assert_eq!(holder.code(), Some(7));
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    let host = Host::new();
    let wrapped = r#""$RUSHGATE" lock run job -- sh -c 'kill -HUP $PPID; sleep 1; echo survived'"#;
    Outcome::of(
        host.program("sh")
            .args(["-c", &format!("trap '' HUP; {wrapped}")]),
    )
    .assert(0, "survived");
    Outcome::of(host.program("sh").args(["-c", wrapped])).assert(128 + Signal::SIGHUP as i32, "");
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_command_can_read_from_the_terminal_and_the_caller_gets_it_back() {
    let host = Host::new();
    let session = r#""$RUSHGATE" lock run job -- sh -c 'read a; echo "inside $a"'; read b; echo "outside $b""#;
    let mut script = host.program("timeout");
    script
        .args(["60", "script", "-qec", session, "/dev/null"])
        .env("SHELL", "/bin/sh");
    let mut child = script
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    keyboard.write_all(b"one\ntwo\n").unwrap();
    let screen = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(
        screen.contains("inside one") && screen.contains("outside two"),
        "{screen}"
    );
}

#[test]
fn a_busy_lock_is_reported_and_a_waiter_can_be_interrupted() {
    let host = Host::new();
    Outcome::of(&mut host.lock("status")).assert(0, "job: free");
    let _holder = host.start(&[], HOLD);
    host.run(&["--no-wait"], "touch ran")
        .assert(75, "did not get job: the lock is busy");
    host.run(&["--wait", "300ms"], "touch ran")
        .assert(75, "busy");
    host.wait_for_status("0 waiting");

    let mut waiter = Running(host.script(&[], "touch ran").spawn().unwrap());
    host.wait_for_status("1 waiting");
    let status = Outcome::of(host.lock("status").arg("--json")).out;
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert!(
        status["holder"]["ms_left"].as_u64().unwrap() <= 10_000
            && status["holder"]["broken"] == false
    );
    waiter.signal(Signal::SIGTERM);
    assert_eq!(
        waiter.0.wait().unwrap().signal(),
        Some(Signal::SIGTERM as i32)
    );
    assert!(!host.home.join("ran").exists());
}

#[test]
fn wrong_settings_and_a_dead_backend_are_named_and_nothing_runs() {
    let (host, address) = (Host::new(), format!("127.0.0.1:{}", free_port()));
    let (redis, postgres) = (
        format!("redis://:secret@{address}"),
        format!("postgres://u:secret@{address}/db"),
    );
    let cases: [(&[&str], i32, &str); 8] = [
        (&["--redis", &redis], 69, &address),
        (&["--database", &postgres], 69, &address),
        (&["--redis", &redis, "--redis", &redis], 2, "three or more"),
        (&["--redis", &redis, "--database", &postgres], 2, "not both"),
        (&["--redis", ""], 2, "empty"),
        (&["--database", ""], 2, "empty"),
        (&["--lease", "1ms"], 2, "a lease must be"),
        (&["--wait", "soon"], 2, "expected a time"),
    ];
    for (options, code, mention) in cases {
        let outcome = host.run(options, "touch ran");
        outcome.assert(code, mention);
        assert!(!outcome.error.contains("secret") && !host.home.join("ran").exists());
    }
    Outcome::of(host.lock("status").env("RUSHGATE_REDIS", &redis)).assert(69, "Redis");
    let mut flagged = host.script(&["--database", "sqlite:own.db"], "true");
    Outcome::of(flagged.env("RUSHGATE_REDIS", &redis)).assert(0, "");
}
