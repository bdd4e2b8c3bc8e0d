//! Finding stations and journeys.

use axum::extract::State as With;
use jiff::civil::Date;
use rushgate_domain::Moment;
use rushgate_domain::terms::{State, Supply};
use rushgate_domain::values::{Class, Currency, Money, PageSize, Station, TrainCode};
use rushgate_domain::view::StationTime;
use rushgate_engine::Journey;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::{IntoParams, ToSchema};

use super::AppState;
use crate::problem::{Reply, json};
use crate::request::Query;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct JourneyQuery {
    from: Station,
    to: Station,
    /// The date of boarding, at the station.
    #[param(value_type = String, format = Date)]
    date: Date,
}

#[derive(Serialize, ToSchema)]
struct Offer {
    available: u64,
    price: Option<Money>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Journey)]
struct JourneyView<'a> {
    train: &'a TrainCode,
    /// The service date, which names the run. It can be days before boarding.
    #[schema(value_type = String, format = Date)]
    run: Date,
    from: &'a Station,
    to: &'a Station,
    departs_at: StationTime,
    arrives_at: StationTime,
    /// `sold_out` here means that no seat is free at present.
    state: State,
    currency: Option<Currency>,
    #[schema(value_type = std::collections::BTreeMap<String, Offer>)]
    #[serde(serialize_with = "as_map")]
    classes: Vec<(&'a Class, Offer)>,
}

fn as_map<S: Serializer>(offers: &[(&Class, Offer)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(offers.iter().map(|(class, offer)| (class, offer)))
}

impl<'a> JourneyView<'a> {
    fn new(
        Journey {
            schedule,
            ride,
            free,
        }: &'a Journey,
        [from, to]: &'a [Station; 2],
        now: Moment,
    ) -> Self {
        let train = &schedule.train;
        let classes = train.layout.classes.iter().zip(free);
        let offers = classes.map(|(it, free)| {
            (
                &it.name,
                Offer {
                    available: *free,
                    price: schedule.fare(it, *ride),
                },
            )
        });
        Self {
            train: &train.code,
            run: schedule.date,
            from,
            to,
            departs_at: StationTime(schedule.departure(ride.from)),
            arrives_at: StationTime(schedule.arrival(ride.to)),
            state: State::of(
                &schedule.terms_from(ride.from),
                Supply {
                    free: free.iter().sum(),
                    held: 0,
                },
                now,
            ),
            currency: train.definition.fares.as_ref().map(|fares| fares.currency),
            classes: offers.collect(),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct JourneyList<'a> {
    journeys: Vec<JourneyView<'a>>,
    /// Present if no train calls at one of the stations.
    #[serde(skip_serializing_if = "Option::is_none")]
    unknown_stations: Option<&'a [Station]>,
}

/// Find journeys
///
/// Direct trains in the order of their departure, with exact free seats that are up to a second old.
#[utoipa::path(get, path = "/v1/journeys", tag = "journeys", params(JourneyQuery),
    responses((status = 200, description = "The journeys", body = JourneyList)))]
pub(super) async fn find_journeys(With(app): AppState, Query(query): Query<JourneyQuery>) -> Reply {
    let journeys = app
        .engine
        .journeys(&query.from, &query.to, query.date)
        .await?;
    let now = app.engine.now();
    json(&JourneyList {
        journeys: journeys
            .found
            .iter()
            .map(|journey| JourneyView::new(journey, &journeys.between, now))
            .collect(),
        unknown_stations: Some(&journeys.unknown_stations[..])
            .filter(|unknown| !unknown.is_empty()),
    })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct StationQuery {
    /// Part of a name. Case and accents do not count.
    q: Station,
    /// 20 by default.
    limit: Option<PageSize>,
}

#[derive(Serialize, ToSchema)]
struct StationMatch {
    name: Station,
    /// How many trains call there.
    trains: usize,
}

#[derive(Serialize, ToSchema)]
struct StationList {
    stations: Vec<StationMatch>,
}

/// Find stations
#[utoipa::path(get, path = "/v1/stations", tag = "journeys", params(StationQuery),
    responses((status = 200, description = "The best matches first", body = StationList)))]
pub(super) async fn find_stations(With(app): AppState, Query(query): Query<StationQuery>) -> Reply {
    let found = app
        .engine
        .stations(&query.q, query.limit.map_or(20, |limit| limit.0 as usize));
    json(&StationList {
        stations: found
            .into_iter()
            .map(|(name, trains)| StationMatch { name, trains })
            .collect(),
    })
}
