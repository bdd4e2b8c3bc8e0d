//! One run: faults among a crowd, and then the check that everything has recovered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Once};
use std::time::Duration;

use parking_lot::Mutex;
use rand::RngExt;
use rushgate_domain::command::{Amendment, Command};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::audit;
use crate::clients::{Client, Purchase};
use crate::faults::Faults;
use crate::nodes::Node;
use crate::scenario::{self, HOLD_SECONDS, LEGS, SEATS_PER_CAR};
use crate::world::{SharedWorld, World};

const FAULTS_LAST: Duration = Duration::from_secs(20);
/// By then every late message has arrived, and every node is back on the database's time.
const RECOVERY_TIME: Duration = Duration::from_secs(15);
/// The grace after an outage, and a little more.
const HOLDS_END_WITHIN: Duration = Duration::from_secs(70);
/// How many runs each thread makes before their reports are handed over.
const RUNS_PER_ROUND: u64 = 32;

#[derive(Debug, PartialEq, Eq)]
pub struct Report {
    pub seed: u64,
    /// Empty if every promise held.
    pub findings: Vec<String>,
    pub faults: BTreeMap<&'static str, u64>,
    pub answers: BTreeMap<&'static str, u64>,
    /// Stands for every answer and its time.
    pub digest: u64,
    pub trace: Vec<String>,
}

thread_local! {
    /// The panics of the run on this thread, if there is one.
    static PANICS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// The engine survives a failed assertion, so only a hook can see one.
fn record_panics() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANICS.with_borrow_mut(|panics| match panics {
            Some(panics) => panics.push(panic.to_string().replace('\n', " ")),
            None => default_hook(panic),
        });
    }));
}

pub fn simulate(seed: u64, is_traced: bool) -> Report {
    static HOOK: Once = Once::new();
    HOOK.call_once(record_panics);
    PANICS.set(Some(Vec::new()));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .expect("a runtime");
    let world = runtime.block_on(async {
        let world = Arc::new(Mutex::new(World::new(seed, is_traced)));
        tokio::spawn(run(world.clone())).await.ok();
        world
    });
    drop(runtime);
    let mut world = world.lock();
    let mut findings = PANICS.take().unwrap_or_default();
    findings.dedup();
    findings.append(&mut world.findings);
    Report {
        seed,
        findings,
        digest: world.digest(),
        faults: world.faults.clone(),
        answers: world.answers.clone(),
        trace: world.trace.take().unwrap_or_default(),
    }
}

/// Makes runs on every core, and hands their reports over in the order of their seeds.
pub fn simulate_many<B>(
    first_seed: u64,
    runs: u64,
    mut on_report: impl FnMut(Report) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut seeds = (0..runs).map(|run| first_seed.wrapping_add(run));
    loop {
        let round: Vec<u64> = seeds
            .by_ref()
            .take(threads * RUNS_PER_ROUND as usize)
            .collect();
        if round.is_empty() {
            return ControlFlow::Continue(());
        }
        let reports = std::thread::scope(|scope| {
            let shares = round.chunks(round.len().div_ceil(threads));
            let threads: Vec<_> = shares
                .map(|seeds| {
                    scope.spawn(|| {
                        seeds
                            .iter()
                            .map(|seed| simulate(*seed, false))
                            .collect::<Vec<_>>()
                    })
                })
                .collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("a run catches its panics"))
                .collect::<Vec<_>>()
        });
        reports.into_iter().try_for_each(&mut on_report)?;
    }
}

async fn run(world: SharedWorld) {
    let node_count = world.lock().pick(&[1, 2, 2, 3, 3]);
    let nodes: Arc<[Node]> = (0..node_count)
        .map(|number| Node::new(number, world.clone()))
        .collect();
    for node in nodes.iter() {
        node.start().await;
    }
    let client = Client {
        world: world.clone(),
        nodes,
    };
    create_sales(&client).await;
    // Without baskets the other sales are more often alone in a transaction, which then takes no lock.
    let has_baskets = world.lock().chance(0.5);
    if has_baskets {
        client.create_basket_sale().await;
    }
    let has_queues = client.world.lock().chance(0.4);
    if has_queues {
        client.create_queue_sale().await;
    }
    let mut tasks = start_crowd_and_faults(&client, has_baskets);
    if has_queues {
        client.start_queueing(&mut tasks, Instant::now() + FAULTS_LAST);
    }
    let has_itineraries = world.lock().chance(0.3);
    if has_itineraries {
        client.start_travelling(&mut tasks, Instant::now() + FAULTS_LAST);
    }
    tasks.join_all().await;
    {
        let mut world = world.lock();
        world.read_mishap_rate = 0.0;
        world.write_mishap_rate = 0.0;
        world.log(|| "the faults are over".into());
    }
    sleep(RECOVERY_TIME).await;
    for sale in &scenario::inventories()[..2] {
        client
            .edit(sale, "closes_at", serde_json::Value::Null)
            .await;
    }
    if has_queues {
        client.finish_queues().await;
    }
    wait_for_holds_to_end(&client).await;
    {
        let mut world = world.lock();
        if let Some(finding) = audit::find_unfinished_retiming(&world.server.tables) {
            world.report(finding);
        }
    }
    sell_out(&client).await;
    if has_itineraries {
        client.finish_itineraries().await;
    }
    if has_baskets {
        client.finish_baskets().await;
    }
    let mut world = world.lock();
    for finding in world.history.find_unwanted_orders(&world.server.tables) {
        world.report(finding);
    }
}

async fn create_sales(client: &Client) {
    let engine = client.nodes[0].engine().expect("it has started");
    for (name, has_holds) in scenario::inventories().iter().zip([false, true]) {
        let stock = client.world.lock().pick(&[1, 3, 10, 30]);
        let define = Command::Define(Box::new(scenario::sale(stock, has_holds)));
        engine
            .manage(name, define)
            .await
            .expect("nothing has been broken yet");
    }
}

/// Each run has its own mix, because a kind of fault that is always there can hide another.
fn start_crowd_and_faults(client: &Client, has_baskets: bool) -> JoinSet<()> {
    let until = Instant::now() + FAULTS_LAST;
    let mut tasks = JoinSet::new();
    let mut world = client.world.lock();
    world.read_mishap_rate = world.pick(&[0.0, 0.02, 0.05, 0.1, 0.2]);
    world.write_mishap_rate = world.pick(&[0.0, 0.1, 0.3, 0.5, 0.7]);
    let favourite = &scenario::inventories()[world.random.random_range(0..3)];
    for number in 0..world.random.random_range(2..7) {
        tasks.spawn(
            client
                .clone()
                .shop(format!("buyer{number}"), until, favourite.clone()),
        );
    }
    tasks.spawn(client.clone().operate(until));
    if has_baskets {
        tasks.spawn(client.clone().operate_baskets(until));
        for number in 0..world.random.random_range(1..4) {
            tasks.spawn(
                client
                    .clone()
                    .shop_for_baskets(format!("fan{number}"), until),
            );
        }
    }
    let faults = Faults {
        world: client.world.clone(),
        nodes: client.nodes.clone(),
        until,
    };
    tasks.spawn(faults.clone().edit_train());
    if world.chance(0.3) {
        tasks.spawn(faults.clone().retime_train());
    }
    if world.chance(0.6) {
        tasks.spawn(faults.clone().break_nodes());
    }
    if world.chance(0.7) {
        tasks.spawn(faults.clone().break_database(world.chance(0.4)));
    }
    if world.chance(0.25) {
        tasks.spawn(faults.jump_database_clock());
    }
    tasks
}

fn held_orders(client: &Client) -> Vec<Arc<Order>> {
    let world = client.world.lock();
    world
        .server
        .tables
        .all_orders()
        .filter(|order| order.current.hold().is_some())
        .cloned()
        .collect()
}

async fn wait_for_holds_to_end(client: &Client) {
    for order in held_orders(client) {
        // A hold that was made on a wrong clock rightly keeps the deadline that its buyer was told.
        let may_be_late = client.world.lock().history.may_have_followed_a_jump;
        let latest = client.world.lock().true_time().plus_seconds(HOLD_SECONDS);
        if may_be_late && order.current.hold() > Some(latest) {
            let (node, payment) = (&client.nodes[0], Amendment::Confirm(None));
            if order.itinerary().is_some() {
                client.amend_itinerary(node, &[order], payment).await.ok();
            } else {
                client.amend(node, &order, payment).await.ok();
            }
        }
    }
    let deadline = Instant::now() + HOLDS_END_WITHIN;
    let has_work_due = || {
        let world = client.world.lock();
        world
            .server
            .tables
            .inventories
            .values()
            .any(|rows| rows.next_expiry.is_some())
    };
    while !held_orders(client).is_empty() || has_work_due() {
        if Instant::now() > deadline {
            return client
                .world
                .lock()
                .report("undersold: a hold never expires".into());
        }
        sleep(Duration::from_secs(1)).await;
    }
    sleep(Duration::from_secs(2)).await;
}

/// Buys every free unit, on each node in turn. No request may fail any more.
async fn sell_out(client: &Client) {
    let mut buyers = 0;
    for inventory in scenario::inventories() {
        let legs = if matches!(inventory, InventoryName::Run(..)) {
            LEGS
        } else {
            1
        };
        for leg in 0..legs {
            for _ in 0..free_units(client, &inventory, leg) {
                buyers += 1;
                let node = &client.nodes[buyers % client.nodes.len()];
                let purchase = Purchase {
                    inventory: inventory.clone(),
                    buyer: format!("last-{buyers}"),
                    key: None,
                    quantity: 1,
                    stops: (leg, leg + 1),
                };
                let paid = match client.buy(node, &purchase).await {
                    Ok(order) => client.amend(node, &order, Amendment::Confirm(None)).await,
                    refused => refused,
                };
                if let Err(code) = paid {
                    return client.world.lock().report(format!(
                        "undersold: after the faults, {inventory} answers {} for a free unit",
                        code.name()
                    ));
                }
            }
        }
    }
}

pub(crate) fn free_units(client: &Client, inventory: &InventoryName, leg: u32) -> u64 {
    let world = client.world.lock();
    let tables = &world.server.tables;
    if let InventoryName::Sale(_) = inventory {
        return tables.inventories[&scenario::keyring().inventory(inventory)]
            .free_units()
            .expect("a sale has stock");
    }
    let taken: u32 = tables
        .live_orders(inventory)
        .filter(|order| scenario::stops_of(order).contains(&leg))
        .map(|order| order.current.quantity.0)
        .sum();
    (u64::from(tables.cars) * SEATS_PER_CAR).saturating_sub(taken.into())
}
