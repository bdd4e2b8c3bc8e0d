//! A private PgBouncer in front of a PostgreSQL server, with its default settings but for the mode.

use std::net::TcpStream;

use crate::database::{DatabaseServer, postgres_tool};
use crate::process::{Process, Scratch, free_port};

pub struct PgBouncer {
    _process: Process,
    port: u16,
    target: u16,
    _folder: Scratch,
}

impl PgBouncer {
    /// `pool_mode` is `session`, `transaction` or `statement`.
    pub fn start(server: &DatabaseServer, pool_mode: &str) -> Self {
        Self::start_with(server, pool_mode, &[])
    }

    /// The same, with further lines for the configuration file.
    pub fn start_with(server: &DatabaseServer, pool_mode: &str, lines: &[&str]) -> Self {
        let (folder, port, target) = (Scratch::new(), free_port(), server.port());
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={target}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = trust\nauth_file = users.txt\npool_mode = {pool_mode}\n{}\n",
            lines.join("\n")
        );
        std::fs::write(folder.join("pgbouncer.ini"), settings).expect("write the settings");
        std::fs::write(folder.join("users.txt"), "\"root\" \"\"\n").expect("write the users");
        let mut command = postgres_tool("pgbouncer", &folder);
        let mut process = Process::spawn(command.arg("pgbouncer.ini"), &folder.join("log"));
        process.wait_until("answer from PgBouncer", |_| {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self {
            _process: process,
            port,
            target,
            _folder: folder,
        }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `url` with this pooler in place of its server.
    pub fn reroute(&self, url: &str) -> String {
        url.replace(
            &format!("127.0.0.1:{}", self.target),
            &format!("127.0.0.1:{}", self.port),
        )
    }
}
