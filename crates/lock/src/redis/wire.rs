//! The socket that carries lock requests one way, and answers and hand-overs the other. The courier
//! reads and writes it itself: a multiplexer's task in between would add two hops to every call,
//! and on a runtime with several threads wake a second one.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::stream::{self, BoxStream, StreamExt};
use redis::{Cmd, FromRedisValue, RedisResult, Value, cmd, parse_redis_value_async};
use tokio::io::{AsyncWrite, WriteHalf};

use super::dial::Socket;
use super::info::SECOND;

pub(super) struct Wire {
    values: BoxStream<'static, RedisResult<Value>>,
    writer: WriteHalf<Box<dyn Socket>>,
    unsent: Vec<u8>,
}

impl Wire {
    pub fn new(socket: Box<dyn Socket>) -> Self {
        let (reader, writer) = tokio::io::split(socket);
        let values = stream::unfold(
            (Default::default(), reader),
            async |(mut decoder, mut reader)| {
                Some((
                    parse_redis_value_async(&mut decoder, &mut reader).await,
                    (decoder, reader),
                ))
            },
        );
        Self {
            values: values.boxed(),
            writer,
            unsent: Vec::new(),
        }
    }

    pub fn queue(&mut self, command: &Cmd) {
        command.write_packed_command(&mut self.unsent);
    }

    /// Sends what is queued, and is ready with the next value from the server.
    pub fn poll_value(&mut self, context: &mut Context<'_>) -> Poll<RedisResult<Value>> {
        let _ = self.poll_send(context)?;
        self.values
            .poll_next_unpin(context)
            .map(|value| value.expect("the stream has no end"))
    }

    pub fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.writer).poll_write(context, &self.unsent))? {
                0 => return Poll::Ready(Err(std::io::ErrorKind::WriteZero.into())),
                sent => drop(self.unsent.drain(..sent)),
            }
        }
        Pin::new(&mut self.writer).poll_flush(context)
    }

    /// One command and its answer, while nothing else is under way.
    pub async fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        self.queue(command);
        let value = std::future::poll_fn(|context| self.poll_value(context)).await?;
        Ok(redis::from_redis_value(value.extract_error()?)?)
    }

    /// The same, but `None` if the server does not know the command or forbids it.
    pub async fn ask_if_allowed<T: FromRedisValue>(
        &mut self,
        command: &Cmd,
    ) -> RedisResult<Option<T>> {
        match self.ask(command).await {
            Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// The server's clock, in microseconds.
    pub async fn server_time(&mut self) -> RedisResult<u64> {
        let (seconds, microseconds): (u64, u64) = self.ask(&cmd("TIME")).await?;
        Ok(seconds * SECOND + microseconds)
    }
}
