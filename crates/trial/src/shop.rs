//! A cluster: nodes, their database and their Redis.

use std::path::PathBuf;
use std::process::Command;

use rushgate_testkit::cluster::RedisCluster;
pub use rushgate_testkit::database::Brand;
use rushgate_testkit::database::DatabaseServer;
use rushgate_testkit::node::{self, Node};
use rushgate_testkit::process::{Scratch, faketime_library, program, run};
use rushgate_testkit::proxy::Proxy;
use rushgate_testkit::redis::RedisServer;
use rushgate_testkit::replication::{self, Replica};
use rushgate_testkit::sentinel::SentinelGroup;
use serde_json::Value;

use crate::api::Api;
use crate::sql::Sql;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    NoRedis,
    Single,
    Sentinel,
    Cluster,
    Quorum,
}

pub enum Redis {
    /// No server, one, or a quorum of five.
    Plain(Vec<RedisServer>),
    Sentinel(Box<SentinelGroup>),
    Cluster(RedisCluster),
}

#[derive(Clone)]
pub struct Plan {
    pub binary: PathBuf,
    /// SQLite if absent. Several nodes then share its file.
    pub database: Option<Brand>,
    pub topology: Topology,
    pub nodes: usize,
    pub flags: Vec<String>,
    /// A database server of its own, behind a proxy, so that both can be broken.
    pub breakable: bool,
    /// The nodes connect as a user with rights to their database only, and not as `root`.
    pub unprivileged: bool,
    /// The database server has a synchronous replica.
    pub replicated: bool,
}

impl Plan {
    /// Two nodes, with Redis unless the store is SQLite.
    pub fn new(binary: impl Into<PathBuf>, database: Option<Brand>) -> Self {
        let topology = database.map_or(Topology::NoRedis, |_| Topology::Single);
        Self {
            binary: binary.into(),
            database,
            topology,
            nodes: 2,
            flags: Vec::new(),
            breakable: false,
            unprivileged: false,
            replicated: false,
        }
    }

    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes, ..self }
    }

    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    pub fn breakable(self) -> Self {
        Self {
            breakable: true,
            ..self
        }
    }

    /// Also makes it breakable, since the point of such a user is that `read_only` stops it.
    pub fn unprivileged(self) -> Self {
        Self {
            unprivileged: true,
            ..self.breakable()
        }
    }

    /// For PostgreSQL and MariaDB. Also makes it breakable and unprivileged.
    pub fn replicated(self) -> Self {
        Self {
            replicated: true,
            ..self.unprivileged()
        }
    }

    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    pub fn start(self) -> Shop {
        let folder = Scratch::new();
        let (server, replica) = match self.database {
            Some(brand) if self.replicated => {
                let (primary, replica) = replication::start_pair(brand);
                (Some(primary), Some(replica))
            }
            Some(brand) if self.breakable => (Some(DatabaseServer::start(brand, &[])), None),
            _ => (None, None),
        };
        let url = match self.database {
            Some(brand) => server
                .as_ref()
                .unwrap_or_else(|| DatabaseServer::shared(brand))
                .create_database(),
            None => format!("sqlite://{}", folder.join("store.db").display()),
        };
        let url = match &server {
            Some(server) if self.unprivileged => server.create_user(&url),
            _ => url,
        };
        let redis = match self.topology {
            Topology::NoRedis => Redis::Plain(Vec::new()),
            Topology::Single => Redis::Plain(vec![RedisServer::start()]),
            Topology::Quorum => Redis::Plain((0..5).map(|_| RedisServer::start()).collect()),
            Topology::Sentinel => Redis::Sentinel(Box::new(SentinelGroup::start())),
            Topology::Cluster => Redis::Cluster(RedisCluster::start()),
        };
        let proxy = server.as_ref().map(|server| Proxy::start(server.port()));
        let mut shop = Shop {
            nodes: Vec::new(),
            proxy,
            server,
            replica,
            redis,
            url,
            folder,
            plan: self,
        };
        // They start at once, and so race to make the tables.
        shop.nodes = crate::api::race(shop.plan.nodes, |_| Node::start(shop.serve()));
        shop
    }
}

pub struct Shop {
    pub nodes: Vec<Node>,
    pub proxy: Option<Proxy>,
    /// The current primary, if it has a replica.
    pub server: Option<DatabaseServer>,
    pub replica: Option<Replica>,
    pub redis: Redis,
    /// The database's URL.
    pub url: String,
    pub folder: Scratch,
    pub plan: Plan,
}

impl Shop {
    /// The command for one more node.
    pub fn serve(&self) -> Command {
        // With the signal ignored, a limit on file size acts as a full disk.
        let mut command = node::command("sh");
        command
            .args(["-c", "trap '' XFSZ; exec \"$@\"", "node"])
            .arg(&self.plan.binary)
            .arg("serve");
        // The proxy has to be able to read the statements.
        let url = self.proxy.as_ref().map_or(self.url.clone(), |it| {
            format!("{}?sslmode=disable", it.reroute(&self.url))
        });
        command.args([
            "--database",
            &url.replace(
                "sslmode=disable",
                if url.starts_with("mysql") {
                    "ssl-mode=disabled"
                } else {
                    "sslmode=disable"
                },
            ),
        ]);
        command.arg("--max-lease=3s");
        let urls = match &self.redis {
            Redis::Plain(servers) => servers.iter().map(RedisServer::url).collect(),
            Redis::Sentinel(group) => vec![group.url()],
            Redis::Cluster(cluster) => vec![cluster.url()],
        };
        command
            .args(urls.iter().map(|url| format!("--redis={url}")))
            .args(&self.plan.flags);
        command
    }

    /// Any number picks a node.
    pub fn on(&self, node: usize) -> Api {
        Api::new(self.nodes[node % self.nodes.len()].url())
    }

    pub fn admin(&self) -> Api {
        self.on(0).admin()
    }

    pub fn sql(&self) -> Sql {
        Sql::connect(&self.url)
    }

    /// A planned switchover. New connections go to the promoted replica, and open ones stay with the
    /// old primary, which is read-only and runs until the result is dropped.
    #[must_use]
    pub fn switch_over(&mut self) -> DatabaseServer {
        let (primary, replica, proxy) = self.replication();
        let old_primary = replica.switch_over(primary);
        proxy.redirect(primary.port());
        self.update_url();
        old_primary
    }

    /// Crashes the primary, and sends the nodes to the promoted replica.
    pub fn fail_over(&mut self) {
        let (primary, replica, proxy) = self.replication();
        replica.fail_over(primary);
        proxy.retarget(primary.port());
        self.update_url();
    }

    fn replication(&mut self) -> (&mut DatabaseServer, &mut Replica, &Proxy) {
        match (&mut self.server, &mut self.replica, &self.proxy) {
            (Some(primary), Some(replica), Some(proxy)) => (primary, replica, proxy),
            _ => panic!("the plan is not replicated"),
        }
    }

    /// Points `url` at the current primary.
    pub(crate) fn update_url(&mut self) {
        if let Some(server) = &self.server {
            self.url = server.relocate(&self.url);
        }
    }

    /// The Redis servers that take writes.
    pub fn masters(&mut self) -> &mut [RedisServer] {
        match &mut self.redis {
            Redis::Plain(servers) => servers,
            Redis::Sentinel(group) => std::slice::from_mut(&mut group.master),
            Redis::Cluster(cluster) => &mut cluster.masters,
        }
    }

    /// Runs the binary, and returns its exit status and all that it printed.
    pub fn run(&self, arguments: &[&str]) -> (i32, String) {
        outcome(
            node::command(&self.plan.binary)
                .args(arguments)
                .current_dir(self.folder.path()),
        )
    }

    /// The report of `rushgate audit`, which must be clean.
    #[track_caller]
    pub fn audit(&self) -> Value {
        let (status, report) = self.run(&["audit", "--json", "--database", &self.url]);
        assert_eq!(status, 0, "{report}");
        serde_json::from_str(&report).expect("a report in JSON")
    }
}

pub fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().expect("start the command");
    (
        output.status.code().unwrap_or(-1),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    )
}

/// Makes a node's wall clock wrong from its next start on, by an offset such as `+10m`.
pub fn skew_clock(node: &mut Node, offset: &str) {
    node.command
        .env("LD_PRELOAD", faketime_library())
        .env("FAKETIME", offset)
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    node.command.env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
}

/// Makes a node's writes to files fail, or work again.
pub fn fill_disk(node: &Node, full: bool) {
    let limit = if full {
        "--fsize=4096:"
    } else {
        "--fsize=unlimited:"
    };
    run(Command::new(program("prlimit")).args([limit, &format!("--pid={}", node.process.id())]));
}
