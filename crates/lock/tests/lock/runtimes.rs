//! One client is used from several runtimes, and some of them go idle, block or end.

use std::time::Duration;

use rushgate_testkit::database::Brand;
use rushgate_testkit::redis::{Build, RedisServer};
use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

use crate::link::increment;
use crate::observe::*;
use crate::site::{self, Site};

const LEASE: Duration = ms(2_000);

/// It runs tasks only during `block_on`.
fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn an_idle_guest_harms_nobody(site: Site) {
    let (home, guest) = (runtime(), runtime());
    let locks = home.block_on(site.client()).with_lease(LEASE);
    let name = fresh_name();
    guest.block_on(async {
        locks
            .clone()
            .acquire(&name)
            .await
            .unwrap()
            .release()
            .await
            .unwrap();
        locks.status(&name).await.unwrap();
        if locks.redis_link().is_some() {
            increment(&locks, &fresh_name()).await.unwrap();
        }
    });
    home.block_on(async {
        let guard = locks.acquire(&name).await.unwrap();
        sleep(LEASE * 3 / 2).await;
        assert!(locks.status(&name).await.unwrap().holder.is_some());
        assert_eq!(guard.release().await, Ok(()));
    });
}

fn the_client_outlives_the_runtime_that_connected(site: Site) {
    for ends in [false, true] {
        let (home, name) = (runtime(), fresh_name());
        let locks = home.block_on(site.client()).with_lease(LEASE);
        let first = home.block_on(locks.acquire(&name)).unwrap();
        let _idle_home = (!ends).then_some(home);
        runtime().block_on(async {
            let second = soon(locks.acquire(fresh_name())).await.unwrap();
            sleep(LEASE * 3 / 2).await;
            assert!(soon(locks.status(&name)).await.unwrap().holder.is_some());
            assert_eq!(soon(first.release()).await, Ok(()));
            assert_eq!(soon(second.release()).await, Ok(()));
        });
    }
}

fn servers() -> [Site; 4] {
    [
        site::redis(Build::System),
        site::cluster(),
        site::quorum(),
        site::database(Brand::Postgres),
    ]
}

#[test]
fn a_runtime_that_acquires_once_and_goes_idle_has_no_effect_on_others_in_memory_or_on_sqlite() {
    an_idle_guest_harms_nobody(site::memory());
    an_idle_guest_harms_nobody(site::sqlite());
}

#[test]
#[ignore = "needs Redis and PostgreSQL"]
fn a_runtime_that_acquires_once_and_goes_idle_has_no_effect_on_others_on_a_server() {
    servers().into_iter().for_each(an_idle_guest_harms_nobody);
}

#[test]
#[ignore = "needs Redis and PostgreSQL"]
fn locks_are_kept_and_granted_after_the_runtime_that_connected_goes_idle_or_ends() {
    servers()
        .into_iter()
        .for_each(the_client_outlives_the_runtime_that_connected);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn work_that_blocks_its_runtime_for_longer_than_the_lease_keeps_the_lock() {
    let locks = site::redis(Build::System).client().await.with_lease(LEASE);
    let work = async { std::thread::sleep(LEASE * 3 / 2) };
    assert_eq!(locks.run(fresh_name(), |_| work).await, Ok(()));
}

#[test]
#[ignore = "needs Redis"]
fn the_end_of_a_runtime_opens_no_connection_until_there_is_a_request() {
    let server = RedisServer::start();
    let locks = runtime().block_on(Site::at([server.url()]).client());
    std::thread::sleep(ms(500));
    assert_eq!(server.info("pubsub_channels"), "0");
    assert!(!runtime().block_on(soon(is_busy(&locks, "name"))));
}
