//! The rules that only a sale has: its stock and its definition.

use std::borrow::Cow;
use std::sync::Arc;

use super::draft::DraftKind;
use super::{Draft, Screening};
use crate::change::Effect;
use crate::command::{Answer, Purchase};
use crate::json::{self, Object};
use crate::sale::Sale;
use crate::values::Quantity;
use crate::{Code, Refusal};

impl Draft<'_> {
    pub fn screen_units(
        &self,
        purchase: &Purchase,
        quantity: Quantity,
    ) -> Result<Screening, Refusal> {
        let sale = self.sale().ok_or_else(|| self.base.name.not_found())?;
        let terms = sale.terms();
        self.check_eligible(purchase, &terms)?;
        let supply = self.counts.supply(sale);
        supply.check(quantity.0)?;
        Ok(Screening::Admit {
            terms,
            free: supply.free,
            pool: 0,
        })
    }

    pub fn define(&mut self, sale: &Sale) -> Result<Answer, Refusal> {
        sale.validate()?;
        let Some(existing) = self.sale() else {
            return Ok(self.put(sale.clone(), true));
        };
        if let Some(field) = json::difference(&existing.with_defaults(), &sale.with_defaults()) {
            let detail =
                format!("the sale exists with a different `{field}`; change it with PATCH");
            return Err(Code::Conflict.because(detail));
        }
        Ok(Answer::Sale {
            sale: Arc::clone(existing),
            counts: self.counts,
            created: false,
        })
    }

    pub fn edit(&mut self, patch: &Object) -> Result<Answer, Refusal> {
        let existing = self.sale().ok_or_else(|| self.base.name.not_found())?;
        let sale: Sale = json::patched::<Sale>(existing, patch)?;
        sale.validate()?;
        let stock = sale.stock.0;
        let taken = self.counts.taken();
        if stock < taken {
            let detail =
                format!("stock: {stock} is below the {taken} units sold, held or withdrawn");
            return Err(Code::Conflict.because(detail));
        }
        if self.pseudonym_hashes().next().is_some()
            && sale.closes_at.is_none_or(|end| end > self.context.now)
        {
            return Err(Code::Conflict
                .because("closes_at: a buyer has been erased, so the sale cannot open again"));
        }
        Ok(self.put(sale, false))
    }

    fn put(&mut self, sale: Sale, created: bool) -> Answer {
        assert!(
            matches!(self.kind, DraftKind::Sale(_)),
            "a run has no definition of its own"
        );
        let sale = Arc::new(sale);
        if self.sale() != Some(&sale) {
            let stored = serde_json::Value::from(json::to_object(&sale));
            self.add_effect(Effect::Defined(stored.to_string()));
            self.kind = DraftKind::Sale(Some(Cow::Owned(sale.clone())));
        }
        Answer::Sale {
            sale,
            counts: self.counts,
            created,
        }
    }
}
