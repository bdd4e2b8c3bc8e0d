//! What a waiting room is asked and answers, wherever it is kept.

use rushgate_domain::Moment;

pub(super) const MAX_PLACES: u64 = 5_000_000;

/// How to place a buyer who has no place yet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewPlace {
    pub lot: u64,
    /// A late buyer's lot is `lot` plus the number of places so far.
    pub is_late: bool,
    pub keep_until: Moment,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct RoomView {
    /// How many are before the buyer, if they have a place.
    pub rank: Option<u64>,
    pub size: u64,
    pub frontier: Vec<u8>,
}
