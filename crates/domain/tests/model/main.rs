//! Seeded property tests: the rules against models that are too simple to be wrong in the same way.

mod admission;
mod baskets;
mod counts;
mod seats;
mod vouchers;

use std::collections::BTreeMap;

use proptest::test_runner::{Config, RngSeed};
use rushgate_domain::change::{BatchId, Change};
use rushgate_domain::command::{Answer, Command, Credential, Purchase, RequestedItems};
use rushgate_domain::keyring::{Keyring, Serial};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::{Context, Decision, Inventory, Moment, Refusal, decide, orders_needed};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7480),
        failure_persistence: None,
        ..Config::default()
    }
}

/// An inventory and its stored orders, driven as the engine drives them.
struct Bench {
    keyring: Keyring,
    inventory: Inventory,
    orders: BTreeMap<Serial, Order>,
    now: Moment,
}

impl Bench {
    fn new(name: &str) -> Self {
        let (keyring, name) = (
            Keyring::new(&[7; 32]),
            name.parse::<InventoryName>().unwrap(),
        );
        let inventory = Inventory::new(name.clone(), keyring.inventory(&name));
        Self {
            keyring,
            inventory,
            orders: BTreeMap::new(),
            now: Moment::from_millis(1_900_000_000_000),
        }
    }

    fn purchase(&self, buyer: u8, key: Option<u8>, items: RequestedItems) -> Command {
        let buyer = buyer.to_string().parse().unwrap();
        let buyer_hash = self.keyring.buyer(&buyer);
        let key = key.map(|key| self.keyring.idempotency_key(buyer_hash, &[key]));
        Command::Buy(Purchase {
            buyer,
            buyer_hash,
            key,
            items,
            credential: Credential::Pass,
            claims: Default::default(),
            access_code: None,
            metadata: None,
        })
    }

    fn decide(&self, commands: &[Command]) -> Decision {
        let context = Context {
            now: self.now,
            batch: BatchId(1),
            keyring: &self.keyring,
        };
        let needed = orders_needed(&self.inventory, commands, &self.keyring);
        let read = |serial: &Serial| self.orders.get(serial).cloned().map(std::sync::Arc::new);
        let stored = needed
            .iter()
            .filter_map(|it| self.inventory.cached_order(*it).or_else(|| read(it)));
        decide(&self.inventory, commands, stored.collect(), context)
    }

    fn run(&mut self, commands: &[Command]) -> Vec<Result<Answer, Refusal>> {
        let decision = self.decide(commands);
        self.orders.extend(
            decision
                .created
                .iter()
                .chain(&decision.updated)
                .map(|it| (it.serial, Order::clone(it))),
        );
        if let Some(change) = &decision.change {
            assert_eq!(
                Change::decode_effects(&change.encode_effects()).unwrap(),
                change.effects
            );
        }
        decision.apply_to(&mut self.inventory).unwrap();
        assert_eq!(decision.summary.counts, self.inventory.counts);
        assert_eq!(
            decision.summary.next_expiry,
            self.orders
                .values()
                .filter_map(|order| order.current.hold())
                .min()
        );
        decision.answers
    }
}
