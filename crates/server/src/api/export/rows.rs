//! The columns of each kind of export.

use rushgate_domain::metadata::Metadata;
use rushgate_domain::order::Order;
use rushgate_domain::ticket::Ticket;
use rushgate_domain::trip::Trip;
use rushgate_domain::values::Money;

use super::cells::{Cell, Rows, plain, text};

pub(super) const OF_ORDER: &str =
    "id,buyer,status,quantity,price,total,currency,reference,created_at,expires_at";
pub(super) const OF_LINE: &str = "item,phase,metadata,sale_metadata";
pub(super) const OF_SEAT: &str = "passenger,from,to,departs_at,arrives_at,class,car,row,column,metadata,passenger_type,itinerary,replaces";
pub(super) const OF_TICKET: &str = "code,order,number,buyer,item,status,price,currency,valid_from,valid_until,redeemed_at,voucher_code,passenger,metadata,passenger_type";

/// It starts with a brace, which a spreadsheet leaves alone.
fn metadata(metadata: Option<&Metadata>) -> Cell<'_> {
    metadata.map(Metadata::text).unwrap_or_default().into()
}

/// An id can happen to look like a number.
fn id(id: Option<impl ToString>) -> Cell<'static> {
    id.map(|id| text(&id.to_string()).into_owned().into())
        .unwrap_or_default()
}

fn of_order<'a>(
    order: &'a Order,
    status: &'static str,
    quantity: u32,
    price: Option<Money>,
) -> [Cell<'a>; 10] {
    [
        id(Some(order.id)),
        text(&order.buyer),
        status.into(),
        plain(Some(quantity)),
        plain(price.map(|price| price.0)),
        plain(price.map(|price| price.0 * u64::from(quantity))),
        plain(order.currency.map(|currency| currency.code())),
        order
            .current
            .reference
            .as_deref()
            .map(text)
            .unwrap_or_default(),
        plain(Some(order.created_at())),
        plain(order.current.expires_at),
    ]
}

/// Adds a row for each line or seat of an order.
pub(super) fn add_order(rows: &mut Rows, order: &Order, sale_metadata: Option<&Metadata>) {
    if let Some(trip) = &order.trip {
        return add_seats(rows, order, trip);
    }
    for (line, quantity) in order.lines.iter().zip(order.line_quantities()) {
        let of_line = [
            text(&line.item),
            order.phase.as_deref().map(text).unwrap_or_default(),
            metadata(order.metadata.as_ref()),
            metadata(sale_metadata),
        ];
        rows.add(&[
            &of_order(order, order.current.status.name(), quantity, line.price),
            &of_line,
        ]);
    }
}

fn add_seats(rows: &mut Rows, order: &Order, trip: &Trip) {
    for ticket in &order.current.tickets {
        let status = ticket
            .cancelled
            .map_or(order.current.status.name(), |_| "cancelled");
        let of_seat = [
            text(&ticket.passenger),
            text(&trip.from),
            text(&trip.to),
            plain(Some(trip.departs)),
            plain(Some(trip.arrives)),
            text(&trip.class),
            plain(Some(ticket.seat.car.0)),
            plain(Some(ticket.seat.row.0)),
            plain(Some(ticket.seat.column)),
            metadata(order.metadata.as_ref()),
            ticket
                .passenger_type
                .as_deref()
                .map(text)
                .unwrap_or_default(),
            id(order.itinerary()),
            id(order.replaces().map(|replaced| replaced.order)),
        ];
        rows.add(&[&of_order(order, status, 1, ticket.price), &of_seat]);
    }
}

pub(super) fn add_ticket(rows: &mut Rows, order: &Order, ticket: &Ticket) {
    rows.add(&[&[
        text(&ticket.code.to_string()),
        text(&order.id.to_string()),
        plain(Some(ticket.number)),
        text(&order.buyer),
        text(&ticket.item),
        ticket.status.name().into(),
        plain(ticket.price.map(|price| price.0)),
        plain(order.currency.map(|currency| currency.code())),
        plain(ticket.valid_from),
        plain(ticket.valid_until),
        plain(ticket.redeemed_at),
        ticket.voucher_code.as_deref().map(text).unwrap_or_default(),
        ticket.passenger.as_deref().map(text).unwrap_or_default(),
        metadata(order.metadata.as_ref()),
        ticket.r#type.as_deref().map(text).unwrap_or_default(),
    ]]);
}
