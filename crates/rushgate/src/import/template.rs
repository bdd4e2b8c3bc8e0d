//! The template: what a feed does not say about its trains.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use rushgate_domain::json::{self, Object};
use rushgate_domain::train::Train;
use serde_json::json;

use super::table;

const TEMPLATE_BYTES: u64 = 256 << 10;

pub fn read(path: &Path) -> Result<Object> {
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
        "stops", "dates", "calendar", "variants", "timezone", "stations", "source",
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
