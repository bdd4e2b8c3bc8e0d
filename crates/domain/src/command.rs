//! Everything that can be asked of an inventory. Nothing else changes stock.

use std::sync::Arc;

use crate::inventory::Counts;
use crate::json::Object;
use crate::keyring::{Fingerprint, Keyring, OrderId, Purpose};
use crate::order::Order;
use crate::sale::Sale;
use crate::seats::Seat;
use crate::trip::{Disposal, TripRequest};
use crate::values::{BuyerId, PassengerId, Quantity, Reference};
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
    /// Replaces the ids on these orders, which are all of one buyer, with pseudonyms.
    Erase(Vec<OrderId>, Mentions),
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
    pub credential: Credential,
}

/// What entitles a request to pass a waiting room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credential {
    /// It came with the shop's key.
    Shop,
    Pass,
    /// It has no pass that is good here, for this reason.
    None(&'static str),
}

#[derive(Clone, Debug)]
pub enum RequestedItems {
    Units(Quantity),
    Seats(Box<TripRequest>),
}

impl RequestedItems {
    pub fn quantity(&self) -> Quantity {
        match self {
            Self::Units(quantity) => *quantity,
            Self::Seats(request) => Quantity(request.passengers.len() as u32),
        }
    }

    /// Stands for everything in a request for seats.
    pub(crate) fn fingerprint(&self, keyring: &Keyring) -> Option<Fingerprint> {
        let Self::Seats(request) = self else {
            return None;
        };
        let bytes = postcard::to_stdvec(request).ok()?;
        Some(keyring.fingerprint(Purpose::Request, &[&bytes]))
    }
}

impl Purchase {
    /// Answers this purchase with the order that its idempotency key already made.
    pub fn repeat(&self, order: Option<Order>, keyring: &Keyring) -> Result<Answer, Refusal> {
        // The order is another or none only if the database has just been restored.
        let restored = || Code::Unavailable.because("the database has changed; repeat the request");
        if order
            .as_ref()
            .is_some_and(|order| order.key.is_none() && order.buyer != self.buyer)
        {
            return Err(
                Code::Closed.because("sales are over, and this order no longer names its buyer")
            );
        }
        let order = order
            .filter(|order| order.key == self.key)
            .ok_or_else(restored)?;
        let request = order.trip.as_ref().and_then(|trip| trip.request);
        if order.first_revision().quantity != self.items.quantity()
            || request != self.items.fingerprint(keyring)
        {
            return Err(Code::KeyReused.because("this Idempotency-Key made a different order"));
        }
        Ok(Answer::Order {
            order: Arc::new(order),
            created: false,
        })
    }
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
        sale: Arc<Sale>,
        counts: Counts,
        created: bool,
    },
    /// The orders that a command concerns.
    Orders(Vec<Arc<Order>>),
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
