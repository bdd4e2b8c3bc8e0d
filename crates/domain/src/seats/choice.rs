//! The two ways in which a passenger can ask for a seat.

use std::fmt;

use serde::Deserialize;

use super::Seat;

/// A column's letter and a row relative to the rest of the party: `C1` and `D2` ask for column C,
/// and column D one row behind it. A letter alone means row 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeatPreference {
    pub column: char,
    pub row: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum SeatRequest {
    Relative(SeatPreference),
    Exact(Seat),
}

impl SeatRequest {
    pub fn relative(self) -> Option<SeatPreference> {
        match self {
            Self::Relative(preference) => Some(preference),
            Self::Exact(_) => None,
        }
    }

    pub fn exact(self) -> Option<Seat> {
        match self {
            Self::Relative(_) => None,
            Self::Exact(seat) => Some(seat),
        }
    }
}

impl TryFrom<String> for SeatRequest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.to_ascii_uppercase();
        let relative = |letter: u8, row: u8| {
            Self::Relative(SeatPreference {
                column: letter.into(),
                row,
            })
        };
        match *text.as_bytes() {
            [letter @ b'A'..=b'Z'] => Ok(relative(letter, 1)),
            [letter @ b'A'..=b'Z', row @ b'1'..=b'9'] => Ok(relative(letter, row - b'0')),
            _ => text.parse().map(Self::Exact).map_err(|_| {
                "expected an exact seat with its car, such as 2-7C, or a column and a row within the party, such as C1"
            }),
        }
    }
}

/// The form in which it is read.
impl fmt::Display for SeatRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Relative(SeatPreference { column, row }) => write!(formatter, "{column}{row}"),
            Self::Exact(Seat { car, row, column }) => {
                write!(formatter, "{}-{}{column}", car.0, row.0)
            }
        }
    }
}
