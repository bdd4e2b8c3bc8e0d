//! The gate: what a purchase has to pass before it may join its queue.

mod broker;
mod guesses;
mod limiter;
mod memory_permits;
mod permit_request;
pub(crate) mod proof;
mod redis_gate;
mod redis_permits;
#[cfg(test)]
mod tests;

pub(crate) use broker::{Permit, PermitBroker};
pub(crate) use guesses::Guesses;
pub(crate) use limiter::BuyerRates;
pub use limiter::Limiter;
pub(crate) use permit_request::{Denial, PermitRequest};
pub(crate) use redis_gate::RedisGate;
