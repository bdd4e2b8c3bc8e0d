//! Reading the trains again when another node has edited one.

use std::sync::Arc;

use rushgate_store::{DatabaseSession, Result};

use super::poller::Samples;
use super::supervisor::Job;
use crate::catalog::Catalog;

pub(crate) struct CatalogSync {
    pub samples: Samples,
    pub session: Box<dyn DatabaseSession>,
    pub catalog: Arc<Catalog>,
}

impl Job for CatalogSync {
    const NAME: &str = "reading trains";

    async fn step(&mut self) -> Result<()> {
        let sample = self.samples.next().await;
        if self.catalog.stamp() != Some(sample.poll.catalog) {
            self.catalog.sync(&mut *self.session).await?;
        }
        self.catalog.set_verified_at(sample.began);
        Ok(())
    }
}
