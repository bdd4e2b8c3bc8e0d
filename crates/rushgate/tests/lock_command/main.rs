//! `rushgate lock`, through the real binary.

mod faults;
mod host;
mod running;
mod servers;
