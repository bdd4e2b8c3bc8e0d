//! Feeds the checks evidence that is sound, and evidence with one thing wrong.

use super::*;

fn sound() -> Evidence {
    let order = |id: &str| Order {
        id: id.into(),
        inventory: "sale".into(),
        buyer: id.into(),
        quantity: 1,
        status: "held".into(),
        history: vec![Step {
            event: "order.held".into(),
        }],
        ..Order::default()
    };
    let told = |id: &str| {
        Told::Purchase(
            ["sale", id, "key"].map(Into::into),
            Purchase::Order(id.into()),
        )
    };
    let event = |id: &str| Event {
        id: id.into(),
        r#type: "order.held".into(),
        order: order(id),
        ..Event::default()
    };
    let ids = ["a", "b"];
    Evidence {
        stock: 2,
        per_buyer: 1,
        told: ids.map(told).into(),
        stored: ids.map(order).into(),
        events: Some(ids.map(event).into()),
    }
}

#[test]
fn each_kind_of_breach_is_found() {
    assert_eq!(sound().findings(), [""; 0]);
    let seated = |order: &mut Order| {
        (order.from, order.to, order.tickets) = (
            "0".into(),
            "2".into(),
            vec![SeatTicket {
                passenger: order.id.clone(),
                seat: Seat {
                    car: 1,
                    row: 1,
                    column: 'A',
                },
            }],
        )
    };
    type Spoil<'a> = &'a dyn Fn(&mut Evidence);
    let spoilers: [(&str, Spoil<'_>); 12] = [
        ("oversold", &|it| it.stock = 1),
        ("oversold", &|it| it.stored.iter_mut().for_each(seated)),
        ("oversold", &|it| {
            it.events
                .iter_mut()
                .for_each(|all| all[0].order.quantity = 3)
        }),
        ("over the limit", &|it| it.stored[0].quantity = 2),
        ("lost", &|it| drop(it.stored.pop())),
        ("lost", &|it| it.told.push(Told::Confirmed("a".into()))),
        ("lost", &|it| it.told.push(Told::Cancelled("a".into()))),
        ("lost", &|it| it.stored[0].buyer = "b".into()),
        ("duplicated", &|it| {
            it.told.push(Told::Purchase(
                ["sale", "a", "key"].map(Into::into),
                Purchase::Order("b".into()),
            ))
        }),
        ("duplicated", &|it| {
            it.told[0] = Told::Purchase(["sale", "a", "key"].map(Into::into), Purchase::Refused)
        }),
        ("feed", &|it| {
            it.events.iter_mut().for_each(|events| drop(events.pop()))
        }),
        ("feed", &|it| {
            it.events
                .iter_mut()
                .for_each(|events| events.push(events[0].clone()))
        }),
    ];
    for (kind, spoil) in spoilers {
        let mut evidence = sound();
        spoil(&mut evidence);
        assert!(
            evidence
                .findings()
                .iter()
                .any(|finding| finding.starts_with(kind)),
            "{kind}: {:?}",
            evidence.findings()
        );
    }
}
