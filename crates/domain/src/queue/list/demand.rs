//! What an entry asks for and which requirements it meets, without saying whose it is. This is part of the
//! stored format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Moment;
use crate::basket::RequestedLine;
use crate::command::{Purchase, RequestedItems};
use crate::json::Object;
use crate::keyring::Fingerprint;
use crate::queue::PassCheck;
use crate::sale::{Claims, Rules};
use crate::seats::SeatMap;
use crate::train::{Ride, Schedule};
use crate::trip::{Lap, Origin, Passenger, TripRequest};
use crate::values::{AccessCode, BuyerId, Class, PassengerId, PassengerType, Station};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Demand {
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub lines: Arc<[RequestedLine]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trip: Option<DemandedTrip>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_key: bool,
    /// For each claim that the sale required, the required values that the buyer had.
    #[serde(skip_serializing_if = "Object::is_empty")]
    claims: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    access_code: Option<AccessCode>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DemandedTrip {
    pub from: Station,
    pub to: Station,
    pub class: Class,
    pub departs_at: Option<Moment>,
    /// The lap that `departs_at` meant when the entry was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    lap: Option<Lap>,
    pub exact_seats: bool,
    /// Each passenger's choice, such as `C1`.
    pub seats: Vec<Option<String>>,
    /// Each passenger's concession. It is empty if nobody has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<Option<PassengerType>>,
}

impl DemandedTrip {
    fn of(request: &TripRequest, lap: Option<Lap>) -> Self {
        let choice = |passenger: &Passenger| passenger.seat.map(|seat| seat.to_string());
        let mut types: Vec<_> = request
            .passengers
            .iter()
            .map(|it| it.r#type.clone())
            .collect();
        if types.iter().all(Option::is_none) {
            types.clear();
        }
        Self {
            from: request.from.clone(),
            to: request.to.clone(),
            class: request.class.clone(),
            departs_at: request.departs_at,
            lap,
            exact_seats: request.exact_seats,
            seats: request.passengers.iter().map(choice).collect(),
            types,
        }
    }

    /// Whether this is what a request asks for, apart from its passengers' ids.
    pub(super) fn matches(&self, request: &TripRequest) -> bool {
        *self == Self::of(request, self.lap)
    }

    /// Whether the train has left for this journey, or no longer makes it.
    pub(crate) fn is_over(&self, schedule: &Schedule, now: Moment) -> bool {
        self.ride(schedule, now)
            .is_none_or(|ride| schedule.departs_at(ride.from) <= now)
    }

    /// Whether it names an exact seat that is not free. Each such seat makes a group of its own, so this must be quick.
    pub(crate) fn names_taken_seat(&self, schedule: &Schedule, map: &SeatMap, now: Moment) -> bool {
        let exact = self
            .seats
            .iter()
            .flatten()
            .filter(|seat| seat.contains('-'));
        let mut indexes =
            exact.filter_map(|seat| schedule.train.layout.index_of(seat.parse().ok()?));
        indexes.any(|index| {
            self.ride(schedule, now)
                .is_some_and(|ride| !map.is_free(index, ride.legs()))
        })
    }

    fn ride(&self, schedule: &Schedule, now: Moment) -> Option<Ride> {
        let stations = (&self.from, &self.to);
        let departs_at = schedule.retimed(stations, self.departs_at, self.lap);
        schedule.ride(stations, departs_at, now).ok()
    }

    pub fn type_of(&self, passenger: usize) -> Option<&PassengerType> {
        self.types.get(passenger)?.as_ref()
    }

    fn request(&self, passengers: &[PassengerId]) -> TripRequest {
        let passenger = |(index, id): (usize, &PassengerId)| Passenger {
            id: id.clone(),
            seat: self.seats[index]
                .clone()
                .and_then(|seat| seat.try_into().ok()),
            r#type: self.type_of(index).cloned(),
        };
        let passengers = passengers.iter().enumerate().map(passenger).collect();
        TripRequest {
            exact_seats: self.exact_seats,
            departs_at: self.departs_at,
            origin: Origin::Entry(self.lap),
            ..TripRequest::new(
                self.from.clone(),
                self.to.clone(),
                self.class.clone(),
                passengers,
            )
        }
    }
}

fn accepted_code<'a>(purchase: &'a Purchase, rules: &Rules) -> Option<&'a AccessCode> {
    purchase
        .access_code
        .as_ref()
        .filter(|code| rules.has_access_code(code) == Some(true))
}

impl Demand {
    /// The purchase must have passed the checks of this sale, or of a run.
    pub(crate) fn of(
        purchase: &Purchase,
        rules: Option<&Rules>,
        schedule: Option<&Schedule>,
    ) -> Self {
        let mut demand = Self {
            has_key: purchase.has_key,
            ..Self::default()
        };
        match &purchase.items {
            RequestedItems::Seats(request) => {
                let lap = schedule
                    .zip(request.departs_at)
                    .and_then(|(schedule, departs_at)| {
                        schedule.lap_of(schedule.retimed_ride(
                            (&request.from, &request.to),
                            departs_at,
                            None,
                        )?)
                    });
                demand.trip = Some(DemandedTrip::of(request, lap));
            }
            RequestedItems::Lines(lines) => demand.lines = lines.clone(),
            RequestedItems::Units(quantity) => {
                let only_item = rules.and_then(|rules| rules.items.keys().next());
                demand.lines = Arc::new([RequestedLine {
                    item: only_item.expect("a sale has an item").clone(),
                    quantity: *quantity,
                }]);
            }
        }
        if let Some(rules) = rules.filter(|_| !purchase.has_key) {
            demand.claims = purchase.claims.required_by(&rules.definition);
            demand.access_code = accepted_code(purchase, rules).cloned();
        }
        demand
    }

    /// Whether a request meets a requirement with something that this does not have.
    pub(crate) fn lacks_credentials_of(&self, purchase: &Purchase, rules: &Rules) -> bool {
        if self.has_key || purchase.has_key {
            return false;
        }
        let has_new_code = accepted_code(purchase, rules)
            .is_some_and(|code| Some(code) != self.access_code.as_ref());
        let mut claims = purchase.claims.required_by(&rules.definition).into_iter();
        let own = Claims::from_object(&self.claims);
        has_new_code || claims.any(|(name, values)| !own.has(&name, &values))
    }

    /// The same with another access code, if it has one. A code can be one buyer's alone.
    pub(crate) fn with_code_erased(&self, pseudonym: Option<AccessCode>) -> Option<Self> {
        self.access_code.is_some().then(|| Self {
            access_code: pseudonym,
            ..self.clone()
        })
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a demand has text keys")
    }

    pub(super) fn purchase(
        &self,
        buyer: BuyerId,
        buyer_hash: Fingerprint,
        passengers: &[PassengerId],
    ) -> Purchase {
        Purchase {
            buyer,
            buyer_hash,
            key: None,
            items: match &self.trip {
                Some(trip) => RequestedItems::Seats(Box::new(trip.request(passengers))),
                None => RequestedItems::Lines(self.lines.clone()),
            },
            has_key: self.has_key,
            pass: PassCheck::NotNeeded,
            claims: Claims::from_object(&self.claims),
            access_code: self.access_code.clone(),
            metadata: None,
        }
    }

    /// The purchase of a buyer whose entry has not been read, with made-up names. It shows whether the entry
    /// is worth reading.
    pub(crate) fn stand_in(&self, buyer_hash: Fingerprint) -> Purchase {
        let party = self.trip.as_ref().map_or(0, |trip| trip.seats.len());
        let passenger = |index| {
            format!("\0{:x}-{index}", buyer_hash.number())
                .parse()
                .expect("a valid id")
        };
        let passengers: Vec<PassengerId> = (0..party).map(passenger).collect();
        let mut purchase = self.purchase(
            "stand-in".parse().expect("a valid id"),
            buyer_hash,
            &passengers,
        );
        if let RequestedItems::Seats(request) = &mut purchase.items {
            request.origin = Origin::UnreadEntry(self.trip.as_ref().and_then(|trip| trip.lap));
        }
        purchase
    }
}
