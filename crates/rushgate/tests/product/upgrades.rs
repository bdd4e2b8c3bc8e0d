//! Moving from one stored format to the next, with nodes that are still running.

use rushgate_testkit::node::Node;
use rushgate_testkit::process::{Process, wait_for};

use crate::stores::load;
use crate::support::*;

on_every_store!(
    a_node_of_format_1_cannot_write_to_a_migrated_store,
    a_node_stops_writing_when_the_store_moves_to_a_later_format,
);

/// For each transaction of a node of format 1, a statement or a column that it cannot do without.
const STATEMENTS_OF_FORMAT_1: [(&str, &str); 7] = [
    (
        "any change of an inventory",
        "INSERT INTO rushgate_changes (inventory, version, batch, made_at, effects, parent) VALUES (1, 1, 1, 1, '', 0)",
    ),
    (
        "an edit of a train",
        "INSERT INTO rushgate_edits (stamp, made_at, codes) VALUES (1, 1, '[]')",
    ),
    (
        "the health check, before any heartbeat",
        "SELECT place FROM rushgate_feed",
    ),
    (
        "sequencing and pruning",
        "SELECT place FROM rushgate_journal",
    ),
    (
        "any change of a webhook",
        "SELECT place FROM rushgate_webhooks",
    ),
    (
        "sending deliveries",
        "SELECT made_at FROM rushgate_deliveries",
    ),
    ("its report", "SELECT made_at FROM rushgate_nodes"),
];

fn what_format_1_can_do(shop: &Shop) -> Vec<&'static str> {
    // Closing the connection rolls the statement back.
    let works = |statement: &str| shop.sql().try_run(&format!("BEGIN; {statement}")).is_ok();
    let working = STATEMENTS_OF_FORMAT_1
        .into_iter()
        .filter(|(_, statement)| works(statement));
    working.map(|(what, _)| what).collect()
}

fn a_node_of_format_1_cannot_write_to_a_migrated_store(plan: Plan) {
    let mut shop = load(&plan.topology(Topology::NoRedis), "format-1");
    // The control: before the migration, every one of them works.
    assert_eq!(
        what_format_1_can_do(&shop).len(),
        STATEMENTS_OF_FORMAT_1.len()
    );
    let (status, output) = shop.run(&["audit", "--database", &shop.url]);
    assert!(status == 2 && output.contains("migrates it"), "{output}");

    // They start at once, and so race to migrate.
    shop.nodes = race(3, |_| Node::start(shop.serve()));
    assert_eq!(what_format_1_can_do(&shop), [""; 0]);
    buy(&shop.on(2), "a new buyer").created();
    // The old records keep their format, and the new one has its own.
    assert_eq!(
        shop.sql()
            .run("SELECT DISTINCT format FROM rushgate_orders ORDER BY format"),
        [1, 2]
    );
    shop.audit();
}

#[test]
#[ignore = "needs MariaDB"]
fn a_migration_that_was_cut_short_is_finished_by_the_next_node() {
    let mut shop = load(&on(Brand::MariaDb).topology(Topology::NoRedis), "format-1");
    shop.sql().run(
        "ALTER TABLE rushgate_changes RENAME COLUMN made_at TO created_at; \
         ALTER TABLE rushgate_orders ADD COLUMN format INTEGER NOT NULL DEFAULT 1",
    );
    shop.nodes.push(Node::start(shop.serve()));
    buy(&shop.on(0), "a new buyer").created();
    shop.audit();
}

fn a_node_stops_writing_when_the_store_moves_to_a_later_format(plan: Plan) {
    let shop = selling(plan.nodes(1), json!({"stock": 9}));
    let api = shop.on(0);
    shop.sql()
        .run("UPDATE rushgate_control SET format = format + 1");
    shows(&api, "/readyz", json!({"code": "unavailable"}));
    buy(&api, "ann").refused("unavailable", "");
    wait_for("the cause in the log", || {
        shop.nodes[0]
            .process
            .output()
            .contains("now in format")
            .then_some(())
    });

    shop.sql()
        .run("UPDATE rushgate_control SET format = format - 1");
    settled(|| buy(&api, "ann")).created();
}

#[test]
#[ignore = "needs MariaDB and PostgreSQL"]
fn a_migration_alters_nothing_until_a_long_transaction_has_ended() {
    for brand in [Brand::MariaDb, Brand::Postgres] {
        let shop = load(&on(brand).topology(Topology::NoRedis), "format-1");
        let mut backup = shop.sql();
        backup.run("BEGIN; SELECT COUNT(*) FROM rushgate_orders");
        let mut serve = shop.serve();
        let mut node = Process::spawn(serve.arg("--listen=127.0.0.1:0"), &shop.folder.join("log"));
        node.wait_until("the blocked table in the log", |node| {
            node.output().contains("rushgate_orders")
        });
        assert_eq!(
            what_format_1_can_do(&shop).len(),
            STATEMENTS_OF_FORMAT_1.len()
        );
        backup.run("COMMIT");
        node.wait_until("listening node", |node| node.output().contains("listening"));
        shop.audit();
    }
}

#[test]
fn a_node_that_cannot_start_does_not_migrate() {
    let shop = load(&sqlite(), "format-1");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--listen={}", taken.local_addr().unwrap());
    let (status, output) = shop.run(&["serve", "--database", &shop.url, &listen]);
    assert!(status == 1 && output.contains("cannot listen"), "{output}");
    assert_eq!(shop.sql().run("SELECT format FROM rushgate_control"), [1]);
}
