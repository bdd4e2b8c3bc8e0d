//! The URLs and errors of MySQL and MariaDB.

use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlSslMode};
use url::Url;

use super::bad_url;
use crate::{Error, Result};

const CON_COUNT_ERROR: u16 = 1040;
const BAD_NULL_ERROR: u16 = 1048;
const SERVER_SHUTDOWN: u16 = 1053;
const DUP_ENTRY: u16 = 1062;
const PARSE_ERROR: u16 = 1064;
const TOO_MANY_USER_CONNECTIONS: u16 = 1203;
const LOCK_WAIT_TIMEOUT: u16 = 1205;
const LOCK_DEADLOCK: u16 = 1213;
const USER_LIMIT_REACHED: u16 = 1226;
const OPTION_PREVENTS_STATEMENT: u16 = 1290;
const DUP_ENTRY_WITH_KEY_NAME: u16 = 1586;
const CANT_EXECUTE_IN_READ_ONLY_TRANSACTION: u16 = 1792;
const READ_ONLY_MODE: u16 = 1836;
const MYSQL_CHECK_FAILED: u16 = 3819;
const MARIADB_CHECK_FAILED: u16 = 4025;

pub(super) fn parse(text: &str) -> Result<(MySqlConnectOptions, String)> {
    let url = Url::parse(text).map_err(bad_url)?;
    if url.path().len() < 2 {
        return Err(bad_url("it must end in a database's name, as in /shop"));
    }
    let mut options = MySqlConnectOptions::from_url(&url).map_err(bad_url)?;
    // Whoever names an authority wants it checked, which the driver does only in the verifying modes.
    let names_authority = url
        .query_pairs()
        .any(|(name, _)| name == "ssl-ca" || name == "sslca");
    if names_authority
        && matches!(
            options.get_ssl_mode(),
            MySqlSslMode::Preferred | MySqlSslMode::Required
        )
    {
        options = options.ssl_mode(MySqlSslMode::VerifyCa);
    }
    let name = format!(
        "{}://{}:{}{}",
        url.scheme(),
        options.get_host(),
        options.get_port(),
        url.path()
    );
    // The driver would log slow statements, and with them buyers' ids.
    Ok((options.disable_statement_logging(), name))
}

pub(super) fn error(error: sqlx::Error) -> Error {
    let from_server = error
        .as_database_error()
        .and_then(|error| error.try_downcast_ref::<MySqlDatabaseError>());
    let Some(error) = from_server else {
        return Error::NoReply(error.to_string());
    };
    let message = error.message().to_owned();
    match error.number() {
        CON_COUNT_ERROR | TOO_MANY_USER_CONNECTIONS | USER_LIMIT_REACHED => {
            Error::TooManyConnections
        }
        SERVER_SHUTDOWN => Error::NoReply(message),
        LOCK_WAIT_TIMEOUT | LOCK_DEADLOCK => Error::LockTimeout,
        OPTION_PREVENTS_STATEMENT | CANT_EXECUTE_IN_READ_ONLY_TRANSACTION | READ_ONLY_MODE => {
            Error::Unusable(message)
        }
        BAD_NULL_ERROR | MYSQL_CHECK_FAILED | MARIADB_CHECK_FAILED => {
            Error::ConstraintViolation(message)
        }
        // The server's own messages for these quote the value, or a piece of the statement.
        DUP_ENTRY | DUP_ENTRY_WITH_KEY_NAME => Error::ConstraintViolation("Duplicate entry".into()),
        PARSE_ERROR => Error::Failed("a syntax error".into()),
        _ => Error::Failed(message),
    }
}
