//! What most tests start from.

use std::time::Duration;

use jiff::Timestamp;
use rushgate_testkit::process::wait_for;
pub use rushgate_trial::api::{Answer, Api, race, settled};
pub use rushgate_trial::shop::{Brand, Plan, Shop, Topology};
pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_rushgate");
pub const SALE: &str = "/v1/sales/s";
pub const ORDERS: &str = "/v1/sales/s/orders";

/// Makes a test of each function for each server. The function takes the [`Plan`].
macro_rules! on_servers {
    ($($test:ident),* $(,)?) => {
        $crate::support::on_servers!(@one mariadb, MariaDb, "needs MariaDB and Redis", $($test)*);
        $crate::support::on_servers!(@one mysql, MySql, "needs MySQL and Redis", $($test)*);
        $crate::support::on_servers!(@one postgres, Postgres, "needs PostgreSQL and Redis", $($test)*);
    };
    (@one $module:ident, $brand:ident, $reason:literal, $($test:ident)*) => {
        mod $module {$(
            #[test]
            #[ignore = $reason]
            fn $test() {
                super::$test($crate::support::on($crate::support::Brand::$brand));
            }
        )*}
    };
}

/// The same, and for SQLite.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        $crate::support::on_servers!($($test),*);
        mod on_sqlite {$(
            #[test]
            fn $test() {
                super::$test($crate::support::sqlite());
            }
        )*}
    };
}

pub(crate) use {on_every_store, on_servers};

pub fn on(brand: Brand) -> Plan {
    Plan::new(BINARY, Some(brand))
}

pub fn sqlite() -> Plan {
    Plan::new(BINARY, None)
}

/// A cluster with the sale `s`.
pub fn selling(plan: Plan, sale: Value) -> Shop {
    let shop = plan.start();
    shop.admin().put(SALE, sale).expect(201);
    shop
}

pub fn buy(api: &Api, buyer: impl ToString) -> Answer {
    api.buyer(buyer).post(ORDERS, json!({}))
}

/// Does something to an order with the shop's key.
pub fn act(api: &Api, order: &str, action: &str, body: Value) -> Answer {
    api.shop()
        .post(&format!("/v1/orders/{order}/{action}"), body)
}

pub fn count(answers: &[Answer], outcome: &str) -> usize {
    answers
        .iter()
        .filter(|answer| answer.outcome() == outcome)
        .count()
}

/// Waits until the answer to a GET has these members.
#[track_caller]
pub fn shows(api: &Api, path: &str, members: Value) -> Value {
    let mut last = Value::Null;
    for _ in 0..600 {
        last = api.get(path).body;
        if members
            .as_object()
            .is_some_and(|members| members.iter().all(|(name, value)| last[name] == *value))
        {
            return last;
        }
        std::thread::sleep(Duration::from_millis(60));
    }
    panic!("{path} shows {last}, not {members}");
}

/// Waits until a node has accepted this many commands that it has not answered.
pub fn await_queued(node: &Api, count: usize) {
    let line = format!("queued_commands {count}\n");
    wait_for("a queue", || {
        node.admin()
            .get("/metrics")
            .text
            .contains(&line)
            .then_some(())
    });
}

/// Waits until the feed has `count` events, and returns them.
pub fn events(api: &Api, count: usize) -> Vec<Value> {
    wait_for("the events", || {
        Some(api.shop().all("/v1/events?limit=1000", "events"))
            .filter(|events| events.len() >= count)
    })
}

pub fn column(items: &[Value], member: &str) -> Value {
    items.iter().map(|item| item[member].clone()).collect()
}

pub fn in_seconds(seconds: i64) -> String {
    (Timestamp::now() + jiff::SignedDuration::from_secs(seconds)).to_string()
}

/// An HTTP server of the test's own, on loopback.
pub struct Mock {
    pub url: String,
    _runtime: tokio::runtime::Runtime,
}

impl Mock {
    pub fn start(router: axum::Router) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self {
            url,
            _runtime: runtime,
        }
    }
}
