//! Too much load, clients that misbehave, and stopping under load.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use rushgate_testkit::process::wait_for;
use rushgate_trial::api::token;

use crate::support::*;

#[test]
fn a_full_queue_refuses_at_once_and_still_takes_payments_and_sigterm_answers_what_it_holds() {
    let mut shop = selling(
        sqlite().nodes(1).flag("--queue-limit=5"),
        json!({"stock": 99, "price": 1}),
    );
    let (api, held, mut sql) = (shop.on(0), buy(&shop.on(0), "ann").created(), shop.sql());
    sql.run("BEGIN IMMEDIATE");
    std::thread::scope(|scope| {
        let accepted = scope.spawn(|| race(5, |buyer| buy(&api, buyer)));
        await_queued(&shop.on(0), 5);
        buy(&api, "one too many").refused("overloaded", "queue");
        let payment = scope.spawn(|| act(&api, &held, "confirm", json!({})));
        await_queued(&shop.on(0), 6);
        shop.nodes[0].process.signal(Signal::SIGTERM);
        wait_for("the node to stop listening", || {
            TcpStream::connect(("127.0.0.1", shop.nodes[0].port())).err()
        });
        sql.run("ROLLBACK");
        assert_eq!(
            (
                count(&accepted.join().unwrap(), "created"),
                payment.join().unwrap().status
            ),
            (5, 200)
        );
    });
    assert_eq!(
        wait_for("the exit", || shop.nodes[0].process.exit_code()),
        0
    );
    assert_eq!(shop.audit()["orders"], 6);
}

fn request(buyer: usize) -> String {
    format!(
        "POST {ORDERS} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {}\r\n",
        token(&buyer.to_string())
    )
}

#[test]
#[ignore = "needs 21,000 open files, and takes a minute"]
fn ten_thousand_misbehaving_connections_take_bounded_memory_and_are_shed() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most.min(1 << 20), most).unwrap();
    let shop = selling(sqlite().nodes(1), json!({"stock": 99_999}));
    let open = |client: usize| {
        let mut stream = TcpStream::connect(("127.0.0.1", shop.nodes[0].port())).unwrap();
        let text = match client % 5 {
            0 => String::new(),
            1 => request(client),
            2 => format!("{}Content-Length: 9000\r\n\r\n{{", request(client)),
            _ => format!("{}\r\n", request(client)),
        };
        stream.write_all(text.as_bytes()).unwrap();
        // One in five hangs up without waiting for its answer.
        (client % 5 != 4).then_some(stream)
    };
    let mut streams: Vec<TcpStream> = (0..12_500).filter_map(open).collect();
    // This one asks for far more than the sockets hold, and reads none of it.
    let mut hoarder = TcpStream::connect(("127.0.0.1", shop.nodes[0].port())).unwrap();
    hoarder
        .write_all(
            "GET /docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: test\r\n\r\n"
                .repeat(400)
                .as_bytes(),
        )
        .unwrap();
    settled(|| buy(&shop.on(0), "an ordinary buyer")).created();
    for stream in streams.iter_mut().rev().take(4) {
        stream
            .set_read_timeout(Some(Duration::from_secs(120)))
            .unwrap();
        stream
            .read_to_end(&mut Vec::new())
            .expect("the node closes the connection");
    }
    assert!(
        shop.nodes[0].peak_megabytes() < 500.0,
        "{} MB",
        shop.nodes[0].peak_megabytes()
    );
    await_queued(&shop.on(0), 0);
    settled(|| buy(&shop.on(0), "a later buyer")).created();
    shop.audit();
}
