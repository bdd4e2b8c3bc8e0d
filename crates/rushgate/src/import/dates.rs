//! Sets of service dates.

use std::borrow::Cow;

use jiff::SignedDuration;
use jiff::civil::Date;
use rangemap::RangeSet;
use rushgate_domain::train::{Calendar, MAX_DATES, Weekday};

/// A Monday before every date that a feed can name.
const EPOCH: Date = Date::constant(-399, 1, 1);
/// More than there are from the epoch to the last date.
const WEEKS: i32 = 1 << 20;
/// So few dates are easier to read as a list than as a calendar.
const SHORT_LIST: usize = 7;

/// The dates are numbered Mondays first, then Tuesdays and so on. A weekly calendar is then at most
/// seven ranges, however many years it lasts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct DateSet(RangeSet<i32>);

fn day_of(date: Date) -> i32 {
    (date.duration_since(EPOCH).as_hours() / 24) as i32
}

fn number_of(date: Date) -> i32 {
    let day = day_of(date).max(0);
    day % 7 * WEEKS + day / 7
}

fn date_of(number: i32) -> Date {
    let day = number % WEEKS * 7 + number / WEEKS;
    EPOCH.saturating_add(SignedDuration::from_hours(i64::from(day) * 24))
}

impl DateSet {
    pub fn weekly(weekdays: &[Weekday], from: Date, until: Date) -> Self {
        let (from, until) = (day_of(from).max(0), day_of(until));
        let ranges = weekdays.iter().map(|weekday| {
            let weekday = *weekday as i32;
            let first_from = |day: i32| weekday * WEEKS + (day - weekday + 6).div_euclid(7);
            first_from(from)..first_from(until + 1)
        });
        Self(ranges.filter(|range| !range.is_empty()).collect())
    }

    /// The dates of a train's timetable.
    pub fn of_service(dates: &[Date], calendar: Option<&Calendar>) -> Self {
        let mut set = Self::default();
        if let Some(calendar) = calendar {
            let from = calendar.from.unwrap_or(EPOCH);
            let until = calendar.until.unwrap_or(Date::MAX);
            set = Self::weekly(&calendar.weekdays, from, until);
            set.remove(&calendar.except.iter().copied().collect());
        }
        set.add(&dates.iter().copied().collect());
        set
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|range| range.len()).sum()
    }

    pub fn first(&self) -> Option<Date> {
        self.0.iter().map(|range| date_of(range.start)).min()
    }

    pub fn last(&self) -> Option<Date> {
        self.0.iter().map(|range| date_of(range.end - 1)).max()
    }

    pub fn contains(&self, date: Date) -> bool {
        self.0.contains(&number_of(date))
    }

    pub fn insert(&mut self, date: Date) {
        let number = number_of(date);
        self.0.insert(number..number + 1);
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn remove(&mut self, other: &Self) {
        for range in other.0.iter() {
            self.0.remove(range.clone());
        }
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.remove(other);
        rest
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.intersection(&other.0).collect())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.intersection(&other.0).next().is_some()
    }

    /// The dates from `first` on.
    pub fn since(&self, first: Date) -> Self {
        self.intersection(&Self::weekly(&Weekday::ALL, first, Date::MAX))
    }

    pub fn before(&self, end: Date) -> Self {
        self.without(&Self::weekly(&Weekday::ALL, end, Date::MAX))
    }

    pub fn after(&self, last: Date) -> Self {
        self.without(&Self::weekly(&Weekday::ALL, EPOCH, last))
    }

    /// Each date, so many days later.
    pub fn shifted(&self, days: i32) -> Cow<'_, Self> {
        if days == 0 {
            return Cow::Borrowed(self);
        }
        let ranges = self.0.iter().map(|range| {
            let weekday = range.start / WEEKS;
            let moved = weekday + days;
            let step = (moved.rem_euclid(7) - weekday) * WEEKS + moved.div_euclid(7);
            range.start + step..range.end + step
        });
        Cow::Owned(Self(ranges.collect()))
    }

    pub fn to_sorted(&self) -> Vec<Date> {
        let mut dates: Vec<Date> = self.0.iter().cloned().flatten().map(date_of).collect();
        dates.sort_unstable();
        dates
    }

    /// The set as the `dates` or `calendar` of timetables. It takes more than one only if neither
    /// form would keep within the limit on dates.
    pub fn to_services(&self) -> Vec<(Vec<Date>, Option<Calendar>)> {
        let (Some(from), Some(until)) = (self.first(), self.last()) else {
            return Vec::new();
        };
        let weekday = |range: &std::ops::Range<i32>| Weekday::ALL[(range.start / WEEKS) as usize];
        let mut weekdays: Vec<Weekday> = self.0.iter().map(weekday).collect();
        weekdays.dedup();
        let except = Self::weekly(&weekdays, from, until).without(self);
        if self.len() > SHORT_LIST.max(except.len()) && except.len() <= MAX_DATES {
            let calendar = Calendar {
                weekdays,
                from: Some(from),
                until: Some(until),
                except: except.to_sorted(),
            };
            return vec![(Vec::new(), Some(calendar))];
        }
        if self.len() <= MAX_DATES {
            return vec![(self.to_sorted(), None)];
        }
        let middle = from.saturating_add(until.duration_since(from) / 2);
        let mut services = self.before(middle).to_services();
        services.extend(self.since(middle).to_services());
        services
    }
}

impl FromIterator<Date> for DateSet {
    fn from_iter<T: IntoIterator<Item = Date>>(dates: T) -> Self {
        let mut set = Self::default();
        dates.into_iter().for_each(|date| set.insert(date));
        set
    }
}

/// The earliest service date whose run can still be under way today, for a train that arrives
/// `seconds` into its service day.
pub fn first_live_date(today: Date, seconds: u32) -> Date {
    today.saturating_sub(SignedDuration::from_hours(i64::from(seconds / 86_400) * 24))
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::date;
    use rushgate_domain::train::ServiceDays;

    use super::*;

    #[test]
    fn shifting_moves_every_date_across_the_ends_of_weeks() {
        let between =
            |from, until| DateSet::weekly(&Weekday::ALL, date(2030, 1, from), date(2030, 1, until));
        assert!(*between(10, 20).shifted(2) == between(12, 22));
        assert!(*between(10, 20).shifted(-9) == between(1, 11));
    }

    #[test]
    fn a_set_is_written_as_timetables_with_just_its_dates() {
        let (from, change, until) = (date(2030, 1, 2), date(2070, 6, 5), date(2110, 3, 9));
        let mut set = DateSet::weekly(&Weekday::ALL[..4], from, change);
        set.add(&DateSet::weekly(&Weekday::ALL[4..], change, until));
        let services = set.to_services();
        assert!(services.len() > 1);
        for day in date(2029, 12, 1).series(1.day()).take(30_000) {
            let expected = if Weekday::of(day) < Weekday::Fri {
                (from..=change).contains(&day)
            } else {
                (change..=until).contains(&day)
            };
            let including = services
                .iter()
                .filter(|(dates, calendar)| ServiceDays(dates, calendar.as_ref()).includes(day));
            assert_eq!(including.count(), usize::from(expected), "{day}");
        }
    }
}
