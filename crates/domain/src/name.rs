//! The name of an inventory: one voucher sale, or one train on one date.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Date;

use crate::values::{SaleId, TrainCode};
use crate::{Code, Refusal};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum InventoryName {
    Sale(SaleId),
    Run(TrainCode, Date),
}

impl InventoryName {
    /// What the stored form of every sale, and of every run, starts with.
    pub const SALES: &str = "sale/";
    pub const RUNS: &str = "run/";

    pub fn not_found(&self) -> Refusal {
        Code::NotFound.because(match self {
            Self::Sale(id) => format!("there is no sale `{id}`"),
            Self::Run(train, date) => format!("there is no train `{train}` with the service date {date}; a journey's `run` gives that date"),
        })
    }
}

/// The stored form: `sale/ID` or `run/TRAIN/DATE`.
impl fmt::Display for InventoryName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sale(id) => write!(formatter, "{}{id}", Self::SALES),
            Self::Run(train, date) => write!(formatter, "{}{train}/{date}", Self::RUNS),
        }
    }
}

impl FromStr for InventoryName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(id) = text.strip_prefix(Self::SALES) {
            return Ok(Self::Sale(id.parse()?));
        }
        let run = text
            .strip_prefix(Self::RUNS)
            .and_then(|rest| rest.split_once('/'));
        let (train, date) = run.ok_or_else(|| format!("`{text}` names no inventory"))?;
        Ok(Self::Run(
            train.parse()?,
            date.parse().map_err(|error| format!("{error}"))?,
        ))
    }
}
