//! A draw among a million entries, while another sale on the same node goes on selling.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::json;

use super::{Queue, SALE, after, sleep_until};
use crate::Options;
use crate::designs::STOCK;
use crate::rig::Rig;

const ENTRIES: u64 = 1_000_000;
const UNITS: u64 = 10_000;
const OTHER_SALE: &str = "/v1/sales/other";
const OTHER_BUYERS: usize = 4;
/// The other sale is also measured for this long before the draw, for comparison.
const LEAD: Duration = Duration::from_secs(5);
const MAX_DURATION: Duration = Duration::from_secs(120);

pub fn run(rig: &mut Rig, options: &Options) -> Result<String> {
    let units = options.shrunk(UNITS);
    let (_, tomorrow) = after(Duration::from_secs(86_400))?;
    rig.put(SALE, &json!({"stock": units, "draw": {"at": tomorrow}}))?;
    rig.put(OTHER_SALE, &json!({"stock": STOCK}))?;
    Queue::List.fill(rig, options.shrunk(ENTRIES))?;
    let (draw_at, time) = after(LEAD + Duration::from_secs(1))?;
    rig.call(Method::PATCH, SALE, &json!({"draw": {"at": time}}))?;
    sleep_until(draw_at - LEAD);

    let stop = AtomicBool::new(false);
    let (sold_at, waits) = std::thread::scope(|scope| {
        let buyers: Vec<_> = (0..OTHER_BUYERS)
            .map(|_| scope.spawn(|| keep_ordering(rig, &stop)))
            .collect();
        let sold_at = wait_until_sold(rig, units, draw_at);
        stop.store(true, Relaxed);
        let waits = buyers
            .into_iter()
            .flat_map(|buyer| buyer.join().expect("it does not panic"));
        (sold_at, waits.collect::<Vec<_>>())
    });
    let seconds = (sold_at? - draw_at).as_secs_f64();
    let (before, during): (Vec<_>, Vec<_>) = waits.into_iter().partition(|it| it.end < draw_at);
    let peak = rig.nodes[0].peak_megabytes();
    let entries = &rig.get(&format!("{SALE}/draw?limit=1"))?["count"];
    rig.audit()?;
    Ok(format!(
        "{units} units were sold among {entries} entries {seconds:.2} s after the draw's time; the longest wait of \
         {} orders on another sale meanwhile was {:.0} ms, and of {} before it {:.0} ms; the node peaked at \
         {peak:.0} MB",
        during.len(),
        longest_ms(&during),
        before.len(),
        longest_ms(&before),
    ))
}

fn wait_until_sold(rig: &Rig, units: u64, draw_at: Instant) -> Result<Instant> {
    sleep_until(draw_at);
    while rig.get(SALE)?["sold"] != units {
        ensure!(draw_at.elapsed() < MAX_DURATION, "the draw did not finish");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(Instant::now())
}

/// Returns the time from each order's first try until it was made, so that a refusal counts as waiting.
fn keep_ordering(rig: &Rig, stop: &AtomicBool) -> Vec<Range<Instant>> {
    let path = format!("{OTHER_SALE}/orders");
    let mut waits = Vec::new();
    while !stop.load(Relaxed) {
        let body = json!({"buyer": rand::random::<u64>().to_string()});
        let sent = Instant::now();
        while rig.send("POST", &path, body.to_string(), "key").is_err() && !stop.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(5));
        }
        waits.push(sent..Instant::now());
        std::thread::sleep(Duration::from_millis(5));
    }
    waits
}

fn longest_ms(waits: &[Range<Instant>]) -> f64 {
    let longest = waits.iter().map(|wait| wait.end - wait.start).max();
    longest.unwrap_or_default().as_secs_f64() * 1e3
}
