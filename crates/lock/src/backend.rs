//! The closed set of places where locks can live.

use crate::claim::{Claim, Reply, Request};
use crate::memory::Memory;
#[cfg(feature = "redis")]
use crate::redis::{Quorum, Router};
#[cfg(feature = "sql")]
use crate::sql::Table;
use crate::{Error, Status};

pub(crate) enum Backend {
    Memory(Memory),
    #[cfg(feature = "redis")]
    Redis(std::sync::Arc<Router>),
    #[cfg(feature = "redis")]
    Quorum(std::sync::Arc<Quorum>),
    #[cfg(feature = "sql")]
    Sql(Table),
}

impl Backend {
    pub async fn ask(&self, request: Request, claim: &Claim) -> Reply {
        match self {
            Self::Memory(memory) => memory.apply(request, claim),
            #[cfg(feature = "redis")]
            Self::Redis(router) => router.ask(request, claim).await,
            #[cfg(feature = "redis")]
            Self::Quorum(quorum) => Box::pin(quorum.ask(request, claim)).await,
            #[cfg(feature = "sql")]
            Self::Sql(table) => table.lane(&claim.name).ask(request, claim, 0).await,
        }
    }

    /// Releases without waiting, ahead of any later request for the same name.
    pub fn abandon(&self, claim: &Claim) {
        match self {
            Self::Memory(memory) => drop(memory.apply(Request::Release, claim)),
            #[cfg(feature = "redis")]
            Self::Redis(router) => router.abandon(claim),
            #[cfg(feature = "redis")]
            Self::Quorum(quorum) => quorum.abandon(claim),
            #[cfg(feature = "sql")]
            Self::Sql(table) => table.lane(&claim.name).tell(Request::Release, claim),
        }
    }

    /// Waits until every request so far has had its answer.
    pub async fn flush(&self) {
        match self {
            Self::Memory(_) => {}
            #[cfg(feature = "redis")]
            Self::Redis(router) => router.flush().await,
            #[cfg(feature = "redis")]
            Self::Quorum(quorum) => quorum.flush().await,
            #[cfg(feature = "sql")]
            Self::Sql(table) => table.flush().await,
        }
    }

    /// Reports on a lock, after forbidding its renewal if `and_break` is set.
    pub async fn inspect(&self, name: &str, and_break: bool) -> Result<Status, Error> {
        match self {
            Self::Memory(memory) => Ok(memory.inspect(name, and_break)),
            #[cfg(feature = "redis")]
            Self::Redis(router) => router.inspect(name, and_break).await,
            #[cfg(feature = "redis")]
            Self::Quorum(quorum) => quorum.inspect(name, and_break).await,
            #[cfg(feature = "sql")]
            Self::Sql(table) => table.inspect(name, and_break).await,
        }
    }

    /// Whether the backend keeps every waiter in a queue and hands the lock over by itself. If not,
    /// this process's own line is the queue, and only its first waiter asks.
    pub fn has_queue(&self) -> bool {
        match self {
            Self::Memory(_) => false,
            #[cfg(feature = "redis")]
            Self::Redis(_) | Self::Quorum(_) => true,
            #[cfg(feature = "sql")]
            Self::Sql(_) => false,
        }
    }
}
