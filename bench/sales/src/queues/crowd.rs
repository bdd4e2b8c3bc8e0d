//! Buyers who take a place, ask again until they are admitted, and then order. Each writes down what
//! happened, and the cases work their figures out from that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Deserialize;
use tokio::time::sleep_until;

use super::client::Client;
use crate::load::{request, token};
use crate::rig::Rig;

/// What `Retry-After` asks for.
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Buyer {
    pub arrives_at: Instant,
    /// A bot's time between two requests. A person follows `ask_again_seconds`.
    pub pace: Option<Duration>,
    /// The time from getting a pass to ordering.
    pub reaction: Duration,
}

impl Buyer {
    pub fn person(arrives_at: Instant) -> Self {
        Self {
            arrives_at,
            pace: None,
            reaction: Duration::from_millis(rand::random_range(200..800)),
        }
    }

    pub fn bot(arrives_at: Instant, pace: Duration) -> Self {
        Self {
            arrives_at,
            pace: Some(pace),
            reaction: Duration::ZERO,
        }
    }
}

/// The id of the buyer at this index of a crowd.
pub fn buyer_id(index: usize) -> String {
    format!("{index:08}-1111-4111-8111-111111111111")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    BeforeOpening,
    Waiting,
    Admitted,
}

pub struct Poll {
    pub due_at: Instant,
    pub answered_at: Instant,
    /// Absent if the request was refused or got no answer.
    pub state: Option<State>,
    /// Absent before the opening too, when it is only the size of the room.
    pub position: Option<u32>,
    pub estimate_seconds: Option<f32>,
    pub ask_again_seconds: Option<f32>,
}

#[derive(Default)]
pub struct Visit {
    pub polls: Vec<Poll>,
    pub ordered_at: Option<Instant>,
}

impl Visit {
    /// When the buyer first learned that they were admitted.
    pub fn admitted_at(&self) -> Option<Instant> {
        let is_admitted = |poll: &&Poll| poll.state == Some(State::Admitted);
        Some(self.polls.iter().find(is_admitted)?.answered_at)
    }
}

/// The members of a place, an order or a refusal that a buyer acts on.
#[derive(Default, Deserialize)]
struct Answer {
    #[serde(skip)]
    is_success: bool,
    code: Option<String>,
    state: Option<State>,
    position: Option<u32>,
    pass: Option<String>,
    estimate_seconds: Option<f32>,
    ask_again_seconds: Option<f32>,
}

impl Answer {
    fn is_sold_out(&self) -> bool {
        self.code.as_deref() == Some("sold_out")
    }
}

pub struct Crowd {
    nodes: Vec<Client>,
    sale: String,
    /// Nobody asks after this.
    ends_at: Instant,
}

impl Crowd {
    /// `connections` is the most that are open to each node.
    pub fn new(rig: &Rig, sale: &str, connections: usize, ends_at: Instant) -> Self {
        let nodes = rig.nodes.iter();
        Self {
            nodes: nodes
                .map(|node| Client::new(node.port(), connections))
                .collect(),
            sale: sale.into(),
            ends_at,
        }
    }

    /// Plays the buyers on one thread, as wrk would, and returns their visits in the same order. They
    /// are dealt out to the nodes in turn.
    pub fn play(self, buyers: impl IntoIterator<Item = Buyer>) -> Result<Vec<Visit>> {
        let crowd = Arc::new(self);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let start = |(index, buyer)| runtime.spawn(crowd.clone().visit(index, buyer));
        let tasks: Vec<_> = buyers.into_iter().enumerate().map(start).collect();
        runtime.block_on(async {
            let mut visits = Vec::new();
            for task in tasks {
                visits.push(task.await??);
            }
            Ok(visits)
        })
    }

    async fn visit(self: Arc<Self>, index: usize, buyer: Buyer) -> Result<Visit> {
        let mut visit = Visit::default();
        let mut due_at = buyer.arrives_at;
        while due_at < self.ends_at {
            sleep_until(due_at.into()).await;
            // Boxed, so that a million sleeping buyers do not each have room for a request.
            let place = Box::pin(self.post(index, "queue", None)).await?;
            if place.is_sold_out() {
                break;
            }
            visit.polls.push(Poll {
                due_at,
                answered_at: Instant::now(),
                state: place.state,
                position: place
                    .position
                    .filter(|_| place.state != Some(State::BeforeOpening)),
                estimate_seconds: place.estimate_seconds,
                ask_again_seconds: place.ask_again_seconds,
            });
            if let Some(pass) = &place.pass {
                sleep_until((Instant::now() + buyer.reaction).into()).await;
                let order = Box::pin(self.post(index, "orders", Some(pass))).await?;
                if order.is_success {
                    visit.ordered_at = Some(Instant::now());
                    break;
                }
            }
            let advice = place.ask_again_seconds.map(Duration::from_secs_f32);
            due_at = Instant::now() + buyer.pace.or(advice).unwrap_or(RETRY_AFTER);
        }
        Ok(visit)
    }

    /// Fails on an answer that means that the case itself is wrong.
    async fn post(&self, index: usize, action: &str, pass: Option<&str>) -> Result<Answer> {
        let path = format!("{}/{action}", self.sale);
        let key = pass.map(|_| 1);
        let mut text = request("POST", &path, &token(&buyer_id(index)), key, "");
        if let Some(pass) = pass {
            text = text.replacen("\r\n", &format!("\r\nRushgate-Pass: {pass}\r\n"), 1);
        }
        let Ok(response) = self.nodes[index % self.nodes.len()].send(&text).await else {
            return Ok(Answer::default());
        };
        if !matches!(response.status, 200 | 201 | 409 | 429 | 503) {
            bail!("{path}: {}", String::from_utf8_lossy(&response.body));
        }
        Ok(Answer {
            is_success: response.status < 300,
            ..serde_json::from_slice(&response.body)?
        })
    }
}
