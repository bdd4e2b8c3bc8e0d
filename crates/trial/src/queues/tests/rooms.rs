use super::{History, assert_found, assert_sound};
use crate::queues::notes::Leaving;
use crate::queues::rules::Kind;

/// Ann and Bob came before the opening, and the shuffle put Bob first. Cy and Di came after it.
fn room() -> History {
    let mut it = History::new(Kind::Room);
    it.take_place("ann", "before_opening", 1);
    it.take_place("bob", "before_opening", 2);
    it.places.extend([("bob".into(), 1), ("ann".into(), 2)]);
    it.take_place("cy", "waiting", 3);
    it.take_place("di", "waiting", 5);
    it
}

#[test]
fn a_place_that_is_gone_is_found() {
    assert_found(room(), "place lost", |it| _ = it.places.remove("ann"));
}

#[test]
fn a_place_that_was_given_up_may_be_gone() {
    let mut it = room();
    it.notes.buyer("ann").leaving = Leaving::Sent;
    it.places.remove("ann");
    assert_sound(&it);
}

#[test]
fn a_position_that_changes_is_found() {
    assert_found(room(), "place moved", |it| {
        it.places.insert("cy".into(), 4);
    });
    assert_found(room(), "place moved", |it| {
        it.notes.buyer("cy").positions.extend([4, 3]);
    });
}

#[test]
fn two_buyers_at_one_position_are_found() {
    assert_found(room(), "place shared", |it| {
        it.take_place("ed", "waiting", 5);
    });
}

#[test]
fn a_latecomer_ahead_of_an_earlier_buyer_is_found() {
    assert_found(room(), "out of turn", |it| {
        it.take_place("ed", "waiting", 4);
    });
    assert_found(room(), "out of turn", |it| {
        it.places.insert("ann".into(), 6);
    });
}
