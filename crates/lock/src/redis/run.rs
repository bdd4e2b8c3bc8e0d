//! One run of one script: its command, and the replies that its answer means.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{Cmd, RedisWrite, Script, Value};
use tokio::time::Instant;

use super::keys::{MARKER, SideKeys};
use super::node::{Peer, Role};
use super::session::Session;
use crate::Error;
use crate::claim::{POLL, Reply, Request, Wake};
use crate::lines::Lines;
use crate::outbox::Call;

/// A foreign holder's release wakes nobody.
const FOREIGN_POLL: Duration = Duration::from_millis(100);

/// The scripts, in the order in which a batch runs them. `Release` and `Take` are short cuts for
/// locks that nobody waits for; `Queue` can do the same for any lock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Release,
    Renew,
    Take { lease_ms: u32 },
    Queue,
}

impl Kind {
    /// The script's source and its hash.
    fn script(self) -> &'static (&'static str, Script) {
        static SCRIPTS: LazyLock<[(&str, Script); 4]> = LazyLock::new(|| {
            let sources = [
                include_str!("lua/release.lua"),
                concat!(
                    include_str!("lua/common.lua"),
                    include_str!("lua/marker.lua"),
                    include_str!("lua/renew.lua")
                ),
                concat!(include_str!("lua/common.lua"), include_str!("lua/take.lua")),
                concat!(
                    include_str!("lua/common.lua"),
                    include_str!("lua/marker.lua"),
                    include_str!("lua/queue.lua")
                ),
            ];
            sources.map(|source| (source, Script::new(source)))
        });
        &SCRIPTS[match self {
            Self::Release => 0,
            Self::Renew => 1,
            Self::Take { .. } => 2,
            Self::Queue => 3,
        }]
    }
}

pub(super) struct Run {
    pub kind: Kind,
    pub slot: Option<usize>,
    /// Positions in the batch.
    pub calls: Vec<usize>,
    /// Set once the server has said that it lacks the script.
    pub with_source: bool,
}

impl Run {
    pub fn new(kind: Kind, slot: Option<usize>, calls: Vec<usize>) -> Self {
        Self {
            kind,
            slot,
            calls,
            with_source: false,
        }
    }

    pub fn command(&self, batch: &[Call], peer: &Peer, session: &Session) -> Cmd {
        let on_quorum = matches!(peer.role, Role::Voter(_));
        let (count, calls) = (
            self.calls.len(),
            self.calls.iter().map(|&index| &batch[index]),
        );
        let mut command = Cmd::with_capacity(3 * count + 12, 96 * count + 192);
        let (source, script) = self.kind.script();
        match self.with_source {
            true => command.arg("EVAL").arg(source),
            false => command.arg("EVALSHA").arg(script.get_hash()),
        };
        command.arg(match self.kind {
            Kind::Release | Kind::Renew => count + 1,
            Kind::Take { .. } => count + 2,
            Kind::Queue => 2 * count + 2,
        });
        self.write_keys(calls.clone(), &mut command, on_quorum);
        let mut id = Vec::with_capacity(48);
        for call in calls.clone() {
            id.clear();
            peer.context.identity.write_id(&call.claim, &mut id);
            if on_quorum && call.claim.round > 0 {
                id.push(b'.');
                id.extend_from_slice(itoa::Buffer::new().format(call.claim.round).as_bytes());
            }
            command.write_arg(&id);
        }
        self.write_settings(calls, &mut command, peer, session);
        command
    }

    fn write_keys<'a>(
        &self,
        calls: impl Iterator<Item = &'a Call> + Clone,
        command: &mut Cmd,
        on_quorum: bool,
    ) {
        let side = SideKeys::of(self.slot);
        let names = calls.map(|call| &*call.claim.name);
        names
            .clone()
            .for_each(|name| command.write_arg(name.as_bytes()));
        if self.kind == Kind::Queue {
            names.for_each(|name| command.write_arg(&side.queue(name)));
        }
        if self.kind != Kind::Renew {
            command.write_arg(&side.index());
        }
        match self.kind {
            Kind::Release => {}
            _ if on_quorum => command.write_arg(MARKER.as_bytes()),
            _ => command.write_arg(&side.counter()),
        }
    }

    fn write_settings<'a>(
        &self,
        calls: impl Iterator<Item = &'a Call> + Clone,
        command: &mut Cmd,
        peer: &Peer,
        session: &Session,
    ) {
        let options = &peer.context.options;
        let longest_ms = options.quorum_max_lease().as_millis() as u64;
        let floor = calls.clone().map(|call| call.floor).max().unwrap_or(0);
        let on_quorum = matches!(peer.role, Role::Voter(_));
        match self.kind {
            Kind::Release => {}
            Kind::Renew => {
                write_renewals(calls, command, session);
                if on_quorum {
                    command
                        .arg(&session.run_id)
                        .arg(longest_ms)
                        .arg((floor > 0).then_some(floor));
                }
            }
            Kind::Take { lease_ms } => {
                command.arg(lease_ms);
                if on_quorum {
                    command
                        .arg(format!("{}{longest_ms}", session.run_id))
                        .arg(floor);
                }
            }
            Kind::Queue => {
                let now = Instant::now();
                let actions = calls.map(|call| match call.request {
                    Request::Release => 'r',
                    _ if session.sit_out_left(&call.claim, now).is_some() => 'l',
                    Request::Try => 't',
                    _ => 'j',
                });
                command.arg(actions.collect::<String>());
                match peer.role {
                    // A grant needs nobody's confirmation, so a release may make one.
                    Role::Single => command.arg("alone"),
                    Role::Master { .. } => command.arg("replicated"),
                    Role::Voter(_) => {
                        command
                            .arg("quorum")
                            .arg(&session.run_id)
                            .arg(longest_ms)
                            .arg(floor);
                        command.arg(options.restart_guard)
                    }
                };
            }
        }
    }

    /// Writes each call's reply into its place among `replies`, and returns the calls that a short
    /// cut has left. `None` if the answer has a form that no script gives.
    pub fn read(
        &self,
        answer: &Value,
        batch: &[Call],
        replies: &mut [Reply],
        peer: &Peer,
        session: &Session,
    ) -> Option<Vec<usize>> {
        let (token, exceptions) = match answer {
            Value::Int(token) => (*token as u64, &[][..]),
            Value::Array(list) => (number(list.first()?)? as u64, &list[1..]),
            Value::BulkString(text) => {
                let mut words = str::from_utf8(text).ok()?.split(' ');
                for &index in &self.calls {
                    replies[index] = match words.next()? {
                        "L0" => {
                            let left = session.sit_out_left(&batch[index].claim, Instant::now());
                            Error::SittingOut {
                                ready_in: left.unwrap_or_default(),
                            }
                            .into()
                        }
                        word => read_word(word, &peer.context.lines)?,
                    };
                }
                return Some(Vec::new());
            }
            _ => return None,
        };
        for index in &self.calls {
            replies[*index] = match self.kind {
                Kind::Take { .. } => Reply::Granted {
                    token,
                    kept_place: false,
                },
                _ => Reply::Done,
            };
        }
        let mut left = Vec::new();
        for position in exceptions {
            let index = *self.calls.get(number(position)? as usize - 1)?;
            replies[index] = Reply::NotHeld;
            left.extend((self.kind != Kind::Renew).then_some(index));
        }
        Some(left)
    }
}

/// Writes each renewal's length, and then each one's limit for taking a lost lock back.
fn write_renewals<'a>(calls: impl Iterator<Item = &'a Call>, command: &mut Cmd, session: &Session) {
    let now = Instant::now();
    let mut limits = Vec::new();
    for call in calls {
        let Request::Renew { lease_ms, token } = call.request else {
            unreachable!("only renewals are planned into a run of renew.lua");
        };
        command.arg(lease_ms);
        // A claim that would have to sit out can only have been granted before this tenure.
        let tenure = session
            .tenure
            .as_ref()
            .filter(|it| it.sit_out_left(&call.claim, now).is_some());
        limits.push(tenure.map_or(0, |tenure| tenure.began.max(token)));
    }
    command.arg(limits);
}

fn number(value: &Value) -> Option<i64> {
    if let Value::Int(number) = value {
        Some(*number)
    } else {
        None
    }
}

fn read_word(word: &str, lines: &Lines) -> Option<Reply> {
    // Only the first in line polls, and a wake-up that was lost may have been for another.
    let (word, holder) = word.split_once(':').unwrap_or((word, ""));
    if let Ok(serial) = u64::from_str_radix(holder, 16) {
        lines.wake(serial);
    }
    let (letter, number) = word.split_at_checked(1)?;
    // Only the time left of a key without an end is negative.
    let number = number.parse::<i64>().ok()?.try_into().unwrap_or(u64::MAX);
    let kept_place = matches!(letter, "g" | "b" | "f");
    let busy = |wake, poll: Duration| {
        let retry_in = poll.min(Duration::from_millis(number)) + Duration::from_millis(1);
        Reply::Busy {
            retry_in,
            wake,
            kept_place,
        }
    };
    Some(match letter {
        "D" => Reply::Done,
        "N" => Reply::NotHeld,
        "G" | "g" => Reply::Granted {
            token: number,
            kept_place,
        },
        "B" | "b" => busy(Wake::Pushed, POLL),
        "F" | "f" => busy(Wake::Polled, FOREIGN_POLL),
        "S" => Error::SittingOut {
            ready_in: Duration::from_millis(number),
        }
        .into(),
        _ => return None,
    })
}
