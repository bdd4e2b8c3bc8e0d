//! The servers of one round.

use std::fmt;

use clap::ValueEnum;
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::database::{Brand, DatabaseServer};
use rushgate_testkit::pgbouncer::PgBouncer;
use rushgate_testkit::process::Scratch;
use rushgate_testkit::redis::{Build, RedisConfig, RedisServer};
use rushgate_testkit::sentinel::SentinelGroup;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    Redis,
    Quorum,
    Sentinel,
    Cluster,
    Postgres,
    Mariadb,
    Sqlite,
    Memory,
    QuorumOfFive,
    SentinelWithTwoReplicas,
    ClusterWithoutWait,
    RedisWithoutInfo,
    QuorumWithoutInfo,
    Redis6,
    Redis8,
    Valkey,
    Pgbouncer,
    Mysql,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(
            self.to_possible_value()
                .expect("no kind is hidden")
                .get_name(),
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Memory,
    Sqlite,
    Database,
    Single,
    Quorum,
    Sentinel,
    Cluster,
}

pub struct Backend {
    pub shape: Shape,
    pub urls: Vec<String>,
    /// The Redis servers that hold data, followed by the Sentinels.
    pub redis: Vec<RedisServer>,
    pub data_nodes: usize,
    pub database: Option<DatabaseServer>,
    pub pooler: Option<PgBouncer>,
}

impl Backend {
    pub fn start(kind: Kind, folder: &Scratch) -> Self {
        let plain = RedisConfig::default();
        let build = |build| RedisConfig {
            build,
            ..RedisConfig::default()
        };
        let without_info = plain.with("rename-command INFO ''");
        match kind {
            Kind::Memory => Self::new(Shape::Memory, Vec::new()),
            Kind::Sqlite => {
                let url = format!("sqlite:{}", folder.join("locks.db").display());
                Self::new(Shape::Sqlite, vec![url])
            }
            Kind::Postgres => Self::database(Brand::Postgres),
            Kind::Mariadb => Self::database(Brand::MariaDb),
            Kind::Mysql => Self::database(Brand::MySql),
            Kind::Pgbouncer => {
                let direct = Self::database(Brand::Postgres);
                let pooler = PgBouncer::start(direct.database.as_ref().expect("it"), "transaction");
                Self {
                    urls: vec![pooler.reroute(&direct.urls[0])],
                    pooler: Some(pooler),
                    ..direct
                }
            }
            Kind::Redis => Self::independent(1, &plain),
            Kind::RedisWithoutInfo => Self::independent(1, &without_info),
            Kind::Quorum => Self::independent(3, &plain),
            Kind::QuorumOfFive => Self::independent(5, &plain),
            Kind::QuorumWithoutInfo => Self::independent(3, &without_info),
            Kind::Sentinel => Self::sentinel(&plain, 1),
            Kind::SentinelWithTwoReplicas => Self::sentinel(&plain, 2),
            Kind::Redis6 => Self::sentinel(&build(Build::Redis6), 1),
            Kind::Redis8 => Self::sentinel(&build(Build::Redis8), 1),
            Kind::Cluster => Self::cluster(&plain),
            Kind::ClusterWithoutWait => Self::cluster(&plain.with("rename-command WAIT ''")),
            Kind::Valkey => Self::cluster(&build(Build::Valkey)),
        }
    }

    /// The ports that clients connect to.
    pub fn ports(&self) -> Vec<u16> {
        match (&self.pooler, &self.database) {
            (Some(pooler), _) => vec![pooler.port()],
            (None, Some(database)) => vec![database.port()],
            (None, None) => self.redis.iter().map(RedisServer::port).collect(),
        }
    }

    fn new(shape: Shape, urls: Vec<String>) -> Self {
        Self {
            shape,
            urls,
            redis: Vec::new(),
            data_nodes: 0,
            database: None,
            pooler: None,
        }
    }

    fn database(brand: Brand) -> Self {
        let server = DatabaseServer::start(brand, &[]);
        let urls = vec![server.create_database()];
        Self {
            database: Some(server),
            ..Self::new(Shape::Database, urls)
        }
    }

    fn independent(count: usize, config: &RedisConfig) -> Self {
        let redis: Vec<_> = (0..count)
            .map(|_| RedisServer::start_with(config))
            .collect();
        let urls = redis.iter().map(RedisServer::url).collect();
        let shape = if count == 1 {
            Shape::Single
        } else {
            Shape::Quorum
        };
        Self {
            redis,
            data_nodes: count,
            ..Self::new(shape, urls)
        }
    }

    fn sentinel(config: &RedisConfig, replicas: usize) -> Self {
        let group = SentinelGroup::start_with_replicas(config, replicas);
        group.set("down-after-milliseconds", "1000");
        group.set("failover-timeout", "2000");
        let urls = vec![group.url()];
        let mut redis = vec![group.master, group.replica];
        redis.extend(group.further_replicas.into_iter().chain(group.sentinels));
        Self {
            redis,
            data_nodes: 1 + replicas,
            ..Self::new(Shape::Sentinel, urls)
        }
    }

    fn cluster(config: &RedisConfig) -> Self {
        let config = config.with("cluster-node-timeout 1000");
        let cluster = RedisCluster::start_with(&config.with("cluster-require-full-coverage no"));
        let urls = vec![cluster.url()];
        let redis = cluster
            .masters
            .into_iter()
            .chain(cluster.replicas)
            .collect();
        Self {
            redis,
            data_nodes: 6,
            ..Self::new(Shape::Cluster, urls)
        }
    }
}
