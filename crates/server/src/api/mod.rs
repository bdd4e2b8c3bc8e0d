//! The API, one file for each resource. Registering a handler here gives both its route and its entry
//! in the OpenAPI document.

mod buyer;
mod buying;
mod challenge;
mod codes;
mod entries;
mod entry_pages;
mod events;
mod export;
mod itineraries;
mod journeys;
mod operations;
mod orders;
mod queue;
mod runs;
mod sale_view;
mod sales;
mod search;
mod seats;
mod tickets;
mod train_import;
mod trains;
pub(crate) mod unrouted;
mod webhooks;

use std::sync::Arc;

use jiff::civil::Date;
use rushgate_domain::name::InventoryName;
use rushgate_domain::values::{BuyerId, PageSize, SaleId, TrainCode};
use rushgate_domain::{Code, Refusal};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;

type AppState = axum::extract::State<Arc<App>>;

pub(crate) fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(sales::list_sales))
        .routes(routes!(
            sales::define_sale,
            sales::edit_sale,
            sales::read_sale,
            sales::delete_sale
        ))
        .routes(routes!(sales::cancel_sale))
        .routes(routes!(sales::archive_sale))
        .routes(routes!(codes::add_codes, codes::remove_codes))
        .routes(routes!(buying::order_vouchers, search::orders_of_sale))
        .routes(routes!(queue::queue_for_sale, queue::leave_queue_of_sale))
        .routes(routes!(
            challenge::challenge_for_sale,
            challenge::get_challenge_for_sale
        ))
        .routes(routes!(
            entries::enter_for_sale,
            entries::withdraw_from_sale,
            entry_pages::entries_of_sale
        ))
        .routes(routes!(entry_pages::read_draw))
        .routes(routes!(buyer::me_in_sale))
        .routes(routes!(trains::list_trains, train_import::import_trains))
        .routes(routes!(
            trains::define_train,
            trains::edit_train,
            trains::read_train,
            trains::remove_train
        ))
        .routes(routes!(journeys::find_journeys))
        .routes(routes!(journeys::find_stations))
        .routes(routes!(runs::list_runs))
        .routes(routes!(runs::read_run))
        .routes(routes!(seats::free_seats))
        .routes(routes!(seats::occupancy))
        .routes(routes!(runs::block_seat, runs::unblock_seat))
        .routes(routes!(runs::cancel_run))
        .routes(routes!(buying::order_seats, search::orders_of_run))
        .routes(routes!(queue::queue_for_run, queue::leave_queue_of_run))
        .routes(routes!(
            challenge::challenge_for_run,
            challenge::get_challenge_for_run
        ))
        .routes(routes!(
            entries::enter_for_run,
            entries::withdraw_from_run,
            entry_pages::entries_of_run
        ))
        .routes(routes!(buyer::me_in_run))
        .routes(routes!(search::search_orders))
        .routes(routes!(orders::read_order))
        .routes(routes!(orders::confirm))
        .routes(routes!(orders::extend))
        .routes(routes!(orders::cancel))
        .routes(routes!(orders::refund))
        .routes(routes!(orders::redeem))
        .routes(routes!(orders::unredeem))
        .routes(routes!(orders::exchange))
        .routes(routes!(itineraries::book))
        .routes(routes!(itineraries::read_itinerary))
        .routes(routes!(itineraries::confirm_itinerary))
        .routes(routes!(itineraries::extend_itinerary))
        .routes(routes!(itineraries::cancel_itinerary))
        .routes(routes!(tickets::list_tickets))
        .routes(routes!(tickets::read_ticket))
        .routes(routes!(tickets::redeem_ticket))
        .routes(routes!(tickets::unredeem_ticket))
        .routes(routes!(tickets::refund_ticket))
        .routes(routes!(export::export))
        .routes(routes!(events::read_events))
        .routes(routes!(webhooks::list_webhooks))
        .routes(routes!(
            webhooks::set_webhook,
            webhooks::read_webhook,
            webhooks::delete_webhook
        ))
        .routes(routes!(webhooks::list_deliveries))
        .routes(routes!(webhooks::replay))
        .routes(routes!(operations::erase))
        .routes(routes!(operations::audit))
        .routes(routes!(operations::cluster))
        .routes(routes!(operations::alive))
        .routes(routes!(operations::ready))
        .routes(routes!(operations::metrics))
}

/// A page of a list that is sorted by name.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct NamePage {
    /// Only names that start with this.
    #[serde(default)]
    prefix: String,
    /// The `next` of the page before.
    #[serde(default)]
    after: String,
    limit: Option<PageSize>,
}

fn page_size(limit: Option<PageSize>) -> u32 {
    limit.map_or(100, |limit| limit.0)
}

/// The last item of a page, if there may be more.
fn last_if_full<T>(page: &[T], limit: u32) -> Option<&T> {
    page.last().filter(|_| page.len() == limit as usize)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct NamedBuyer {
    /// With a key, the buyer. With a buyer's token, leave it out.
    buyer: Option<BuyerId>,
}

/// One sale, or one train on one date.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Scope {
    sale: Option<SaleId>,
    train: Option<TrainCode>,
    /// The run's service date.
    #[param(value_type = Option<String>, format = Date)]
    run: Option<Date>,
}

impl Scope {
    fn inventory(self) -> Result<Option<InventoryName>, Refusal> {
        match (self.sale, self.train, self.run) {
            (None, None, None) => Ok(None),
            (Some(id), None, None) => Ok(Some(InventoryName::Sale(id))),
            (None, Some(code), Some(date)) => Ok(Some(InventoryName::Run(code, date))),
            _ => Err(Code::Invalid.because("name either `sale`, or both `train` and `run`")),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct SalePath {
    id: SaleId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct RunPath {
    code: TrainCode,
    /// The service date.
    #[param(value_type = String, format = Date)]
    run: Date,
}

impl From<RunPath> for InventoryName {
    fn from(path: RunPath) -> Self {
        Self::Run(path.code, path.run)
    }
}

impl From<SalePath> for InventoryName {
    fn from(path: SalePath) -> Self {
        Self::Sale(path.id)
    }
}
