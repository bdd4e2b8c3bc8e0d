//! Selling seats: matching a request to the timetable, and choosing its seats.

use super::buy::Route;
use super::party::{Party, check_limit};
use super::{Admission, Draft};
use crate::command::Purchase;
use crate::order::{Order, OrderRevision};
use crate::seats::{ClassLayout, Seat, SeatRequest, place, place_around};
use crate::terms::Supply;
use crate::train::{Ride, Schedule};
use crate::trip::{Origin, Passenger, SeatChoice, SeatTicket, Trip, TripRequest};
use crate::values::Quantity;
use crate::{Code, Refusal};

/// A request for seats, matched to the timetable.
#[derive(Clone, Copy)]
struct Journey<'a> {
    schedule: &'a Schedule,
    class: &'a ClassLayout,
    ride: Ride,
}

impl Journey<'_> {
    /// Refuses a passenger who asks for something that the train does not have.
    fn validate(&self, index: usize, passenger: &Passenger) -> Result<(), Refusal> {
        let Self {
            schedule, class, ..
        } = self;
        let invalid = |member: &str, problem: String| {
            Refusal::invalid(format!("passengers[{index}].{member}"), problem)
        };
        if let Some(name) = &passenger.r#type {
            schedule
                .train
                .concession(name)
                .map_err(|problem| invalid("type", problem))?;
        }
        let missing = match passenger.seat {
            Some(SeatRequest::Relative(choice))
                if class
                    .cars
                    .iter()
                    .all(|car| car.column(choice.column).is_none()) =>
            {
                format!("column {}", choice.column)
            }
            Some(SeatRequest::Exact(seat))
                if schedule.train.layout.index_in(class, seat).is_none() =>
            {
                seat.to_string()
            }
            _ => return Ok(()),
        };
        Err(invalid(
            "seat",
            format!("class {} has no {missing}", class.name),
        ))
    }

    fn ticket(&self, passenger: &Passenger, seat: Seat) -> SeatTicket {
        let fare = self.schedule.fare(self.class, self.ride);
        let share = passenger.r#type.as_ref().map(|name| {
            self.schedule
                .train
                .concession(name)
                .expect("it has been validated")
        });
        SeatTicket {
            passenger: passenger.id.clone(),
            passenger_type: passenger.r#type.clone(),
            seat,
            price: fare.map(|fare| share.map_or(fare, |share| share.of(fare))),
            cancelled: None,
            withdrawn: false,
        }
    }
}

impl<'a> Draft<'a> {
    pub fn screen_seats(
        &mut self,
        purchase: &Purchase,
        request: &TripRequest,
        route: Route,
    ) -> Result<Admission, Refusal> {
        let journey @ Journey {
            schedule,
            class,
            ride,
        } = self.journey(request)?;
        if self.is_cancelled_run() {
            return Err(Code::Closed.because("this run is cancelled"));
        }
        let terms = schedule.terms_from(ride.from);
        self.check_open(&terms)?;
        // An exchange makes no hold, so the buyer's lapses do not count against it.
        if !matches!(request.origin, Origin::Exchange { .. }) {
            self.check_turn(purchase, &terms, route)?;
        }
        let party = Party {
            passengers: request.passengers.iter().map(|passenger| &passenger.id),
            buyer: purchase.buyer_hash,
            vouched: purchase.has_key,
        };
        let span = schedule.timetable().span(ride);
        match request.origin {
            Origin::UnreadEntry(_) => {
                // At best, these are the passengers that the buyer already has.
                let has = self.party_size(party.buyer);
                let newcomers = purchase.items.quantity().0.saturating_sub(has);
                check_limit(terms.per_buyer, has, newcomers)?;
            }
            // The buyer had these passengers a moment ago.
            Origin::Exchange { is_same_run: true } => {
                self.check_party(party, Quantity::MAX, span)?
            }
            _ => self.check_party(party, terms.per_buyer, span)?,
        }
        // An entry may wait for a seat that is taken.
        if route == Route::Direct {
            self.check_exact_seats(journey, request)?;
        }
        let free = self.check_seats(journey, purchase.items.quantity())?;
        let pool = (class.seats.start << 16 | ride.from << 8 | ride.to) as u32;
        Ok(Admission { terms, free, pool })
    }

    /// Finds seats for the tickets of an expired order: their own if those are still free.
    pub fn reseat(
        &mut self,
        order: &Order,
        trip: &Trip,
        revision: &mut OrderRevision,
    ) -> Option<()> {
        let party = Party {
            passengers: revision.kept_tickets().map(|ticket| &ticket.passenger),
            buyer: order.buyer_hash,
            vouched: trip.vouched,
        };
        self.check_party(party, self.terms()?.per_buyer, trip.span)
            .ok()?;
        if self.is_cancelled_run() || self.context.now >= trip.departs.at {
            return None;
        }
        let (schedule, seating) = self.run().ok()?;
        let ride = schedule.ride_of(trip)?;
        let layout = &schedule.train.layout;
        let class = layout.class(&trip.class).ok()?;
        let is_still_free = |ticket: &SeatTicket| {
            layout
                .index_in(class, ticket.seat)
                .is_some_and(|index| seating.map.is_free(index, ride.legs()))
        };
        if revision.kept_tickets().all(is_still_free) {
            return Some(());
        }
        if trip.has_exact_seats {
            return None;
        }
        let no_choices = vec![None; revision.quantity.0 as usize];
        let (seats, _) = place(&seating.map, class, ride.legs(), &no_choices)?;
        let tickets = revision
            .tickets
            .iter_mut()
            .filter(|ticket| ticket.cancelled.is_none());
        for (ticket, seat) in tickets.zip(seats) {
            ticket.seat = seat;
        }
        Some(())
    }

    fn journey(&mut self, request: &TripRequest) -> Result<Journey<'a>, Refusal> {
        let (schedule, _) = self.run()?;
        let stations = (&request.from, &request.to);
        let departs_at = match request.origin {
            Origin::Caller | Origin::Exchange { .. } => {
                request.validate_relative_choices()?;
                request.departs_at
            }
            Origin::Entry(lap) | Origin::UnreadEntry(lap) => {
                schedule.retimed(stations, request.departs_at, lap)
            }
        };
        let journey = Journey {
            schedule,
            ride: schedule.ride(stations, departs_at, self.context.now)?,
            class: schedule.train.layout.class(&request.class)?,
        };
        for (index, passenger) in request.passengers.iter().enumerate() {
            journey.validate(index, passenger)?;
        }
        Ok(journey)
    }

    fn check_exact_seats(
        &mut self,
        journey: Journey<'_>,
        request: &TripRequest,
    ) -> Result<(), Refusal> {
        for (index, passenger) in request.passengers.iter().enumerate() {
            let Some(seat) = passenger.exact_seat() else {
                continue;
            };
            let position = journey
                .schedule
                .train
                .layout
                .index_of(seat)
                .expect("it has been validated");
            if !self.run()?.1.map.is_free(position, journey.ride.legs()) {
                return Err(Code::Conflict.because(format!(
                    "passengers[{index}].seat: {seat} is not free for this journey"
                )));
            }
        }
        Ok(())
    }

    /// Returns how many seats are free, if enough are.
    fn check_seats(
        &mut self,
        Journey { class, ride, .. }: Journey<'_>,
        party: Quantity,
    ) -> Result<u64, Refusal> {
        let map = &self.run()?.1.map;
        let free = map.free(class.seats.clone(), ride.legs());
        if free < party.0.into() {
            Supply {
                free,
                held: map.held(class.seats.clone(), ride.legs()),
            }
            .check(party.0)?;
        }
        Ok(free)
    }

    /// A seat for each passenger, and whether their choices were met. Enough seats must be free.
    fn choose_seats(
        &mut self,
        journey: Journey<'_>,
        request: &TripRequest,
    ) -> Result<(Vec<Seat>, Option<SeatChoice>), Refusal> {
        self.check_exact_seats(journey, request)?;
        let Journey { class, ride, .. } = journey;
        let map = &self.run()?.1.map;
        let passengers = request.passengers.iter();
        let placed = if request.names_exact_seat() {
            let exact: Vec<_> = passengers.map(Passenger::exact_seat).collect();
            place_around(map, class, ride.legs(), &exact)
                .map(|seats| (seats, Some(SeatChoice::Honoured)))
        } else {
            let preferences: Vec<_> = passengers.map(Passenger::preference).collect();
            place(map, class, ride.legs(), &preferences)
        };
        match placed {
            None => Err(Code::SoldOut.because("too few seats are free")),
            Some((_, Some(SeatChoice::Nearest))) if request.exact_seats => Err(Code::Conflict
                .because("the chosen seats are not free together, and exact_seats is set")),
            Some(placed) => Ok(placed),
        }
    }

    pub fn issue_tickets(
        &mut self,
        order: &mut Order,
        purchase: &Purchase,
        request: &TripRequest,
    ) -> Result<(), Refusal> {
        let journey @ Journey {
            schedule,
            class,
            ride,
        } = self.journey(request)?;
        let (seats, seat_choice) = self.choose_seats(journey, request)?;
        let tickets = request.passengers.iter().zip(seats);
        order.current.tickets = tickets
            .map(|(passenger, seat)| journey.ticket(passenger, seat))
            .collect();
        order.currency = schedule
            .train
            .definition
            .fares
            .as_ref()
            .map(|fares| fares.currency);
        order.trip = Some(Box::new(Trip {
            from: request.from.clone(),
            to: request.to.clone(),
            class: class.name.clone(),
            departs: schedule.departure(ride.from),
            arrives: schedule.arrival(ride.to),
            span: schedule.timetable().span(ride),
            vouched: purchase.has_key,
            seat_choice,
            request: purchase
                .key
                .map(|_| request.fingerprint(self.context.keyring)),
            lap: schedule.lap_of(ride),
            has_exact_seats: request.insists_on_seats(),
            itinerary: None,
            replaces: None,
            replaced_by: None,
            earlier_references: Vec::new(),
        }));
        Ok(())
    }
}
