//! Sending webhooks. Each has a task of its own on the one node that holds its claim, and reads the
//! feed at its receiver's pace. So a dead receiver slows no sale and no other receiver: its events wait
//! in the feed, and cost nothing there.

pub(crate) mod signature;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use rushgate_domain::values::WebhookId;
use rushgate_store::Result;
use tokio::task::{AbortHandle, JoinSet};
pub(crate) use worker::WebhookContext;

use super::poller::Samples;
use super::supervisor::Job;

/// Starts a worker for each webhook that no other node has claimed.
pub(crate) struct WebhookDispatcher {
    samples: Samples,
    context: Arc<WebhookContext>,
    tasks: JoinSet<()>,
    workers: HashMap<WebhookId, AbortHandle>,
}

impl WebhookDispatcher {
    pub fn new(samples: Samples, context: WebhookContext) -> Self {
        Self {
            samples,
            context: Arc::new(context),
            tasks: JoinSet::new(),
            workers: HashMap::default(),
        }
    }
}

impl Job for WebhookDispatcher {
    const NAME: &str = "sending webhooks";

    async fn step(&mut self) -> Result<()> {
        let context = &self.context;
        if self.samples.next().await.poll.webhooks == 0 || context.health.check_writable().is_err()
        {
            return Ok(());
        }
        while self.tasks.try_join_next().is_some() {}
        self.workers.retain(|_, worker| !worker.is_finished());
        for subscription in context.store.session().webhooks().await? {
            if subscription.claimed_by == context.node_id
                || subscription.claimed_until < context.clock.now()
            {
                let start =
                    |id: &WebhookId| self.tasks.spawn(worker::run(context.clone(), id.clone()));
                self.workers
                    .entry(subscription.id)
                    .or_insert_with_key(start);
            }
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
        Ok(())
    }
}
