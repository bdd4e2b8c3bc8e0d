//! Reading a row's columns from left to right.

use std::fmt::Display;
use std::str::FromStr;

use rushgate_domain::Moment;
use serde::de::DeserializeOwned;
use sqlx::Row as _;
use sqlx::any::AnyRow;

use crate::{Error, Result};

pub(crate) struct Row {
    row: AnyRow,
    next: usize,
}

impl Row {
    pub fn new(row: AnyRow) -> Self {
        Self { row, next: 0 }
    }

    pub fn width(&self) -> usize {
        self.row.len()
    }

    fn advance(&mut self) -> usize {
        self.next += 1;
        self.next - 1
    }

    /// Reads the next column with `read`, unless it is NULL.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        use sqlx::ValueRef as _;
        if self
            .row
            .try_get_raw(self.next)
            .map_err(Error::unreadable)?
            .is_null()
        {
            self.advance();
            return Ok(None);
        }
        read(self).map(Some)
    }

    pub fn number<T: TryFrom<i64, Error: Display>>(&mut self) -> Result<T> {
        let column = self.advance();
        let number: i64 = self
            .row
            .try_get_unchecked(column)
            .map_err(Error::unreadable)?;
        number.try_into().map_err(Error::unreadable)
    }

    pub fn moment(&mut self) -> Result<Moment> {
        self.number().map(Moment::from_millis)
    }

    /// A column of bytes, or of the program's own words.
    pub fn bytes(&mut self) -> Result<&[u8]> {
        let column = self.advance();
        let word = |_| {
            self.row
                .try_get_unchecked::<&str, _>(column)
                .map(str::as_bytes)
        };
        self.row
            .try_get_unchecked::<&[u8], _>(column)
            .or_else(word)
            .map_err(Error::unreadable)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes()?.try_into().map_err(Error::unreadable)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&mut self) -> Result<T> {
        str::from_utf8(self.bytes()?)
            .map_err(Error::unreadable)?
            .parse()
            .map_err(Error::unreadable)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        // Serde's own message could quote a passenger's id.
        let place = |error: serde_json::Error| format!("bad JSON at byte {}", error.column());
        serde_json::from_slice(self.bytes()?).map_err(|error| Error::Unreadable(place(error)))
    }
}
