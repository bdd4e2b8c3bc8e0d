//! Which seats are taken on which legs. Every count of free seats is derived from this.

use std::ops::Range;
use std::sync::Arc;

use super::{Layout, Seat};
use crate::change::Occupancy;
use crate::terms::Supply;
use crate::train::Schedule;

/// A set of legs. Leg 0 leaves the first stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Legs(pub u128);

impl Legs {
    /// The legs from one stop to a later one.
    pub fn between(from: usize, to: usize) -> Self {
        let all_before = |stop: usize| u128::MAX.checked_shr(128 - stop as u32).unwrap_or(0);
        Self(all_before(to) & !all_before(from))
    }

    /// From the first of these legs to the last.
    pub(crate) fn positions(self) -> Range<usize> {
        let end = 128 - self.0.leading_zeros() as usize;
        end.min(self.0.trailing_zeros() as usize)..end
    }
}

/// A set of legs for each seat, in as few bytes as the run's legs need.
#[derive(Clone, Default)]
struct BySeat {
    all: Legs,
    width: usize,
    /// Padded, so that the last seat can be read as a whole word too.
    bytes: Vec<u8>,
}

impl BySeat {
    fn new(seats: usize, all: Legs) -> Self {
        let width = all.positions().end.div_ceil(8);
        Self {
            all,
            width,
            bytes: vec![0; seats * width + size_of::<u128>()],
        }
    }

    /// A seat's legs, and above them those of the next seats.
    fn word(&self, index: usize) -> u128 {
        u128::from_le_bytes(
            *self.bytes[index * self.width..]
                .first_chunk()
                .expect("it is padded"),
        )
    }

    fn get(&self, index: usize) -> u128 {
        self.word(index) & self.all.0
    }

    fn set(&mut self, index: usize, legs: Legs, on: bool) {
        let word = if on {
            self.word(index) | legs.0
        } else {
            self.word(index) & !legs.0
        };
        self.bytes[index * self.width..][..self.width]
            .copy_from_slice(&word.to_le_bytes()[..self.width]);
    }
}

#[derive(Clone, Default)]
pub struct SeatMap {
    layout: Arc<Layout>,
    all: Legs,
    taken: BySeat,
    /// The part of `taken` that is only held.
    held: BySeat,
    /// `taken` turned on its side, so that 64 seats are counted at a time. Each 64 have a word in which
    /// the blocked ones are set, and then one for each leg.
    by_leg: Vec<u64>,
}

fn with_bit(word: u64, index: usize, on: bool) -> u64 {
    word & !(1 << (index % 64)) | u64::from(on) << (index % 64)
}

impl SeatMap {
    pub(crate) fn new(schedule: &Schedule) -> Self {
        let layout = schedule.train.layout.clone();
        let seats = layout.seat_count();
        let all = Legs::between(0, schedule.timetable().calls.len() - 1);
        let taken = BySeat::new(seats, all);
        let held = BySeat::new(seats, all);
        let by_leg = vec![0; seats.div_ceil(64) * (1 + all.positions().end)];
        Self {
            layout,
            all,
            taken,
            held,
            by_leg,
        }
    }

    /// Where in `by_leg` the words of a seat begin.
    fn words_of(&self, index: usize) -> usize {
        index / 64 * (1 + self.all.positions().end)
    }

    pub(crate) fn estimated_bytes(&self) -> usize {
        self.taken.bytes.len() * 2 + self.by_leg.len() * 8
    }

    pub(crate) fn mark(&mut self, seat: Seat, legs: Legs, state: Occupancy) {
        let Some(index) = self.layout.index_of(seat) else {
            return;
        };
        self.taken.set(index, legs, state != Occupancy::Free);
        self.held.set(index, legs, state == Occupancy::Held);
        let first = self.words_of(index) + 1;
        for word in &mut self.by_leg[first..][legs.positions()] {
            *word = with_bit(*word, index, state != Occupancy::Free);
        }
    }

    pub(crate) fn block(&mut self, seat: Seat, blocked: bool) {
        if let Some(index) = self.layout.index_of(seat) {
            let at = self.words_of(index);
            self.by_leg[at] = with_bit(self.by_leg[at], index, blocked);
        }
    }

    pub fn is_free(&self, index: usize, legs: Legs) -> bool {
        self.taken.get(index) & legs.0 == 0 && !self.is_blocked(index)
    }

    pub fn is_blocked(&self, index: usize) -> bool {
        self.by_leg[self.words_of(index)] >> (index % 64) & 1 == 1
    }

    /// The legs on which a seat is taken, and those of them on which it is only held.
    pub fn legs(&self, index: usize) -> (Legs, Legs) {
        (Legs(self.taken.get(index)), Legs(self.held.get(index)))
    }

    /// How many free legs touch a journey on this seat. Selling the seat with the fewest leaves the
    /// long gaps for long journeys.
    pub(crate) fn slack(&self, index: usize, legs: Legs) -> u32 {
        self.gap(index, legs).0.count_ones() - legs.0.count_ones()
    }

    /// The free seat with the least slack, and of those the first.
    pub(crate) fn tightest(&self, seats: Range<usize>, legs: Legs) -> Option<usize> {
        let mut best = None;
        let mut gap = Legs(u128::MAX);
        for index in seats {
            // A seat that is free throughout the best gap so far cannot have a smaller one.
            if (best.is_none() || self.taken.get(index) & gap.0 != 0) && self.is_free(index, legs) {
                let own = self.gap(index, legs);
                if best.is_none() || own.0.count_ones() < gap.0.count_ones() {
                    (best, gap) = (Some(index), own);
                }
            }
        }
        best
    }

    /// The free stretch of a seat that a journey lies in.
    fn gap(&self, index: usize, legs: Legs) -> Legs {
        let taken = self.taken.get(index) | !self.all.0;
        let first = legs.positions().start as u32;
        let end = legs.positions().end as u32;
        let before = taken
            .checked_shl(128 - first)
            .map_or(0, u128::leading_zeros)
            .min(first);
        let after = taken
            .checked_shr(end)
            .map_or(0, u128::trailing_zeros)
            .min(128 - end);
        Legs::between((first - before) as usize, (end + after) as usize)
    }

    pub fn free(&self, seats: Range<usize>, legs: Legs) -> u64 {
        let free_from = |first: usize| {
            let words = &self.by_leg[self.words_of(first)..];
            let busy = words[1..][legs.positions()]
                .iter()
                .fold(words[0], |busy, leg| busy | leg);
            let from = |seat: usize| u64::MAX.unbounded_shl(seat.saturating_sub(first) as u32);
            u64::from((!busy & from(seats.start) & !from(seats.end)).count_ones())
        };
        (seats.start / 64 * 64..seats.end)
            .step_by(64)
            .map(free_from)
            .sum()
    }

    /// The seats of a range that would be free for a journey if no hold were paid for.
    pub(crate) fn held(&self, seats: Range<usize>, legs: Legs) -> u64 {
        let only_held = |index: &usize| {
            let taken = self.taken.get(*index) & legs.0;
            taken != 0 && taken & !self.held.get(*index) == 0 && !self.is_blocked(*index)
        };
        seats.filter(only_held).count() as u64
    }

    pub(crate) fn supply_on_any_leg(&self) -> Supply {
        let mut supply = Supply { free: 0, held: 0 };
        for index in (0..self.layout.seat_count()).filter(|index| !self.is_blocked(*index)) {
            if self.taken.get(index) == self.all.0 {
                supply.held += u64::from(self.held.get(index) != 0)
            } else {
                supply.free += 1
            }
        }
        supply
    }
}
