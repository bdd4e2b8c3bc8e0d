//! Other clients that lock with `SET NX PX`.

use std::process::Command;

use rushgate_testkit::process::run;
use rushgate_testkit::redis::{RedisConfig, RedisServer};

use crate::observe::*;
use crate::site::own_redis;

/// Prints an expression about redis-py's `lock` on "name".
fn redis_py(server: &RedisServer, expression: &str) -> String {
    let program = format!(
        "import redis, sys\n\
         lock = redis.Redis(host='127.0.0.1', port=int(sys.argv[1])).lock('name', timeout=600)\n\
         print({expression})"
    );
    let mut python = Command::new("/usr/bin/python3");
    run(python.args(["-c", &program, &server.port().to_string()]))
        .trim()
        .to_owned()
}

#[tokio::test]
#[ignore = "needs Redis and redis-py"]
async fn redis_py_and_this_lock_exclude_each_other() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    let guard = locks.acquire("name").await.unwrap();
    assert_eq!(redis_py(&server, "lock.acquire(blocking=False)"), "False");
    guard.release().await.unwrap();
    assert_eq!(
        redis_py(&server, "lock.acquire(blocking=False, token='theirs')"),
        "True"
    );

    assert!(is_busy(&locks, "name").await);
    let waiter = spawn_waiter(&locks, "name");
    wait_for_waiters(&locks, "name", 1).await;
    let holder = locks.break_lock("name").await.unwrap().holder.unwrap();
    assert!(holder.foreign && !holder.broken && holder.id.is_empty());
    assert_eq!(redis_py(&server, "lock.do_release(b'theirs')"), "None");
    assert!(soon(waiter).await.unwrap().unwrap().is_held());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_key_of_another_type_or_without_an_end_is_a_holder_and_is_left_alone() {
    let (server, _, locks) = own_redis(&RedisConfig::default()).await;
    server.cli(&["HSET", "name", "field", "value"]);
    let (taken, beside) = tokio::join!(
        locks.acquire_within("name", ms(100)),
        locks.acquire("beside")
    );
    assert_eq!(taken.unwrap_err(), rushgate_lock::Error::Busy);
    assert!(beside.is_ok());
    let holder = locks.break_lock("name").await.unwrap().holder.unwrap();
    assert!(holder.foreign && holder.time_left.is_none());
    assert_eq!(server.cli(&["HGET", "name", "field"]), "value");
}
