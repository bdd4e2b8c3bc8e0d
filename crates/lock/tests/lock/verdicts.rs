//! `run` and `release` say `Ok` only if the backend confirms that the lock was kept.

use rushgate_lock::{Error, Locks};
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::RedisServer;
use tokio::time::sleep;

use crate::observe::*;
use crate::site::unguarded;

async fn client(url: String) -> Locks {
    Locks::redis_with(&[url], unguarded())
        .await
        .unwrap()
        .with_lease(ms(3_000))
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn work_during_which_the_lock_was_wiped_is_not_ok_however_long_the_server_then_pauses() {
    for (pause, expected) in [
        ("550", Error::Lost),
        ("1500", Error::Lost),
        ("5000", Error::Unconfirmed),
    ] {
        let server = RedisServer::start();
        let (ours, theirs) = (client(server.url()).await, client(server.url()).await);
        let guard = ours
            .with_fixed_lease(ms(4_000))
            .acquire("name")
            .await
            .unwrap();
        let work = async {
            server.cli(&["FLUSHALL"]);
            let second_holder = theirs.try_acquire("name").await.unwrap();
            sleep(ms(10)).await;
            server.cli(&["CLIENT", "PAUSE", pause]);
            second_holder
        };
        assert_eq!(
            guard.run(work).await.unwrap_err(),
            expected,
            "a pause of {pause} ms"
        );
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn work_that_kept_its_lock_is_ok_although_the_server_stalls_at_its_end() {
    let server = RedisServer::start();
    let locks = client(server.url()).await.with_lease(ENDLESS);
    let work = async {
        sleep(ms(10)).await;
        server.cli(&["CLIENT", "PAUSE", "1500"]);
    };
    assert_eq!(locks.run("name", |_| work).await, Ok(()));
    assert!(!is_busy(&locks, "name").await);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_release_whose_answer_is_lost_does_not_call_a_wiped_lock_kept() {
    let server = RedisServer::start();
    let proxy = Proxy::start(server.port());
    let locks = client(proxy.reroute(&server.url())).await;
    let flush = redis::Script::new("return redis.call('FLUSHALL')");
    // Many times, so that some holds are too short to be confirmed before their release.
    for _ in 0..20 {
        locks
            .acquire("warm-up")
            .await
            .unwrap()
            .release()
            .await
            .unwrap();
        let guard = locks.acquire("name").await.unwrap();
        locks
            .redis_link()
            .unwrap()
            .invoke::<()>(b"", &flush.prepare_invoke())
            .await
            .unwrap();
        proxy.lose_reply_to("rg:");
        let outcome = guard.release().await;
        assert!(
            matches!(outcome, Err(Error::Unconfirmed | Error::Lost)),
            "{outcome:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn an_inner_entry_of_an_owner_reports_the_loss_too() {
    let server = RedisServer::start();
    let owner = client(server.url()).await.with_lease(ENDLESS).owner();
    let outer = owner.acquire("name").await.unwrap();
    let inner = owner
        .run("name", |_| async { server.cli(&["DEL", "name"]) })
        .await;
    assert_eq!(inner, Err(Error::Lost));
    assert!(!outer.is_held());
}
