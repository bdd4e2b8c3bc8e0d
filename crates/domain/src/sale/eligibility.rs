//! Which phases admit a buyer, and which one they wait for.

use super::{Applicant, Ledger, Rules};
use crate::inventory::Counts;
use crate::terms::{Supply, Terms};
use crate::values::PhaseName;
use crate::{Code, Moment, Refusal};

/// What a buyer queues for: an inventory as a whole, or one phase of a sale.
pub struct Opening {
    pub phase: Option<PhaseName>,
    pub terms: Terms,
    pub supply: Supply,
}

impl Rules {
    /// Those of `phases` that admit an applicant. Refuses them if the sale does not, or if there are
    /// phases and none does.
    pub(crate) fn admitting(
        &self,
        applicant: Applicant<'_>,
        phases: impl Iterator<Item = usize> + Clone,
    ) -> Result<impl Iterator<Item = usize>, Refusal> {
        let sale = &self.definition;
        if let Some(unmet) = sale
            .requires
            .as_ref()
            .and_then(|it| it.first_unmet(applicant))
        {
            return Err(Code::NotEligible.because(unmet.to_string()));
        }
        let unmet_in =
            move |phase: usize| sale.phases[phase].requires.as_ref()?.first_unmet(applicant);
        let mut admitting = phases
            .clone()
            .filter(move |phase| unmet_in(*phase).is_none())
            .peekable();
        if admitting.peek().is_none()
            && let Some(phase) = phases.max_by_key(|phase| unmet_in(*phase))
            && let Some(unmet) = unmet_in(phase)
        {
            return Err(
                Code::NotEligible.because(format!("phase `{}`: {unmet}", sale.phases[phase].name))
            );
        }
        Ok(admitting)
    }
}

impl Ledger {
    /// The first open phase that admits an applicant and has a free unit for them. Failing that, it is the
    /// first that may yet have one, and then the next to open. Only phases for which `is_wanted` holds count.
    pub(crate) fn opening_for(
        &self,
        applicant: Applicant<'_>,
        is_wanted: impl Fn(usize) -> bool + Copy,
        is_at_limit: impl Fn(usize) -> bool,
        counts: Counts,
        now: Moment,
    ) -> Result<Opening, Refusal> {
        let rules = &*self.rules;
        let whole = self.whole_opening(counts, now);
        if whole.terms.has_closed(now) {
            return Ok(whole);
        }
        let mut future: Vec<_> = rules.future_phases(now).collect();
        future.sort_by_key(|phase| rules.window(*phase).start);
        let candidates: Vec<_> = rules
            .admitting(
                applicant,
                rules
                    .open_phases(now)
                    .chain(future)
                    .filter(move |phase| is_wanted(*phase)),
            )?
            .collect();
        let drawback = |phase: &usize| {
            let supply = self.phase_counter(*phase).supply();
            let is_open = rules.window(*phase).contains(&now);
            (
                supply.potential() == 0 || is_at_limit(*phase),
                !is_open,
                supply.free == 0,
            )
        };
        match candidates.into_iter().min_by_key(drawback) {
            Some(phase) => Ok(self.phase_opening(phase, whole)),
            None if rules.phases.is_empty() => Ok(whole),
            None => Err(Code::Closed.because("that phase is over")),
        }
    }

    /// The opening of a phase, or of a sale that has none.
    pub(crate) fn opening_of(
        &self,
        phase: &Option<PhaseName>,
        counts: Counts,
        now: Moment,
    ) -> Option<Opening> {
        let whole = self.whole_opening(counts, now);
        match phase {
            Some(name) => Some(self.phase_opening(self.rules.phases.get_index_of(name)?, whole)),
            None => self.rules.phases.is_empty().then_some(whole),
        }
    }

    fn whole_opening(&self, counts: Counts, now: Moment) -> Opening {
        Opening {
            phase: None,
            terms: self.terms(now),
            supply: counts.supply(self.stock(counts)),
        }
    }

    fn phase_opening(&self, phase: usize, whole: Opening) -> Opening {
        let window = self.rules.window(phase);
        let end = Some(window.end).filter(|end| *end != Moment::NEVER);
        Opening {
            phase: Some(self.definition().phases[phase].name.clone()),
            terms: Terms {
                opens_at: Some(window.start),
                closes_at: end.into_iter().chain(whole.terms.closes_at).min(),
                ..whole.terms
            },
            supply: whole.supply.min(self.phase_counter(phase).supply()),
        }
    }
}
