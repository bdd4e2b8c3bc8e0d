//! The checks that a definition must pass by itself, whatever has been sold.

use std::fmt::Display;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::{DEFAULT_ITEM, Item, Requirements, Sale};
use crate::values::MAX_JSON_INTEGER;
use crate::{Code, Moment, Refusal};

const MAX_ITEMS: usize = 1000;
const MAX_POOLS: usize = 1000;
const MAX_LIMITS: usize = 2000;
const MAX_PHASES: usize = 400;
const MAX_ACCESS_CODES: usize = 10_000;
/// These two bound the work that one line of an order takes.
const MAX_POOLS_PER_ITEM: usize = 10;
const MAX_LIMITS_PER_ITEM: usize = 10;
const MAX_CLAIMS: usize = 100;
const MAX_CLAIM_DEPTH: usize = 8;

type Checked = Result<(), Refusal>;

fn check_count(field: impl Display, count: usize, most: usize) -> Checked {
    if count > most {
        return Err(Refusal::invalid(
            field,
            format!("expected up to {most}, not {count}"),
        ));
    }
    Ok(())
}

fn check_period(field: impl Display, start: Option<Moment>, end: Option<Moment>) -> Checked {
    match start.zip(end) {
        Some((start, end)) if end <= start => Err(Refusal::invalid(
            field,
            format!("must be after the start, {start}"),
        )),
        _ => Ok(()),
    }
}

impl Sale {
    pub fn validate(&self) -> Checked {
        match (self.stock, self.items.is_empty()) {
            (None, true) => {
                return Err(Code::Invalid
                    .because("missing field `stock`: a sale needs either `stock` or `items`"));
            }
            (Some(_), false) => {
                let problem = "a sale with `items` has none of its own; to share one, put the items in a pool";
                return Err(Refusal::invalid("stock", problem));
            }
            _ => {}
        }
        check_count("items", self.items.len(), MAX_ITEMS)?;
        check_count("pools", self.pools.len(), MAX_POOLS)?;
        if self.stock.is_some() && !self.pools.is_empty() {
            return Err(Refusal::invalid("pools", "only `items` can draw on a pool"));
        }
        self.validate_phases()?;
        let phases_bound_it =
            !self.phases.is_empty() && self.phases.iter().all(|phase| phase.stock.is_some());
        for (name, item) in &self.items {
            self.validate_item(&format!("items.{name}"), item, phases_bound_it)?;
        }
        self.validate_limits()?;
        if let Some(requirements) = &self.requires {
            requirements.validate("requires")?;
        }
        let codes = self
            .all_requirements()
            .flat_map(|it| &it.access_codes)
            .flatten();
        check_count("access_codes", codes.count(), MAX_ACCESS_CODES)?;
        let price = self.price.map_or(0, |price| price.0);
        let limit = self.buyer_limit().map_or(1, |limit| limit.0);
        if price.saturating_mul(limit.into()) > MAX_JSON_INTEGER {
            let problem = format!("times per_buyer must not pass {MAX_JSON_INTEGER}");
            return Err(Refusal::invalid("price", problem));
        }
        self.terms().validate()
    }

    /// An edit may close a sale before its phases or its draw, but a new sale like that is a mistake.
    pub(crate) fn validate_new(&self) -> Checked {
        let draw_at = self.draw.map(|draw| draw.at);
        check_period("draw.at", self.opens_at, draw_at)?;
        if draw_at
            .zip(self.closes_at)
            .is_some_and(|(draw_at, closes_at)| closes_at <= draw_at)
        {
            return Err(Refusal::invalid(
                "draw.at",
                "must be before `closes_at`, or nobody could be served",
            ));
        }
        for (index, phase) in self.phases.iter().enumerate() {
            let opens_at = phase.opens_at.max(self.opens_at).max(draw_at);
            let closes_at = phase.closes_at.into_iter().chain(self.closes_at).min();
            if opens_at
                .zip(closes_at)
                .is_some_and(|(opens_at, closes_at)| closes_at <= opens_at)
            {
                let problem = "it lies outside the sale's own `opens_at` and `closes_at`, or before its draw, so it would never open";
                return Err(Refusal::invalid(format_args!("phases[{index}]"), problem));
            }
        }
        Ok(())
    }

    fn validate_item(&self, field: &str, item: &Item, phases_bound_it: bool) -> Checked {
        check_count(
            format_args!("{field}.pools"),
            item.pools.len(),
            MAX_POOLS_PER_ITEM,
        )?;
        for (index, pool) in item.pools.iter().enumerate() {
            let problem = if !self.pools.contains_key(pool) {
                format!("the sale has no pool `{pool}`")
            } else if item.pools[..index].contains(pool) {
                format!("`{pool}` is named twice")
            } else {
                continue;
            };
            return Err(Refusal::invalid(
                format_args!("{field}.pools[{index}]"),
                problem,
            ));
        }
        if item.codes && item.stock.is_some() {
            let problem = "with `codes`, the stock is the number of codes uploaded";
            return Err(Refusal::invalid(format_args!("{field}.stock"), problem));
        }
        if item.is_unbounded() && !phases_bound_it {
            let problem = "nothing limits how many are sold; give it `stock`, `pools` or `codes`";
            return Err(Refusal::invalid(field, problem));
        }
        if item.valid_seconds.is_some_and(|seconds| seconds.0 == 0) {
            let problem = "at 0 no ticket could ever be redeemed";
            return Err(Refusal::invalid(
                format_args!("{field}.valid_seconds"),
                problem,
            ));
        }
        check_period(
            format_args!("{field}.valid_until"),
            item.valid_from,
            item.valid_until,
        )
    }

    fn validate_limits(&self) -> Checked {
        let limits = self.limits.as_deref().unwrap_or_default();
        check_count("limits", limits.len(), MAX_LIMITS)?;
        let mut limits_of_item = HashMap::<_, Vec<usize>>::default();
        for (index, limit) in limits.iter().enumerate() {
            let field = format!("limits[{index}].items");
            if limit.items.is_empty() {
                return Err(Refusal::invalid(field, "name at least one item"));
            }
            for item in &limit.items {
                let exists = self.items.contains_key(item)
                    || self.stock.is_some() && **item == *DEFAULT_ITEM;
                let earlier = limits_of_item.entry(item).or_default();
                let problem = if !exists {
                    format!("the sale has no item `{item}`")
                } else if earlier.contains(&index) {
                    format!("`{item}` is named twice")
                } else if earlier.len() == MAX_LIMITS_PER_ITEM {
                    format!("`{item}` is in more than {MAX_LIMITS_PER_ITEM} limits")
                } else {
                    earlier.push(index);
                    continue;
                };
                return Err(Refusal::invalid(field, problem));
            }
        }
        Ok(())
    }

    fn validate_phases(&self) -> Checked {
        check_count("phases", self.phases.len(), MAX_PHASES)?;
        let mut names = HashSet::default();
        for (index, phase) in self.phases.iter().enumerate() {
            if !names.insert(&phase.name) {
                let problem = format!("`{}` is defined twice", phase.name);
                return Err(Refusal::invalid(
                    format_args!("phases[{index}].name"),
                    problem,
                ));
            }
            check_period(
                format_args!("phases[{index}].closes_at"),
                phase.opens_at,
                phase.closes_at,
            )?;
            if let Some(requirements) = &phase.requires {
                let field = format!("phases[{index}].requires");
                requirements.validate(&field)?;
                if let Some(of_sale) = self
                    .requires
                    .as_ref()
                    .and_then(|it| it.access_codes.as_ref())
                    && requirements
                        .access_codes
                        .as_ref()
                        .is_some_and(|codes| codes.is_disjoint(of_sale))
                {
                    let problem =
                        "an order has one code, and none of these is also among the sale's own";
                    return Err(Refusal::invalid(
                        format_args!("{field}.access_codes"),
                        problem,
                    ));
                }
            }
        }
        Ok(())
    }
}

/// An empty list or object would match every token, and a null would be lost in the next merge patch.
fn is_definite(value: &Value, depth: usize) -> bool {
    let is_inner_definite = |inner| depth > 0 && is_definite(inner, depth - 1);
    match value {
        Value::Null => false,
        Value::Array(all) => !all.is_empty() && all.iter().all(is_inner_definite),
        Value::Object(members) => !members.is_empty() && members.values().all(is_inner_definite),
        _ => true,
    }
}

impl Requirements {
    fn validate(&self, field: &str) -> Checked {
        if self
            .access_codes
            .as_ref()
            .is_some_and(|codes| codes.is_empty())
        {
            let problem = "give at least one code, or leave it out";
            return Err(Refusal::invalid(
                format_args!("{field}.access_codes"),
                problem,
            ));
        }
        if let Some(claims) = &self.claims {
            let field = format!("{field}.claims");
            if claims.is_empty() {
                return Err(Refusal::invalid(
                    field,
                    "give at least one claim, or leave it out",
                ));
            }
            check_count(field, claims.len(), MAX_CLAIMS)?;
        }
        for (name, value) in self.claims.iter().flatten() {
            if !is_definite(value, MAX_CLAIM_DEPTH) {
                let problem = format!(
                    "expected a value that is not null or empty, nested up to {MAX_CLAIM_DEPTH} deep"
                );
                return Err(Refusal::invalid(
                    format_args!("{field}.claims.{name}"),
                    problem,
                ));
            }
        }
        Ok(())
    }
}
