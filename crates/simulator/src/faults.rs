//! The faults of whole nodes and servers. Those of single messages are in `network`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rand::RngExt;
use rushgate_domain::Moment;
use rushgate_store::trains::CatalogStamp;
use tokio::time::{Instant, sleep};

use crate::database::Tables;
use crate::nodes::Node;
use crate::scenario::{self, TIMETABLES};
use crate::world::{SharedWorld, World};

/// The real pool checks each connection's server this often.
const STALE_READS_FOR: Duration = Duration::from_millis(500);
const HOUR_MILLIS: i64 = 3_600_000;

#[derive(Clone)]
pub struct Faults {
    pub world: SharedWorld,
    pub nodes: Arc<[Node]>,
    /// No new fault starts after this.
    pub until: Instant,
}

impl Faults {
    async fn pause(&self, millis: std::ops::Range<u64>) {
        let pause = self.world.lock().duration(millis);
        sleep(pause).await;
    }

    fn strike(&self, kind: &'static str, change: impl FnOnce(&mut World)) {
        let mut world = self.world.lock();
        world.count_fault(kind);
        change(&mut world);
        world.after_change();
    }

    fn draw(&self, choices: usize) -> usize {
        self.world.lock().random.random_range(0..choices)
    }

    pub async fn break_nodes(self) {
        while Instant::now() < self.until {
            self.pause(500..8000).await;
            let node = &self.nodes[self.draw(self.nodes.len())];
            match self.draw(4) {
                0 | 1 => {
                    self.strike("node crashed", |_| {});
                    node.crash();
                    self.pause(1..1000).await;
                    node.start().await;
                }
                2 => {
                    let is_cut = node.link_switch().expect("only this task stops nodes");
                    self.strike("node cut off", |_| is_cut.store(true, Relaxed));
                    self.pause(50..4000).await;
                    is_cut.store(false, Relaxed);
                }
                _ => self.strike("node's clock jumped", |world| {
                    node.wall_clock_offset_millis
                        .store(world.pick(&[-HOUR_MILLIS / 3, 0, HOUR_MILLIS / 3]), Relaxed);
                }),
            }
        }
    }

    pub async fn jump_database_clock(self) {
        self.pause(500..10_000).await;
        let is_long = self.world.lock().chance(0.3);
        self.strike("database's clock jumped", |world| {
            world.database_clock_offset_millis = world.pick(&[-HOUR_MILLIS, HOUR_MILLIS]);
            world.history.may_have_followed_a_jump |= is_long;
        });
        self.pause(if is_long { 11_000..14_000 } else { 100..3000 })
            .await;
        self.world.lock().database_clock_offset_millis = 0;
    }

    /// With `loses_data`, backups are restored and asynchronous replicas promoted too.
    pub async fn break_database(self, loses_data: bool) {
        while Instant::now() < self.until {
            self.pause(300..5000).await;
            match self.draw(if loses_data { 8 } else { 5 }) {
                0 => self.restart_primary().await,
                1 => self.switch_over().await,
                2 | 3 => self.lose_standby().await,
                4 => self.lock_a_row().await,
                _ => self.go_back_in_time().await,
            }
        }
    }

    async fn restart_primary(&self) {
        self.strike("primary restarted", |world| {
            world.server.restart();
            world.server.is_down = true;
        });
        self.pause(1..500).await;
        self.world.lock().server.is_down = false;
    }

    async fn switch_over(&self) {
        self.world.lock().server.is_read_only = true;
        self.pause(1..1000).await;
        self.strike("planned switchover", |world| {
            world.server.is_read_only = false;
            promote(world, world.server.tables.clone());
        });
    }

    async fn lose_standby(&self) {
        self.strike("standby cut off", |world| world.server.cut_off_standby());
        self.pause(30..2000).await;
        if self.draw(3) > 0 {
            self.restart_primary().await;
            self.pause(100..2000).await;
        }
        if self.draw(2) == 0 {
            self.strike("failover to the standby", |world| {
                promote(world, world.server.durable().clone())
            });
        } else {
            let mut world = self.world.lock();
            world.server.reconnect_standby();
            world.after_change();
        }
    }

    async fn lock_a_row(&self) {
        let id = scenario::keyring().inventory(&scenario::inventories()[self.draw(3)]);
        let Some(transaction) = self.world.lock().server.try_begin(&[id], false) else {
            return;
        };
        self.strike("row locked by an operator", |world| {
            world.server.keep_open(transaction)
        });
        self.pause(100..7000).await;
        self.world.lock().server.roll_back(transaction);
    }

    async fn go_back_in_time(&self) {
        let backup = self.world.lock().server.tables.clone();
        self.pause(5..3000).await;
        let is_restore = self.draw(2) == 0;
        let kind = if is_restore {
            "backup restored"
        } else {
            "failover to an asynchronous replica"
        };
        self.strike(kind, |world| {
            world.history.last_data_loss = Some(Instant::now());
            if is_restore {
                world.server.replace(backup);
            } else {
                promote(world, backup);
            }
        });
    }

    /// Adds and removes the train's last car, as an edit on some other node would.
    pub async fn edit_train(self) {
        while Instant::now() < self.until {
            self.pause(200..3000).await;
            let mut world = self.world.lock();
            let stamp = CatalogStamp(world.random.random());
            if world.server.is_catalog_shared() || world.server.is_standby_cut_off() {
                continue;
            }
            let tables = &mut world.server.tables;
            let live = tables
                .all_orders()
                .filter(|order| order.current.status.is_live());
            if live
                .flat_map(|order| &order.current.tickets)
                .all(|ticket| ticket.seat.car.0 < 2)
            {
                tables.cars = if tables.cars == 2 { 1 } else { 2 };
                tables.catalog = stamp;
                world.log(|| "the train is edited".into());
            }
        }
    }

    /// Moves the train's times, and wakes the runs that have tickets, as an edit on some other node would.
    pub async fn retime_train(self) {
        while Instant::now() < self.until {
            self.pause(100..8000).await;
            let mut world = self.world.lock();
            let stamp = CatalogStamp(world.random.random());
            let step = world.random.random_range(1..TIMETABLES.len());
            if world.server.is_catalog_shared() || world.server.is_standby_cut_off() {
                continue;
            }
            let tables = &mut world.server.tables;
            tables.timetable = (tables.timetable + step) % TIMETABLES.len();
            tables.catalog = stamp;
            for rows in tables.inventories.values_mut() {
                if rows.is_run() && rows.counts.held + rows.counts.sold > 0 {
                    rows.wakeup = Some(Moment::default());
                }
            }
            world.log(|| "the train is retimed".into());
        }
    }
}

/// For a moment, some reads still reach the old primary.
fn promote(world: &mut World, replica: Tables) {
    let until = Instant::now() + STALE_READS_FOR;
    world.old_primary = Some((world.server.replace(replica), until));
    world.history.stale_reads_until = Some(until);
}
