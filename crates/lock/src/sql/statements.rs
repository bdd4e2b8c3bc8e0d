//! All SQL of the lock, written once. Times are microseconds since 1970 by the database's clock.
//!
//! Values are written into the text, names and ids in hexadecimal, so that a statement is a single
//! message that leaves nothing prepared. Poolers such as PgBouncer need that.

use crate::locks::MAX_LEASE;

/// How long the next turn stays reserved for a waiter that has stopped asking.
pub(super) const RESERVATION: i64 = 1_000_000;

/// What differs between databases.
pub(super) struct Dialect {
    pub now: &'static str,
    /// A type that compares as bytes, whatever the collation.
    pub bytes: &'static str,
    /// What stands before and after the hexadecimal digits of such a value.
    pub hex: [&'static str; 2],
    /// What makes an insert do nothing if the name exists.
    pub unless_present: &'static str,
    pub table_options: &'static str,
    /// Settings that go in front of each statement, because a pooler may change the session.
    pub preamble: &'static str,
}

impl Dialect {
    pub fn create(&self) -> String {
        let Self {
            bytes,
            table_options,
            ..
        } = self;
        format!(
            "CREATE TABLE IF NOT EXISTS rushgate_locks (name {bytes} NOT NULL PRIMARY KEY, \
             holder {bytes} NOT NULL, token BIGINT NOT NULL, expires_at BIGINT NOT NULL, \
             broken BIGINT NOT NULL, next_holder {bytes} NOT NULL, \
             next_since BIGINT NOT NULL, next_until BIGINT NOT NULL){table_options}"
        )
    }

    pub fn read(&self, name: &[u8]) -> String {
        format!(
            "SELECT {}, holder, token, expires_at, broken, next_holder, next_since, next_until \
             FROM rushgate_locks WHERE name = {}",
            self.now,
            self.literal(name)
        )
    }

    /// Finds the row unless a transaction has it locked.
    pub fn read_unless_locked(&self, name: &[u8]) -> String {
        format!("{} FOR UPDATE SKIP LOCKED", self.read(name))
    }

    pub fn insert(&self, name: &[u8]) -> String {
        let Self {
            now,
            unless_present,
            ..
        } = self;
        let nobody = self.literal(b"");
        format!(
            "INSERT INTO rushgate_locks (name, holder, token, expires_at, broken, next_holder, \
             next_since, next_until) VALUES ({}, {nobody}, 0, {now}, 0, {nobody}, 0, 0) {unless_present}",
            self.literal(name)
        )
    }

    /// Takes a lock whose token is still `seen`.
    pub fn take(&self, name: &[u8], id: &[u8], seen: i64, token: i64, lease_ms: u32) -> String {
        let (now, id) = (self.now, self.literal(id));
        let end = self.lease_end(lease_ms);
        self.update(
            name,
            &format!(
                "holder = {id}, token = {token}, expires_at = {end}, broken = 0, next_until = 0"
            ),
            &format!("token = {seen} AND (expires_at <= {now} OR holder = {id} AND broken = 0)"),
        )
    }

    /// Reserves the next turn, if the reservation still ends at `seen`.
    pub fn line_up(&self, name: &[u8], id: &[u8], since: i64, seen: i64) -> String {
        let (now, id) = (self.now, self.literal(id));
        self.update(
            name,
            &format!(
                "next_holder = {id}, next_since = {since}, next_until = {now} + {RESERVATION}"
            ),
            &format!("next_until = {seen}"),
        )
    }

    pub fn withdraw(&self, name: &[u8], id: &[u8]) -> String {
        self.update(
            name,
            "next_until = 0",
            &format!("next_holder = {}", self.literal(id)),
        )
    }

    /// A statement may be timed from before it waited for its row, so it never shortens a lease.
    pub fn renew(&self, name: &[u8], id: &[u8], lease_ms: u32) -> String {
        let end = self.lease_end(lease_ms);
        let change =
            format!("expires_at = CASE WHEN expires_at > {end} THEN expires_at ELSE {end} END");
        self.update(name, &change, &self.held_by(id, false))
    }

    pub fn release(&self, name: &[u8], id: &[u8], broken: bool) -> String {
        let change = format!(
            "holder = {}, expires_at = {} - 1000000",
            self.literal(b""),
            self.now
        );
        self.update(name, &change, &self.held_by(id, broken))
    }

    pub fn forbid(&self, name: &[u8]) -> String {
        self.update(name, "broken = 1", &format!("expires_at > {}", self.now))
    }

    pub fn find_unused(&self, limit: usize) -> String {
        format!(
            "SELECT name FROM rushgate_locks WHERE {} LIMIT {limit}",
            self.unused()
        )
    }

    /// By name, because on MySQL a search would lock, and wait for, the rows that are in use.
    pub fn delete_unused(&self, names: &[Vec<u8>]) -> String {
        let names: Vec<_> = names.iter().map(|name| self.literal(name)).collect();
        format!(
            "DELETE FROM rushgate_locks WHERE name IN ({}) AND {}",
            names.join(", "),
            self.unused()
        )
    }

    /// A row keeps its token for a day after its last use. From then on the clock alone is the floor.
    fn unused(&self) -> String {
        format!("expires_at < {} - {}", self.now, MAX_LEASE.as_micros())
    }

    fn update(&self, name: &[u8], change: &str, condition: &str) -> String {
        let name = self.literal(name);
        format!("UPDATE rushgate_locks SET {change} WHERE name = {name} AND {condition}")
    }

    fn held_by(&self, id: &[u8], broken: bool) -> String {
        let (id, broken) = (self.literal(id), u8::from(broken));
        format!(
            "holder = {id} AND broken = {broken} AND expires_at > {}",
            self.now
        )
    }

    fn lease_end(&self, lease_ms: u32) -> String {
        format!("{} + {}", self.now, u64::from(lease_ms) * 1000)
    }

    fn literal(&self, bytes: &[u8]) -> String {
        let [before, after] = self.hex;
        format!("{before}{}{after}", hex::encode(bytes))
    }
}
