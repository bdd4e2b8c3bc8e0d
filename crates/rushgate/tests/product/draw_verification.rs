//! `rushgate draw verify`, against a real node and against servers that lie.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::Uri;
use rushgate_testkit::node::bare_command;
use rushgate_trial::shop::outcome;

use crate::queues::*;
use crate::support::*;

const SEED: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

/// Runs the command without any key.
fn verify(url: &str, flags: &[&str]) -> (i32, String) {
    outcome(
        bare_command(BINARY)
            .args(["draw", "verify", "s", "--url", url])
            .args(flags),
    )
}

/// The result of a draw whose entries are all in one group and have these statuses.
fn result(statuses: &[&str]) -> Value {
    let ids = (0..statuses.len()).map(|number| format!("entry-{number}"));
    let ids = in_drawn_order(SEED, ids.collect());
    let entries = ids.iter().zip(statuses).map(|(id, status)| {
        json!({"id": id, "status": status, "lines": [{"item": "default", "quantity": 1}],
            "group": 0, "has_other_orders": false})
    });
    json!({"commitment": commitment_to(SEED), "seed": SEED, "count": ids.len(), "entries": entries.collect::<Value>()})
}

fn honest() -> Value {
    result(&["served", "served", "served", "waiting", "waiting"])
}

/// Serves pages of two entries. The first request sees the first result, and so on; the last one stays.
fn serving(results: Vec<Value>) -> Mock {
    let requests = Arc::new(AtomicUsize::new(0));
    let page = move |uri: Uri| async move {
        let request = requests.fetch_add(1, Ordering::Relaxed);
        let mut page = results[request.min(results.len() - 1)].clone();
        let after = uri.query().unwrap().split_once("after=");
        let start: usize = after.map_or(0, |(_, cursor)| cursor.parse().unwrap());
        let all = page["entries"].as_array().unwrap().clone();
        let end = all.len().min(start + 2);
        page["entries"] = json!(all[start..end]);
        if page.get("next").is_none() {
            page["next"] = json!((end < all.len()).then(|| end.to_string()));
        }
        axum::Json(page)
    };
    Mock::start(axum::Router::new().route(DRAW, axum::routing::get(page)))
}

#[track_caller]
fn assert_passes(results: Vec<Value>) -> String {
    let (status, report) = verify(&serving(results).url, &[]);
    assert!(status == 0 && report.contains("Verified"), "{report}");
    report
}

#[track_caller]
fn assert_fails(results: Vec<Value>, finding: &str) {
    let (status, report) = verify(&serving(results).url, &[]);
    assert!(
        status == 1 && report.contains(finding) && !report.contains("Verified"),
        "{report}"
    );
}

fn tampered(change: impl FnOnce(&mut Value)) -> Value {
    let mut result = honest();
    change(&mut result);
    result
}

#[test]
fn a_real_draw_of_several_pages_is_verified_without_a_key() {
    let shop = selling_alone(raffle(40));
    let url = shop.nodes[0].url();
    let commitment = text(&shop.on(0).get(SALE).expect(200)["draw"]["commitment"]);
    let id = text(&wait_in_list(&shop.admin(), json!({"buyer": "ann"}))["id"]);
    post_for_each(&shop, ENTRIES, 0..1100);
    let (status, report) = verify(&url, &[]);
    assert!(status == 2 && report.contains("not_open"), "{report}");

    draw_now(&shop);
    shows(&shop.on(0), SALE, json!({"sold": 40}));
    let listed = entries(&shop.on(0));
    let index = listed.iter().position(|entry| entry["id"] == id).unwrap();
    let (status, report) = verify(
        &url,
        &["--commitment", &commitment, "--entry", &id, "--json"],
    );
    assert_eq!(status, 0, "{report}");
    assert_includes(
        serde_json::from_str::<Value>(&report).unwrap(),
        json!({"commitment": commitment, "entries": 1101, "served": 40, "waiting": 1061, "groups": 1,
            "entry": {"number": index + 1, "status": listed[index]["status"]}, "failures": 0}),
    );
    edit(&shop, json!({"closes_at": in_seconds(0)}));
    let (status, report) = verify(&url, &[]);
    assert!(status == 0 && report.contains("1061 closed"), "{report}");
}

#[test]
fn the_command_waits_when_a_node_limits_its_address() {
    let shop = selling(sqlite().nodes(1).flag("--address-rate=1"), raffle(1));
    wait_in_list(&shop.admin(), json!({"buyer": "ann"}));
    edit(&shop, json!({"draw": {"at": in_seconds(0)}}));
    await_draw(&shop.admin());
    // At least one of these shares its second with another.
    for (status, report) in race(3, |_| verify(&shop.nodes[0].url(), &[])) {
        assert_eq!(status, 0, "{report}");
    }
}

#[test]
fn an_honest_result_passes_and_says_what_it_does_not_show() {
    assert!(assert_passes(vec![honest()]).contains("Without --commitment"));
    assert_passes(vec![result(&[])]);
    let noted = commitment_to(SEED).to_uppercase();
    let (status, report) = verify(&serving(vec![honest()]).url, &["--commitment", &noted]);
    assert!(status == 0 && !report.contains("Without"), "{report}");
}

#[test]
fn another_seed_another_commitment_or_a_missing_entry_fails() {
    let other = "ab".repeat(32);
    let forged = tampered(|it| it["commitment"] = other.clone().into());
    assert_fails(vec![forged.clone()], "seed does not match");
    assert_fails(vec![honest(), forged], "changed between pages");
    let server = serving(vec![honest()]);
    for (flags, finding) in [
        (["--commitment", &other], "not the one you noted"),
        (["--entry", "dropped"], "\"dropped\" is not on the list"),
    ] {
        let (status, report) = verify(&server.url, &flags);
        assert!(status == 1 && report.contains(finding), "{report}");
    }
}

#[test]
fn a_moved_doubled_or_dropped_entry_fails() {
    let with_entries = |change: fn(&mut Vec<Value>)| {
        vec![tampered(|it| change(it["entries"].as_array_mut().unwrap()))]
    };
    // The second and third entries are on different pages.
    assert_fails(
        with_entries(|list| list.swap(1, 2)),
        "number 3, is not in the order",
    );
    assert_fails(with_entries(|list| list[2] = list[1].clone()), "twice");
    assert_fails(
        with_entries(|list| list[2] = list[0].clone()),
        "not in the order",
    );
    assert_fails(
        with_entries(|list| drop(list.remove(3))),
        "count is 5, but 4",
    );
}

#[test]
fn pages_that_never_end_fail() {
    assert_fails(
        vec![tampered(|it| it["next"] = "0".into())],
        "count is 5, but 6",
    );
    assert_fails(
        vec![tampered(|it| it["next"] = "5".into())],
        "count is 5, but 2",
    );
}

#[test]
fn an_entry_that_was_left_waiting_ahead_of_a_served_one_fails_unless_it_has_an_excuse() {
    let passing_over = |status| result(&["served", status, "served", "served", "waiting"]);
    for status in ["waiting", "closed"] {
        assert_fails(
            vec![passing_over(status)],
            "number 2, was left waiting while number 4",
        );
    }
    assert_passes(vec![passing_over("withdrawn")]);
    let with = |member: &str, value: Value| {
        let mut result = passing_over("waiting");
        result["entries"][1][member] = value;
        vec![result]
    };
    assert_passes(with("group", json!(1)));
    assert!(assert_passes(with("has_other_orders", json!(true))).contains("other orders: 1"));
}

#[test]
fn entries_that_are_served_between_two_pages_are_not_taken_for_a_missed_turn() {
    let before = result(&["served", "waiting", "waiting", "waiting", "waiting"]);
    assert_passes(vec![before.clone(), honest()]);
    // The controls: the second reading shows that the entry still waits, or shows another list.
    let unfair = result(&["served", "waiting", "served", "waiting", "waiting"]);
    assert_fails(vec![before.clone(), unfair], "left waiting");
    let shorter = result(&["served", "served", "served", "waiting"]);
    assert_fails(
        vec![before, honest(), honest(), shorter],
        "changed between two readings",
    );
}

#[test]
fn a_report_lists_ten_failures_and_counts_the_rest() {
    let mut statuses = vec!["waiting"; 25];
    statuses.push("served");
    assert_fails(vec![result(&statuses)], "and 15 more");
}

#[test]
fn what_cannot_be_checked_exits_with_2_and_names_the_cause() {
    let not_a_node = Mock::start(axum::Router::new());
    let short_seed = serving(vec![tampered(|it| it["seed"] = "00".into())]);
    for (url, flags, cause) in [
        (&not_a_node.url, &[][..], "is it a Rushgate node?"),
        (&short_seed.url, &[], "not the result of a draw"),
        (
            &short_seed.url,
            &["--commitment", "9f86d0"],
            "64 hex digits",
        ),
    ] {
        let (status, report) = verify(url, flags);
        assert!(status == 2 && report.contains(cause), "{report}");
    }
}

#[test]
fn an_entry_that_was_served_ahead_of_its_like_in_another_group_is_warned_of() {
    let mut rigged = result(&["waiting", "waiting", "served"]);
    rigged["entries"][2]["group"] = 1.into();
    assert!(assert_passes(vec![rigged]).contains("Warning: 1 entries were served before"));
    assert!(!assert_passes(vec![honest()]).contains("Warning"));
}
