//! Runs several real engines against a model of the store, with faults, on virtual time.
//!
//! A run has one thread, one source of randomness and no real I/O, so its seed decides everything.

mod audit;
mod baskets;
mod clients;
mod database;
mod faults;
mod history;
mod itineraries;
mod network;
mod nodes;
mod queues;
mod run;
mod scenario;
mod session;
mod statements;
mod world;

pub use run::{Report, simulate, simulate_many};
