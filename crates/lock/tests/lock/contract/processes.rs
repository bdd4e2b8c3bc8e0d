//! The holder is a real second process, and something happens to it.

use std::time::Duration;

use tokio::time::sleep;

use crate::observe::{ENDLESS, fresh_name, is_busy, ms, soon};
use crate::second_process::SecondProcess;
use crate::site::Site;

const LEASE: Duration = ms(1_500);

pub async fn a_killed_holder_keeps_the_lock_only_until_its_lease_ends(site: Site) {
    let (locks, name) = (site.client().await, fresh_name());
    let mut holder = SecondProcess::start(&site, &name, LEASE, 1);
    let token = holder.token();
    sleep(LEASE + ms(100)).await;
    assert!(
        is_busy(&locks, &name).await,
        "the control: while it lives, it renews"
    );

    holder.process.kill();
    assert!(soon(locks.acquire(&name)).await.unwrap().token().get() > token);
}

pub async fn a_frozen_holder_wakes_to_its_loss_and_its_token_is_refused(site: Site) {
    let (locks, name) = (site.client().await, fresh_name());
    let mut holder = SecondProcess::start(&site, &name, LEASE, 1);
    let stale = holder.token();
    let mut fence = 0;
    let mut accepts = |token| {
        fence = fence.max(token);
        token == fence
    };
    assert!(accepts(stale) && !holder.process.output().contains("lost"));

    // The control: a holder whose lease outlasts the freeze does say that it holds.
    let mut patient = SecondProcess::start(&site, &fresh_name(), ENDLESS, 1);
    patient.token();

    holder.process.freeze();
    patient.process.freeze();
    let (guard, ()) = tokio::join!(soon(locks.acquire(&name)), sleep(ms(2_100)));
    let guard = guard.unwrap();
    assert!(accepts(guard.token().get()));
    holder.process.thaw();
    patient.process.thaw();
    patient.wait_for("held after a freeze");
    holder.wait_for("lost, release says Err(Lost).");
    assert!(!holder.process.output().contains("held after a freeze"));
    assert!(!accepts(stale));
    assert_eq!(guard.release().await, Ok(()));
}
