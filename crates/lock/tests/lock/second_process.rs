//! A real second process that holds or awaits a lock. It is the calling test, run again.

use std::env;
use std::process::Command;
use std::time::Duration;

use rushgate_testkit::process::{Process, Scratch};

use crate::observe::{ms, spawn_waiter};
use crate::site::Site;

const ORDERS: &str = "SECOND_PROCESS_ORDERS";

pub struct SecondProcess {
    pub process: Process,
    _folder: Scratch,
}

impl SecondProcess {
    /// Starts a process in which `clients` clients each ask for the lock. Whichever gets it prints
    /// `token N`, and `lost` once it is no longer held.
    pub fn start(site: &Site, name: &str, lease: Duration, clients: usize) -> Self {
        let test = std::thread::current()
            .name()
            .expect("a test's thread")
            .to_owned();
        let authority = site.authority.clone().unwrap_or_default();
        let (lease, urls) = (lease.as_millis(), site.urls.join(" "));
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", &test, "--include-ignored", "--nocapture"]);
        command.env(
            ORDERS,
            format!("{name}|{lease}|{clients}|{urls}|{authority}"),
        );
        let folder = Scratch::new();
        Self {
            process: Process::spawn(&command, &folder.join("log")),
            _folder: folder,
        }
    }

    pub fn wait_for(&mut self, text: &str) {
        self.process
            .wait_until(text, |process| process.output().contains(text));
    }

    pub fn token(&mut self) -> u64 {
        self.wait_for("granted.");
        let output = self.process.output();
        output
            .split("token ")
            .nth(1)
            .unwrap()
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }
}

/// In a second process, carries out its orders and never returns.
pub async fn obey() {
    let Ok(orders) = env::var(ORDERS) else { return };
    let [name, lease, clients, urls, authority] = orders.split('|').collect::<Vec<_>>()[..] else {
        panic!("bad orders: {orders}");
    };
    let authority = (!authority.is_empty()).then(|| authority.to_owned());
    let site = Site {
        authority,
        ..Site::at(urls.split(' ').map(String::from))
    };
    for _ in 0..clients.parse().unwrap() {
        let waiter = spawn_waiter(
            &site.client().await.with_lease(ms(lease.parse().unwrap())),
            name,
        );
        tokio::spawn(async move {
            let guard = waiter.await.unwrap().unwrap();
            let mut checked = std::time::Instant::now();
            println!("token {} granted.", guard.token());
            loop {
                // The gap is measured before the check, so a freeze cannot fall between the two.
                let gap = std::mem::replace(&mut checked, std::time::Instant::now()).elapsed();
                match guard.is_held() {
                    true if gap > ms(2_000) => println!("held after a freeze"),
                    true => tokio::time::sleep(ms(1)).await,
                    false => break,
                }
            }
            guard.lost().await;
            println!("lost, release says {:?}.", guard.release().await);
        });
    }
    std::future::pending().await
}
