//! Who may travel: a buyer's limit on passengers, and one ticket at a time for each.

use super::Draft;
use crate::change::scopes;
use crate::keyring::Fingerprint;
use crate::trip::Span;
use crate::values::{PassengerId, Quantity};
use crate::{Code, Refusal};

/// The passengers of one order.
pub(super) struct Party<I> {
    pub passengers: I,
    pub buyer: Fingerprint,
    /// Whether the shop vouches for their ids.
    pub vouched: bool,
}

impl Draft<'_> {
    /// Refuses a party that would take its buyer past the limit, and then one of whom somebody already travels on this span.
    pub fn check_party<'p>(
        &self,
        party: Party<impl Iterator<Item = &'p PassengerId>>,
        limit: Quantity,
        span: Span,
    ) -> Result<(), Refusal> {
        let mut newcomers = 0;
        let mut clash = None;
        for (index, passenger) in party.passengers.enumerate() {
            for scope in scopes(party.buyer, party.vouched) {
                let travels = self.travels(self.context.keyring.passenger(scope, passenger));
                if scope.is_some() && travels.is_empty() {
                    newcomers += 1;
                }
                if travels.iter().any(|(held, _)| held.overlaps(span)) {
                    clash.get_or_insert(index);
                }
            }
        }
        check_limit(limit, self.party_size(party.buyer), newcomers)?;
        match clash {
            Some(index) => Err(Code::Conflict.because(format!(
                "passengers[{index}] already has a ticket for part of this journey"
            ))),
            None => Ok(()),
        }
    }
}

/// A buyer may be above a limit that was lowered, and can still book for the passengers that they have.
pub(super) fn check_limit(
    Quantity(limit): Quantity,
    has: u32,
    newcomers: u32,
) -> Result<(), Refusal> {
    if newcomers > 0 && has + newcomers > limit {
        return Err(Code::LimitReached.because(format!(
            "the limit is {limit} passengers a buyer; this one has {has} and asks for {newcomers} more"
        )));
    }
    Ok(())
}
