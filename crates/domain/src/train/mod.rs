//! Trains: a definition as its operator writes it, checked and prepared for selling.

mod calendar;
mod connections;
mod definition;
mod measures;
mod retiming;
mod schedule;
mod timetable;

use std::sync::{Arc, OnceLock};

pub use calendar::{Calendar, MAX_DATES, ServiceDays, Weekday};
pub use connections::{Connection, ConnectionSearch, MAX_WAIT_SECONDS};
pub use definition::{Car, Fares, MAX_ALIASES, StationDetails, Stop, TrainDefinition, Variant};
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::{TimeZone, TimeZoneDatabase};
pub use measures::{ClockTime, Distance};
pub use retiming::Fitting;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
pub use schedule::{Ride, Schedule};
use siphasher::sip::SipHasher;
pub use timetable::{Call, MAX_STOPS, Timetable, pair_stops};

use crate::seats::{ClassLayout, Layout};
use crate::values::{Money, PassengerType, Percent, TrainCode};
use crate::{Code, Refusal};

pub const MAX_VARIANTS: usize = 400;

#[derive(Debug)]
pub struct Train {
    pub code: TrainCode,
    pub definition: TrainDefinition,
    pub layout: Arc<Layout>,
    /// The main timetable, then those of the variants. No two share a date.
    pub timetables: Vec<Timetable>,
    zone: TimeZone,
    /// The price of a metre in minor units, for each class of the layout. Empty without fares.
    rates: Vec<Decimal>,
    digest: OnceLock<u64>,
}

impl Train {
    /// Stands for the whole definition, and is the same on every node.
    pub(crate) fn digest(&self) -> u64 {
        *self.digest.get_or_init(|| {
            let json = serde_json::to_vec(&self.definition).expect("a definition has text keys");
            SipHasher::new().hash(&json)
        })
    }

    pub fn new(code: TrainCode, mut definition: TrainDefinition) -> Result<Self, Refusal> {
        definition.tidy();
        let zone = time_zone("timezone", &definition.timezone)?;
        let layout = Layout::new(&definition.cars)?;
        definition.terms().validate()?;
        if definition.variants.len() > MAX_VARIANTS {
            return Err(Refusal::invalid(
                "variants",
                format!("the limit is {MAX_VARIANTS}"),
            ));
        }
        let mut timetables: Vec<Timetable> = Vec::new();
        for (path, stops, days) in definition.services() {
            days.validate(&path)?;
            let earlier = definition.days().take(timetables.len());
            if let Some(date) = earlier.filter_map(|other| days.shared_date(other)).next() {
                let problem = format!("the train already has a timetable for {date}");
                return Err(Refusal::invalid(format!("{path}dates"), problem));
            }
            timetables.push(Timetable::new(&path, stops, &zone, &definition)?);
        }
        definition.validate_stations()?;
        let rates = definition
            .fares
            .as_ref()
            .map(|fares| fares.rates(&layout))
            .transpose()?
            .unwrap_or_default();
        Ok(Self {
            code,
            definition,
            layout: Arc::new(layout),
            digest: OnceLock::new(),
            timetables,
            zone,
            rates,
        })
    }

    pub fn not_found(code: &TrainCode) -> Refusal {
        Code::NotFound.because(format!("there is no train `{code}`"))
    }

    pub fn runs_on(&self, date: Date) -> bool {
        self.definition.days().any(|days| days.includes(date))
    }

    /// The run on a service date, if it keeps to one particular timetable.
    pub fn variant_on(self: &Arc<Self>, variant: usize, date: Date) -> Option<Schedule> {
        self.definition
            .days()
            .nth(variant)
            .filter(|days| days.includes(date))?;
        Schedule::new(self.clone(), variant, date)
    }

    /// The run on a service date, if there is one.
    pub fn on(self: &Arc<Self>, date: Date) -> Option<Schedule> {
        (0..self.timetables.len()).find_map(|variant| self.variant_on(variant, date))
    }

    /// The runs of one timetable that leave one of its stops on a date, by the station's calendar.
    pub fn boarding_on(
        self: &Arc<Self>,
        variant: usize,
        stop: usize,
        date: Date,
    ) -> impl Iterator<Item = Schedule> {
        self.timetables[variant].calls[stop]
            .days_after_service_date()
            .filter_map(move |days| self.variant_on(variant, date.checked_sub(days.days()).ok()?))
            .filter(move |schedule| schedule.boarding_date(stop) == date)
    }

    pub fn concessions(&self) -> impl Iterator<Item = (&PassengerType, &Percent)> {
        self.definition
            .fares
            .iter()
            .flat_map(|fares| &fares.concessions)
    }

    /// The share of the fare that a type of passenger pays, or the reason why the train has none for them.
    pub(crate) fn concession(&self, name: &PassengerType) -> Result<Percent, String> {
        if let Some((_, share)) = self.concessions().find(|(known, _)| *known == name) {
            return Ok(*share);
        }
        let known: Vec<&str> = self.concessions().map(|(known, _)| &**known).collect();
        if known.is_empty() {
            return Err("this train has no concessions".into());
        }
        Err(format!("this train has only {}", known.join(", ")))
    }

    /// The fare over a distance, rounded half up to the currency's minor unit.
    fn fare(&self, class: &ClassLayout, metres: u32) -> Option<Money> {
        let exact = self.rates.get(class.position)? * Decimal::from(metres);
        exact
            .round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero)
            .to_u64()
            .map(Money)
    }
}

/// A zone from the rules that are built in, so that all nodes agree whatever their hosts have.
pub fn find_zone(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled()
        .get(name)
        .ok()
        .filter(|zone| !zone.is_unknown())
}

fn time_zone(field: &str, name: &str) -> Result<TimeZone, Refusal> {
    find_zone(name)
        .ok_or_else(|| Refusal::invalid(field, "expected an IANA zone, such as Asia/Shanghai"))
}
