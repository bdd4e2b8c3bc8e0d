//! A private Redis that keeps nothing on disk.

use std::path::PathBuf;
use std::process::Command;

use crate::certificates::Certificates;
use crate::process::{Process, Scratch, extra_program, free_port, program, run, wait_for};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Build {
    /// The system's own.
    #[default]
    System,
    Redis6,
    Redis8,
    Valkey,
}

impl Build {
    fn server(self) -> PathBuf {
        match self {
            Self::System => program("redis-server"),
            Self::Redis6 => extra_program("redis6", "redis-server"),
            Self::Redis8 => extra_program("redis8", "redis-server"),
            Self::Valkey => extra_program("valkey", "valkey-server"),
        }
    }
}

/// How to start a server.
#[derive(Clone, Default)]
pub struct RedisConfig {
    pub build: Build,
    pub password: Option<String>,
    /// Serves TLS alone, with these.
    pub tls: Option<Certificates>,
    /// Further lines of the configuration file.
    pub lines: Vec<String>,
}

impl RedisConfig {
    pub fn with(&self, line: impl Into<String>) -> Self {
        let mut config = self.clone();
        config.lines.push(line.into());
        config
    }

    /// The start of a URL, up to the host. `kind` is empty, `+sentinel` or `+cluster`.
    pub fn url_start(&self, kind: &str) -> String {
        let scheme = if self.tls.is_some() {
            "rediss"
        } else {
            "redis"
        };
        let login = self
            .password
            .as_ref()
            .map(|password| format!(":{password}@"));
        format!("{scheme}{kind}://{}", login.unwrap_or_default())
    }

    fn file(&self, port: u16) -> String {
        let mut lines = vec![
            "bind 127.0.0.1".to_owned(),
            "repl-diskless-sync-delay 0".to_owned(),
        ];
        lines.push("save ''".to_owned());
        if let Some(password) = &self.password {
            lines.push(format!("requirepass {password}\nmasterauth {password}"));
        }
        lines.push(match &self.tls {
            None => format!("port {port}"),
            Some(tls) => format!(
                "port 0\ntls-port {port}\ntls-cert-file {:?}\ntls-key-file {:?}\n\
                 tls-ca-cert-file {:?}\ntls-auth-clients no\ntls-replication yes\ntls-cluster yes",
                tls.certificate(),
                tls.key(),
                tls.authority(),
            ),
        });
        [lines, self.lines.clone()].concat().join("\n") + "\n"
    }
}

pub struct RedisServer {
    pub process: Process,
    port: u16,
    config: RedisConfig,
    folder: Scratch,
}

impl RedisServer {
    pub fn start() -> Self {
        Self::start_with(&RedisConfig::default())
    }

    /// A configuration with a `sentinel` line starts a Sentinel.
    pub fn start_with(config: &RedisConfig) -> Self {
        Self::start_on(free_port(), config)
    }

    pub fn start_on(port: u16, config: &RedisConfig) -> Self {
        let folder = Scratch::new();
        std::fs::write(folder.join("redis.conf"), config.file(port)).expect("write the settings");
        Self {
            process: launch(port, config, &folder),
            port,
            config: config.clone(),
            folder,
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        self.config.url_start("") + &self.address()
    }

    /// Runs one command through `redis-cli`, and returns what it prints.
    pub fn cli(&self, command: &[&str]) -> String {
        run(client(self.port, &self.config).args(command))
            .trim_end()
            .to_owned()
    }

    /// The same, for a server that may be down. It must not be frozen.
    pub fn try_cli(&self, command: &[&str]) -> Option<String> {
        let output = client(self.port, &self.config)
            .args(command)
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned();
        output.status.success().then_some(text)
    }

    /// One field of `INFO`, or nothing if the server has no such field.
    pub fn info(&self, field: &str) -> String {
        let (info, label) = (self.cli(&["INFO", "all"]), format!("{field}:"));
        info.lines()
            .find_map(|line| line.strip_prefix(&label))
            .unwrap_or_default()
            .to_owned()
    }

    /// Waits until this replica has its master's data, and the master streams changes to it.
    pub fn wait_for_sync(&self, master: &Self) {
        wait_for("the replica to catch up", || {
            let before = self.info("slave_repl_offset");
            // A change that a Cluster also replicates, and that leaves no key behind.
            match self.config.build {
                Build::Redis6 => master.cli(&["SCRIPT", "FLUSH"]),
                _ => master.cli(&["FUNCTION", "FLUSH"]),
            };
            let flows = self.info("slave_repl_offset") != before;
            (flows && self.info("master_link_status") == "up").then_some(())
        });
    }

    /// Makes the next restart an empty one.
    pub fn delete_snapshot(&self) {
        std::fs::remove_file(self.folder.join("dump.rdb")).ok();
    }

    /// Kills the server if it runs, and starts it again on the same port. It comes back empty unless
    /// it was told to `SAVE`.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = launch(self.port, &self.config, &self.folder);
    }
}

fn launch(port: u16, config: &RedisConfig, folder: &Scratch) -> Process {
    let mut command = Command::new(config.build.server());
    command
        .arg(folder.join("redis.conf"))
        .current_dir(folder.path());
    if config.lines.iter().any(|line| line.starts_with("sentinel")) {
        command.arg("--sentinel");
    }
    let mut process = Process::spawn(&command, &folder.join("log"));
    process.wait_until("answer from Redis", |_| {
        let output = client(port, config).arg("PING").output();
        output.is_ok_and(|output| output.stdout.starts_with(b"PONG"))
    });
    process
}

fn client(port: u16, config: &RedisConfig) -> Command {
    let mut command = Command::new(program("redis-cli"));
    command.args(["-h", "127.0.0.1", "-p", &port.to_string()]);
    if let Some(password) = &config.password {
        command.env("REDISCLI_AUTH", password);
    }
    if let Some(tls) = &config.tls {
        command.args(["--tls", "--cacert"]).arg(tls.authority());
        command
            .arg("--cert")
            .arg(tls.certificate())
            .arg("--key")
            .arg(tls.key());
    }
    command
}
