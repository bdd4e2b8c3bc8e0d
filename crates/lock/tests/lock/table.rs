//! The lease table.

use futures_util::future::try_join_all;
use rushgate_lock::{DatabaseOptions, Guard, Locks};
use rushgate_testkit::database::{Brand, DatabaseServer};

use crate::observe::*;
use crate::site::{self, Site};

async fn start_together(site: Site) {
    let clients = try_join_all((0..8).map(|_| site.connect())).await.unwrap();
    let tries =
        futures_util::future::join_all(clients.iter().map(|locks| locks.try_acquire("name"))).await;
    assert_eq!(tries.iter().filter(|outcome| outcome.is_ok()).count(), 1);
}

#[tokio::test]
async fn clients_that_start_together_on_sqlite_make_one_table_and_one_holder() {
    start_together(site::sqlite()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn clients_that_start_together_on_a_server_make_one_table_and_one_holder() {
    start_together(site::database(Brand::Postgres)).await;
    start_together(site::database(Brand::MariaDb)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lock_survives_a_crash_of_the_database() {
    let mut server = DatabaseServer::start(Brand::Postgres, &[]);
    let locks = Site::at([server.create_database()]).client().await;
    let guard = locks.acquire("name").await.unwrap();
    server.restart();
    assert!(is_busy(&locks, "name").await);
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn rows_unused_for_a_day_are_swept_and_their_tokens_still_rise() {
    let server = DatabaseServer::start(
        Brand::MariaDb,
        &["--autocommit=0", "--default-time-zone=+09:00"],
    );
    let site = Site::at([server.create_database()]);
    let locks = site.client().await;
    let old = locks
        .run("old", |token| async move { token })
        .await
        .unwrap();
    let _held = locks.acquire("held").await.unwrap();
    let age =
        "UPDATE test0.rushgate_locks SET expires_at = expires_at - 86400e6 WHERE name = 'old'";
    server.sql(&format!("{age}; COMMIT"));
    let later = site.client().await;
    assert_eq!(
        server.sql("SELECT name FROM test0.rushgate_locks").trim(),
        "held"
    );
    assert!(later.acquire("old").await.unwrap().token() > old);
}

async fn locked_rows_cost_only_their_own_locks(brand: Brand) {
    let server = DatabaseServer::shared(brand);
    let site = Site::at([server.create_database()]);
    let locks = site.client().await.with_lease(ms(4_000));
    let guards = try_join_all((0..40).map(|number| locks.acquire(format!("{number}")))).await;
    let mut guards = guards.unwrap();
    let lock_row =
        |number| format!("SELECT token FROM rushgate_locks WHERE name = '{number}' FOR UPDATE");
    let statements: Vec<_> = (20..40).map(lock_row).collect();
    let _transaction = server.open_transaction(&site.urls[0], &statements.join(";"));
    for guard in guards.split_off(20) {
        soon(guard.lost()).await;
    }
    tokio::time::sleep(ms(1_000)).await;
    assert!(!is_busy(&site.client().await, "new").await);
    assert_unreachable(locks.try_acquire("20").await, "row locked");
    try_join_all(guards.into_iter().map(Guard::release))
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn rows_that_an_outside_transaction_keeps_locked_cost_only_their_own_locks() {
    locked_rows_cost_only_their_own_locks(Brand::Postgres).await;
    locked_rows_cost_only_their_own_locks(Brand::MariaDb).await;
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn locked_rows_cost_only_their_own_locks_on_mysql() {
    locked_rows_cost_only_their_own_locks(Brand::MySql).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MariaDB"]
async fn a_crash_of_a_database_that_does_not_flush_its_commits_makes_no_second_holder() {
    let lazy_postgres = ["--synchronous_commit=off", "--wal_writer_delay=10000"];
    let lazy_mariadb = [
        "--innodb-flush-log-at-trx-commit=0",
        "--innodb-flush-log-at-timeout=600",
    ];
    for (brand, options) in [
        (Brand::Postgres, lazy_postgres),
        (Brand::MariaDb, lazy_mariadb),
    ] {
        let mut server = DatabaseServer::start(brand, &options);
        let site = Site::at([server.create_database()]);
        let locks = site.client().await.with_fixed_lease(ms(6_000));
        server.sql(if brand == Brand::Postgres {
            "CHECKPOINT"
        } else {
            "FLUSH ENGINE LOGS"
        });
        let guard = locks.acquire("name").await.unwrap();
        server.restart();
        let options = DatabaseOptions::default().max_lease(locks.lease());
        let hasty = Locks::database_with(&site.urls[0], options)
            .await
            .unwrap()
            .with_lease(ms(500));
        let _next = hasty.acquire("name").await.unwrap();
        assert!(!guard.is_held(), "{brand:?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_lock_at_a_time_takes_one_connection_and_a_flush_gets_past_a_closed_one() {
    let server = DatabaseServer::start(Brand::Postgres, &[]);
    let site = Site::at([server.create_database()]);
    let locks = site.client().await;
    for number in 0..20 {
        assert!(!is_busy(&locks, &format!("{number}")).await);
    }
    let guard = locks.acquire("name").await.unwrap();
    let close_all =
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'test0'";
    assert_eq!(server.sql(close_all).lines().count(), 1);
    drop(guard);
    locks.flush().await;
    assert!(!is_busy(&site.client().await, "name").await);
}
