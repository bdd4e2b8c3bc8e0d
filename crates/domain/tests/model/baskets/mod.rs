//! Random lives of baskets in a sale that is edited, cancelled and archived, against a list of single units.

mod cases;
mod model;

use model::{Model, Step, definition};
use proptest::prelude::*;
use rushgate_domain::basket::RequestedLine;
use rushgate_domain::command::{
    Amendment, Answer, Cancellation, Command, NewCodes, RequestedItems, TicketAction,
    TicketAmendment,
};
use rushgate_domain::json;
use rushgate_domain::keyring::Serial;
use rushgate_domain::ticket::TicketStatuses;
use rushgate_domain::trip::Disposal;
use rushgate_domain::values::Quantity;
use serde_json::json;

use crate::{Bench, seeded};

/// The first is the item of a sale's short form, whose units are counted in a way of their own.
const ITEMS: [&str; 4] = ["default", "seat", "coupon", "parking"];
const PHASES: [&str; 3] = ["presale", "first", "second"];

fn step() -> impl Strategy<Value = Step> {
    let order = || 0..8usize;
    let lines = prop::collection::vec((0..ITEMS.len(), 1..3u32), 1..4);
    prop_oneof![
        90 => (0..5u8, lines, any::<bool>()).prop_map(|(buyer, lines, has_code)| Step::Buy { buyer, lines, has_code }),
        60 => (order(), 0..3u8).prop_map(|(order, reference)| Step::Confirm(order, reference)),
        12 => (order(), any::<bool>()).prop_map(|(order, restock)| Step::Cancel(order, restock)),
        10 => order().prop_map(Step::Redeem),
        15 => order().prop_map(Step::Unredeem),
        40 => (order(), 0..3u32).prop_map(|(order, ticket)| Step::RedeemTicket(order, ticket)),
        20 => (order(), 0..3u32).prop_map(|(order, ticket)| Step::UnredeemTicket(order, ticket)),
        25 => (order(), 0..3u32, any::<bool>()).prop_map(|(order, ticket, restock)| Step::RefundTicket(order, ticket, restock)),
        10 => (0..14u32, 1..6u32, any::<bool>()).prop_map(|(hall, limit, has_spare)| Step::Edit { hall, limit, has_spare }),
        15 => Just(Step::AddCodes),
        20 => Just(Step::Expire),
    ]
}

fn disposal(restock: bool) -> Disposal {
    if restock {
        Disposal::Restocked
    } else {
        Disposal::Withdrawn
    }
}

fn command(bench: &Bench, model: &Model, step: &Step) -> Command {
    let amend = |order: usize, amendment| {
        Command::Amend(
            bench
                .keyring
                .seal(bench.inventory.id, Serial(order as u32 + 1), 1),
            amendment,
        )
    };
    let on_ticket = |order, ticket, action| {
        amend(
            order,
            Amendment::Ticket(TicketAmendment {
                ticket,
                action,
                reference: None,
            }),
        )
    };
    match *step {
        Step::Buy {
            buyer,
            ref lines,
            has_code,
        } => {
            let line = |(item, quantity): &(usize, u32)| RequestedLine {
                item: ITEMS[*item].parse().unwrap(),
                quantity: Quantity(*quantity),
            };
            let mut command = bench.purchase(
                buyer,
                None,
                RequestedItems::Lines(lines.iter().map(line).collect()),
            );
            if let Command::Buy(purchase) = &mut command {
                purchase.access_code = has_code.then(|| "early".parse().unwrap());
            }
            command
        }
        Step::Confirm(order, reference) => amend(
            order,
            Amendment::Confirm(reference.to_string().parse().ok()),
        ),
        Step::Cancel(order, restock) => amend(
            order,
            Amendment::Cancel(Cancellation {
                disposal: disposal(restock),
                passenger: None,
            }),
        ),
        Step::Redeem(order) => amend(order, Amendment::Redeem(None)),
        Step::Unredeem(order) => amend(order, Amendment::Unredeem(None)),
        Step::RedeemTicket(order, ticket) => on_ticket(order, ticket, TicketAction::Redeem),
        Step::UnredeemTicket(order, ticket) => on_ticket(order, ticket, TicketAction::Unredeem),
        Step::RefundTicket(order, ticket, restock) => {
            on_ticket(order, ticket, TicketAction::Refund(disposal(restock)))
        }
        Step::Edit {
            hall,
            limit,
            has_spare,
        } => Command::Edit(json::to_object(&json!({
            "pools": {"hall": {"stock": hall}},
            "limits": [{"items": ["default", "seat"], "max": limit}],
            "items": {"spare": has_spare.then(|| json!({"stock": 1}))},
        }))),
        Step::AddCodes => Command::AddCodes(NewCodes {
            item: "coupon".parse().unwrap(),
            codes: ["a", "b"].map(|code| code.parse().unwrap()).into(),
            code_edits: u64::from(model.codes / 2),
        }),
        Step::Expire => Command::Expire(bench.now),
    }
}

/// Every counter, every ticket and every merchant code is as the model has it.
fn compare(bench: &Bench, model: &Model) -> Result<(), TestCaseError> {
    let ledger = bench.inventory.sale().unwrap();
    for (index, item) in ITEMS.iter().enumerate() {
        prop_assert_eq!(
            ledger.item_counter(item).unwrap().taken(),
            u64::from(model.taken_of_item(index))
        );
    }
    prop_assert_eq!(
        ledger.pool_counter(0).taken(),
        u64::from(model.taken_of_hall())
    );
    for phase in 0..PHASES.len() {
        prop_assert_eq!(
            ledger.phase_counter(phase).taken(),
            u64::from(model.taken_of_phase(phase))
        );
    }
    prop_assert_eq!(bench.orders.len(), model.orders.len());
    for (order, expected) in bench.orders.values().zip(&model.orders) {
        prop_assert_eq!(order.current.status.name(), expected.status());
        prop_assert_eq!(order.phase.as_deref(), Some(PHASES[expected.phase]));
        prop_assert_eq!(
            order.duplicate_references().count(),
            expected.payments.len().saturating_sub(1)
        );
        let statuses = TicketStatuses::of(order);
        let tickets = (0..order.ticket_count())
            .map(|it| (statuses.status(it).name(), order.code_number_of(it)));
        prop_assert_eq!(tickets.collect::<Vec<_>>(), expected.tickets());
    }
    Ok(())
}

fn run_batch(bench: &mut Bench, model: &mut Model, steps: &[Step]) -> Result<(), TestCaseError> {
    let (commands, expected): (Vec<_>, Vec<_>) = steps
        .iter()
        .map(|step| (command(bench, model, step), model.apply(step)))
        .unzip();
    let outcomes = bench
        .run(&commands)
        .into_iter()
        .map(|answer| answer.map(drop).map_err(|refusal| refusal.code.name()));
    prop_assert_eq!(outcomes.collect::<Vec<_>>(), expected);
    compare(bench, model)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn random_baskets_agree_with_a_list_of_units(
        batches in prop::collection::vec((0..6i64, prop::collection::vec(step(), 1..8)), 1..25),
        cancels in any::<bool>(),
        afterwards in prop::collection::vec(step(), 1..12),
    ) {
        let mut bench = Bench::new("sale/s");
        let mut model = Model::new();
        bench.run(&[Command::Define(serde_json::from_value(definition(bench.now)).unwrap())]);
        for (seconds, steps) in &batches {
            bench.now = bench.now.plus_seconds(*seconds);
            model.now += seconds;
            run_batch(&mut bench, &mut model, steps)?;
        }

        bench.now = bench.now.plus_seconds(1000);
        model.now += 1000;
        if cancels {
            let answer = bench.run(&[Command::CancelSale]).remove(0);
            prop_assert!(matches!(answer, Ok(Answer::Sale { .. })), "{answer:?}");
            model.cancel_all();
        }
        run_batch(&mut bench, &mut model, &[Step::Expire])?;
        let archive = bench.decide(&[Command::Archive]);
        model.has_ended = true;
        // A node that starts now reads nothing from before the archive.
        bench.inventory = Bench::new("sale/s").inventory;
        archive.apply_to(&mut bench.inventory).unwrap();
        run_batch(&mut bench, &mut model, &afterwards)?;
    }
}
