//! A request to move a paid order to other seats.

use jiff::civil::Date;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::keyring::OrderId;
use crate::name::InventoryName;
use crate::order::Order;
use crate::trip::{Passenger, Replaced, TripRequest};
use crate::values::{Class, Reference, Station, TrainCode};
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
    pub passengers: Option<Vec<Passenger>>,
    /// Refuse, rather than take the nearest arrangement, if the relative choices cannot be met.
    #[serde(default)]
    pub exact_seats: bool,
    /// The new order's payment. By default it is that of the old order.
    pub reference: Option<Reference>,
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
        let travelling: Vec<_> = order
            .current
            .kept_tickets()
            .map(|ticket| Passenger {
                id: ticket.passenger.clone(),
                seat: None,
                r#type: ticket.passenger_type.clone(),
            })
            .collect();
        let mut request = TripRequest::new(
            self.from.as_ref().unwrap_or(&trip.from).clone(),
            self.to.as_ref().unwrap_or(&trip.to).clone(),
            self.class.as_ref().unwrap_or(&trip.class).clone(),
            self.passengers.as_ref().unwrap_or(&travelling).clone(),
        );
        let is_same_ride = is_same_run && request.from == trip.from && request.to == trip.to;
        request.departs_at = self.departs_at.or(is_same_ride.then_some(trip.departs.at));
        request.exact_seats = self.exact_seats;
        request.validate()?;
        let is_named =
            |passenger: &Passenger| request.passengers.iter().any(|it| it.id == passenger.id);
        if request.passengers.len() != travelling.len() || !travelling.iter().all(is_named) {
            return Err(Refusal::invalid(
                "passengers",
                "expected those who have a ticket in the order, and no others",
            ));
        }
        Ok(request)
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
