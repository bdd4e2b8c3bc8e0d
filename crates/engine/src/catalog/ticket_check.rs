//! Checking that every ticket would still be good after an edit, unless its run is over for good.

use foldhash::HashMap;
use jiff::tz::TimeZone;
use rushgate_domain::change::{Effect, Version};
use rushgate_domain::keyring::{InventoryId, Keyring, Serial};
use rushgate_domain::train::{Fitting, Schedule};
use rushgate_domain::{Code, Moment, Refusal};
use rushgate_store::trains::StoredRun;
use rushgate_store::{Result, Search, Session};

use super::edit::{EditOptions, EditPlan, ServiceChange};

/// A refusal names this many runs, and counts the rest.
const MAX_RUNS_NAMED: usize = 20;
const ORDERS_PER_PAGE: u32 = 2000;

/// The runs whose tickets an edit affects, as it is allowed to.
#[derive(Default)]
pub struct AffectedRuns {
    /// Those with other stations or times, whose orders must be held against them.
    pub rescheduled: Vec<InventoryId>,
    /// How many of those have tickets that get new times.
    pub retimed: usize,
    pub discontinued: Vec<StoredRun>,
}

enum Verdict {
    Unaffected,
    Rescheduled { retimes: bool },
    Discontinued,
    Harmed(String),
}

/// Remembers what it has checked, so that each further check reads only the orders that have changed.
pub(crate) struct TicketCheck<'a> {
    keyring: &'a Keyring,
    now: Moment,
    options: EditOptions,
    /// For each run, the version that was checked, and how its orders fit the new schedule.
    checked: HashMap<InventoryId, (Version, Fitting)>,
}

impl<'a> TicketCheck<'a> {
    pub fn new(keyring: &'a Keyring, now: Moment, options: EditOptions) -> Self {
        Self {
            keyring,
            now,
            options,
            checked: HashMap::default(),
        }
    }

    pub async fn check(
        &mut self,
        session: &mut Session,
        plan: &EditPlan,
    ) -> Result<AffectedRuns, Refusal> {
        let mut affected = AffectedRuns::default();
        if plan.service_changes.is_empty() {
            return Ok(affected);
        }
        let codes: Vec<_> = plan.service_changes.keys().collect();
        let mut runs = session.runs_with_taken_seats(&codes).await?;
        runs.sort_by(|one, other| (&one.train, one.date).cmp(&(&other.train, other.date)));
        let mut harmed = Vec::new();
        for run in runs {
            match self
                .judge(session, &run, &plan.service_changes[&run.train])
                .await?
            {
                Verdict::Unaffected => {}
                Verdict::Rescheduled { retimes } => {
                    affected.rescheduled.push(run.id);
                    affected.retimed += usize::from(retimes);
                }
                Verdict::Discontinued => affected.discontinued.push(run),
                Verdict::Harmed(harm) => {
                    harmed.push(format!("{} on {} ({harm})", run.train, run.date))
                }
            }
        }
        if harmed.is_empty() {
            return Ok(affected);
        }
        if harmed.len() > MAX_RUNS_NAMED {
            let more = harmed.split_off(MAX_RUNS_NAMED).len();
            harmed.push(format!("and {more} more runs"));
        }
        Err(Code::Conflict.because(format!(
            "the change would harm tickets of {}",
            harmed.join("; ")
        )))
    }

    async fn judge(
        &mut self,
        session: &mut Session,
        run: &StoredRun,
        change: &ServiceChange,
    ) -> Result<Verdict> {
        let [before, after] = [&change.before, &change.after]
            .map(|train| train.as_ref().and_then(|train| train.on(run.date)));
        let is_not_over = |schedule: &Schedule| schedule.ends_at() >= self.now;
        // Without a definition, only the date can tell.
        let yesterday = TimeZone::UTC
            .to_datetime(self.now.plus_seconds(-86_400).timestamp())
            .date();
        let was_not_over = before.as_ref().is_some_and(is_not_over)
            || change.was_unreadable && after.is_none() && run.date >= yesterday;
        if !was_not_over && !after.as_ref().is_some_and(is_not_over) {
            return Ok(Verdict::Unaffected);
        }
        let Some(after) = after else {
            if !run.has_tickets() {
                return Ok(Verdict::Unaffected);
            }
            if self.options.discontinue {
                return Ok(Verdict::Discontinued);
            }
            return Ok(Verdict::Harmed("it would no longer run".into()));
        };
        if before
            .as_ref()
            .is_some_and(|before| after.keeps_all_tickets_of(before))
        {
            return Ok(Verdict::Unaffected);
        }
        // The orders may yet have to get the times of an earlier edit.
        let has_same_times = before.is_some_and(|before| before.digest() == after.digest());
        let empty = Fitting::new(after, self.options.retime || has_same_times);
        let mut version = run.version;
        let fitting = loop {
            let harm = match self.fit(session, run.id, version, empty.clone()).await? {
                Ok(fitting) => break fitting,
                Err(harm) => harm,
            };
            // An earlier retiming may have moved the orders while they were being read.
            let latest = session
                .heads(&[run.id])
                .await?
                .remove(&run.id)
                .unwrap_or_default()
                .version;
            if changed_orders(session, run.id, version, latest)
                .await?
                .is_some()
            {
                return Ok(Verdict::Harmed(harm));
            }
            version = latest;
        };
        let verdict = if has_same_times {
            Verdict::Unaffected
        } else {
            Verdict::Rescheduled {
                retimes: fitting.retimes,
            }
        };
        self.checked.insert(run.id, (version, fitting));
        Ok(verdict)
    }

    /// Fits all of a run's orders to a schedule, or gives the first harm that it would do.
    async fn fit(
        &mut self,
        session: &mut Session,
        run: InventoryId,
        version: Version,
        empty: Fitting,
    ) -> Result<Result<Fitting, String>> {
        if let Some((checked, mut fitting)) = self.checked.remove(&run)
            && empty.may_retime == fitting.may_retime
            && empty.schedule.keeps_all_tickets_of(&fitting.schedule)
            && let Some(serials) = changed_orders(session, run, checked, version).await?
        {
            let orders = if serials.is_empty() {
                Vec::new()
            } else {
                session.orders(&[(run, serials)]).await?
            };
            return Ok(orders
                .iter()
                .try_for_each(|order| fitting.add(order))
                .map(|()| fitting));
        }
        let mut fitting = empty;
        let mut search = Search {
            inventory: Some(run),
            limit: ORDERS_PER_PAGE,
            ..Search::default()
        };
        loop {
            let page = session.search(&search, self.keyring).await?;
            let Some(last) = page.last() else {
                return Ok(Ok(fitting));
            };
            search.after = Some(last.id);
            if let Err(harm) = page.iter().try_for_each(|order| fitting.add(order)) {
                return Ok(Err(harm));
            }
        }
    }
}

/// The orders that changed from one version of a run to another. Gives nothing if all may have: after a restore of the
/// database, or a retiming.
async fn changed_orders(
    session: &mut Session,
    run: InventoryId,
    from: Version,
    to: Version,
) -> Result<Option<Vec<Serial>>> {
    if from == to {
        return Ok(Some(Vec::new()));
    }
    let changes = session
        .changes(&[(run, from.number + 1..=to.number)])
        .await?;
    let follows = changes
        .first()
        .is_some_and(|(_, first)| first.parent == from.batch);
    let mut effects = changes.iter().flat_map(|(_, change)| &change.effects);
    if !follows
        || effects.any(|effect| matches!(effect, Effect::Scheduled(_, spans) if !spans.is_empty()))
    {
        return Ok(None);
    }
    let deltas = changes.iter().flat_map(|(_, change)| change.order_deltas());
    Ok(Some(deltas.map(|delta| delta.serial).collect()))
}
