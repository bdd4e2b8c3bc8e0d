//! Taking an erased buyer out of the queues, and a deleted sale's rows out of the store.

use crate::decide::Draft;
use crate::keyring::Fingerprint;
use crate::queue::{Arrival, Demand, JoinRow, Joins, QueueEffect, QueueId, RowKind};

/// The most rows that one step of a deletion removes.
const MAX_ROWS_REMOVED: u32 = 2500;

impl Draft<'_> {
    /// Every entry and place that memory has for a buyer.
    pub fn memberships(&mut self, buyer: Fingerprint) -> Vec<(QueueId, Arrival)> {
        let entries = self.queues.list.history(buyer);
        let mut found: Vec<_> = entries.map(|arrival| (QueueId::List, arrival)).collect();
        for position in self.rooms_that_know(buyer) {
            let places = self.room(position).queue.history(buyer);
            found.extend(places.map(|arrival| (QueueId::Room(position), arrival)));
        }
        found
    }

    pub fn forget(&mut self, memberships: Vec<(QueueId, Arrival)>) {
        self.close_list_if_over();
        // Rows are rewritten only with a change, and the rooms that they were of may be gone.
        self.queues.must_write_agenda = true;
        for (queue, arrival) in memberships {
            self.add_queue_effect(QueueEffect::Forgotten(queue, arrival));
        }
    }

    pub fn demands_without_codes(&mut self, rows: &[JoinRow]) -> Vec<(Arrival, Demand)> {
        let arrivals = rows
            .iter()
            .filter(|row| row.kind == RowKind::Entry)
            .map(|row| Arrival(row.number));
        arrivals
            .filter_map(|arrival| {
                Some((arrival, self.entry(arrival)?.demand.with_code_erased(None)?))
            })
            .collect()
    }

    /// Removes the last few rows of entries or places.
    pub fn remove_queue_rows(&mut self) {
        let Joins { entries, places } = self.queues.joins;
        let left = if entries > 0 {
            Joins {
                entries: entries.saturating_sub(MAX_ROWS_REMOVED),
                places,
            }
        } else {
            Joins {
                entries,
                places: places.saturating_sub(MAX_ROWS_REMOVED),
            }
        };
        self.queues.joins = left;
        self.queues.rows.keep = Some(left);
        self.add_queue_effect(QueueEffect::RowsRemoved(left));
    }
}
