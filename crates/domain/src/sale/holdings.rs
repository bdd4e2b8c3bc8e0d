//! The units that one buyer has, by item and by phase.

use smallvec::SmallVec;

use super::Rules;
use crate::change::BasketDelta;

/// Stands for an item or a phase in memory. Unlike a position, it stays the same through edits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HoldingKey(u32);

impl HoldingKey {
    /// As an item this is the default one, and as a phase it is none.
    pub const IMPLICIT: Self = Self(0);

    /// Moves on to the next key, and returns it.
    pub fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Holding {
    pub item: HoldingKey,
    pub phase: HoldingKey,
    units: u32,
}

/// Units of the default item outside any phase are not listed: they are the rest of the buyer's total. So
/// the buyers of a plain sale cost no memory here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holdings(SmallVec<[Holding; 1]>);

impl Holdings {
    /// The buyer's units that `is_counted` selects, out of a total of `all_units`.
    pub fn count(&self, all_units: u32, is_counted: impl Fn(&Holding) -> bool) -> u32 {
        let listed = self.0.iter().map(|holding| holding.units).sum();
        let rest = Holding {
            item: HoldingKey::IMPLICIT,
            phase: HoldingKey::IMPLICIT,
            units: all_units.saturating_sub(listed),
        };
        let counted = self
            .0
            .iter()
            .chain([&rest])
            .filter(|holding| is_counted(holding));
        counted.map(|holding| holding.units).sum()
    }

    /// The ledger must have accepted the delta, which shows that its items and its phase exist. Like the buyer's
    /// totals, the units stop at zero.
    pub fn apply(&mut self, basket: &BasketDelta, rules: &Rules) {
        let phase = basket
            .phase
            .map_or(HoldingKey::IMPLICIT, |phase| rules.phases[phase]);
        for line in &basket.lines {
            let item = rules.items[line.item].key;
            if item == HoldingKey::IMPLICIT && phase == HoldingKey::IMPLICIT {
                continue;
            }
            let gained = line.units.held + line.units.sold;
            let known = self
                .0
                .iter_mut()
                .find(|it| it.item == item && it.phase == phase);
            match known {
                Some(holding) => holding.units = holding.units.saturating_add_signed(gained),
                None => self.0.push(Holding {
                    item,
                    phase,
                    units: gained.max(0) as u32,
                }),
            }
        }
        self.0.retain(|holding| holding.units > 0);
    }
}
