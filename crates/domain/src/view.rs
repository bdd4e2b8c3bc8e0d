//! Orders and events as the API and webhooks show them.

use jiff::civil::Date;
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use crate::Moment;
use crate::keyring::OrderId;
use crate::name::InventoryName;
use crate::order::{Cause, Order, Status};
use crate::trip::{LocalTime, SeatChoice};
use crate::values::{
    BuyerId, CarNumber, Class, Currency, Money, PassengerId, Quantity, Reference, Row, SaleId,
    Station, TrainCode,
};

/// A time in RFC 3339 form, with the offset of the station's clock.
#[derive(Clone, Copy, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct StationTime(pub LocalTime);

impl Serialize for StationTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Order)]
pub struct OrderView<'a> {
    id: OrderId,
    #[serde(skip_serializing_if = "Option::is_none")]
    sale: Option<&'a SaleId>,
    buyer: &'a BuyerId,
    quantity: Quantity,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
    created_at: Moment,
    /// The deadline of the hold, for a held or expired order.
    expires_at: Option<Moment>,
    /// The price of one voucher when it was sold.
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<Money>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<Money>,
    #[serde(skip_serializing_if = "Option::is_none")]
    currency: Option<Currency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<&'a Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    train: Option<&'a TrainCode>,
    /// The run's service date.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Date)]
    run: Option<Date>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'a Station>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<&'a Station>,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'a Class>,
    #[serde(skip_serializing_if = "Option::is_none")]
    departs_at: Option<StationTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arrives_at: Option<StationTime>,
    /// Present if a passenger chose a seat.
    #[serde(skip_serializing_if = "Option::is_none")]
    seat_choice: Option<SeatChoice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tickets: Option<Vec<TicketView<'a>>>,
    /// Present on an order of a rehearsal, which must not be fulfilled.
    #[serde(skip_serializing_if = "Option::is_none")]
    rehearsal: Option<bool>,
    /// Every revision so far, oldest first. Present where orders are read or searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Vec<Step>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Ticket)]
struct TicketView<'a> {
    passenger: &'a PassengerId,
    car: CarNumber,
    row: Row,
    #[schema(value_type = String)]
    column: char,
    price: Option<Money>,
    /// Present if this passenger alone was cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    cancelled: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct Step {
    at: Moment,
    /// The type of the event that announced it.
    event: &'static str,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
}

impl<'a> OrderView<'a> {
    pub fn of(order: &'a Order) -> Self {
        let (sale, train, run) = match &order.name {
            InventoryName::Sale(id) => (Some(id), None, None),
            InventoryName::Run(train, date) => (None, Some(train), Some(*date)),
        };
        let revision = &order.current;
        let trip = order.trip.as_deref();
        let tickets = revision.tickets.iter().map(|ticket| TicketView {
            passenger: &ticket.passenger,
            car: ticket.seat.car,
            row: ticket.seat.row,
            column: ticket.seat.column,
            price: ticket.price,
            cancelled: ticket.cancelled.map(|_| true),
        });
        Self {
            id: order.id,
            sale,
            buyer: &order.buyer,
            quantity: revision.quantity,
            status: revision.status,
            cause: revision.cause,
            created_at: order.created_at(),
            expires_at: revision.expires_at,
            price: order.price,
            total: order.total(),
            currency: order.currency,
            reference: revision.reference.as_ref(),
            train,
            run,
            from: trip.map(|trip| &trip.from),
            to: trip.map(|trip| &trip.to),
            class: trip.map(|trip| &trip.class),
            departs_at: trip.map(|trip| StationTime(trip.departs)),
            arrives_at: trip.map(|trip| StationTime(trip.arrives)),
            seat_choice: trip.and_then(|trip| trip.seat_choice),
            tickets: trip.map(|_| tickets.collect()),
            rehearsal: order.rehearsal.then_some(true),
            history: None,
        }
    }

    pub fn with_history(order: &'a Order) -> Self {
        let steps = order.revisions().map(|revision| Step {
            at: revision.at,
            event: revision.event_type(),
            status: revision.status,
            cause: revision.cause,
        });
        Self {
            history: Some(steps.collect()),
            ..Self::of(order)
        }
    }
}

/// One change of one order.
#[derive(Serialize, ToSchema)]
#[schema(as = Event)]
pub struct EventView<'a> {
    /// The same in the feed and in every delivery.
    pub id: String,
    #[schema(example = "order.confirmed")]
    r#type: &'static str,
    timestamp: Moment,
    /// The order as this change left it.
    order: OrderView<'a>,
}

impl<'a> EventView<'a> {
    /// The event that announced the order's latest revision.
    pub fn of(order: &'a Order) -> Self {
        Self {
            id: Self::id(order.id, order.past.len() as u16),
            r#type: order.current.event_type(),
            timestamp: order.current.at,
            order: OrderView::of(order),
        }
    }

    pub fn parse_id(id: &str) -> Option<(OrderId, u16)> {
        let (order, revision) = id.strip_prefix("evt_")?.split_once('_')?;
        Some((order.parse().ok()?, revision.parse().ok()?))
    }

    pub fn id(order: OrderId, revision: u16) -> String {
        format!("evt_{order}_{revision}")
    }
}
