//! `calendar.txt`, `calendar_dates.txt` and `feed_info.txt`: the dates of each service, and of the feed.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use jiff::civil::Date;
use rushgate_domain::train::Weekday;

use super::dates::DateSet;
use super::feed::Ids;
use super::table::{Files, Row};
use super::trips::Trip;

const MAX_EXCEPTIONS: usize = 10_000_000;

const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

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

/// The first and the last date that the rows of a service name, whether or not it runs on them.
pub type Span = (Date, Date);

pub fn joined(one: Span, other: Span) -> Span {
    (one.0.min(other.0), one.1.max(other.1))
}

/// The dates and the span of each service.
pub fn read(files: &mut Files<'_>) -> Result<(Vec<DateSet>, Vec<Span>, Ids)> {
    let mut spans = Vec::new();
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
        let from = date(row, "start_date")?;
        let until = date(row, "end_date")?;
        if until < from {
            bail!(row.fault("end_date is before start_date"));
        }
        spans.push((from, until));
        services.push(DateSet::weekly(&weekdays, from, until));
        Ok(())
    })?;
    // The dates that each service adds, and those that it removes.
    let mut exceptions = HashMap::<usize, (DateSet, DateSet)>::new();
    let mut count = 0;
    let has_dates = files.each_if_present(
        "calendar_dates.txt",
        &["service_id", "date", "exception_type"],
        |row| {
            let index = ids.find(row).or_else(|_| ids.add(row))?;
            let date = date(row, "date")?;
            let is_added = row.parsed("exception_type", "1 or 2", |text| {
                ["1", "2"].contains(&text).then_some(text == "1")
            })?;
            match spans.get_mut(index) {
                Some(span) => *span = joined(*span, (date, date)),
                None => spans.push((date, date)),
            }
            let (added, removed) = exceptions.entry(index).or_default();
            let (same, opposite) = if is_added {
                (added, removed)
            } else {
                (removed, added)
            };
            ensure!(
                !opposite.contains(date),
                row.fault(format!(
                    "service `{}` has {date} both added and removed",
                    row.get("service_id")
                ))
            );
            same.insert(date);
            count += 1;
            ensure!(
                count <= MAX_EXCEPTIONS,
                row.fault(format!("the limit is {MAX_EXCEPTIONS} rows"))
            );
            Ok(())
        },
    )?;
    ensure!(
        has_weeks || has_dates,
        "the feed has neither calendar.txt nor calendar_dates.txt"
    );
    services.resize_with(ids.positions.len(), DateSet::default);
    for (index, (added, removed)) in exceptions {
        services[index].add(&added);
        services[index].remove(&removed);
    }
    Ok((services, spans, ids))
}

/// The first date for which the feed claims to be complete.
pub fn read_start_date(files: &mut Files<'_>) -> Result<Option<Date>> {
    let mut start = None;
    files.each_if_present("feed_info.txt", &[], |row| {
        if !row.get("feed_start_date").is_empty() {
            start = Some(date(row, "feed_start_date")?);
        }
        Ok(())
    })?;
    Ok(start)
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
