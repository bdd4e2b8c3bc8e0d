//! Every train, in memory, and how trains are edited.

mod edit;
mod stations;
mod ticket_check;
mod trains;

pub(crate) use edit::EditPlan;
pub use edit::{Edit, EditOptions, Edited};
pub use ticket_check::AffectedRuns;
pub(crate) use ticket_check::TicketCheck;
pub(crate) use trains::Catalog;
