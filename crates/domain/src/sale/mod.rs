//! A sale: its definition, and the counters that its orders draw on.

mod definition;
mod edit;
mod eligibility;
mod holdings;
mod ledger;
mod requirements;
mod rules;
mod supply;
mod validate;

pub use definition::{DEFAULT_ITEM, Item, Limit, Phase, Pool, Sale};
pub use eligibility::Opening;
pub(crate) use holdings::Holdings;
pub use ledger::{Counter, Ending, Ledger, Usage};
pub use requirements::{Applicant, Claims, Requirements};
pub use rules::{ItemRules, Rules};
