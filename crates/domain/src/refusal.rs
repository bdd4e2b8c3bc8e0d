//! A refusal: the answer to a request that changed nothing, with a stable code and its cause.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! codes {
    ($($variant:ident $name:literal $status:literal,)*) => {
        /// Why a request was refused. Codes never change their meaning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The HTTP status that carries this code.
            pub fn status(self) -> u16 {
                match self { $(Self::$variant => $status,)* }
            }
        }
    };
}

codes! {
    Invalid "invalid" 400,
    Unauthorized "unauthorized" 401,
    Forbidden "forbidden" 403,
    PassRequired "pass_required" 403,
    ProofRequired "proof_required" 403,
    NotFound "not_found" 404,
    MethodNotAllowed "method_not_allowed" 405,
    NotOpen "not_open" 409,
    Closed "closed" 409,
    Paused "paused" 409,
    SoldOut "sold_out" 409,
    AllHeld "all_held" 409,
    LimitReached "limit_reached" 409,
    HoldExpired "hold_expired" 409,
    Conflict "conflict" 409,
    CursorExpired "cursor_expired" 410,
    TooLarge "too_large" 413,
    KeyReused "key_reused" 422,
    SlowDown "slow_down" 429,
    Overloaded "overloaded" 503,
    Unavailable "unavailable" 503,
    OutcomeUnknown "outcome_unknown" 503,
}

impl Code {
    /// A refusal with this code. Those that ask for a retry suggest one second.
    pub fn because(self, detail: impl Into<Cow<'static, str>>) -> Refusal {
        let retry_after = matches!(self.status(), 429 | 503).then_some(1);
        Refusal {
            code: self,
            detail: detail.into(),
            retry_after,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: Code,
    pub detail: Cow<'static, str>,
    /// Seconds after which the same request may succeed.
    pub retry_after: Option<u32>,
}

impl Refusal {
    pub fn invalid(field: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Code::Invalid.because(format!("{field}: {problem}"))
    }

    pub fn retry_after(self, seconds: u32) -> Self {
        Self {
            retry_after: Some(seconds),
            ..self
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

impl std::error::Error for Refusal {}
