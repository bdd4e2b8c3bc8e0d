//! Instants, kept to the millisecond.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

/// An instant in RFC 3339 form, with an offset: `2030-02-01T10:00:00+08:00`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, format = DateTime)]
pub struct Moment(i64);

impl Moment {
    /// Later than any time that can be written.
    pub const NEVER: Self = Self(i64::MAX);

    pub const fn from_millis(since_1970: i64) -> Self {
        Self(since_1970)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    pub fn plus_seconds(self, seconds: impl Into<i64>) -> Self {
        Self(self.0 + seconds.into() * 1000)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }
}

impl From<Timestamp> for Moment {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Timestamp>() {
            Ok(timestamp) if timestamp >= Timestamp::UNIX_EPOCH => Ok(timestamp.into()),
            Ok(_) => Err("the time is before 1970".into()),
            Err(cause) => Err(format!(
                "expected a time with an offset, such as 2030-02-01T10:00:00+08:00 ({cause})"
            )),
        }
    }
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(formatter)
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// For `#[serde(with)]` in binary records, where a moment is its number of milliseconds.
pub(crate) mod as_millis {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Moment;

    pub fn serialize<S: Serializer>(moment: &Option<Moment>, to: S) -> Result<S::Ok, S::Error> {
        moment.map(Moment::millis).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Moment>, D::Error> {
        Ok(Option::deserialize(from)?.map(Moment::from_millis))
    }
}
