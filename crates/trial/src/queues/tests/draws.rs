use super::history::units;
use super::{History, assert_found};
use crate::queues::draw::rank;
use crate::queues::rules::{Kind, STOCK};

/// Twenty entries for two units each, and their ids in drawn order.
fn unserved() -> (History, Vec<String>) {
    let mut it = History::new(Kind::Draw);
    for number in 0..20 {
        it.enter(&number.to_string(), units(2));
    }
    let ids = it.draw();
    (it, ids)
}

fn draw() -> History {
    let (mut it, ids) = unserved();
    for id in &ids[..STOCK as usize / 2] {
        it.fill(id, 0);
    }
    it
}

fn public_list(history: &mut History) -> &mut Vec<String> {
    history.notes.draws[1].order.as_mut().expect("a list")
}

#[test]
fn the_rank_is_the_sha_256_of_the_seed_and_then_the_id() {
    // The digest of "abc" in FIPS 180.
    assert!(rank(b"a", "bc").starts_with("ba7816bf8f01cfea414140de5dae2223"));
}

#[test]
fn a_draw_that_never_took_place_is_found() {
    assert_found(draw(), "no draw", |it| it.notes.draws.truncate(1));
}

#[test]
fn a_second_seed_or_a_second_list_is_found() {
    assert_found(draw(), "drawn twice", |it| {
        it.notes.draws[0].seed = Some("00".repeat(32));
    });
    assert_found(draw(), "drawn twice", |it| {
        it.notes.draws[0].order = Some(public_list(it)[1..].to_vec());
    });
}

#[test]
fn a_seed_that_was_not_committed_to_is_found() {
    assert_found(draw(), "wrong seed", |it| {
        it.notes.draws[0].commitment = "00".repeat(32);
    });
}

#[test]
fn a_list_that_is_not_the_entries_in_the_order_of_the_seed_is_found() {
    assert_found(draw(), "wrong draw: the list", |it| {
        public_list(it).swap(8, 9);
    });
    assert_found(draw(), "wrong draw: entry", |it| {
        public_list(it).pop();
    });
    assert_found(draw(), "wrong draw: stranger", |it| {
        public_list(it).push("stranger".into());
    });
}

#[test]
fn winners_in_the_order_of_arrival_are_found() {
    assert_found(draw(), "out of turn", |it| {
        *it = unserved().0;
        for number in 0..STOCK / 2 {
            it.fill(&number.to_string(), 0);
        }
    });
}

#[test]
fn an_order_before_the_draw_is_found() {
    assert_found(draw(), "early draw", |it| {
        it.orders[0].created_at -= std::time::Duration::from_millis(1);
    });
}
