//! The gate's way to Redis. After one failure nobody waits for Redis again, until a probe succeeds.

use std::sync::{Arc, LazyLock};

use redis::{FromRedisValue, Script, ScriptInvocation};
use rushgate_lock::Error;

use crate::health::Breaker;
use crate::redis::Redis;

/// It writes, so that a full or read-only Redis does not pass for a working one.
static PROBE: LazyLock<Script> =
    LazyLock::new(|| Script::new("return redis.call('SET', KEYS[1], '', 'PX', 1000)"));

pub(crate) struct RedisGate {
    redis: Option<Arc<Redis>>,
    /// Keeps all the gate's keys on one server of a Cluster or a quorum, so that one script serves
    /// many inventories, and the gate is either up or down.
    hash_tag: String,
    breaker: Breaker,
}

impl RedisGate {
    pub fn new(redis: Option<Arc<Redis>>, prefix: &str) -> Self {
        let is_up = redis.as_ref().is_none_or(|redis| redis.locks().is_some());
        Self {
            redis,
            hash_tag: format!("{{{prefix}:gate}}"),
            breaker: Breaker::new("the shared gate in Redis", is_up),
        }
    }

    /// Whether Redis works, if there is one.
    pub fn is_up(&self) -> Option<bool> {
        self.redis.as_ref().map(|_| self.breaker.is_up())
    }

    pub(super) fn is_usable(&self) -> bool {
        self.is_up() == Some(true)
    }

    pub(super) fn key(&self, name: std::fmt::Arguments<'_>) -> String {
        format!("{}:{name}", self.hash_tag)
    }

    /// Runs a script. Gives nothing if Redis is absent, down, or fails now.
    pub(super) async fn invoke<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Option<T> {
        if !self.is_usable() {
            return None;
        }
        self.send(call)
            .await?
            .inspect_err(|error| self.breaker.trip(error))
            .ok()
    }

    async fn send<T: FromRedisValue>(
        &self,
        call: &ScriptInvocation<'_>,
    ) -> Option<Result<T, Error>> {
        let link = self.redis.as_ref()?.locks()?.redis_link()?;
        Some(link.invoke(self.hash_tag.as_bytes(), call).await)
    }

    /// Finds out whether Redis works again.
    pub async fn probe(&self) {
        if !self.breaker.is_up()
            && self.send(&PROBE.key(self.key(format_args!("probe")))).await == Some(Ok(()))
        {
            self.breaker.reset();
        }
    }
}
