//! Events, as the feed and webhooks show them.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use crate::Moment;
use crate::keyring::OrderId;
use crate::metadata::Metadata;
use crate::order::{Order, OrderRevision};
use crate::values::Reference;
use crate::view::{OrderView, StationTime};

/// One change of one order.
pub struct Event {
    /// The order as it is now, which all its events share.
    pub order: Arc<Order>,
    /// The number of the revision that the change made.
    pub number: u16,
    pub sale_metadata: Option<Metadata>,
}

impl Event {
    pub fn revision(&self) -> &OrderRevision {
        self.order.revision(self.number.into())
    }
}

#[derive(Serialize, ToSchema)]
struct TicketOfEvent<'a> {
    /// Its position in the order, from 1.
    number: u32,
    item: &'a str,
}

#[derive(Serialize, ToSchema)]
struct PreviousTimes {
    departs_at: StationTime,
    arrives_at: StationTime,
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
    /// The times that the order had before it was retimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous: Option<PreviousTimes>,
    /// The sale's metadata as it is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    sale_metadata: Option<&'a Metadata>,
}

impl<'a> EventView<'a> {
    pub fn of(event: &'a Event) -> Self {
        let order = &event.order;
        let revision = event.revision();
        let ticket = revision.ticket.map(|ticket| TicketOfEvent {
            number: ticket + 1,
            item: order.item_of(ticket),
        });
        Self {
            id: Self::id(order.id, event.number),
            r#type: revision.event_type(),
            timestamp: revision.at,
            order: OrderView::as_of(order, event.number.into()),
            ticket,
            reference: revision.action_reference.as_ref(),
            previous: revision.previous_times.as_ref().map(|times| PreviousTimes {
                departs_at: StationTime(times.departs),
                arrives_at: StationTime(times.arrives),
            }),
            sale_metadata: event.sale_metadata.as_ref(),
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
