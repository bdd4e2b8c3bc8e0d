//! What the contenders write down. Times are nanoseconds on the monotonic clock, which all
//! processes of a host share.

use std::fmt;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

pub const SECOND: u64 = 1_000_000_000;

pub fn now() -> u64 {
    let time = clock_gettime(ClockId::CLOCK_MONOTONIC).expect("read the monotonic clock");
    Duration::from(time).as_nanos() as u64
}

/// A stretch of time during which one guard promised that its lock was held. A long one is written
/// down again as it grows, in case its process is killed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub name: String,
    pub token: u64,
    pub asked: u64,
    pub from: u64,
    pub until: u64,
}

/// One line of a contender's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Hold(Hold),
    /// A call failed at this time, so it may have left a lock behind until its lease ends.
    Failure(u64),
    /// Every task has ended, and every guard is gone.
    Idle,
    /// The name was held or waited for while all contenders were idle.
    Leftover {
        name: String,
        outlived_lease: bool,
    },
    Audited,
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hold(Hold {
                name,
                token,
                asked,
                from,
                until,
            }) => {
                write!(formatter, "hold {name} {token} {asked} {from} {until}")
            }
            Self::Failure(time) => write!(formatter, "failure {time}"),
            Self::Idle => write!(formatter, "idle"),
            Self::Leftover {
                name,
                outlived_lease,
            } => {
                write!(formatter, "leftover {name} {outlived_lease}")
            }
            Self::Audited => write!(formatter, "audited"),
        }
    }
}

/// The entries of a file. A process that was killed may have left half a line at its end.
pub fn parse(file: &str) -> Vec<Entry> {
    let lines = file
        .split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n'));
    lines
        .map(|line| parse_line(line).unwrap_or_else(|| panic!("a bad line: {line}")))
        .collect()
}

fn parse_line(line: &str) -> Option<Entry> {
    Some(match line.split(' ').collect::<Vec<_>>()[..] {
        ["hold", name, token, asked, from, until] => Entry::Hold(Hold {
            name: name.to_owned(),
            token: token.parse().ok()?,
            asked: asked.parse().ok()?,
            from: from.parse().ok()?,
            until: until.parse().ok()?,
        }),
        ["failure", time] => Entry::Failure(time.parse().ok()?),
        ["idle"] => Entry::Idle,
        ["leftover", name, outlived_lease] => Entry::Leftover {
            name: name.to_owned(),
            outlived_lease: outlived_lease.parse().ok()?,
        },
        ["audited"] => Entry::Audited,
        _ => return None,
    })
}
