//! Deciding what happens to an inventory's queues within a batch.

mod entries;
mod overlay;
mod removal;
mod rooms;
mod serve;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use overlay::Overlay;
use rooms::RoomDraft;

use super::Draft;
use super::draft::DraftKind;
use crate::change::Effect;
use crate::command::Answer;
use crate::queue::{
    Agenda, Arrival, Demand, Joins, LoadedEntries, QueueEffect, QueueRows, Queues, Rank,
};
use crate::values::PhaseName;
use crate::{Moment, Refusal};

static NO_QUEUES: LazyLock<Queues> = LazyLock::new(Queues::default);

/// An inventory's queues with a batch's effects laid over them.
pub(super) struct QueueDraft<'a> {
    base: &'a Queues,
    pub joins: Joins,
    pub rows: QueueRows,

    list: Overlay<'a>,
    /// The groups that this batch has added, by their demand as JSON.
    new_group_numbers: HashMap<String, u32>,
    new_demands: Vec<Arc<Demand>>,
    /// The entries that this batch has added and that may be served, by group.
    new_waiting: BTreeMap<u32, BTreeSet<Rank>>,
    with_unknown_keys: BTreeSet<Arrival>,
    pub entries: LoadedEntries,
    /// The entries that must be read before this batch can be decided.
    pub missing: BTreeSet<Arrival>,
    /// Whether something has happened that may let an entry be filled.
    pub may_serve: bool,
    /// Whether entries may be owed units that this batch will not give them.
    pub has_backlog: bool,
    count_served: usize,

    rooms: BTreeMap<usize, RoomDraft<'a>>,
    new_rooms: Vec<Option<PhaseName>>,
    must_write_agenda: bool,
}

impl<'a> QueueDraft<'a> {
    pub fn new(base: &'a Queues) -> Self {
        Self {
            base,
            joins: base.joins,
            rows: QueueRows::default(),
            list: Overlay::new(&base.list.queue),
            new_group_numbers: HashMap::default(),
            new_demands: Vec::new(),
            new_waiting: BTreeMap::new(),
            with_unknown_keys: BTreeSet::new(),
            entries: LoadedEntries::default(),
            missing: BTreeSet::new(),
            may_serve: false,
            has_backlog: false,
            count_served: 0,
            rooms: BTreeMap::new(),
            new_rooms: Vec::new(),
            must_write_agenda: false,
        }
    }

    /// Takes note of each effect of the batch.
    pub fn note(&mut self, effect: &Effect) {
        match effect {
            Effect::Order(delta) | Effect::Basket(delta, _) => {
                self.may_serve |= delta.held + delta.sold < 0 || delta.lapses < 0;
            }
            Effect::Defined(_)
            | Effect::Codes(..)
            | Effect::Blocked(..)
            | Effect::RunCancelled
            | Effect::SaleCancelled(..) => self.may_serve = true,
            Effect::Archived(_) | Effect::Deleted => {
                *self = Self {
                    joins: self.joins,
                    rows: std::mem::take(&mut self.rows),
                    entries: std::mem::take(&mut self.entries),
                    missing: std::mem::take(&mut self.missing),
                    must_write_agenda: true,
                    ..Self::new(&NO_QUEUES)
                };
            }
            Effect::Erased(_)
            | Effect::Referenced(_)
            | Effect::Draw(_)
            | Effect::Queue(_)
            | Effect::Scheduled(..) => {}
        }
    }
}

impl Draft<'_> {
    fn add_queue_effect(&mut self, effect: QueueEffect) {
        self.add_effect(Effect::Queue(effect));
    }

    /// Does what has fallen due since the last batch, before any command can get ahead of it.
    pub fn begin_queues(&mut self) {
        let agenda = self.queues.base.agenda;
        let has_new_train = agenda.train.is_some() && agenda.train != self.train_digest();
        if agenda.is_list_due(self.context.now) || has_new_train {
            self.draw_if_due();
            self.queues.may_serve = true;
        }
    }

    /// The command by which a node acts on the agenda.
    pub fn advance_queues(&mut self) -> Result<Answer, Refusal> {
        self.touch_all_rooms();
        // An edit of the train sets a run's wake-up without a change, so memory may not show that it is due.
        self.queues.must_write_agenda |= self.base.run().is_some();
        Ok(Answer::Done)
    }

    pub fn finish_queues(&mut self) {
        self.serve_entries();
        self.reveal_seed_once_served();
        let agenda = Agenda {
            list: self.list_due(),
            rooms: self.move_rooms(),
            train: self
                .train_digest()
                .filter(|_| self.queues.list.count_waiting() > 0),
        };
        if agenda != self.queues.base.agenda || self.queues.must_write_agenda {
            self.add_queue_effect(QueueEffect::Planned(agenda));
            self.queues.rows.agenda = Some(agenda);
        }
    }

    fn list_due(&mut self) -> Option<Moment> {
        let now = self.context.now;
        let draw = self.pending_draw().map(|(at, _)| at);
        if self.queues.list.count_waiting() == 0 {
            return draw;
        }
        if self.queues.has_backlog {
            // This lies in the past on every node's clock.
            return Some(Moment::default());
        }
        let terms = self.terms();
        let opens_at = match self.sale() {
            Some(sale) => sale.rules.next_opening(now),
            None => terms
                .and_then(|terms| terms.opens_at)
                .filter(|opens_at| now < *opens_at),
        };
        let departs_at = self
            .run()
            .ok()
            .and_then(|(schedule, _)| schedule.next_departure(now));
        let closes_at = terms.and_then(|terms| terms.closes_at);
        [draw, opens_at, departs_at, closes_at, Some(Moment::NEVER)]
            .into_iter()
            .flatten()
            .min()
    }

    /// It is 0 for a run that has left the timetable. An inventory without entries has no need of it.
    fn train_digest(&self) -> Option<u64> {
        let DraftKind::Run { run, .. } = &self.kind else {
            return None;
        };
        let digest = || {
            run.schedule
                .as_ref()
                .map_or(0, |schedule| schedule.train.digest())
        };
        (self.queues.joins.entries > 0).then(digest)
    }
}
