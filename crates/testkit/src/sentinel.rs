//! A Redis master and its replicas, watched by three Sentinels.

use crate::process::wait_for;
use crate::redis::{RedisConfig, RedisServer};

pub const NAME: &str = "main";

pub struct SentinelGroup {
    pub master: RedisServer,
    pub replica: RedisServer,
    pub further_replicas: Vec<RedisServer>,
    pub sentinels: Vec<RedisServer>,
    config: RedisConfig,
}

impl SentinelGroup {
    pub fn start() -> Self {
        Self::start_with(&RedisConfig::default())
    }

    /// A password in `config` is also the Sentinels' own. Its other lines are not.
    pub fn start_with(config: &RedisConfig) -> Self {
        Self::start_with_replicas(config, 1)
    }

    pub fn start_with_replicas(config: &RedisConfig, count: usize) -> Self {
        let master = RedisServer::start_with(config);
        let place = format!("127.0.0.1 {}", master.port());
        let following = config.with(format!("replicaof {place}"));
        let mut replicas: Vec<_> = (0..count)
            .map(|_| RedisServer::start_with(&following))
            .collect();
        replicas
            .iter()
            .for_each(|replica| replica.wait_for_sync(&master));
        let mut watching = RedisConfig {
            lines: Vec::new(),
            ..config.clone()
        }
        .with(format!("sentinel monitor {NAME} {place} 2"))
        .with(format!("sentinel down-after-milliseconds {NAME} 3000"))
        .with(format!("sentinel failover-timeout {NAME} 5000"));
        if let Some(password) = &config.password {
            watching = watching.with(format!("sentinel auth-pass {NAME} {password}"));
        }
        let sentinels: Vec<_> = (0..3).map(|_| RedisServer::start_with(&watching)).collect();
        let complete = format!("slaves={count},sentinels=3");
        for sentinel in &sentinels {
            let has_met = || sentinel.info("master0").contains(&complete);
            wait_for("the Sentinels to meet", || has_met().then_some(()));
        }
        let replica = replicas.remove(0);
        Self {
            master,
            replica,
            further_replicas: replicas,
            sentinels,
            config: config.clone(),
        }
    }

    /// Changes a setting of the master, such as `down-after-milliseconds`, on every Sentinel.
    pub fn set(&self, setting: &str, value: &str) {
        for sentinel in &self.sentinels {
            assert_eq!(
                sentinel.cli(&["SENTINEL", "SET", NAME, setting, value]),
                "OK"
            );
        }
    }

    pub fn url(&self) -> String {
        let hosts: Vec<_> = self.sentinels.iter().map(RedisServer::address).collect();
        let login = self
            .config
            .password
            .as_ref()
            .map(|word| format!("?sentinel_password={word}"));
        let (start, login) = (
            self.config.url_start("+sentinel"),
            login.unwrap_or_default(),
        );
        format!("{start}{}/{NAME}{login}", hosts.join(","))
    }

    /// Kills the master and waits until the replica is promoted. The two fields change places.
    pub fn fail_over(&mut self) {
        self.master.process.kill();
        std::mem::swap(&mut self.master, &mut self.replica);
        let announced = format!("address={},", self.master.address());
        let agrees = |sentinel: &RedisServer| sentinel.info("master0").contains(&announced);
        wait_for("the failover", || {
            self.sentinels.iter().all(agrees).then_some(())
        });
    }
}
