//! The model of the store: its tables, and a primary server with a synchronous standby.

mod server;
mod tables;

pub use server::{Server, TransactionId};
pub use tables::{InventoryRows, Tables};
