//! Whose turn it is.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures_util::future::try_join_all;
use rushgate_lock::Error;
use tokio::time::sleep;

use crate::observe::{fresh_name, ms, soon, spawn_waiter, wait_for_waiters};
use crate::site::Site;

pub async fn waiters_are_served_in_order_of_arrival(site: Site) {
    let (first, name) = (site.client().await, fresh_name());
    let second = if site.has_one_queue() {
        site.client().await
    } else {
        first.clone()
    };
    let blocker = first.acquire(&name).await.unwrap();
    let served = Arc::new(Mutex::new(Vec::new()));
    let mut waiters = Vec::new();
    // Uneven, so that taking turns between the clients would give another order.
    for (number, locks) in [&first, &first, &first, &second, &second, &first]
        .into_iter()
        .enumerate()
    {
        let (locks, own_name, served) = (locks.clone(), name.clone(), served.clone());
        waiters.push(tokio::spawn(async move {
            locks
                .run(own_name, |_| async { served.lock().unwrap().push(number) })
                .await
                .unwrap();
        }));
        wait_for_waiters(&first, &name, number + 1).await;
    }
    blocker.release().await.unwrap();
    soon(try_join_all(waiters)).await.unwrap();
    let mut served = served.lock().unwrap().clone();
    // A quorum's order is best effort: a waiter that polls between two turns may go early.
    if site.urls.len() > 1 {
        let in_order = served.windows(2).filter(|pair| pair[0] < pair[1]).count();
        assert!(in_order >= 3, "{served:?}");
        served.sort_unstable();
    }
    assert_eq!(served, [0, 1, 2, 3, 4, 5]);
}

pub async fn a_waiter_that_gives_up_is_told_busy_and_delays_nobody(site: Site) {
    let (ours, theirs, name) = (site.client().await, site.client().await, fresh_name());
    let blocker = theirs.acquire(&name).await.unwrap();
    let began = Instant::now();
    assert_eq!(
        ours.acquire_within(&name, ms(150)).await.unwrap_err(),
        Error::Busy
    );
    assert!(began.elapsed() >= ms(150));
    wait_for_waiters(&theirs, &name, 0).await;

    let (quitter, stayer) = (spawn_waiter(&ours, &name), spawn_waiter(&ours, &name));
    wait_for_waiters(&ours, &name, 2).await;
    quitter.abort();
    blocker.release().await.unwrap();
    drop(quitter);
    assert!(soon(stayer).await.unwrap().unwrap().is_held());
}

pub async fn a_greedy_client_does_not_starve_another(site: Site) {
    let (greedy, modest, name) = (site.client().await, site.client().await, fresh_name());
    let hog = async || {
        loop {
            greedy.run(&name, |_| sleep(ms(5))).await.unwrap();
        }
    };
    let turns = async {
        for _ in 0..5 {
            wait_for_waiters(&greedy, &name, 2).await;
            soon(modest.acquire(&name))
                .await
                .unwrap()
                .release()
                .await
                .unwrap();
        }
    };
    tokio::select! {
        _ = futures_util::future::join3(hog(), hog(), hog()) => {}
        () = turns => {}
    }
}
