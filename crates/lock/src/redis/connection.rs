//! A connection for single commands and scripts, which comes back by itself. Each runtime that uses
//! it has a socket of its own, so that none depends on another one running.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisError, RedisResult};
use tokio::runtime::{self, Handle};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Context;
use super::address::Server;
use crate::Error;

pub(super) struct Connection {
    pub server: Server,
    context: Arc<Context>,
    sessions: Mutex<HashMap<runtime::Id, Opening>>,
}

/// Callers share one handshake. It is a task of its own, so it goes on after they have given up.
type Opening = Shared<BoxFuture<'static, Result<Arc<Session>, Error>>>;

pub(super) struct Session {
    socket: MultiplexedConnection,
    driver: JoinHandle<()>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Connection {
    pub fn new(server: Server, context: &Arc<Context>) -> Self {
        Self {
            server,
            context: context.clone(),
            sessions: Mutex::default(),
        }
    }

    /// The open session, or a new one.
    pub fn session(&self) -> Opening {
        let mut sessions = self.sessions.lock();
        sessions.retain(|_, opening| match opening.peek() {
            Some(Ok(session)) => !session.driver.is_finished(),
            Some(Err(_)) => false,
            // A handshake that failed after its callers had gone says nothing about the present.
            None => opening
                .clone()
                .now_or_never()
                .is_none_or(|outcome| outcome.is_ok()),
        });
        sessions
            .entry(Handle::current().id())
            .or_insert_with(|| self.open())
            .clone()
    }

    /// Runs `work` within the timeout. A session that fails or falls silent is not used again.
    pub async fn run<T, F>(&self, work: impl FnOnce(MultiplexedConnection) -> F) -> Result<T, Error>
    where
        F: Future<Output = RedisResult<T>>,
    {
        let (limit, mut used) = (self.context.options.timeout, None);
        let attempt = async {
            let session = used.insert(self.session().await?);
            Ok(work(session.socket.clone()).await)
        };
        let error = match timeout(limit, attempt).await {
            Ok(Ok(Ok(value))) => return Ok(value),
            Ok(Ok(Err(error))) if !is_fatal(&error) => return Err(self.server.failure(error)),
            // With TLS 1.3 a client learns that it was refused only after its handshake is over.
            Ok(Ok(Err(error))) if self.server.tls && error.is_connection_dropped() => self
                .server
                .failure(format!("{error} (it may want a client certificate)")),
            Ok(Ok(Err(error))) => self.server.failure(error),
            Ok(Err(error)) => error,
            Err(_) => self.server.silence(limit),
        };
        if let Some(used) = used {
            let is_used = |session: &Arc<Session>| Arc::ptr_eq(session, &used);
            self.sessions.lock().retain(|_, opening| {
                !opening
                    .peek()
                    .is_some_and(|open| open.as_ref().is_ok_and(is_used))
            });
        }
        Err(error)
    }

    fn open(&self) -> Opening {
        let (server, context) = (self.server.clone(), self.context.clone());
        let limit = context.options.handshake_timeout();
        let silence = server.silence(limit);
        let handshake = async move {
            let stream = context
                .dialer
                .dial(&server)
                .await
                .map_err(|error| server.failure(error))?;
            let config = AsyncConnectionConfig::new().set_response_timeout(None);
            let login = server.login.clone().set_skip_set_lib_name();
            let opened = MultiplexedConnection::new_with_config(&login, stream, config).await;
            let (socket, driver) = opened.map_err(|error| server.failure(error))?;
            Ok(Arc::new(Session {
                socket,
                driver: tokio::spawn(driver),
            }))
        };
        let task = tokio::spawn(timeout(limit, handshake));
        task.map(|outcome| outcome.ok().and_then(Result::ok).unwrap_or(Err(silence)))
            .boxed()
            .shared()
    }
}

fn is_fatal(error: &RedisError) -> bool {
    // A name that pointed at a master may point at its successor by now.
    error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY")
}
