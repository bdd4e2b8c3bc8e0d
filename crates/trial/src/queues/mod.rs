//! The part of the trial that waits: in waiting rooms, on the waiting lists of sales and runs, and for draws.

pub mod crowd;
mod draw;
mod entries;
pub mod evidence;
mod notes;
mod places;
mod rules;
#[cfg(test)]
mod tests;
mod turns;
mod visit;
