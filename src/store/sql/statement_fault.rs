//! The failures of one statement that a simulation can inject.

use std::borrow::Cow;
use std::error::Error;
use std::io;

use sqlx::error::{DatabaseError, ErrorKind};

use super::driver_errors::LOCK_NOT_AVAILABLE;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StatementFault {
    /// The statement is rolled back, since another client has locked a row.
    LockTimeout,
    /// The statement is rolled back, since one of its rows violates a constraint.
    ConstraintViolation,
    /// The statement is rolled back for a cause that a retry does not remove, such as a full disk.
    DatabaseFailure,
    /// The connection closes before the statement runs.
    RequestLost,
    /// The connection closes after the statement has committed.
    ResponseLost,
}

#[derive(Debug, thiserror::Error)]
#[error("an injected {0:?}")]
struct InjectedError(StatementFault);

impl StatementFault {
    pub(super) fn to_driver_error(self) -> sqlx::Error {
        match self {
            Self::LockTimeout | Self::ConstraintViolation | Self::DatabaseFailure => InjectedError(self).into(),
            Self::RequestLost | Self::ResponseLost => io::Error::from(io::ErrorKind::ConnectionReset).into(),
        }
    }
}

impl DatabaseError for InjectedError {
    fn message(&self) -> &str {
        "an injected fault"
    }

    fn code(&self) -> Option<Cow<'_, str>> {
        (self.0 == StatementFault::LockTimeout).then_some(LOCK_NOT_AVAILABLE.into())
    }

    fn kind(&self) -> ErrorKind {
        if self.0 == StatementFault::ConstraintViolation { ErrorKind::UniqueViolation } else { ErrorKind::Other }
    }

    fn as_error(&self) -> &(dyn Error + Send + Sync + 'static) {
        self
    }

    fn as_error_mut(&mut self) -> &mut (dyn Error + Send + Sync + 'static) {
        self
    }

    fn into_error(self: Box<Self>) -> Box<dyn Error + Send + Sync + 'static> {
        self
    }
}
