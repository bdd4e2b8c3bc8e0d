//! SQLite's URLs and errors.

use sqlx::ConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;

use super::bad_url;
use crate::{Error, Result};

const SQLITE_BUSY: u8 = 5;
const SQLITE_READONLY: u8 = 8;
const SQLITE_CONSTRAINT: u8 = 19;

pub(super) fn parse(url: &str, will_write: bool) -> Result<(SqliteConnectOptions, String)> {
    let options: SqliteConnectOptions = url.parse().map_err(bad_url)?;
    let name = url.split('?').next().unwrap_or(url).to_owned();
    // The driver would log slow statements, and with them buyers' ids.
    Ok((
        options
            .create_if_missing(will_write)
            .disable_statement_logging(),
        name,
    ))
}

pub(super) fn error(error: sqlx::Error) -> Error {
    let sqlx::Error::Database(error) = error else {
        return Error::NoReply(error.to_string());
    };
    let extended_code: Option<u32> = error.code().and_then(|code| code.parse().ok());
    // The lowest byte is the primary code.
    match extended_code.map(|code| code as u8) {
        Some(SQLITE_BUSY) => Error::LockTimeout,
        Some(SQLITE_READONLY) => Error::read_only(),
        Some(SQLITE_CONSTRAINT) => Error::ConstraintViolation(error.message().into()),
        _ => Error::Failed(error.message().into()),
    }
}
