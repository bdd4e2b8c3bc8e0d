//! `rushgate import`: trains from a GTFS feed.
//!
//! The feed is read (`feed`) and its trips become `patterns`. These are matched with the `stored`
//! trains (`ownership`, `matching`), and what is left gets new codes (`naming`). The resulting `plan`
//! is written as definitions, which a node checks and then stores (`upload`).

mod dates;
mod definition;
mod distances;
mod feed;
mod likeness;
mod matching;
mod naming;
mod notes;
mod ownership;
mod patterns;
mod places;
mod plan;
mod quotes;
mod selection;
mod services;
mod source;
mod station_names;
mod stations;
mod stops;
mod stored;
mod table;
mod template;
mod tickets;
mod time_index;
mod transfers;
mod trips;
mod upload;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use definition::Definitions;
use distances::DistanceUnit;
use feed::Feed;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use likeness::Comparison;
use notes::{Notes, some_of};
use plan::Plan;
use source::Source;
use station_names::StationNames;
use stored::Stored;
use upload::{Outcome, Upload};
use url::Url;

use crate::client::{DEFAULT_URL, Node, node_url};
use crate::data::{DataDir, Secret};

const NOTHING_IMPORTED: &str = "nothing was imported";

#[derive(clap::Args)]
pub struct Args {
    /// A GTFS zip or folder
    feed: PathBuf,
    /// A train's JSON without stops, dates and zone: its cars, fares and terms
    #[arg(long, env = "RUSHGATE_TEMPLATE", value_name = "FILE")]
    template: PathBuf,
    /// A running node
    #[arg(long, env = "RUSHGATE_URL", default_value = DEFAULT_URL, value_parser = node_url)]
    url: Url,
    /// Check everything and say what would change, but store nothing
    #[arg(long, env = "RUSHGATE_DRY_RUN", value_parser = clap::builder::BoolishValueParser::new())]
    dry_run: bool,
    /// Give tickets that were sold the feed's new times
    #[arg(long, env = "RUSHGATE_RETIME", value_parser = clap::builder::BoolishValueParser::new())]
    retime: bool,
    /// Only this route, by id or name; may be repeated
    #[arg(long, env = "RUSHGATE_ROUTE")]
    route: Vec<String>,
    /// Only this train, by number, code or trip id; may be repeated
    #[arg(long, env = "RUSHGATE_TRAIN")]
    train: Vec<String>,
    /// Put this before every new train's code, to keep two feeds apart
    #[arg(long, env = "RUSHGATE_PREFIX", default_value = "")]
    prefix: String,
    /// The column of trips.txt that has the train numbers [default: trip_short_name]
    #[arg(long, env = "RUSHGATE_NUMBER_COLUMN", value_name = "COLUMN")]
    number_column: Option<String>,
    /// The stored train CODE is the feed's TRIP, by id or number; may be repeated
    #[arg(long = "match", env = "RUSHGATE_MATCH", value_name = "CODE=TRIP", value_parser = code_and_trip)]
    matches: Vec<(String, String)>,
    /// The name that an agency had in earlier imports; may be repeated
    #[arg(long, env = "RUSHGATE_FORMER_AGENCY", value_name = "NAME")]
    former_agency: Vec<String>,
    /// The unit of shape_dist_traveled [default: km or m if the coordinates bear that out]
    #[arg(long, env = "RUSHGATE_DISTANCE_UNIT", value_name = "UNIT")]
    distance_unit: Option<DistanceUnit>,
    #[command(flatten)]
    data: DataDir,
}

fn code_and_trip(text: &str) -> Result<(String, String)> {
    let (code, trip) = text
        .split_once('=')
        .filter(|(_, trip)| !trip.is_empty())
        .context("expected CODE=TRIP")?;
    Ok((code.into(), trip.into()))
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let template =
        template::read(&args.template).with_context(|| args.template.display().to_string())?;
    let feed = read_feed(&args).context(NOTHING_IMPORTED)?;
    let unit = args
        .distance_unit
        .or_else(|| distances::evident_unit(&feed));
    describe(&feed, unit);
    let mut notes = Notes::default();
    for service in &feed.unused_services {
        notes.list("services of the calendar are used by no trip", service);
    }
    let has_fares = template.get("fares").is_some_and(|fares| !fares.is_null());
    let patterns =
        patterns::collect(&feed, unit, has_fares, &mut notes).context(NOTHING_IMPORTED)?;
    // An old file that is imported by mistake must not stop every train.
    let last_date = feed
        .trips
        .iter()
        .filter_map(|trip| feed.services[trip.service].last())
        .max();
    if let Some(date) = last_date.filter(|date| patterns.is_empty() && *date < feed.today) {
        bail!(
            "{NOTHING_IMPORTED}, because no trip has a date still to come: the feed's calendar ended on {date}"
        );
    }

    let node = Node::new(args.url.clone())?;
    let key = args.data.require(Secret::AdminKey)?;
    let agencies = [&feed.agencies[..], &args.former_agency].concat();
    let read_source = |text: &str| Source::parse(text, &agencies, &args.prefix);
    let stored = Stored::fetch(&node, &key, &feed, read_source)
        .await
        .context(NOTHING_IMPORTED)?;
    let comparison = Comparison::new(&feed, &patterns, &stored, &args.prefix);
    let plan = Plan::new(&comparison, &agencies, &args, &mut notes).context(NOTHING_IMPORTED)?;
    let names = StationNames::new(&comparison, &plan, &mut notes);
    notes.print();
    ensure!(
        !plan.trains.is_empty(),
        "{NOTHING_IMPORTED}, because no trip is left to sell"
    );
    let upload = Upload {
        node: &node,
        key: &key,
        definitions: Definitions {
            comparison: &comparison,
            names,
            template: &template,
            feed_id: &plan.feed_id,
        },
        trains: &plan.trains,
    };
    apply(&upload, &args).await?;
    Ok(ExitCode::SUCCESS)
}

fn read_feed(args: &Args) -> Result<Feed> {
    let bar = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} {msg} {human_pos}")?)
        .with_finish(ProgressFinish::AndClear);
    let number_column = args.number_column.as_deref().map(str::to_lowercase);
    Feed::read(&args.feed, number_column.as_deref(), &bar)
}

fn describe(feed: &Feed, unit: Option<DistanceUnit>) {
    let distances = match unit {
        Some(unit) => format!("the feed's own, in {unit:?}, where a trip has them").to_lowercase(),
        None => "straight lines from stop to stop".to_owned(),
    };
    println!(
        "Read {} trips. Distances are {distances}.",
        feed.trips.len()
    );
    if feed.partial_transfer_bans > 0 {
        println!(
            "{} rows of transfers.txt forbid only some changes at a station, and are not applied.",
            feed.partial_transfer_bans
        );
    }
}

/// Every request is tried dry first, so that a refusal comes before anything is stored.
async fn apply(upload: &Upload<'_>, args: &Args) -> Result<()> {
    let Upload { node, key, .. } = upload;
    let expected = upload.check().await.context(NOTHING_IMPORTED)?;
    ensure!(
        expected.retimed == 0 || args.retime,
        "{NOTHING_IMPORTED}, because the feed moves the times of {} runs with tickets; give --retime to move the tickets too: {}",
        expected.retimed,
        some_of(&tickets::retimed_runs(
            upload.definitions.comparison,
            upload.trains
        ))
    );
    if args.dry_run {
        summarize("Dry run, nothing stored", &expected);
        tickets::print_discontinued(node, key, "would be discontinued", &expected.discontinued)
            .await;
        return Ok(());
    }
    match upload.store(args.retime).await {
        Ok(outcome) => {
            summarize("Imported", &outcome);
            tickets::print_discontinued(node, key, "are discontinued", &outcome.discontinued).await;
            Ok(())
        }
        Err(error) => {
            // The next attempt will not list the runs that this one did discontinue.
            tickets::print_discontinued(
                node,
                key,
                "may be discontinued already",
                &expected.discontinued,
            )
            .await;
            Err(error.context("the import broke off; run it again to finish"))
        }
    }
}

fn summarize(verdict: &str, outcome: &Outcome) {
    let Outcome {
        created,
        changed,
        unchanged,
        removed,
        retimed,
        ..
    } = outcome;
    let total = created + changed + unchanged;
    println!(
        "{verdict}: {total} trains; {created} created, {changed} changed, {unchanged} unchanged, {removed} removed."
    );
    if *retimed > 0 {
        println!("The tickets of {retimed} runs get new times.");
    }
}
