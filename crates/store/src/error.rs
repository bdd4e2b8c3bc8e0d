//! What can go wrong with a database. No message holds a password or a value from a row.

use rushgate_domain::{Code, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The set-up is wrong, and trying again will not help.
    #[error("{0}")]
    Setup(String),
    /// The database cannot keep the promises at present, for example because it is read-only.
    #[error("{0}")]
    Unusable(String),
    /// No connection could be had, so nothing was sent.
    #[error("no connection: {0}")]
    CannotConnect(String),
    #[error("the database accepts no more connections")]
    TooManyConnections,
    #[error("every connection to the database is busy")]
    PoolExhausted,
    /// Something was sent and no reply came. It may have been run, or may still be.
    #[error("the database did not answer: {0}")]
    NoReply(String),
    /// The transaction cannot go on, and has written nothing.
    #[error("{0}")]
    Interrupted(&'static str),
    /// A wait for a lock timed out, or was ended to break a deadlock.
    #[error("another transaction kept a lock for too long")]
    LockTimeout,
    #[error("the database refused a statement: {0}")]
    ConstraintViolation(String),
    /// Any other error from the database. Some of them can come after a commit has taken effect.
    #[error("the database reported an error: {0}")]
    Failed(String),
    #[error("the database holds a row that cannot be read: {0}")]
    Unreadable(String),
}

impl Error {
    pub(crate) fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }

    pub(crate) fn read_only() -> Self {
        Self::Unusable("the database is read-only".into())
    }

    /// Whether a transaction that ended with this error is sure not to commit.
    pub fn rules_out_commit(&self) -> bool {
        !matches!(self, Self::NoReply(_) | Self::Failed(_))
    }

    /// Whether one particular row may be the cause, so that work on other rows could succeed.
    pub fn may_concern_one_row(&self) -> bool {
        matches!(
            self,
            Self::ConstraintViolation(_) | Self::Failed(_) | Self::Unreadable(_)
        )
    }
}

/// Callers learn only that they may try again. The cause goes to the log.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        tracing::debug!(%error, "a request failed on the database");
        match error {
            Error::PoolExhausted => Code::Overloaded.because(error.to_string()),
            _ => Code::Unavailable.because("the database is unavailable"),
        }
    }
}
