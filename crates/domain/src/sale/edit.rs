//! The changes of a definition that would harm an order.

use std::fmt::Display;

use super::{Counter, Item, Ledger};
use crate::{Code, Moment, Refusal};

type Checked = Result<(), Refusal>;

fn conflict(field: impl Display, problem: impl Display) -> Checked {
    Err(Code::Conflict.because(format!("{field}: {problem}")))
}

fn check_stock(field: impl Display, counter: &Counter) -> Checked {
    let taken = counter.taken();
    match counter.stock {
        Some(stock) if stock < taken => conflict(
            field,
            format!("{stock} is below the {taken} units sold, held or withdrawn"),
        ),
        _ => Ok(()),
    }
}

/// The member by which tickets would be valid for less time, if there is one.
fn shortened_validity(old: &Item, new: &Item) -> Option<&'static str> {
    let until = |item: &Item| item.valid_until.unwrap_or(Moment::NEVER);
    let seconds = |item: &Item| item.valid_seconds.map_or(u32::MAX, |seconds| seconds.0);
    // `valid_seconds` can count from `valid_from`, so an earlier start may be an earlier end.
    if new.valid_from > old.valid_from
        || new.valid_from < old.valid_from && new.valid_seconds.is_some()
    {
        Some("valid_from")
    } else if until(new) < until(old) {
        Some("valid_until")
    } else if seconds(new) < seconds(old) {
        Some("valid_seconds")
    } else {
        None
    }
}

impl Ledger {
    /// Refuses an edit that would harm an order of this ledger.
    pub(crate) fn check_edit(&self, edited: &Self) -> Checked {
        self.check_items_are_kept(edited)?;
        for (position, name) in self.rules.phases.keys().enumerate() {
            let taken = self.phase_counter(position).taken();
            if taken > 0 && !edited.rules.phases.contains_key(name) {
                let problem = format!(
                    "`{name}` has {taken} units sold, held or withdrawn, so it must stay; close it instead"
                );
                return conflict("phases", problem);
            }
        }
        edited.check_stocks()
    }

    fn check_items_are_kept(&self, edited: &Self) -> Checked {
        for ((name, old), counter) in self.rules.items.iter().zip(&self.counters) {
            let field = format!("items.{name}");
            let old = &old.definition;
            let new = edited.rules.items.get(name).map(|item| &item.definition);
            let codes = self.uploaded_codes(name);
            let taken = counter.taken();
            if taken == 0 {
                if codes > 0 && new.is_none_or(|new| !new.codes) {
                    return conflict(
                        field,
                        format!("it has {codes} merchant codes; delete them first"),
                    );
                }
                continue;
            }
            let because = format!("it has {taken} units sold, held or withdrawn");
            let Some(new) = new else {
                return conflict(
                    field,
                    format!("{because}, so it cannot be removed or renamed"),
                );
            };
            if let Some(pool) = old.pools.iter().find(|pool| !new.pools.contains(pool)) {
                return conflict(
                    field,
                    format!("{because}, so it cannot leave the pool `{pool}`"),
                );
            }
            if new.codes != old.codes {
                return conflict(field, format!("{because}, so `codes` cannot change"));
            }
            if counter.usage.held + counter.usage.sold > 0
                && let Some(member) = shortened_validity(old, new)
            {
                let problem = "the validity of tickets that are sold or held cannot be shortened";
                return conflict(format_args!("{field}.{member}"), problem);
            }
        }
        Ok(())
    }

    fn check_stocks(&self) -> Checked {
        let sale = self.definition();
        if sale.stock.is_some() {
            check_stock("stock", &self.counters[0])?;
        }
        for (name, counter) in sale.items.keys().zip(&self.counters) {
            check_stock(format_args!("items.{name}.stock"), counter)?;
        }
        for (position, name) in sale.pools.keys().enumerate() {
            check_stock(
                format_args!("pools.{name}.stock"),
                self.pool_counter(position),
            )?;
        }
        for (position, phase) in sale.phases.iter().enumerate() {
            let field = format_args!("phases[{position}].stock (`{}`)", phase.name);
            check_stock(field, self.phase_counter(position))?;
        }
        Ok(())
    }

    /// Whether an edit changes a limit other than the sale's own `per_buyer`.
    pub(crate) fn has_other_limits_than(&self, other: &Self) -> bool {
        let of_phases = |ledger: &Self| {
            let phases = ledger.definition().phases.iter();
            let limited = phases.filter_map(|phase| Some((phase.name.clone(), phase.per_buyer?)));
            limited.collect::<Vec<_>>()
        };
        self.definition().limits != other.definition().limits || of_phases(self) != of_phases(other)
    }
}
