//! Voucher sales.

use axum::extract::State as With;
use rushgate_domain::Moment;
use rushgate_domain::command::{Answer, Command};
use rushgate_domain::inventory::Counts;
use rushgate_domain::json::Object;
use rushgate_domain::name::InventoryName;
use rushgate_domain::sale::Sale;
use rushgate_domain::terms::{GateSettings, HoldTerms, State};
use rushgate_domain::values::{Currency, Money, Quantity, SaleId, Stock, Title, WebAddress};
use serde::Serialize;
use utoipa::ToSchema;

use super::{AppState, NamePage, SalePath, last_if_full, page_size};
use crate::App;
use crate::identity::Admin;
use crate::problem::{Reply, created_or_ok, json};
use crate::request::{Json, Path, Query};

/// A sale as it stands. `stock` is `available` + `held` + `sold` + `withdrawn`.
#[derive(Serialize, ToSchema)]
#[schema(as = Sale)]
struct SaleView<'a> {
    id: &'a SaleId,
    title: Option<&'a Title>,
    state: State,
    stock: Stock,
    available: u64,
    #[serde(flatten)]
    counts: Counts,
    per_buyer: Quantity,
    opens_at: Option<Moment>,
    closes_at: Option<Moment>,
    paused: bool,
    price: Option<Money>,
    currency: Option<Currency>,
    /// How many decimal places the minor unit stands for, by ISO 4217.
    currency_decimals: Option<u32>,
    #[serde(flatten)]
    holds: HoldTerms,
    gate: Option<GateSettings>,
    checkout_url: Option<&'a WebAddress>,
    rehearsal: bool,
    /// The time on the clock that opens and closes the sale.
    now: Moment,
}

impl<'a> SaleView<'a> {
    fn new(id: &'a SaleId, sale: &'a Sale, counts: Counts, now: Moment) -> Self {
        let terms = sale.terms();
        let supply = counts.supply(sale);
        Self {
            id,
            title: sale.title.as_ref(),
            state: State::of(&terms, supply, now),
            stock: sale.stock,
            available: supply.free,
            counts,
            per_buyer: sale.per_buyer,
            opens_at: sale.opens_at,
            closes_at: sale.closes_at,
            paused: sale.paused,
            price: sale.price,
            currency: sale.currency,
            currency_decimals: sale.currency.map(Currency::decimals),
            holds: terms.holds,
            gate: sale.gate,
            checkout_url: sale.checkout_url.as_ref(),
            rehearsal: sale.rehearsal,
            now,
        }
    }
}

async fn manage(app: &App, id: SaleId, command: Command) -> Reply {
    let name = InventoryName::Sale(id.clone());
    match app.engine.manage(&name, command).await? {
        Answer::Sale {
            sale,
            counts,
            created,
        } => created_or_ok(
            created,
            &SaleView::new(&id, &sale, counts, app.engine.now()),
        ),
        _ => Err(name.not_found().into()),
    }
}

/// Define a sale
///
/// Repeating it is harmless. If the sale exists with other terms, the answer is `conflict`.
#[utoipa::path(put, path = "/v1/sales/{id}", tag = "sales", security(("admin" = [])),
    params(SalePath), request_body = Sale,
    responses((status = 201, description = "Created", body = SaleView),
              (status = 200, description = "It exists just so", body = SaleView)))]
pub(super) async fn define_sale(
    With(app): AppState,
    _: Admin,
    Path(path): Path<SalePath>,
    Json(sale): Json<Sale>,
) -> Reply {
    sale.validate()?;
    manage(&app, path.id, Command::Define(Box::new(sale))).await
}

/// Change, pause or restock a sale
///
/// The body is a JSON merge patch of the definition. `stock` is the total, so a larger one restocks.
#[utoipa::path(patch, path = "/v1/sales/{id}", tag = "sales", security(("admin" = [])),
    params(SalePath), request_body(content = Object, example = json!({"paused": true})),
    responses((status = 200, description = "The sale", body = SaleView)))]
pub(super) async fn edit_sale(
    With(app): AppState,
    _: Admin,
    Path(path): Path<SalePath>,
    Json(patch): Json<Object>,
) -> Reply {
    manage(&app, path.id, Command::Edit(patch)).await
}

/// Read a sale
///
/// The answer comes from memory, and is up to a second old.
#[utoipa::path(get, path = "/v1/sales/{id}", tag = "sales", params(SalePath),
    responses((status = 200, description = "The sale", body = SaleView)))]
pub(super) async fn read_sale(With(app): AppState, Path(SalePath { id }): Path<SalePath>) -> Reply {
    let name = InventoryName::Sale(id.clone());
    let (sale, counts) = app
        .engine
        .read(&name, |it| Some((it.sale().cloned()?, it.counts)))
        .await?;
    json(&SaleView::new(&id, &sale, counts, app.engine.now()))
}

#[derive(Serialize, ToSchema)]
struct SalePage<'a> {
    sales: Vec<SaleView<'a>>,
    next: Option<&'a SaleId>,
}

/// List sales
#[utoipa::path(get, path = "/v1/sales", tag = "sales", security(("admin" = [])), params(NamePage),
    responses((status = 200, description = "A page, by name", body = SalePage)))]
pub(super) async fn list_sales(
    With(app): AppState,
    _: Admin,
    Query(page): Query<NamePage>,
) -> Reply {
    let limit = page_size(page.limit);
    let now = app.engine.now();
    let rows = app
        .engine
        .list(InventoryName::SALES, &page.prefix, &page.after, limit)
        .await?;
    let views = rows.iter().filter_map(|row| match (&row.name, &row.sale) {
        (InventoryName::Sale(id), Some(sale)) => Some(SaleView::new(id, sale, row.counts, now)),
        _ => None,
    });
    let sales: Vec<_> = views.collect();
    json(&SalePage {
        next: last_if_full(&sales, limit).map(|sale| sale.id),
        sales,
    })
}
