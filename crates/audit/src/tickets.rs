//! The check that each ticket of an order was redeemed, or refunded, only once.

use std::collections::HashMap;

use rushgate_domain::order::{Cause, Order, Status};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Valid,
    Redeemed,
    Cancelled,
}

/// What is wrong with the revisions that are about single tickets.
pub(crate) fn check_history(order: &Order) -> Vec<String> {
    let mut problems = Vec::new();
    let mut states = HashMap::new();
    // The state of the tickets that are not in `states`.
    let mut others = State::Valid;
    for revision in order.past.iter().chain([&order.current]) {
        let Some(ticket) = revision.ticket else {
            if revision.status == Status::Redeemed && revision.cause.is_none() {
                states.retain(|_, state| *state != State::Valid);
                others = State::Redeemed;
            } else if revision.cause == Some(Cause::Unredeemed) {
                let scanned = states.values().filter(|state| **state == State::Redeemed);
                if scanned.count() == revision.quantity.0 as usize {
                    states.retain(|_, state| *state != State::Redeemed);
                }
                others = State::Valid;
            }
            continue;
        };
        let (needed, result, action) = match revision.cause {
            Some(Cause::TicketRedeemed) => (State::Valid, State::Redeemed, "redeems"),
            Some(Cause::TicketUnredeemed) => (State::Redeemed, State::Valid, "unredeems"),
            _ => (State::Valid, State::Cancelled, "cancels"),
        };
        let exists = order
            .past
            .first()
            .is_some_and(|first| ticket < first.quantity.0);
        if states.insert(ticket, result).unwrap_or(others) != needed || !exists {
            problems.push(format!(
                "{action} ticket {} when it may not",
                u64::from(ticket) + 1
            ));
        }
    }
    problems
}
