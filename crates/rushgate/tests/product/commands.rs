//! The command line, as a newcomer meets it.

use std::os::unix::fs::PermissionsExt;

use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::node::{self, Node, bare_command};
use rushgate_testkit::process::{Scratch, free_port};
use rushgate_trial::shop::outcome;

use crate::support::*;

#[test]
fn the_demo_sells_out_and_audits_clean() {
    let folder = Scratch::new();
    let (status, output) = outcome(
        bare_command(BINARY)
            .arg("demo")
            .current_dir(folder.path())
            .env("TMPDIR", folder.path()),
    );
    assert!(
        status == 0 && output.contains("1000 orders for 1000 units") && output.contains("Clean"),
        "{output}"
    );
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn with_no_set_up_the_commands_find_the_nodes_secrets_and_store() {
    let mut serve = bare_command(BINARY);
    serve.arg("serve");
    let node = Node::start(serve);
    let run = |arguments: &[&str]| {
        outcome(
            bare_command(BINARY)
                .args(arguments)
                .current_dir(node.folder())
                .env("RUSHGATE_URL", node.url()),
        )
    };
    let data = node.folder().join("rushgate-data");
    for file in std::fs::read_dir(&data).unwrap() {
        assert_eq!(
            file.unwrap().metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    let api = Api::new(node.url());
    api.bearer(&std::fs::read_to_string(data.join("admin-key")).unwrap())
        .put(SALE, json!({"stock": 9}))
        .expect(201);
    for buyer in ["=HYPERLINK(\"x\")", "张三;\"3\"", "0042"] {
        api.bearer(run(&["token", buyer]).1.trim())
            .post(ORDERS, json!({}))
            .created();
    }
    let (status, csv) = run(&["export", "--sale", "s"]);
    assert!(status == 0 && csv.starts_with("\u{feff}id,buyer,"), "{csv}");
    let buyers: Vec<String> = csv::Reader::from_reader(csv.as_bytes())
        .records()
        .map(|row| row.unwrap()[1].to_owned())
        .collect();
    assert_eq!(buyers, ["'=HYPERLINK(\"x\")", "张三;\"3\"", "'0042"]);

    let (status, output) = run(&["rush", "--buyers", "50", "--sale", "s"]);
    assert!(status == 1 && output.contains("real stock"), "{output}");
    let summary: Value =
        serde_json::from_str(&run(&["rush", "--buyers", "300", "--json"]).1).unwrap();
    assert_eq!(
        (
            &summary["orders"],
            &summary["outcomes"]["created"],
            &summary["faults"]
        ),
        (&json!(30), &json!(30), &json!([]))
    );
    let (status, output) = run(&[
        "rush",
        "--buyers",
        "40",
        "--bots",
        "2",
        "--stock",
        "5",
        "--waiting-room",
    ]);
    assert!(status == 0 && output.contains("bots were 5.0%"), "{output}");
    let (status, output) = run(&["audit"]);
    assert!(status == 0 && output.contains("38 orders"), "{output}");
    assert_eq!(run(&["audit", "--data-dir", "nowhere"]).0, 2);
    assert!(!node.folder().join("nowhere").exists());
}

#[test]
fn a_wrong_set_up_is_named_without_its_password() {
    let (folder, port) = (Scratch::new(), free_port());
    let server = format!("127.0.0.1:{port}");
    for (flag, url, cause) in [
        (
            "--database",
            format!("mysql://user:hunter2@{server}/shop"),
            &*server,
        ),
        (
            "--database",
            format!("postgres://user@{server}/shop?password=hunter2"),
            &server,
        ),
        (
            "--database",
            format!("mysql://user:hunter2/@{server}/shop"),
            "percent-encode",
        ),
        (
            "--database",
            format!("oracle://user:hunter2@{server}/shop"),
            "must start with",
        ),
        (
            "--database",
            format!("mysql://user:hunter2@{server}/shop?ssl_mode=required"),
            "`ssl_mode` is none of ssl-mode",
        ),
        (
            "--database",
            format!("postgres://user:hunter2@{server}/shop?ssl=true"),
            "`ssl` is none of",
        ),
        (
            "--database",
            format!("mysql://user:1?hunter2@{server}/shop"),
            "percent-encode",
        ),
        (
            "--database",
            format!("mysql://user:a@b?hunter2@{server}/shop"),
            "percent-encode",
        ),
        (
            "--database",
            format!("postgres://user@{server}/shop?password=a&hunter2"),
            "a parameter is none of",
        ),
        ("--database", "store.db".into(), "must start with"),
        ("--database", "sqlite::memory:".into(), "does not flush"),
    ] {
        let (status, output) = outcome(
            node::command(BINARY)
                .args(["serve", "--listen=127.0.0.1:0", flag, &url])
                .current_dir(folder.path()),
        );
        assert!(
            status == 1 && output.contains(cause) && !output.contains("hunter2"),
            "{url}: {output}"
        );
    }
    let (status, output) = outcome(
        node::command(BINARY)
            .arg("serve")
            .env("RUSHGATE_SHOP_KEY", "hunter2")
            .current_dir(folder.path()),
    );
    assert!(
        status == 1
            && output.contains("RUSHGATE_SHOP_KEY has 7 bytes")
            && !output.contains("hunter2"),
        "{output}"
    );
}

#[test]
#[ignore = "needs MariaDB and PostgreSQL"]
fn a_database_that_does_not_flush_is_refused_unless_accepted() {
    for (brand, option, remedy) in [
        (
            Brand::MariaDb,
            "--innodb-flush-log-at-trx-commit=2",
            "innodb_flush_log_at_trx_commit",
        ),
        (Brand::Postgres, "--fsync=off", "fsync"),
    ] {
        let server = DatabaseServer::start(brand, &[option]);
        let arguments = [
            "serve",
            "--database",
            &server.create_database(),
            "--accept-unflushed-commits",
        ];
        let (status, output) = outcome(node::command(BINARY).args(&arguments[..3]));
        assert!(status == 1 && output.contains(remedy), "{output}");
        let (status, output) = outcome(bare_command(BINARY).args(arguments));
        assert!(
            status == 1 && output.contains("RUSHGATE_ADMIN_KEY"),
            "{output}"
        );
        let mut serve = node::command(BINARY);
        serve.args(arguments).env_remove("RUSHGATE_JWT_SECRET");
        let node = Node::start(serve);
        buy(&Api::new(node.url()), "ann").refused("unauthorized", "turned off");
    }
}

#[test]
fn a_store_from_a_newer_build_is_refused() {
    let mut shop = sqlite().nodes(1).start();
    shop.nodes[0].process.terminate();
    shop.sql().run("UPDATE rushgate_control SET format = 99");
    for (command, expected) in [("serve", 1), ("audit", 2)] {
        let (status, output) = shop.run(&[command, "--database", &shop.url]);
        assert!(
            status == expected && output.contains("format 99"),
            "{output}"
        );
    }
}

#[test]
fn a_node_describes_itself() {
    let shop = selling(sqlite().nodes(1), json!({"stock": 1}));
    let api = shop.on(0);
    assert_eq!(
        ["ann", "bob"].map(|buyer| buy(&api, buyer).status),
        [201, 409]
    );
    let metrics = api.shop().get("/metrics").text;
    let lines = [
        "order_requests_total{outcome=\"created\"} 1",
        "order_requests_total{outcome=\"sold_out\"} 1",
        "order_seconds_count 2",
        "batch_commands_count 2",
        "lock_wait_seconds_count",
        "expiry_lag_seconds",
    ];
    assert!(
        lines
            .iter()
            .all(|line| metrics.contains(&format!("rushgate_{line}"))),
        "{metrics}"
    );
    let spec = api.get("/openapi.json");
    for name in spec
        .text
        .split("\"#/components/schemas/")
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
    {
        assert!(
            spec.body["components"]["schemas"][name].is_object(),
            "the document has no schema {name}"
        );
    }
    assert!(spec.body["paths"]["/v1/sales/{id}/orders"]["post"]["responses"]["201"].is_object());
    assert!(
        api.get("/docs").text.contains("swagger-ui")
            && api
                .get("/docs/swagger-initializer.js")
                .text
                .contains("\"none\"")
    );
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_page_of_orders_reads_only_its_rows_before_postgres_has_statistics() {
    let mut shop = selling(on(Brand::Postgres).nodes(1), json!({"stock": 9}));
    buy(&shop.on(0), "ann").created();
    let mut sql = shop.sql();
    sql.run(
        "ALTER TABLE rushgate_orders SET (autovacuum_enabled = off); \
         INSERT INTO rushgate_orders (inventory, serial, id, buyer, buyer_hash, nth, created_at) \
         SELECT inventory, n, id, buyer, buyer_hash, n, created_at \
         FROM rushgate_orders, generate_series(2, 20000) n",
    );
    let page = shop.admin().get("/v1/orders?sale=s&limit=1000").expect(200);
    assert_eq!(page["orders"].as_array().unwrap().len(), 1000);
    // A connection reports what it has read when it closes.
    assert_eq!(shop.nodes[0].process.terminate(), 0);
    let mut await_reads = |least: i64| {
        let count = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables \
                     WHERE relname = 'rushgate_orders'";
        rushgate_testkit::process::wait_for("the counters", || {
            Some(sql.run(count)[0]).filter(|rows| *rows >= least)
        })
    };
    assert!(await_reads(1000) < 2000);
    // The control: left to itself, the planner reads them all.
    shop.sql().run(
        "SELECT created_at FROM rushgate_orders WHERE inventory = \
         (SELECT id FROM rushgate_inventories) ORDER BY serial LIMIT 1000",
    );
    await_reads(20_000);
}
