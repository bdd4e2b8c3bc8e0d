//! Flags and values that several subcommands take.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::BoolishValueParser;
use jiff::SignedDuration;
use rushgate_lock::{Error, RedisOptions};

#[derive(clap::Args)]
pub struct DatabaseFlag {
    /// A sqlite:, mysql:// or postgres:// URL [default: a SQLite file on this host]
    #[arg(long, env = "RUSHGATE_DATABASE", value_name = "URL", hide_env_values = true)]
    pub database: Option<String>,
}

impl DatabaseFlag {
    /// The URL, unless it is empty.
    pub fn url(&self) -> Result<Option<&str>, Error> {
        let url = self.database.as_deref().filter(|url| !url.is_empty());
        url.map_or(Ok(()), rushgate_lock::check_url).map(|()| url)
    }
}

#[derive(clap::Args)]
pub struct RedisFlags {
    /// A redis[s]://, redis+sentinel:// or redis+cluster:// URL; three or more plain ones are a quorum
    #[arg(
        long,
        env = "RUSHGATE_REDIS",
        value_name = "URL",
        hide_env_values = true,
        value_delimiter = ' '
    )]
    pub redis: Vec<String>,
    /// The longest lease of any client, which a restarted Redis sits out [default: 30s on a quorum,
    /// and otherwise the client's own lease]
    #[arg(long, env = "RUSHGATE_MAX_LEASE", value_name = "TIME", value_parser = duration)]
    pub max_lease: Option<Duration>,
    /// Use a Sentinel group or a Cluster that has no WAIT command
    #[arg(long, env = "RUSHGATE_NO_REPLICA_WAIT", value_parser = BoolishValueParser::new())]
    no_replica_wait: bool,
    /// The authorities that sign Redis's certificate, in PEM [default: the system's]
    #[arg(long, env = "RUSHGATE_REDIS_CA", value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// A client certificate to show to Redis, in PEM
    #[arg(long, env = "RUSHGATE_REDIS_CERT", value_name = "FILE")]
    redis_cert: Option<PathBuf>,
    /// The client certificate's private key, in PEM [default: the certificate's file]
    #[arg(long, env = "RUSHGATE_REDIS_KEY", value_name = "FILE", requires = "redis_cert")]
    redis_key: Option<PathBuf>,
    /// The name in Redis's certificate [default: the host in the URL]
    #[arg(long, env = "RUSHGATE_REDIS_SERVER_NAME", value_name = "HOST")]
    redis_server_name: Option<String>,
}

impl RedisFlags {
    /// The URLs that are not empty.
    pub fn urls(&self) -> Vec<&str> {
        self.redis.iter().map(String::as_str).filter(|url| !url.is_empty()).collect()
    }

    pub fn options(&self) -> Result<RedisOptions, Error> {
        let read = |path: &PathBuf| {
            std::fs::read(path)
                .map_err(|error| Error::Invalid(format!("cannot read {}: {error}", path.display())))
        };
        let mut options = RedisOptions::default().wait_for_replicas(!self.no_replica_wait);
        if let Some(max_lease) = self.max_lease {
            options = options.max_lease(max_lease);
        }
        if let Some(authorities) = &self.redis_ca {
            options = options.root_certificates(read(authorities)?);
        }
        if let Some(certificate) = &self.redis_cert {
            let key = self.redis_key.as_ref().unwrap_or(certificate);
            options = options.client_certificate(read(certificate)?, read(key)?);
        }
        if let Some(name) = &self.redis_server_name {
            options = options.server_name(name);
        }
        Ok(options)
    }
}

pub fn socket_address(text: &str) -> Result<SocketAddr> {
    let mut addresses =
        text.to_socket_addrs().context("expected a host and a port, such as 127.0.0.1:7480")?;
    addresses.next().context("the name has no address")
}

pub fn duration(text: &str) -> Result<Duration> {
    let wrong = || anyhow!("expected a time such as 90s, 12h or 30d");
    let span: jiff::Span = text.parse().map_err(|_| wrong())?;
    let length: SignedDuration =
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).map_err(|_| wrong())?;
    length.try_into().map_err(|_| wrong())
}
