//! The waiting room.

use axum::extract::State;
use rushgate_domain::Moment;
use rushgate_domain::name::InventoryName;
use rushgate_domain::sale::Applicant;
use rushgate_domain::values::{AccessCode, BuyerId};
use rushgate_engine::{Place, PlaceState};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AppState, RunPath, SalePath};
use crate::App;
use crate::identity::{Caller, CallerWithClaims};
use crate::problem::{Reply, json};
use crate::request::{Json, Path};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct QueueRequest {
    /// With a key, the buyer. With a buyer's token, leave it out.
    buyer: Option<BuyerId>,
    /// A solved challenge, as the ALTCHA widget gives it. Only taking a place needs it.
    altcha: Option<String>,
    /// Send it with every request, if the sale or the phase to queue for needs one.
    access_code: Option<AccessCode>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Progress {
    BeforeOpening,
    Waiting,
    Admitted,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Place)]
struct PlaceView {
    state: Progress,
    /// From 1. Before the opening it is the size of the room, since the lots stay hidden until then.
    /// It is 0 where there is no waiting room.
    position: u64,
    /// How many are still to be admitted first.
    ahead: u64,
    /// The wait if the queue keeps its pace. It stands still while no unit is free.
    estimate_seconds: u64,
    ask_again_seconds: u64,
    /// Send it with the order as `Rushgate-Pass`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pass: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pass_expires_at: Option<Moment>,
    now: Moment,
}

async fn queue(
    app: &App,
    CallerWithClaims { caller, claims }: CallerWithClaims,
    name: InventoryName,
    request: QueueRequest,
) -> Reply {
    let applicant = Applicant {
        has_key: caller.buyer().is_none(),
        claims: &claims,
        access_code: request.access_code.as_ref(),
    };
    let buyer = caller.acting_for(request.buyer)?;
    let Place {
        position,
        ahead,
        estimate_seconds,
        state,
    } = app
        .engine
        .queue(&name, &buyer, applicant, request.altcha.as_deref())
        .await?;
    let (state, pass) = match state {
        PlaceState::BeforeOpening => (Progress::BeforeOpening, None),
        PlaceState::Waiting => (Progress::Waiting, None),
        PlaceState::Admitted(pass) => (Progress::Admitted, Some(pass)),
    };
    let (pass, pass_expires_at) = pass.map(|pass| (pass.text, pass.expires_at)).unzip();
    // Never so long that a buyer would miss the time for which their turn is kept.
    let ask_again_seconds = (estimate_seconds / 4).clamp(1, 5);
    let now = app.engine.now();
    json(&PlaceView {
        state,
        position,
        ahead,
        estimate_seconds,
        ask_again_seconds,
        pass,
        pass_expires_at,
        now,
    })
}

async fn challenge(app: &App, caller: Caller, name: InventoryName, request: QueueRequest) -> Reply {
    json(
        &app.engine
            .challenge(&name, &caller.acting_for(request.buyer)?)
            .await?,
    )
}

/// Take a place in a sale's waiting room, or ask how it stands
#[utoipa::path(post, path = "/v1/sales/{id}/queue", tag = "buying", security(("buyer" = []), ("key" = [])),
    params(SalePath), request_body = Option<QueueRequest>,
    responses((status = 200, description = "The buyer's place", body = PlaceView)))]
pub(super) async fn queue_for_sale(
    State(app): AppState,
    caller: CallerWithClaims,
    Path(path): Path<SalePath>,
    Json(body): Json<QueueRequest>,
) -> Reply {
    queue(&app, caller, path.into(), body).await
}

/// Take a place in a run's waiting room, or ask how it stands
#[utoipa::path(post, path = "/v1/trains/{code}/runs/{run}/queue", tag = "buying", security(("buyer" = []), ("key" = [])),
    params(RunPath), request_body = Option<QueueRequest>,
    responses((status = 200, description = "The buyer's place", body = PlaceView)))]
pub(super) async fn queue_for_run(
    State(app): AppState,
    caller: CallerWithClaims,
    Path(path): Path<RunPath>,
    Json(body): Json<QueueRequest>,
) -> Reply {
    queue(&app, caller, path.into(), body).await
}

/// Get a proof-of-work challenge for a sale
#[utoipa::path(post, path = "/v1/sales/{id}/challenge", tag = "buying", security(("buyer" = []), ("key" = [])),
    params(SalePath), request_body = Option<QueueRequest>,
    responses((status = 200, description = "An ALTCHA challenge", body = Object)))]
pub(super) async fn challenge_for_sale(
    State(app): AppState,
    caller: Caller,
    Path(path): Path<SalePath>,
    Json(body): Json<QueueRequest>,
) -> Reply {
    challenge(&app, caller, path.into(), body).await
}

/// Get a proof-of-work challenge for a run
#[utoipa::path(post, path = "/v1/trains/{code}/runs/{run}/challenge", tag = "buying", security(("buyer" = []), ("key" = [])),
    params(RunPath), request_body = Option<QueueRequest>,
    responses((status = 200, description = "An ALTCHA challenge", body = Object)))]
pub(super) async fn challenge_for_run(
    State(app): AppState,
    caller: Caller,
    Path(path): Path<RunPath>,
    Json(body): Json<QueueRequest>,
) -> Reply {
    challenge(&app, caller, path.into(), body).await
}
