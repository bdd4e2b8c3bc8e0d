//! Reading a row's columns from left to right.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use rushgate_domain::Moment;
use serde::de::DeserializeOwned;
use sqlx::mysql::MySqlRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Row as _, ValueRef as _};
use tokio_postgres::SimpleQueryRow;

use crate::format::FORMAT;
use crate::{Error, Result};

pub(crate) enum DriverRow {
    Sqlite(SqliteRow),
    MySql(MySqlRow),
    /// Every value is text.
    Postgres(SimpleQueryRow),
}

pub(crate) struct Row {
    row: DriverRow,
    next: usize,
}

fn text_of(row: &SimpleQueryRow, column: usize) -> Result<&str> {
    row.try_get(column)
        .map_err(Error::unreadable)?
        .ok_or_else(|| Error::unreadable("a value is missing"))
}

impl Row {
    pub fn new(row: DriverRow) -> Self {
        Self { row, next: 0 }
    }

    fn advance(&mut self) -> usize {
        self.next += 1;
        self.next - 1
    }

    /// Reads the next column with `read`, unless it is NULL.
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let is_null = match &self.row {
            DriverRow::Sqlite(row) => row
                .try_get_raw(self.next)
                .map_err(Error::unreadable)?
                .is_null(),
            DriverRow::MySql(row) => row
                .try_get_raw(self.next)
                .map_err(Error::unreadable)?
                .is_null(),
            DriverRow::Postgres(row) => {
                row.try_get(self.next).map_err(Error::unreadable)?.is_none()
            }
        };
        if is_null {
            self.advance();
            return Ok(None);
        }
        read(self).map(Some)
    }

    pub fn number<T: TryFrom<i64, Error: Display>>(&mut self) -> Result<T> {
        let column = self.advance();
        let number: i64 = match &self.row {
            DriverRow::Sqlite(row) => row.try_get_unchecked(column).map_err(Error::unreadable)?,
            DriverRow::MySql(row) => row.try_get_unchecked(column).map_err(Error::unreadable)?,
            DriverRow::Postgres(row) => text_of(row, column)?.parse().map_err(Error::unreadable)?,
        };
        number.try_into().map_err(Error::unreadable)
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.number::<i64>()? != 0)
    }

    pub fn moment(&mut self) -> Result<Moment> {
        self.number().map(Moment::from_millis)
    }

    /// Reads the format that a record was written in, and refuses one that this build does not know.
    pub fn check_format(&mut self) -> Result<()> {
        match self.number::<u32>()? {
            1..=FORMAT => Ok(()),
            format => Err(Error::Unreadable(format!(
                "it is in format {format}, and this build knows formats up to {FORMAT}"
            ))),
        }
    }

    /// A column that holds one of the program's own words.
    pub fn word(&mut self) -> Result<&str> {
        let column = self.advance();
        match &self.row {
            DriverRow::Sqlite(row) => row.try_get_unchecked(column).map_err(Error::unreadable),
            DriverRow::MySql(row) => row.try_get_unchecked(column).map_err(Error::unreadable),
            DriverRow::Postgres(row) => text_of(row, column),
        }
    }

    pub fn bytes(&mut self) -> Result<Cow<'_, [u8]>> {
        let column = self.advance();
        let bytes = match &self.row {
            DriverRow::Sqlite(row) => row.try_get_unchecked::<&[u8], _>(column),
            DriverRow::MySql(row) => row.try_get_unchecked::<&[u8], _>(column),
            DriverRow::Postgres(row) => {
                let digits = text_of(row, column)?.trim_start_matches("\\x");
                return const_hex::decode(digits)
                    .map(Cow::Owned)
                    .map_err(Error::unreadable);
            }
        };
        bytes.map(Cow::Borrowed).map_err(Error::unreadable)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes()?[..].try_into().map_err(Error::unreadable)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&mut self) -> Result<T> {
        str::from_utf8(&self.bytes()?)
            .map_err(Error::unreadable)?
            .parse()
            .map_err(Error::unreadable)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        // Serde's own message could quote a passenger's id.
        serde_json::from_slice(&self.bytes()?)
            .map_err(|error| Error::Unreadable(format!("bad JSON at byte {}", error.column())))
    }
}
