//! A node's connections to its database: how many it has, and what it does when they fail it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::node::Node;
use rushgate_trial::sql::Sql;

use crate::support::*;
use crate::trains::train;

on_mariadb_and_postgres!(
    a_busy_node_replaces_its_connections_when_they_go_silent,
    an_idle_node_keeps_the_connections_that_it_needs_to_sell,
);

const MAX_CONNECTIONS: i64 = 16;

#[test]
#[ignore = "needs MariaDB"]
fn a_backups_read_lock_on_mariadb_piles_up_no_connections() {
    a_backups_read_lock_piles_up_no_connections(Brand::MariaDb);
}

#[test]
#[ignore = "needs MySQL"]
fn a_backups_read_lock_on_mysql_piles_up_no_connections() {
    a_backups_read_lock_piles_up_no_connections(Brand::MySql);
}

fn a_backups_read_lock_piles_up_no_connections(brand: Brand) {
    const SALES: usize = 24;
    let plan = on(brand).nodes(1).topology(Topology::NoRedis);
    let shop = plan.breakable().start();
    let (api, mut backup) = (shop.on(0), shop.sql());
    for sale in 0..SALES {
        api.admin()
            .put(&format!("/v1/sales/{sale}"), json!({"stock": 9999}))
            .expect(201);
    }
    let order = |sale: usize, buyer: usize| {
        let buyer = api.buyer(format!("{sale}-{buyer}")).key("k");
        buyer.post(&format!("/v1/sales/{sale}/orders"), json!({}))
    };
    let is_locked = AtomicBool::new(true);
    let keep_ordering = |sale: usize| {
        let mut answers = Vec::new();
        while is_locked.load(Ordering::Relaxed) {
            answers.push(order(sale, answers.len()));
            sleep(Duration::from_secs(1));
        }
        answers
    };
    // Orders share a few connections, while each of these requests asks for its own.
    let keep_defining = |code: usize| {
        while is_locked.load(Ordering::Relaxed) {
            api.admin().put(&format!("/v1/trains/G{code}"), train());
            sleep(Duration::from_secs(1));
        }
    };

    backup.run("FLUSH TABLES WITH READ LOCK");
    let (counts, answers) = std::thread::scope(|scope| {
        let buyers = scope.spawn(|| race(SALES, keep_ordering));
        scope.spawn(|| race(6, keep_defining));
        let connections = "SELECT COUNT(*) FROM information_schema.processlist \
                           WHERE db = DATABASE() AND id <> CONNECTION_ID()";
        let sample = |_| {
            sleep(Duration::from_millis(200));
            backup.try_run(connections)
        };
        let counts: Result<Vec<_>, _> = (0..100).map(sample).collect();
        is_locked.store(false, Ordering::Relaxed);
        backup.run("UNLOCK TABLES");
        (counts.unwrap().concat(), buyers.join().unwrap())
    });
    // A connection that has just been closed may be listed once more.
    let peak = counts.windows(2).map(|pair| pair[0].min(pair[1])).max();
    assert!(peak.unwrap() <= MAX_CONNECTIONS, "{counts:?}");

    race(SALES, |sale| {
        for (buyer, first) in answers[sale].iter().enumerate() {
            let repeat = settled(|| order(sale, buyer));
            match first.outcome() {
                "created" => assert_eq!(repeat.expect(200)["id"], first.body["id"]),
                "outcome_unknown" => assert!(matches!(repeat.status, 200 | 201), "{repeat:?}"),
                _ => {
                    assert!(matches!(first.status, 429 | 503), "{first:?}");
                    repeat.created();
                }
            }
        }
    });
    assert_eq!(shop.audit()["orders"], answers.iter().flatten().count());
}

fn a_busy_node_replaces_its_connections_when_they_go_silent(plan: Plan) {
    let mut shop = selling(plan.nodes(1), json!({"stock": 99}));
    let healthy = shop.on(0);
    let (silenced, proxy) = add_node_behind_proxy(&mut shop);
    let path = format!("/v1/orders/{}", buy(&healthy, "first").created());
    let has_noticed = || {
        shop.nodes[1]
            .process
            .output()
            .contains("went silent; replacing them")
    };
    let deadline = Instant::now() + Duration::from_secs(60);
    std::thread::scope(|scope| {
        // These readers take every idle connection before the node's next poll could.
        scope.spawn(|| {
            race(14, |_| {
                while !has_noticed() && Instant::now() < deadline {
                    silenced.shop().get(&path);
                    sleep(Duration::from_millis(10));
                }
            })
        });
        sleep(Duration::from_millis(500));
        proxy.silence_open_connections();
        scope.spawn(|| settled(|| buy(&silenced.key("k"), "ann")).created());
        for buyer in 0..10 {
            buy(&healthy, buyer).created();
            sleep(Duration::from_millis(100));
        }
    });
    assert!(has_noticed());
    assert_eq!(shop.audit()["orders"], 12);
}

fn an_idle_node_keeps_the_connections_that_it_needs_to_sell(plan: Plan) {
    // The other application alone uses up this limit, so a connection that the node closes is lost
    // to it, as if the other had been quicker to take the place.
    const LIMIT: usize = 20;
    let brand = plan.database.unwrap();
    let reserved = format!("--superuser_reserved_connections={}", 50 - LIMIT);
    let options: &[&str] = match brand {
        Brand::Postgres => &["--max_connections=50", &reserved],
        _ => &[],
    };
    let server = DatabaseServer::start(brand, options);
    let root_url = server.create_database();
    let database = root_url.rsplit('/').next().unwrap();
    server.sql(&match brand {
        Brand::Postgres => format!("CREATE USER shop; ALTER DATABASE {database} OWNER TO shop"),
        _ => format!("CREATE USER shop@'127.0.0.1'; GRANT ALL ON {database}.* TO shop@'127.0.0.1'"),
    });
    let url = root_url.replace("root@", "shop@");
    let node = Node::start(serve_alone(&url));
    let api = Api::new(node.url());
    let sale = json!({"stock": 99, "hold_seconds": 600});
    api.admin().put(SALE, sale).expect(201);

    sleep(Duration::from_secs(35));
    let mut others: Vec<Sql> = (0..LIMIT).map(|_| Sql::connect(&root_url)).collect();
    if brand != Brand::Postgres {
        others[0].run(&format!("SET GLOBAL max_connections = {LIMIT}"));
    }
    // The control: there is no room for a new connection.
    let output = try_start(serve_alone(&url)).unwrap_err();
    assert!(output.contains("connections"), "{output}");

    let ids = race(20, |buyer| buy(&api.key("k"), buyer).created());
    act(&api, &ids[0], "confirm", json!({})).expect(200);
    events(&api, 21);
}
