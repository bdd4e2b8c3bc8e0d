//! Choosing seats for a party.

use super::{CarLayout, ClassLayout, Legs, Seat, SeatMap, SeatPreference};
use crate::trip::SeatChoice;

/// A free seat.
#[derive(Clone, Copy)]
struct Spot {
    /// The car's position in its class.
    car: u8,
    row: u16,
    column: u8,
    offset: u8,
    slack: u32,
}

impl Spot {
    fn seat(self, class: &ClassLayout) -> Seat {
        let car = &class.cars[usize::from(self.car)];
        car.seat(car.index(self.row, self.column.into()))
    }
}

/// How bad an arrangement is. Earlier fields weigh more.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    cars_apart: u8,
    rows_apart: u16,
    /// How far the passengers sit from the columns that they chose.
    off_choice: u32,
    /// Aisles and strangers between a party that shares one row.
    gaps: u8,
    slack: u32,
}

/// A seat for each preference, in order, and whether the preferences were met. `None` only if the class has
/// fewer free seats than there are passengers.
pub(crate) fn place(
    map: &SeatMap,
    class: &ClassLayout,
    legs: Legs,
    preferences: &[Option<SeatPreference>],
) -> Option<(Vec<Seat>, Option<SeatChoice>)> {
    if let [None] = preferences {
        let index = map.tightest(class.seats.clone(), legs)?;
        return Some((
            vec![
                class
                    .cars
                    .iter()
                    .find(|car| car.seats().contains(&index))?
                    .seat(index),
            ],
            None,
        ));
    }
    let free = free_spots(map, class, legs);
    let chose = preferences.iter().any(Option::is_some);
    let (spots, choice) = match chose
        .then(|| as_chosen(&free, class, preferences))
        .flatten()
    {
        Some(spots) => (spots, Some(SeatChoice::Honoured)),
        None => (
            together(&free, class, preferences)?,
            chose.then_some(SeatChoice::Nearest),
        ),
    };
    Some((spots.iter().map(|spot| spot.seat(class)).collect(), choice))
}

/// Seats for a party of whom some have an exact seat, with the others as near as they can be. `None` if an
/// exact seat is not free, or too few others are.
pub(crate) fn place_around(
    map: &SeatMap,
    class: &ClassLayout,
    legs: Legs,
    exact: &[Option<Seat>],
) -> Option<Vec<Seat>> {
    let free = free_spots(map, class, legs);
    let mut chosen = Vec::new();
    for seat in exact {
        chosen.push(match seat {
            Some(seat) => Some(free.iter().position(|spot| spot.seat(class) == *seat)?),
            None => None,
        });
    }
    let spots = fill(&free, chosen.into_iter())?;
    Some(spots.iter().map(|spot| spot.seat(class)).collect())
}

/// The free seats of a class, car by car and row by row.
fn free_spots(map: &SeatMap, class: &ClassLayout, legs: Legs) -> Vec<Spot> {
    let mut free = Vec::with_capacity(class.seats.len());
    for (car, layout) in (0..).zip(&class.cars) {
        let mut index = layout.first;
        for row in 0..layout.rows {
            for (column, place) in (0..).zip(&layout.columns) {
                if map.is_free(index, legs) {
                    let slack = map.slack(index, legs);
                    free.push(Spot {
                        car,
                        row,
                        column,
                        offset: place.offset,
                        slack,
                    });
                }
                index += 1;
            }
        }
    }
    free
}

/// The closest group of free seats. Any group within some rows holds a run of neighbours in `free`,
/// so looking at those runs alone finds the fewest cars and rows.
fn together(
    free: &[Spot],
    class: &ClassLayout,
    preferences: &[Option<SeatPreference>],
) -> Option<Vec<Spot>> {
    let chose = preferences.iter().any(Option::is_some);
    let group = free.windows(preferences.len()).min_by_key(|group| {
        let off_choice = if chose {
            share_out(group, class, preferences).1
        } else {
            0
        };
        Cost {
            off_choice,
            ..cost(group)
        }
    })?;
    Some(share_out(group, class, preferences).0[..preferences.len()].to_vec())
}

/// The cost of a group that is sorted as `free` is.
fn cost(group: &[Spot]) -> Cost {
    let first = group[0];
    let last = group[group.len() - 1];
    let slack = group.iter().map(|spot| spot.slack).sum();
    let mut cost = Cost {
        cars_apart: last.car - first.car,
        slack,
        ..Cost::default()
    };
    if cost.cars_apart == 0 {
        cost.rows_apart = last.row - first.row;
        if cost.rows_apart == 0 {
            cost.gaps = last.offset - first.offset - (group.len() as u8 - 1);
        }
    }
    cost
}

/// Gives each passenger with a preference the nearest seat of the group, and the others what is left.
/// Returns the seats in the passengers' order, and how far they are from the preferences.
fn share_out(
    group: &[Spot],
    class: &ClassLayout,
    preferences: &[Option<SeatPreference>],
) -> ([Spot; crate::trip::MAX_PASSENGERS], u32) {
    let distance = |preference: SeatPreference, spot: &Spot| {
        let car = &class.cars[usize::from(spot.car)];
        car.column(preference.column)
            .map_or(32, |at| car.columns[at].offset.abs_diff(spot.offset).into())
    };
    let (mut seats, mut given, mut seated, mut total) = ([group[0]; _], 0u8, 0u8, 0);
    // Exact matches go first, so that a near miss cannot take a seat that someone else chose.
    for reach in [0, u32::MAX - 1, u32::MAX] {
        for (passenger, preference) in preferences.iter().enumerate() {
            let open = (0..group.len()).filter(|at| given & 1 << at == 0);
            let far = |at: &usize| {
                preference.map_or(u32::MAX, |preference| distance(preference, &group[*at]))
            };
            let nearest = open.min_by_key(far).filter(|at| far(at) <= reach);
            if let Some(at) = nearest.filter(|_| seated & 1 << passenger == 0) {
                (seats[passenger], given, seated) =
                    (group[at], given | 1 << at, seated | 1 << passenger);
                total += preference.map_or(0, |_| far(&at));
            }
        }
    }
    (seats, total)
}

/// The best place for exactly the chosen pattern, with those who chose nothing as near as they can be.
fn as_chosen(
    free: &[Spot],
    class: &ClassLayout,
    preferences: &[Option<SeatPreference>],
) -> Option<Vec<Spot>> {
    let front = preferences
        .iter()
        .flatten()
        .map(|preference| preference.row)
        .min()?;
    let mut best: Option<(Cost, Vec<Spot>)> = None;
    for (car, layout) in (0..).zip(&class.cars) {
        for row in 0..layout.rows {
            let find = |preference: &SeatPreference| {
                find(
                    free,
                    car,
                    layout,
                    row + u16::from(preference.row - front),
                    preference,
                )
            };
            if !preferences
                .iter()
                .flatten()
                .all(|preference| find(preference).is_some())
            {
                continue;
            }
            let Some(seats) = fill(
                free,
                preferences
                    .iter()
                    .map(|preference| preference.as_ref().and_then(find)),
            ) else {
                continue;
            };
            let mut sorted = seats.clone();
            sorted.sort_unstable_by_key(|spot| (spot.car, spot.row, spot.column));
            let cost = cost(&sorted);
            if best.as_ref().is_none_or(|(least, _)| cost < *least) {
                best = Some((cost, seats));
            }
        }
    }
    best.map(|(_, seats)| seats)
}

/// The position in `free` of a wished-for seat.
fn find(
    free: &[Spot],
    car: u8,
    layout: &CarLayout,
    row: u16,
    preference: &SeatPreference,
) -> Option<usize> {
    let column = layout.column(preference.column)? as u8;
    free.binary_search_by_key(&(car, row, column), |spot| {
        (spot.car, spot.row, spot.column)
    })
    .ok()
}

/// Completes a party whose choosers are seated, from the free seats around them.
fn fill(free: &[Spot], chosen: impl Iterator<Item = Option<usize>>) -> Option<Vec<Spot>> {
    let mut party: Vec<Option<usize>> = chosen.collect();
    let first = *party.iter().flatten().min()?;
    let last = *party.iter().flatten().max()?;
    let around = first.saturating_sub(32)..(last + 33).min(free.len());
    for passenger in 0..party.len() {
        if party[passenger].is_some() {
            continue;
        }
        let gap = |at: &usize| {
            let others = party
                .iter()
                .flatten()
                .map(|seated| (free[*seated], free[*at]));
            let apart = |(a, b): (Spot, Spot)| {
                (
                    a.car.abs_diff(b.car),
                    a.row.abs_diff(b.row),
                    a.offset.abs_diff(b.offset),
                    b.slack,
                )
            };
            others.map(apart).min()
        };
        let nearest = around
            .clone()
            .filter(|at| !party.contains(&Some(*at)))
            .min_by_key(gap)?;
        party[passenger] = Some(nearest);
    }
    Some(party.into_iter().flatten().map(|at| free[at]).collect())
}
