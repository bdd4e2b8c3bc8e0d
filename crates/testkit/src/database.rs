//! Private MariaDB, MySQL and PostgreSQL servers. They flush every commit, as they do by default.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::chown;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use nix::sys::signal::Signal;
use nix::unistd::{User, geteuid};

use crate::process::{Process, Scratch, extra_program, flag, free_port, program, run, wait_for};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brand {
    MariaDb,
    MySql,
    Postgres,
}

/// One database server. Its user is `root`, without a password.
pub struct DatabaseServer {
    pub process: Process,
    brand: Brand,
    port: u16,
    options: Vec<String>,
    databases: AtomicU32,
    folder: Scratch,
}

impl DatabaseServer {
    /// The server that all tests of this process share, each in a database of its own.
    pub fn shared(brand: Brand) -> &'static Self {
        static SERVERS: [OnceLock<DatabaseServer>; 3] = [const { OnceLock::new() }; 3];
        SERVERS[brand as usize].get_or_init(|| Self::start(brand, &[]))
    }

    /// A server of the caller's own, with extra command-line options.
    pub fn start(brand: Brand, options: &[&str]) -> Self {
        let folder = Scratch::new();
        initialise(brand, &folder);
        let options = options.iter().map(ToString::to_string).collect();
        Self::start_in(folder, brand, options)
    }

    /// A server on the files that are already in `folder`, under `data`.
    pub(crate) fn start_in(folder: Scratch, brand: Brand, options: Vec<String>) -> Self {
        let port = free_port();
        let process = launch(brand, port, &options, &folder);
        Self {
            process,
            brand,
            port,
            options,
            databases: AtomicU32::new(0),
            folder,
        }
    }

    pub fn brand(&self) -> Brand {
        self.brand
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Where its files are.
    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }

    /// Creates an empty database and returns its URL.
    pub fn create_database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&format!("CREATE DATABASE {name}"));
        let scheme = if self.brand == Brand::Postgres {
            "postgres"
        } else {
            "mysql"
        };
        format!("{scheme}://root@127.0.0.1:{}/{name}", self.port)
    }

    /// Creates a user who has rights to the database at `url` and to nothing else, and returns the
    /// URL for that user.
    pub fn create_user(&self, url: &str) -> String {
        let name = database_name(url);
        self.sql(&match self.brand {
            Brand::Postgres => format!("CREATE USER {name}; ALTER DATABASE {name} OWNER TO {name}"),
            _ => format!("CREATE USER {name}; GRANT ALL ON {name}.* TO {name}"),
        });
        url.replace("//root@", &format!("//{name}@"))
    }

    /// The URL of the same database on this server, given its URL on another.
    pub fn relocate(&self, url: &str) -> String {
        let (before_port, _) = url.rsplit_once(':').expect("a URL with a port");
        format!("{before_port}:{}/{}", self.port, database_name(url))
    }

    /// Makes the server refuse writes or accept them again, on open connections too. MariaDB and
    /// MySQL let `root` write all the same.
    pub fn set_read_only(&self, read_only: bool) {
        let value = if read_only { "on" } else { "off" };
        if self.brand != Brand::Postgres {
            self.sql(&format!("SET GLOBAL read_only = {value}"));
            return;
        }
        self.sql(&format!(
            "ALTER SYSTEM SET default_transaction_read_only = {value}"
        ));
        self.sql("SELECT pg_reload_conf()");
        wait_for("PostgreSQL to reload its settings", || {
            (self.sql("SHOW default_transaction_read_only").trim() == value).then_some(())
        });
    }

    /// How many connections the server has to the database at `url`. That includes those whose client
    /// has gone without the server noticing.
    pub fn connections(&self, url: &str) -> usize {
        let name = database_name(url);
        let count = self.sql(&match self.brand {
            Brand::Postgres => format!(
                "SELECT COUNT(*) FROM pg_stat_activity \
                 WHERE datname = '{name}' AND backend_type = 'client backend'"
            ),
            _ => format!("SELECT COUNT(*) FROM information_schema.processlist WHERE db = '{name}'"),
        });
        count.trim().parse().expect("a count")
    }

    /// Runs statements through the server's own client, and returns what it prints.
    pub fn sql(&self, statements: &str) -> String {
        run(&mut one_command(self.brand, self.port, statements))
    }

    /// Runs statements in a transaction that stays open, with its locks, until the result is dropped.
    pub fn open_transaction(&self, url: &str, statements: &str) -> OpenTransaction {
        let mut command = client(self.brand, self.port);
        let database = database_name(url);
        command.arg(match self.brand {
            Brand::Postgres => format!("--dbname={database}"),
            _ => format!("--database={database}"),
        });
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("a client");
        let input = child.stdin.as_mut().expect("a piped input");
        writeln!(input, "BEGIN; {statements}; SELECT 'ready';").expect("send the statements");
        let output = BufReader::new(child.stdout.as_mut().expect("a piped output"));
        assert!(
            output
                .lines()
                .map_while(Result::ok)
                .any(|line| line == "ready")
        );
        OpenTransaction(child)
    }

    /// Ends the server as a crash would.
    pub fn crash(&mut self) {
        if self.brand == Brand::Postgres {
            // SIGKILL would leave its worker processes running.
            self.process.signal(Signal::SIGQUIT);
            wait_for("PostgreSQL to end", || self.process.exit_code());
        }
        self.process.kill();
    }

    /// Crashes the server if it runs, and starts it again on the same port and data.
    pub fn restart(&mut self) {
        self.crash();
        self.process = launch(self.brand, self.port, &self.options, &self.folder);
    }
}

pub struct OpenTransaction(Child);

impl Drop for OpenTransaction {
    fn drop(&mut self) {
        // Waiting closes the client's input first, which ends it.
        self.0.wait().ok();
    }
}

fn database_name(url: &str) -> &str {
    url.rsplit('/').next().expect("a database's URL")
}

fn initialise(brand: Brand, folder: &Scratch) {
    let data = folder.join("data");
    match brand {
        Brand::MariaDb => run(mysql_tool(program("mariadb-install-db"), folder)
            .args(["--auth-root-authentication-method=normal", "--skip-test-db"])),
        Brand::MySql => {
            run(mysql_tool(extra_program("mysql", "mysqld"), folder).arg("--initialize-insecure"))
        }
        Brand::Postgres => run(postgres_tool("initdb", folder)
            .args([
                "--username=root",
                "--auth=trust",
                "--encoding=UTF8",
                "--no-sync",
            ])
            .arg(flag("pgdata", &data))),
    };
}

fn launch(brand: Brand, port: u16, options: &[String], folder: &Scratch) -> Process {
    let mut command = match brand {
        Brand::MariaDb => mysql_tool(program("mariadbd"), folder),
        Brand::MySql => mysql_tool(extra_program("mysql", "mysqld"), folder),
        Brand::Postgres => postgres_tool("postgres", folder),
    };
    if brand == Brand::Postgres {
        command
            .arg("-D")
            .arg(folder.join("data"))
            .arg("-k")
            .arg(folder.path());
        command.arg("--listen_addresses=127.0.0.1");
    } else {
        command
            .arg(flag("socket", folder.join("socket")))
            .arg("--bind-address=127.0.0.1");
    }
    if brand == Brand::MySql {
        command.arg("--mysqlx=OFF");
    }
    command
        .arg(format!("--port={port}"))
        .arg("--max_connections=500")
        .args(options);
    let mut process = Process::spawn(&command, &folder.join("log"));
    process.wait_until("answer from the database", |_| {
        one_command(brand, port, "SELECT 1")
            .output()
            .is_ok_and(|output| output.status.success())
    });
    process
}

fn mysql_tool(path: PathBuf, folder: &Scratch) -> Command {
    let mut command = Command::new(path);
    command
        .arg("--no-defaults")
        .arg(flag("datadir", folder.join("data")));
    // Servers that share a temporary folder delete each other's tables in it.
    command.arg(flag("tmpdir", folder.path()));
    if geteuid().is_root() {
        command.arg("--user=root");
    }
    command
}

/// PostgreSQL and PgBouncer refuse to run as root, so root runs them as `nobody`.
pub(crate) fn postgres_tool(name: &str, folder: &Scratch) -> Command {
    let mut command = Command::new(program(name));
    if geteuid().is_root() {
        let nobody = User::from_name("nobody")
            .ok()
            .flatten()
            .expect("the user nobody");
        chown(folder.path(), Some(nobody.uid.as_raw()), None).expect("give the folder away");
        command = Command::new(program("setpriv"));
        command
            .arg(format!("--reuid={}", nobody.uid))
            .arg(format!("--regid={}", nobody.gid));
        command.arg("--clear-groups").arg(program(name));
    }
    command.current_dir(folder.path());
    command
}

fn one_command(brand: Brand, port: u16, statements: &str) -> Command {
    let mut command = client(brand, port);
    command
        .arg(if brand == Brand::Postgres {
            "--command"
        } else {
            "--execute"
        })
        .arg(statements);
    command
}

fn client(brand: Brand, port: u16) -> Command {
    let (path, arguments): (_, &[&str]) = match brand {
        Brand::Postgres => (
            program("psql"),
            &["-XAt", "--username=root", "--dbname=postgres"],
        ),
        _ => (
            program("mariadb"),
            &["--no-defaults", "--user=root", "-BNn"],
        ),
    };
    let mut command = Command::new(path);
    command
        .args(arguments)
        .arg("--host=127.0.0.1")
        .arg(format!("--port={port}"));
    command
}
