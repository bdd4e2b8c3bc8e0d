//! A `rushgate serve` process.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use crate::process::{Process, Scratch, free_port, wait_for};

pub const ADMIN_KEY: &str = "admin-key-for-tests-0123456789abcdef";
pub const SHOP_KEY: &str = "shop-key-for-tests-0123456789abcdef";
pub const JWT_SECRET: &str = "jwt-secret-for-tests-0123456789abcdef";

/// The binary, with none of the caller's own `RUSHGATE_` settings.
pub fn bare_command(binary: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(binary);
    let names = std::env::vars_os().map(|(name, _)| name);
    for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"RUSHGATE_")) {
        command.env_remove(name);
    }
    command
}

/// The binary, with the secrets above.
pub fn command(binary: impl AsRef<OsStr>) -> Command {
    let mut command = bare_command(binary);
    command
        .env("RUSHGATE_ADMIN_KEY", ADMIN_KEY)
        .env("RUSHGATE_SHOP_KEY", SHOP_KEY);
    command.env("RUSHGATE_JWT_SECRET", JWT_SECRET);
    command
}

pub struct Node {
    pub process: Process,
    pub command: Command,
    port: u16,
    log: PathBuf,
    _folder: Scratch,
}

impl Node {
    /// Runs a `serve` command on a free port, in a folder of its own, and waits until it listens.
    pub fn start(mut command: Command) -> Self {
        let (folder, port) = (Scratch::new(), free_port());
        command
            .arg(format!("--listen=127.0.0.1:{port}"))
            .current_dir(folder.path());
        let log = folder.join("log");
        let mut process = Process::spawn(&command, &log);
        process.wait_until("listening node", |it| it.output().contains("listening"));
        Self {
            process,
            command,
            port,
            log,
            _folder: folder,
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The folder that it runs in.
    pub fn folder(&self) -> &std::path::Path {
        self.log.parent().expect("the log is in the folder")
    }

    /// Kills the node if it runs, and starts it again on the same port. Like a supervisor, it keeps
    /// trying, because a node does not start while its database is away.
    pub fn restart(&mut self) {
        self.process.kill();
        let already_logged = self.process.output().len();
        wait_for("the node to listen again", || {
            if self.process.exit_code().is_some() {
                self.process = Process::spawn(&self.command, &self.log);
            }
            self.process.output()[already_logged..]
                .contains("listening")
                .then_some(())
        });
    }

    /// The most memory that the process has had resident, in MB.
    pub fn peak_megabytes(&self) -> f64 {
        self.status_kilobytes("VmHWM:") / 1000.0
    }

    pub fn resident_megabytes(&self) -> f64 {
        self.status_kilobytes("VmRSS:") / 1000.0
    }

    fn status_kilobytes(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()));
        let status = status.expect("read the process's status");
        let value = status
            .split_whitespace()
            .skip_while(|word| *word != field)
            .nth(1);
        value
            .and_then(|value| value.parse().ok())
            .expect("a size in the status")
    }
}
