//! Reading a PostgreSQL URL as libpq does. No error quotes a password.

use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};

use super::bad_url;
use crate::Result;

/// Parameters that the driver reads just as libpq does.
const PASSED_ON: [&str; 13] = [
    "user",
    "password",
    "dbname",
    "options",
    "application_name",
    "connect_timeout",
    "channel_binding",
    "sslnegotiation",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "target_session_attrs",
];
const READ_HERE: [&str; 7] = [
    "host",
    "hostaddr",
    "port",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
];
/// Spellings that also work in a URL for MySQL.
const ALIASES: [(&str, &str); 5] = [
    ("ssl-mode", "sslmode"),
    ("ssl-ca", "sslrootcert"),
    ("ssl-root-cert", "sslrootcert"),
    ("ssl-cert", "sslcert"),
    ("ssl-key", "sslkey"),
];
/// The variables that stand in for parameters that the URL leaves out.
const VARIABLES: [(&str, &str); 13] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGUSER", "user"),
    ("PGDATABASE", "dbname"),
    ("PGPASSWORD", "password"),
    ("PGOPTIONS", "options"),
    ("PGAPPNAME", "application_name"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
];

pub(super) struct Parameters(BTreeMap<&'static str, String>);

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded
        .map(String::from)
        .map_err(|_| bad_url("a percent-encoded part is not UTF-8"))
}

impl Parameters {
    pub fn parse(url: &str) -> Result<Self> {
        let malformed = || {
            bad_url(
                "expected user:password@host/name; percent-encode any of @ : / ? # in the password",
            )
        };
        let (_, rest) = url.split_once("://").ok_or_else(malformed)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        if url.contains('#') || database.contains('@') || database.is_empty() && query.contains('@')
        {
            return Err(malformed());
        }

        let mut parameters = Self(BTreeMap::new());
        for (variable, name) in VARIABLES {
            parameters.set(name, std::env::var(variable).unwrap_or_default());
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        parameters.set("user", decode(user)?);
        parameters.set("password", decode(password)?);
        parameters.set("dbname", decode(database)?);
        let (names, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(split_port).unzip();
        if ports
            .iter()
            .any(|port| !port.is_empty() && port.parse::<u16>().is_err())
        {
            return Err(malformed());
        }
        parameters.set("host", decode(&names.join(","))?);
        parameters.set("port", ports.join(","));
        parameters.read_query(query)?;
        if parameters.get("dbname").is_none() {
            return Err(bad_url("it must end in a database's name, as in /shop"));
        }
        Ok(parameters)
    }

    fn read_query(&mut self, query: &str) -> Result<()> {
        let known = || READ_HERE.into_iter().chain(PASSED_ON);
        for (given, value) in url::form_urlencoded::parse(query.as_bytes()) {
            let mut spellings = known().map(|name| (name, name)).chain(ALIASES);
            let Some((_, name)) = spellings.find(|(spelling, _)| *spelling == given) else {
                // It may be the rest of a password that has an `&` in it.
                let may_be_secret = query.contains('@') || query.contains("password");
                let given = if may_be_secret {
                    "a parameter".into()
                } else {
                    format!("`{given}`")
                };
                return Err(bad_url(format!(
                    "{given} is none of {}",
                    known().collect::<Vec<_>>().join(", ")
                )));
            };
            match (name, self.get(name)) {
                // Dropping a `search_path` would lead to another schema, and so to a new, empty store.
                ("options", Some(earlier)) => self.set(name, format!("{earlier} {value}")),
                _ => self.set(name, value.into()),
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &'static str, mut value: String) {
        if name == "sslmode" {
            value.make_ascii_lowercase();
        }
        if !value.is_empty() {
            self.0.insert(name, value);
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The value for one host of a list that has one value for each host, or one for all.
    fn for_host(&self, name: &str, index: usize) -> Option<&str> {
        let list = self.get(name)?;
        let value = if list.contains(',') {
            list.split(',').nth(index)?
        } else {
            list
        };
        Some(value).filter(|value| !value.is_empty())
    }

    fn host_count(&self) -> usize {
        self.get("host")
            .or(self.get("hostaddr"))
            .map_or(1, |list| list.split(',').count())
    }

    /// Without a host, this is the Unix socket in one of the usual folders, if there is one.
    fn host_and_port(&self, index: usize) -> (&str, &str) {
        let port = self.for_host("port", index).unwrap_or("5432");
        let has_socket =
            |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
        let host = self
            .for_host("host", index)
            .or(self.for_host("hostaddr", index))
            .or_else(|| ["/var/run/postgresql", "/tmp"].into_iter().find(has_socket));
        (host.unwrap_or("localhost"), port)
    }

    /// The URL without its credentials and its parameters.
    pub fn name(&self) -> String {
        let hosts = (0..self.host_count()).map(|index| self.host_and_port(index));
        let hosts: Vec<_> = hosts.map(|(host, port)| format!("{host}:{port}")).collect();
        format!(
            "postgres://{}/{}",
            hosts.join(","),
            self.get("dbname").unwrap_or_default()
        )
    }

    pub fn ssl_mode(&self) -> &str {
        let default = if self.get("sslrootcert") == Some("system") {
            "verify-full"
        } else {
            "prefer"
        };
        self.get("sslmode").unwrap_or(default)
    }

    /// The driver's settings for each host.
    pub fn hosts(&self, will_write: bool) -> Result<Vec<Config>> {
        let ssl_mode = match self.ssl_mode() {
            "disable" | "allow" => SslMode::Disable,
            "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err(bad_url(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let settings_of = |index| {
            let mut config = self.driver_config(index)?;
            let is_unix_socket = self.host_and_port(index).0.starts_with('/');
            config.ssl_mode(if is_unix_socket {
                SslMode::Disable
            } else {
                ssl_mode
            });
            // Of several hosts, only the primary is of any use to a node.
            if will_write && self.host_count() > 1 {
                config.target_session_attrs(TargetSessionAttrs::ReadWrite);
            }
            Ok(config)
        };
        (0..self.host_count()).map(settings_of).collect()
    }

    fn driver_config(&self, index: usize) -> Result<Config> {
        let (host, port) = self.host_and_port(index);
        let mut pairs = vec![("host", host), ("port", port)];
        pairs.extend(
            self.for_host("hostaddr", index)
                .map(|address| ("hostaddr", address)),
        );
        for name in PASSED_ON {
            match (name, self.get(name)) {
                (_, None) => {}
                // The driver knows only the older of libpq's two words for a primary.
                ("target_session_attrs", Some("primary")) => pairs.push((name, "read-write")),
                (_, Some(value)) => pairs.push((name, value)),
            }
        }
        let quoted = |(name, value): (&str, &str)| {
            format!(
                "{name}='{}' ",
                value.replace('\\', "\\\\").replace('\'', "\\'")
            )
        };
        let text: String = pairs.into_iter().map(quoted).collect();
        text.parse().map_err(|error: tokio_postgres::Error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            bad_url(cause)
        })
    }
}

/// Splits `host:port` or `[address]:port`. The port is empty if there is none.
fn split_port(host: &str) -> (&str, &str) {
    match host.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.trim_start_matches(':')),
        None => host.split_once(':').unwrap_or((host, "")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_gets_its_own_port_and_all_get_the_login() {
        let url = "postgres://ann:it's%20a\\b@one:5433,[::1],two/shop?connect_timeout=7";
        let parameters = Parameters::parse(url).unwrap();
        assert_eq!(
            parameters.name(),
            "postgres://one:5433,::1:5432,two:5432/shop"
        );
        let hosts = parameters.hosts(true).unwrap();
        let ports: Vec<_> = hosts.iter().map(Config::get_ports).collect();
        assert_eq!(ports, [[5433], [5432], [5432]]);
        for host in hosts {
            assert_eq!(host.get_password(), Some(&b"it's a\\b"[..]));
            assert_eq!(host.get_connect_timeout().unwrap().as_secs(), 7);
            assert_eq!(
                host.get_target_session_attrs(),
                TargetSessionAttrs::ReadWrite
            );
        }
    }

    #[test]
    fn options_that_are_given_twice_both_count() {
        let parameters =
            Parameters::parse("postgres://db/shop?options=-c%20a%3D1&options=-c%20b%3D2").unwrap();
        assert!(
            parameters
                .get("options")
                .unwrap()
                .ends_with("-c a=1 -c b=2")
        );
    }

    #[test]
    fn a_password_that_is_not_encoded_is_refused_and_not_quoted() {
        for password in [
            "a/hunter2",
            "1?hunter2",
            "a#hunter2",
            "a@b?hunter2",
            "1/a?hunter2",
        ] {
            let error = Parameters::parse(&format!("postgres://ann:{password}@db/shop"))
                .err()
                .unwrap();
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
