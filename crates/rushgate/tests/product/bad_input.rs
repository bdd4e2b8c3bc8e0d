//! Bad requests get a problem document that names the cause, and change nothing.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::support::*;

#[test]
fn a_bad_order_names_its_cause_and_changes_nothing() {
    let shop = selling(
        sqlite().nodes(1).flag("--buyer-rate=1000"),
        json!({"stock": 5}),
    );
    let ann = shop.on(0).buyer("ann");
    let deep = format!(r#"{{"quantity":{}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    for (body, cause) in [
        (r#"{"quantity":"#, "malformed JSON"),
        (r#"{"quantity":1} x"#, "malformed JSON"),
        ("[null, 1]", "expected an object"),
        (r#"{"quantty":1}"#, "quantty"),
        (r#"{"quantity":0}"#, "quantity"),
        (r#"{"quantity":-1}"#, "quantity"),
        (r#"{"quantity":1.5}"#, "quantity"),
        (r#"{"quantity":"1"}"#, "quantity"),
        (r#"{"quantity":4294967297}"#, "quantity"),
        (r#"{"quantity":99999999999999999999999999}"#, "quantity"),
        (r#"{"quantity":1e999}"#, "quantity"),
        (r#"{"quantity":1,"quantity":2}"#, "quantity"),
        (&deep, "quantity"),
    ] {
        ann.send("POST", ORDERS, body).refused("invalid", cause);
    }
    ann.send("POST", ORDERS, b"{\"buyer\":\"\xff\"}")
        .refused("invalid", "JSON");
    ann.send("POST", ORDERS, " ".repeat(5 << 20))
        .refused("too_large", "16384");
    ann.key("k".repeat(256))
        .post(ORDERS, json!({}))
        .refused("invalid", "Idempotency-Key");
    ann.post(ORDERS, json!({"buyer": "bob"}))
        .refused("forbidden", "buyer");
    ann.post("/v1/sales/%FF/orders", json!({}))
        .refused("invalid", "path");
    ann.send("DELETE", ORDERS, "")
        .refused("method_not_allowed", "");
    ann.get("/v2/sales").refused("not_found", "/docs");
    ann.get("/v1/orders?staus=held").refused("invalid", "staus");
    ann.get("/v1/orders?limit=0").refused("invalid", "limit");
    shop.on(0)
        .shop()
        .post(ORDERS, json!({}))
        .refused("invalid", "buyer");
    assert_eq!(shop.audit()["orders"], 0);
    ann.send("POST", ORDERS, "\u{feff}{}\r\n").created();
}

#[test]
fn a_bad_definition_names_its_cause_and_changes_nothing() {
    let shop = selling(sqlite().nodes(1), json!({"stock": 5, "per_buyer": 3}));
    let admin = shop.admin();
    shop.on(0)
        .buyer("ann")
        .post(ORDERS, json!({"quantity": 3}))
        .created();
    let without_clock = || {
        admin
            .get(SALE)
            .expect(200)
            .as_object_mut()
            .map(|sale| (sale.remove("now").is_some(), sale.clone()))
    };
    let before = without_clock();
    for (terms, cause) in [
        (json!({"stock": -1}), "stock"),
        (json!({"stock": 5, "per_buyer": 0}), "per_buyer"),
        (json!({"stock": 5, "per_byer": 1}), "per_byer"),
        (json!({"stock": 5, "closes": null}), "closes"),
        (
            json!({"stock": 5, "opens_at": "2030-01-01T10:00:00"}),
            "offset",
        ),
        (
            json!({"stock": 5, "opens_at": "2030-01-02T00:00:00Z", "closes_at": "2030-01-01T00:00:00Z"}),
            "closes_at",
        ),
        (json!({"stock": 5, "price": 1.99}), "price"),
        (json!({"stock": 5, "price": 1u64 << 53}), "price"),
        (
            json!({"stock": 5, "price": 1u64 << 52, "per_buyer": 2}),
            "price",
        ),
        (json!({"stock": 5, "currency": "euro"}), "currency"),
        (
            json!({"stock": 5, "hold_seconds": 60, "max_hold_seconds": 59}),
            "max_hold_seconds",
        ),
        (
            json!({"stock": 5, "gate": {"admit_per_sec": 1}}),
            "admit_per_sec",
        ),
        (
            json!({"stock": 5, "gate": {"admit_per_sec": null}}),
            "admit_per_sec",
        ),
        (
            json!({"stock": 5, "checkout_url": "javascript:alert(1)"}),
            "checkout_url",
        ),
    ] {
        admin
            .put("/v1/sales/new", terms.clone())
            .refused("invalid", cause);
        admin.patch(SALE, terms).refused("invalid", cause);
    }
    admin
        .put("/v1/sales/new", json!({}))
        .refused("invalid", "stock");
    admin
        .patch(SALE, json!({"stock": null}))
        .refused("invalid", "stock");
    admin
        .patch(SALE, json!({"stock": 2}))
        .refused("conflict", "below the 3");
    admin
        .put(SALE, json!({"stock": 6, "per_buyer": 3}))
        .refused("conflict", "stock");
    admin
        .put(SALE, json!({"stock": 5, "per_buyer": 3, "hold_seconds": 0}))
        .expect(200);
    admin
        .patch("/v1/sales/new", json!({}))
        .refused("not_found", "new");
    assert_eq!(
        (without_clock(), &shop.audit()["inventories"]),
        (before, &json!(1))
    );
}

/// A proxy sends the next client's request on the same connection.
#[test]
fn a_refusal_before_the_body_has_come_keeps_the_connection() {
    let shop = selling(sqlite().nodes(1), json!({"stock": 5}));
    let mut socket = TcpStream::connect(("127.0.0.1", shop.nodes[0].port())).unwrap();
    let mut lines = BufReader::new(socket.try_clone().unwrap())
        .lines()
        .map(Result::unwrap);
    write!(
        socket,
        "POST {ORDERS} HTTP/1.1\r\nHost: test\r\nContent-Length: 2\r\n\r\n"
    )
    .unwrap();
    assert!(lines.next().unwrap().contains("401"));
    std::thread::sleep(std::time::Duration::from_millis(100));
    write!(socket, "{{}}GET {SALE} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
    assert!(lines.any(|line| line.contains("200 OK")));
}
