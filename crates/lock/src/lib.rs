#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

#[cfg(all(
    feature = "sql",
    not(any(feature = "mysql", feature = "postgres", feature = "sqlite"))
))]
compile_error!("turn on the feature mysql, postgres or sqlite, not sql alone");

mod attempt;
mod backend;
#[cfg(any(feature = "redis", feature = "sql"))]
mod background;
mod claim;
mod client;
mod error;
mod guard;
mod hold;
#[cfg(any(feature = "redis", feature = "sql"))]
mod identity;
mod lines;
mod locks;
mod memory;
#[cfg(any(feature = "redis", feature = "sql"))]
mod outbox;
mod owner;
#[cfg(feature = "redis")]
mod redis;
mod several;
#[cfg(feature = "sql")]
mod sql;
mod status;
mod token;
mod watchdog;

pub use self::error::Error;
pub use self::guard::Guard;
pub use self::locks::Locks;
pub use self::owner::Owner;
#[cfg(feature = "redis")]
pub use self::redis::{RedisLink, RedisOptions};
pub use self::several::Guards;
#[cfg(feature = "sql")]
pub use self::sql::DatabaseOptions;
#[cfg(feature = "sql")]
#[doc(hidden)]
pub use self::sql::url::check_url;
pub use self::status::{Holder, Status};
pub use self::token::Token;
