//! The audit finds entries and places that were served out of turn, or whose rows are wrong.

use rushgate_domain::change::{Change, Effect};
use rushgate_domain::queue::{Arrival, QueueEffect};

use crate::support::*;
use crate::tampered_sales::assert_audit_finds;

const ENTRIES: &str = "/v1/sales/s/entries";

fn stopped(mut shop: Shop) -> Shop {
    shop.nodes[0].process.kill();
    shop.audit();
    shop
}

/// Ann and Bob have been served in turn, and Cy has bought what was left.
fn served_list() -> Shop {
    let shop = selling_alone(json!({"stock": 0, "waiting_list": true}));
    for buyer in ["ann", "bob"] {
        shop.on(0).buyer(buyer).post(ENTRIES, json!({})).expect(201);
    }
    shop.admin().patch(SALE, json!({"stock": 3})).expect(200);
    buy(&shop.on(0), "cy").created();
    stopped(shop)
}

/// Lets `edit` change the effects of each of the sale's changes.
fn rewrite_changes(shop: &Shop, mut edit: impl FnMut(&mut Vec<Effect>)) {
    let mut sql = shop.sql();
    for (version, stored) in
        (1..).zip(sql.bytes("SELECT effects FROM rushgate_changes ORDER BY version"))
    {
        let mut effects = Change::decode_effects(&stored).unwrap();
        edit(&mut effects);
        let change = Change::after(
            Default::default(),
            Default::default(),
            Default::default(),
            effects,
        );
        let effects = hex::encode(change.encode_effects());
        sql.run(&format!(
            "UPDATE rushgate_changes SET effects = x'{effects}' WHERE version = {version}"
        ));
    }
}

fn position_of_serving(effects: &[Effect], entry: u32) -> Option<usize> {
    let serves = |effect: &Effect| matches!(effect, Effect::Queue(QueueEffect::Served(arrival, _)) if *arrival == Arrival(entry));
    effects.iter().position(serves)
}

#[test]
fn an_entry_that_was_served_before_an_earlier_one_is_found() {
    let shop = served_list();
    rewrite_changes(&shop, |effects| {
        if let Some(first) = position_of_serving(effects, 0) {
            effects[first..first + 4].rotate_left(2);
        }
    });
    assert_audit_finds(&shop, "was served out of turn");
}

#[test]
fn an_outsider_who_took_a_waiting_entrys_unit_is_found() {
    let shop = served_list();
    rewrite_changes(&shop, |effects| {
        if let Some(second) = position_of_serving(effects, 1) {
            effects.drain(second..second + 2);
        }
    });
    assert_audit_finds(&shop, "took units out of turn");
}

#[test]
fn a_wrong_or_missing_row_of_an_entry_is_found() {
    for (tampering, finding) in [
        (
            "UPDATE rushgate_queue SET status = NULL WHERE number = 1",
            "2 orders were made for entries, and 1 entries were served",
        ),
        (
            "UPDATE rushgate_queue SET order_id = id",
            "has not got the order that it asked for",
        ),
        (
            "DELETE FROM rushgate_queue WHERE number = 0",
            "has rows for 1",
        ),
    ] {
        let shop = served_list();
        shop.sql().run(tampering);
        assert_audit_finds(&shop, finding);
    }
}

#[test]
fn a_draw_that_did_not_follow_its_seed_is_found() {
    let shop = selling_alone(json!({"stock": 1, "draw": {"at": in_seconds(3600)}}));
    shop.on(0).buyer("ann").post(ENTRIES, json!({})).expect(201);
    shop.admin()
        .patch(SALE, json!({"draw": {"at": in_seconds(-1)}}))
        .expect(200);
    shows(&shop.on(0), SALE, json!({"sold": 1}));
    let shop = stopped(shop);
    rewrite_changes(&shop, |effects| {
        for effect in effects {
            if let Effect::Draw(Some(draw)) = effect {
                draw.seed = draw.seed.map(|_| [7; 32]);
            }
        }
    });
    assert_audit_finds(&shop, "another seed than it was committed to");
    assert_audit_finds(&shop, "not drawn in the order that the seed gives");
}

#[test]
fn a_place_that_was_admitted_before_an_earlier_one_is_found() {
    let shop = selling_alone(json!({"stock": 1, "gate": {"admit_per_second": 100}}));
    for buyer in ["ann", "bob"] {
        shop.on(0)
            .buyer(buyer)
            .post("/v1/sales/s/queue", json!({}))
            .expect(200);
    }
    let shop = stopped(shop);
    rewrite_changes(&shop, |effects| {
        for effect in effects {
            if let Effect::Queue(QueueEffect::Moved(_, movement)) = effect {
                movement.admitted = movement
                    .checked_in
                    .iter()
                    .copied()
                    .filter(|rank| *rank == 1)
                    .collect();
            }
        }
    });
    assert_audit_finds(&shop, "place 2 was admitted out of turn");
}
