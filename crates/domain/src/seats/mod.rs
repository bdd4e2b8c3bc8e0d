//! Seats: their names, which are free on which legs, and which a party should get.

mod choice;
mod layout;
mod map;
mod placement;

use std::fmt;

pub use choice::{SeatPreference, SeatRequest};
pub use layout::{CarLayout, ClassLayout, Layout, SeatPosition};
pub use map::{Legs, SeatMap};
pub(crate) use placement::{place, place_around};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Refusal;
use crate::values::{CarNumber, Row};

/// A seat or berth.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(deny_unknown_fields)]
pub struct Seat {
    pub car: CarNumber,
    pub row: Row,
    #[schema(value_type = String, pattern = "^[A-Z]$")]
    pub column: char,
}

impl fmt::Display for Seat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "seat {}{} of car {}",
            self.row.0, self.column, self.car.0
        )
    }
}

/// Reads the form `2-14C`: car 2, row 14, column C.
impl std::str::FromStr for Seat {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let parts = || {
            let (car, rest) = text.split_once('-')?;
            let column = rest.chars().last().filter(char::is_ascii_uppercase)?;
            let row = Row(rest[..rest.len() - 1].parse().ok()?);
            Some(Self {
                car: CarNumber(car.parse().ok()?),
                row,
                column,
            })
        };
        parts().ok_or_else(|| Refusal::invalid("seat", "expected car, row and column, as in 2-14C"))
    }
}
