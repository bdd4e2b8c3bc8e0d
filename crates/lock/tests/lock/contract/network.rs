//! The network between one client and the backend fails.

use std::time::{Duration, Instant};

use rushgate_lock::{Error, Locks};
use rushgate_testkit::proxy::Proxy;
use tokio::time::sleep;

use crate::observe::{assert_unreachable, eventually, fresh_name, is_busy, ms, soon};
use crate::site::Site;

const LEASE: Duration = ms(3_000);

/// A client behind proxies, whose scripts are loaded, and a direct one.
async fn clients(site: &Site) -> (Locks, Vec<Proxy>, Locks) {
    let (proxied, proxies) = site.proxied();
    let ours = proxied.client().await;
    ours.acquire(fresh_name())
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
    (ours, proxies, site.client().await)
}

/// Starts the id of every claim, so it marks the requests that write. SQL has it in hexadecimal.
fn claim_mark(site: &Site) -> &'static str {
    if site.urls[0].starts_with("redis") {
        "rg:"
    } else {
        "72673a"
    }
}

fn have_struck(proxies: &[Proxy]) -> bool {
    proxies.iter().all(|proxy| proxy.faults() == 1)
}

pub async fn an_acquire_whose_reply_is_lost_is_held_once(site: Site) {
    let ((ours, proxies, theirs), name) = (clients(&site).await, fresh_name());
    proxies
        .iter()
        .for_each(|proxy| proxy.lose_reply_to(claim_mark(&site)));
    let guard = ours
        .with_patience(LEASE)
        .acquire_within(&name, LEASE)
        .await
        .unwrap();
    assert!(have_struck(&proxies) && is_busy(&theirs, &name).await);
    guard.release().await.unwrap();
    drop(soon(theirs.acquire(&name)).await.unwrap());
}

pub async fn a_release_that_is_sent_again_spares_the_next_holder(site: Site) {
    let ((ours, proxies, theirs), name) = (clients(&site).await, fresh_name());
    let guard = ours.acquire(&name).await.unwrap();
    // On a quorum, the slowest nodes have yet to answer the acquire.
    sleep(ms(200)).await;
    proxies
        .iter()
        .for_each(|proxy| proxy.cut_at_reply_to(claim_mark(&site)));
    drop(guard);
    eventually("the lost replies", async || have_struck(&proxies)).await;
    let next = soon(theirs.acquire(&name)).await.unwrap();
    proxies.iter().for_each(Proxy::heal);
    // This travels behind the repeated release.
    eventually("an answer", async || {
        matches!(ours.try_acquire(&name).await, Err(Error::Busy))
    })
    .await;
    assert_eq!(next.release().await, Ok(()));
}

pub async fn a_release_during_an_outage_takes_effect_afterwards(site: Site) {
    let ((ours, proxies, theirs), name) = (clients(&site).await, fresh_name());
    let guard = ours.acquire(&name).await.unwrap();
    proxies.iter().for_each(Proxy::cut);
    assert_unreachable(guard.release().await, "127.0.0.1");
    assert!(is_busy(&theirs, &name).await);
    proxies.iter().for_each(Proxy::heal);
    drop(soon(theirs.acquire(&name)).await.unwrap());
}

pub async fn an_outage_shorter_than_the_lease_keeps_the_lock(site: Site) {
    let ((ours, proxies, theirs), name) = (clients(&site).await, fresh_name());
    let guard = ours.with_lease(LEASE).acquire(&name).await.unwrap();
    for fault in [Proxy::cut, Proxy::stall] {
        proxies.iter().for_each(fault);
        sleep(LEASE / 2).await;
        proxies.iter().for_each(Proxy::heal);
        let before = guard.valid_until();
        eventually("a renewal", async || {
            guard.valid_until() > before + LEASE / 2
        })
        .await;
    }
    assert!(guard.is_held() && is_busy(&theirs, &name).await);
    assert_eq!(guard.release().await, Ok(()));
}

pub async fn a_holder_that_is_cut_off_is_told_before_its_lease_ends(site: Site) {
    let ((ours, proxies, theirs), name) = (clients(&site).await, fresh_name());
    let guard = ours.with_lease(LEASE).acquire(&name).await.unwrap();
    sleep(LEASE / 3).await;
    proxies.iter().for_each(Proxy::stall);
    let (next, ()) = tokio::join!(
        async {
            let next = soon(theirs.acquire(&name)).await.unwrap();
            assert!(!guard.is_held() && guard.valid_until() < Instant::now());
            next
        },
        soon(guard.lost()),
    );
    // The renewals that were held back now arrive.
    proxies.iter().for_each(Proxy::heal);
    sleep(ms(300)).await;
    assert!(!guard.is_held() && next.token() > guard.token());
    assert_eq!(guard.release().await, Err(Error::Lost));
    assert_eq!(next.release().await, Ok(()));
}

pub async fn busy_unreachable_and_lost_are_different_errors(site: Site) {
    let ((ours, proxies, _), name) = (clients(&site).await, fresh_name());
    let guard = ours.with_lease(LEASE / 2).acquire(&name).await.unwrap();
    assert_eq!(ours.try_acquire(&name).await.unwrap_err(), Error::Busy);
    proxies.iter().for_each(Proxy::cut);
    assert_unreachable(ours.try_acquire(&name).await, "127.0.0.1");
    assert_eq!(
        soon(guard.run(std::future::pending::<()>())).await,
        Err(Error::Lost)
    );
}
