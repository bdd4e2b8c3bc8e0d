//! A small HTTP client for crowds. wrk cannot wait as an answer advises, and a full client would take
//! more of the shared cores than the node does.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

const TIMEOUT: Duration = Duration::from_secs(30);

type Connection = BufReader<TcpStream>;

/// The connections to one node on loopback.
pub struct Client {
    port: u16,
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Client {
    pub fn new(port: u16, max_connections: usize) -> Self {
        Self {
            port,
            idle: Mutex::default(),
            permits: Semaphore::new(max_connections),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().expect("nothing panics under this lock")
    }

    /// Sends a whole request, which must be safe to repeat.
    pub async fn send(&self, request: &str) -> Result<Response> {
        let attempts = async {
            let _permit = self.permits.acquire().await?;
            let reused = self.idle().pop();
            // The node may have closed a connection that was idle.
            if let Some(connection) = reused
                && let Ok(response) = self.exchange(connection, request).await
            {
                return Ok(response);
            }
            let stream = TcpStream::connect(("127.0.0.1", self.port)).await?;
            stream.set_nodelay(true)?;
            self.exchange(BufReader::new(stream), request).await
        };
        tokio::time::timeout(TIMEOUT, attempts).await?
    }

    async fn exchange(&self, mut connection: Connection, request: &str) -> Result<Response> {
        connection.write_all(request.as_bytes()).await?;
        let mut line = String::new();
        connection.read_line(&mut line).await?;
        let status = line.split(' ').nth(1).context("a status")?.parse()?;
        let mut length = 0;
        while line != "\r\n" {
            line.clear();
            let size = connection.read_line(&mut line).await?;
            ensure!(size > 0, "the answer broke off");
            if let Some((name, value)) = line.split_once(':')
                && name.eq_ignore_ascii_case("content-length")
            {
                length = value.trim().parse()?;
            }
        }
        let mut body = vec![0; length];
        connection.read_exact(&mut body).await?;
        self.idle().push(connection);
        Ok(Response { status, body })
    }
}
