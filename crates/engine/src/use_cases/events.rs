//! Reading the event feed by an opaque cursor.

use rushgate_domain::change::BatchId;
use rushgate_domain::event::Event;
use rushgate_domain::{Code, Refusal};
use rushgate_store::feed::{Cursor, JournalPosition};

use crate::engine::Engine;

pub struct EventPage {
    pub events: Vec<Event>,
    pub next: String,
}

fn encode(Cursor { at, item }: Cursor) -> String {
    format!("{:016x}{:016x}{item:08x}", at.number, at.batch.0)
}

fn decode(text: &str) -> Option<Cursor> {
    let bytes: [u8; 20] = hex::FromHex::from_hex(text).ok()?;
    let (number, rest) = bytes.split_first_chunk()?;
    let (batch, item) = rest.split_first_chunk()?;
    let number = i64::from_be_bytes(*number).try_into().ok()?;
    let at = JournalPosition {
        number,
        batch: BatchId(i64::from_be_bytes(*batch)),
    };
    Some(Cursor {
        at,
        item: u32::from_be_bytes(item.try_into().ok()?),
    })
}

impl Engine {
    /// The events after a cursor or, without one, from the oldest that is kept. The cursor `now` skips
    /// everything so far.
    pub async fn events(&self, after: Option<&str>, limit: u32) -> Result<EventPage, Refusal> {
        let mut session = self.session()?;
        let cursor = match after {
            None => session.oldest_cursor().await?,
            Some("now") => Cursor::after(session.sequence().await?),
            Some(text) => decode(text)
                .ok_or_else(|| Refusal::invalid("after", "this is not a cursor of the feed"))?,
        };
        let page = session.events(cursor, limit).await?.ok_or_else(|| {
            Code::CursorExpired.because(
                "events after this cursor have been pruned, or the database was restored; \
                 read the feed again from its start, and compare with the order search",
            )
        })?;
        Ok(EventPage {
            events: page.events,
            next: encode(page.next),
        })
    }
}
