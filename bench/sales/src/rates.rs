//! Rates under wrk, each as a ratio to a baseline of the same run.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use rushgate_testkit::database::Brand;

use crate::Options;
use crate::designs::Design;
use crate::load::{Answers, Load};
use crate::provider::Provider;
use crate::queues::Queue;
use crate::rig::{Backend, Rig, USUAL};
use crate::search::{Found, Network};
use crate::workloads::Workload;

#[derive(Clone, Copy)]
enum Server {
    Baseline(Design),
    Product(Backend, usize),
}

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    server: Server,
    workload: Workload,
    connections: usize,
    has_console: bool,
    against: &'static str,
}

fn cases(options: &Options) -> Vec<Case> {
    use Workload::{
        Connections, Orders, Pairs, Places, ReadSale, Rs256, Rs256Again, Search, Seats, SoldOut,
    };
    let case = |name, server, workload, against| Case {
        name,
        server,
        workload,
        connections: 256,
        has_console: false,
        against,
    };
    let baseline = |name, design| case(name, Server::Baseline(design), Orders(1), "buyer-lock");
    let on = |backend| Server::Product(backend, 1);
    let (usual, embedded) = (on(USUAL), on(Backend::Embedded));
    let [postgres, mysql] =
        [Brand::Postgres, Brand::MySql].map(|brand| on(Backend::WithRedis(brand)));
    let million = options.shrunk(1_000_000);
    vec![
        baseline("empty", Design::Empty),
        baseline("buyer-lock", Design::BuyerLock),
        baseline("sale-lock", Design::SaleLock),
        baseline("row-lock", Design::RowLock),
        baseline("stream-batch", Design::StreamBatch),
        case("hot", usual, Orders(1), "buyer-lock"),
        case("hot-sqlite", embedded, Orders(1), "buyer-lock"),
        case("hot-postgres", postgres, Orders(1), "buyer-lock"),
        case("hot-mysql", mysql, Orders(1), "buyer-lock"),
        case(
            "hot-no-redis",
            on(Backend::WithoutRedis(Brand::MariaDb)),
            Orders(1),
            "buyer-lock",
        ),
        Case {
            has_console: true,
            ..case("hot-console", usual, Orders(1), "hot")
        },
        case("twelve-sizes", usual, Workload::Sizes, "hot"),
        case("baskets", usual, Workload::Baskets, "hot"),
        case("catalogue", usual, Workload::Catalogue, "hot"),
        case("three-nodes", Server::Product(USUAL, 3), Orders(1), "hot"),
        case(
            "three-no-redis",
            Server::Product(Backend::WithoutRedis(Brand::MariaDb), 3),
            Orders(1),
            "hot",
        ),
        case("many-sales", usual, Orders(1000), "buyer-lock"),
        case("many-sales-sqlite", embedded, Orders(1000), "buyer-lock"),
        case("many-sales-postgres", postgres, Orders(1000), "buyer-lock"),
        Case {
            connections: 1,
            ..baseline("lone-buyer-lock", Design::BuyerLock)
        },
        Case {
            connections: 1,
            ..case("lone", usual, Orders(1), "lone-buyer-lock")
        },
        Case {
            connections: 2560,
            ..case("tenfold", usual, Orders(1), "hot")
        },
        Case {
            connections: 10_000,
            ..case("overload", usual, Orders(1), "hot")
        },
        case("rs256", usual, Rs256, "hot"),
        case("pairs", usual, Pairs, "buyer-lock"),
        case("pairs-sqlite", embedded, Pairs, "buyer-lock"),
        case("pairs-postgres", postgres, Pairs, "buyer-lock"),
        case("seats", usual, Seats(1), "sale-lock"),
        case("seats-sqlite", embedded, Seats(1), "sale-lock"),
        case("seats-postgres", postgres, Seats(1), "sale-lock"),
        case("parties", usual, Seats(5), "sale-lock"),
        case("itineraries", usual, Workload::Itineraries, "seats"),
        case("sold-out", usual, SoldOut { keys: false }, "empty"),
        case("sold-out-keys", usual, SoldOut { keys: true }, "empty"),
        case("sold-out-rs256", usual, Rs256Again, "empty"),
        case("read", usual, ReadSale, "empty"),
        case("search", usual, Search(Network::Even), "empty"),
        case("connections", usual, Connections(Network::Even), "search"),
        case("search-hubs", usual, Search(Network::Hubs), "empty"),
        case(
            "connections-hubs",
            usual,
            Connections(Network::Hubs),
            "search-hubs",
        ),
        case("join-room", usual, Workload::Join(Queue::Room), "hot"),
        case("join-list", usual, Workload::Join(Queue::List), "hot"),
        case("room-1k", usual, Places(1000), "empty"),
        case("room-1m", usual, Places(million), "empty"),
        case("me-1m", usual, Workload::Me(million), "empty"),
    ]
}

pub fn names(options: &Options) -> Vec<&'static str> {
    cases(options).iter().map(|case| case.name).collect()
}

#[derive(Clone, Copy)]
struct Measure {
    rate: f64,
    p99_ms: f64,
    /// Statements that reached MariaDB, a second.
    statements: f64,
    found: Option<Found>,
}

pub fn run(wanted: &[String], options: &Options) -> Result<()> {
    let all = cases(options);
    let is_named = |case: &Case| wanted.iter().any(|name| name == case.name);
    let is_needed = |case: &&Case| {
        is_named(case)
            || !options.alone && all.iter().any(|it| is_named(it) && it.against == case.name)
    };
    let (cases, provider): (Vec<&Case>, _) =
        (all.iter().filter(is_needed).collect(), Provider::start()?);
    let (mut loads, mut measures) = (HashMap::new(), HashMap::<&str, Vec<Measure>>::new());
    // The rounds are interleaved, so that a slow spell of the machine falls on every case alike.
    for case in (0..options.rounds).flat_map(|_| &cases) {
        let nodes = if let Server::Product(_, nodes) = case.server {
            nodes
        } else {
            1
        };
        let key = format!("{:?} {nodes}", case.workload);
        if !loads.contains_key(&key) {
            loads.insert(
                key.clone(),
                case.workload.load(nodes, options.seconds, &provider)?,
            );
        }
        let measure = measure(case, &loads[&key], &provider, options)?;
        eprintln!("{:<20}{:>9.0}/s", case.name, measure.rate);
        measures.entry(case.name).or_default().push(measure);
    }
    measures
        .values_mut()
        .for_each(|rounds| rounds.sort_by(|one, other| one.rate.total_cmp(&other.rate)));
    println!(
        "| Case | Per second | Range | p99, ms | Statements/s | Ratio | To |\n|---|--:|--:|--:|--:|--:|---|"
    );
    let mut remarks = Vec::new();
    for Case { name, against, .. } in cases {
        let (rounds, median) = (&measures[name], |name| {
            measures.get(name).map(|rounds| rounds[rounds.len() / 2])
        });
        let Measure {
            rate,
            p99_ms,
            statements,
            found,
        } = rounds[rounds.len() / 2];
        let ratio = median(against)
            .map(|base| format!("{:.2} | {against}", rate / base.rate))
            .unwrap_or("|".into());
        let (least, most) = (rounds[0].rate, rounds[rounds.len() - 1].rate);
        println!(
            "| {name} | {rate:.0} | {least:.0}-{most:.0} | {p99_ms:.1} | {statements:.0} | {ratio} |"
        );
        if let Some(found) = found {
            let slower = median(against).map(|base| {
                format!(
                    "; its p99 is {:.1} times that of {against}",
                    p99_ms / base.p99_ms
                )
            });
            remarks.push(format!(
                "{name}: a search finds {:.1} connections on average; {:.0}% find at least one, and {:.0}% have no direct train{}",
                found.connections,
                found.share_with_a_connection * 100.0,
                found.share_without_a_direct_train * 100.0,
                slower.unwrap_or_default()
            ));
        }
    }
    remarks.iter().for_each(|remark| println!("\n{remark}"));
    Ok(())
}

fn measure(case: &Case, load: &Load, provider: &Provider, options: &Options) -> Result<Measure> {
    let mut flags = match case.workload {
        Workload::Rs256 | Workload::Rs256Again => provider.flags(),
        // Each of a thousand buyers asks far more often than a person may.
        Workload::Places(_) | Workload::Me(_) => vec!["--buyer-rate=1000".into()],
        _ => Vec::new(),
    };
    flags.extend(options.flag.clone());
    let mut rig = match case.server {
        Server::Baseline(design) => Rig::baseline(design, 1)?,
        Server::Product(backend, nodes) => Rig::product(backend, nodes, &flags)
            .and_then(|rig| case.workload.set_up(&rig).map(|()| rig))?,
    };
    let is_mariadb = matches!(case.server, Server::Baseline(_) | Server::Product(USUAL, _));
    let statements = || {
        if is_mariadb {
            rig.sql("SHOW GLOBAL STATUS LIKE 'Questions'")
        } else {
            Ok(f64::NAN)
        }
    };
    let (before, seconds) = (
        statements()?,
        if case.workload == Workload::Rs256 {
            1
        } else {
            options.seconds
        },
    );
    let Answers {
        seconds,
        all,
        refused,
        p99_ms,
    } = std::thread::scope(|scope| {
        let console = case
            .has_console
            .then(|| scope.spawn(|| poll_as_console(&rig, seconds + 1)));
        let answers = load.run(&rig.urls(), case.connections, seconds);
        console
            .map_or(Ok(()), |thread| thread.join().expect("it does not panic"))
            .and(answers)
    })?;
    let statements = (statements()? - before) / seconds;
    // An order counts only if it was both answered and found in the database.
    let count = match case.server {
        Server::Baseline(Design::Empty) => all - refused,
        Server::Baseline(_) => rig.sql("SELECT COUNT(*) FROM orders")?.min(all - refused),
        _ if let Workload::Join(queue) = case.workload => {
            rig.audit()?;
            queue.count_stored(&mut rig)?.min(all - refused)
        }
        _ if case.workload == Workload::Itineraries => {
            let orders = rig.audit()?["orders"].as_u64().unwrap_or(0);
            ensure!(
                refused == 0.0,
                "{refused} of {all} itineraries were refused; did the seats run out?"
            );
            ensure!(
                orders % 2 == 0 && orders as f64 >= 2.0 * all,
                "{all} itineraries were answered, and {orders} orders are stored"
            );
            all
        }
        _ if case.workload.stores() => {
            let stored = if matches!(case.workload, Workload::Seats(_) | Workload::Baskets) {
                "orders"
            } else {
                "sold"
            };
            rig.audit()?[stored]
                .as_f64()
                .unwrap_or(0.0)
                .min(all - refused)
        }
        _ => {
            let should_refuse = matches!(
                case.workload,
                Workload::SoldOut { .. } | Workload::Rs256Again
            );
            ensure!(
                refused == if should_refuse { all } else { 0.0 },
                "{}: {refused} of {all} were refused",
                case.name
            );
            all
        }
    };
    let found = match case.workload {
        Workload::Connections(network) => Some(network.sample_connections(&rig)?),
        _ => None,
    };
    Ok(Measure {
        rate: count / seconds,
        p99_ms,
        statements,
        found,
    })
}

/// What the console asks while it shows a sale.
fn poll_as_console(rig: &Rig, seconds: u32) -> Result<()> {
    for _ in 0..seconds {
        for path in ["/v1/sales/s0", "/v1/cluster?sale=s0", "/v1/cluster"] {
            rig.get(path)?;
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    Ok(())
}
