//! Everything that can be asked of an inventory. Nothing else changes stock.

use std::sync::Arc;

use crate::basket::{self, RequestedLine};
use crate::exchange::ExchangeRequest;
use crate::inventory::Counts;
use crate::json::Object;
use crate::keyring::{Fingerprint, InventoryId, Keyring, OrderId};
use crate::metadata::Metadata;
use crate::order::Order;
use crate::queue::{Entry, JoinRow, PassCheck};
use crate::sale::{Applicant, Claims, Ledger, Sale};
use crate::seats::Seat;
use crate::trip::{Disposal, TripRequest};
use crate::values::{
    AccessCode, BuyerId, ItemName, MerchantCode, PassengerId, PhaseName, Quantity, Reference,
};
use crate::{Code, Moment, Refusal};

#[derive(Clone, Debug)]
pub enum Command {
    Buy(Purchase),
    Amend(OrderId, Amendment),
    /// Ends the holds whose deadline had passed at this time. The command may wait out an outage, and
    /// must not then end the holds that are owed a grace.
    Expire(Moment),
    Define(Box<Sale>),
    /// Merges a patch into the sale's definition.
    Edit(Object),
    Block(Seat, bool),
    CancelRun,
    /// Closes a sale for good, and cancels the next of its orders.
    CancelSale,
    Archive,
    /// Removes some of a sale's entries, places and merchant codes or, once there are none, the sale.
    Delete,
    AddCodes(NewCodes),
    /// Removes some of the merchant codes that no order of an item needs.
    RemoveCodes(ItemName),
    /// Replaces the ids of a buyer and their passengers with pseudonyms.
    Erase(Box<Traces>),
    Visit(Visit),
    /// A buyer gives up their places in the waiting rooms.
    Leave(Fingerprint),
    /// Makes an entry for this purchase.
    Enter(Purchase),
    /// A buyer withdraws their waiting entry.
    Withdraw(Fingerprint),
    /// Does what has fallen due in the queues.
    Advance,
    Joint(Box<JointCommand>),
}

/// A command that may concern several runs, and takes effect in all of them or in none.
#[derive(Clone, Debug)]
pub enum JointCommand {
    /// Books an itinerary, with one purchase for each trip.
    Book(Vec<(InventoryId, Purchase)>),
    /// Confirms, extends or cancels the orders of an itinerary.
    Amend(Vec<OrderId>, Amendment),
    /// Ends the holds of an itinerary if their deadline had passed at this time, or if one of its runs is cancelled.
    EndHolds(Vec<OrderId>, Moment),
    Exchange(Box<Exchange>),
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub order: OrderId,
    /// The run of the new trip.
    pub run: InventoryId,
    pub request: ExchangeRequest,
    /// What the order was last seen to be exchanged for, so that a repeat can be recognised.
    pub replaced_by: Option<OrderId>,
}

impl From<JointCommand> for Command {
    fn from(command: JointCommand) -> Self {
        Self::Joint(Box::new(command))
    }
}

/// Merchant codes that the sale did not have when they were looked up. That is done before the inventory
/// is locked.
#[derive(Clone, Debug)]
pub struct NewCodes {
    pub item: ItemName,
    pub codes: Arc<[MerchantCode]>,
    /// The ledger's `code_edits` before the look-up. If it has moved, so may the codes have.
    pub code_edits: u64,
}

impl NewCodes {
    /// The most codes that one command adds or removes, so that buyers never wait long behind one.
    pub const MAX_PER_COMMAND: usize = 2500;
    const MAX_PER_ITEM: u64 = 1_000_000;

    /// Refuses unless the item takes merchant codes, and has room for this many more.
    pub fn check_room(ledger: &Ledger, item: &ItemName, count: usize) -> Result<(), Refusal> {
        let Some(rules) = ledger.rules.items.get(item) else {
            return Err(Code::NotFound.because(format!("the sale has no item `{item}`")));
        };
        if !rules.definition.codes {
            return Err(
                Code::Conflict.because(format!("item `{item}` does not have \"codes\": true"))
            );
        }
        let uploaded = ledger.uploaded_codes(item);
        if uploaded + count as u64 > Self::MAX_PER_ITEM {
            let most = Self::MAX_PER_ITEM;
            let detail = format!(
                "an item takes up to {most} codes; `{item}` has {uploaded}, and {count} are new"
            );
            return Err(Code::TooLarge.because(detail));
        }
        Ok(())
    }
}

/// Everything in one inventory that names a buyer.
#[derive(Clone, Debug)]
pub struct Traces {
    pub buyer: Fingerprint,
    pub orders: Vec<OrderId>,
    pub joins: Vec<JoinRow>,
    pub mentions: Mentions,
}

/// Where in an inventory's changes a buyer may be named. A long history takes a while to search, so
/// that is done before the inventory is locked.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    pub versions: Vec<u64>,
    /// The last version that was searched.
    pub searched: u64,
}

#[derive(Clone, Debug)]
pub struct Purchase {
    pub buyer: BuyerId,
    pub buyer_hash: Fingerprint,
    pub key: Option<Fingerprint>,
    pub items: RequestedItems,
    /// Whether it came with a key, which meets all requirements and vouches for the passengers' ids.
    pub has_key: bool,
    pub pass: PassCheck,
    pub claims: Claims,
    pub access_code: Option<AccessCode>,
    pub metadata: Option<Metadata>,
}

/// A buyer's request to a waiting room.
#[derive(Clone, Debug)]
pub struct Visit {
    pub buyer: Fingerprint,
    pub phase: Option<PhaseName>,
    /// Whether they get a place if they have none.
    pub may_join: bool,
}

#[derive(Clone, Debug)]
pub enum RequestedItems {
    /// Units of a sale's only item.
    Units(Quantity),
    Lines(Arc<[RequestedLine]>),
    Seats(Box<TripRequest>),
}

impl RequestedItems {
    pub fn validate(&self) -> Result<(), Refusal> {
        match self {
            Self::Units(_) => Ok(()),
            Self::Lines(lines) => basket::validate(lines),
            Self::Seats(request) => request.validate(),
        }
    }

    /// Whether an order is what this asks for.
    fn matches(&self, order: &Order, keyring: &Keyring) -> bool {
        match self {
            Self::Units(quantity) => {
                matches!(&order.lines[..], [only] if only.quantity == *quantity)
            }
            Self::Lines(lines) => {
                let mut asked: Vec<_> = lines
                    .iter()
                    .map(|line| (&line.item, line.quantity))
                    .collect();
                let mut made: Vec<_> = order
                    .lines
                    .iter()
                    .map(|line| (&line.item, line.quantity))
                    .collect();
                asked.sort_unstable();
                made.sort_unstable();
                asked == made
            }
            Self::Seats(request) => {
                order.trip.as_ref().and_then(|trip| trip.request)
                    == Some(request.fingerprint(keyring))
            }
        }
    }

    pub fn quantity(&self) -> Quantity {
        match self {
            Self::Units(quantity) => *quantity,
            Self::Lines(lines) => Quantity(lines.iter().map(|line| line.quantity.0).sum()),
            Self::Seats(request) => Quantity(request.passengers.len() as u32),
        }
    }
}

impl Purchase {
    pub fn applicant(&self) -> Applicant<'_> {
        Applicant {
            has_key: self.has_key,
            claims: &self.claims,
            access_code: self.access_code.as_ref(),
        }
    }

    /// Answers this purchase with the order that its idempotency key already made.
    pub(crate) fn repeat(
        &self,
        order: Option<&Arc<Order>>,
        keyring: &Keyring,
    ) -> Result<Arc<Order>, Refusal> {
        // The order is another or none only if the database has just been restored.
        let restored = || Code::Unavailable.because("the database has changed; repeat the request");
        if order.is_some_and(|order| order.key.is_none() && order.buyer != self.buyer) {
            return Err(
                Code::Closed.because("sales are over, and this order no longer names its buyer")
            );
        }
        let order = order
            .filter(|order| order.key == self.key)
            .ok_or_else(restored)?;
        if !self.items.matches(order, keyring) || order.metadata != self.metadata {
            return Err(key_reused());
        }
        Ok(order.clone())
    }
}

pub(crate) fn key_reused() -> Refusal {
    Code::KeyReused.because("this Idempotency-Key made a different order")
}

#[derive(Clone, Debug)]
pub enum Amendment {
    Confirm(Option<Reference>),
    /// Moves the hold's deadline to this time, or as far as it can go.
    Extend(Option<Moment>),
    Cancel(Cancellation),
    /// A cancellation that insists on the order having been paid for.
    Refund(Cancellation),
    /// A buyer gives up their own hold.
    GiveUp(BuyerId),
    Redeem(Option<Reference>),
    Unredeem(Option<Reference>),
    Ticket(TicketAmendment),
}

#[derive(Clone, Debug)]
pub struct TicketAmendment {
    /// The ticket's position in its order.
    pub ticket: u32,
    pub action: TicketAction,
    pub reference: Option<Reference>,
}

#[derive(Clone, Copy, Debug)]
pub enum TicketAction {
    Redeem,
    Unredeem,
    Refund(Disposal),
}

#[derive(Clone, Debug)]
pub struct Cancellation {
    pub disposal: Disposal,
    /// Cancels this passenger's ticket alone.
    pub passenger: Option<PassengerId>,
}

impl Cancellation {
    /// The whole order, with its units back on sale.
    pub const WHOLE: Self = Self {
        disposal: Disposal::Restocked,
        passenger: None,
    };
}

#[derive(Clone, Debug)]
pub enum Answer {
    Order {
        order: Arc<Order>,
        created: bool,
    },
    Sale {
        ledger: Ledger,
        counts: Counts,
        created: bool,
    },
    Entry {
        entry: Arc<Entry>,
        created: bool,
    },
    /// The orders of an itinerary, trip by trip.
    Itinerary {
        orders: Vec<Arc<Order>>,
        created: bool,
    },
    /// The orders that a command concerns.
    Orders(Vec<Arc<Order>>),
    /// How many merchant codes were added or removed, and how many the item now has.
    Codes {
        changed: u64,
        stock: u64,
    },
    /// The command has more to do, and must be given again.
    Unfinished,
    /// The order has been exchanged, and the command must be given to the one that replaced it.
    Replaced(OrderId),
    /// What the command was prepared from has changed, and nothing was done.
    Outdated,
    Done,
}

impl Answer {
    /// The order, and whether this command made it.
    pub fn into_order(self) -> Result<(Arc<Order>, bool), Refusal> {
        match self {
            Self::Order { order, created } => Ok((order, created)),
            _ => Err(Order::not_found()),
        }
    }
}
