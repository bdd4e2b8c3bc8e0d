//! Carries out a schedule. Faults overlap: one that lasts is ended later, while others strike.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rushgate_testkit::database::{DatabaseServer, OpenTransaction};
use rushgate_testkit::proxy::{Direction, Mishap, Proxy, Trap};
use rushgate_testkit::sentinel;

use crate::backend::{Backend, Shape};
use crate::clients::Client;
use crate::schedule::{Event, Fault};

/// How to end a fault.
enum Repair {
    ThawClient(usize),
    Reconnect(usize),
    ThawServer(usize),
    StartServer(usize),
    ThawDatabase,
    EndTransaction(OpenTransaction),
}

struct Injector<'a> {
    backend: &'a mut Backend,
    clients: &'a mut [Client],
    repairs: Vec<(Instant, Repair)>,
    /// Servers that are paused or stopped. Further faults pass them by.
    away: HashSet<usize>,
}

/// Returns a description of each fault that struck, once all of them have ended.
pub fn inject(schedule: Vec<Event>, backend: &mut Backend, clients: &mut [Client]) -> Vec<String> {
    let began = Instant::now();
    let mut injector = Injector {
        backend,
        clients,
        repairs: Vec::new(),
        away: HashSet::new(),
    };
    let mut struck = Vec::new();
    for event in schedule {
        injector.repair_until(began + event.at);
        if injector.strike(&event).is_some() {
            struck.push(format!("{:?}", event.fault));
        }
    }
    while let Some(&(due, _)) = injector.repairs.last() {
        injector.repair_until(due);
    }
    for proxy in clients.iter().flat_map(|client| &client.proxies) {
        proxy.heal();
        struck.extend(proxy.sprung_traps().iter().map(describe));
        struck.extend((proxy.faults() > 0).then(|| "LoseWakeUps".to_owned()));
    }
    struck
}

fn describe(trap: &Trap) -> String {
    let verb = match trap.mishap {
        Mishap::Delay(_) => "Delay",
        Mishap::Straggle(_) => "Straggle",
        Mishap::Drop => "Drop",
        Mishap::Cut => "Cut",
    };
    format!(
        "{verb}{}",
        if trap.direction == Direction::Request {
            "Request"
        } else {
            "Reply"
        }
    )
}

impl Injector<'_> {
    /// `None` if the fault had nothing to strike, or is counted only once it catches a message.
    fn strike(&mut self, event: &Event) -> Option<()> {
        let client = event.client % self.clients.len();
        let end = Instant::now() + event.length;
        match &event.fault {
            Fault::Message(trap) => {
                let proxies = &self.clients[client].proxies;
                // One server, or several, as when the client's own link fails.
                let count = 1 + event.server / proxies.len() % proxies.len();
                let chosen = proxies
                    .iter()
                    .cycle()
                    .skip(event.server % proxies.len())
                    .take(count);
                chosen.for_each(|proxy| proxy.set_trap(trap.clone()));
                return None;
            }
            Fault::LoseWakeUps => {
                self.clients[client]
                    .proxies
                    .iter()
                    .for_each(Proxy::swallow_messages);
                self.repairs.push((end, Repair::Reconnect(client)));
                return None;
            }
            Fault::CutOffClient => {
                self.clients[client].proxies.iter().for_each(Proxy::cut);
                self.repairs.push((end, Repair::Reconnect(client)));
            }
            Fault::PauseClient => {
                self.clients[client].process.freeze();
                self.repairs.push((end, Repair::ThawClient(client)));
            }
            Fault::KillClient => self.clients[client].restart(),
            Fault::RestartDatabase | Fault::PauseDatabase | Fault::LockRow => {
                return self.strike_database(event, end);
            }
            _ => return self.strike_redis(event, end),
        }
        Some(())
    }

    fn strike_database(&mut self, event: &Event, end: Instant) -> Option<()> {
        let is_struck =
            |repair: &Repair| matches!(repair, Repair::ThawDatabase | Repair::EndTransaction(_));
        if self.repairs.iter().any(|(_, repair)| is_struck(repair)) {
            return None;
        }
        let database = self.backend.database.as_mut()?;
        match event.fault {
            Fault::RestartDatabase => database.restart(),
            Fault::PauseDatabase => {
                database.process.freeze();
                self.repairs.push((end, Repair::ThawDatabase));
            }
            _ => {
                let name = format!("long:{}", event.server % 4);
                let lock =
                    format!("SELECT token FROM rushgate_locks WHERE name = '{name}' FOR UPDATE");
                let transaction = database.open_transaction(&self.backend.urls[0], &lock);
                self.repairs
                    .push((end + event.length, Repair::EndTransaction(transaction)));
            }
        }
        Some(())
    }

    fn strike_redis(&mut self, event: &Event, end: Instant) -> Option<()> {
        let servers = self.backend.redis.len();
        let node = self.choose(0..self.backend.data_nodes, event)?;
        let long_end = end + Duration::from_secs(2);
        match event.fault {
            Fault::PauseServer => self.pause(self.choose(0..servers, event)?, end),
            Fault::PauseMajority => {
                for offset in 0..=servers / 2 {
                    self.pause((node + offset) % servers, end + Duration::from_millis(400));
                }
            }
            Fault::PauseReplicas => self
                .with_role("slave")
                .into_iter()
                .for_each(|it| self.pause(it, end)),
            Fault::PauseCommands => self.command(
                node,
                &["CLIENT", "PAUSE", &event.length.as_millis().to_string()],
            )?,
            Fault::RestartServer => self.restart_empty(self.choose(0..servers, event)?),
            Fault::RestartMaster => {
                self.restart_empty(self.choose(self.with_role("master"), event)?)
            }
            Fault::RestartFromSnapshot => {
                self.command(node, &["SAVE"])?;
                sleep(event.length / 4);
                self.backend.redis[node].restart();
            }
            Fault::StopServer => self.stop(self.choose(0..servers, event)?, long_end),
            Fault::WipeServer => self.command(node, &["FLUSHALL"])?,
            Fault::FlushScripts => self.command(node, &["SCRIPT", "FLUSH"])?,
            Fault::ForceFailover if self.backend.shape == Shape::Cluster => {
                let replica = self.choose(self.with_role("slave"), event)?;
                self.command(replica, &["CLUSTER", "FAILOVER", "FORCE"])?
            }
            Fault::ForceFailover => {
                let sentinel = self.choose(self.backend.data_nodes..servers, event)?;
                self.command(sentinel, &["SENTINEL", "FAILOVER", sentinel::NAME])?
            }
            Fault::LoseMaster => {
                let master = self.choose(self.with_role("master"), event)?;
                let thaw = Instant::now() + Duration::from_millis(400);
                self.with_role("slave")
                    .into_iter()
                    .for_each(|replica| self.pause(replica, thaw));
                self.command(master, &["CLIENT", "KILL", "TYPE", "replica"]);
                sleep(Duration::from_millis(300));
                self.stop(master, long_end);
            }
            _ => unreachable!("{:?} is not a fault of Redis", event.fault),
        }
        Some(())
    }

    fn choose(&self, servers: impl IntoIterator<Item = usize>, event: &Event) -> Option<usize> {
        let present: Vec<_> = servers
            .into_iter()
            .filter(|it| !self.away.contains(it))
            .collect();
        present.get(event.server % present.len().max(1)).copied()
    }

    fn with_role(&self, role: &str) -> Vec<usize> {
        let has_role = |&node: &usize| {
            let answer = self.backend.redis[node].try_cli(&["ROLE"]);
            answer.is_some_and(|answer| answer.starts_with(role))
        };
        (0..self.backend.data_nodes)
            .filter(|it| !self.away.contains(it))
            .filter(has_role)
            .collect()
    }

    fn command(&self, server: usize, command: &[&str]) -> Option<()> {
        self.backend.redis[server]
            .try_cli(command)
            .filter(|answer| answer == "OK")
            .map(drop)
    }

    fn pause(&mut self, server: usize, end: Instant) {
        if self.away.insert(server) {
            self.backend.redis[server].process.freeze();
            self.repairs.push((end, Repair::ThawServer(server)));
        }
    }

    fn stop(&mut self, server: usize, end: Instant) {
        self.away.insert(server);
        self.backend.redis[server].process.kill();
        self.repairs.push((end, Repair::StartServer(server)));
    }

    fn restart_empty(&mut self, server: usize) {
        self.backend.redis[server].delete_snapshot();
        self.backend.redis[server].restart();
    }

    /// Ends the faults that are due until `time`, and returns then.
    fn repair_until(&mut self, time: Instant) {
        self.repairs.sort_by_key(|(due, _)| std::cmp::Reverse(*due));
        while let Some((due, repair)) = self.repairs.pop_if(|(due, _)| *due <= time) {
            sleep(due.saturating_duration_since(Instant::now()));
            match repair {
                Repair::ThawClient(client) => self.clients[client].process.thaw(),
                Repair::Reconnect(client) => {
                    self.clients[client].proxies.iter().for_each(Proxy::heal)
                }
                Repair::ThawServer(server) => {
                    self.backend.redis[server].process.thaw();
                    self.away.remove(&server);
                }
                Repair::StartServer(server) => {
                    self.backend.redis[server].restart();
                    self.away.remove(&server);
                }
                Repair::ThawDatabase => self.database().process.thaw(),
                Repair::EndTransaction(transaction) => drop(transaction),
            }
        }
        sleep(time.saturating_duration_since(Instant::now()));
    }

    fn database(&mut self) -> &mut DatabaseServer {
        self.backend
            .database
            .as_mut()
            .expect("a database was struck")
    }
}
