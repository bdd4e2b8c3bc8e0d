//! A node's Redis, which may be down when the node starts.

use std::sync::OnceLock;

use rushgate_lock::{Error, Locks, RedisOptions};

pub struct Redis {
    urls: Vec<String>,
    options: RedisOptions,
    locks: OnceLock<Locks>,
}

impl Redis {
    /// Fails only if the set-up is wrong. A Redis that cannot be reached is tried again later.
    pub async fn connect(urls: Vec<String>, options: RedisOptions) -> Result<Self, Error> {
        // The database's row lock fences every write, so a second holder of a lease does no harm.
        let options = options.restart_guard(false).allow_eviction(true);
        let redis = Self {
            urls,
            options,
            locks: OnceLock::new(),
        };
        match redis.ensure_connected().await {
            Err(error @ Error::Unreachable { .. }) => {
                tracing::warn!(%error, "selling without Redis until it can be reached")
            }
            other => other?,
        }
        Ok(redis)
    }

    /// Once this has succeeded, the client reconnects by itself.
    pub(crate) async fn ensure_connected(&self) -> Result<(), Error> {
        if self.locks.get().is_none() {
            let locks = Locks::redis_with(&self.urls, self.options.clone()).await?;
            self.locks.get_or_init(|| locks);
        }
        Ok(())
    }

    pub(crate) fn locks(&self) -> Option<&Locks> {
        self.locks.get()
    }
}
