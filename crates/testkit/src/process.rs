//! Child processes that can be killed or frozen, and that never outlive the test process.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Runs the program, prints its id, and kills it once standard input closes. That happens when the
/// test process ends in any way, even by SIGKILL or with the server held in a `static`.
const KEEPER: &str = r#"
exec 3<&0
"$@" </dev/null >&2 3<&- &
child=$!
echo $child
( read -r _ <&3; kill -9 $child ) >/dev/null 2>&1 &
watcher=$!
wait $child
status=$?
kill $watcher 2>/dev/null
exit $status
"#;

/// A running program. Dropping it kills the program.
pub struct Process {
    keeper: Child,
    pid: Pid,
    log: PathBuf,
}

impl Process {
    /// Starts `command`, with its output appended to the file `log`.
    pub fn spawn(command: &Command, log: &Path) -> Self {
        let output = File::options()
            .create(true)
            .append(true)
            .open(log)
            .expect("open the log");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", KEEPER, "keeper"])
            .arg(command.get_program())
            .args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        if let Some(folder) = command.get_current_dir() {
            shell.current_dir(folder);
        }
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(output);
        let mut keeper = shell.spawn().expect("start sh");
        let mut line = String::new();
        let stdout = keeper.stdout.take().expect("a piped output");
        BufReader::new(stdout)
            .read_line(&mut line)
            .expect("read the child's id");
        let pid = Pid::from_raw(line.trim().parse().expect("a process id"));
        Self {
            keeper,
            pid,
            log: log.to_owned(),
        }
    }

    pub fn id(&self) -> i32 {
        self.pid.as_raw()
    }

    /// Everything that the program has printed.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The exit status, once the program has ended.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.keeper
            .try_wait()
            .expect("poll the child")
            .and_then(|status| status.code())
    }

    pub fn signal(&mut self, signal: Signal) {
        // An id can be given to a stranger once its process has been reaped.
        if self.exit_code().is_none() {
            kill(self.pid, signal).ok();
        }
    }

    pub fn freeze(&mut self) {
        self.signal(Signal::SIGSTOP);
        // The other threads run on until one of them has been scheduled to take the signal.
        let mut state = Command::new("ps");
        state.args(["-o", "state=", "-p", &self.pid.to_string()]);
        let runs = |state: &[u8]| matches!(state.first(), Some(b'R' | b'S' | b'D'));
        wait_for("the process to stop", || {
            state.output().ok().filter(|it| !runs(&it.stdout))
        });
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::SIGCONT);
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        self.keeper.wait().ok();
    }

    /// Sends SIGTERM and returns the exit status.
    pub fn terminate(&mut self) -> i32 {
        self.signal(Signal::SIGTERM);
        wait_for("the process to end", || self.exit_code())
    }

    /// Waits until `ready` holds, and fails with the program's output if it ends first.
    pub fn wait_until(&mut self, what: &str, mut ready: impl FnMut(&Self) -> bool) {
        wait_for(what, || {
            assert!(
                self.exit_code().is_none(),
                "no {what}; it printed:\n{}",
                self.output()
            );
            ready(self).then_some(())
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A scratch folder that is removed when dropped, or when the test process ends without dropping it.
pub struct Scratch {
    path: PathBuf,
    sweeper: Child,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("rushgate-test-").tempdir();
        let path = folder.expect("make a scratch folder").keep();
        // The second try is for a server that was still writing during the first.
        let sweep = r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", sweep]).arg(&path);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self {
            path,
            sweeper: shell.spawn().expect("start sh"),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the sweeper's standard input first.
        self.sweeper.wait().ok();
    }
}

/// Polls `check` until it gives a value, for up to two minutes.
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A free loopback port. It lies below the range that the kernel hands to outgoing connections, so
/// it is still free when a killed server comes back. No port is given twice, because the clients of an
/// earlier test may still be trying to reach theirs.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    wait_for("a free port", || {
        let port = rand::random_range(10_000..32_000);
        let is_new = GIVEN.lock().expect("the ports").insert(port);
        (is_new && TcpListener::bind(("127.0.0.1", port)).is_ok()).then_some(port)
    })
}

/// Finds a program on the path or in the folders where distributions keep servers.
pub fn program(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let postgres = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    env::split_paths(&path)
        .chain(["/usr/sbin".into(), "/usr/local/sbin".into()])
        .chain(postgres.map(|version| version.path().join("bin")))
        .map(|folder| folder.join(name))
        .find(|candidate| candidate.is_file())
        .unwrap_or_else(|| panic!("{name} is not installed; scripts/test installs it"))
}

/// Finds a program of a server that Debian does not ship, where `scripts/test` installs it.
pub fn extra_program(server: &str, name: &str) -> PathBuf {
    let home = env::home_dir().expect("a home folder");
    let path = home
        .join(".cache/rushgate-test-servers")
        .join(server)
        .join("bin")
        .join(name);
    assert!(
        path.is_file(),
        "{} is missing; scripts/test installs it",
        path.display()
    );
    path
}

/// Runs a set-up command to its end, and fails with its output unless it succeeds.
pub fn run(command: &mut Command) -> String {
    let output = command
        .stdin(Stdio::null())
        .output()
        .expect("start a set-up command");
    let (stdout, stderr) = (&output.stdout, String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed:\n{stderr}");
    String::from_utf8_lossy(stdout).into_owned()
}

/// `--name=value`, for a value that is a path.
pub fn flag(name: &str, value: impl AsRef<OsStr>) -> String {
    format!("--{name}={}", value.as_ref().display())
}

/// The library that makes a process's clock wrong, for `LD_PRELOAD`.
pub fn faketime_library() -> String {
    // The command fails if a process that had its id was killed while the library was loaded.
    wait_for("faketime to name its library", || {
        let arguments = ["-m", "-f", "+0", "printenv", "LD_PRELOAD"];
        let output = Command::new(program("faketime"))
            .args(arguments)
            .output()
            .expect("start faketime");
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    })
}
