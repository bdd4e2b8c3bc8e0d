//! A user with a home folder of their own, who runs `rushgate lock`.

use std::fs;
use std::process::{Child, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rushgate_testkit::process::{Scratch, wait_for};

pub struct Host {
    pub home: Scratch,
    backend: Vec<String>,
}

impl Host {
    pub fn new() -> Self {
        Self::using(&[])
    }

    pub fn using(backend: &[&str]) -> Self {
        Self {
            home: Scratch::new(),
            backend: backend.iter().map(ToString::to_string).collect(),
        }
    }

    pub fn program(&self, program: &str) -> Command {
        // The tests may themselves run under nohup, or in the background of a shell.
        let mut command = Command::new("env");
        command.args(["--default-signal", program]);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("RUSHGATE", env!("CARGO_BIN_EXE_rushgate"))
            .env("HOME", self.home.path());
        command.current_dir(self.home.path()).stdin(Stdio::null());
        command
    }

    /// `rushgate lock VERB job`, on this host's backend.
    pub fn lock(&self, verb: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_rushgate"));
        command.args(["lock", verb, "job"]).args(&self.backend);
        command
    }

    pub fn script(&self, options: &[&str], script: &str) -> Command {
        let mut command = self.lock("run");
        command.args(options).args(["--", "sh", "-c", script]);
        command
    }

    pub fn run(&self, options: &[&str], script: &str) -> Outcome {
        Outcome::of(&mut self.script(options, script))
    }

    /// Starts a script, and waits until it has created the file `started`.
    pub fn start(&self, options: &[&str], script: &str) -> Running {
        let running = Running(self.script(options, script).spawn().unwrap());
        wait_for("the command to start", || {
            fs::remove_file(self.home.join("started")).ok()
        });
        running
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.home.join(file)).unwrap_or_default()
    }

    pub fn wait_for_status(&self, text: &str) {
        wait_for(text, || {
            Outcome::of(&mut self.lock("status"))
                .out
                .contains(text)
                .then_some(())
        });
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub error: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let Output {
            status,
            stdout,
            stderr,
        } = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: status.code().unwrap(),
            out: text(stdout),
            error: text(stderr),
        }
    }

    #[track_caller]
    pub fn assert(&self, code: i32, mention: &str) {
        assert!(
            self.code == code && (self.out.clone() + &self.error).contains(mention),
            "{self:?}"
        );
    }
}

pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    pub fn code(&mut self) -> Option<i32> {
        wait_for("the wrapper to end", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
