//! A request for seats.

use serde::Deserialize;
use utoipa::ToSchema;

use super::Lap;
use crate::keyring::{Fingerprint, Keyring, Purpose};
use crate::metadata::Metadata;
use crate::seats::{Seat, SeatPreference, SeatRequest};
use crate::values::{BuyerId, Class, PassengerId, PassengerType, Station};
use crate::{Moment, Refusal};

pub const MAX_PASSENGERS: usize = 5;

/// An order for seats.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TripRequest {
    /// With a key, the buyer. With a buyer's token, leave it out.
    pub buyer: Option<BuyerId>,
    pub metadata: Option<Metadata>,
    /// A solved challenge, as the ALTCHA widget gives it. Only an entry can need it.
    pub altcha: Option<String>,
    pub from: Station,
    pub to: Station,
    pub class: Class,
    /// One to five. All are seated, or none.
    #[schema(min_items = 1, max_items = 5)]
    pub passengers: Vec<Passenger>,
    /// Refuse, rather than take the nearest arrangement, if the relative choices cannot be met.
    #[serde(default)]
    pub exact_seats: bool,
    /// Picks one ride where the train makes the same journey twice. By default, the next one.
    pub departs_at: Option<Moment>,
    #[serde(skip)]
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Caller,
    /// It takes the place of a paid order.
    Exchange { is_same_run: bool },
    /// An entry of the waiting list. The train may have been retimed since it was made.
    Entry(Option<Lap>),
    /// An entry whose row has not been read, so that its passengers' ids are made up.
    UnreadEntry(Option<Lap>),
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"id": "P1"}"#)]
pub struct Passenger {
    pub id: PassengerId,
    /// An exact seat, such as `2-7C`. Or a column's letter and a row relative to the rest of the party, such as `C1`.
    #[schema(value_type = Option<String>, pattern = "^([A-Za-z][1-9]?|[0-9]{1,4}-[0-9]{1,3}[A-Za-z])$")]
    pub seat: Option<SeatRequest>,
    /// One of the train's concessions.
    pub r#type: Option<PassengerType>,
}

impl Passenger {
    pub(crate) fn preference(&self) -> Option<SeatPreference> {
        self.seat?.relative()
    }

    pub(crate) fn exact_seat(&self) -> Option<Seat> {
        self.seat?.exact()
    }
}

impl TripRequest {
    /// A request with nothing optional.
    pub fn new(from: Station, to: Station, class: Class, passengers: Vec<Passenger>) -> Self {
        Self {
            buyer: None,
            metadata: None,
            altcha: None,
            from,
            to,
            class,
            passengers,
            exact_seats: false,
            departs_at: None,
            origin: Origin::Caller,
        }
    }

    pub fn validate(&self) -> Result<(), Refusal> {
        let party = self.passengers.len();
        if !(1..=MAX_PASSENGERS).contains(&party) {
            let problem = format!("expected 1 to {MAX_PASSENGERS}, not {party}");
            return Err(Refusal::invalid("passengers", problem));
        }
        for (index, passenger) in self.passengers.iter().enumerate() {
            let earlier = &self.passengers[..index];
            if earlier.iter().any(|other| other.id == passenger.id) {
                let field = format!("passengers[{index}].id");
                return Err(Refusal::invalid(field, "this passenger is named twice"));
            }
            if passenger.seat.is_some() && earlier.iter().any(|other| other.seat == passenger.seat)
            {
                let field = format!("passengers[{index}].seat");
                return Err(Refusal::invalid(
                    field,
                    "two passengers ask for the same seat",
                ));
            }
        }
        Ok(())
    }

    /// This is not part of [`Self::validate`], since the repeat of an order of format 1 need not pass it.
    pub(crate) fn validate_relative_choices(&self) -> Result<(), Refusal> {
        let choices = self.passengers.iter().enumerate();
        let choices =
            choices.filter_map(|(index, passenger)| Some((index, passenger.preference()?)));
        let Some((index, front)) = choices.min_by_key(|(_, preference)| preference.row) else {
            return Ok(());
        };
        let SeatPreference { column, row } = front;
        let problem = if self.names_exact_seat() {
            "one order cannot mix exact seats and relative choices".to_owned()
        } else if row > 1 {
            format!(
                "{column}{row} counts rows within the party, whose front row is 1; for row {row} of a car, name the car too, as in 2-{row}{column}"
            )
        } else {
            return Ok(());
        };
        Err(Refusal::invalid(
            format!("passengers[{index}].seat"),
            problem,
        ))
    }

    pub(crate) fn names_exact_seat(&self) -> bool {
        self.passengers.iter().any(|it| it.exact_seat().is_some())
    }

    /// Whether the party would refuse other seats than it has chosen.
    pub(crate) fn insists_on_seats(&self) -> bool {
        self.names_exact_seat()
            || self.exact_seats && self.passengers.iter().any(|it| it.seat.is_some())
    }

    /// Stands for everything that is asked for. It is stored, so a request that format 1 could express
    /// must keep its fingerprint: what was added since is a second part, which such a request lacks.
    pub(crate) fn fingerprint(&self, keyring: &Keyring) -> Fingerprint {
        let passengers = self.passengers.iter();
        let choices: Vec<_> = passengers
            .clone()
            .map(|it| (&it.id, it.preference().map(|seat| (seat.column, seat.row))))
            .collect();
        let first = encode(&(
            &self.from,
            &self.to,
            &self.class,
            choices,
            self.exact_seats,
            self.departs_at,
        ));
        if !self.names_exact_seat() && passengers.clone().all(|it| it.r#type.is_none()) {
            return keyring.fingerprint(Purpose::Request, &[&first]);
        }
        let added: Vec<_> = passengers.map(|it| (it.exact_seat(), &it.r#type)).collect();
        keyring.fingerprint(Purpose::Request, &[&first, &encode(&added)])
    }
}

fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("a request holds nothing that can fail")
}
