//! The audit of one inventory's entries and places. Their rows are held against the orders, and the inventory's
//! changes are read again to see that nobody was served out of turn.

mod list;
mod room;

use std::collections::HashSet;

use list::ListReplay;
use room::RoomReplay;
use rushgate_domain::change::{Change, Effect};
use rushgate_domain::keyring::{Fingerprint, OrderId};
use rushgate_domain::order::Order;
use rushgate_domain::queue::{Entry, EntryId, MemberStatus, QueueEffect, QueueId};
use rushgate_domain::values::{Class, ItemName, PassengerId, Quantity, Station};
use rushgate_store::Result;
use rushgate_store::audit::{Snapshot, StoredTotals};

use crate::Report;

/// What an order got, or an entry asks for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Goods {
    /// Sorted.
    Lines(Vec<(ItemName, Quantity)>),
    Seats {
        from: Station,
        to: Station,
        class: Class,
        party: usize,
    },
}

impl Goods {
    fn lines(lines: impl Iterator<Item = (ItemName, Quantity)>) -> Self {
        let mut lines = Vec::from_iter(lines);
        lines.sort_unstable();
        Self::Lines(lines)
    }

    fn of_order(order: &Order) -> Self {
        match &order.trip {
            Some(trip) => Self::Seats {
                from: trip.from.clone(),
                to: trip.to.clone(),
                class: trip.class.clone(),
                party: order.current.tickets.len(),
            },
            None => Self::lines(
                order
                    .lines
                    .iter()
                    .map(|line| (line.item.clone(), line.quantity)),
            ),
        }
    }

    fn of_entry(entry: &Entry) -> Self {
        match &entry.demand.trip {
            Some(trip) => Self::Seats {
                from: trip.from.clone(),
                to: trip.to.clone(),
                class: trip.class.clone(),
                party: trip.seats.len(),
            },
            None => Self::lines(
                entry
                    .demand
                    .lines
                    .iter()
                    .map(|line| (line.item.clone(), line.quantity)),
            ),
        }
    }
}

struct OrderFacts {
    id: OrderId,
    buyer: Fingerprint,
    entry: Option<EntryId>,
    goods: Goods,
}

pub(crate) struct QueueAudit<'a> {
    totals: &'a StoredTotals,
    /// By serial, from 1. They are kept only if the inventory has had an entry or a place.
    orders: Vec<OrderFacts>,
    count_from_entries: usize,
    passengers: HashSet<PassengerId>,
    problems: Vec<String>,
}

impl<'a> QueueAudit<'a> {
    pub fn new(totals: &'a StoredTotals) -> Self {
        Self {
            totals,
            orders: Vec::new(),
            count_from_entries: 0,
            passengers: HashSet::new(),
            problems: Vec::new(),
        }
    }

    pub fn add(&mut self, order: &Order) {
        self.count_from_entries += usize::from(order.entry.is_some());
        if self.totals.joins > 0 {
            self.orders.push(OrderFacts {
                id: order.id,
                buyer: order.buyer_hash,
                entry: order.entry,
                goods: Goods::of_order(order),
            });
            self.passengers.extend(
                order
                    .current
                    .tickets
                    .iter()
                    .map(|ticket| ticket.passenger.clone()),
            );
        }
    }

    pub async fn finish(mut self, snapshot: &mut Snapshot, report: &mut Report) -> Result<()> {
        let id = self.totals.id;
        let mut count_served = 0;
        if self.totals.joins > 0 {
            let mut list = ListReplay::new(&self.orders, &self.passengers);
            loop {
                let page = snapshot.entries(id, list.next_number()).await?;
                if page.is_empty() {
                    break;
                }
                for entry in page {
                    count_served += usize::from(entry.status == MemberStatus::Served);
                    list.add_row(&entry, &mut self.problems);
                }
            }
            let entries = list.count_rows();
            let places = snapshot.count_places(id).await?;
            report.entries += entries;
            report.places += places;
            if entries + places == self.totals.joins {
                replay(snapshot, self.totals, list, &mut self.problems).await?;
            } else {
                let joins = self.totals.joins;
                self.problems.push(format!(
                    "it counts {joins} entries and places, and has rows for {}",
                    entries + places
                ));
            }
        }
        if count_served != self.count_from_entries {
            let orders = self.count_from_entries;
            self.problems.push(format!(
                "{orders} orders were made for entries, and {count_served} entries were served"
            ));
        }
        for problem in self.problems {
            report.breach(format!("{}: {problem}", self.totals.name));
        }
        Ok(())
    }
}

/// An archived sale's changes begin with its archiving, so its turns are not checked any more.
async fn replay(
    snapshot: &mut Snapshot,
    totals: &StoredTotals,
    mut list: ListReplay<'_>,
    problems: &mut Vec<String>,
) -> Result<()> {
    let mut rooms = Vec::new();
    let mut version = totals.before_replay;
    loop {
        let changes = snapshot.changes(totals.id, version).await?;
        let Some(last) = changes.last() else {
            list.finish(problems);
            return Ok(());
        };
        version = last.version.number;
        for change in &changes {
            for effect in &change.effects[change.checkpoint().unwrap_or(0)..] {
                if list
                    .apply(effect, problems)
                    .and_then(|()| apply_to_rooms(&mut rooms, effect, change, problems))
                    .is_none()
                {
                    problems.push(format!(
                        "change {} names an entry, a place or an order that does not exist",
                        change.version.number
                    ));
                    return Ok(());
                }
            }
        }
    }
}

fn apply_to_rooms(
    rooms: &mut Vec<RoomReplay>,
    effect: &Effect,
    change: &Change,
    problems: &mut Vec<String>,
) -> Option<()> {
    match effect {
        Effect::Queue(QueueEffect::RoomAdded(_)) => rooms.push(RoomReplay::default()),
        Effect::Queue(QueueEffect::Joined { room, buyer, lot }) => {
            rooms.get_mut(*room)?.join(*buyer, *lot, problems)
        }
        Effect::Queue(QueueEffect::Shuffled(QueueId::Room(room))) => {
            rooms.get_mut(*room)?.shuffle()
        }
        Effect::Queue(QueueEffect::Withdrawn(QueueId::Room(room), arrival)) => {
            rooms.get_mut(*room)?.leave(*arrival)?
        }
        Effect::Queue(QueueEffect::Moved(room, movement)) => {
            rooms.get_mut(*room)?.apply(movement, change.at, problems)
        }
        _ => {}
    }
    Some(())
}
