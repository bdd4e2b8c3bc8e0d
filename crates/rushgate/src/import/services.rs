//! `calendar.txt` and `calendar_dates.txt`: the dates of each service.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use jiff::ToSpan;
use jiff::civil::Date;
use rushgate_domain::train::{Calendar, MAX_DATES, ServiceDays, Weekday};

use super::feed::Ids;
use super::table::{Files, Row};
use super::trips::Trip;

const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

#[derive(Clone, Default)]
pub struct Service {
    pub dates: Vec<Date>,
    pub calendar: Option<Calendar>,
}

impl Service {
    pub fn days(&self) -> ServiceDays<'_> {
        ServiceDays(&self.dates, self.calendar.as_ref())
    }

    /// The calendar's dates, latest first.
    fn calendar_dates(&self) -> impl Iterator<Item = Date> {
        let range = self
            .calendar
            .iter()
            .filter_map(|calendar| calendar.from.zip(calendar.until));
        let dates = range.flat_map(|(from, until)| {
            until
                .series((-1).day())
                .take_while(move |date| *date >= from)
        });
        dates.filter(|date| self.days().includes(*date))
    }

    pub fn last_date(&self) -> Option<Date> {
        self.dates.last().copied().max(self.calendar_dates().next())
    }

    /// Adds another service's dates, unless that would pass the limit on dates.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let mut dates = [&self.dates[..], &other.dates].concat();
        if self.calendar.is_some() {
            dates.extend(other.calendar_dates().take(MAX_DATES + 1));
        }
        dates.sort_unstable();
        dates.dedup();
        let fits = dates.len() <= MAX_DATES;
        if fits {
            *self = Self {
                dates,
                calendar: self.calendar.take().or_else(|| other.calendar.clone()),
            };
        }
        fits
    }
}

fn date(row: &Row<'_>, column: &str) -> Result<Date> {
    let plain = |text: &str| {
        text.len() <= 10
            && text
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'-')
    };
    row.parsed(column, "a date such as 20300201", |text| {
        text.parse().ok().filter(|_| plain(text))
    })
}

pub fn read(files: &mut Files<'_>) -> Result<(Vec<Service>, Ids)> {
    let mut services = Vec::new();
    let mut ids = Ids::new("service_id", "calendar.txt or calendar_dates.txt");
    let columns = [&["service_id", "start_date", "end_date"][..], &WEEKDAYS].concat();
    let has_weeks = files.each_if_present("calendar.txt", &columns, |row| {
        ids.add(row)?;
        let mut weekdays = Vec::new();
        for (column, day) in WEEKDAYS.into_iter().zip(Weekday::ALL) {
            let runs = row.parsed(column, "0 or 1", |text| {
                ["0", "1"].contains(&text).then_some(text == "1")
            })?;
            weekdays.extend(runs.then_some(day));
        }
        let from = Some(date(row, "start_date")?);
        let until = Some(date(row, "end_date")?);
        if until < from {
            bail!(row.fault("end_date is before start_date"));
        }
        let calendar = (!weekdays.is_empty()).then(|| Calendar {
            weekdays,
            from,
            until,
            except: Vec::new(),
        });
        services.push(Service {
            dates: Vec::new(),
            calendar,
        });
        Ok(())
    })?;
    let has_dates = files.each_if_present(
        "calendar_dates.txt",
        &["service_id", "date", "exception_type"],
        |row| {
            let index = ids.find(row).or_else(|_| ids.add(row))?;
            services.resize_with(ids.positions.len(), Service::default);
            let Service { dates, calendar } = &mut services[index];
            let date = date(row, "date")?;
            let is_added = row.parsed("exception_type", "1 or 2", |text| {
                ["1", "2"].contains(&text).then_some(text == "1")
            })?;
            let Some(list) = (if is_added {
                Some(dates)
            } else {
                calendar.as_mut().map(|it| &mut it.except)
            }) else {
                return Ok(());
            };
            if let Err(at) = list.binary_search(&date) {
                list.insert(at, date);
            }
            ensure!(
                list.len() <= MAX_DATES,
                row.fault(format!("the limit is {MAX_DATES} dates for a service"))
            );
            Ok(())
        },
    )?;
    ensure!(
        has_weeks || has_dates,
        "the feed has neither calendar.txt nor calendar_dates.txt"
    );
    Ok((services, ids))
}

/// The services that no trip uses. One that looks like a slip for another is refused, since the dates
/// that it adds or cancels would be lost.
pub fn unused(ids: &Ids, trips: &[Trip]) -> Result<Vec<String>> {
    let in_use: HashSet<usize> = trips.iter().map(|trip| trip.service).collect();
    let (used, mut unused): (Vec<_>, Vec<_>) = ids
        .positions
        .iter()
        .partition(|(_, at)| in_use.contains(at));
    let used: HashMap<_, _> = used
        .into_iter()
        .map(|(id, _)| (id.to_lowercase(), id))
        .collect();
    unused.sort();
    for (id, _) in &unused {
        if let Some(meant) = used.get(&id.to_lowercase()) {
            bail!(
                "calendar.txt or calendar_dates.txt has the service_id `{id}`, which no trip uses, while trips use `{meant}`; spell them alike"
            );
        }
    }
    Ok(unused.into_iter().map(|(id, _)| id.clone()).collect())
}
