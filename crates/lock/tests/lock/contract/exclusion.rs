//! One holder at a time, and none left behind.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures_util::future::{join_all, try_join_all};
use rushgate_lock::{Error, Locks, Token};
use tokio::time::sleep;

use crate::observe::{eventually, fresh_name, is_busy, ms, soon, wait_for_waiters};
use crate::site::Site;

/// Tasks read a list, pause, and write it back with their token added.
async fn race(clients: &[Locks], name_of_task: impl Fn(usize) -> String) -> Vec<Token> {
    let list = Arc::new(Mutex::new(Vec::new()));
    let tasks = clients
        .iter()
        .cycle()
        .take(9)
        .enumerate()
        .map(|(task, locks)| {
            let (locks, name, list) = (locks.clone(), name_of_task(task), list.clone());
            tokio::spawn(async move {
                for round in 0..8 {
                    let guard = locks.acquire(&name).await.unwrap();
                    let mut copy = list.lock().unwrap().clone();
                    sleep(ms(2)).await;
                    copy.push(guard.token());
                    *list.lock().unwrap() = copy;
                    if round % 2 == 0 {
                        guard.release().await.unwrap();
                    }
                }
            })
        });
    try_join_all(tasks).await.unwrap();
    list.lock().unwrap().clone()
}

pub async fn racing_clients_lose_no_update_and_tokens_rise(site: Site) {
    let (clients, name) = (join_all((0..3).map(|_| site.client())).await, fresh_name());
    let tokens = race(&clients, |_| name.clone()).await;
    assert_eq!(tokens.len(), 72);
    assert!(
        tokens.is_sorted_by(|earlier, later| earlier < later),
        "{tokens:?}"
    );
    assert!(
        tokens[71].get() < 1 << 53,
        "a double would round {}",
        tokens[71]
    );

    let control = race(&clients, |task| format!("{name}:{task}")).await;
    assert!(
        control.len() < 72,
        "without a common lock, updates should be lost"
    );
}

pub async fn one_release_frees_the_lock_and_a_drop_does_so_before_the_next_try(site: Site) {
    let (ours, theirs, name) = (site.client().await, site.client().await, fresh_name());
    let guard = ours.try_acquire(&name).await.unwrap();
    assert!(guard.is_held() && is_busy(&theirs, &name).await && is_busy(&ours, &name).await);
    guard.release().await.unwrap();
    assert!(!is_busy(&theirs, &name).await);

    let name = fresh_name();
    for _ in 0..50 {
        drop(ours.try_acquire(&name).await.unwrap());
    }
    drop(ours);
    drop(soon(theirs.acquire(&name)).await.unwrap());
}

pub async fn names_are_text_and_compare_as_bytes(site: Site) {
    let (ours, theirs, start) = (site.client().await, site.client().await, fresh_name());
    let longest = "x".repeat(512 - start.len());
    let endings = [
        "a", "A", "a ", "á", "a\0", "{a}", "{}", "}{", "{", "';--?", "\r\n", &longest,
    ];
    let names = endings.map(|ending| format!("{start}{ending}"));
    let guards = try_join_all(names.iter().map(|name| ours.try_acquire(name)))
        .await
        .unwrap();
    for name in &names {
        assert!(is_busy(&theirs, name).await, "{name:?}");
    }
    for guard in guards {
        guard.release().await.unwrap();
    }
    for name in ["", "rushgate-lock:token", &"x".repeat(513)] {
        assert!(
            matches!(ours.acquire(name).await, Err(Error::Invalid(_))),
            "{name:?}"
        );
        assert!(
            matches!(ours.status(name).await, Err(Error::Invalid(_))),
            "{name:?}"
        );
    }
}

pub async fn an_owner_may_enter_again_and_nobody_else(site: Site) {
    let (locks, name) = (site.client().await, fresh_name());
    let (owner, same_owner) = Some(locks.owner())
        .map(|owner| (owner.clone(), owner))
        .unwrap();
    let (outer, inner) = tokio::try_join!(owner.acquire(&name), same_owner.acquire(&name)).unwrap();
    assert_eq!(outer.token(), inner.token());
    assert!(is_busy(&locks.owner(), &name).await);

    let token = outer.token();
    outer.release().await.unwrap();
    assert!(inner.is_held() && is_busy(&locks, &name).await);
    drop(inner);
    assert!(!is_busy(&locks, &name).await);
    assert!(owner.try_acquire(&name).await.unwrap().token() > token);
}

pub async fn several_names_in_opposite_orders_do_not_deadlock(site: Site) {
    let (left, right) = (site.client().await, site.client().await);
    let (a, b) = (fresh_name(), fresh_name());
    let transfer = async |locks: &Locks, names: [&String; 3]| {
        for _ in 0..10 {
            let guards = soon(locks.acquire_all(names)).await.unwrap();
            assert_eq!(guards.len(), 2);
            guards.release().await.unwrap();
        }
    };
    tokio::join!(
        transfer(&left, [&a, &b, &a]),
        transfer(&right, [&b, &a, &b])
    );

    // The control: one by one, in those orders, each waits for the other.
    let _held = (
        left.acquire(&a).await.unwrap(),
        right.acquire(&b).await.unwrap(),
    );
    let stuck = tokio::join!(
        left.acquire_within(&b, ms(50)),
        right.acquire_within(&a, ms(50))
    );
    assert!(matches!(stuck, (Err(Error::Busy), Err(Error::Busy))));
}

/// Polls `future` at most `polls` times, each after a wake-up, and tells whether it finished.
async fn drop_after(polls: usize, future: impl Future) -> bool {
    let (mut future, mut left) = (pin!(future), polls);
    std::future::poll_fn(|context| {
        if left == 0 {
            return Poll::Ready(false);
        }
        left -= 1;
        future.as_mut().poll(context).map(|_| true)
    })
    .await
}

pub async fn an_acquire_dropped_at_any_await_leaves_the_lock_free(site: Site) {
    let (ours, theirs) = (site.client().await, site.client().await);
    for contended in [false, true] {
        for polls in 0.. {
            let name = fresh_name();
            let blocker = if contended {
                Some(theirs.acquire(&name).await.unwrap())
            } else {
                None
            };
            let unblock = async {
                sleep(ms(10)).await;
                drop(blocker);
            };
            let (finished, ()) = tokio::join!(drop_after(polls, ours.acquire(&name)), unblock);
            drop(soon(theirs.acquire(&name)).await.unwrap());
            if finished {
                break;
            }
        }
    }

    // Dropped when the request is barely queued, and when the lock has been handed over unseen.
    let name = fresh_name();
    drop(futures_util::FutureExt::now_or_never(ours.acquire(&name)));
    let blocker = soon(theirs.acquire(&name)).await.unwrap();
    let mut waiter = Box::pin(ours.acquire(&name));
    tokio::select! {
        _ = &mut waiter => panic!("the lock is held"),
        () = wait_for_waiters(&ours, &name, 1) => blocker.release().await.unwrap(),
    }
    drop(waiter);
    let guard = soon(theirs.acquire(&name)).await.unwrap();

    std::mem::forget(guard);
    assert!(
        is_busy(&ours, &name).await,
        "the control: a guard that leaks does keep the lock"
    );
}

pub async fn a_release_dropped_at_any_await_frees_the_lock(site: Site) {
    let (ours, theirs, name) = (site.client().await, site.client().await, fresh_name());
    for polls in 0.. {
        let guard = ours.acquire(&name).await.unwrap();
        assert!(is_busy(&theirs, &name).await);
        let finished = drop_after(polls, guard.release()).await;
        drop(soon(theirs.acquire(&name)).await.unwrap());
        if finished {
            break;
        }
    }
}

pub async fn a_panic_of_the_holder_frees_the_lock(site: Site) {
    let (ours, theirs, name) = (site.client().await, site.client().await, fresh_name());
    let guard = ours.acquire(&name).await.unwrap();
    assert!(is_busy(&theirs, &name).await);
    let holder = tokio::spawn(guard.run(async { panic!("the holder fails") }));
    assert!(holder.await.unwrap_err().is_panic());
    eventually("the release", async || {
        theirs.status(&name).await.unwrap().holder.is_none()
    })
    .await;
}
