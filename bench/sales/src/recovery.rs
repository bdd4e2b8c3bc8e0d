//! How long selling stops when something fails.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rushgate_testkit::node::SHOP_KEY;
use serde_json::json;

use crate::Options;
use crate::designs::STOCK;
use crate::rig::Rig;
use crate::workloads::ORDERS;

/// Runs `fault` while four buyers order from each of two nodes. Returns the longest time without an order
/// on the second node from the end of `fault` on, in seconds.
fn longest_pause(rig: &mut Rig, fault: impl FnOnce(&mut Rig)) -> f64 {
    let (urls, stop, began) = (rig.urls(), AtomicBool::new(false), Instant::now());
    let (last_order, longest, http) = (
        AtomicU64::new(0),
        AtomicU64::new(0),
        reqwest::blocking::Client::new(),
    );
    let now = || began.elapsed().as_millis() as u64;
    let shop = |node: usize| {
        while !stop.load(Relaxed) {
            let order = http
                .post(format!("{}{ORDERS}", urls[node]))
                .bearer_auth(SHOP_KEY)
                .timeout(Duration::from_secs(6));
            let answer = order
                .json(&json!({"buyer": rand::random::<u64>().to_string()}))
                .send();
            match answer.is_ok_and(|answer| answer.status() == 201) {
                true if node == 1 => {
                    _ = longest.fetch_max(
                        now().saturating_sub(last_order.swap(now(), Relaxed)),
                        Relaxed,
                    )
                }
                true => {}
                false => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|buyer| drop(scope.spawn(move || shop(buyer % 2))));
        std::thread::sleep(Duration::from_secs(1));
        fault(rig);
        last_order.store(now(), Relaxed);
        longest.store(0, Relaxed);
        std::thread::sleep(Duration::from_millis(5500));
        stop.store(true, Relaxed);
        rig.nodes[0].process.thaw();
        longest
            .load(Relaxed)
            .max(now().saturating_sub(last_order.load(Relaxed))) as f64
            / 1000.0
    })
}

pub fn run(_: &mut Rig, options: &Options) -> Result<String> {
    let rig = &mut Rig::product(options.backend(), 2, &options.flag)?;
    rig.database
        .as_ref()
        .context("this needs a database server")?;
    rig.put("/v1/sales/s0", &json!({"stock": STOCK}))?;
    let frozen = longest_pause(rig, |rig| rig.nodes[0].process.freeze());
    let killed = longest_pause(rig, |rig| rig.nodes[0].process.kill());
    rig.nodes[0].restart();
    let database = longest_pause(rig, |rig| {
        rig.database.iter_mut().for_each(|server| server.restart())
    });
    let redis_frozen = longest_pause(rig, |rig| {
        rig.redis
            .iter_mut()
            .for_each(|server| server.process.freeze())
    });
    rig.redis
        .iter_mut()
        .for_each(|server| server.process.thaw());
    let redis_killed = longest_pause(rig, |rig| {
        rig.redis
            .iter_mut()
            .for_each(|server| server.process.kill())
    });
    Ok(format!(
        "seconds without an order: other node frozen {frozen:.1}, killed {killed:.1}; \
         Redis frozen {redis_frozen:.1}, killed {redis_killed:.1}; after the database was back {database:.1}"
    ))
}
