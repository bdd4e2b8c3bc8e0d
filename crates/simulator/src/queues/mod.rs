//! A sale with a waiting room and a waiting list, and in half of the runs a draw.

mod audit;
mod buyers;

use std::time::Duration;

pub use audit::recount;
use rand::RngExt;
use rushgate_domain::Moment;
use rushgate_domain::command::Command;
use rushgate_domain::name::InventoryName;
use rushgate_domain::queue::MemberStatus;
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::clients::Client;
use crate::database::InventoryRows;
use crate::scenario::{self, HOLD_SECONDS, PER_BUYER, START_MILLIS};

const OPENS_AT: Moment = Moment::from_millis(START_MILLIS + 3000);
const DRAW_AT: Moment = Moment::from_millis(START_MILLIS + 8000);
/// The grace after an outage, and a little more.
const LIST_EMPTIES_WITHIN: Duration = Duration::from_secs(70);

pub fn sale_name() -> InventoryName {
    "sale/queues".parse().expect("a valid name")
}

impl Client {
    pub async fn create_queue_sale(&self) {
        let stock = self.world.lock().pick(&[1, 3, 10]);
        let draw = self
            .world
            .lock()
            .chance(0.5)
            .then(|| json!({"at": DRAW_AT}));
        let sale = json!({
            "stock": stock, "per_buyer": PER_BUYER, "hold_seconds": HOLD_SECONDS, "opens_at": OPENS_AT,
            "gate": {"admit_per_second": 5}, "waiting_list": true, "draw": draw,
        });
        let define = Command::Define(serde_json::from_value(sale).expect("a valid sale"));
        let engine = self.nodes[0].engine().expect("it has started");
        engine
            .manage(&sale_name(), define)
            .await
            .expect("nothing has been broken yet");
    }

    pub fn start_queueing(&self, tasks: &mut JoinSet<()>, until: Instant) {
        let crowds = self.world.lock().random.random_range(1..4);
        for number in 0..crowds {
            tasks.spawn(
                self.clone()
                    .enter_again_and_again(format!("entrant{number}"), until),
            );
            tasks.spawn(
                self.clone()
                    .queue_again_and_again(format!("visitor{number}"), until),
            );
        }
        tasks.spawn(self.clone().operate_queues(until));
    }

    fn with_rows<T>(&self, look: impl FnOnce(&InventoryRows) -> T) -> T {
        let id = scenario::keyring().inventory(&sale_name());
        look(&self.world.lock().server.tables.inventories[&id])
    }

    async fn operate_queues(self, until: Instant) {
        while Instant::now() < until {
            self.pause(500..6000).await;
            if self.world.lock().chance(0.5) {
                let stock = self.with_rows(|rows| rows.stock).unwrap_or(0);
                self.edit(&sale_name(), "stock", (stock + 1).into()).await;
            } else {
                let is_paused = self.world.lock().chance(0.4);
                self.edit(&sale_name(), "paused", is_paused.into()).await;
            }
        }
    }

    /// With stock for everyone, every entry must be served, and a newcomer admitted past all who have gone.
    pub async fn finish_queues(&self) {
        self.edit(&sale_name(), "paused", false.into()).await;
        self.edit(&sale_name(), "stock", 10_000.into()).await;
        let deadline = Instant::now() + LIST_EMPTIES_WITHIN;
        while self.with_rows(|rows| {
            rows.entries
                .iter()
                .any(|entry| entry.status == MemberStatus::Waiting)
        }) {
            if Instant::now() > deadline {
                return self
                    .world
                    .lock()
                    .report("undersold: an entry waits although there is stock".into());
            }
            sleep(Duration::from_secs(1)).await;
        }
        sleep(Duration::from_secs(2)).await;
        let patience = Instant::now() + Duration::from_secs(15);
        if self.wait_for_pass("last-visitor", patience).await.is_none() {
            self.world
                .lock()
                .report("undersold: those who have left hold up the waiting room".into());
        }
    }
}
