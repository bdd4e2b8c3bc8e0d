//! Which stored orders a batch must be given.

use super::joint::key_of_trip;
use crate::Inventory;
use crate::command::{Command, JointCommand};
use crate::keyring::{InventoryId, Keyring, OrderId, Serial};

/// For each of the inventories, the stored orders that [`super::decide`] must be given for these commands.
pub fn orders_needed<'a>(
    inventories: &[&Inventory],
    commands: impl IntoIterator<Item = &'a Command>,
    keyring: &Keyring,
) -> Vec<Vec<Serial>> {
    let mut needed = vec![Vec::new(); inventories.len()];
    for command in commands {
        match command {
            Command::Joint(command) => add_for_joint(&mut needed, inventories, command, keyring),
            _ => add_for_own(&mut needed[0], inventories[0], command, keyring),
        }
    }
    for (needed, inventory) in needed.iter_mut().zip(inventories) {
        if inventory.awaits_retiming() {
            needed.extend(all_serials(inventory));
        }
        needed.sort_unstable();
        needed.dedup();
    }
    needed
}

fn all_serials(inventory: &Inventory) -> impl Iterator<Item = Serial> {
    (1..=inventory.counts.orders).map(Serial)
}

fn add_for_own(
    needed: &mut Vec<Serial>,
    inventory: &Inventory,
    command: &Command,
    keyring: &Keyring,
) {
    match command {
        Command::Buy(purchase) => {
            needed.extend(purchase.key.and_then(|key| inventory.keys.get(key)))
        }
        Command::Amend(id, _) => needed.push(keyring.locate(*id).1),
        Command::Erase(traces) => {
            needed.extend(traces.orders.iter().map(|id| keyring.locate(*id).1))
        }
        Command::Expire(cutoff) => needed.extend(inventory.due(*cutoff)),
        Command::Block(seat, _) => {
            needed.extend(inventory.run().iter().flat_map(|run| run.orders_on(*seat)))
        }
        Command::CancelRun => needed.extend(all_serials(inventory)),
        Command::CancelSale => needed.extend(inventory.next_to_cancel()),
        Command::Define(_)
        | Command::Edit(_)
        | Command::Archive
        | Command::Delete
        | Command::AddCodes(_)
        | Command::RemoveCodes(_)
        | Command::Visit(_)
        | Command::Leave(_)
        | Command::Enter(_)
        | Command::Withdraw(_)
        | Command::Advance
        | Command::Joint(_) => {}
    }
}

fn add_for_joint(
    needed: &mut [Vec<Serial>],
    inventories: &[&Inventory],
    command: &JointCommand,
    keyring: &Keyring,
) {
    let position = |id: InventoryId| inventories.binary_search_by_key(&id, |it| it.id).ok();
    let mut add_order = |id: &OrderId| {
        let (inventory, serial) = keyring.locate(*id);
        if let Some(position) = position(inventory) {
            needed[position].push(serial);
        }
    };
    match command {
        JointCommand::Amend(orders, _) | JointCommand::EndHolds(orders, _) => {
            orders.iter().for_each(add_order)
        }
        JointCommand::Exchange(exchange) => {
            add_order(&exchange.order);
            exchange.replaced_by.iter().for_each(add_order);
        }
        JointCommand::Book(trips) => {
            for (index, (run, _)) in trips.iter().enumerate() {
                let position = position(*run).expect("a batch has the runs of its commands");
                let key = key_of_trip(trips, index, keyring);
                needed[position].extend(key.and_then(|key| inventories[position].keys.get(key)));
            }
        }
    }
}
