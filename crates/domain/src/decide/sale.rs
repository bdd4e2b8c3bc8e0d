//! The rules that only a purchase from a sale has: its lines, who may buy, and the phase that it uses.

use smallvec::SmallVec;

use super::basket::{Basket, Wanted};
use super::buy::{Route, needs_place, no_admitted_place};
use super::{Admission, Draft};
use crate::basket::Line;
use crate::command::{Purchase, RequestedItems};
use crate::order::Order;
use crate::sale::Rules;
use crate::values::MAX_JSON_INTEGER;
use crate::{Code, Moment, Refusal};

type WantedLines = SmallVec<[Wanted; 4]>;

/// How a sale would fill a purchase that it does not refuse.
pub(super) struct Plan {
    pub admission: Admission,
    lines: WantedLines,
    phase: Option<usize>,
}

fn find_items(rules: &Rules, items: &RequestedItems) -> Result<WantedLines, Refusal> {
    let RequestedItems::Lines(lines) = items else {
        if rules.items.len() > 1 {
            return Err(Refusal::invalid(
                "lines",
                "the sale has several items, so name those to order",
            ));
        }
        return Ok(SmallVec::from_elem((0, items.quantity()), 1));
    };
    let mut found = WantedLines::new();
    for (position, line) in lines.iter().enumerate() {
        let Some(item) = rules.items.get_index_of(&line.item) else {
            let detail = format!("the sale has no item `{}`", line.item);
            return Err(Code::Invalid.because(detail).at_line(position, &line.item));
        };
        found.push((item, line.quantity));
    }
    Ok(found)
}

fn check_validity(rules: &Rules, lines: &[Wanted], now: Moment) -> Result<(), Refusal> {
    for (position, (item, _)) in lines.iter().enumerate() {
        let (name, item) = rules
            .items
            .get_index(*item)
            .expect("the item has been found");
        if item.definition.is_over(now) {
            let detail = format!("item `{name}` is past its `valid_until`");
            return Err(Code::Closed.because(detail).at_line(position, name));
        }
    }
    Ok(())
}

fn check_total(rules: &Rules, lines: &[Wanted]) -> Result<(), Refusal> {
    let cost = |(item, quantity): &Wanted| {
        let price = rules.items[*item]
            .definition
            .price
            .map_or(0, |price| price.0);
        u128::from(price) * u128::from(quantity.0)
    };
    if lines.iter().map(cost).sum::<u128>() > MAX_JSON_INTEGER.into() {
        return Err(Refusal::invalid(
            "quantity",
            format!("the order's total must not pass {MAX_JSON_INTEGER}"),
        ));
    }
    Ok(())
}

impl Draft<'_> {
    pub fn plan(&self, purchase: &Purchase, route: Route) -> Result<Plan, Refusal> {
        let now = self.context.now;
        let ledger = self.existing_sale()?;
        let rules = &*ledger.rules;
        let lines = find_items(rules, &purchase.items)?;
        self.check_has_not_ended()
            .map_err(|ended| Code::Closed.because(ended.detail))?;
        let mut terms = ledger.terms(now);
        // All phases lie after the draw, and an entry for it may be served in any of them.
        let mut later_phases = None;
        if route == Route::Draw {
            terms.opens_at = rules.definition.opens_at;
            later_phases = Some(rules.future_phases(now));
        }
        self.check_open(&terms)?;
        check_validity(rules, &lines, now)?;
        let phases = rules.admitting(
            purchase.applicant(),
            rules
                .open_phases(now)
                .chain(later_phases.into_iter().flatten()),
        )?;
        self.check_turn(purchase, &terms, route)?;
        // A pass for one phase lets its buyer into another only if that jumps nobody.
        let needs_place = needs_place(purchase, &terms, route);
        let phases = phases.filter(|phase| {
            !needs_place
                || self.may_pass_into(&rules.definition.phases[*phase].name, purchase.buyer_hash)
        });
        let mut phases = phases.peekable();
        if !rules.phases.is_empty() && phases.peek().is_none() {
            return Err(no_admitted_place());
        }
        let basket = Basket::new(self, ledger, purchase.buyer_hash, &lines);
        let (phase, scarcest) = basket
            .fit(phases)
            .map_err(|shortage| match &purchase.items {
                RequestedItems::Lines(lines) => basket
                    .explain(shortage)
                    .at_line(shortage.line, &lines[shortage.line].item),
                _ => basket.explain(shortage),
            })?;
        check_total(rules, &lines)?;
        let admission = Admission {
            terms,
            free: scarcest.free,
            pool: scarcest.counter as u32,
        };
        drop(basket);
        Ok(Plan {
            admission,
            lines,
            phase,
        })
    }

    pub fn fill_lines(&self, order: &mut Order, plan: &Plan) {
        let rules = &self.sale().expect("only a sale makes a plan").rules;
        for (item, quantity) in &plan.lines {
            let (name, item) = rules.items.get_index(*item).expect("the plan has found it");
            order.lines.push(Line {
                item: name.clone(),
                quantity: *quantity,
                price: item.definition.price,
                first_code: None,
            });
        }
        order.phase = plan
            .phase
            .map(|phase| rules.definition.phases[phase].name.clone());
        order.currency = rules.definition.currency;
    }

    /// Whether an expired order fits again, in the phase that it was made in.
    pub fn has_room_for(&self, order: &Order) -> bool {
        let fits = || {
            self.check_has_not_ended().ok()?;
            let ledger = self.sale()?;
            let rules = &ledger.rules;
            let find = |line: &Line| Some((rules.items.get_index_of(&line.item)?, line.quantity));
            let lines: WantedLines = order.lines.iter().map(find).collect::<Option<_>>()?;
            check_validity(rules, &lines, self.context.now).ok()?;
            let phase = match &order.phase {
                Some(name) => Some(rules.phases.get_index_of(name)?),
                // Only phases may bound an item, and this order was made before there were any.
                None if lines
                    .iter()
                    .any(|(item, _)| rules.items[*item].definition.is_unbounded()) =>
                {
                    return None;
                }
                None => None,
            };
            Basket::new(self, ledger, order.buyer_hash, &lines)
                .fit(phase.into_iter())
                .ok()
        };
        fits().is_some()
    }
}
