//! Defining and editing a sale.

use super::Draft;
use crate::change::Effect;
use crate::command::Answer;
use crate::json::{self, Object};
use crate::sale::{Ledger, Sale};
use crate::{Code, Refusal};

/// Each edit stores the whole definition again, and patches must not let it grow without bound.
const MAX_DEFINITION_BYTES: usize = 1 << 20;

impl Draft<'_> {
    pub fn define(&mut self, sale: &Sale) -> Result<Answer, Refusal> {
        sale.validate()?;
        let Some(existing) = self.sale() else {
            sale.validate_new()?;
            self.put(sale)?;
            return self.answer_with_sale(true);
        };
        if let Some(field) = json::difference(
            &existing.definition().with_defaults(),
            &sale.with_defaults(),
        ) {
            let detail =
                format!("the sale exists with a different `{field}`; change it with PATCH");
            return Err(Code::Conflict.because(detail));
        }
        self.answer_with_sale(false)
    }

    pub fn edit(&mut self, patch: &Object) -> Result<Answer, Refusal> {
        let now = self.context.now;
        let existing = self.existing_sale()?;
        self.check_has_not_ended()?;
        let mut sale = json::patched(existing.definition(), patch)?;
        // `limits` lift the default of one unit a buyer, which an edit that limits only some items cannot mean.
        if !patch.contains_key("per_buyer")
            && existing.definition().limits.is_none()
            && sale.has_unlimited_item()
        {
            sale.per_buyer = existing.definition().buyer_limit();
        }
        sale.validate()?;
        let edited =
            Ledger::new(sale, Some(existing)).expect("a valid definition has all that it names");
        existing.check_edit(&edited)?;
        if self.pseudonym_hashes().next().is_some()
            && edited.terms(now).closes_at.is_none_or(|end| end > now)
        {
            return Err(Code::Conflict
                .because("closes_at: a buyer has been erased, so the sale cannot open again"));
        }
        if existing.definition() != edited.definition() {
            let has_new_limits = existing.has_other_limits_than(&edited);
            self.put(edited.definition())?;
            self.has_new_limits |= has_new_limits;
        }
        self.answer_with_sale(false)
    }

    pub fn put(&mut self, sale: &Sale) -> Result<(), Refusal> {
        let json = sale.to_json();
        if json.len() > MAX_DEFINITION_BYTES {
            let detail = format!("the definition would be over {MAX_DEFINITION_BYTES} bytes");
            return Err(Code::TooLarge.because(detail));
        }
        self.add_effect(Effect::Defined(json));
        Ok(())
    }

    pub fn answer_with_sale(&self, created: bool) -> Result<Answer, Refusal> {
        Ok(Answer::Sale {
            ledger: self.existing_sale()?.clone(),
            counts: self.counts,
            created,
        })
    }
}
