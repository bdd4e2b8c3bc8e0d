//! Which Redis servers the command accepts, and the flags that change that.

use rushgate_testkit::certificates::Certificates;
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::redis::{RedisConfig, RedisServer};

use crate::host::{Host, Outcome};

#[test]
#[ignore = "needs Redis"]
fn a_server_that_has_just_started_is_waited_for_unless_the_guard_is_off() {
    let server = RedisServer::start();
    let host = Host::using(&["--redis", &server.url()]);
    host.run(&["--no-wait", "--lease", "1m"], "true")
        .assert(69, "has just started");
    host.run(
        &["--no-wait", "--lease", "1m", "--no-restart-guard"],
        "true",
    )
    .assert(0, "");
    host.run(&["--wait", "30s", "--lease", "2s"], "true")
        .assert(0, "");
    host.run(&["--no-wait", "--lease", "2s"], "true")
        .assert(0, "");
    host.run(&["--no-wait", "--lease", "2s", "--max-lease", "1m"], "true")
        .assert(69, "sits out");
}

#[test]
#[ignore = "needs Redis"]
fn a_server_that_can_evict_is_refused_and_one_that_cannot_be_asked_is_warned_of() {
    let user = "user locker on >word ~* &rushgate-lock:* +@all -@dangerous";
    let config = RedisConfig::default().with("maxmemory 50mb\nmaxmemory-policy volatile-lru");
    let server = RedisServer::start_with(&config.with(user));
    let host = Host::using(&["--redis", &server.url(), "--no-restart-guard"]);
    host.run(&[], "true")
        .assert(2, "set maxmemory-policy noeviction");
    host.run(&["--allow-eviction"], "true").assert(0, "");

    let restricted = format!("redis://locker:word@{}", server.address());
    let host = Host::using(&["--redis", &restricted, "--lease", "2s"]);
    host.run(&[], "true").assert(0, "cannot be checked");
    host.run(&["--no-wait"], "true").assert(0, "");
}

#[test]
#[ignore = "needs Redis"]
fn a_cluster_without_wait_needs_a_flag() {
    let cluster = RedisCluster::start_with(&RedisConfig::default().with("rename-command WAIT ''"));
    let host = Host::using(&["--redis", &cluster.url(), "--no-restart-guard"]);
    host.run(&[], "true").assert(2, "--no-replica-wait");
    host.run(&["--no-replica-wait"], "true").assert(0, "");
}

#[test]
#[ignore = "needs Redis and OpenSSL"]
fn tls_trusts_the_authority_in_ssl_cert_file_and_no_stranger() {
    let (tls, stranger) = (Certificates::generate(), Certificates::generate());
    let config = RedisConfig {
        tls: Some(tls.clone()),
        ..RedisConfig::default()
    };
    let server = RedisServer::start_with(&config);
    let host = Host::using(&["--redis", &server.url()]);
    let mut command = host.lock("status");
    Outcome::of(command.env("SSL_CERT_FILE", tls.authority())).assert(0, "free");
    Outcome::of(command.env("SSL_CERT_FILE", stranger.authority())).assert(69, "certificate");
}

#[test]
#[ignore = "needs Redis and OpenSSL"]
fn flags_give_an_authority_a_server_name_and_a_client_certificate() {
    let tls = Certificates::generate_for("DNS:redis.example");
    let config = RedisConfig {
        tls: Some(tls.clone()),
        ..RedisConfig::default()
    };
    let server = RedisServer::start_with(&config.with("tls-auth-clients yes"));
    let host = Host::using(&["--redis", &server.url()]);
    let mut command = host.lock("status");
    Outcome::of(command.arg("--redis-ca").arg(tls.authority())).assert(69, "--redis-server-name");
    Outcome::of(command.arg("--redis-server-name=redis.example")).assert(69, "Redis at");
    Outcome::of(command.arg("--redis-cert").arg(tls.certificate())).assert(2, "private key");
    Outcome::of(command.arg("--redis-key").arg(tls.key())).assert(0, "free");
    Outcome::of(host.lock("status").arg("--redis-ca=missing.pem"))
        .assert(2, "cannot read missing.pem");
}

#[test]
#[ignore = "needs Redis and OpenSSL"]
fn certificates_work_as_people_save_them_and_never_go_unused() {
    let tls = Certificates::generate();
    let config = RedisConfig {
        tls: Some(tls.clone()),
        ..RedisConfig::default()
    };
    let server = RedisServer::start_with(&config.with("tls-auth-clients yes"));
    let host = Host::using(&["--redis", &server.url(), "--redis-ca=ca.pem"]);
    let save_on_windows = |name, parts: &[std::path::PathBuf]| {
        let part = |path| format!("\u{feff}{}", std::fs::read_to_string(path).unwrap());
        let text = parts
            .iter()
            .map(part)
            .collect::<String>()
            .replace('\n', "\r\n");
        std::fs::write(host.home.join(name), text).unwrap();
    };
    save_on_windows("ca.pem", &[tls.authority()]);
    save_on_windows("both.pem", &[tls.version_one(), tls.key()]);
    let mut command = host.lock("status");
    command
        .arg("--redis-cert=both.pem")
        .env("RUSHGATE_REDIS_KEY", "");
    Outcome::of(&mut command).assert(0, "free");

    let stranger = Certificates::generate();
    let mut command = host.lock("status");
    command
        .arg("--redis-cert")
        .arg(tls.certificate())
        .arg("--redis-key")
        .arg(stranger.key());
    Outcome::of(&mut command).assert(2, "does not belong");

    let plain = Host::using(&["--redis", &server.url().replace("rediss", "redis")]);
    Outcome::of(plain.lock("status").arg("--redis-ca").arg(tls.authority())).assert(2, "rediss");
}
