//! Buying. The checks run in the documented order: validity, repeat, window, pause, pass, the
//! buyer's limit, stock.

use super::Draft;
use crate::change::scopes;
use crate::command::{Answer, Credential, Purchase, Wish};
use crate::keyring::{Fingerprint, Serial};
use crate::order::{Order, Stage, Status};
use crate::seats::{ClassLayout, Seat, SeatWish, place};
use crate::terms::{Supply, Terms};
use crate::train::{Ride, Schedule};
use crate::trip::{SeatChoice, Span, Ticket, Trip, TripRequest};
use crate::values::{PassengerId, Quantity};
use crate::{Code, Refusal};

/// What the checks make of a purchase that they do not refuse.
#[derive(Clone, Copy, Debug)]
pub enum Screening {
    /// Its idempotency key has already made this order.
    Repeat(Serial),
    Admit {
        terms: Terms,
        /// How many units are free for requests like this one.
        free: u64,
        /// Tells apart the requests that want different stock: a run's classes and journeys.
        pool: u32,
    },
}

/// A request for seats, matched to the timetable.
struct Journey<'a> {
    schedule: &'a Schedule,
    class: &'a ClassLayout,
    ride: Ride,
}

impl<'a> Draft<'a> {
    pub fn screen(&mut self, purchase: &Purchase) -> Result<Screening, Refusal> {
        // A repeat was valid when it was made, and the timetable may have moved on since.
        if let Some(serial) = purchase.key.and_then(|key| self.keyed(key)) {
            return Ok(Screening::Repeat(serial));
        }
        let quantity = purchase.wish.quantity();
        let Wish::Seats(request) = &purchase.wish else {
            let sale = self
                .sale
                .as_ref()
                .ok_or_else(|| self.base.name.not_found())?;
            let (terms, supply) = (sale.terms(), self.counts.supply(sale));
            self.check_entry(purchase, &terms)?;
            supply.check(quantity.0)?;
            return Ok(Screening::Admit {
                terms,
                free: supply.free,
                pool: 0,
            });
        };
        let Journey {
            schedule,
            class,
            ride,
        } = self.journey(request)?;
        if self.run()?.1.cancelled {
            return Err(Code::Closed.because("this run is cancelled"));
        }
        let terms = schedule.terms_from(ride.from);
        self.check_entry(purchase, &terms)?;
        let passengers = request.passengers.iter().map(|passenger| &passenger.id);
        let (span, vouched) = (
            schedule.timetable().span(ride),
            purchase.credential == Credential::Shop,
        );
        self.check_passengers(passengers, purchase.buyer_print, vouched, span)?;
        let free = self.check_seats(class, ride, quantity)?;
        let pool = (class.seats.start << 16 | ride.from << 8 | ride.to) as u32;
        Ok(Screening::Admit { terms, free, pool })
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
            let Some(SeatWish { column, .. }) = passenger.seat else {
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

    fn check_entry(&self, purchase: &Purchase, terms: &Terms) -> Result<(), Refusal> {
        terms.check_open(self.context.now)?;
        // A run that is over can be given later times, but it no longer knows all its buyers.
        if self.stand_ins().next().is_some() {
            return Err(Code::Closed.because("sales are over"));
        }
        if let (Some(_), Credential::None(why)) = (terms.gate.room(), purchase.credential) {
            return Err(Code::PassRequired.because(why));
        }
        let lapses = self.standing(purchase.buyer_print).lapses;
        if lapses >= terms.holds.max_lapses.0 {
            let detail =
                format!("this buyer has let {lapses} holds go unpaid, which ends their turn");
            return Err(Code::LimitReached.because(detail));
        }
        self.check_limit(purchase.buyer_print, purchase.wish.quantity(), terms)
    }

    pub fn check_limit(
        &self,
        buyer: Fingerprint,
        wanted: Quantity,
        terms: &Terms,
    ) -> Result<(), Refusal> {
        let (has, limit) = (self.standing(buyer).units, terms.per_buyer.0);
        if u64::from(has) + u64::from(wanted.0) > u64::from(limit) {
            let wanted = wanted.0;
            let detail =
                format!("the limit is {limit} a buyer; this one has {has} and asks for {wanted}");
            return Err(Code::LimitReached.because(detail));
        }
        Ok(())
    }

    pub fn check_passengers<'p>(
        &self,
        passengers: impl Iterator<Item = &'p PassengerId>,
        buyer: Fingerprint,
        vouched: bool,
        span: Span,
    ) -> Result<(), Refusal> {
        for (index, passenger) in passengers.enumerate() {
            let prints = scopes(buyer, vouched)
                .map(|scope| self.context.keyring.passenger(scope, passenger));
            if prints
                .flat_map(|print| self.travels(print))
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
    pub fn seat(
        &mut self,
        class: &ClassLayout,
        ride: Ride,
        wishes: &[Option<SeatWish>],
    ) -> Result<(Vec<Seat>, Option<SeatChoice>), Refusal> {
        let placed = place(&self.run()?.1.map, class, ride.legs(), wishes);
        placed.ok_or_else(|| Code::SoldOut.because("too few seats are free"))
    }

    pub fn buy(&mut self, purchase: &Purchase) -> Result<Answer, Refusal> {
        let (keyring, now) = (self.context.keyring, self.context.now);
        let terms = match self.screen(purchase)? {
            Screening::Admit { terms, .. } => terms,
            Screening::Repeat(serial) => {
                return purchase
                    .repeat(self.order(serial).map(|order| Order::clone(order)), keyring);
            }
        };
        let (serial, hold) = (Serial(self.counts.orders + 1), terms.holds.hold_seconds.0);
        let mut order = Order {
            id: keyring.seal(self.base.id, serial, self.context.batch.0 as u32),
            name: self.base.name.clone(),
            inventory: self.base.id,
            serial,
            buyer: purchase.buyer.clone(),
            buyer_print: purchase.buyer_print,
            nth: self.standing(purchase.buyer_print).orders + 1,
            key: purchase.key,
            price: self.sale.as_ref().and_then(|sale| sale.price),
            currency: self.sale.as_ref().and_then(|sale| sale.currency),
            rehearsal: terms.rehearsal,
            trip: None,
            stage: Stage {
                at: now,
                status: if hold > 0 {
                    Status::Held
                } else {
                    Status::Confirmed
                },
                quantity: purchase.wish.quantity(),
                withdrawn: 0,
                cause: None,
                expires_at: (hold > 0).then(|| now.plus_seconds(hold)),
                reference: None,
                redemption: None,
                tickets: Vec::new(),
            },
            past: Vec::new(),
        };
        if let Wish::Seats(request) = &purchase.wish {
            self.issue_tickets(&mut order, purchase, request)?;
        }
        Ok(Answer::Order {
            order: self.record(order),
            created: true,
        })
    }

    fn issue_tickets(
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
        let wishes: Vec<_> = request
            .passengers
            .iter()
            .map(|passenger| passenger.seat)
            .collect();
        let (seats, seat_choice) = self.seat(class, ride, &wishes)?;
        if request.exact_seats && seat_choice == Some(SeatChoice::Nearest) {
            return Err(Code::Conflict
                .because("the chosen seats are not free together, and exact_seats is set"));
        }
        let price = schedule.fare(class, ride);
        let ticket = |(seat, passenger): (Seat, &crate::trip::Passenger)| Ticket {
            passenger: passenger.id.clone(),
            seat,
            price,
            cancelled: None,
            withdrawn: false,
        };
        order.stage.tickets = seats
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
            vouched: purchase.credential == Credential::Shop,
            seat_choice,
            request: purchase
                .key
                .and_then(|_| purchase.wish.fingerprint(self.context.keyring)),
        }));
        Ok(())
    }
}
