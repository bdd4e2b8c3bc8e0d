//! Orders and events as the API and webhooks show them.

use jiff::civil::Date;
use serde::{Serialize, Serializer};
use smallvec::SmallVec;
use utoipa::ToSchema;

use crate::Moment;
use crate::keyring::OrderId;
use crate::metadata::Metadata;
use crate::name::InventoryName;
use crate::order::{Cause, Order, Status};
use crate::trip::{LocalTime, SeatChoice};
use crate::values::{
    BuyerId, CarNumber, Class, Currency, ItemName, Money, PassengerId, PhaseName, Quantity,
    Reference, Row, SaleId, Station, TrainCode,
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
    /// What was ordered from a sale, less the tickets that were refunded on their own.
    #[serde(skip_serializing_if = "SmallVec::is_empty")]
    #[schema(value_type = Vec<LineView>, required = false)]
    lines: SmallVec<[LineView<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<&'a PhaseName>,
    /// The price of one unit when it was sold, if the order has one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<Money>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<Money>,
    #[serde(skip_serializing_if = "Option::is_none")]
    currency: Option<Currency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<&'a Reference>,
    /// The references of further payments, which the shop should refund.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    duplicate_references: Vec<&'a Reference>,
    metadata: Option<&'a Metadata>,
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
    tickets: Option<Vec<SeatTicketView<'a>>>,
    /// Present on an order of a rehearsal, which must not be fulfilled.
    #[serde(skip_serializing_if = "Option::is_none")]
    rehearsal: Option<bool>,
    /// Every revision so far, oldest first. Present where orders are read or searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Vec<Step>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Line)]
struct LineView<'a> {
    item: &'a ItemName,
    quantity: u32,
    /// The price of one unit when it was sold.
    price: Option<Money>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Ticket)]
struct SeatTicketView<'a> {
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
        let lines = order.lines.iter().zip(order.line_quantities());
        let lines = lines.map(|(line, quantity)| LineView {
            item: &line.item,
            quantity,
            price: line.price,
        });
        let tickets = revision.tickets.iter().map(|ticket| SeatTicketView {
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
            lines: lines.collect(),
            phase: order.phase.as_ref(),
            price: order.price(),
            duplicate_references: order.duplicate_references().collect(),
            metadata: order.metadata.as_ref(),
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

/// An order as one change left it.
pub struct Event {
    pub order: Order,
    pub sale_metadata: Option<Metadata>,
}

#[derive(Serialize, ToSchema)]
struct TicketOfEvent<'a> {
    /// Its position in the order, from 1.
    number: u32,
    item: &'a str,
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
    /// Present if the change is about one ticket.
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<TicketOfEvent<'a>>,
    /// The reference of a second payment, or the one that an action on tickets was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<&'a Reference>,
    /// The sale's metadata as it is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    sale_metadata: Option<&'a Metadata>,
}

impl<'a> EventView<'a> {
    pub fn of(
        Event {
            order,
            sale_metadata,
        }: &'a Event,
    ) -> Self {
        let ticket = order.current.ticket.map(|ticket| TicketOfEvent {
            number: ticket + 1,
            item: order.item_of(ticket),
        });
        Self {
            id: Self::id(order.id, order.past.len() as u16),
            r#type: order.current.event_type(),
            timestamp: order.current.at,
            order: OrderView::of(order),
            ticket,
            reference: order.current.action_reference.as_ref(),
            sale_metadata: sale_metadata.as_ref(),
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
