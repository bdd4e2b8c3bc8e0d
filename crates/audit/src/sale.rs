//! The recount of a sale's items, pools, phases, limits and merchant codes.

use std::collections::HashMap;

use rushgate_domain::order::{Cause, Order, Status};
use rushgate_domain::sale::{Item, Phase, Sale};
use rushgate_domain::values::{BuyerId, ItemName, PhaseName};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Limit<'a> {
    Items(usize),
    Phase(&'a PhaseName),
}

pub(crate) struct SaleRecount<'a> {
    sale: &'a Sale,
    items: HashMap<ItemName, ItemRecount>,
    phases: HashMap<&'a PhaseName, (&'a Phase, i64)>,
    units_of_buyers: HashMap<(BuyerId, Limit<'a>), i64>,
    limits_since: u32,
}

#[derive(Default)]
struct ItemRecount {
    definition: Item,
    /// Each limit that covers it, and that limit's `max`.
    limits: Vec<(usize, i64)>,
    /// Units that are held, sold or withdrawn.
    taken: i64,
    /// Refunded units whose merchant code stays used.
    spent: i64,
    uploaded_codes: i64,
    last_code: i64,
    /// The first number and the count of each line's merchant codes.
    issued_codes: Vec<(i64, i64)>,
}

/// What has become of the units of one line.
#[derive(Clone, Copy, Default)]
struct LineUnits {
    /// Those that were not cancelled on their own.
    kept: i64,
    withdrawn: i64,
}

fn units_of_lines(order: &Order) -> Vec<LineUnits> {
    let ordered = order.lines.iter().map(|line| i64::from(line.quantity.0));
    let mut lines: Vec<_> = ordered
        .clone()
        .map(|kept| LineUnits { kept, withdrawn: 0 })
        .collect();
    let revisions = order.past.iter().chain([&order.current]);
    for (before, after) in revisions.clone().zip(revisions.skip(1)) {
        let withdraws = after.withdrawn > before.withdrawn;
        if after.cause == Some(Cause::TicketCancelled) {
            let mut end = 0;
            let position = ordered.clone().position(|quantity| {
                end += quantity;
                after.ticket.is_some_and(|ticket| i64::from(ticket) < end)
            });
            if let Some(line) = position.map(|position| &mut lines[position]) {
                line.kept -= 1;
                line.withdrawn += i64::from(withdraws);
            }
        } else if withdraws {
            for line in &mut lines {
                line.withdrawn += line.kept;
            }
        }
    }
    lines
}

impl<'a> SaleRecount<'a> {
    /// `codes` has each item's number of merchant codes, and the highest number among them.
    pub fn new(sale: &'a Sale, limits_since: u32, codes: Vec<(ItemName, i64, i64)>) -> Self {
        let recount = |(name, definition)| {
            (
                name,
                ItemRecount {
                    definition,
                    ..ItemRecount::default()
                },
            )
        };
        let mut items: HashMap<_, _> = sale.all_items().map(recount).collect();
        for (position, limit) in sale.limits.iter().flatten().enumerate() {
            for name in &limit.items {
                items
                    .entry(name.clone())
                    .or_default()
                    .limits
                    .push((position, limit.max.0.into()));
            }
        }
        for (name, count, last) in codes {
            let item = items.entry(name).or_default();
            item.uploaded_codes = count;
            item.last_code = last;
        }
        Self {
            sale,
            items,
            phases: sale
                .phases
                .iter()
                .map(|phase| (&phase.name, (phase, 0)))
                .collect(),
            units_of_buyers: HashMap::new(),
            limits_since,
        }
    }

    /// Adds what is wrong with the order to `problems`.
    pub fn add(&mut self, order: &Order, problems: &mut Vec<String>) {
        let is_live = !matches!(order.current.status, Status::Expired | Status::Cancelled);
        let was_confirmed = order
            .revisions()
            .any(|revision| revision.status == Status::Confirmed);
        let units = units_of_lines(order);
        if units.iter().map(|line| line.kept).sum::<i64>() != i64::from(order.current.quantity.0) {
            problems.push("has lines that do not add up to its quantity".into());
        }
        let mut limits = Vec::new();
        for (line, units) in order.lines.iter().zip(units) {
            let live = if is_live { units.kept } else { 0 };
            let taken = live + units.withdrawn;
            if taken == 0 && line.first_code.is_none() {
                continue;
            }
            let Some(item) = self.items.get_mut(&line.item) else {
                problems.push(format!(
                    "has units of `{}`, which is not an item of the sale",
                    line.item
                ));
                continue;
            };
            item.taken += taken;
            if line.first_code.is_some() != (item.definition.codes && was_confirmed) {
                problems.push(format!(
                    "should have merchant codes of `{}` only if it was confirmed",
                    line.item
                ));
            }
            if let Some(first) = line.first_code {
                item.issued_codes
                    .push((first.into(), line.quantity.0.into()));
                item.spent += i64::from(line.quantity.0) - taken;
            }
            limits.extend(
                item.limits
                    .iter()
                    .map(|(position, most)| (Limit::Items(*position), *most, live)),
            );
            let Some(name) = order.phase.as_ref().filter(|_| taken > 0) else {
                continue;
            };
            let Some((phase, taken_in_phase)) = self.phases.get_mut(name) else {
                problems.push(format!(
                    "has units in `{name}`, which is not a phase of the sale"
                ));
                continue;
            };
            *taken_in_phase += taken;
            limits.extend(
                phase
                    .per_buyer
                    .map(|most| (Limit::Phase(&phase.name), most.0.into(), live)),
            );
        }
        for (limit, most, live) in limits.into_iter().filter(|(.., live)| *live > 0) {
            let units = self
                .units_of_buyers
                .entry((order.buyer.clone(), limit))
                .or_default();
            *units += live;
            // An older order may have been made under a limit that was higher, or absent.
            if *units > most && order.serial.0 > self.limits_since {
                problems.push(match limit {
                    Limit::Items(position) => {
                        format!("takes its buyer past limits[{position}] of {most}")
                    }
                    Limit::Phase(name) => {
                        format!("takes its buyer past the limit of {most} in phase `{name}`")
                    }
                });
            }
        }
    }

    /// What is wrong with the sale as a whole.
    pub fn finish(mut self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut check = |what: String, taken: i64, stock: Option<i64>| {
            if let Some(stock) = stock.filter(|stock| taken > *stock) {
                problems.push(format!(
                    "oversold: its orders take {taken} of {what}, which has {stock}"
                ));
            }
        };
        let mut taken_in_pools = HashMap::<_, i64>::new();
        for (name, definition) in &self.sale.items {
            let item = &self.items[name];
            let stock = definition.stock.map(|stock| stock.0 as i64);
            let stock = stock.or(definition.codes.then_some(item.uploaded_codes));
            check(format!("item `{name}`"), item.taken + item.spent, stock);
            for pool in &definition.pools {
                *taken_in_pools.entry(pool).or_default() += item.taken;
            }
        }
        for (name, pool) in &self.sale.pools {
            let taken = taken_in_pools.get(name).copied().unwrap_or(0);
            check(format!("pool `{name}`"), taken, Some(pool.stock.0 as i64));
        }
        for phase in &self.sale.phases {
            let taken = self.phases[&phase.name].1;
            check(
                format!("phase `{}`", phase.name),
                taken,
                phase.stock.map(|stock| stock.0 as i64),
            );
        }
        for (name, item) in &mut self.items {
            item.issued_codes.sort_unstable();
            let mut next = 0;
            for (first, count) in &item.issued_codes {
                if *first < next {
                    problems.push(format!(
                        "merchant code {first} of `{name}` went to two tickets"
                    ));
                }
                next = next.max(first + count);
            }
            if next > item.uploaded_codes || item.last_code >= item.uploaded_codes.max(1) {
                problems.push(format!("some merchant codes of `{name}` are missing"));
            }
        }
        problems
    }
}
