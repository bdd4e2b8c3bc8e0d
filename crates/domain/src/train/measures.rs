//! A timetable's times and distances, as they are written.

use std::fmt;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

/// A time of the service day, as `HH:MM` or `HH:MM:SS`. Hours pass 24 on later days.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, pattern = "^[0-9]{1,3}:[0-5][0-9](:[0-5][0-9])?$", example = "06:43")]
pub struct ClockTime(pub u32);

impl std::str::FromStr for ClockTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |part: &str, digits: std::ops::RangeInclusive<usize>, end: u32| {
            let plain = digits.contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
            part.parse::<u32>()
                .ok()
                .filter(|value| plain && *value < end)
        };
        let seconds = || {
            let mut parts = text.splitn(3, ':');
            let hours = number(parts.next()?, 1..=3, 1000)?;
            let minutes = number(parts.next()?, 2..=2, 60)?;
            let seconds = parts
                .next()
                .map_or(Some(0), |part| number(part, 2..=2, 60))?;
            Some(hours * 3600 + minutes * 60 + seconds)
        };
        seconds()
            .map(Self)
            .ok_or("expected a time such as 06:43, or 25:10 for the next day")
    }
}

impl TryFrom<String> for ClockTime {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for ClockTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:02}:{:02}", self.0 / 3600, self.0 / 60 % 60)?;
        match self.0 % 60 {
            0 => Ok(()),
            seconds => write!(formatter, ":{seconds:02}"),
        }
    }
}

impl Serialize for ClockTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Kilometres, to the metre.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, ToSchema)]
#[serde(try_from = "Decimal")]
#[schema(value_type = f64)]
pub struct Distance(u32);

impl Distance {
    pub fn from_metres(metres: u32) -> Self {
        Self(metres)
    }

    pub fn metres(self) -> u32 {
        self.0
    }
}

impl TryFrom<Decimal> for Distance {
    type Error = &'static str;

    fn try_from(km: Decimal) -> Result<Self, Self::Error> {
        let metres = km.checked_mul(1000.into()).filter(Decimal::is_integer);
        let metres = metres
            .and_then(|metres| metres.to_u32())
            .filter(|metres| *metres <= 100_000_000);
        metres
            .map(Self)
            .ok_or("expected 0 to 100000, to 3 decimal places")
    }
}

impl Serialize for Distance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % 1000 {
            0 => serializer.serialize_u32(self.0 / 1000),
            _ => serializer.serialize_f64(f64::from(self.0) / 1000.0),
        }
    }
}
