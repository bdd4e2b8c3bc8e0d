//! A request to move a paid order to other seats.

use jiff::civil::Date;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use crate::keyring::OrderId;
use crate::name::InventoryName;
use crate::order::Order;
use crate::seats::SeatRequest;
use crate::trip::{Origin, Passenger, Replaced, SeatTicket, TripRequest};
use crate::values::{Class, PassengerId, PassengerType, Reference, Station, TrainCode};
use crate::{Code, Moment, Refusal};

/// The new trip. Whatever is left out stays as it is.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ExchangeRequest {
    pub train: Option<TrainCode>,
    /// The run's service date.
    #[schema(value_type = Option<String>, format = Date)]
    pub run: Option<Date>,
    pub from: Option<Station>,
    pub to: Option<Station>,
    pub class: Option<Class>,
    /// Picks one ride where the train makes the same journey twice.
    pub departs_at: Option<Moment>,
    /// The order's own passengers, to choose their seats or to change their types.
    #[schema(min_items = 1, max_items = 5)]
    pub passengers: Option<Vec<ExchangedPassenger>>,
    /// Refuse, rather than take the nearest arrangement, if the relative choices cannot be met.
    #[serde(default)]
    pub exact_seats: bool,
    /// The new order's payment. By default it is that of the old order.
    pub reference: Option<Reference>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"id": "P1"}"#)]
pub struct ExchangedPassenger {
    id: PassengerId,
    /// As in an order.
    #[schema(value_type = Option<String>, pattern = "^([A-Za-z][1-9]?|[0-9]{1,4}-[0-9]{1,3}[A-Za-z])$")]
    seat: Option<SeatRequest>,
    /// Another concession, or null for none. If it is left out, the passenger keeps their type.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<PassengerType>)]
    r#type: Option<Option<PassengerType>>,
}

/// Tells a null from a member that is left out.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

impl ExchangeRequest {
    /// The run to which this would move an order.
    pub fn run_for(&self, order: &Order) -> Result<InventoryName, Refusal> {
        let InventoryName::Run(train, date) = &order.name else {
            return Err(Code::Conflict.because("only an order for seats can be exchanged"));
        };
        let train = self.train.as_ref().unwrap_or(train);
        Ok(InventoryName::Run(train.clone(), self.run.unwrap_or(*date)))
    }

    /// The seats that this asks for in place of an order's.
    pub(crate) fn seats_for(&self, order: &Order) -> Result<TripRequest, Refusal> {
        let is_same_run = self.run_for(order)? == order.name;
        let trip = order.trip.as_ref().expect("an order on a run has a trip");
        let mut request = TripRequest::new(
            self.from.as_ref().unwrap_or(&trip.from).clone(),
            self.to.as_ref().unwrap_or(&trip.to).clone(),
            self.class.as_ref().unwrap_or(&trip.class).clone(),
            self.passengers_for(order)?,
        );
        let is_same_ride = is_same_run && request.from == trip.from && request.to == trip.to;
        request.departs_at = self.departs_at.or(is_same_ride.then_some(trip.departs.at));
        request.exact_seats = self.exact_seats;
        request.origin = Origin::Exchange { is_same_run };
        request.validate()?;
        Ok(request)
    }

    fn passengers_for(&self, order: &Order) -> Result<Vec<Passenger>, Refusal> {
        let as_before = |ticket: &SeatTicket| Passenger {
            id: ticket.passenger.clone(),
            seat: None,
            r#type: ticket.passenger_type.clone(),
        };
        let before: Vec<_> = order.current.kept_tickets().map(as_before).collect();
        let Some(given) = &self.passengers else {
            return Ok(before);
        };
        let changed = |given: &ExchangedPassenger| {
            let old = before.iter().find(|old| old.id == given.id)?;
            Some(Passenger {
                id: old.id.clone(),
                seat: given.seat,
                r#type: given.r#type.as_ref().unwrap_or(&old.r#type).clone(),
            })
        };
        let passengers: Option<Vec<_>> = given.iter().map(changed).collect();
        passengers
            .filter(|all| all.len() == before.len())
            .ok_or_else(|| {
                Refusal::invalid(
                    "passengers",
                    "expected those who have a ticket in the order, and no others",
                )
            })
    }
}

impl Order {
    /// The order that this one was exchanged for.
    pub fn replaced_by(&self) -> Option<OrderId> {
        self.trip.as_ref()?.replaced_by
    }

    pub fn replaces(&self) -> Option<Replaced> {
        self.trip.as_ref()?.replaces
    }

    /// The references of its own payment, and of those of the orders that it replaces, oldest first.
    pub(crate) fn references(&self) -> impl Iterator<Item = &Reference> {
        let earlier = self.trip.iter().flat_map(|trip| &trip.earlier_references);
        earlier.chain(&self.current.reference)
    }

    pub(crate) fn was_paid_with(&self, reference: &Reference) -> bool {
        self.references().any(|known| known == reference)
    }

    /// Refuses if the order has been exchanged.
    pub(crate) fn check_is_not_replaced(&self) -> Result<(), Refusal> {
        match self.replaced_by() {
            Some(new) => {
                Err(Code::Conflict.because(format!("the order has been exchanged for order {new}")))
            }
            None => Ok(()),
        }
    }
}
