//! The seats of a train, numbered so that each class is one range and each car a range within it.

use std::ops::Range;

use super::Seat;
use crate::Refusal;
use crate::train::Car;
use crate::values::{CarNumber, Class, Row};

const MAX_CARS: usize = 64;
const MAX_SEATS: usize = 5000;

/// A column of a car.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SeatPosition {
    pub letter: char,
    /// Its distance from the car's left wall, where an aisle is as wide as a seat.
    pub offset: u8,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct CarLayout {
    pub number: CarNumber,
    pub rows: u16,
    pub columns: Vec<SeatPosition>,
    /// The index of its first seat. The others follow row by row.
    pub first: usize,
}

impl CarLayout {
    pub fn seats(&self) -> Range<usize> {
        self.first..self.first + usize::from(self.rows) * self.columns.len()
    }

    pub fn column(&self, letter: char) -> Option<usize> {
        self.columns.iter().position(|place| place.letter == letter)
    }

    /// The index of a seat, by its row from 0 and its position in the row.
    pub fn index(&self, row: u16, column: usize) -> usize {
        self.first + usize::from(row) * self.columns.len() + column
    }

    pub fn seat(&self, index: usize) -> Seat {
        let within = index - self.first;
        let width = self.columns.len();
        let row = Row((within / width) as u16 + 1);
        Seat {
            car: self.number,
            row,
            column: self.columns[within % width].letter,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ClassLayout {
    pub name: Class,
    /// Its place among the train's classes.
    pub position: usize,
    pub cars: Vec<CarLayout>,
    pub seats: Range<usize>,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    pub classes: Vec<ClassLayout>,
}

impl Layout {
    pub fn new(cars: &[Car]) -> Result<Self, Refusal> {
        if !(1..=MAX_CARS).contains(&cars.len()) {
            let problem = format!("expected 1 to {MAX_CARS}, not {}", cars.len());
            return Err(Refusal::invalid("cars", problem));
        }
        let mut layout = Self::default();
        for (index, car) in cars.iter().enumerate() {
            if cars[..index].iter().any(|other| other.number == car.number) {
                let field = format!("cars[{index}].number");
                return Err(Refusal::invalid(field, "two cars have this number"));
            }
            let columns = places(&car.columns)
                .map_err(|problem| Refusal::invalid(format!("cars[{index}].columns"), problem))?;
            let known = layout
                .classes
                .iter()
                .position(|class| class.name == car.class);
            let class = known.unwrap_or_else(|| {
                let name = car.class.clone();
                let position = layout.classes.len();
                layout.classes.push(ClassLayout {
                    name,
                    position,
                    cars: Vec::new(),
                    seats: 0..0,
                });
                position
            });
            let car = CarLayout {
                number: car.number,
                rows: car.rows.0,
                columns,
                first: 0,
            };
            layout.classes[class].cars.push(car);
        }
        let mut next = 0;
        for class in &mut layout.classes {
            let start = next;
            for car in &mut class.cars {
                car.first = next;
                next = car.seats().end;
            }
            class.seats = start..next;
        }
        if next > MAX_SEATS {
            let problem = format!("they have {next} seats, and the limit is {MAX_SEATS}");
            return Err(Refusal::invalid("cars", problem));
        }
        Ok(layout)
    }

    pub fn seat_count(&self) -> usize {
        self.classes.last().map_or(0, |class| class.seats.end)
    }

    pub fn class(&self, name: &Class) -> Result<&ClassLayout, Refusal> {
        self.classes
            .iter()
            .find(|class| class.name == *name)
            .ok_or_else(|| {
                let known: Vec<&str> = self.classes.iter().map(|class| &*class.name).collect();
                Refusal::invalid("class", format!("this train has only {}", known.join(", ")))
            })
    }

    pub fn car(&self, number: CarNumber) -> Option<&CarLayout> {
        self.classes
            .iter()
            .flat_map(|class| &class.cars)
            .find(|car| car.number == number)
    }

    /// The index of a seat, if it is in this class.
    pub(crate) fn index_in(&self, class: &ClassLayout, seat: Seat) -> Option<usize> {
        self.index_of(seat)
            .filter(|index| class.seats.contains(index))
    }

    pub fn index_of(&self, seat: Seat) -> Option<usize> {
        let car = self
            .car(seat.car)
            .filter(|car| (1..=car.rows).contains(&seat.row.0))?;
        Some(car.index(seat.row.0 - 1, car.column(seat.column)?))
    }
}

fn places(columns: &str) -> Result<Vec<SeatPosition>, &'static str> {
    let columns = columns.trim_matches(' ');
    if !(1..=32).contains(&columns.len()) {
        return Err("expected 1 to 32 characters, such as \"ABC DF\"");
    }
    let mut places: Vec<SeatPosition> = Vec::new();
    for (offset, letter) in columns
        .chars()
        .enumerate()
        .filter(|(_, letter)| *letter != ' ')
    {
        if !letter.is_ascii_uppercase() {
            return Err("expected capital letters, with a space for the aisle");
        }
        if places.iter().any(|place| place.letter == letter) {
            return Err("a letter stands twice");
        }
        places.push(SeatPosition {
            letter,
            offset: offset as u8,
        });
    }
    Ok(places)
}
