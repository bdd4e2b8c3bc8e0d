//! What speed wins in a waiting room on two nodes, while Redis fails at the opening.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::RedisServer;
use serde_json::json;

use super::crowd::{Buyer, Crowd};
use super::{after, percent, sleep_until};
use crate::Options;
use crate::rig::Rig;

const UNITS: usize = 100;
const SALES_WITH_BOTS: u64 = 10;
const SALES_WITH_LATECOMERS: u64 = 3;
/// The time from defining a sale to its opening. It is longer than the nodes keep off a wiped Redis.
const LEAD: Duration = Duration::from_secs(5);
/// A fault starts this long before the opening, so that it is sure to cover it.
const FAULT_LEAD: Duration = Duration::from_millis(100);
const FREEZE: Duration = Duration::from_secs(3);
const MAX_DURATION: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
enum Fault {
    None,
    Frozen,
    Wiped,
    CutOff,
}

impl Fault {
    fn description(self) -> &'static str {
        match self {
            Self::None => "healthy",
            Self::Frozen => "frozen",
            Self::Wiped => "wiped",
            Self::CutOff => "cut off from one node",
        }
    }

    fn inject(self, redis: &mut RedisServer, link: &Proxy) {
        match self {
            Self::None => {}
            Self::Frozen => {
                redis.process.freeze();
                std::thread::sleep(FREEZE);
                redis.process.thaw();
            }
            Self::Wiped => drop(redis.cli(&["FLUSHALL"])),
            Self::CutOff => link.cut(),
        }
    }
}

fn random_millis(range: std::ops::Range<u64>) -> Duration {
    Duration::from_millis(rand::random_range(range))
}

/// The same crowd as `rushgate rush --bots`.
pub fn bots(_: &mut Rig, options: &Options) -> Result<String> {
    let crowd = |opening: Instant| {
        let bot = Buyer::bot(opening - Duration::from_secs(3), Duration::from_millis(10));
        let people = (0..950).map(|_| Buyer::person(opening - random_millis(0..2000)));
        people.chain([bot; 50]).collect()
    };
    let faults = [Fault::None, Fault::Frozen, Fault::Wiped, Fault::CutOff];
    let sales = options.shrunk(SALES_WITH_BOTS);
    Ok(format!(
        "bots were 5% of the buyers, and over {sales} sales won {}",
        compare(&faults, sales, crowd, options)?
    ))
}

pub fn latecomers(_: &mut Rig, options: &Options) -> Result<String> {
    let crowd = |opening: Instant| {
        let early = (0..2000).map(|_| Buyer::person(opening - random_millis(1000..4000)));
        // As often as the default `--buyer-rate` allows.
        let pace = Duration::from_millis(50);
        let late = (0..100).map(|_| Buyer::bot(opening + random_millis(100..300), pace));
        early.chain(late).collect()
    };
    let sales = options.shrunk(SALES_WITH_LATECOMERS);
    Ok(format!(
        "100 fast buyers came after 2000 others, and over {sales} sales won {}",
        compare(&[Fault::None, Fault::Frozen], sales, crowd, options)?
    ))
}

fn compare(
    faults: &[Fault],
    sales: u64,
    crowd: impl Fn(Instant) -> Vec<Buyer>,
    options: &Options,
) -> Result<String> {
    let mut results = Vec::new();
    for fault in faults {
        let wins = bot_wins(*fault, sales, &crowd, options)?;
        let units = UNITS * sales as usize;
        results.push(format!(
            "{wins} of {units} units ({}) with Redis {}",
            percent(wins, units),
            fault.description()
        ));
    }
    Ok(results.join(", "))
}

/// Sells out one sale after another on fresh servers, and counts the units that went to buyers with a pace
/// of their own. `crowd` is given the time of the opening.
fn bot_wins(
    fault: Fault,
    sales: u64,
    crowd: impl Fn(Instant) -> Vec<Buyer>,
    options: &Options,
) -> Result<usize> {
    let flags = [&["--max-lease=3s".to_owned()], &*options.flag].concat();
    let mut rig = Rig::product(options.backend(), 1, &flags)?;
    let link = rig.add_node_behind_proxy(&flags)?;
    let mut wins = 0;
    for number in 0..sales {
        let sale = format!("/v1/sales/s{number}");
        let (opening, opens_at) = after(LEAD)?;
        rig.put(
            &sale,
            &json!({"stock": UNITS, "opens_at": opens_at, "gate": {"admit_per_second": 100}}),
        )?;
        let buyers = crowd(opening);
        // A connection each, so that a stalled request holds up nobody else.
        let players = Crowd::new(&rig, &sale, buyers.len(), opening + MAX_DURATION);
        let redis = rig.redis.as_mut().context("this needs Redis")?;
        let visits = std::thread::scope(|scope| {
            scope.spawn(|| {
                sleep_until(opening - FAULT_LEAD);
                fault.inject(redis, &link);
            });
            players.play(buyers.iter().copied())
        })?;
        link.heal();
        let winners: Vec<&Buyer> = buyers
            .iter()
            .zip(&visits)
            .filter_map(|(buyer, visit)| visit.ordered_at.and(Some(buyer)))
            .collect();
        ensure!(
            winners.len() == UNITS,
            "with Redis {}, {} of {UNITS} units were sold",
            fault.description(),
            winners.len()
        );
        wins += winners.iter().filter(|it| it.pace.is_some()).count();
    }
    rig.audit()?;
    Ok(wins)
}
