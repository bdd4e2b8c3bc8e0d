//! The version of the stored format.

/// The format that this build writes. The store says which format its tables are in, and each
/// record says which format it was written in. A migration leaves older records as they are.
pub(crate) const FORMAT: u32 = 2;
