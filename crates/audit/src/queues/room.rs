//! Whether a waiting room admitted its buyers in turn.

use std::collections::{BTreeMap, HashSet};

use rushgate_domain::Moment;
use rushgate_domain::keyring::Fingerprint;
use rushgate_domain::queue::{Arrival, Movement};

/// A buyer who checked in this recently is certainly taken to be there.
const PRESENT_FOR_SECONDS: u32 = 15;

struct Member {
    buyer: Fingerprint,
    /// From 0. There is none before the shuffle.
    position: Option<u32>,
    lot: Option<u64>,
}

#[derive(Default)]
pub(super) struct RoomReplay {
    members: Vec<Member>,
    buyers: HashSet<Fingerprint>,
    /// How many have a position.
    placed: u32,
    check_ins: BTreeMap<u32, Moment>,
    /// The positions of those who were admitted or have left.
    done: HashSet<u32>,
}

impl RoomReplay {
    pub fn join(&mut self, buyer: Fingerprint, lot: Option<u64>, problems: &mut Vec<String>) {
        if !self.buyers.insert(buyer) {
            problems.push("a buyer has two places in one waiting room".into());
        }
        let position = lot.is_none().then_some(self.members.len() as u32);
        self.members.push(Member {
            buyer,
            position,
            lot,
        });
        if let Some(position) = position {
            if position != self.placed {
                problems.push(
                    "a latecomer got a place before those who came early were shuffled".into(),
                );
            }
            self.placed = position + 1;
        }
    }

    pub fn shuffle(&mut self) {
        let mut early: Vec<_> = self.members[self.placed as usize..].iter_mut().collect();
        early.sort_by_key(|member| member.lot);
        for member in early {
            member.position = Some(self.placed);
            self.placed += 1;
        }
    }

    pub fn leave(&mut self, arrival: Arrival) -> Option<()> {
        let member = self.members.get_mut(arrival.0 as usize)?;
        member.lot = Some(u64::MAX);
        self.buyers.remove(&member.buyer);
        if let Some(position) = member.position {
            self.check_ins.remove(&position);
            self.done.insert(position);
        }
        Some(())
    }

    pub fn apply(&mut self, movement: &Movement, at: Moment, problems: &mut Vec<String>) {
        let is_recent = |checked_in: &Moment| {
            (*checked_in..checked_in.plus_seconds(PRESENT_FOR_SECONDS)).contains(&at)
        };
        for position in &movement.gone {
            if self
                .check_ins
                .remove(position)
                .is_some_and(|it| is_recent(&it))
            {
                problems.push(format!(
                    "place {} was passed over although its buyer was there",
                    position + 1
                ));
            }
        }
        self.check_ins
            .extend(movement.checked_in.iter().map(|position| (*position, at)));
        for position in &movement.admitted {
            if self.check_ins.remove(position).is_none()
                || *position >= self.placed
                || !self.done.insert(*position)
            {
                problems.push(format!(
                    "place {} was admitted although its buyer was not waiting there",
                    position + 1
                ));
            }
        }
        if let Some(last) = movement.admitted.iter().max()
            && let Some((earlier, _)) = self.check_ins.range(..last).find(|(_, it)| is_recent(it))
        {
            problems.push(format!(
                "place {} was admitted out of turn, before place {}",
                last + 1,
                earlier + 1
            ));
        }
    }
}
