//! The passes of a waiting room.

use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId, Keyring};
use rushgate_domain::queue::{Pass, PassCheck};

const START: i64 = 1_900_000_000_000;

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
        ) == PassCheck::Signed
    };
    assert_eq!([119, 120].map(is_good), [true, false]);
}
