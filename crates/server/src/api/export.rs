//! An inventory's orders as CSV, streamed a page at a time.

use std::borrow::Cow;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use rushgate_domain::name::InventoryName;
use rushgate_domain::order::Order;
use rushgate_domain::{Code, Refusal};
use rushgate_engine::Search;

use super::{AppState, Scope};
use crate::identity::Keyholder;
use crate::problem::Reply;
use crate::request::Query;

/// Without the byte-order mark, Excel reads UTF-8 as the local code page.
const OF_ORDER: &str =
    "\u{feff}id,buyer,status,quantity,price,total,currency,reference,created_at,expires_at";
const OF_TICKET: &str = ",passenger,from,to,departs_at,arrives_at,class,car,row,column";
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// Export orders
///
/// One row for each order of a sale, or each ticket of a run. Text that a spreadsheet would take for a
/// formula, a date or a number that it rounds starts with an apostrophe.
#[utoipa::path(get, path = "/v1/export", tag = "orders", security(("key" = [])), params(Scope),
    responses((status = 200, description = "CSV in UTF-8", content_type = "text/csv", body = String)))]
pub(super) async fn export(
    State(app): AppState,
    _: Keyholder,
    Query(scope): Query<Scope>,
) -> Reply {
    let name = scope
        .inventory()?
        .ok_or_else(|| Code::Invalid.because("name a `sale`, or a `train` and a `run`"))?;
    let inventory = Some(app.engine.existing(&name).await?);
    let header = format!(
        "{OF_ORDER}{}\r\n",
        if matches!(name, InventoryName::Run(..)) {
            OF_TICKET
        } else {
            ""
        }
    );
    // An error ends the body without its last chunk, so a client cannot take part for the whole.
    let pages = stream::try_unfold(None, move |after| {
        let app = app.clone();
        let search = Search {
            inventory,
            after,
            limit: 2000,
            ..Search::default()
        };
        async move {
            let page = app.engine.search(&search).await?;
            Ok::<_, Refusal>(page.last().map(|last| (rows(&page), Some(last.id))))
        }
    });
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=orders.csv"),
    ];
    Ok((
        headers,
        Body::from_stream(stream::iter([Ok(header.into_bytes())]).chain(pages)),
    )
        .into_response())
}

fn rows(orders: &[Order]) -> Vec<u8> {
    fn plain(value: Option<impl ToString>) -> Cow<'static, str> {
        value
            .map(|value| value.to_string().into())
            .unwrap_or_default()
    }
    let mut builder = csv::WriterBuilder::new();
    // Quoting all text keeps a semicolon or a tab in it from splitting the cell in other locales.
    builder
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::NonNumeric);
    let mut csv = builder.from_writer(Vec::new());
    let mut write = |cells: &[&[Cow<'_, str>]]| {
        csv.write_record(
            cells
                .iter()
                .flat_map(|it| it.iter())
                .map(|it| it.as_bytes()),
        )
        .expect("rows are of one length");
    };
    for order in orders {
        let revision = &order.current;
        let id = order.id.to_string();
        let of_order =
            |status: &'static str, quantity: u32, price: Option<u64>, total: Option<u64>| {
                [
                    text(&id),
                    text(&order.buyer),
                    status.into(),
                    plain(Some(quantity)),
                    plain(price),
                    plain(total),
                    plain(order.currency.map(|currency| currency.code())),
                    revision.reference.as_deref().map(text).unwrap_or_default(),
                    plain(Some(order.created_at())),
                    plain(revision.expires_at),
                ]
            };
        let Some(trip) = &order.trip else {
            write(&[&of_order(
                revision.status.name(),
                revision.quantity.0,
                order.price.map(|it| it.0),
                order.total().map(|it| it.0),
            )]);
            continue;
        };
        for ticket in &revision.tickets {
            let status = ticket
                .cancelled
                .map_or(revision.status.name(), |_| "cancelled");
            let price = ticket.price.map(|it| it.0);
            let journey = [
                text(&ticket.passenger),
                text(&trip.from),
                text(&trip.to),
                plain(Some(trip.departs)),
                plain(Some(trip.arrives)),
            ];
            let seat = [
                text(&trip.class),
                plain(Some(ticket.seat.car.0)),
                plain(Some(ticket.seat.row.0)),
                plain(Some(ticket.seat.column)),
            ];
            write(&[&of_order(status, 1, price, price), &journey, &seat]);
        }
    }
    csv.into_inner().expect("a vector takes any bytes")
}

/// Puts an apostrophe before text that a spreadsheet would change or run. Text that already starts with
/// one gets another, so dropping the first always gives the original back.
fn text(value: &str) -> Cow<'_, str> {
    let trimmed = value.trim_start().to_lowercase();
    let is_formula = value.starts_with(char::is_whitespace)
        || trimmed.starts_with(['=', '+', '-', '@', '\'', '＝', '＋', '－', '＠']);
    let is_word_of_a_value = |word: &str| {
        ["", "e", "t", "am", "pm"].contains(&word)
            || word.len() <= 9 && MONTHS.iter().any(|month| word.starts_with(month))
    };
    let is_value = trimmed.contains(|letter: char| letter.is_ascii_digit())
        && trimmed
            .split(|letter: char| !letter.is_alphabetic())
            .all(is_word_of_a_value);
    // A short whole number looks the same whether or not it is read as one.
    let survives = value.len() <= 11
        && value
            .parse::<u64>()
            .is_ok_and(|number| number.to_string() == value);
    if is_formula || is_value && !survives || ["true", "false"].contains(&trimmed.trim_end()) {
        format!("'{value}").into()
    } else {
        value.into()
    }
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn only_text_that_a_spreadsheet_would_change_is_marked() {
        let changed = [
            "=1+1",
            "+49 30",
            "-2",
            "@SUM(A1)",
            "\t=x",
            " =x",
            "'quoted",
            "007",
            "1e5",
            "1/2",
            "12:30",
            "110101199003074518",
            "MARCH1",
            "TRUE",
            "5%",
        ];
        for value in changed {
            assert_eq!(text(value), format!("'{value}"));
        }
        for value in [
            "alice",
            "buyer-17",
            "1001",
            "北京南",
            "a=b",
            "e",
            "5c0ffee1",
            "pay_123",
        ] {
            assert_eq!(text(value), value);
        }
    }
}
