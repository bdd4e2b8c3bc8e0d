//! Forgetting what is no longer needed, in memory and in the database.

use std::sync::Arc;
use std::time::Duration;

use rushgate_domain::Moment;
use rushgate_store::Result;

use crate::Engine;

pub(crate) async fn run(engine: Arc<Engine>) {
    tokio::join!(evict(&engine), sweep(&engine));
}

/// Apart from the rest, so that memory is freed however long the database takes.
async fn evict(engine: &Engine) {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        engine.slots.evict(engine.clock.tick());
    }
}

async fn sweep(engine: &Engine) {
    let prune_every = (engine.settings.event_retention.as_secs() / 10).clamp(1, 30);
    for round in 0.. {
        tokio::time::sleep(Duration::from_secs(2)).await;
        engine.gate.sweep(engine.now());
        if round % prune_every == 0
            && engine.check_database().is_ok()
            && let Err(error) = prune(engine).await
        {
            tracing::warn!(%error, "could not prune old events");
        }
    }
}

async fn prune(engine: &Engine) -> Result<()> {
    let (mut session, now) = (engine.store.session(), engine.now());
    let retention = engine.settings.event_retention.as_millis() as i64;
    for _ in 0..50 {
        if !session
            .prune(Moment::from_millis(now.millis() - retention))
            .await?
        {
            break;
        }
    }
    session.forget_nodes(0, now.plus_seconds(-60)).await
}
