//! Holds the stored orders of a sale with items or phases against what the buyers were told, against the
//! sale's stocks and limits, and against the counts that it shows.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use reqwest::Method;
use rushgate_domain::order::Status;
use serde::Deserialize;

use super::basket::Basket;
use super::catalog::{Catalog, Counts};
use super::rehearsal::Rehearsal;
use super::tally::Tally;

/// How far the clock that a sale shows may be behind the one that ends holds.
const CLOCK_MARGIN: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct StoredOrder {
    id: String,
    buyer: String,
    status: Status,
    lines: Basket,
    phase: Option<String>,
    expires_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Page {
    orders: Vec<StoredOrder>,
    next: Option<String>,
}

pub async fn faults(rehearsal: &Rehearsal) -> Result<Vec<String>> {
    let orders = stored_orders(rehearsal).await?;
    let prefix = format!("{}-", rehearsal.name);
    let own: Vec<&StoredOrder> = orders
        .iter()
        .filter(|order| order.buyer.starts_with(&prefix))
        .collect();
    let mut faults = check_lines(&rehearsal.tally.lock(), &own);
    // A read may be a second old.
    for tries_left in (0..12).rev() {
        let sale = rehearsal
            .target
            .call(Method::GET, &rehearsal.path, None)
            .await?;
        let sale = Catalog::read(&sale)?;
        let wrong_counts = check_counts(&sale, &orders);
        if wrong_counts.is_empty() || tries_left == 0 {
            faults.extend(wrong_counts);
            faults.extend(check_limits(&sale, &own));
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(faults)
}

async fn stored_orders(rehearsal: &Rehearsal) -> Result<Vec<StoredOrder>> {
    let node = &rehearsal.target.nodes[0];
    let mut orders = Vec::new();
    let mut after = None;
    loop {
        let query = [
            ("sale", Some(&*rehearsal.path[1])),
            ("limit", Some("1000")),
            ("after", after.as_deref()),
        ];
        let request = node.request(Method::GET, &["orders"], &rehearsal.target.admin_key);
        let page = node.call(request.query(&query)).await?;
        let page = Page::deserialize(page).context("cannot understand the sale's orders")?;
        let is_last = page.next.is_none() || page.orders.is_empty();
        orders.extend(page.orders);
        if is_last {
            return Ok(orders);
        }
        after = page.next;
    }
}

/// `orders` are those of this rush's buyers.
fn check_lines(tally: &Tally, orders: &[&StoredOrder]) -> Vec<String> {
    let known = orders
        .iter()
        .filter(|order| tally.orders.contains_key(&order.id))
        .count();
    let differs = |order: &StoredOrder| {
        tally
            .baskets
            .get(&order.id)
            .is_some_and(|told| *told != order.lines)
    };
    let different = orders.iter().filter(|order| differs(order)).count();
    // A request without an answer may have bought.
    let unknown = if tally.is_complete() {
        orders.len() - known
    } else {
        0
    };
    [
        (
            tally.orders.len().saturating_sub(known),
            "orders that buyers were given are not stored",
        ),
        (
            different,
            "orders are stored with other lines than their buyers were told",
        ),
        (unknown, "orders are stored that no buyer was told of"),
    ]
    .into_iter()
    .filter(|(count, _)| *count > 0)
    .map(|(count, fault)| format!("{count} {fault}"))
    .collect()
}

/// `orders` are those of this rush's buyers. An earlier buyer may be above a limit that was lowered since.
fn check_limits(sale: &Catalog, orders: &[&StoredOrder]) -> Vec<String> {
    let mut baskets = HashMap::<&str, Basket>::new();
    let mut units_in_phase = HashMap::<(&str, &str), u64>::new();
    for order in orders.iter().filter(|order| order.status.is_live()) {
        let basket = baskets.entry(&order.buyer).or_default();
        order
            .lines
            .0
            .iter()
            .for_each(|(item, units)| basket.add(item, *units));
        if let Some(phase) = &order.phase {
            *units_in_phase.entry((phase, &order.buyer)).or_default() += order.lines.units();
        }
    }
    // The number of buyers above each limit.
    let mut breaches = BTreeMap::<String, u64>::new();
    let mut note = |limit: String| *breaches.entry(limit).or_default() += 1;
    for basket in baskets.values() {
        if sale.per_buyer.is_some_and(|max| basket.units() > max) {
            note("the sale's `per_buyer`".into());
        }
        for (position, limit) in sale.limits.iter().enumerate() {
            if basket.units_in(limit) > limit.max {
                note(format!("`limits[{position}]`"));
            }
        }
    }
    for ((name, _), units) in units_in_phase {
        let phase = sale.phases.iter().find(|phase| phase.name == name);
        if phase
            .and_then(|phase| phase.per_buyer)
            .is_some_and(|max| units > max)
        {
            note(format!("the `per_buyer` of phase `{name}`"));
        }
    }
    let fault = |(limit, buyers)| format!("{buyers} buyers have more than {limit} allows");
    breaches.into_iter().map(fault).collect()
}

/// `orders` are all those of the sale, and were read before it.
fn check_counts(sale: &Catalog, orders: &[StoredOrder]) -> Vec<String> {
    let mut held = HashMap::<(&str, &str), u64>::new();
    let mut sold = held.clone();
    let mut may_have_expired = false;
    let expiry_horizon = sale.now() + CLOCK_MARGIN;
    for order in orders.iter().filter(|order| order.status.is_live()) {
        let is_held = order.status == Status::Held;
        may_have_expired |= is_held && order.expires_at.is_some_and(|end| end <= expiry_horizon);
        let counts = if is_held { &mut held } else { &mut sold };
        for (item, units) in &order.lines.0 {
            let pools = sale
                .items
                .get(item)
                .into_iter()
                .flat_map(|item| &item.pools);
            let parts = [("item", &**item)]
                .into_iter()
                .chain(pools.map(|pool| ("pool", &**pool)))
                .chain(order.phase.as_deref().map(|phase| ("phase", phase)));
            parts.for_each(|part| *counts.entry(part).or_default() += units);
        }
    }
    let items = sale
        .items
        .iter()
        .map(|(name, item)| ("item", name, &item.counts));
    let pools = sale
        .pools
        .iter()
        .map(|(name, counts)| ("pool", name, counts));
    let phases = sale
        .phases
        .iter()
        .map(|phase| ("phase", &phase.name, &phase.counts));
    let mut faults = Vec::new();
    for (kind, name, shown) in items.chain(pools).chain(phases) {
        let [held, sold] =
            [&held, &sold].map(|counts| counts.get(&(kind, name)).copied().unwrap_or(0));
        let Counts {
            stock, withdrawn, ..
        } = *shown;
        let taken = held + sold + withdrawn;
        if let Some(stock) = stock.filter(|stock| taken > *stock) {
            faults.push(format!(
                "{kind} `{name}` has given out {taken} units of {stock}"
            ));
        }
        if shown.sold != sold || shown.held > held || shown.held < held && !may_have_expired {
            faults.push(format!(
                "{kind} `{name}` shows {} held and {} sold, and its orders have {held} and {sold}",
                shown.held, shown.sold
            ));
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::buyer::Answer;
    use super::*;

    /// Every stock and limit of this sale is used up by [`order`].
    fn sale() -> Value {
        let counts = json!({"stock": 2, "held": 0, "sold": 2, "withdrawn": 0});
        let mut sale = json!({
            "now": "2030-01-01T00:00:00Z",
            "per_buyer": 2,
            "items": {"vip": counts},
            "pools": {"venue": counts},
            "phases": [counts],
            "limits": [{"items": ["vip"], "max": 2}],
        });
        sale["items"]["vip"]["pools"] = json!(["venue"]);
        sale["phases"][0]["name"] = "early".into();
        sale["phases"][0]["per_buyer"] = 2.into();
        sale
    }

    fn order(id: &str, quantity: u64) -> Value {
        let lines = json!([{"item": "vip", "quantity": quantity}]);
        json!({"id": id, "buyer": "ann", "status": "confirmed", "phase": "early", "quantity": quantity, "lines": lines})
    }

    /// The faults, given that a buyer asked for two units and was told of order `a` with both.
    fn faults_of(sale: &Value, stored: Value) -> Vec<String> {
        let answer = Answer {
            outcome: "created".into(),
            body: order("a", 2),
        };
        let mut tally = Tally::default();
        tally.count(0, &answer, None);
        tally.count_basket(&Basket([("vip".into(), 2)].into()), &answer);
        let sale = Catalog::read(sale).unwrap();
        let orders = Vec::<StoredOrder>::deserialize(stored).unwrap();
        let own: Vec<_> = orders.iter().collect();
        [
            check_lines(&tally, &own),
            check_limits(&sale, &own),
            check_counts(&sale, &orders),
        ]
        .concat()
    }

    #[test]
    fn a_stored_order_that_differs_from_the_answers_is_a_fault() {
        assert_eq!(faults_of(&sale(), json!([order("a", 2)])), [""; 0]);
        for (stored, fault) in [
            (json!([]), "are not stored"),
            (json!([order("a", 1)]), "other lines"),
            (json!([order("a", 2), order("b", 1)]), "no buyer was told"),
        ] {
            let faults = faults_of(&sale(), stored);
            assert!(faults[0].contains(fault), "{faults:?}");
        }
    }

    #[test]
    fn each_stock_limit_and_count_that_the_orders_do_not_keep_is_a_fault() {
        for (member, fault) in [
            ("/per_buyer", "the sale's `per_buyer`"),
            ("/limits/0/max", "`limits[0]`"),
            ("/phases/0/per_buyer", "`per_buyer` of phase `early`"),
            ("/items/vip/stock", "item `vip` has given out 2"),
            ("/pools/venue/stock", "pool `venue` has given out 2"),
            ("/phases/0/stock", "phase `early` has given out 2"),
            ("/items/vip/sold", "item `vip` shows"),
            ("/pools/venue/held", "pool `venue` shows"),
            ("/phases/0/sold", "phase `early` shows"),
        ] {
            let mut sale = sale();
            *sale.pointer_mut(member).unwrap() = 1.into();
            let faults = faults_of(&sale, json!([order("a", 2)]));
            assert!(faults.len() == 1 && faults[0].contains(fault), "{faults:?}");
        }
    }
}
