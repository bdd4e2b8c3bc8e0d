//! Whether a waiting list and its draw served their entries in turn.
//!
//! An entry may rightly be passed over for what it asks for, for the requirements that it meets, or for its
//! buyer's limits. So an order is out of turn only if an earlier entry was waiting that was alike in the
//! first two, and whose buyer had had no order.

use std::collections::{BTreeSet, HashMap, HashSet};

use rushgate_domain::change::{Effect, OrderDelta};
use rushgate_domain::keyring::{Fingerprint, Serial};
use rushgate_domain::queue::{Arrival, Draw, Entry, EntryId, MemberStatus, QueueEffect, QueueId};
use rushgate_domain::sale::Sale;
use rushgate_domain::values::PassengerId;
use sha2::{Digest, Sha256};

use super::{Goods, OrderFacts};

struct Row {
    id: EntryId,
    buyer: Fingerprint,
    status: MemberStatus,
    /// Its number among the different goods that entries ask for.
    goods: usize,
    /// Whether a passenger of it may have had a ticket from another buyer.
    may_conflict: bool,
}

/// Sorts as entries are served: by lot, and then those who came after the draw.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_late: bool,
    lot: u64,
    number: usize,
}

struct Entered {
    turn: Turn,
    group: u32,
    status: MemberStatus,
}

pub(super) struct ListReplay<'a> {
    orders: &'a [OrderFacts],
    order_of_entry: HashMap<EntryId, &'a OrderFacts>,
    passengers: &'a HashSet<PassengerId>,
    has_erased_passengers: bool,
    rows: Vec<Row>,
    next_number: u32,
    goods: HashMap<Goods, usize>,

    entered: Vec<Entered>,
    waiting_by_group: HashMap<u32, BTreeSet<Turn>>,
    groups_by_goods: HashMap<usize, HashSet<u32>>,
    buyers_with_orders: HashSet<Fingerprint>,
    /// Whether the inventory is a sale that takes anyone at any time.
    is_open_to_all: bool,
    draw: Option<Draw>,
    count_drawn: usize,
}

impl<'a> ListReplay<'a> {
    pub fn new(orders: &'a [OrderFacts], passengers: &'a HashSet<PassengerId>) -> Self {
        Self {
            orders,
            order_of_entry: orders
                .iter()
                .filter_map(|order| Some((order.entry?, order)))
                .collect(),
            passengers,
            has_erased_passengers: passengers.iter().any(|id| id.starts_with("erased-")),
            rows: Vec::new(),
            next_number: 0,
            goods: HashMap::new(),
            entered: Vec::new(),
            waiting_by_group: HashMap::new(),
            groups_by_goods: HashMap::new(),
            buyers_with_orders: HashSet::new(),
            is_open_to_all: false,
            draw: None,
            count_drawn: 0,
        }
    }

    pub fn next_number(&self) -> u32 {
        self.next_number
    }

    pub fn count_rows(&self) -> u64 {
        self.rows.len() as u64
    }

    pub fn add_row(&mut self, entry: &Entry, problems: &mut Vec<String>) {
        let goods = Goods::of_entry(entry);
        let order = self.order_of_entry.get(&entry.id);
        let is_its_order = |order: &&OrderFacts| {
            Some(order.id) == entry.order && order.buyer == entry.buyer_hash && order.goods == goods
        };
        if entry.status == MemberStatus::Served && !order.is_some_and(is_its_order) {
            problems.push(format!(
                "entry {} was served, and has not got the order that it asked for",
                entry.id
            ));
        }
        let shares_passenger = entry
            .passengers
            .iter()
            .any(|id| self.passengers.contains(id));
        let count_goods = self.goods.len();
        self.rows.push(Row {
            id: entry.id,
            buyer: entry.buyer_hash,
            status: entry.status,
            goods: *self.goods.entry(goods).or_insert(count_goods),
            may_conflict: entry.demand.has_key
                && entry.demand.trip.is_some()
                && (shares_passenger || self.has_erased_passengers || entry.passengers.is_empty()),
        });
        self.next_number = entry.arrival.0 + 1;
    }

    /// Gives nothing if the effect names something that has no row.
    pub fn apply(&mut self, effect: &Effect, problems: &mut Vec<String>) -> Option<()> {
        match effect {
            Effect::Defined(json) => {
                let sale: Sale = serde_json::from_str(json).ok()?;
                self.is_open_to_all = sale.requires.is_none() && sale.phases.is_empty();
            }
            Effect::Draw(draw) => self.set_draw(draw.as_deref().copied(), problems),
            Effect::Order(delta) | Effect::Basket(delta, _) if delta.revision == 0 => {
                self.order(delta, problems)?
            }
            Effect::Queue(QueueEffect::Entered { lot, demand, .. }) => self.enter(*lot, *demand),
            Effect::Queue(QueueEffect::Served(arrival, serial)) => {
                self.serve(*arrival, *serial, problems)?
            }
            Effect::Queue(QueueEffect::Withdrawn(QueueId::List, arrival)) => {
                self.end(*arrival, MemberStatus::Withdrawn, problems)?
            }
            Effect::Queue(QueueEffect::ListClosed) => self.waiting_by_group.clear(),
            Effect::Queue(QueueEffect::GroupClosed(group)) => {
                _ = self.waiting_by_group.remove(group)
            }
            // The sale is being deleted, and its rows are going.
            Effect::Queue(QueueEffect::RowsRemoved(_)) => self.entered.clear(),
            _ => {}
        }
        Some(())
    }

    pub fn finish(self, problems: &mut Vec<String>) {
        for (row, entered) in self.rows.iter().zip(&self.entered) {
            if row.status != entered.status {
                problems.push(format!(
                    "entry {} is {}, and by the changes it is {}",
                    row.id,
                    row.status.name(),
                    entered.status.name()
                ));
            }
        }
    }

    fn enter(&mut self, lot: Option<u64>, group: u32) {
        let number = self.entered.len();
        let turn = Turn {
            is_late: lot.is_none(),
            lot: lot.unwrap_or(0),
            number,
        };
        self.entered.push(Entered {
            turn,
            group,
            status: MemberStatus::Waiting,
        });
        // A sale that is being deleted has lost its last rows.
        if let Some(row) = self.rows.get(number) {
            self.waiting_by_group.entry(group).or_default().insert(turn);
            self.groups_by_goods
                .entry(row.goods)
                .or_default()
                .insert(group);
        }
    }

    fn end(
        &mut self,
        arrival: Arrival,
        status: MemberStatus,
        problems: &mut Vec<String>,
    ) -> Option<()> {
        let entered = self.entered.get_mut(arrival.0 as usize)?;
        if std::mem::replace(&mut entered.status, status) != MemberStatus::Waiting {
            problems.push(format!(
                "entry {} ended twice",
                self.rows.get(entered.turn.number)?.id
            ));
        }
        self.waiting_by_group
            .entry(entered.group)
            .or_default()
            .remove(&entered.turn);
        Some(())
    }

    fn serve(
        &mut self,
        arrival: Arrival,
        serial: Serial,
        problems: &mut Vec<String>,
    ) -> Option<()> {
        let id = self.rows.get(arrival.0 as usize)?.id;
        if self.orders.get(serial.0 as usize - 1)?.entry != Some(id) {
            problems.push(format!(
                "entry {id} was served with an order that is not its own"
            ));
        }
        self.end(arrival, MemberStatus::Served, problems)?;
        let Entered { turn, group, .. } = self.entered[arrival.0 as usize];
        if let Some(earlier) = self
            .first_unexcused(group)
            .filter(|earlier| *earlier < turn)
        {
            problems.push(format!(
                "entry {id} was served out of turn, before entry {}",
                self.rows[earlier.number].id
            ));
        }
        Some(())
    }

    fn order(&mut self, delta: &OrderDelta, problems: &mut Vec<String>) -> Option<()> {
        let order = self.orders.get(delta.serial.0 as usize - 1)?;
        self.buyers_with_orders.insert(order.buyer);
        if self.draw.is_some_and(|draw| !draw.is_drawn) {
            problems.push(format!("order {} was made before the draw", order.id));
        }
        if order.entry.is_some() || !self.is_open_to_all {
            return Some(());
        }
        let groups = self
            .goods
            .get(&order.goods)
            .and_then(|goods| self.groups_by_goods.get(goods));
        let groups = Vec::from_iter(groups.into_iter().flatten().copied());
        if let Some(waiting) = groups
            .into_iter()
            .find_map(|group| self.first_unexcused(group))
        {
            problems.push(format!(
                "order {} took units out of turn, while entry {} waited for them",
                order.id, self.rows[waiting.number].id
            ));
        }
        Some(())
    }

    /// The first entry of a group that is waiting and that nothing of its buyer's own can have held back.
    fn first_unexcused(&mut self, group: u32) -> Option<Turn> {
        let waiting = self.waiting_by_group.get_mut(&group)?;
        loop {
            let first = *waiting.first()?;
            let row = &self.rows[first.number];
            if !row.may_conflict && !self.buyers_with_orders.contains(&row.buyer) {
                return Some(first);
            }
            waiting.pop_first();
        }
    }

    fn set_draw(&mut self, draw: Option<Draw>, problems: &mut Vec<String>) {
        let before = std::mem::replace(&mut self.draw, draw);
        let Some(draw) = draw.filter(|draw| draw.is_drawn) else {
            return;
        };
        if before.is_none_or(|before| {
            before.commitment != draw.commitment
                || before.is_drawn != draw.seed.is_some()
                || before.seed.is_some()
        }) {
            problems.push("the draw took place twice, or changed its commitment".into());
        }
        let Some(seed) = draw.seed else {
            self.count_drawn = self.entered.len();
            return;
        };
        if draw.commitment[..] != Sha256::digest(seed)[..] {
            problems.push("the draw took place with another seed than it was committed to".into());
        }
        for (row, entered) in self.rows.iter().zip(&self.entered).take(self.count_drawn) {
            let hash = Sha256::new()
                .chain_update(seed)
                .chain_update(row.id.to_string())
                .finalize();
            if entered.turn.is_late || entered.turn.lot.to_be_bytes() != hash[..8] {
                problems.push(format!(
                    "entry {} was not drawn in the order that the seed gives",
                    row.id
                ));
            }
        }
    }
}
