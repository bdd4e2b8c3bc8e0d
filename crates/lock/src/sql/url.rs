//! Checks on a URL that the driver does not make. It skips a parameter that it does not know, so a
//! misspelt `ssl-mode` would mean no TLS, and it takes part of a password with a bare `?` for the host.

use crate::Error;

const SHARED: &str =
    "ssl-mode sslmode ssl-ca ssl-cert sslcert ssl-key sslkey statement-cache-capacity";
const MYSQL: &str = "sslca charset collation socket timezone time-zone tls-sni-servername";
const POSTGRES: &str =
    "sslrootcert ssl-root-cert host hostaddr port dbname user password application_name options";

/// Refuses a MySQL or PostgreSQL URL that would not do what it seems to. No error quotes a password.
pub fn check_url(url: &str) -> Result<(), Error> {
    let own = match url.split(':').next() {
        Some("mysql" | "mariadb") => MYSQL,
        Some("postgres" | "postgresql") => POSTGRES,
        _ => return Ok(()),
    };
    let wrong = |problem: &str| Err(Error::Invalid(format!("bad database URL: {problem}")));
    let parsed = url::Url::parse(url).ok().filter(|parsed| {
        let has_login = !parsed.username().is_empty() && parsed.path().len() > 1;
        (has_login || !url.contains('@'))
            && !parsed.path().contains('@')
            && parsed.fragment().is_none()
    });
    let Some(url) = parsed else {
        return wrong(
            "expected user:password@host/name; percent-encode any of @ : / ? # in the password",
        );
    };
    let known = || SHARED.split(' ').chain(own.split(' '));
    let is_known = |name: &str| known().any(|known| name.split('[').next() == Some(known));
    let Some((name, _)) = url.query_pairs().find(|(name, _)| !is_known(name)) else {
        return Ok(());
    };
    let may_be_secret = url
        .query()
        .is_some_and(|query| query.contains('@') || query.contains("password"));
    let name = if may_be_secret {
        "a parameter".into()
    } else {
        format!("`{name}`")
    };
    wrong(&format!(
        "{name} is none of {}",
        known().collect::<Vec<_>>().join(", ")
    ))
}
