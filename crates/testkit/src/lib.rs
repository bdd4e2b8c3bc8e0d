//! Real servers for tests and benchmarks: each is private, listens on loopback, and ends with the
//! process that started it.

pub mod certificates;
pub mod cluster;
pub mod database;
pub mod node;
pub mod pgbouncer;
pub mod process;
pub mod proxy;
pub mod redis;
pub mod replication;
pub mod sentinel;
