//! Selling goes on while an edit of a train checks its tickets.

use std::time::Duration;

use rushgate_testkit::process::wait_for;
use rushgate_testkit::proxy::{Direction, Mishap, Trap};

use crate::support::*;
use crate::trains::{SEATS, running, train, trip};

on_mariadb_and_postgres!(
    many_edits_at_once_all_succeed,
    other_sales_go_on_while_a_car_is_added,
    other_sales_go_on_while_an_empty_car_is_removed,
    a_ticket_that_is_sold_during_the_check_saves_its_car,
);

const TRAIN: &str = "/v1/trains/G1";
const OTHER_SEATS: &str = "/v1/trains/G2/runs/2040-02-01/orders";
/// The buyer and passenger of the one ticket, by which the proxy knows a reply that has the order.
const TRAVELLER: &str = "the-first-traveller";

/// One node, with the sale `s`, the train G2, and the train G1 with a ticket in its second car.
fn with_a_ticket(plan: Plan) -> Shop {
    let shop = running(plan.nodes(1), train());
    shop.admin().put("/v1/trains/G2", train()).expect(201);
    shop.admin().put(SALE, json!({"stock": 9})).expect(201);
    shop.on(0)
        .buyer(TRAVELLER)
        .post(SEATS, trip("A", "B", &[TRAVELLER]))
        .created();
    shop
}

/// Gives G1 these cars through a new node, which has no orders in memory. Once the database has
/// answered its read of the orders, that node is held still while `meanwhile` runs on node 0. Returns
/// the edit's answer, and whether it read the orders.
///
/// If the edit made `meanwhile` wait, the database would end its silent transaction, and it would fail.
fn interrupt_edit(shop: &mut Shop, cars: Value, meanwhile: impl FnOnce(&Api)) -> (Answer, bool) {
    let (editor, proxy) = add_node_behind_proxy(shop);
    proxy.set_trap(Trap {
        direction: Direction::Reply,
        text: match shop.plan.database {
            Some(Brand::Postgres) => hex::encode(TRAVELLER),
            _ => TRAVELLER.into(),
        },
        // Time for the stall to begin.
        mishap: Mishap::Delay(Duration::from_millis(700)),
    });
    std::thread::scope(|scope| {
        let edit = scope.spawn(|| editor.admin().patch(TRAIN, json!({"cars": cars})));
        let has_read = || !proxy.sprung_traps().is_empty();
        wait_for("the edit to read orders or to end", || {
            (has_read() || edit.is_finished()).then_some(())
        });
        proxy.stall();
        let read_orders = has_read();
        meanwhile(&shop.on(0));
        proxy.heal();
        (edit.join().unwrap(), read_orders)
    })
}

fn buy_elsewhere(api: &Api) {
    api.buyer("bob")
        .post(OTHER_SEATS, trip("A", "B", &["bob"]))
        .created();
    buy(api, "bob").created();
}

fn without_first_car() -> Value {
    json!([train()["cars"][1]])
}

fn other_sales_go_on_while_a_car_is_added(plan: Plan) {
    let mut shop = with_a_ticket(plan);
    let mut cars = train()["cars"].take();
    let car = json!({"number": 3, "class": "second", "rows": 2, "columns": "ABC DF"});
    cars.as_array_mut().unwrap().push(car);
    // A new car harms no ticket, so this edit is free not to read any.
    let (edit, _) = interrupt_edit(&mut shop, cars, buy_elsewhere);
    assert_eq!(edit.expect(200)["cars"][2]["number"], 3);
    assert_eq!(shop.audit()["orders"], 3);
}

fn other_sales_go_on_while_an_empty_car_is_removed(plan: Plan) {
    let mut shop = with_a_ticket(plan);
    let (edit, read_orders) = interrupt_edit(&mut shop, without_first_car(), buy_elsewhere);
    assert!(read_orders, "{edit:?}");
    assert_eq!(edit.expect(200)["cars"][0]["number"], 2);
    assert_eq!(shop.audit()["orders"], 3);
}

fn a_ticket_that_is_sold_during_the_check_saves_its_car(plan: Plan) {
    let mut shop = with_a_ticket(plan);
    let (edit, _) = interrupt_edit(&mut shop, without_first_car(), |api| {
        let mut first_class = trip("A", "B", &["bob"]);
        first_class["class"] = "first".into();
        api.buyer("bob").post(SEATS, first_class).created();
    });
    edit.refused("conflict", "G1 on 2040-02-01");
    assert_eq!(shop.admin().get(TRAIN).expect(200)["cars"][0]["number"], 1);
    assert_eq!(shop.audit()["orders"], 2);
}

fn many_edits_at_once_all_succeed(plan: Plan) {
    let shop = with_a_ticket(plan);
    // There are more of them than a node has connections.
    race(32, |racer| {
        shop.admin()
            .put(&format!("/v1/trains/N{racer}"), train())
            .expect(201);
        shop.admin()
            .patch(TRAIN, json!({"title": racer.to_string()}))
            .expect(200);
    });
}

#[test]
fn an_edit_cannot_bring_back_a_finished_run_with_tickets_that_no_longer_fit() {
    let departs = jiff::tz::TimeZone::UTC
        .to_datetime(jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3));
    let seconds = i32::from(departs.hour()) * 3600
        + i32::from(departs.minute()) * 60
        + i32::from(departs.second());
    let stop = |station, seconds: i32| json!({"station": station, "departs": format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)});
    let definition = json!({"timezone": "UTC", "dates": [departs.date()], "stops": [stop("A", seconds), stop("B", seconds + 1)],
        "cars": [{"number": 1, "class": "second", "rows": 1, "columns": "A"}]});
    let shop = running(sqlite().nodes(1), definition.clone());
    let orders = format!("{TRAIN}/runs/{}/orders", departs.date());
    shop.on(0)
        .buyer("ann")
        .post(&orders, trip("A", "B", &["ann"]))
        .created();
    // Hours earlier, the run is over both before and after the edit.
    wait_for("the run to end", || {
        Some(shop.admin().patch(TRAIN, json!({"timezone": "Etc/GMT-5"})))
            .filter(|answer| answer.status == 200)
    });
    shop.admin()
        .patch(TRAIN, json!({"timezone": "Etc/GMT+5"}))
        .refused("conflict", "would change its times");

    shop.admin().send("DELETE", TRAIN, "").expect(200);
    let mut later = definition;
    later["timezone"] = "Etc/GMT+5".into();
    shop.admin()
        .put(TRAIN, later)
        .refused("conflict", "would change its times");
}
