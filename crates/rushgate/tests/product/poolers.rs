//! PostgreSQL behind PgBouncer.

use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::pgbouncer::PgBouncer;

use crate::database_settings::assert_orders_wait_for_standbys;
use crate::faults::interrupt_a_turn;
use crate::support::*;

/// Lets any driver connect, so that a test gets as far as what it is about.
const ANY_DRIVER: &str = "ignore_startup_parameters = extra_float_digits";
/// In transaction mode a session's settings stay on whichever server connection took them, and may
/// be met again by luck. This takes the luck away.
const FORGET_SETTINGS: &str = "server_reset_query_always = 1";

fn pooler(mode: &str, lines: &[&str]) -> PgBouncer {
    PgBouncer::start_with(DatabaseServer::shared(Brand::Postgres), mode, lines)
}

/// Two nodes behind `pooler`, with the sale `s`.
fn selling_through(pooler: &PgBouncer, sale: Value) -> Shop {
    let mut shop = on(Brand::Postgres).nodes(0).start();
    let url = pooler.reroute(&shop.url);
    for _ in 0..2 {
        add_node(&mut shop, url.clone());
    }
    shop.admin().put(SALE, sale).expect(201);
    shop
}

#[test]
#[ignore = "needs PostgreSQL, PgBouncer and Redis"]
fn nodes_sell_through_pgbouncer_in_session_and_transaction_mode() {
    for mode in ["session", "transaction"] {
        // In session mode each connection of each node takes up a place in the pool.
        let pooler = pooler(mode, &["default_pool_size = 40"]);
        let mut shop = selling_through(&pooler, json!({"stock": 10}));
        let answers = race(20, |buyer| settled(|| buy(&shop.on(buyer), buyer)));
        assert_eq!(count(&answers, "created"), 10, "{mode}");
        events(&shop.on(1), 10);
        shop.url = pooler.reroute(&shop.url);
        assert_eq!(shop.audit()["sold"], 10, "{mode}");
    }
}

#[test]
#[ignore = "needs PostgreSQL, PgBouncer and Redis"]
fn a_frozen_nodes_transaction_is_ended_in_transaction_mode_too() {
    let pooler = pooler("transaction", &[ANY_DRIVER, FORGET_SETTINGS]);
    let mut shop = selling_through(&pooler, json!({"stock": 1}));
    let answers = interrupt_a_turn(&mut shop, |_| {});
    assert_eq!(
        answers.each_ref().map(Answer::outcome),
        ["sold_out", "created"]
    );
    assert_eq!(shop.audit()["sold"], 1);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn orders_wait_for_standbys_in_transaction_mode_too() {
    let pooler = pooler("transaction", &[ANY_DRIVER, FORGET_SETTINGS]);
    let plan = on(Brand::Postgres).topology(Topology::NoRedis);
    let mut shop = plan.nodes(0).start();
    let url = pooler.reroute(&shop.url);
    assert_orders_wait_for_standbys(&mut shop, url);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn statement_mode_is_refused_by_name() {
    let pooler = pooler("statement", &[ANY_DRIVER]);
    let url = DatabaseServer::shared(Brand::Postgres).create_database();
    let assert_refused = |store: &str| {
        let output = try_start(serve_alone(&pooler.reroute(&url))).expect_err(store);
        assert!(output.contains("statement"), "{store}: {output}");
    };
    assert_refused("without a store");
    // Once the tables are there, starting needs no transaction that would run into the mode.
    assert_sells(serve_alone(&url));
    assert_refused("with a store");
}
