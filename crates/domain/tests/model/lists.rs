//! The waiting list against a model that looks at every entry after every command.

use proptest::prelude::*;
use rushgate_domain::command::{
    Amendment, Answer, Cancellation, Command, Purchase, RequestedItems,
};
use rushgate_domain::queue::MemberStatus;
use rushgate_domain::train::Train;
use rushgate_domain::values::Quantity;
use rushgate_domain::{Code, json};
use serde_json::json;

use crate::{Bench, seeded};

const PER_BUYER: u32 = 3;

#[derive(Clone, Copy, Debug)]
enum Step {
    Buy(u8, u32),
    Enter(u8, u32),
    Withdraw(u8),
    /// Cancels the order at this position, counted round those of earlier batches.
    Cancel(usize),
    Restock,
    Pause(bool),
}

fn batches() -> impl Strategy<Value = Vec<Vec<Step>>> {
    let step = prop_oneof![
        3 => (0..8u8, 1..=3u32).prop_map(|(buyer, quantity)| Step::Buy(buyer, quantity)),
        5 => (0..8u8, 1..=3u32).prop_map(|(buyer, quantity)| Step::Enter(buyer, quantity)),
        1 => (0..8u8).prop_map(Step::Withdraw),
        4 => any::<usize>().prop_map(Step::Cancel),
        1 => Just(Step::Restock),
        1 => prop::bool::weighted(0.3).prop_map(Step::Pause),
    ];
    prop::collection::vec(prop::collection::vec(step, 1..5), 1..30)
}

#[derive(Default)]
struct Model {
    stock: u32,
    is_paused: bool,
    /// Each order's buyer, its quantity, and whether it is live.
    orders: Vec<(u8, u32, bool)>,
    entries: Vec<(u8, u32, MemberStatus)>,
    /// The positions of the entries that were repeated, which here is always under a new key.
    repeated: Vec<usize>,
}

impl Model {
    fn units(&self, is_counted: impl Fn(u8) -> bool) -> u32 {
        let live = self
            .orders
            .iter()
            .filter(|(buyer, _, is_live)| *is_live && is_counted(*buyer));
        live.map(|(_, quantity, _)| quantity).sum()
    }

    fn may_have(&self, buyer: u8, quantity: u32) -> bool {
        !self.is_paused && self.units(|other| other == buyer) + quantity <= PER_BUYER
    }

    fn buy(&mut self, buyer: u8, quantity: u32) -> bool {
        let fits = self.may_have(buyer, quantity) && self.units(|_| true) + quantity <= self.stock;
        self.orders.extend(fits.then_some((buyer, quantity, true)));
        fits
    }

    fn serve(&mut self) {
        for index in 0..self.entries.len() {
            let (buyer, quantity, status) = self.entries[index];
            if status == MemberStatus::Waiting && self.buy(buyer, quantity) {
                self.entries[index].2 = MemberStatus::Served;
            }
        }
    }

    fn waiting_entry(&mut self, buyer: u8) -> Option<&mut (u8, u32, MemberStatus)> {
        self.entries
            .iter_mut()
            .find(|entry| entry.0 == buyer && entry.2 == MemberStatus::Waiting)
    }

    /// The shop's steps count as simultaneous within a batch, so the list is served only after them.
    fn apply(&mut self, step: Step, cancellable: usize) {
        match step {
            Step::Buy(buyer, quantity) => {
                self.serve();
                self.buy(buyer, quantity);
            }
            Step::Enter(buyer, quantity) => {
                self.serve();
                let latest = self.entries.iter().rposition(|entry| entry.0 == buyer);
                let same = latest.filter(|index| self.entries[*index].1 == quantity);
                let may_be_retry = |index: usize| {
                    self.entries[index].2 == MemberStatus::Served
                        && self.repeated.contains(&index)
                        && self.units(|other| other == buyer) > 0
                };
                if same.is_some_and(may_be_retry) {
                    return;
                }
                if self.waiting_entry(buyer).is_some() {
                    self.repeated.extend(same);
                } else if self.may_have(buyer, quantity) {
                    self.entries.push((buyer, quantity, MemberStatus::Waiting));
                    self.serve();
                }
            }
            Step::Withdraw(buyer) => {
                self.serve();
                if let Some(entry) = self.waiting_entry(buyer) {
                    entry.2 = MemberStatus::Withdrawn;
                }
            }
            Step::Cancel(position) => self.orders[position % cancellable].2 = false,
            Step::Restock => self.stock += 1,
            Step::Pause(is_paused) => self.is_paused = is_paused,
        }
    }
}

fn edit(patch: serde_json::Value) -> Command {
    Command::Edit(json::to_object(&patch))
}

impl Bench {
    fn with_list(mut sale: serde_json::Value) -> Self {
        let mut bench = Self::new("sale/s");
        sale["waiting_list"] = true.into();
        bench.run(&[Command::Define(serde_json::from_value(sale).unwrap())]);
        bench
    }

    fn entry(&self, buyer: impl ToString, key: Option<u8>, quantity: u32) -> Command {
        let Command::Buy(purchase) =
            self.purchase(buyer, key, RequestedItems::Units(Quantity(quantity)))
        else {
            unreachable!()
        };
        Command::Enter(purchase)
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_list_serves_the_first_entry_that_fits(batches in batches()) {
        let mut bench = Bench::with_list(json!({"stock": 4, "per_buyer": PER_BUYER}));
        let mut model = Model { stock: 4, ..Model::default() };
        let mut keys = 0..;
        for steps in batches {
            let ids: Vec<_> = bench.orders.values().map(|order| order.id).collect();
            let mut commands = Vec::new();
            for step in steps.into_iter().filter(|step| !(matches!(step, Step::Cancel(_)) && ids.is_empty())) {
                model.apply(step, ids.len());
                commands.push(match step {
                    Step::Buy(buyer, quantity) => bench.purchase(buyer, None, RequestedItems::Units(Quantity(quantity))),
                    Step::Enter(buyer, quantity) => bench.entry(buyer, keys.next(), quantity),
                    Step::Withdraw(buyer) => Command::Withdraw(bench.buyer_hash(buyer)),
                    Step::Cancel(position) => Command::Amend(ids[position % ids.len()], Amendment::Cancel(Cancellation::WHOLE)),
                    Step::Restock => edit(json!({"stock": model.stock})),
                    Step::Pause(is_paused) => edit(json!({"paused": is_paused})),
                });
            }
            model.serve();
            bench.run(&commands);
            let orders = bench.orders.values().map(|order| (order.buyer.parse().unwrap(), order.current.quantity.0, order.current.status.is_live()));
            prop_assert_eq!(&Vec::from_iter(orders), &model.orders);
            let mut ahead = 0;
            prop_assert_eq!(bench.entries.len(), model.entries.len());
            for (entry, (_, _, status)) in bench.entries.values().zip(&model.entries) {
                let state = bench.inventory.entry_state(entry.arrival, &bench.keyring, bench.now).unwrap();
                let position = (*status == MemberStatus::Waiting).then_some(ahead + 1);
                ahead = position.unwrap_or(ahead);
                prop_assert_eq!((entry.status, state.status, state.position, state.id), (*status, *status, position, entry.id));
            }
        }
    }
}

#[test]
fn no_outsider_gets_in_while_a_restock_is_served_over_several_batches() {
    let mut bench = Bench::with_list(json!({"stock": 0}));
    let entries: Vec<_> = (0..2500).map(|buyer| bench.entry(buyer, None, 1)).collect();
    bench.run(&entries);
    let outsider = bench.purchase("outsider", None, RequestedItems::Units(Quantity(1)));
    let answers = bench.run(&[edit(json!({"stock": 2501})), outsider.clone()]);
    assert_eq!(answers[1].as_ref().unwrap_err().code, Code::SlowDown);
    assert_eq!(bench.orders.len(), 2000);
    assert!(bench.inventory.queues.agenda.is_list_due(bench.now));

    assert!(matches!(
        bench.run(&[outsider])[0],
        Ok(Answer::Order { .. })
    ));
    let buyers = bench.orders.values().map(|order| order.buyer.to_string());
    assert!(
        buyers.eq((0..2500)
            .map(|buyer| buyer.to_string())
            .chain(["outsider".into()]))
    );
    assert_eq!(bench.inventory.queues.agenda.next(), None);
}

#[test]
fn a_purchase_at_the_moment_of_the_draw_makes_the_draw_and_gets_nothing() {
    let at = Bench::new("sale/s").now.plus_seconds(60);
    let mut bench = Bench::with_list(json!({"stock": 1, "draw": {"at": at}}));
    bench.run(&[bench.entry("ann", None, 1)]);
    bench.now = at;
    let bot = [
        bench.purchase("bot", None, RequestedItems::Units(Quantity(1))),
        bench.entry("bot", None, 1),
    ];
    assert_eq!(
        bench.run(&bot)[0].as_ref().unwrap_err().code,
        Code::SlowDown
    );
    let seed = |bench: &Bench| bench.inventory.sale().unwrap().draw.unwrap().seed;
    assert_eq!(seed(&bench), None, "the seed is shown before its winners");
    bench.run(&[Command::Advance]);
    assert!(seed(&bench).is_some());
    assert!(bench.orders.values().map(|order| &*order.buyer).eq(["ann"]));
}

#[test]
fn entries_whose_passenger_cannot_travel_are_read_in_a_few_rounds() {
    let mut bench = Bench::new("run/T/2040-01-01");
    let train = json!({"timezone": "UTC", "dates": ["2040-01-01"], "waiting_list": true,
        "stops": [{"station": "A", "departs": "10:00"}, {"station": "B", "departs": "11:00"}],
        "cars": [{"number": 1, "class": "first", "rows": 1, "columns": "A"}, {"number": 2, "class": "second", "rows": 1, "columns": "A"}]});
    let train = Train::new("T".parse().unwrap(), serde_json::from_value(train).unwrap()).unwrap();
    bench.inventory.use_train(Some(&train.into()));
    let purchase = |buyer: u32, class: &str, passenger: &str| {
        let request =
            json!({"from": "A", "to": "B", "class": class, "passengers": [{"id": passenger}]});
        let Command::Buy(purchase) = bench.purchase(
            buyer,
            None,
            RequestedItems::Seats(serde_json::from_value(request).unwrap()),
        ) else {
            unreachable!()
        };
        Purchase {
            has_key: true,
            ..purchase
        }
    };
    let mut commands = vec![Command::Buy(purchase(0, "first", "holder"))];
    commands.extend((1..=1000).map(|buyer| Command::Enter(purchase(buyer, "first", "twin"))));
    commands.push(Command::Enter(purchase(1001, "first", "last")));
    commands.push(Command::Buy(purchase(1002, "second", "twin")));
    bench.run(&commands);
    let held = bench.orders.values().next().unwrap().id;
    bench.run(&[Command::Amend(held, Amendment::Cancel(Cancellation::WHOLE))]);
    assert_eq!(&*bench.orders.values().last().unwrap().buyer, "1001");
}
