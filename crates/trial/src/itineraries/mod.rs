//! The part of the trial that travels: itineraries over a few small runs, and exchanges of their orders.

mod bookings;
pub mod crowd;
pub mod evidence;
mod exchanges;
mod notes;
#[cfg(test)]
mod tests;
