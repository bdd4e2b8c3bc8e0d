//! The part of the trial that sells baskets: sales with items, pools, limits, phases and merchant codes.

mod codes;
pub mod crowd;
pub mod evidence;
mod ledger;
pub mod notes;
mod payments;
mod rules;
pub mod sell_out;
#[cfg(test)]
mod tests;
mod tickets;
