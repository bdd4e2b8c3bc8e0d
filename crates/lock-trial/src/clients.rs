//! The contending processes of one round, each behind proxies of its own.

use std::path::PathBuf;
use std::process::Command;

use rushgate_testkit::process::{Process, Scratch};
use rushgate_testkit::proxy::Proxy;

use crate::backend::{Backend, Kind, Shape};
use crate::history::{self, Entry};

pub struct Client {
    pub process: Process,
    /// One for each server.
    pub proxies: Vec<Proxy>,
    settings: Settings,
    /// One file for each time that the process was started.
    histories: Vec<PathBuf>,
}

struct Settings {
    seed: u64,
    folder: PathBuf,
    arguments: Vec<String>,
}

/// Short, so that many leases end and many restart guards pass in one round. But a Cluster's master
/// refuses writes for 2 s after it starts, which hides the loss of any lock with a shorter lease.
pub fn lease_seconds(shape: Shape, seed: u64) -> u64 {
    if shape == Shape::Cluster && seed % 2 == 1 {
        4
    } else {
        1
    }
}

pub fn start(kind: Kind, backend: &Backend, seed: u64, folder: &Scratch) -> Vec<Client> {
    // Processes share no locks in memory.
    let count = if backend.shape == Shape::Memory { 1 } else { 4 };
    let client = |number: u64| {
        let proxies: Vec<_> = backend.ports().into_iter().map(Proxy::start).collect();
        proxies.iter().for_each(|proxy| proxy.announce(&proxies));
        let reroute = |url: &String| proxies.iter().fold(url.clone(), |url, it| it.reroute(&url));
        let mut arguments: Vec<String> = backend.urls.iter().map(reroute).collect();
        arguments.push(format!(
            "--lease-seconds={}",
            lease_seconds(backend.shape, seed)
        ));
        arguments.extend((number == 3).then(|| "--slow".into()));
        arguments.extend((seed % 3 == 2).then(|| "--mixed-leases".into()));
        arguments.extend((kind == Kind::ClusterWithoutWait).then(|| "--no-replica-wait".into()));
        let seed = seed.wrapping_mul(4).wrapping_add(number);
        let settings = Settings {
            seed,
            folder: folder.path().to_owned(),
            arguments,
        };
        let (process, history) = settings.spawn(0);
        Client {
            process,
            proxies,
            settings,
            histories: vec![history],
        }
    };
    (0..count).map(client).collect()
}

impl Settings {
    fn spawn(&self, life: usize) -> (Process, PathBuf) {
        let history = self.folder.join(format!("history-{}-{life}", self.seed));
        let seed = self.seed.wrapping_add((life as u64) << 48);
        let mut command = Command::new(std::env::current_exe().expect("this program's path"));
        command
            .args(["contend", "--seed", &seed.to_string(), "--history"])
            .arg(&history);
        command.args(&self.arguments);
        (
            Process::spawn(&command, &history.with_extension("log")),
            history,
        )
    }
}

impl Client {
    pub fn restart(&mut self) {
        self.assert_alive();
        self.process.kill();
        let (process, history) = self.settings.spawn(self.histories.len());
        self.process = process;
        self.histories.push(history);
    }

    pub fn assert_alive(&mut self) {
        assert!(
            self.process.exit_code().is_none(),
            "a client failed: {}",
            self.process.output()
        );
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.histories
            .iter()
            .flat_map(|path| history::parse(&read(path)))
            .collect()
    }

    /// The end of the running process's history.
    pub fn latest_entries(&self) -> Vec<Entry> {
        let file = read(self.histories.last().expect("the process has been started"));
        let recent = &file[file.len().saturating_sub(200_000)..];
        let whole_lines = match recent.split_once('\n') {
            Some((_, rest)) if recent.len() < file.len() => rest,
            _ => recent,
        };
        history::parse(whole_lines)
    }
}

/// A process that has not connected yet has no file.
fn read(path: &PathBuf) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}
