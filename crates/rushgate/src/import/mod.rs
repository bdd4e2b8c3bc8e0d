//! `rushgate import`: trains from a GTFS feed.

mod feed;
mod naming;
mod services;
mod stations;
mod table;
mod trips;
mod upload;

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use feed::{DistanceUnit, Feed};
use indicatif::{ProgressBar, ProgressStyle};
use naming::Planned;
use rushgate_domain::json::{self, Object};
use rushgate_domain::train::{Train, find_zone};
use serde_json::json;
use upload::{Upload, stored_by_source};
use url::Url;

use crate::client::{DEFAULT_URL, Node, node_url};
use crate::data::{DataDir, Secret};

const TEMPLATE_BYTES: u64 = 256 << 10;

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
    /// Only this route, by id or name; may be repeated
    #[arg(long, env = "RUSHGATE_ROUTE")]
    route: Vec<String>,
    /// Only this train, by number or code; may be repeated
    #[arg(long, env = "RUSHGATE_TRAIN")]
    train: Vec<String>,
    /// Put this before every train's code, to keep two feeds apart
    #[arg(long, env = "RUSHGATE_PREFIX", default_value = "")]
    prefix: String,
    /// The unit of shape_dist_traveled [default: km or m if the coordinates bear that out]
    #[arg(long, env = "RUSHGATE_DISTANCE_UNIT", value_name = "UNIT")]
    distance_unit: Option<DistanceUnit>,
    #[command(flatten)]
    data: DataDir,
}

/// The trips that are left out, by reason.
#[derive(Default)]
struct Skipped(BTreeMap<&'static str, Vec<String>>);

impl Skipped {
    fn add(&mut self, reason: &'static str, trip: &str) {
        self.0.entry(reason).or_default().push(trip.to_owned());
    }

    fn print(&self) {
        self.0.iter().for_each(|(reason, trips)| {
            println!(
                "Skipped {} trips that {reason}: {}",
                trips.len(),
                some_of(trips)
            )
        });
    }
}

fn some_of(names: &[String]) -> String {
    let more = if names.len() > 5 { ", ..." } else { "" };
    format!("{}{more}", names[..names.len().min(5)].join(", "))
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let template =
        read_template(&args.template).with_context(|| args.template.display().to_string())?;
    let bar = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} {msg} {human_pos}")?);
    let feed =
        Feed::read(&args.feed, args.distance_unit, &bar).inspect_err(|_| bar.finish_and_clear());
    let feed = feed.context("nothing was imported")?;
    bar.finish_and_clear();
    let mut skipped = Skipped::default();
    let trains = naming::plan(&feed, &args.prefix, &mut skipped).context("nothing was imported")?;
    let (mut chosen, ended) = choose(&args, &feed, &trains, &mut skipped)?;
    println!(
        "Read {} trips. Distances are {}.",
        feed.trips.len(),
        feed.distances
    );
    skipped.print();
    if let unused @ [_, ..] = &feed.unused_services[..] {
        println!(
            "No trip uses {} services of the calendar: {}",
            unused.len(),
            some_of(unused)
        );
    }
    if chosen.is_empty() {
        let last = ended.iter().filter_map(|train| train.last_date()).max();
        let ended = last.map_or("it has no trip that can be sold".into(), |date| {
            format!("its calendar ended on {date}")
        });
        bail!("nothing was imported, because no trip has a date still to come: {ended}");
    }

    let node = Node::new(args.url)?;
    let key = args.data.require(Secret::AdminKey)?;
    let stored = stored_by_source(&node, &key).await?;
    // A stored train whose calendar the feed has cut short must stop selling.
    chosen.extend(
        ended
            .into_iter()
            .filter(|train| stored.contains_key(&train.source)),
    );
    let upload = Upload {
        node,
        key,
        feed: &feed,
        template,
        stored,
        planned: trains.iter().map(|it| &*it.code).collect(),
    };
    // Every request is tried dry first, so that a refusal comes before anything is stored.
    let mut totals = upload
        .send(&chosen, true)
        .await
        .context("nothing was imported")?;
    if !args.dry_run {
        totals = upload
            .send(&chosen, false)
            .await
            .context("the import broke off; run it again to finish")?;
    }
    let [created, changed, unchanged, removed] = totals;
    let verdict = if args.dry_run {
        "Dry run, nothing stored"
    } else {
        "Imported"
    };
    let renamed = if removed > 0 {
        format!(", {removed} removed under their old codes")
    } else {
        String::new()
    };
    println!(
        "{verdict}: {} trains; {created} created, {changed} changed, {unchanged} unchanged{renamed}.",
        chosen.len()
    );
    let sources: HashSet<&str> = trains.iter().map(|train| &*train.source).collect();
    let is_dropped = |source: &str| {
        feed.agencies
            .iter()
            .any(|it| source.starts_with(&format!("{it}: ")))
            && !sources.contains(source)
    };
    let mut dropped: Vec<String> = upload
        .stored
        .iter()
        .filter(|(source, _)| is_dropped(source))
        .flat_map(|it| it.1.clone())
        .collect();
    if !dropped.is_empty() {
        dropped.sort();
        println!(
            "{} trains of this agency from earlier imports are no longer in the feed, or have another --prefix. They stay on sale until deleted: {}",
            dropped.len(),
            some_of(&dropped)
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn read_template(path: &PathBuf) -> Result<Object> {
    let mut text = String::new();
    table::decoded(std::fs::File::open(path)?)
        .take(TEMPLATE_BYTES + 1)
        .read_to_string(&mut text)?;
    ensure!(
        text.len() as u64 <= TEMPLATE_BYTES,
        "it is over the limit of {TEMPLATE_BYTES} bytes"
    );
    let template: Object = json::parse(text.as_bytes())?;
    for member in [
        "stops", "dates", "calendar", "variants", "timezone", "source",
    ] {
        ensure!(
            !template.contains_key(member),
            "`{member}` comes from the feed; leave it out of the template"
        );
    }
    let stops = ["A", "B"].map(|station| json!({"station": station, "departs": "00:00", "km": 0}));
    let mut trial =
        json::to_object(&json!({"timezone": "UTC", "dates": ["2030-01-01"], "stops": stops}));
    trial.extend(template.clone());
    Train::new(
        "template".parse().map_err(anyhow::Error::msg)?,
        json::from_object(trial)?,
    )?;
    Ok(template)
}

/// The trains that pass the filters: those with a date still to come, and those without.
fn choose<'a>(
    args: &Args,
    feed: &Feed,
    trains: &'a [Planned<'a>],
    skipped: &mut Skipped,
) -> Result<(Vec<&'a Planned<'a>>, Vec<&'a Planned<'a>>)> {
    let on_route = |train: &Planned<'_>, route: &String| {
        train
            .trips()
            .any(|trip| feed.routes[trip.route].names.contains(route))
    };
    let is_named =
        |train: &Planned<'_>, name: &String| train.number == *name || *train.code == **name;
    for route in &args.route {
        ensure!(
            trains.iter().any(|train| on_route(train, route)),
            "--route {route}: the feed has no train on such a route"
        );
    }
    for name in &args.train {
        ensure!(
            trains.iter().any(|train| is_named(train, name)),
            "--train {name}: the feed has no such train"
        );
    }
    let today = find_zone(&feed.timezone)
        .context("the feed's zone")?
        .to_datetime(jiff::Timestamp::now())
        .date();
    let mut chosen = Vec::new();
    let mut ended = Vec::new();
    for train in trains {
        let is_wanted = (args.route.is_empty()
            || args.route.iter().any(|route| on_route(train, route)))
            && (args.train.is_empty() || args.train.iter().any(|name| is_named(train, name)));
        match (
            is_wanted,
            train.last_date().is_some_and(|last| last >= today),
        ) {
            (true, true) => chosen.push(train),
            (true, false) => {
                train
                    .trips()
                    .for_each(|trip| skipped.add("have no date still to come", &trip.id));
                ended.push(train);
            }
            (false, _) => train
                .trips()
                .for_each(|trip| skipped.add("the filter leaves out", &trip.id)),
        }
    }
    Ok((chosen, ended))
}
