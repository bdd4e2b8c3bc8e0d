//! Random lives of voucher orders.

use proptest::prelude::*;
use rushgate_domain::command::{Amendment, Cancellation, Command, RequestedItems, Traces};
use rushgate_domain::json;
use rushgate_domain::keyring::Serial;
use rushgate_domain::trip::Disposal;
use rushgate_domain::values::Quantity;

use crate::{Bench, seeded};

const PER_BUYER: u32 = 3;
const HOLD: i64 = 10;

#[derive(Clone, Copy, Debug)]
enum Step {
    Buy {
        buyer: u8,
        key: Option<u8>,
        quantity: u32,
    },
    Confirm(usize),
    Cancel(usize, bool),
    GiveUp(usize),
    Redeem(usize),
    Extend(usize),
    Stock(u32),
    Expire,
}

fn step() -> impl Strategy<Value = Step> {
    let order = || 0..12usize;
    prop_oneof![
        6 => (0..5u8, prop::option::of(0..3u8), 1..3u32).prop_map(|(buyer, key, quantity)| Step::Buy { buyer, key, quantity }),
        4 => order().prop_map(Step::Confirm),
        2 => (order(), any::<bool>()).prop_map(|(order, restock)| Step::Cancel(order, restock)),
        2 => order().prop_map(Step::GiveUp),
        1 => order().prop_map(Step::Redeem),
        1 => order().prop_map(Step::Extend),
        1 => (0..14u32).prop_map(Step::Stock),
        2 => Just(Step::Expire),
    ]
}

struct Row {
    buyer: u8,
    key: Option<u8>,
    quantity: u32,
    status: &'static str,
    made: i64,
    deadline: i64,
    paid: bool,
    lapsed: bool,
    withdrawn: bool,
}

/// Keeps a list of orders, and recounts it for every question.
struct Model {
    stock: u32,
    rows: Vec<Row>,
    now: i64,
    /// The control: a model that forgets the limit must disagree with the rules.
    per_buyer: u32,
}

impl Model {
    fn units(&self, wanted: impl Fn(&Row) -> bool) -> u32 {
        self.rows
            .iter()
            .filter(|row| wanted(row))
            .map(|row| row.quantity)
            .sum()
    }

    fn refusal(&self, buyer: u8, quantity: u32) -> Option<&'static str> {
        let is_live = |row: &Row| ["held", "confirmed", "redeemed"].contains(&row.status);
        let free = self.stock - self.units(|row| is_live(row) || row.withdrawn);
        match () {
            () if self.units(|row| row.buyer == buyer && is_live(row)) + quantity
                > self.per_buyer =>
            {
                Some("limit_reached")
            }
            () if free >= quantity => None,
            () if free + self.units(|row| row.status == "held") >= quantity => Some("all_held"),
            () => Some("sold_out"),
        }
    }

    /// The order's status, or the refusal's code.
    fn apply(&mut self, step: Step) -> &'static str {
        let now = self.now;
        match step {
            Step::Buy {
                buyer,
                key,
                quantity,
            } => {
                if let Some(row) = self
                    .rows
                    .iter()
                    .find(|row| row.buyer == buyer && key.is_some() && row.key == key)
                {
                    return if row.quantity == quantity {
                        row.status
                    } else {
                        "key_reused"
                    };
                }
                let is_barred = self
                    .rows
                    .iter()
                    .filter(|row| row.buyer == buyer && row.lapsed)
                    .count()
                    >= 3;
                is_barred
                    .then_some("limit_reached")
                    .or(self.refusal(buyer, quantity))
                    .unwrap_or_else(|| {
                        let (paid, lapsed, withdrawn) = Default::default();
                        self.rows.push(Row {
                            buyer,
                            key,
                            quantity,
                            status: "held",
                            made: now,
                            deadline: now + HOLD,
                            paid,
                            lapsed,
                            withdrawn,
                        });
                        "held"
                    })
            }
            Step::Stock(stock)
                if stock
                    < self.units(|row| {
                        row.withdrawn || !["expired", "cancelled"].contains(&row.status)
                    }) =>
            {
                "conflict"
            }
            Step::Stock(stock) => {
                self.stock = stock;
                "done"
            }
            Step::Expire => {
                let overdue = self
                    .rows
                    .iter_mut()
                    .filter(|row| row.status == "held" && row.deadline <= now);
                overdue.for_each(|row| (row.status, row.lapsed) = ("expired", true));
                "done"
            }
            Step::Confirm(at)
            | Step::Cancel(at, _)
            | Step::GiveUp(at)
            | Step::Redeem(at)
            | Step::Extend(at) => {
                let Some(row) = self.rows.get(at) else {
                    return "not_found";
                };
                let fits = self.refusal(row.buyer, row.quantity).is_none();
                let row = &mut self.rows[at];
                let was_paid = row.paid;
                row.paid |= matches!(step, Step::Confirm(_));
                match (step, row.status) {
                    (Step::Confirm(_), "held") => row.status = "confirmed",
                    (Step::Confirm(_), "expired") if fits && !was_paid => {
                        (row.status, row.lapsed) = ("confirmed", false)
                    }
                    (Step::Confirm(_) | Step::Extend(_), "expired") => return "hold_expired",
                    (Step::Cancel(_, restock), "held" | "confirmed") => {
                        (row.status, row.withdrawn) = ("cancelled", !restock)
                    }
                    (Step::GiveUp(_), "held") => (row.status, row.lapsed) = ("cancelled", true),
                    (Step::GiveUp(_), "confirmed" | "redeemed") => return "forbidden",
                    (Step::Redeem(_), "confirmed") => row.status = "redeemed",
                    (Step::Extend(_), "held") => row.deadline = row.made + 2 * HOLD,
                    (Step::Confirm(_), "cancelled")
                    | (Step::Cancel(..), "redeemed")
                    | (Step::Redeem(_) | Step::Extend(_), _) => return "conflict",
                    _ => {}
                }
                row.status
            }
        }
    }
}

fn command(bench: &Bench, model: &Model, step: Step) -> Command {
    let amend = |at: usize, amendment| {
        Command::Amend(
            bench
                .keyring
                .seal(bench.inventory.id, Serial(at as u32 + 1), 1),
            amendment,
        )
    };
    match step {
        Step::Buy {
            buyer,
            key,
            quantity,
        } => bench.purchase(buyer, key, RequestedItems::Units(Quantity(quantity))),
        Step::Confirm(at) => amend(at, Amendment::Confirm(None)),
        Step::Cancel(at, restock) => {
            let disposal = if restock {
                Disposal::Restocked
            } else {
                Disposal::Withdrawn
            };
            amend(
                at,
                Amendment::Cancel(Cancellation {
                    disposal,
                    passenger: None,
                }),
            )
        }
        Step::GiveUp(at) => amend(
            at,
            Amendment::GiveUp(
                model
                    .rows
                    .get(at)
                    .map_or(0, |row| row.buyer)
                    .to_string()
                    .parse()
                    .unwrap(),
            ),
        ),
        Step::Redeem(at) => amend(at, Amendment::Redeem(None)),
        Step::Extend(at) => amend(at, Amendment::Extend(None)),
        Step::Stock(stock) => Command::Edit(json::to_object(&serde_json::json!({"stock": stock}))),
        Step::Expire => Command::Expire(bench.now),
    }
}

fn agree(batches: &[(i64, Vec<Step>)], per_buyer: u32) -> Result<(), TestCaseError> {
    let (mut bench, mut model) = (
        Bench::new("sale/s"),
        Model {
            stock: 8,
            rows: Vec::new(),
            now: 0,
            per_buyer,
        },
    );
    let sale = serde_json::json!({"stock": 8, "per_buyer": PER_BUYER, "hold_seconds": HOLD});
    bench.run(&[Command::Define(serde_json::from_value(sale).unwrap())]);
    for (seconds, steps) in batches {
        (bench.now, model.now) = (bench.now.plus_seconds(*seconds), model.now + seconds);
        let (commands, expected): (Vec<_>, Vec<_>) = steps
            .iter()
            .map(|step| (command(&bench, &model, *step), model.apply(*step)))
            .unzip();
        let outcomes = bench.run(&commands).into_iter().map(|answer| match answer {
            Ok(answer) => answer
                .into_order()
                .map_or("done", |(order, _)| order.current.status.name()),
            Err(refusal) => refusal.code.name(),
        });
        prop_assert_eq!(outcomes.collect::<Vec<_>>(), expected);
        let counts = bench.inventory.counts;
        let sold = model.units(|row| ["confirmed", "redeemed"].contains(&row.status));
        let recounted = [
            model.units(|row| row.status == "held"),
            sold,
            model.units(|row| row.withdrawn),
        ];
        prop_assert_eq!(
            [counts.held, counts.sold, counts.withdrawn],
            recounted.map(u64::from)
        );
    }
    Ok(())
}

fn batches() -> impl Strategy<Value = Vec<(i64, Vec<Step>)>> {
    prop::collection::vec((0..8i64, prop::collection::vec(step(), 1..8)), 1..25)
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn random_commands_in_random_batches_agree_with_a_naive_model(batches in batches()) {
        agree(&batches, PER_BUYER)?;
    }
}

#[test]
fn a_model_without_the_limit_is_told_apart() {
    let config = proptest::test_runner::Config {
        max_shrink_iters: 0,
        ..seeded(50)
    };
    assert!(
        proptest::test_runner::TestRunner::new(config)
            .run(&batches(), |batches| agree(&batches, 99))
            .is_err()
    );
}

#[test]
fn an_erasure_covers_its_own_batch_and_wants_all_of_a_buyers_orders() {
    let mut bench = Bench::new("sale/s");
    let sale = serde_json::from_value(serde_json::json!({"stock": 8, "per_buyer": 2})).unwrap();
    let buy = bench.purchase(1, None, RequestedItems::Units(Quantity(1)));
    let close = Command::Edit(json::to_object(
        &serde_json::json!({"closes_at": bench.now}),
    ));
    bench.run(&[Command::Define(sale), buy.clone(), buy, close]);
    let ids: Vec<_> = bench.orders.values().map(|order| order.id).collect();
    let buyer = bench
        .orders
        .values()
        .find(|order| order.id == ids[0])
        .unwrap()
        .buyer_hash;
    let erase = |orders| {
        Command::Erase(Box::new(Traces {
            buyer,
            orders,
            joins: Vec::new(),
            mentions: Default::default(),
        }))
    };
    assert!(bench.run(&[erase(ids[..1].to_vec())])[0].is_err());
    let commands = [Command::Amend(ids[0], Amendment::Redeem(None)), erase(ids)];
    let names_the_buyer = |commands: &[Command]| {
        let change = bench.decide(commands).change.unwrap();
        change
            .order_deltas()
            .any(|delta| delta.buyer == bench.orders[&Serial(1)].buyer_hash)
    };
    assert!(names_the_buyer(&commands[..1]) && !names_the_buyer(&commands));
}
