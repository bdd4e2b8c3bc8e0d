//! A node's way to the model of the store. Each request and each reply can be late or lost.
//!
//! The server's side of a request is a task of its own, so it goes on after its sender has given up.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rand::RngExt;
use rushgate_store::{Error, Result};
use tokio::time::{Instant, sleep, timeout};

use crate::database::{Tables, TransactionId};
use crate::statements::{self, Connection, connection_lost};
use crate::world::{SharedWorld, World};

/// As in the real store.
const REPLY_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug)]
enum Mishap {
    Refused,
    RequestDelayed,
    ReplyDelayed,
    /// The connection closes in place of the request, or of the reply.
    RequestCut,
    ReplyCut,
    /// The connection stays open and silent.
    RequestDropped,
    ReplyDropped,
    /// The sender's connection closes at once, and the request arrives late all the same.
    Straggler,
}

impl Mishap {
    fn draw(world: &mut World, rate: f64) -> Option<Self> {
        use Mishap::*;
        if !world.chance(rate) {
            return None;
        }
        // Silence stops a node for seconds, so it is rarer than the rest.
        let mishap = if world.chance(0.02) {
            world.pick(&[RequestDropped, ReplyDropped])
        } else {
            world.pick(&[
                Refused,
                RequestDelayed,
                ReplyDelayed,
                RequestCut,
                ReplyCut,
                ReplyCut,
                Straggler,
                Straggler,
            ])
        };
        world.count_fault(match mishap {
            Refused => "connection refused",
            RequestDelayed => "request delayed",
            ReplyDelayed => "reply delayed",
            RequestCut | RequestDropped => "request lost",
            ReplyCut | ReplyDropped => "reply lost",
            Straggler => "request delivered after its sender gave up",
        });
        Some(mishap)
    }
}

/// One node's link to the database.
#[derive(Clone)]
pub struct Link {
    pub world: SharedWorld,
    pub node: usize,
    pub is_cut: Arc<AtomicBool>,
}

pub struct Session {
    pub link: Link,
    pub transaction: Option<TransactionId>,
}

/// What happens to one request and its reply.
struct Journey {
    mishap: Option<Mishap>,
    there: Duration,
    back: Duration,
}

impl Session {
    fn plan(&self, writes: bool) -> Result<(Journey, Connection)> {
        let mut world = self.link.world.lock();
        let rate = if writes {
            world.write_mishap_rate
        } else {
            world.read_mishap_rate
        };
        let mishap = Mishap::draw(&mut world, rate);
        // The real pool refuses a server that is read-only.
        let is_unusable = world.server.is_read_only && world.chance(0.5);
        if world.server.is_down
            || is_unusable
            || self.link.is_cut.load(Relaxed)
            || matches!(mishap, Some(Mishap::Refused))
        {
            return Err(match self.transaction {
                Some(_) => connection_lost(),
                None => Error::CannotConnect("refused".into()),
            });
        }
        let [mut there, mut back] =
            [(); 2].map(|()| Duration::from_millis(world.random.random_range(0..3)));
        match mishap {
            Some(Mishap::RequestDelayed | Mishap::Straggler) => there = late(&mut world),
            Some(Mishap::ReplyDelayed) => back = late(&mut world),
            _ => {}
        }
        let connection = Connection {
            world: self.link.world.clone(),
            incarnation: world.server.incarnation,
            transaction: self.transaction,
        };
        Ok((
            Journey {
                mishap,
                there,
                back,
            },
            connection,
        ))
    }

    pub async fn send<T: Send + 'static, F>(
        &mut self,
        writes: bool,
        statement: impl FnOnce(Connection) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let outcome = match self.plan(writes) {
            Ok((journey, connection)) => travel(journey, statement(connection)).await,
            Err(error) => {
                sleep(Duration::from_millis(1)).await;
                Err(error)
            }
        };
        if outcome.is_err()
            && let Some(transaction) = self.transaction.take()
        {
            // The server may notice the closed connection only when the transaction times out.
            let mut world = self.link.world.lock();
            if world.chance(0.97) {
                let delay = world.duration(1..30);
                let world = self.link.world.clone();
                tokio::spawn(async move {
                    sleep(delay).await;
                    world.lock().server.roll_back(transaction);
                });
            }
        }
        outcome
    }

    pub async fn read<T: Send + 'static>(
        &mut self,
        query: impl FnOnce(&Tables) -> T + Send + 'static,
    ) -> Result<T> {
        self.send(false, |connection| {
            statements::read(connection, move |tables, _| query(tables))
        })
        .await
    }

    pub fn log(&self, event: impl FnOnce() -> String) {
        self.link
            .world
            .lock()
            .log(|| format!("node {}: {}", self.link.node, event()));
    }
}

fn late(world: &mut World) -> Duration {
    if world.chance(0.05) {
        world.duration(500..8000)
    } else {
        world.duration(2..200)
    }
}

async fn travel<T: Send + 'static>(
    journey: Journey,
    statement: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let Journey {
        mishap,
        there,
        back,
    } = journey;
    let sent_at = Instant::now();
    let silence = async {
        tokio::time::sleep_until(sent_at + REPLY_TIMEOUT).await;
        Err(connection_lost())
    };
    match mishap {
        Some(Mishap::RequestCut) => return Err(connection_lost()),
        Some(Mishap::RequestDropped) => return silence.await,
        _ => {}
    }
    let server_side = tokio::spawn(async move {
        sleep(there).await;
        let reply = statement.await;
        sleep(back).await;
        reply
    });
    if matches!(mishap, Some(Mishap::Straggler)) {
        return Err(connection_lost());
    }
    let reply = timeout(REPLY_TIMEOUT, server_side)
        .await
        .map_err(|_| connection_lost())?;
    match mishap {
        Some(Mishap::ReplyCut) => Err(connection_lost()),
        Some(Mishap::ReplyDropped) => silence.await,
        _ => reply.unwrap_or_else(|_| Err(connection_lost())),
    }
}
