//! Reads Redis URLs. No error repeats a URL, since it may hold a password.

use std::time::Duration;

use redis::{ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo};

use crate::Error;

#[derive(Clone)]
pub(super) struct Server {
    pub host: String,
    pub port: u16,
    pub tls: bool,
    pub login: RedisConnectionInfo,
}

impl Server {
    pub fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        }
    }

    /// Another server, reached with the same login and the same use of TLS.
    pub fn sibling(&self, host: String, port: u16) -> Self {
        Self {
            host,
            port,
            ..self.clone()
        }
    }

    pub fn failure(&self, cause: impl ToString) -> Error {
        Error::unreachable(format!("Redis at {}", self.address()), cause)
    }

    pub fn silence(&self, limit: Duration) -> Error {
        self.failure(format!("no answer within {limit:?}"))
    }
}

pub(super) enum Setup {
    Routed(Source),
    /// Sorted by address.
    Quorum(Vec<Server>),
}

/// Where to learn which server has a key.
pub(super) enum Source {
    Single(Server),
    Sentinel {
        sentinels: Vec<Server>,
        master: String,
        login: Server,
    },
    Cluster(Vec<Server>),
}

impl Setup {
    pub fn uses_tls(&self) -> bool {
        match self {
            Self::Routed(Source::Single(server) | Source::Sentinel { login: server, .. }) => {
                server.tls
            }
            Self::Routed(Source::Cluster(servers)) | Self::Quorum(servers) => {
                servers.iter().any(|server| server.tls)
            }
        }
    }

    /// The servers that are asked where the others are.
    pub fn seeds(&self) -> &[Server] {
        match self {
            Self::Routed(source) => source.seeds(),
            Self::Quorum(_) => &[],
        }
    }

    pub fn parse(urls: &[impl AsRef<str>]) -> Result<Self, Error> {
        let mut nodes = Vec::new();
        for url in urls {
            match Source::parse(url.as_ref())? {
                source if urls.len() == 1 => return Ok(Self::Routed(source)),
                Source::Single(node) => nodes.push(node),
                _ => return Err(invalid("a Sentinel or Cluster URL must be the only one")),
            }
        }
        if nodes.len() < 3 {
            return Err(Error::Invalid(format!(
                "give one Redis URL, or three or more for a quorum; {} cannot outvote a failed node",
                nodes.len()
            )));
        }
        nodes.sort_by_key(Server::address);
        match nodes
            .windows(2)
            .find(|pair| pair[0].address() == pair[1].address())
        {
            Some(pair) => Err(named_twice(&pair[0].address(), &pair[1].address())),
            None => Ok(Self::Quorum(nodes)),
        }
    }
}

impl Source {
    pub fn seeds(&self) -> &[Server] {
        match self {
            Self::Single(_) => &[],
            Self::Sentinel {
                sentinels: seeds, ..
            }
            | Self::Cluster(seeds) => seeds,
        }
    }

    fn parse(url: &str) -> Result<Self, Error> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (scheme @ ("redis" | "rediss"), kind @ ("" | "sentinel" | "cluster")) =
            scheme.split_once('+').unwrap_or((scheme, ""))
        else {
            return Err(invalid(
                "it must start with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS)",
            ));
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        if path.contains('@') || url.contains('#') {
            return Err(invalid(
                "write /, ? and # in a password as %2F, %3F and %23",
            ));
        }
        let each_host = |login: &str, default_port: u16, database: &str| {
            let server = |host: &str| {
                let has_port = host
                    .rsplit_once(':')
                    .is_some_and(|(_, port)| !port.contains(']'));
                let port = if has_port {
                    String::new()
                } else {
                    format!(":{default_port}")
                };
                let info = format!("redis://{login}{host}{port}/{database}").into_connection_info();
                match info
                    .as_ref()
                    .map(|info| (info.addr(), info.redis_settings().clone()))
                {
                    Ok((ConnectionAddr::Tcp(host, port), login)) => Ok(Server {
                        host: host.to_lowercase(),
                        port: *port,
                        tls: scheme == "rediss",
                        login,
                    }),
                    _ => Err(invalid(
                        "expected [user:password@]host[:port], and a number for the database",
                    )),
                }
            };
            hosts.split(',').map(server).collect::<Result<Vec<_>, _>>()
        };
        match kind {
            "sentinel" => {
                let (master, database) = path.split_once('/').unwrap_or((path, ""));
                if master.is_empty() {
                    return Err(invalid(
                        "name the master, as in redis+sentinel://h1,h2/mymaster",
                    ));
                }
                let sentinels = each_host("", 26379, "")?.into_iter();
                Ok(Self::Sentinel {
                    sentinels: sentinels
                        .map(|host| log_in(host, query))
                        .collect::<Result<_, _>>()?,
                    master: master.to_owned(),
                    login: each_host(login, 26379, database)?.remove(0),
                })
            }
            _ if !query.is_empty() => Err(invalid("only a Sentinel URL takes options after ?")),
            "cluster" if !matches!(path, "" | "0") => Err(invalid("a Cluster has only database 0")),
            "cluster" => Ok(Self::Cluster(each_host(login, 6379, "")?)),
            _ if hosts.contains(',') => Err(invalid("give each node of a quorum as its own URL")),
            _ => Ok(Self::Single(each_host(login, 6379, path)?.remove(0))),
        }
    }
}

fn log_in(sentinel: Server, query: &str) -> Result<Server, Error> {
    let mut settings = sentinel.login;
    for (option, value) in url::form_urlencoded::parse(query.as_bytes()) {
        settings = match &*option {
            "sentinel_username" => settings.set_username(value),
            "sentinel_password" => settings.set_password(value),
            _ => {
                return Err(invalid(
                    "its options are sentinel_username and sentinel_password",
                ));
            }
        };
    }
    Ok(Server {
        login: settings,
        ..sentinel
    })
}

pub(super) fn named_twice(first: &str, second: &str) -> Error {
    Error::Invalid(format!(
        "{first} and {second} are the same Redis, named twice; a quorum needs independent servers"
    ))
}

fn invalid(fault: &str) -> Error {
    Error::Invalid(format!("bad Redis URL: {fault}"))
}
