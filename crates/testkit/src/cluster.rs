//! A Redis Cluster of three masters, each with one replica.

use std::net::TcpListener;

use crate::process::{free_port, wait_for};
use crate::redis::{RedisConfig, RedisServer};

const SLOTS: [[u16; 2]; 3] = [[0, 5460], [5461, 10922], [10923, 16383]];

pub struct RedisCluster {
    pub masters: Vec<RedisServer>,
    /// In the order of their masters.
    pub replicas: Vec<RedisServer>,
    config: RedisConfig,
}

impl RedisCluster {
    pub fn start() -> Self {
        Self::start_with(&RedisConfig::default())
    }

    pub fn start_with(config: &RedisConfig) -> Self {
        let mut member = config.with("cluster-enabled yes");
        // In front, so that a line of the caller's overrides it.
        member.lines.insert(0, "cluster-node-timeout 3000".into());
        let mut nodes: Vec<RedisServer> = Vec::new();
        for index in 0..6 {
            let node = RedisServer::start_on(port_with_free_bus(), &member);
            node.cli(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
            if let Some(&[first, last]) = SLOTS.get(index) {
                let slots: Vec<_> = (first..=last).map(|slot| slot.to_string()).collect();
                let mut add = vec!["CLUSTER", "ADDSLOTS"];
                add.extend(slots.iter().map(String::as_str));
                node.cli(&add);
            }
            for earlier in &nodes {
                earlier.cli(&["CLUSTER", "MEET", "127.0.0.1", &node.port().to_string()]);
            }
            nodes.push(node);
        }
        let replicas = nodes.split_off(3);
        for (replica, master) in replicas.iter().zip(&nodes) {
            let follow = ["CLUSTER", "REPLICATE", &master.cli(&["CLUSTER", "MYID"])];
            wait_for("the nodes to meet", || {
                (replica.cli(&follow) == "OK").then_some(())
            });
        }
        for (replica, master) in replicas.iter().zip(&nodes) {
            replica.wait_for_sync(master);
        }
        for node in nodes.iter().chain(&replicas) {
            wait_for("the Cluster to form", || {
                let complete = node.cli(&["CLUSTER", "NODES"]).matches("slave").count() == 3;
                (complete && is_up(node)).then_some(())
            });
        }
        Self {
            masters: nodes,
            replicas,
            config: config.clone(),
        }
    }

    pub fn url(&self) -> String {
        let hosts: Vec<_> = self.masters.iter().map(RedisServer::address).collect();
        self.config.url_start("+cluster") + &hosts.join(",")
    }

    /// The index of the master that has `key`.
    pub fn shard_of(&self, key: &str) -> usize {
        let slot: u16 = self.masters[0]
            .cli(&["CLUSTER", "KEYSLOT", key])
            .parse()
            .expect("a slot");
        SLOTS.iter().filter(|[_, last]| *last < slot).count()
    }

    /// Kills a master and waits until its replica is promoted. The two change places.
    pub fn fail_over(&mut self, shard: usize) {
        self.masters[shard].process.kill();
        std::mem::swap(&mut self.masters[shard], &mut self.replicas[shard]);
        let promoted = || self.masters[shard].info("role") == "master";
        wait_for("the failover", || {
            (promoted() && self.masters.iter().all(is_up)).then_some(())
        });
    }
}

/// A node's bus listens 10,000 above its port.
fn port_with_free_bus() -> u16 {
    wait_for("two free ports", || {
        let is_free = |bus| bus < 32_000 && TcpListener::bind(("127.0.0.1", bus)).is_ok();
        Some(free_port()).filter(|port| is_free(port + 10_000))
    })
}

fn is_up(node: &RedisServer) -> bool {
    node.cli(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
}
