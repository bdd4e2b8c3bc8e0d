//! Signals, taken from a mask and not by handlers. A signal that the caller chose to ignore, as
//! `nohup` does, thus stays ignored for this process and for the command.

use anyhow::Result;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, raise};
use tokio::signal::unix;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const WATCHED: [Signal; 10] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGCHLD,
];

pub struct Signals(UnboundedReceiver<Signal>);

impl Signals {
    /// Must come before any other thread starts, so that all inherit the mask.
    pub fn watch() -> Result<Self> {
        let watched: SigSet = WATCHED.into_iter().collect();
        // SIGTTOU would stop this process when it takes the terminal back from the command.
        (watched | SIGTTOU).thread_block()?;
        let (sender, receiver) = unbounded_channel();
        std::thread::spawn(move || {
            while watched
                .wait()
                .is_ok_and(|signal| sender.send(signal).is_ok())
            {}
        });
        Ok(Self(receiver))
    }

    pub async fn next(&mut self) -> Signal {
        self.0
            .recv()
            .await
            .expect("the watching thread runs until the receiver is dropped")
    }
}

/// While SIGCHLD is ignored, as a parent may have left it, the system discards the exit status of
/// every child. Installing a handler ends that. The signal stays masked, so the handler never runs.
pub fn keep_child_statuses() -> std::io::Result<unix::Signal> {
    unix::signal(unix::SignalKind::child())
}

/// Lets a signal do to this process what it would have done unmasked.
pub fn suffer(signal: Signal) -> nix::Result<()> {
    // The system spares process 1, as in a container, the signals that it has no handler for.
    if std::process::id() == 1 && matches!(signal, SIGINT | SIGTERM) {
        std::process::exit(128 + signal as i32);
    }
    SigSet::from(signal).thread_unblock()?;
    raise(signal)?;
    SigSet::from(signal).thread_block()
}
