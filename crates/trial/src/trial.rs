//! One round of the fault trial: three nodes, a crowd, faults, and then the checks.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rushgate_testkit::process::wait_for;

use crate::api::{Api, race, settled};
use crate::checker::{Evidence, Told};
use crate::crowd::{Crowd, LANES, PER_BUYER, STOCK, STOPS, Wave};
use crate::faults;
use crate::items;
use crate::items::crowd::ItemCrowd;
use crate::items::evidence::ItemEvidence;
use crate::items::notes::Notes;
use crate::itineraries::crowd::ItineraryCrowd;
use crate::itineraries::evidence::ItineraryEvidence;
use crate::queues;
use crate::queues::crowd::QueueCrowd;
use crate::queues::evidence::QueueEvidence;
use crate::shop::{Plan, Shop};

#[derive(Debug, Default)]
pub struct Verdict {
    pub faults: BTreeMap<&'static str, usize>,
    pub orders: usize,
    /// How many events of each type the sales with items had.
    pub item_events: BTreeMap<String, usize>,
    /// How many places, entries and orders the rooms, lists and draws had.
    pub queue_counts: BTreeMap<String, usize>,
    /// How many itineraries and exchanges there were, by what became of them.
    pub itinerary_counts: BTreeMap<&'static str, usize>,
    /// Empty if every promise held.
    pub findings: Vec<String>,
}

/// Stops the crowd when the faults are over, also if injecting one has failed.
struct StopOnDrop<'a>(&'a Crowd);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop.store(true, Relaxed);
    }
}

/// `faults` is how many each of nodes, Redis and the database suffer. A replicated database
/// suffers only switchovers and failovers. For every four `clients`, one more orders baskets,
/// one more waits in a room, on a list or for a draw, and one more books and exchanges itineraries.
pub fn round(plan: Plan, seed: u64, clients: usize, faults: [usize; 3]) -> Verdict {
    let mut shop = plan.nodes(3).breakable().start();
    let crowd = Crowd {
        nodes: (0..3).map(|node| shop.on(node)).collect(),
        waves: Default::default(),
        stop: false.into(),
    };
    let item_crowd = ItemCrowd::default();
    let queue_crowd = QueueCrowd::start();
    let itinerary_crowd = ItineraryCrowd::default();
    let (injected, mut told, item_notes, bookings) = thread::scope(|scope| {
        let travellers = scope.spawn(|| {
            race(clients.div_ceil(4), |client| {
                let seed = seed ^ ((3 * clients + client) as u64 + 1) << 32;
                itinerary_crowd.client(&crowd.nodes, &crowd.stop, seed)
            })
            .concat()
        });
        scope.spawn(|| {
            race(clients.div_ceil(4), |client| {
                let seed = seed ^ ((2 * clients + client) as u64 + 1) << 32;
                queue_crowd.client(&crowd.nodes, &crowd.stop, seed)
            })
        });
        let item_clients = scope.spawn(|| {
            race(clients.div_ceil(4), |client| {
                let seed = seed ^ ((clients + client) as u64 + 1) << 32;
                item_crowd.client(&crowd.nodes, &crowd.stop, seed)
            })
        });
        let clients = scope.spawn(|| {
            race(clients, |client| {
                crowd.client(seed ^ (client as u64 + 1) << 32)
            })
            .concat()
        });
        let stop_crowd = StopOnDrop(&crowd);
        let injected = inject(&mut shop, seed, faults);
        drop(stop_crowd);
        (
            injected,
            clients.join().expect("a client failed"),
            item_clients.join().expect("a client failed"),
            travellers.join().expect("a client failed"),
        )
    });
    shop.update_url();
    let mut verdict = Verdict::default();
    injected
        .into_iter()
        .for_each(|kind| *verdict.faults.entry(kind).or_default() += 1);

    let admin = shop.admin();
    (0..3).for_each(|node| drop(settled(|| shop.on(node).get("/readyz"))));
    queues::evidence::settle(&queue_crowd, &admin);
    let no_holds = || {
        Some(settled(|| admin.get("/v1/orders?status=held&limit=1")).expect(200))
            .filter(|page| page["orders"][0].is_null())
    };
    wait_for("the last holds to expire", no_holds);
    let waves = (0..LANES).flat_map(|lane| {
        (0..=crowd.waves[lane].load(Relaxed)).map(move |number| Wave::new(lane, number))
    });
    let waves: Vec<Wave> = waves.chain(itinerary_crowd.trains()).collect();
    let drained = race(8, |racer| {
        waves
            .iter()
            .skip(racer)
            .step_by(8)
            .map(|wave| sell_out(&shop.on(racer), wave))
            .collect::<Vec<_>>()
    });
    for (answers, finding) in drained.into_iter().flatten() {
        told.extend(answers);
        verdict.findings.extend(finding);
    }
    let item_sales = item_crowd.sales();
    let last_notes = race(8, |racer| {
        let sales = item_sales.iter().skip(racer).step_by(8);
        sales
            .map(|sale| items::sell_out::sell_out(&shop.on(racer), sale))
            .collect::<Vec<_>>()
    });
    let mut notes = Notes::default();
    for more in item_notes
        .into_iter()
        .chain(last_notes.into_iter().flatten())
    {
        notes.append(more);
    }
    wait_for("the last holds to expire", no_holds);
    let mut evidence = Evidence::gather(&admin, STOCK, PER_BUYER, told);
    verdict.orders = evidence.stored.len();
    let nodes: Vec<Api> = (0..3).map(|node| shop.on(node)).collect();
    let item_evidence = ItemEvidence::gather(&mut evidence, &nodes, &item_sales, notes);
    verdict.item_events = item_evidence.changes();
    let queue_evidence = QueueEvidence::gather(&mut evidence, &nodes, &queue_crowd);
    verdict.queue_counts = queue_evidence.counts();
    let itinerary_evidence = ItineraryEvidence::gather(&mut evidence, &nodes, bookings);
    verdict.itinerary_counts = itinerary_evidence.counts();
    verdict.findings.extend(evidence.findings());
    verdict.findings.extend(itinerary_evidence.findings());
    verdict.findings.extend(queue_evidence.findings());
    verdict.findings.extend(item_evidence.findings());
    if !evidence.notices_a_seat_sold_twice() {
        verdict
            .findings
            .push("control: a seat that was sold twice would have gone unseen".into());
    }
    let (status, report) = shop.run(&["audit", "--database", &shop.url]);
    verdict.findings.extend((status != 0).then_some(report));
    let logs = shop.nodes.iter().map(|node| node.process.output());
    verdict
        .findings
        .extend(logs.filter(|log| log.contains("panicked")));
    verdict
}

fn inject(
    shop: &mut Shop,
    seed: u64,
    [of_nodes, of_redis, of_database]: [usize; 3],
) -> Vec<&'static str> {
    let Shop {
        nodes,
        redis,
        server,
        replica,
        proxy,
        ..
    } = shop;
    let random = |stream: u64| StdRng::seed_from_u64(seed.wrapping_mul(3) + stream);
    let on_sqlite = server.is_none();
    thread::scope(|scope| {
        let injectors = [
            scope.spawn(|| faults::of_nodes(nodes, on_sqlite, of_nodes, &mut random(0))),
            scope.spawn(|| faults::of_redis(redis, of_redis, &mut random(1))),
            scope.spawn(|| match (server, replica, proxy) {
                (Some(primary), Some(replica), Some(proxy)) => faults::of_replicated_database(
                    primary,
                    replica,
                    proxy,
                    of_database,
                    &mut random(2),
                ),
                (Some(server), None, Some(proxy)) => {
                    faults::of_database(server, proxy, of_database, &mut random(2))
                }
                _ => Vec::new(),
            }),
        ];
        injectors
            .into_iter()
            .flat_map(|injector| injector.join().expect("a fault could not be injected"))
            .collect()
    })
}

/// Buys all that is left of an inventory, and reports stock that cannot be bought.
fn sell_out(node: &Api, wave: &Wave) -> (Vec<Told>, Option<String>) {
    settled(|| wave.define(&node.admin()));
    let (mut told, mut number) = (Vec::new(), 0);
    for leg in 0..if wave.is_train { STOPS - 1 } else { 1 } {
        for party in [PER_BUYER, 1] {
            loop {
                number += 1;
                let (buyer, path) = (format!("last-{number}"), format!("{}/orders", wave.path()));
                let answer = settled(|| {
                    node.buyer(&buyer)
                        .key("last")
                        .post(&path, wave.wish((leg, leg + 1), party, &buyer))
                });
                told.push(Told::purchase([&wave.name, &buyer, "last"], &answer));
                let Some(id) = answer.body["id"].as_str() else {
                    break;
                };
                settled(|| {
                    node.shop()
                        .post(&format!("/v1/orders/{id}/confirm"), serde_json::json!({}))
                });
            }
        }
    }
    let orders = node.admin().all(
        &format!("{}/orders?status=confirmed&limit=1000", wave.path()),
        "orders",
    );
    let length = |order: &serde_json::Value| {
        let [from, to] = ["from", "to"].map(|end| {
            order[end]
                .as_str()
                .and_then(|name| name.parse::<u64>().ok())
        });
        order["quantity"].as_u64().unwrap_or(0) * to.zip(from).map_or(1, |(to, from)| to - from)
    };
    let (sold, all) = (
        orders.iter().map(length).sum::<u64>(),
        if wave.is_train {
            wave.seats * u64::from(STOPS - 1)
        } else {
            STOCK
        },
    );
    (
        told,
        (sold != all).then(|| format!("undersold: {} sells {sold} of {all}", wave.name)),
    )
}
