//! The rules that only a run has: journeys, passengers and seats.

use super::basket::past_limit;
use super::buy::Route;
use super::{Admission, Draft};
use crate::change::{Effect, scopes};
use crate::command::{Answer, Purchase};
use crate::keyring::Fingerprint;
use crate::order::{Cause, Order, OrderRevision};
use crate::seats::{ClassLayout, Seat, SeatPreference, place};
use crate::terms::{Supply, Terms};
use crate::train::{Ride, Schedule};
use crate::trip::{Disposal, SeatChoice, SeatTicket, Span, Trip, TripRequest};
use crate::values::{PassengerId, Quantity};
use crate::{Code, Refusal};

/// A request for seats, matched to the timetable.
struct Journey<'a> {
    schedule: &'a Schedule,
    class: &'a ClassLayout,
    ride: Ride,
}

impl<'a> Draft<'a> {
    pub fn screen_seats(
        &mut self,
        purchase: &Purchase,
        request: &TripRequest,
        route: Route,
    ) -> Result<Admission, Refusal> {
        let Journey {
            schedule,
            class,
            ride,
        } = self.journey(request)?;
        if self.run()?.1.cancelled {
            return Err(Code::Closed.because("this run is cancelled"));
        }
        let terms = schedule.terms_from(ride.from);
        self.check_open(&terms)?;
        self.check_turn(purchase, &terms, route)?;
        self.check_limit(purchase.buyer_hash, purchase.items.quantity(), &terms)?;
        let passengers = request.passengers.iter().map(|passenger| &passenger.id);
        let span = schedule.timetable().span(ride);
        let vouched = purchase.has_key;
        self.check_passengers(passengers, purchase.buyer_hash, vouched, span)?;
        let free = self.check_seats(class, ride, purchase.items.quantity())?;
        let pool = (class.seats.start << 16 | ride.from << 8 | ride.to) as u32;
        Ok(Admission { terms, free, pool })
    }

    fn check_limit(
        &self,
        buyer: Fingerprint,
        wanted: Quantity,
        terms: &Terms,
    ) -> Result<(), Refusal> {
        let has = self.totals(buyer).units;
        if u64::from(has) + u64::from(wanted.0) > u64::from(terms.per_buyer.0) {
            return Err(past_limit(terms.per_buyer, has, wanted.0));
        }
        Ok(())
    }

    /// Finds seats for the tickets of an expired order: their own if those are still free.
    pub fn reseat(
        &mut self,
        order: &Order,
        trip: &Trip,
        revision: &mut OrderRevision,
    ) -> Option<()> {
        let now = self.context.now;
        self.check_limit(order.buyer_hash, revision.quantity, &self.terms()?)
            .ok()?;
        let mut tickets: Vec<_> = revision
            .tickets
            .iter_mut()
            .filter(|it| it.cancelled.is_none())
            .collect();
        let passengers = tickets.iter().map(|ticket| &ticket.passenger);
        self.check_passengers(passengers, order.buyer_hash, trip.vouched, trip.span)
            .ok()?;
        let (schedule, seating) = self.run().ok()?;
        let ride = schedule
            .ride_of(trip)
            .filter(|_| !seating.cancelled && now < trip.departs.at)?;
        let layout = &schedule.train.layout;
        let class = layout.class(&trip.class).ok()?;
        let still_free =
            |index| class.seats.contains(&index) && seating.map.is_free(index, ride.legs());
        if !tickets
            .iter()
            .all(|ticket| layout.index_of(ticket.seat).is_some_and(still_free))
        {
            let (seats, _) = self.seat(class, ride, &vec![None; tickets.len()]).ok()?;
            tickets
                .iter_mut()
                .zip(seats)
                .for_each(|(ticket, seat)| ticket.seat = seat);
        }
        Some(())
    }

    fn journey(&mut self, request: &TripRequest) -> Result<Journey<'a>, Refusal> {
        let (schedule, _) = self.run()?;
        let ride = schedule.ride(
            (&request.from, &request.to),
            request.departs_at,
            self.context.now,
        )?;
        let class = schedule.train.layout.class(&request.class)?;
        for (index, passenger) in request.passengers.iter().enumerate() {
            let Some(SeatPreference { column, .. }) = passenger.seat else {
                continue;
            };
            if class.cars.iter().all(|car| car.column(column).is_none()) {
                let problem = format!("class {} has no column {column}", class.name);
                return Err(Refusal::invalid(
                    format!("passengers[{index}].seat"),
                    problem,
                ));
            }
        }
        Ok(Journey {
            schedule,
            class,
            ride,
        })
    }

    fn check_passengers<'p>(
        &self,
        passengers: impl Iterator<Item = &'p PassengerId>,
        buyer: Fingerprint,
        vouched: bool,
        span: Span,
    ) -> Result<(), Refusal> {
        for (index, passenger) in passengers.enumerate() {
            let hashes = scopes(buyer, vouched)
                .map(|scope| self.context.keyring.passenger(scope, passenger));
            if hashes
                .flat_map(|hash| self.travels(hash))
                .any(|held| held.overlaps(span))
            {
                let detail =
                    format!("passengers[{index}] already has a ticket for part of this journey");
                return Err(Code::Conflict.because(detail));
            }
        }
        Ok(())
    }

    /// Returns how many seats are free, if enough are.
    fn check_seats(
        &mut self,
        class: &ClassLayout,
        ride: Ride,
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

    /// Seats for a party, or the refusal that says how many are free.
    fn seat(
        &mut self,
        class: &ClassLayout,
        ride: Ride,
        preferences: &[Option<SeatPreference>],
    ) -> Result<(Vec<Seat>, Option<SeatChoice>), Refusal> {
        let placed = place(&self.run()?.1.map, class, ride.legs(), preferences);
        placed.ok_or_else(|| Code::SoldOut.because("too few seats are free"))
    }

    pub fn issue_tickets(
        &mut self,
        order: &mut Order,
        purchase: &Purchase,
        request: &TripRequest,
    ) -> Result<(), Refusal> {
        let Journey {
            schedule,
            class,
            ride,
        } = self.journey(request)?;
        let preferences: Vec<_> = request
            .passengers
            .iter()
            .map(|passenger| passenger.seat)
            .collect();
        let (seats, seat_choice) = self.seat(class, ride, &preferences)?;
        if request.exact_seats && seat_choice == Some(SeatChoice::Nearest) {
            return Err(Code::Conflict
                .because("the chosen seats are not free together, and exact_seats is set"));
        }
        let price = schedule.fare(class, ride);
        let ticket = |(seat, passenger): (Seat, &crate::trip::Passenger)| SeatTicket {
            passenger: passenger.id.clone(),
            seat,
            price,
            cancelled: None,
            withdrawn: false,
        };
        order.current.tickets = seats
            .into_iter()
            .zip(&request.passengers)
            .map(ticket)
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
                .and_then(|_| purchase.items.fingerprint(self.context.keyring)),
        }));
        Ok(())
    }

    /// Takes a seat off sale or puts it back. Tickets for it stay good, and are the answer.
    pub fn block(&mut self, seat: Seat, blocked: bool) -> Result<Answer, Refusal> {
        let (schedule, seating) = self.run()?;
        if schedule.train.layout.index_of(seat).is_none() {
            return Err(Code::NotFound.because(format!("this train has no {seat}")));
        }
        if seating.blocked.contains(&seat) != blocked {
            self.add_effect(Effect::Blocked(seat, blocked));
        }
        Ok(self.orders_where(|order| {
            let mut kept = order
                .current
                .tickets
                .iter()
                .filter(|ticket| ticket.cancelled.is_none());
            order.current.status.is_live() && kept.any(|ticket| ticket.seat == seat)
        }))
    }

    /// Closes a run and cancels its orders. Repeating it lists the same orders again.
    pub fn cancel_run(&mut self) -> Result<Answer, Refusal> {
        if !self.run()?.1.cancelled {
            self.add_effect(Effect::RunCancelled);
        }
        for serial in self.serials() {
            let order = self
                .order(serial)
                .filter(|order| order.current.status.is_live());
            if let Some(order) = order.cloned() {
                self.cancel_whole(&order, Disposal::Restocked, Some(Cause::RunCancelled));
            }
        }
        Ok(self.orders_where(|order| {
            order
                .revisions()
                .any(|revision| revision.cause == Some(Cause::RunCancelled))
        }))
    }

    fn orders_where(&self, wanted: impl Fn(&Order) -> bool) -> Answer {
        let orders = self
            .serials()
            .into_iter()
            .filter_map(|serial| self.order(serial));
        Answer::Orders(orders.filter(|order| wanted(order)).cloned().collect())
    }
}
