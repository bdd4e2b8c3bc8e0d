//! One short round of the trial on every backend.

use std::process::Command;

fn round(backend: &str) {
    let mut trial = Command::new(env!("CARGO_BIN_EXE_rushgate-lock-trial"));
    trial.args(["--backend", &backend.replace('_', "-")]);
    trial.args(["--seed=1", "--seconds=6", "--faults=1", "--grants=0"]);
    let output = trial.output().expect("start the trial");
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && report.contains("Clean"),
        "{report}"
    );
}

macro_rules! rounds {
    ($($backend:ident $($needs:literal)?,)*) => {
        mod the_promises_hold_under_faults_on {$(
            #[test]
            $(#[ignore = $needs])?
            fn $backend() {
                super::round(stringify!($backend));
            }
        )*}
    };
}

rounds! {
    memory,
    sqlite,
    redis "needs Redis",
    redis_without_info "needs Redis",
    quorum "needs Redis",
    quorum_of_five "needs Redis",
    quorum_without_info "needs Redis",
    sentinel "needs Redis",
    sentinel_with_two_replicas "needs Redis",
    cluster "needs Redis",
    cluster_without_wait "needs Redis",
    redis6 "needs Redis 6.2",
    redis8 "needs Redis 8",
    valkey "needs Valkey",
    postgres "needs PostgreSQL",
    pgbouncer "needs PostgreSQL and PgBouncer",
    mariadb "needs MariaDB",
    mysql "needs MySQL",
}
