//! The keeper is a second process that kills the command's group when the wrapper cannot: because it
//! has been killed, or is frozen while the lease runs out.
//!
//! It reads lines from a pipe: `until` and a deadline from the wrapper, and `group` and an id from
//! the process that is about to become the command. The pipe closes when both are gone, so there is
//! no moment at which the command runs and the keeper could miss it.

use std::ffi::OsString;
use std::io::{self, ErrorKind, PipeWriter, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::{Pid, close};

pub struct Keeper {
    process: Child,
    pipe: PipeWriter,
    deadline: Option<Instant>,
}

impl Keeper {
    /// `program` is this program.
    pub fn spawn(program: &Path) -> Result<Self> {
        let (reader, pipe) = io::pipe()?;
        let mut command = Command::new(program);
        // A group of its own lets it outlive a kill of the wrapper's.
        command
            .arg0("lock-keeper")
            .args(["lock", "keep"])
            .process_group(0);
        command
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok(Self {
            process: command.spawn().context("cannot start the keeper")?,
            pipe,
            deadline: None,
        })
    }

    pub fn kill_at(&mut self, deadline: Instant) -> Result<()> {
        if self.deadline.replace(deadline) != Some(deadline) {
            let until = monotonic_now()? + deadline.saturating_duration_since(Instant::now());
            // If the keeper has been killed, the wrapper is still there to stop the command.
            self.pipe
                .write_all(format!("until {}\n", until.as_micros()).as_bytes())
                .ok();
        }
        Ok(())
    }

    /// Starts `words` as the leader of a new group, which the keeper will know of.
    pub fn start(&self, program: &Path, words: &[OsString], token: &str) -> Result<Pid> {
        let inherited = self.pipe.try_clone()?;
        fcntl(&inherited, FcntlArg::F_SETFD(FdFlag::empty()))?;
        let mut command = Command::new(program);
        command
            .args(["lock", "start", &inherited.as_raw_fd().to_string(), "--"])
            .args(words);
        command
            .env("RUSHGATE_FENCING_TOKEN", token)
            .process_group(0);
        Ok(Pid::from_raw(
            command.spawn().context("cannot start the command")?.id() as i32,
        ))
    }

    /// Ends the keeper, once the group is gone.
    pub fn dismiss(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// The clock behind `Instant`, in a form that two processes can share.
fn monotonic_now() -> Result<Duration> {
    Ok(clock_gettime(ClockId::CLOCK_MONOTONIC)?.into())
}

/// The keeper's own life.
pub fn keep() -> Result<ExitCode> {
    SigSet::all().thread_block()?;
    // Under another name, it survives a kill of everything called rushgate.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(c"lock-keeper")?;
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    let (mut group, mut until) = (None, Duration::MAX);
    loop {
        let limit = group
            .map_or(Duration::MAX, |_| until)
            .saturating_sub(monotonic_now()?);
        match lines
            .recv_timeout(limit)
            .as_deref()
            .map(|line| line.split_once(' '))
        {
            Ok(Some(("group", id))) => group = Some(Pid::from_raw(id.parse()?)),
            Ok(Some(("until", micros))) => until = Duration::from_micros(micros.parse()?),
            _ => break,
        }
    }
    group
        .map(|group| killpg(group, Signal::SIGKILL))
        .transpose()?;
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub struct Start {
    pipe: RawFd,
    #[arg(last = true, required = true)]
    words: Vec<OsString>,
}

/// Tells the keeper this process's id, and then becomes the command.
pub fn start(Start { pipe, words }: Start) -> Result<ExitCode> {
    let line = format!("group {}\n", std::process::id());
    std::fs::write(format!("/dev/fd/{pipe}"), line).context("cannot reach the keeper")?;
    close(pipe)?;
    SigSet::empty().thread_set_mask()?;
    let error = Command::new(&words[0]).args(&words[1..]).exec();
    writeln!(
        io::stderr(),
        "rushgate: cannot run {}: {error}",
        words[0].display()
    )
    .ok();
    // What a shell answers.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound {
        127
    } else {
        126
    }))
}
