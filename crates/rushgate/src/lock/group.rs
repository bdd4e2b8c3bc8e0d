//! The command and everything that it starts: one process group.

use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rustix::process::{WaitOptions, wait};

use super::terminal;

const GLANCE: Duration = Duration::from_millis(5);
/// How long killed processes get to disappear. One that the kernel holds up runs no more of its code.
const LAST_WAIT: Duration = Duration::from_millis(200);

pub enum Change {
    Ended(u8),
    Stopped(Signal),
}

pub struct Group {
    pub leader: Pid,
}

impl Group {
    /// Makes orphans this process's children, so that it can tell when they have ended.
    pub fn adopt_orphans() -> Result<()> {
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true)?;
        Ok(())
    }

    pub fn signal(&self, signal: Signal) {
        killpg(self.leader, signal).ok();
    }

    /// Reaps the children that have ended, and tells what has become of the leader.
    pub fn reap(&self) -> Option<Change> {
        let mut change = None;
        // Not by nix, which loses the status of a process that a real-time signal has ended.
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            if pid.as_raw_nonzero().get() != self.leader.as_raw() {
                continue;
            }
            if let Some(code) = status.exit_status() {
                change = Some(Change::Ended(code as u8));
            } else if let Some(signal) = status.terminating_signal() {
                change = Some(Change::Ended(128 + signal as u8));
            } else if let Some(Ok(signal)) = status.stopping_signal().map(Signal::try_from) {
                change = Some(Change::Stopped(signal));
            }
        }
        change
    }

    /// Asks whatever is left of the group to end, and kills it at `deadline`.
    pub async fn stop(&self, deadline: Instant) {
        if Instant::now() < deadline {
            self.signal(Signal::SIGTERM);
            self.signal(Signal::SIGCONT);
        }
        if !self.is_gone_by(deadline).await {
            self.signal(Signal::SIGKILL);
            self.is_gone_by(Instant::now() + LAST_WAIT).await;
        }
        terminal::take_back(self.leader);
    }

    async fn is_gone_by(&self, deadline: Instant) -> bool {
        loop {
            self.reap();
            if killpg(self.leader, None).is_err() {
                return true;
            }
            if Instant::now() >= deadline {
                return false;
            }
            tokio::time::sleep_until(deadline.min(Instant::now() + GLANCE).into()).await;
        }
    }
}
