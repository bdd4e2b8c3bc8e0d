//! Seats: their names, which are free on which legs, and which a party should get.

mod layout;
mod map;
mod placement;

use std::fmt;

pub use layout::{CarLayout, ClassLayout, Layout, SeatPosition};
pub use map::{Legs, SeatMap};
pub(crate) use placement::place;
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

/// A column's letter and a row relative to the rest of the party: `C1` and `D2` ask for column C,
/// and column D one row behind it. A letter alone means row 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SeatPreference {
    pub column: char,
    pub row: u8,
}

impl TryFrom<String> for SeatPreference {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match *text.to_ascii_uppercase().as_bytes() {
            [letter @ b'A'..=b'Z'] => Ok(Self {
                column: letter.into(),
                row: 1,
            }),
            [letter @ b'A'..=b'Z', row @ b'1'..=b'9'] => Ok(Self {
                column: letter.into(),
                row: row - b'0',
            }),
            _ => Err("expected a column's letter and a relative row from 1 to 9, such as C1"),
        }
    }
}
