//! Leases are kept, end, and say so.

use std::time::{Duration, Instant};

use rushgate_lock::Error;
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::observe::{fresh_name, is_busy, ms, soon, spawn_waiter};
use crate::site::Site;

const LEASE: Duration = ms(1_500);

pub async fn a_lease_is_renewed_unless_it_is_fixed(site: Site) {
    let (ours, theirs) = (site.client().await, site.client().await);
    let renewed = ours.with_lease(LEASE).acquire(fresh_name()).await.unwrap();
    let fixed = ours
        .with_fixed_lease(LEASE)
        .acquire(fresh_name())
        .await
        .unwrap();
    sleep(LEASE * 3 / 2).await;
    assert!(renewed.is_held() && is_busy(&theirs, renewed.name()).await);
    assert!(!fixed.is_held() && !is_busy(&theirs, fixed.name()).await);
    renewed.release().await.unwrap();
}

pub async fn a_late_release_reports_the_loss_and_spares_the_next_holder(site: Site) {
    let (ours, theirs, name) = (site.client().await, site.client().await, fresh_name());
    let late = ours.with_fixed_lease(ms(600)).acquire(&name).await.unwrap();
    let next = soon(theirs.acquire(&name)).await.unwrap();
    assert!(!late.is_held() && next.token() > late.token());
    assert_eq!(late.release().await, Err(Error::Lost));
    assert!(is_busy(&ours, &name).await);
    assert_eq!(next.release().await, Ok(()));
}

pub async fn a_broken_lock_is_lost_and_frees_when_its_lease_ends(site: Site) {
    let (ours, theirs, name) = (site.client().await, site.client().await, fresh_name());
    assert_eq!(theirs.break_lock(&name).await.unwrap().holder, None);
    let owner = ours.with_lease(LEASE).owner();
    let guard = owner.acquire(&name).await.unwrap();
    let before = theirs.status(&name).await.unwrap().holder.unwrap();
    assert!(!before.broken && !before.foreign && before.time_left.unwrap() <= LEASE);

    let after = theirs.break_lock(&name).await.unwrap().holder.unwrap();
    assert!(after.broken && after.id == before.id);
    let next = soon(theirs.acquire(&name)).await.unwrap();
    assert!(!guard.is_held() && Instant::now() > guard.valid_until());
    assert_eq!(owner.acquire(&name).await.unwrap_err(), Error::Lost);
    assert!(!theirs.status(&name).await.unwrap().holder.unwrap().broken);
    ours.break_lock(&name).await.unwrap();
    assert_eq!(next.release().await, Err(Error::Lost));
    soon(ours.acquire(&name))
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
}

pub async fn work_is_cancelled_when_the_lock_is_lost(site: Site) {
    let (locks, name) = (site.client().await.with_lease(LEASE), fresh_name());
    assert_eq!(locks.run(&name, |_| async { "done" }).await, Ok("done"));

    let (alive, dropped) = oneshot::channel::<()>();
    let work = async {
        let _alive = alive;
        locks.break_lock(&name).await.unwrap();
        std::future::pending::<()>().await;
    };
    assert_eq!(soon(locks.run(&name, |_| work)).await, Err(Error::Lost));
    assert!(dropped.await.is_err());
}

pub async fn a_wait_longer_than_the_lease_ends_in_a_full_lease(site: Site) {
    let (ours, theirs, name) = (site.client().await, site.client().await, fresh_name());
    let blocker = theirs.acquire(&name).await.unwrap();
    let waiter = spawn_waiter(&ours.with_fixed_lease(LEASE), &name);
    sleep(LEASE + ms(200)).await;
    let freed = Instant::now();
    blocker.release().await.unwrap();
    let guard = soon(waiter).await.unwrap().unwrap();
    assert!(guard.valid_until() > freed + LEASE * 8 / 10);
    let time_left = theirs
        .status(&name)
        .await
        .unwrap()
        .holder
        .unwrap()
        .time_left
        .unwrap();
    assert!(time_left + freed.elapsed() > LEASE * 8 / 10);
}
