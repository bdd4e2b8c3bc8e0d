//! Giving new transactions their positions in the journal, and telling the cache what they changed.

use std::sync::Arc;

use rushgate_domain::change::Version;
use rushgate_store::feed::{Cursor, JournalPosition};
use rushgate_store::{DatabaseSession, Error, Result};
use tokio::sync::watch;

use super::poller::Samples;
use super::supervisor::Job;
use crate::cache::Cache;
use crate::clock::Clock;

const ROWS_PER_READ: u32 = 5000;

pub(crate) struct JournalFollower {
    pub samples: Samples,
    pub session: Box<dyn DatabaseSession>,
    pub cache: Arc<Cache>,
    pub clock: Arc<Clock>,
    /// The last row that has been announced to the cache.
    pub position: Option<JournalPosition>,
    /// Tells webhooks where the feed ends.
    pub feed_end: watch::Sender<JournalPosition>,
}

impl Job for JournalFollower {
    const NAME: &str = "following the journal";

    async fn step(&mut self) -> Result<()> {
        let sample = self.samples.next().await;
        let end = if sample.poll.awaits_sequencing {
            self.session.sequence().await?
        } else {
            sample.poll.feed
        };
        self.feed_end
            .send_if_modified(|old| std::mem::replace(old, end) != end);
        while self.position != Some(end) {
            if !self.announce_next_rows(end).await? {
                let outcome = self.start_over_at(end).await;
                self.session.roll_back().await;
                outcome?;
            }
        }
        self.cache.set_followed_until(sample.began);
        Ok(())
    }
}

impl JournalFollower {
    /// This is for the node's start, and for when the database has been restored.
    async fn start_over_at(&mut self, end: JournalPosition) -> Result<()> {
        self.session.begin_reading().await?;
        if self.session.journal(Cursor::after(end), 0).await?.is_none() {
            return Err(Error::Interrupted("the journal has changed since the poll"));
        }
        let stored = self.session.inventory_ids().await?;
        self.cache.distrust_all(stored, self.clock.tick());
        self.position = Some(end);
        Ok(())
    }

    /// Returns false if the journal does not lead from this node's position towards `end`.
    async fn announce_next_rows(&mut self, end: JournalPosition) -> Result<bool> {
        let Some(start) = self.position.filter(|start| start.number < end.number) else {
            return Ok(false);
        };
        let rows = self
            .session
            .journal(Cursor::after(start), ROWS_PER_READ)
            .await?
            .unwrap_or_default();
        for row in rows.iter().take_while(|row| row.at.number <= end.number) {
            for item in &row.items {
                self.cache.announce(
                    item.inventory,
                    Version {
                        number: item.version,
                        batch: row.at.batch,
                    },
                );
            }
            self.position = Some(row.at);
        }
        Ok(self.position != Some(start))
    }
}
