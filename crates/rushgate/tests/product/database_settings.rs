//! Settings with which a database would answer a commit that it can still lose.

use rushgate_testkit::node::Node;

use crate::support::*;

on_servers!(selling_stops_while_the_database_does_not_flush_its_commits);

fn selling_stops_while_the_database_does_not_flush_its_commits(plan: Plan) {
    let brand = plan.database.unwrap();
    let plan = plan.nodes(1).topology(Topology::NoRedis).breakable();
    let shop = selling(plan, json!({"stock": 9}));
    let (api, server) = (shop.on(0), shop.server.as_ref().unwrap());
    let mut serve = shop.serve();
    serve.arg("--accept-unflushed-commits");
    let accepting = Node::start(serve);
    let set = |name: &str, value: u8| {
        if brand == Brand::Postgres {
            server.sql(&format!("ALTER SYSTEM SET {name} = {value}"));
            server.sql("SELECT pg_reload_conf()");
        } else {
            server.sql(&format!("SET GLOBAL {name} = {value}"));
        }
    };
    let settings: &[&str] = match brand {
        Brand::MariaDb => &["innodb_flush_log_at_trx_commit"],
        // Only MySQL has its binary log on by default.
        Brand::MySql => &["innodb_flush_log_at_trx_commit", "sync_binlog"],
        Brand::Postgres => &["fsync"],
    };
    for setting in settings {
        set(setting, 0);
        shows(&api, "/readyz", json!({"code": "unavailable"}));
        buy(&api, setting).refused("unavailable", "");
        // The control: the database itself still takes orders.
        buy(&Api::new(accepting.url()), format!("without {setting}")).created();
        set(setting, 1);
        settled(|| buy(&api, setting)).created();
        api.get("/readyz").expect(200);
    }
    assert_eq!(shop.audit()["orders"], 2 * settings.len());
}

/// Orders through a node at `url`, in a database whose own `synchronous_commit` is `local`.
pub fn assert_orders_wait_for_standbys(shop: &mut Shop, url: String) {
    let database = shop.url.rsplit('/').next().unwrap();
    shop.sql().run(&format!(
        "ALTER DATABASE {database} SET synchronous_commit = local"
    ));
    let api = add_node(shop, url);
    api.admin().put(SALE, json!({"stock": 9})).expect(201);
    let mut sql = shop.sql();
    // The trigger is deferred, because the value that counts is the one at the commit.
    sql.run(
        "CREATE TABLE seen (setting TEXT); \
         CREATE FUNCTION record_setting() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN \
         INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$; \
         CREATE CONSTRAINT TRIGGER record_setting AFTER INSERT ON rushgate_orders \
         INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION record_setting()",
    );
    for buyer in 0..3 {
        buy(&api, buyer).created();
    }
    // The control: any other connection has the database's value.
    let local = "SELECT COUNT(*) WHERE current_setting('synchronous_commit') = 'local'";
    assert_eq!(sql.run(local), [1]);
    let on = "SELECT COUNT(*) FROM seen WHERE setting = 'on'";
    assert_eq!(sql.run(on), [3], "orders with synchronous_commit = on");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn orders_wait_for_standbys_even_if_postgres_is_set_to_commit_locally() {
    let plan = on(Brand::Postgres).topology(Topology::NoRedis);
    let mut shop = plan.nodes(0).start();
    let url = shop.url.clone();
    assert_orders_wait_for_standbys(&mut shop, url);
}
