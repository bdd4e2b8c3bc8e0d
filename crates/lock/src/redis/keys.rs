//! The names of the keys that accompany a lock. On a Cluster they share the lock's slot.

use std::sync::LazyLock;

use crate::locks::RESERVED;

pub(super) const SLOTS: usize = 16384;

/// A quorum's node keeps its run id, longest lease, end of sitting out and token counter here.
pub(super) const MARKER: &str = "rushgate-lock:quorum";

/// The Cluster slot of a key: that of the text in its first braces, if there is any.
pub(super) fn slot(key: &[u8]) -> usize {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        rest.iter()
            .position(|&byte| byte == b'}')
            .filter(|&end| end > 0)
            .map(|end| &rest[..end])
    });
    usize::from(crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key))) % SLOTS
}

/// For each slot, the least number whose digits hash to it. A name cannot serve as its own tag,
/// because it may hold braces.
static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let (mut tags, mut missing, mut number) = (vec![0; SLOTS], SLOTS, 0);
    while missing > 0 {
        number += 1;
        let tag = &mut tags[slot(itoa::Buffer::new().format(number).as_bytes())];
        if *tag == 0 {
            (*tag, missing) = (number, missing - 1);
        }
    }
    tags
});

/// The side keys of one slot, or of a whole server that has no slots.
pub(super) struct SideKeys(Vec<u8>);

impl SideKeys {
    pub fn of(slot: Option<usize>) -> Self {
        Self(match slot {
            Some(slot) => format!("{RESERVED}{{{}}}:", TAGS[slot]).into(),
            None => RESERVED.into(),
        })
    }

    pub fn queue(&self, name: &str) -> Vec<u8> {
        [&self.0[..], b"queue:", name.as_bytes()].concat()
    }

    pub fn index(&self) -> Vec<u8> {
        [&self.0[..], b"waiting"].concat()
    }

    pub fn record(&self) -> Vec<u8> {
        [&self.0[..], b"server"].concat()
    }

    pub fn counter(&self) -> Vec<u8> {
        [&self.0[..], b"token"].concat()
    }
}
