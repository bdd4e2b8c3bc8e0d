//! When an inventory in memory may answer without a read of the database. This does no I/O.
//!
//! Memory is fresh for a moment after a read of the inventory's version. It stays fresh without
//! further reads while the journal vouches for it: the node follows the journal closely, and the
//! last version that the journal has named is the one in memory.

use rushgate_domain::change::Version;

use crate::clock::{MAX_AGE, MILLISECOND, Tick};

/// How long after a change of primary a read can still reach the old one. The store checks each
/// connection's server every half second.
const OLD_PRIMARY_ANSWERS_FOR: Tick = 600 * MILLISECOND;

/// How far this node has followed the journal.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct JournalProgress {
    /// Everything that was committed before this has been announced.
    pub followed_until: Tick,
    /// When the journal last failed to continue from where it was. No earlier read can be trusted.
    pub last_gap: Tick,
}

impl JournalProgress {
    pub fn is_current(self, now: Tick) -> bool {
        self.followed_until > 0 && now - self.followed_until < MAX_AGE
    }
}

/// A read that found the database at the version that is in memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub version: Version,
    pub began: Tick,
    pub ended: Tick,
    /// How far the journal had been followed when it began.
    pub followed_until: Tick,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Freshness {
    /// When the last read began.
    verified_at: Tick,
    /// The last version that was read, and when it was first seen.
    last_read: (Version, Tick),
    /// When that version was first read again after the journal had been followed.
    read_again_at: Option<Tick>,
    /// The latest version that is known to be in the part of the journal that has been followed.
    announced: Version,
}

impl Freshness {
    pub fn verified_at(&self) -> Tick {
        self.verified_at
    }

    /// Notes a read that began at `began`, and that found no version later than the one in memory.
    pub fn verify(&mut self, began: Tick) {
        self.verified_at = self.verified_at.max(began);
    }

    /// The journal may have named a version before the inventory was in memory. It must have, if the
    /// version was there both before and after the journal was followed. But the journal may have been
    /// a new primary's and the read an old one's, so only a further, later read settles it.
    pub fn record_read(&mut self, read: Read) {
        self.verify(read.began);
        let (version, first_seen) = self.last_read;
        if version != read.version {
            self.last_read = (read.version, read.ended);
            self.read_again_at = None;
        } else if first_seen < read.followed_until {
            let read_again_at = *self.read_again_at.get_or_insert(read.began);
            if read.began - read_again_at > OLD_PRIMARY_ANSWERS_FOR {
                self.announce(version);
            }
        }
    }

    /// Makes memory stale until the next read.
    pub fn forget_reads(&mut self) {
        self.verified_at = 0;
    }

    pub fn announce(&mut self, version: Version) {
        if version.number >= self.announced.number {
            self.announced = version;
        }
    }

    pub fn is_fresh(&self, in_memory: Version, journal: JournalProgress, now: Tick) -> bool {
        if self.verified_at <= journal.last_gap {
            return false;
        }
        let was_just_read = now - self.verified_at < MAX_AGE;
        if in_memory == self.announced {
            return was_just_read || journal.is_current(now);
        }
        // A version that the journal has not named yet could be restored away without leaving a gap.
        in_memory.number > self.announced.number && was_just_read
    }
}
