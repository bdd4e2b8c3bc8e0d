//! Webhooks, checked with the Standard Webhooks project's own library.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use rushgate_testkit::process::wait_for;

use crate::support::*;

on_every_store!(events_are_signed_retried_logged_and_replayed);

type Received = Vec<(String, HeaderMap, String)>;

/// Answers every request with a status that the test sets, and a redirect's address.
struct Receiver {
    mock: Mock,
    status: Arc<AtomicU16>,
    received: Arc<Mutex<Received>>,
}

impl Receiver {
    fn start(status: u16) -> Self {
        let (status, received) = (
            Arc::new(AtomicU16::new(status)),
            Arc::<Mutex<Received>>::default(),
        );
        let (answer, log) = (status.clone(), received.clone());
        let receive = async move |uri: Uri, headers: HeaderMap, body: String| {
            let status = StatusCode::from_u16(answer.load(Ordering::SeqCst)).unwrap();
            log.lock().unwrap().push((uri.path().into(), headers, body));
            (status, [("location", "/elsewhere")])
        };
        Self {
            mock: Mock::start(axum::Router::new().fallback(receive)),
            status,
            received,
        }
    }

    fn wait_for(&self, count: usize) -> Received {
        wait_for("deliveries", || {
            Some(self.received.lock().unwrap().clone()).filter(|all| all.len() >= count)
        })
    }
}

fn events_are_signed_retried_logged_and_replayed(plan: Plan) {
    let (shop, receiver) = (selling(plan, json!({"stock": 9})), Receiver::start(307));
    let admin = shop.admin();
    buy(&shop.on(0), "before the webhook").created();
    let secret = admin
        .put("/v1/webhooks/w", json!({"url": receiver.mock.url}))
        .expect(201)["secrets"][0]
        .clone();
    admin
        .put("/v1/sales/r", json!({"stock": 1, "rehearsal": true}))
        .expect(201);
    admin
        .post("/v1/sales/r/orders", json!({"buyer": "not real"}))
        .created();
    let id = buy(&shop.on(1), "ann").created();
    let log = |state: &str| {
        wait_for("the log", || {
            admin
                .all(
                    &format!("/v1/webhooks/w/deliveries?state={state}"),
                    "deliveries",
                )
                .pop()
                .filter(|it| it["attempts"] != 0)
        })
    };
    assert_eq!(log("pending")["last_result"], "HTTP 307");
    receiver.status.store(204, Ordering::SeqCst);
    let attempts = log("delivered")["attempts"].as_u64().unwrap() as usize;
    let event = events(&admin, 3).remove(2);
    assert_eq!(
        admin
            .post("/v1/webhooks/w/replay", json!({"event": event["id"]}))
            .expect(200)["replayed"],
        1
    );
    let verifier = standardwebhooks::Webhook::new(secret.as_str().unwrap()).unwrap();
    for (path, headers, body) in receiver.wait_for(attempts + 1) {
        assert_eq!(
            (&*path, serde_json::from_str::<Value>(&body).unwrap()),
            ("/", event.clone())
        );
        verifier.verify(body.as_bytes(), &headers).unwrap();
        assert!(
            verifier
                .verify(body.replace(&id, "forged").as_bytes(), &headers)
                .is_err()
        );
    }
    admin.send("DELETE", "/v1/webhooks/w", "").expect(204);
    admin
        .get("/v1/webhooks/w/deliveries")
        .refused("not_found", "w");
}

#[test]
fn a_dead_receiver_holds_up_no_other_and_a_dead_node_is_replaced() {
    let (mut shop, receiver) = (
        selling(sqlite().nodes(1), json!({"stock": 999, "price": 1})),
        Receiver::start(200),
    );
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let admin = shop.admin();
    admin
        .put(
            "/v1/webhooks/dead",
            json!({"url": format!("http://{}", silent.local_addr().unwrap())}),
        )
        .expect(201);
    admin
        .put(
            "/v1/webhooks/live",
            json!({"url": receiver.mock.url, "types": ["order.confirmed"]}),
        )
        .expect(201);
    let sell =
        |buyer: usize| act(&admin, &buy(&admin, buyer).created(), "confirm", json!({})).expect(200);
    race(10, |racer| {
        (0..10).for_each(|again| drop(sell(racer * 10 + again)))
    });
    assert!(
        receiver
            .wait_for(100)
            .iter()
            .all(|(_, _, body)| body.contains("order.confirmed"))
    );
    assert!(
        admin
            .all("/v1/webhooks/dead/deliveries?state=delivered", "deliveries")
            .is_empty()
    );
    shop.nodes[0].restart();
    settled(|| admin.get("/readyz"));
    let last = sell(500)["id"].as_str().unwrap().to_owned();
    wait_for("the new node's delivery", || {
        receiver
            .wait_for(1)
            .iter()
            .find(|(_, _, body)| body.contains(&last))
            .map(drop)
    });
    for (webhook, cause) in [
        (json!({"url": "ftp://x"}), "url"),
        (
            json!({"url": receiver.mock.url, "types": ["order.paid"]}),
            "types[0]",
        ),
        (
            json!({"url": receiver.mock.url, "secrets": ["short"]}),
            "secrets[0]",
        ),
    ] {
        admin
            .put("/v1/webhooks/bad", webhook)
            .refused("invalid", cause);
    }
}
