//! Each backend, started once and shared by the tests that do it no harm.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Duration;

use rushgate_lock::{Error, Locks, RedisOptions};
use rushgate_testkit::certificates::Certificates;
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::database::{Brand, DatabaseServer};
use rushgate_testkit::pgbouncer::PgBouncer;
use rushgate_testkit::process::Scratch;
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::{Build, RedisConfig, RedisServer};
use rushgate_testkit::sentinel::SentinelGroup;

use crate::observe::{ENDLESS, fresh_name};

/// Where locks live, in words that a second process can be given.
#[derive(Clone)]
pub struct Site {
    pub urls: Vec<String>,
    pub authority: Option<String>,
    pub memory: Option<Locks>,
}

impl Site {
    pub fn at(urls: impl IntoIterator<Item = String>) -> Self {
        Self {
            urls: urls.into_iter().collect(),
            authority: None,
            memory: None,
        }
    }

    /// A new client whose leases do not end by themselves.
    pub async fn client(&self) -> Locks {
        self.connect().await.unwrap().with_lease(ENDLESS)
    }

    pub async fn connect(&self) -> Result<Locks, Error> {
        if let Some(locks) = &self.memory {
            return Ok(locks.clone());
        }
        if !self.urls[0].starts_with("redis") {
            return Locks::database(&self.urls[0]).await;
        }
        let mut options = RedisOptions::default().max_lease(ENDLESS).timeout(PATIENT);
        // A quorum's nodes can be marked as old. No other new server could sit out such a lease.
        options = options.restart_guard(self.urls.len() > 1);
        if let Some(pem) = &self.authority {
            options = options.root_certificates(pem.as_str());
        }
        Locks::redis_with(&self.urls, options).await
    }

    /// The same servers, each behind a proxy of its own.
    pub fn proxied(&self) -> (Self, Vec<Proxy>) {
        let port = |url: &str| url.rsplit(':').next()?.split('/').next()?.parse().ok();
        let proxies: Vec<_> = self
            .urls
            .iter()
            .map(|url| Proxy::start(port(url).unwrap()))
            .collect();
        (
            Self::at(
                self.urls
                    .iter()
                    .zip(&proxies)
                    .map(|(url, proxy)| proxy.reroute(url)),
            ),
            proxies,
        )
    }

    /// Whether waiters of different clients stand in one queue.
    pub fn has_one_queue(&self) -> bool {
        self.urls.first().is_none_or(|url| url.starts_with("redis"))
    }
}

/// A timeout that a loaded machine does not reach by accident.
const PATIENT: Duration = Duration::from_secs(2);

/// Options for a test of something else, on a server that has just started.
pub fn unguarded() -> RedisOptions {
    RedisOptions::default().restart_guard(false)
}

/// A server that the test may harm, and a client of it.
pub async fn own_redis(config: &RedisConfig) -> (RedisServer, Site, Locks) {
    let server = RedisServer::start_with(config);
    let site = Site::at([server.url()]);
    let locks = site.client().await;
    (server, site, locks)
}

pub fn memory() -> Site {
    Site {
        memory: Some(Locks::memory()),
        ..Site::at([])
    }
}

pub fn sqlite() -> Site {
    static FOLDER: LazyLock<Scratch> = LazyLock::new(Scratch::new);
    Site::at([format!(
        "sqlite:{}",
        FOLDER.join(&fresh_name().replace(':', "-")).display()
    )])
}

pub fn database(brand: Brand) -> Site {
    Site::at([DatabaseServer::shared(brand).create_database()])
}

pub fn pgbouncer(pool_mode: &'static str) -> Site {
    static POOLERS: LazyLock<Mutex<HashMap<&str, PgBouncer>>> = LazyLock::new(Mutex::default);
    let server = DatabaseServer::shared(Brand::Postgres);
    let mut poolers = POOLERS.lock().unwrap();
    let pooler = poolers
        .entry(pool_mode)
        .or_insert_with(|| PgBouncer::start(server, pool_mode));
    Site::at([pooler.reroute(&server.create_database())])
}

pub fn redis_without_info() -> Site {
    static SERVER: LazyLock<RedisServer> =
        LazyLock::new(|| RedisServer::start_with(&without_info()));
    Site::at([SERVER.url()])
}

pub fn without_info() -> RedisConfig {
    RedisConfig::default().with("rename-command INFO ''")
}

pub fn redis(build: Build) -> Site {
    static SERVERS: [OnceLock<RedisServer>; 4] = [const { OnceLock::new() }; 4];
    let start = || {
        RedisServer::start_with(&RedisConfig {
            build,
            ..RedisConfig::default()
        })
    };
    Site::at([SERVERS[build as usize].get_or_init(start).url()])
}

/// TLS and a password, with the authority to trust.
pub fn secured() -> (RedisConfig, String) {
    let tls = Certificates::generate();
    let authority = std::fs::read_to_string(tls.authority()).unwrap();
    let password = Some("open-sesame".to_owned());
    (
        RedisConfig {
            password,
            tls: Some(tls),
            ..RedisConfig::default()
        },
        authority,
    )
}

pub fn redis_tls() -> Site {
    static SERVER: LazyLock<(RedisServer, String)> = LazyLock::new(|| {
        let (config, authority) = secured();
        (RedisServer::start_with(&config), authority)
    });
    Site {
        authority: Some(SERVER.1.clone()),
        ..Site::at([SERVER.0.url()])
    }
}

pub fn sentinel() -> Site {
    static GROUP: LazyLock<SentinelGroup> = LazyLock::new(SentinelGroup::start);
    Site::at([GROUP.url()])
}

pub fn cluster() -> Site {
    static CLUSTER: LazyLock<RedisCluster> = LazyLock::new(RedisCluster::start);
    Site::at([CLUSTER.url()])
}

pub fn quorum() -> Site {
    static NODES: LazyLock<Vec<RedisServer>> = LazyLock::new(|| seasoned_nodes(5));
    Site::at(NODES.iter().map(RedisServer::url))
}

/// Nodes marked as if they had already sat out a longest lease of [`ENDLESS`], in the order in which
/// contenders take them.
pub fn seasoned_nodes(count: usize) -> Vec<RedisServer> {
    let mut nodes: Vec<_> = (0..count).map(|_| RedisServer::start()).collect();
    nodes.sort_by_cached_key(|node| node.info("run_id"));
    nodes.iter().for_each(season);
    nodes
}

pub fn season(node: &RedisServer) {
    let (run_id, longest) = (node.info("run_id"), ENDLESS.as_millis().to_string());
    let now = node.info("server_time_usec");
    let fields = [
        "run_id",
        &run_id,
        "longest_lease",
        &longest,
        "ready_at",
        &now,
    ];
    node.cli(&[&["HSET", "rushgate-lock:quorum"][..], &fields].concat());
}
