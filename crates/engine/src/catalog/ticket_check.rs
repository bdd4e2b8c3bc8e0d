//! Checking that every ticket would still be good after an edit, unless its run is over for good.

use foldhash::HashMap;
use jiff::tz::TimeZone;
use rushgate_domain::change::Version;
use rushgate_domain::keyring::{InventoryId, Keyring};
use rushgate_domain::train::Schedule;
use rushgate_domain::{Code, Moment, Refusal};
use rushgate_store::trains::StoredRun;
use rushgate_store::{Result, Search, Session};

use super::edit::{EditPlan, ServiceChange};

/// A refusal names this many runs, and counts the rest.
const MAX_RUNS_NAMED: usize = 20;
const ORDERS_PER_PAGE: u32 = 2000;

/// Remembers what it has checked, so that each further check reads only the orders that have changed.
pub(crate) struct TicketCheck<'a> {
    keyring: &'a Keyring,
    now: Moment,
    /// For each run, the version that was checked, and the schedule that it was checked against.
    checked: HashMap<InventoryId, (Version, Schedule)>,
}

impl<'a> TicketCheck<'a> {
    pub fn new(keyring: &'a Keyring, now: Moment) -> Self {
        Self {
            keyring,
            now,
            checked: HashMap::default(),
        }
    }

    pub async fn check(&mut self, session: &mut Session, plan: &EditPlan) -> Result<(), Refusal> {
        if plan.service_changes.is_empty() {
            return Ok(());
        }
        let codes: Vec<_> = plan.service_changes.keys().collect();
        let mut runs = session.runs_with_tickets(&codes).await?;
        runs.sort_by(|one, other| (&one.train, one.date).cmp(&(&other.train, other.date)));
        let mut harmed = Vec::new();
        for run in runs {
            if let Some(harm) = self
                .harm_to_run(session, &run, &plan.service_changes[&run.train])
                .await?
            {
                harmed.push(format!("{} on {} ({harm})", run.train, run.date));
            }
        }
        if harmed.is_empty() {
            return Ok(());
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

    async fn harm_to_run(
        &mut self,
        session: &mut Session,
        run: &StoredRun,
        change: &ServiceChange,
    ) -> Result<Option<String>> {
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
            return Ok(None);
        }
        let Some(after) = after else {
            return Ok(Some("it would no longer run".into()));
        };
        if before.is_some_and(|before| after.keeps_all_tickets_of(&before)) {
            return Ok(None);
        }
        let last_check = self.checked.insert(run.id, (run.version, after.clone()));
        match last_check.filter(|(_, schedule)| after.keeps_all_tickets_of(schedule)) {
            Some((version, _)) if version == run.version => Ok(None),
            Some((version, _)) => self.harm_since(session, run, version, &after).await,
            None => self.harm_to_any_order(session, run.id, &after).await,
        }
    }

    async fn harm_since(
        &self,
        session: &mut Session,
        run: &StoredRun,
        checked: Version,
        schedule: &Schedule,
    ) -> Result<Option<String>> {
        let changes = session
            .changes(&[(run.id, checked.number + 1..=run.version.number)])
            .await?;
        if changes
            .first()
            .is_none_or(|(_, first)| first.parent != checked.batch)
        {
            // The database was restored, so what was checked is another history.
            return self.harm_to_any_order(session, run.id, schedule).await;
        }
        let serials = changes
            .iter()
            .flat_map(|(_, change)| change.order_deltas())
            .map(|delta| delta.serial)
            .collect();
        let orders = session.orders(&[(run.id, serials)]).await?;
        Ok(orders.iter().find_map(|order| schedule.harm_to(order)))
    }

    async fn harm_to_any_order(
        &self,
        session: &mut Session,
        id: InventoryId,
        schedule: &Schedule,
    ) -> Result<Option<String>> {
        let mut search = Search {
            inventory: Some(id),
            limit: ORDERS_PER_PAGE,
            ..Search::default()
        };
        loop {
            let page = session.search(&search, self.keyring).await?;
            let Some(last) = page.last() else {
                return Ok(None);
            };
            search.after = Some(last.id);
            if let Some(harm) = page.iter().find_map(|order| schedule.harm_to(order)) {
                return Ok(Some(harm));
            }
        }
    }
}
