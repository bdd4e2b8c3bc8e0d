//! The PostgreSQL URLs that hosting providers hand out.

use rushgate_testkit::certificates::Certificates;
use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::process::{free_port, wait_for};

use crate::database_tls::server_with_tls;
use crate::support::*;

fn empty_database() -> String {
    DatabaseServer::shared(Brand::Postgres).create_database()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_url_may_have_a_connect_timeout_and_ask_for_a_writable_server() {
    let url = empty_database();
    for parameter in ["connect_timeout=5", "target_session_attrs=read-write"] {
        assert_sells(serve_alone(&format!("{url}?{parameter}")));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_second_host_of_a_url_is_used_when_the_first_is_down() {
    let url = empty_database().replace('@', &format!("@127.0.0.1:{},", free_port()));
    assert_sells(serve_alone(&url));
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn required_channel_binding_works_over_tls_and_is_refused_without() {
    let certificates = Certificates::generate();
    let server = server_with_tls(Brand::Postgres, &certificates);
    server.sql("CREATE ROLE shop LOGIN SUPERUSER PASSWORD 'hunter2'");
    let rules = "host all shop 127.0.0.1/32 scram-sha-256\nhost all root 127.0.0.1/32 trust\n";
    std::fs::write(server.sql("SHOW hba_file").trim(), rules).unwrap();
    let loaded_at = || server.sql("SELECT pg_conf_load_time()");
    let before = loaded_at();
    server.sql("SELECT pg_reload_conf()");
    wait_for("the new rules", || (loaded_at() != before).then_some(()));
    let url = server.create_database().replace("root@", "shop:hunter2@");
    let serve = |parameters: &str| serve_alone(&format!("{url}?{parameters}"));

    assert_sells(serve("sslmode=require&channel_binding=require"));
    let output = try_start(serve("sslmode=disable&channel_binding=require")).unwrap_err();
    assert!(
        output.contains("channel") && !output.contains("hunter2"),
        "{output}"
    );
    // The control: the server lets this user in without TLS.
    assert_sells(serve("sslmode=disable"));
}
