//! Everything in a run that is outside the nodes.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rushgate_domain::Moment;
use tokio::time::Instant;

use crate::database::{Server, Tables};
use crate::history::History;
use crate::scenario::START_MILLIS;
use crate::{audit, itineraries};

pub type SharedWorld = Arc<Mutex<World>>;

pub struct World {
    pub random: StdRng,
    started: Instant,
    pub server: Server,
    /// A former primary, and until when some reads still reach it.
    pub old_primary: Option<(Tables, Instant)>,
    pub database_clock_offset_millis: i64,
    /// How likely a message is to meet a mishap, if it only reads and if it writes.
    pub read_mishap_rate: f64,
    pub write_mishap_rate: f64,
    pub history: History,
    pub findings: Vec<String>,
    pub faults: BTreeMap<&'static str, u64>,
    pub answers: BTreeMap<&'static str, u64>,
    pub trace: Option<Vec<String>>,
    digest: DefaultHasher,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            started: Instant::now(),
            server: Server::new(),
            old_primary: None,
            database_clock_offset_millis: 0,
            read_mishap_rate: 0.0,
            write_mishap_rate: 0.0,
            history: History::default(),
            findings: Vec::new(),
            faults: BTreeMap::new(),
            answers: BTreeMap::new(),
            trace: is_traced.then(Vec::new),
            digest: DefaultHasher::new(),
        }
    }

    pub fn true_time(&self) -> Moment {
        Moment::from_millis(START_MILLIS + self.started.elapsed().as_millis() as i64)
    }

    pub fn database_time(&self) -> Moment {
        Moment::from_millis(self.true_time().millis() + self.database_clock_offset_millis)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    /// Each power of two in the range is about as likely as any other, so that short races and long
    /// stalls both happen.
    pub fn duration(&mut self, millis: Range<u64>) -> Duration {
        let bits = self
            .random
            .random_range(millis.start.ilog2()..=millis.end.ilog2());
        let drawn: u64 = self.random.random_range(1 << bits..2 << bits);
        Duration::from_millis(drawn.clamp(millis.start, millis.end))
    }

    pub fn log(&mut self, event: impl FnOnce() -> String) {
        let elapsed = self.started.elapsed();
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:>8.3}  {}", elapsed.as_secs_f64(), event()));
        }
    }

    pub fn count_fault(&mut self, kind: &'static str) {
        *self.faults.entry(kind).or_default() += 1;
        self.log(|| format!("FAULT: {kind}"));
    }

    pub fn count_answer(&mut self, kind: &'static str) {
        *self.answers.entry(kind).or_default() += 1;
        (kind, self.started.elapsed()).hash(&mut self.digest);
    }

    /// Stands for every answer and its time.
    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }

    pub fn report(&mut self, finding: String) {
        self.log(|| format!("BROKEN: {finding}"));
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    /// Checks the tables, and adds them to the history. Call it whenever they may have changed.
    pub fn after_change(&mut self) {
        let now = self.true_time();
        let mut findings = Vec::new();
        let mut has_run_changed = false;
        for (id, rows) in &self.server.tables.inventories {
            if self.history.record_state(*id, rows) {
                has_run_changed |= rows.is_run();
                findings.extend(audit::recount(rows, self.server.tables.cars));
                if !self.history.may_have_followed_a_jump {
                    findings.extend(audit::find_early_expiry(rows, now));
                }
            }
        }
        if has_run_changed {
            findings.extend(itineraries::recount(&self.server.tables));
        }
        findings
            .into_iter()
            .for_each(|finding| self.report(finding));
    }
}
