//! The console and the buyer's page. They are files built into the binary, and call the same API as
//! every other client.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rushgate_domain::name::InventoryName;
use rushgate_domain::values::SaleId;
use rushgate_domain::{Code, Inventory};

use crate::App;
use crate::request::Path;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/pages/", $name), include_str!(concat!("../pages/", $name)))),*]
    };
}

const FILES: [(&str, &str); 16] = files![
    "api.js",
    "base.css",
    "icon.svg",
    "buyer/main.js",
    "buyer/proof.js",
    "buyer/style.css",
    "buyer/words.js",
    "console/charts.js",
    "console/dom.js",
    "console/inventory.js",
    "console/main.js",
    "console/orders.js",
    "console/overview.js",
    "console/sale-form.js",
    "console/session.js",
    "console/style.css",
];

pub(crate) fn routes() -> Router<Arc<App>> {
    let console = get(async || file("html", include_str!("../pages/console/index.html")));
    let router = Router::new()
        .route("/console", console)
        .route("/s/{sale}", get(buyers_page));
    FILES.into_iter().fold(router, |router, (path, text)| {
        router.route(path, get(async move || file(path, text)))
    })
}

fn file(name: &str, body: impl IntoResponse) -> Response {
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // Long enough that a crowd's reloads cost little, and short enough for an upgrade.
        (header::CACHE_CONTROL, "max-age=60"),
    ];
    (headers, body).into_response()
}

/// The title is in the page itself, for link previews. Its script says everything else.
async fn buyers_page(State(app): State<Arc<App>>, Path(id): Path<SaleId>) -> Response {
    let title = |inventory: &Inventory| Some(inventory.sale()?.definition().title.clone());
    let title = app
        .engine
        .read(&InventoryName::Sale(id.clone()), title)
        .await;
    let is_missing = title
        .as_ref()
        .is_err_and(|refusal| refusal.code == Code::NotFound);
    let title = title
        .unwrap_or_default()
        .map_or_else(|| id.to_string(), |title| title.to_string());
    let page = include_str!("../pages/buyer/index.html")
        .replace("{title}", &html_escape::encode_text(&title));
    (
        if is_missing {
            StatusCode::NOT_FOUND
        } else {
            StatusCode::OK
        },
        file("html", page),
    )
        .into_response()
}
