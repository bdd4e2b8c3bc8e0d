//! Listing entries, for the shop and for those who check a draw.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use foldhash::HashMap;
use rushgate_domain::name::InventoryName;
use rushgate_domain::queue::{Arrival, Demand, Entry, EntryState, MemberStatus, Queue, Rank};
use rushgate_domain::{Code, Inventory, Refusal};

use crate::engine::Engine;

/// How many entries one page looks at to find those with a status.
const MAX_SCANNED: u32 = 100_000;

/// Where a page begins. A draw changes the order, so a cursor says which order it is in.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct EntryCursor {
    rank: Rank,
    is_drawn: bool,
}

impl fmt::Display for EntryCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}{}",
            if self.is_drawn { 'd' } else { 'a' },
            self.rank
        )
    }
}

impl TryFrom<String> for EntryCursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let cursor = match text.split_at_checked(1) {
            Some((order @ ("a" | "d"), rank)) => Rank::from_str(rank).ok().map(|rank| Self {
                rank,
                is_drawn: order == "d",
            }),
            _ => None,
        };
        cursor.ok_or("expected the `next` of an earlier page")
    }
}

impl EntryCursor {
    fn at(rank: Rank, queue: &Queue) -> Self {
        Self {
            rank,
            is_drawn: queue.count_shuffled() > 0,
        }
    }

    fn start(after: Option<Self>, queue: &Queue) -> Result<Rank, Refusal> {
        let Some(cursor) = after else { return Ok(0) };
        if cursor.is_drawn != Self::at(0, queue).is_drawn {
            return Err(Code::CursorExpired
                .because("the entries are in another order now; start from the first page"));
        }
        Ok(cursor.rank)
    }
}

pub struct EntryPage {
    /// How many are waiting in all.
    pub waiting: u32,
    pub entries: Vec<(Entry, EntryState)>,
    pub next: Option<EntryCursor>,
}

pub struct DrawnEntry {
    pub state: EntryState,
    pub demand: Arc<Demand>,
    pub group: u32,
    pub has_other_orders: bool,
}

pub struct DrawPage {
    pub commitment: [u8; 32],
    pub seed: [u8; 32],
    pub count: u32,
    pub entries: Vec<DrawnEntry>,
    pub next: Option<EntryCursor>,
}

impl Engine {
    /// A page of entries in the order in which they are served. An archived sale has them in the order of arrival.
    pub async fn list_entries(
        &self,
        name: &InventoryName,
        status: Option<MemberStatus>,
        after: Option<EntryCursor>,
        limit: u32,
    ) -> Result<EntryPage, Refusal> {
        let cached = self
            .refresher
            .current(name, &self.keyring, self.clock.tick())
            .await?;
        self.refresher.refresh(&cached).await?;
        let (arrivals, next) =
            self.choose_entries(&self.cache.view(&cached), status, after, limit)?;
        let mut rows = HashMap::default();
        if !arrivals.is_empty() {
            let read = self
                .session()?
                .entries(&[(cached.id, arrivals.clone())])
                .await?;
            rows.extend(read.into_iter().map(|entry| (entry.arrival, entry)));
        }
        let mut entries = Vec::new();
        for entry in arrivals.iter().filter_map(|arrival| rows.remove(arrival)) {
            let state = self.state_of(&cached, &entry);
            if status.is_none_or(|status| status == state.status) {
                entries.push((entry, state));
            }
        }
        let waiting = cached.read().queues.list.queue.count_waiting();
        Ok(EntryPage {
            waiting,
            entries,
            next,
        })
    }

    fn choose_entries(
        &self,
        inventory: &Inventory,
        status: Option<MemberStatus>,
        after: Option<EntryCursor>,
        limit: u32,
    ) -> Result<(Vec<Arrival>, Option<EntryCursor>), Refusal> {
        let queue = &inventory.queues.list.queue;
        let count = inventory.queues.joins.entries;
        let mut rank = EntryCursor::start(after, queue)?;
        let end = count.min(rank.saturating_add(MAX_SCANNED));
        let now = self.now();
        let mut arrivals = Vec::new();
        while rank < end && arrivals.len() < limit as usize {
            let arrival = queue.at_rank(rank);
            let known = inventory.entry_status(arrival, now);
            if status
                .zip(known)
                .is_none_or(|(wanted, known)| wanted == known)
            {
                arrivals.push(arrival);
            }
            rank += 1;
        }
        Ok((
            arrivals,
            (rank < count).then(|| EntryCursor::at(rank, queue)),
        ))
    }

    /// A page of the entries that took part in a sale's draw. Anyone may ask, so it comes from memory.
    pub async fn draw_results(
        &self,
        name: &InventoryName,
        after: Option<EntryCursor>,
        limit: u32,
    ) -> Result<DrawPage, Refusal> {
        self.read(name, |inventory| {
            Some(self.draw_page(inventory, after, limit))
        })
        .await?
    }

    fn draw_page(
        &self,
        inventory: &Inventory,
        after: Option<EntryCursor>,
        limit: u32,
    ) -> Result<DrawPage, Refusal> {
        let Some((sale, draw)) = inventory.sale().and_then(|sale| Some((sale, sale.draw?))) else {
            return Err(Code::NotFound.because("the sale has no draw"));
        };
        if sale.ending.archived_at.is_some() {
            return Err(
                Code::Closed.because("the sale is archived, so only a key can list its entries")
            );
        }
        let seed = draw
            .seed
            .ok_or_else(|| Code::NotOpen.because("the draw has not taken place yet"))?;
        let list = &inventory.queues.list;
        let count = list.queue.count_shuffled();
        let start = EntryCursor::start(after, &list.queue)?;
        let end = count.min(start.saturating_add(limit));
        let now = self.now();
        let describe = |rank| {
            let arrival = list.queue.at_rank(rank);
            let mut state = inventory.entry_state(arrival, &self.keyring, now)?;
            if list.has_ended_before_draw(arrival) {
                state.status = MemberStatus::Withdrawn;
            }
            let (group, demand) = list.demand(arrival);
            Some(DrawnEntry {
                state,
                demand: demand.clone(),
                group,
                has_other_orders: list.has_other_orders(arrival),
            })
        };
        Ok(DrawPage {
            commitment: draw.commitment,
            seed,
            count,
            entries: (start..end).filter_map(describe).collect(),
            next: (end < count).then(|| EntryCursor::at(end, &list.queue)),
        })
    }
}
