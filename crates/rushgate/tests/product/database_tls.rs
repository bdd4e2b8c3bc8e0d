//! Which certificates of a database a node accepts. On PostgreSQL the rules are libpq's.

use std::os::unix::fs::{MetadataExt, chown};
use std::path::PathBuf;
use std::process::Command;

use rushgate_testkit::certificates::Certificates;
use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::process::{flag, wait_for};

use crate::support::*;

on_mariadb_and_postgres!(
    an_authority_in_the_url_is_checked_in_every_mode,
    only_the_strictest_mode_checks_the_host_name,
);

pub fn server_with_tls(brand: Brand, certificates: &Certificates) -> DatabaseServer {
    if brand != Brand::Postgres {
        let certificate = flag("ssl-cert", certificates.certificate());
        let key = flag("ssl-key", certificates.key());
        return DatabaseServer::start(brand, &[&certificate, &key]);
    }
    // PostgreSQL wants a key that its own user owns.
    let server = DatabaseServer::start(brand, &[]);
    let data = PathBuf::from(server.sql("SHOW data_directory").trim());
    let owner = data.metadata().unwrap().uid();
    for (file, name) in [
        (certificates.certificate(), "server.crt"),
        (certificates.key(), "server.key"),
    ] {
        std::fs::copy(file, data.join(name)).unwrap();
        chown(data.join(name), Some(owner), None).unwrap();
    }
    server.sql("ALTER SYSTEM SET ssl = on");
    server.sql("SELECT pg_reload_conf()");
    wait_for("TLS", || {
        (server.sql("SHOW ssl").trim() == "on").then_some(())
    });
    server
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Require,
    VerifyAuthority,
    VerifyHostName,
}

fn url_with(url: &str, mode: Mode, named: Option<&Certificates>) -> String {
    let is_postgres = url.starts_with("postgres");
    let mode = match (is_postgres, mode) {
        (true, Mode::Require) => "sslmode=require",
        (true, Mode::VerifyAuthority) => "sslmode=verify-ca",
        (true, Mode::VerifyHostName) => "sslmode=verify-full",
        (false, Mode::Require) => "ssl-mode=required",
        (false, Mode::VerifyAuthority) => "ssl-mode=verify_ca",
        (false, Mode::VerifyHostName) => "ssl-mode=verify_identity",
    };
    let parameter = if is_postgres { "sslrootcert" } else { "ssl-ca" };
    let authority = named.map(|it| format!("&{parameter}={}", it.authority().display()));
    format!("{url}?{mode}{}", authority.unwrap_or_default())
}

/// The command for a node whose URL names the authority of `named`, on a system that trusts the
/// authority of `system`.
fn serve(url: &str, mode: Mode, named: Option<&Certificates>, system: &Certificates) -> Command {
    let mut command = serve_alone(&url_with(url, mode, named));
    command
        .env("SSL_CERT_FILE", system.authority())
        .env_remove("SSL_CERT_DIR");
    command
}

/// Whether the node starts. If it does not, it must blame the certificate.
#[track_caller]
fn accepts(serve: Command) -> bool {
    let Err(output) = try_start(serve) else {
        return true;
    };
    assert!(output.contains("certificate"), "{output}");
    false
}

fn an_authority_in_the_url_is_checked_in_every_mode(plan: Plan) {
    let (right, wrong) = (Certificates::generate(), Certificates::generate());
    let server = server_with_tls(plan.database.unwrap(), &right);
    let url = server.create_database();
    let modes = [Mode::Require, Mode::VerifyAuthority, Mode::VerifyHostName];
    for mode in modes {
        assert_sells(serve(&url, mode, Some(&right), &wrong));
    }
    // The controls: with no authority in the URL, the system's decide, or nothing is checked.
    assert!(accepts(serve(&url, Mode::VerifyHostName, None, &right)));
    assert!(!accepts(serve(&url, Mode::VerifyHostName, None, &wrong)));
    assert!(accepts(serve(&url, Mode::Require, None, &wrong)));

    // The driver for MySQL always trusts the system's authorities as well.
    let system = if plan.database == Some(Brand::Postgres) {
        &right
    } else {
        &wrong
    };
    let too_trusting: Vec<Mode> = modes
        .into_iter()
        .filter(|mode| accepts(serve(&url, *mode, Some(&wrong), system)))
        .collect();
    assert_eq!(too_trusting, []);

    let lock_accepts = |named| {
        let url = url_with(&url, Mode::Require, Some(named));
        let mut lock = rushgate_testkit::node::command(BINARY);
        rushgate_trial::shop::outcome(lock.args(["lock", "status", "any", "--database", &url])).0
            == 0
    };
    assert_eq!([&right, &wrong].map(lock_accepts), [true, false]);
}

fn only_the_strictest_mode_checks_the_host_name(plan: Plan) {
    let misnamed = Certificates::generate_for("DNS:elsewhere.invalid");
    let server = server_with_tls(plan.database.unwrap(), &misnamed);
    let (url, system) = (server.create_database(), Certificates::generate());
    let serve_in = |mode| serve(&url, mode, Some(&misnamed), &system);
    assert!(!accepts(serve_in(Mode::VerifyHostName)));
    assert_sells(serve_in(Mode::VerifyAuthority));
    assert_sells(serve_in(Mode::Require));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_self_signed_certificate_can_be_named_as_its_own_authority() {
    let (own, other) = (Certificates::self_signed(), Certificates::self_signed());
    let server = server_with_tls(Brand::Postgres, &own);
    let url = server.create_database();
    assert_sells(serve(&url, Mode::Require, Some(&own), &other));
    assert!(!accepts(serve(&url, Mode::Require, Some(&other), &own)));
}
