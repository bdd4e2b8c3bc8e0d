//! What a server's `INFO` says about the safety of locks on it.

use redis::{FromRedisValue, InfoDict, ParsingError, Value};

pub(super) const SECOND: u64 = 1_000_000;

pub(super) struct Info(InfoDict);

impl FromRedisValue for Info {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        InfoDict::from_redis_value(value).map(Self)
    }
}

impl Info {
    /// Some proxies and managed services leave out what the lock needs.
    pub fn is_usable(&self) -> bool {
        !self.run_id().is_empty() && self.0.get::<i64>("uptime_in_seconds").is_some()
    }

    pub fn text(&self, field: &str) -> String {
        self.0.get(field).unwrap_or_default()
    }

    /// Changes at every restart.
    pub fn run_id(&self) -> String {
        self.text("run_id")
    }

    /// The start of the second in which the process started, in microseconds of its clock. Redis
    /// subtracts whole seconds, so its uptime alone can be a second too long. `now` is the server's
    /// time just after this `INFO`, for one that does not give its own.
    pub fn start_second(&self, now: u64) -> u64 {
        let then: u64 = self.0.get("server_time_usec").unwrap_or(now);
        let uptime: u64 = self.0.get("uptime_in_seconds").unwrap_or(0);
        (then / SECOND).saturating_sub(uptime) * SECOND
    }

    /// Names the promotion that made this server a master: the replication id that it followed
    /// before. Redis forgets that when it drops or creates its replication backlog.
    pub fn promotion(&self) -> Option<String> {
        Some(self.text("master_replid2")).filter(|id| id.bytes().any(|digit| digit != b'0'))
    }

    /// From `CLUSTER INFO`. It rises when this server is promoted, and when it is given a slot.
    pub fn cluster_epoch(&self) -> String {
        self.text("cluster_my_epoch")
    }

    pub fn is_replica(&self) -> bool {
        self.text("role") == "slave"
    }

    pub fn was_replica(&self) -> bool {
        self.promotion().is_some() || self.has_run(&["replicaof", "slaveof"])
    }

    pub fn was_flushed(&self) -> bool {
        self.has_run(&["flushall", "flushdb", "swapdb"])
    }

    fn has_run(&self, commands: &[&str]) -> bool {
        commands.iter().any(|command| {
            let statistics = self.text(&format!("cmdstat_{command}"));
            !statistics.is_empty() && !statistics.starts_with("calls=0,")
        })
    }
}
