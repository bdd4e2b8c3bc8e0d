//! The pace of the waiting room, and its passes.

use proptest::prelude::*;
use rushgate_domain::Moment;
use rushgate_domain::admission::{Conditions, Frontier, Pass};
use rushgate_domain::command::Credential;
use rushgate_domain::keyring::{Fingerprint, InventoryId, Keyring};
use rushgate_domain::values::Rate;

use crate::seeded;

const START: i64 = 1_900_000_000_000;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn admission_keeps_its_pace_and_stays_near_the_stock(rate in 1..500u32, free in 1..300u64, gaps in prop::collection::vec(1..900i64, 1..80)) {
        let (mut frontier, mut elapsed) = (Frontier::default(), 0);
        for gap in gaps {
            let now = Moment::from_millis(START + elapsed);
            frontier = Frontier::decode(&frontier.advance(Conditions { now, rate: Rate(rate), size: 1_000_000, free, orders: 0 }).encode());
            let by_pace = (elapsed as u64 + 1000) * u64::from(rate) / 1000;
            // Nobody orders, so a further round of buyers is admitted only every ten seconds or more.
            prop_assert!(frontier.admitted <= by_pace + 1 + by_pace / 1000 && frontier.admitted <= free << (elapsed / 10_000));
            prop_assert!(frontier.admitted >= by_pace.min(free) && (elapsed < 23_000 || frontier.admitted > free.min(by_pace / 2)));
            elapsed += gap;
        }
    }
}

#[test]
fn a_queue_hurries_past_those_who_have_left() {
    let conditions = |second: i64| Conditions {
        now: Moment::from_millis(START + second * 1000),
        rate: Rate(100),
        size: 5000,
        free: 5,
        orders: 0,
    };
    let admitted_after = |seconds| {
        (0..seconds)
            .map(conditions)
            .fold(Frontier::default(), Frontier::advance)
            .admitted
    };
    assert_eq!([15, 240].map(admitted_after), [5, 5000]);
}

#[test]
fn a_pass_ends_after_two_minutes() {
    let (keyring, buyer, now) = (
        Keyring::new(&[1; 32]),
        Fingerprint([1; 12]),
        Moment::from_millis(START),
    );
    let pass = Pass::issue(&keyring, InventoryId(1), buyer, now, None).text;
    let is_good = |seconds: u32| {
        Pass::check(
            Some(pass.as_bytes()),
            &keyring,
            InventoryId(1),
            buyer,
            now.plus_seconds(seconds),
        ) == Credential::Pass
    };
    assert_eq!([119, 120].map(is_good), [true, false]);
}
