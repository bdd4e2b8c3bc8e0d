//! A sale as a list of single units, which is recounted for every question.

use std::ops::Range;

use rushgate_domain::Moment;
use serde_json::{Value, json};

const HOLD: i64 = 6;
const PER_BUYER: u32 = 7;
const HALL: u32 = 10;
const LIMIT: u32 = 4;
const SEATS: u32 = 5;
const PARKING: u32 = 6;
const COUPON: usize = 2;
/// Each phase's window in seconds, its stock and its limit. The first needs the access code.
const PHASES: [(Range<i64>, u32, u32); 3] = [(0..20, 6, 3), (8..30, 12, 5), (34..500, 99, 99)];

pub fn definition(start: Moment) -> Value {
    let phase = |index: usize| {
        let (window, stock, per_buyer) = &PHASES[index];
        json!({
            "name": super::PHASES[index], "stock": stock, "per_buyer": per_buyer,
            "opens_at": start.plus_seconds(window.start), "closes_at": start.plus_seconds(window.end),
            "requires": (index == 0).then(|| json!({"access_codes": ["early"]})),
        })
    };
    json!({
        "per_buyer": PER_BUYER, "hold_seconds": HOLD, "max_lapses": 10_000,
        "pools": {"hall": {"stock": HALL}},
        "items": {
            "default": {"pools": ["hall"]}, "seat": {"stock": SEATS, "pools": ["hall"]},
            "coupon": {"codes": true, "pools": ["hall"]}, "parking": {"stock": PARKING},
        },
        "limits": [{"items": ["default", "seat"], "max": LIMIT}],
        "phases": [phase(0), phase(1), phase(2)],
    })
}

#[derive(Clone, Debug)]
pub enum Step {
    Buy {
        buyer: u8,
        lines: Vec<(usize, u32)>,
        has_code: bool,
    },
    Confirm(usize, u8),
    Cancel(usize, bool),
    Redeem(usize),
    Unredeem(usize),
    RedeemTicket(usize, u32),
    UnredeemTicket(usize, u32),
    RefundTicket(usize, u32, bool),
    Edit {
        hall: u32,
        limit: u32,
        has_spare: bool,
    },
    AddCodes,
    Expire,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Held,
    Expired,
    Valid,
    Scanned,
    RedeemedWithOrder,
    Restocked,
    Withdrawn,
}

use State::{Expired, Held, RedeemedWithOrder, Restocked, Scanned, Valid, Withdrawn};

const LIVE: [State; 4] = [Held, Valid, Scanned, RedeemedWithOrder];

#[derive(Clone)]
struct Unit {
    item: usize,
    state: State,
    code: Option<u32>,
}

impl Unit {
    fn is_taken(&self) -> bool {
        LIVE.contains(&self.state) || self.state == Withdrawn
    }
}

#[derive(Clone)]
pub struct Order {
    buyer: u8,
    pub phase: usize,
    units: Vec<Unit>,
    deadline: i64,
    was_confirmed: bool,
    pub payments: Vec<u8>,
}

impl Order {
    fn has(&self, states: &[State]) -> bool {
        self.units.iter().any(|unit| states.contains(&unit.state))
    }

    fn change(&mut self, from: &[State], to: State) {
        for unit in self
            .units
            .iter_mut()
            .filter(|unit| from.contains(&unit.state))
        {
            unit.state = to;
        }
    }

    pub fn status(&self) -> &'static str {
        let by_precedence = [
            (Held, "held"),
            (Expired, "expired"),
            (Valid, "confirmed"),
            (Scanned, "redeemed"),
            (RedeemedWithOrder, "redeemed"),
        ];
        let found = by_precedence
            .into_iter()
            .find(|(state, _)| self.has(&[*state]));
        found.map_or("cancelled", |(_, status)| status)
    }

    pub fn tickets(&self) -> Vec<(&'static str, Option<u32>)> {
        let ticket = |unit: &Unit| match unit.state {
            Valid => ("valid", unit.code),
            Scanned | RedeemedWithOrder => ("redeemed", unit.code),
            _ => ("cancelled", unit.code),
        };
        self.units
            .iter()
            .filter(|_| self.was_confirmed)
            .map(ticket)
            .collect()
    }
}

/// Nothing, or the refusal's code.
type Outcome = Result<(), &'static str>;

fn require(condition: bool, code: &'static str) -> Outcome {
    condition.then_some(()).ok_or(code)
}

pub struct Model {
    pub orders: Vec<Order>,
    pub now: i64,
    pub codes: u32,
    pub has_ended: bool,
    hall: u32,
    limit: u32,
}

impl Model {
    pub fn new() -> Self {
        Self {
            orders: Vec::new(),
            now: 0,
            codes: 0,
            has_ended: false,
            hall: HALL,
            limit: LIMIT,
        }
    }

    fn count(&self, is_counted: impl Fn(&Order, &Unit) -> bool) -> u32 {
        let of_order = |order: &Order| {
            order
                .units
                .iter()
                .filter(|unit| is_counted(order, unit))
                .count() as u32
        };
        self.orders.iter().map(of_order).sum()
    }

    pub fn taken_of_item(&self, item: usize) -> u32 {
        self.count(|_, unit| unit.item == item && (unit.is_taken() || unit.code.is_some()))
    }

    pub fn taken_of_hall(&self) -> u32 {
        self.count(|_, unit| unit.item <= COUPON && unit.is_taken())
    }

    pub fn taken_of_phase(&self, phase: usize) -> u32 {
        self.count(|order, unit| order.phase == phase && unit.is_taken())
    }

    /// The sale as it would be with this order and, if `keeps_holds` is false, without any other hold.
    fn with(&self, order: &Order, keeps_holds: bool) -> Self {
        let mut orders = self.orders.clone();
        orders.retain(|order| keeps_holds || order.status() != "held");
        orders.push(order.clone());
        Self { orders, ..*self }
    }

    fn units_of(&self, buyer: u8, is_counted: impl Fn(&Order, &Unit) -> bool) -> u32 {
        self.count(|order, unit| {
            order.buyer == buyer && LIVE.contains(&unit.state) && is_counted(order, unit)
        })
    }

    fn check_phase(&self, order: &Order) -> Outcome {
        let (_, stock, limit) = PHASES[order.phase];
        let in_phase = self
            .with(order, true)
            .units_of(order.buyer, |other, _| other.phase == order.phase);
        require(in_phase <= limit, "limit_reached")?;
        require(
            self.with(order, false).taken_of_phase(order.phase) <= stock,
            "sold_out",
        )?;
        require(
            self.with(order, true).taken_of_phase(order.phase) <= stock,
            "all_held",
        )
    }

    fn check_stock(&self, order: &Order) -> Outcome {
        let fits = |sale: Self| {
            let stocks = [u32::MAX, SEATS, self.codes, PARKING];
            sale.taken_of_hall() <= self.hall
                && (0..4).all(|item| sale.taken_of_item(item) <= stocks[item])
        };
        require(fits(self.with(order, false)), "sold_out")?;
        require(fits(self.with(order, true)), "all_held")
    }

    fn check_limits(&self, order: &Order) -> Outcome {
        let after = self.with(order, true);
        let is_limited = order.units.iter().any(|unit| unit.item < COUPON);
        let fits =
            !is_limited || after.units_of(order.buyer, |_, unit| unit.item < COUPON) <= self.limit;
        require(
            fits && after.units_of(order.buyer, |_, _| true) <= PER_BUYER,
            "limit_reached",
        )
    }

    fn buy(&mut self, buyer: u8, lines: &[(usize, u32)], has_code: bool) -> Outcome {
        require(!self.has_ended, "closed")?;
        let open: Vec<_> = (0..3)
            .filter(|phase| PHASES[*phase].0.contains(&self.now))
            .collect();
        require(!open.is_empty(), "not_open")?;
        let unit = |(item, quantity): &(usize, u32)| {
            vec![
                Unit {
                    item: *item,
                    state: Held,
                    code: None
                };
                *quantity as usize
            ]
        };
        let in_phase = |phase| Order {
            buyer,
            phase,
            units: lines.iter().flat_map(unit).collect(),
            deadline: self.now + HOLD,
            was_confirmed: false,
            payments: Vec::new(),
        };
        let candidates: Vec<_> = open
            .into_iter()
            .filter(|phase| *phase > 0 || has_code)
            .map(in_phase)
            .collect();
        let first = candidates.first().ok_or("not_eligible")?;
        self.check_limits(first)?;
        let with_outcome = |outcome| {
            candidates
                .iter()
                .find(|order| self.check_phase(order) == outcome)
        };
        let Some(order) = with_outcome(Ok(())) else {
            with_outcome(Err("all_held")).map_or_else(|| self.check_phase(first), |_| Ok(()))?;
            return self.check_stock(first).and(Err("all_held"));
        };
        self.check_stock(order)?;
        self.orders.push(order.clone());
        Ok(())
    }

    fn confirm(&mut self, index: usize, reference: u8) -> Outcome {
        let mut revived = self.orders[index].clone();
        revived.change(&[Expired], Held);
        let fits = self
            .check_limits(&revived)
            .and(self.check_phase(&revived))
            .and(self.check_stock(&revived))
            .is_ok();
        let mut next_code = self.taken_of_item(COUPON)
            - self.count(|_, unit| unit.item == COUPON && unit.state == Held);
        let order = &mut self.orders[index];
        let is_first = order.payments.is_empty();
        if !order.payments.contains(&reference) {
            order.payments.push(reference);
        }
        require(order.payments[0] == reference, "conflict")?;
        if order.has(&[Held]) || order.has(&[Expired]) && is_first && fits && !self.has_ended {
            order.change(&[Held, Expired], Valid);
            order.was_confirmed = true;
            for unit in order.units.iter_mut().filter(|unit| unit.item == COUPON) {
                unit.code = Some(next_code);
                next_code += 1;
            }
        }
        require(order.status() != "expired", "hold_expired")?;
        require(order.status() != "cancelled", "conflict")
    }

    fn change_ticket(&mut self, order: usize, ticket: u32, from: &[State], to: State) -> Outcome {
        let order = self
            .orders
            .get_mut(order)
            .filter(|order| order.was_confirmed);
        let unit = order
            .and_then(|order| order.units.get_mut(ticket as usize))
            .ok_or("not_found")?;
        require(from.contains(&unit.state), "conflict")?;
        unit.state = to;
        Ok(())
    }

    pub fn cancel_all(&mut self) {
        self.orders
            .iter_mut()
            .for_each(|order| order.change(&LIVE, Restocked));
    }

    pub fn apply(&mut self, step: &Step) -> Outcome {
        let cancelled = |restock| if restock { Restocked } else { Withdrawn };
        match *step {
            Step::Buy {
                buyer,
                ref lines,
                has_code,
            } => return self.buy(buyer, lines, has_code),
            Step::RedeemTicket(order, ticket) => {
                return self.change_ticket(order, ticket, &[Valid], Scanned);
            }
            Step::UnredeemTicket(order, ticket) => {
                return self.change_ticket(order, ticket, &[Scanned, RedeemedWithOrder], Valid);
            }
            Step::RefundTicket(order, ticket, restock) => {
                return self.change_ticket(order, ticket, &[Valid], cancelled(restock));
            }
            Step::Confirm(order, _)
            | Step::Cancel(order, _)
            | Step::Redeem(order)
            | Step::Unredeem(order)
                if order >= self.orders.len() =>
            {
                return Err("not_found");
            }
            Step::Confirm(order, reference) => return self.confirm(order, reference),
            Step::Cancel(order, restock) => {
                require(
                    !self.orders[order].has(&[Scanned, RedeemedWithOrder]),
                    "conflict",
                )?;
                self.orders[order].change(&[Held, Valid], cancelled(restock));
            }
            Step::Redeem(order) => {
                require(self.orders[order].status() == "confirmed", "conflict")?;
                self.orders[order].change(&[Valid], RedeemedWithOrder);
            }
            Step::Unredeem(order) => {
                let order = &mut self.orders[order];
                require(order.status() == "redeemed", "conflict")?;
                let undone = if order.has(&[RedeemedWithOrder]) {
                    RedeemedWithOrder
                } else {
                    Scanned
                };
                order.change(&[undone], Valid);
            }
            Step::Edit { hall, limit, .. } => {
                require(!self.has_ended && hall >= self.taken_of_hall(), "conflict")?;
                self.hall = hall;
                self.limit = limit;
            }
            Step::AddCodes => {
                require(!self.has_ended, "conflict")?;
                self.codes += 2;
            }
            Step::Expire => {
                let overdue = self
                    .orders
                    .iter_mut()
                    .filter(|order| order.deadline <= self.now);
                overdue.for_each(|order| order.change(&[Held], Expired));
            }
        }
        Ok(())
    }
}
