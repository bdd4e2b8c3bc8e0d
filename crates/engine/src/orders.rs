//! Everything but buying: reading inventories and orders, and commands to them.

use std::sync::Arc;

use rushgate_domain::command::{Amendment, Answer, Command};
use rushgate_domain::keyring::{InventoryId, OrderId, Serial};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::values::BuyerId;
use rushgate_domain::{Code, Inventory, Refusal};
use rushgate_store::Search;

use crate::Engine;

#[derive(Default)]
pub struct Erasure {
    pub erased: usize,
    /// The inventories that still know the buyer, and why.
    pub kept: Vec<(InventoryName, Refusal)>,
}

impl Engine {
    /// Looks at an inventory as it stood less than a second ago.
    pub async fn read<T>(
        &self,
        name: &InventoryName,
        look: impl FnOnce(&Inventory) -> Option<T>,
    ) -> Result<T, Refusal> {
        let (id, now) = (self.keyring.inventory(name), self.clock.tick());
        // Anyone can ask about millions of runs that have sold nothing. They get no slot and no read.
        if let InventoryName::Run(code, _) = name
            && self.slots.is_following(now)
            && !self.slots.is_known(id)
            && let Some(train) = self.catalog.train(code)
        {
            let mut unsold = Inventory::new(name.clone(), id);
            unsold.follow(Some(&train));
            if unsold.outlook().is_some() {
                return look(&unsold).ok_or_else(|| name.not_found());
            }
        }
        let slot = self.current(name, now).await?;
        look(&self.view(&slot)).ok_or_else(|| name.not_found())
    }

    /// The id of an inventory that exists. Unlike a look at it, this does not read its history.
    pub async fn existing(&self, name: &InventoryName) -> Result<InventoryId, Refusal> {
        let id = self.keyring.inventory(name);
        match self.slots.is_born(id) {
            true => Ok(id),
            false => self.read(name, |_| Some(id)).await,
        }
    }

    /// Gives an operator's command to an inventory, which only a definition may find missing.
    pub async fn manage(
        self: &Arc<Self>,
        name: &InventoryName,
        command: Command,
    ) -> Result<Answer, Refusal> {
        let slot = match command {
            Command::Define(_) => self.slot(name, self.clock.tick()),
            _ => self.current(name, self.clock.tick()).await?,
        };
        self.command(&slot, command).await
    }

    pub async fn amend(
        self: &Arc<Self>,
        id: OrderId,
        amendment: Amendment,
    ) -> Result<Arc<Order>, Refusal> {
        let (inventory, _) = self.keyring.locate(id);
        if let Amendment::GiveUp(buyer) = &amendment {
            // Buyers must not be able to fill the queue that payments rely on.
            self.gate
                .count_request(self.keyring.buyer(buyer), self.now())?;
        }
        let name = match self.slots.find(inventory) {
            Some(slot) => slot.name.clone(),
            None => Box::pin(self.find_order(id)).await?.name,
        };
        let slot = self.slot(&name, self.clock.tick());
        Ok(self
            .command(&slot, Command::Amend(id, amendment))
            .await?
            .into_order()?
            .0)
    }

    /// Counts a buyer's read of the database against their rate.
    pub fn count_read(&self, buyer: &BuyerId) -> Result<(), Refusal> {
        self.gate
            .count_request(self.keyring.buyer(buyer), self.now())
            .map(drop)
    }

    pub async fn find_order(&self, id: OrderId) -> Result<Order, Refusal> {
        let (inventory, serial) = self.keyring.locate(id);
        self.order_at(inventory, serial)
            .await?
            .filter(|order| order.id == id)
            .ok_or_else(Order::not_found)
    }

    pub(crate) async fn order_at(
        &self,
        inventory: InventoryId,
        serial: Serial,
    ) -> Result<Option<Order>, Refusal> {
        Ok(self
            .session()?
            .orders(&[(inventory, vec![serial])])
            .await?
            .pop())
    }

    pub async fn search(&self, search: &Search) -> Result<Vec<Order>, Refusal> {
        Ok(self.session()?.search(search, &self.keyring).await?)
    }

    /// Replaces a buyer's id, and their passengers', in every inventory that is finished.
    pub async fn erase(self: &Arc<Self>, buyer: BuyerId) -> Result<Erasure, Refusal> {
        let mut search = Search {
            buyer: Some(buyer),
            limit: 1000,
            ..Search::default()
        };
        let mut orders = foldhash::HashMap::<InventoryName, Vec<Order>>::default();
        loop {
            let page = self.search(&search).await?;
            let Some(last) = page.last() else { break };
            search.after = Some(last.id);
            page.into_iter()
                .for_each(|order| orders.entry(order.name.clone()).or_default().push(order));
        }
        let mut erasure = Erasure::default();
        for (name, orders) in orders {
            let slot = self.slot(&name, self.clock.tick());
            let mentions = self.session()?.mentions(slot.id, &orders).await?;
            let ids = orders.iter().map(|order| order.id).collect();
            match self.command(&slot, Command::Erase(ids, mentions)).await {
                Ok(_) => erasure.erased += orders.len(),
                Err(refusal) if refusal.code == Code::Conflict => {
                    erasure.kept.push((name, refusal))
                }
                Err(refusal) => return Err(refusal),
            }
        }
        Ok(erasure)
    }
}
