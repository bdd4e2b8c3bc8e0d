//! Defining and editing trains. An edit that would harm a sold ticket is refused.

use std::sync::Arc;

use foldhash::HashMap;
use rushgate_domain::json::{self, Object};
use rushgate_domain::keyring::InventoryId;
use rushgate_domain::train::{Schedule, Train, TrainDefinition};
use rushgate_domain::values::TrainCode;
use rushgate_domain::{Code, Refusal};
use rushgate_store::Search;
use rushgate_store::Session;
use rushgate_store::trains::Stamp;

use crate::Engine;
use crate::catalog::Catalog;

/// A refusal names this many runs, and counts the rest.
const RUNS_NAMED: usize = 20;

#[derive(Clone)]
pub enum Edit {
    /// Makes the train, or finds it just so.
    Define(Box<TrainDefinition>),
    /// A merge patch for a train that exists.
    Patch(Object),
    /// Makes or replaces the train. It keeps `paused`, `opens_at` and `gate` unless they are given, so
    /// that importing a feed again does not put a train on sale.
    Import(Object),
    Remove,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edited {
    Created,
    Changed,
    Unchanged,
    Removed,
}

impl Edit {
    /// The train as the edit leaves it, or as it was if the edit removes it.
    fn apply(
        self,
        code: &TrainCode,
        old: Option<&Arc<Train>>,
        catalog: &Catalog,
    ) -> Result<(Arc<Train>, Edited), Refusal> {
        let build = |definition| catalog.build(code, definition);
        let new = match (self, old) {
            (Self::Patch(_) | Self::Remove, None) => return Err(Train::not_found(code)),
            (Self::Remove, Some(old)) => return Ok((old.clone(), Edited::Removed)),
            (Self::Patch(patch), Some(old)) => build(json::patched(&old.definition, &patch)?)?,
            (Self::Define(definition), None) => build(*definition)?,
            (Self::Define(definition), Some(old)) => {
                let [was, is] =
                    [&**old, &build(*definition)?].map(|train| train.definition.spelt_out());
                let Some(field) = json::difference(&was, &is) else {
                    return Ok((old.clone(), Edited::Unchanged));
                };
                return Err(Code::Conflict.because(format!(
                    "the train exists with a different `{field}`; change it with PATCH"
                )));
            }
            (Self::Import(members), old) => {
                let mut object = old
                    .map(|old| json::to_object(&old.definition))
                    .unwrap_or_default();
                if let Some(source) = object
                    .get("source")
                    .filter(|it| Some(*it) != members.get("source"))
                {
                    return Err(Code::Conflict.because(format!(
                        "train {code} came from another source, {source}; keep the two apart with --prefix, \
                         or PATCH its `source` to null to replace it"
                    )));
                }
                object.retain(|name, _| ["paused", "opens_at", "gate"].contains(&name.as_str()));
                object.extend(members);
                json::from_object(object)
                    .and_then(build)
                    .map_err(|why| Refusal::invalid(format!("train {code}"), why))?
            }
        };
        let compared = |old: &Arc<Train>| {
            if old.definition == new.definition {
                Edited::Unchanged
            } else {
                Edited::Changed
            }
        };
        let edited = old.map_or(Edited::Created, compared);
        Ok((Arc::new(new), edited))
    }
}

/// Trains whose runs, times or seats change: each as it was, and as it will be unless it is removed.
type Moved = HashMap<TrainCode, (Arc<Train>, Option<Arc<Train>>)>;

impl Engine {
    pub async fn train(&self, code: &TrainCode) -> Result<Arc<Train>, Refusal> {
        if self.catalog.train(code).is_none() || !self.slots.is_following(self.clock.tick()) {
            self.refresh_catalog().await?;
        }
        self.catalog
            .train(code)
            .ok_or_else(|| Train::not_found(code))
    }

    pub fn trains(&self, prefix: &str, after: &str, limit: usize) -> Vec<Arc<Train>> {
        self.catalog.page(prefix, after, limit)
    }

    /// Makes all the edits or none. A dry run makes every check and stores nothing.
    pub async fn edit_trains(
        self: &Arc<Self>,
        edits: Vec<(TrainCode, Edit)>,
        dry_run: bool,
    ) -> Result<Vec<(Arc<Train>, Edited)>, Refusal> {
        self.check_database()?;
        let engine = self.clone();
        // In a task of its own, so that a client that hangs up cannot cut the transaction short.
        let transaction = tokio::spawn(async move {
            let mut session = engine.store.session();
            let outcome = engine.edit_in(&mut session, edits, dry_run).await;
            session.roll_back().await;
            outcome
        });
        transaction
            .await
            .unwrap_or_else(|_| Err(Code::OutcomeUnknown.because("the node is stopping")))
    }

    async fn edit_in(
        &self,
        session: &mut Session,
        edits: Vec<(TrainCode, Edit)>,
        dry_run: bool,
    ) -> Result<Vec<(Arc<Train>, Edited)>, Refusal> {
        // Checking a large train takes a while, and no seat is sold under the lock. So each edit is
        // applied before, and again only if its train turns out to have changed.
        let apply = |(code, edit): (TrainCode, Edit)| {
            let seen = self.catalog.train(&code);
            let applied = edit.clone().apply(&code, seen.as_ref(), &self.catalog);
            (code, edit, seen, applied)
        };
        let edits: Vec<_> = edits.into_iter().map(apply).collect();
        let before = session.lock_catalog().await?;
        self.catalog.sync(session).await?;
        let (mut outcomes, mut moved, mut changes) = (Vec::new(), Moved::default(), Vec::new());
        for (code, edit, seen, applied) in edits {
            let old = self.catalog.train(&code);
            let is_as_seen = old.as_ref().map(Arc::as_ptr) == seen.as_ref().map(Arc::as_ptr);
            let (train, edited) = if is_as_seen {
                applied
            } else {
                edit.apply(&code, old.as_ref(), &self.catalog)
            }?;
            let new = (edited != Edited::Removed).then(|| train.clone());
            if let Some(old) = old.filter(|old| {
                new.as_ref()
                    .is_none_or(|it| !it.definition.runs_like(&old.definition))
            }) {
                moved.insert(code.clone(), (old, new.clone()));
            }
            changes.extend((edited != Edited::Unchanged).then_some((code, new)));
            outcomes.push((train, edited));
        }
        self.check_tickets(session, &moved).await?;
        if !dry_run && !changes.is_empty() {
            let after = Stamp(rand::random());
            let lost = |_| {
                Code::OutcomeUnknown
                    .because("the database was lost during the commit; repeat the request")
            };
            session.store_trains(&changes, after).await.map_err(lost)?;
            self.catalog.install(before, after, changes).await;
        }
        Ok(outcomes)
    }

    /// Refuses if a ticket for a run that is not over would not be good on the new definition.
    async fn check_tickets(&self, session: &mut Session, moved: &Moved) -> Result<(), Refusal> {
        if moved.is_empty() {
            return Ok(());
        }
        let mut runs = session
            .runs_with_tickets(&moved.keys().collect::<Vec<_>>())
            .await?;
        runs.sort();
        let mut harmed = Vec::new();
        for (code, date, id) in runs {
            let (old, new) = &moved[&code];
            let Some(was) = old.on(date).filter(|it| it.ends_at() >= self.now()) else {
                continue;
            };
            let harm = match new.as_ref().and_then(|new| new.on(date)) {
                Some(schedule) if schedule.is_like(&was) => None,
                Some(schedule) => self.first_harm(session, id, &schedule).await?,
                None => Some("it would no longer run".into()),
            };
            harmed.extend(harm.map(|harm| format!("{code} on {date} ({harm})")));
        }
        let more = harmed.split_off(harmed.len().min(RUNS_NAMED)).len();
        let more = if more > 0 {
            format!("; and {more} more runs")
        } else {
            String::new()
        };
        match harmed.is_empty() {
            true => Ok(()),
            false => Err(Code::Conflict.because(format!(
                "the change would harm tickets of {}{more}",
                harmed.join("; ")
            ))),
        }
    }

    async fn first_harm(
        &self,
        session: &mut Session,
        id: InventoryId,
        schedule: &Schedule,
    ) -> Result<Option<String>, Refusal> {
        let mut search = Search {
            inventory: Some(id),
            limit: 2000,
            ..Search::default()
        };
        loop {
            let page = session.search(&search, &self.keyring).await?;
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
