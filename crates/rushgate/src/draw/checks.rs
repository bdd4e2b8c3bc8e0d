//! The checks of a draw's result. They share no code with the draw, so that they cannot share its mistakes.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const MAX_FINDINGS: usize = 10;

/// A seed or a commitment.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hex32([u8; 32]);

impl FromStr for Hex32 {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = hex::FromHex::from_hex(text);
        bytes.map(Self).map_err(|_| "expected 64 hex digits")
    }
}

impl TryFrom<String> for Hex32 {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Hex32> for String {
    fn from(bytes: Hex32) -> Self {
        bytes.to_string()
    }
}

impl fmt::Display for Hex32 {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

#[derive(Deserialize)]
pub struct Page {
    commitment: Hex32,
    seed: Hex32,
    count: u64,
    entries: Vec<Entry>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    id: String,
    status: Status,
    lines: Vec<Line>,
    group: Group,
    has_other_orders: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
struct Line {
    item: String,
    quantity: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
struct Group(u64);

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Waiting,
    Served,
    Withdrawn,
    Closed,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Serialize)]
pub struct Report {
    pub commitment: Hex32,
    pub seed: Hex32,
    pub entries: u64,
    pub served: u64,
    pub waiting: u64,
    pub closed: u64,
    pub withdrawn: u64,
    pub groups: usize,
    /// Unserved entries that a limit of their buyer may have held back.
    pub excused: u64,
    /// Entries that were served while an earlier one with the same lines, in another group, was not.
    pub served_across_groups: u64,
    /// The entry that `--entry` names, if it is on the list.
    pub entry: Option<FoundEntry>,
    pub failures: u64,
    /// The first few failures.
    pub findings: Vec<String>,
}

#[derive(Serialize)]
pub struct FoundEntry {
    /// Its place in the drawn order, from 1.
    pub number: u64,
    pub status: Status,
}

/// One pass over the list.
pub struct Reading {
    report: Report,
    announced_count: u64,
    wanted_entry: Option<String>,
    previous_hash: Option<[u8; 32]>,
    /// A hash of all the ids so far, to tell whether two readings saw the same list.
    ids: Sha256,
    groups: HashSet<Group>,
    /// The groups in which an entry was left waiting without an excuse.
    groups_with_waiting: HashSet<Group>,
    /// The same by what the entries ask for, sorted.
    lines_with_waiting: HashSet<Vec<Line>>,
    /// For each group, the number of the last entry that was served behind one that was left waiting.
    overtakers: HashMap<Group, u64>,
    earlier: Option<Box<Reading>>,
}

impl Reading {
    /// Only a reading that is given an `earlier` one reports missed turns. Being served is final, so
    /// an entry that still waits, ahead of one that was served by then, has really been passed over.
    pub fn begin(
        first_page: &Page,
        noted_commitment: Option<Hex32>,
        wanted_entry: Option<String>,
        earlier: Option<Self>,
    ) -> Self {
        let (commitment, seed) = (first_page.commitment, first_page.seed);
        let mut reading = Self {
            report: Report {
                commitment,
                seed,
                entries: 0,
                served: 0,
                waiting: 0,
                closed: 0,
                withdrawn: 0,
                groups: 0,
                excused: 0,
                served_across_groups: 0,
                entry: None,
                failures: 0,
                findings: Vec::new(),
            },
            announced_count: first_page.count,
            wanted_entry,
            previous_hash: None,
            ids: Sha256::new(),
            groups: HashSet::new(),
            groups_with_waiting: HashSet::new(),
            lines_with_waiting: HashSet::new(),
            overtakers: HashMap::new(),
            earlier: earlier.map(Box::new),
        };
        if Hex32(Sha256::digest(seed.0).into()) != commitment {
            reading.fail("the seed does not match the commitment".into());
        }
        if let Some(noted) = noted_commitment.filter(|noted| *noted != commitment) {
            reading.fail(format!("the commitment is not the one you noted, {noted}"));
        }
        reading
    }

    /// Returns the cursor of the next page, if there is one to read.
    pub fn add_page(&mut self, page: Page) -> Option<String> {
        let announced = (
            self.report.commitment,
            self.report.seed,
            self.announced_count,
        );
        if (page.commitment, page.seed, page.count) != announced {
            self.fail("the commitment, the seed or the count changed between pages".into());
        }
        for entry in &page.entries {
            self.report.entries += 1;
            self.check_order(entry);
            self.check_turn(entry);
            self.count(entry);
        }
        // A server whose pages never end must not keep the command running.
        let may_go_on = !page.entries.is_empty() && self.report.entries <= self.announced_count;
        page.next.filter(|_| may_go_on)
    }

    /// Hashes that strictly ascend also rule out any duplicate, without a set of all the ids.
    fn check_order(&mut self, Entry { id, .. }: &Entry) {
        let seeded = Sha256::new_with_prefix(self.report.seed.0);
        let hash: [u8; 32] = seeded.chain_update(id).finalize().into();
        self.ids.update(hash);
        match self.previous_hash.replace(hash) {
            Some(previous) if previous == hash => {
                self.fail(format!("entry {id:?} is on the list twice"));
            }
            Some(previous) if previous > hash => self.fail(format!(
                "entry {id:?}, number {}, is not in the order that the seed gives",
                self.report.entries
            )),
            _ => {}
        }
    }

    fn check_turn(&mut self, entry: &Entry) {
        let number = self.report.entries;
        let mut lines = entry.lines.clone();
        lines.sort_unstable();
        match entry.status {
            Status::Withdrawn => {}
            Status::Served => {
                if self.groups_with_waiting.contains(&entry.group) {
                    self.overtakers.insert(entry.group, number);
                } else if self.lines_with_waiting.contains(&lines) {
                    self.report.served_across_groups += 1;
                }
            }
            Status::Waiting | Status::Closed if entry.has_other_orders => self.report.excused += 1,
            Status::Waiting | Status::Closed => {
                self.groups_with_waiting.insert(entry.group);
                self.lines_with_waiting.insert(lines);
                let earlier = self.earlier.as_ref();
                let overtaker = earlier.and_then(|earlier| earlier.overtakers.get(&entry.group));
                if let Some(later) = overtaker.filter(|later| **later > number) {
                    self.fail(format!(
                        "entry {:?}, number {number}, was left waiting while number {later} of its group was served",
                        entry.id
                    ));
                }
            }
        }
    }

    fn count(&mut self, entry: &Entry) {
        self.groups.insert(entry.group);
        match entry.status {
            Status::Waiting => self.report.waiting += 1,
            Status::Served => self.report.served += 1,
            Status::Withdrawn => self.report.withdrawn += 1,
            Status::Closed => self.report.closed += 1,
        }
        if self.wanted_entry.as_ref() == Some(&entry.id) {
            self.report.entry = Some(FoundEntry {
                number: self.report.entries,
                status: entry.status,
            });
        }
    }

    fn fail(&mut self, finding: String) {
        self.report.failures += 1;
        if self.report.findings.len() < MAX_FINDINGS {
            self.report.findings.push(finding);
        }
    }

    pub fn suspects_a_missed_turn(&self) -> bool {
        !self.overtakers.is_empty()
    }

    pub fn into_report(mut self) -> Report {
        let (announced, listed) = (self.announced_count, self.report.entries);
        if listed != announced {
            self.fail(format!(
                "the count is {announced}, but {listed} entries were listed"
            ));
        }
        if let (Some(id), None) = (&self.wanted_entry, &self.report.entry) {
            self.fail(format!("entry {id:?} is not on the list"));
        }
        if let Some(earlier) = self.earlier.take()
            && earlier.ids.finalize() != self.ids.finalize_reset()
        {
            self.fail("the list changed between two readings".into());
        }
        self.report.groups = self.groups.len();
        self.report
    }
}
