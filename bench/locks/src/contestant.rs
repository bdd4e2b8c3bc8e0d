//! The two libraries behind one interface.

use std::fmt;
use std::time::Duration;

use rslock::LockManager;
use rushgate_lock::{Locks, RedisOptions};

pub const LEASE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Contestant {
    /// As it comes: with watchdog, tokens and queue, on one connection per server.
    Rushgate,
    Rslock {
        connections: usize,
        retry_ms: u64,
    },
}

#[derive(Clone)]
pub enum Client {
    Rushgate(Locks),
    Rslock(LockManager),
}

pub enum Held {
    Rushgate(rushgate_lock::Guard),
    Rslock(rslock::Lock),
}

impl Contestant {
    /// Clients for tasks to share. No URL means the memory backend.
    pub async fn connect(self, urls: &[String]) -> Vec<Client> {
        let clients = match self {
            Self::Rushgate => vec![Client::Rushgate(connect(urls).await)],
            Self::Rslock {
                connections,
                retry_ms,
            } => {
                let connect = |_| {
                    let mut manager = LockManager::new(urls.to_vec());
                    manager.set_retry(u32::MAX, Duration::from_millis(retry_ms));
                    Client::Rslock(manager)
                };
                (0..connections).map(connect).collect()
            }
        };
        // This opens the connections, and waits for new servers to sit out.
        for client in &clients {
            client.acquire("warm-up").await.release().await;
        }
        clients
    }
}

pub async fn connect(urls: &[String]) -> Locks {
    let locks = match urls.first() {
        None => Ok(Locks::memory()),
        Some(url) if url.starts_with("redis") => {
            Locks::redis_with(urls, RedisOptions::default().max_lease(LEASE)).await
        }
        Some(url) => Locks::database(url).await,
    };
    locks.expect("connect").with_lease(LEASE)
}

impl Client {
    pub async fn acquire(&self, name: &str) -> Held {
        match self {
            Self::Rushgate(locks) => Held::Rushgate(locks.acquire(name).await.expect("acquire")),
            Self::Rslock(manager) => Held::Rslock(manager.lock(name, LEASE).await.expect("lock")),
        }
    }
}

impl Held {
    pub async fn release(self) {
        match self {
            Self::Rushgate(guard) => guard.release().await.expect("release"),
            Self::Rslock(lock) => lock.release().await,
        }
    }
}

impl fmt::Display for Contestant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&match self {
            Self::Rushgate => "rushgate-lock".to_owned(),
            Self::Rslock {
                connections,
                retry_ms,
            } => {
                format!("rslock ({connections} conn., {retry_ms} ms retry)")
            }
        })
    }
}
