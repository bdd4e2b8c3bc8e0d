//! Whole clusters of real processes, and the fault trial that runs on them. Nothing here links the
//! product: it is known only through its binary, its HTTP interface and its database.

pub mod api;
pub mod checker;
mod crowd;
mod faults;
mod items;
mod itineraries;
mod queues;
pub mod shop;
pub mod sql;
pub mod trial;
