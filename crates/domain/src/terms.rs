//! The terms of sale that vouchers and trains have in common.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::values::{Lapses, Quantity, Rate, Seconds};
use crate::{Code, Moment, Refusal};

pub const MAX_COOLDOWN_SECONDS: u32 = 3600;

/// Defences for a contested sale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GateSettings {
    /// How long a buyer must wait between two tries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cooldown_seconds: Option<Seconds>,
    /// Turns the waiting room on, and lets buyers out of it at this pace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admit_per_second: Option<Rate>,
    /// Turns the waiting room on, and asks for an ALTCHA proof of work to take a place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub proof_of_work: bool,
}

impl GateSettings {
    /// Settings that turn nothing on are the same as none.
    pub(crate) fn if_any(self) -> Option<Self> {
        Some(self).filter(|gate| *gate != Self::default())
    }

    /// The pace of the waiting room, if there is one.
    pub fn room(&self) -> Option<Rate> {
        self.admit_per_second
            .or(self.proof_of_work.then_some(Rate(100)))
    }
}

/// The terms in force, with every default filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    pub per_buyer: Quantity,
    pub opens_at: Option<Moment>,
    pub closes_at: Option<Moment>,
    pub paused: bool,
    pub holds: HoldTerms,
    pub gate: GateSettings,
    pub waiting_list: bool,
    /// How long an order is held that was made for an entry, if that differs.
    pub entry_hold_seconds: Option<Seconds>,
    pub rehearsal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct HoldTerms {
    /// How long an order is held for payment. At 0 it is confirmed at once.
    pub hold_seconds: Seconds,
    /// How long after its making a hold can be extended to.
    pub max_hold_seconds: Seconds,
    /// How many lapsed or self-cancelled holds end a buyer's turn.
    pub max_lapses: Lapses,
}

impl HoldTerms {
    pub fn resolve(
        priced: bool,
        hold: Option<Seconds>,
        longest: Option<Seconds>,
        lapses: Option<Lapses>,
    ) -> Self {
        let hold_seconds = hold.unwrap_or(Seconds(if priced { 900 } else { 0 }));
        Self {
            hold_seconds,
            max_hold_seconds: longest.unwrap_or(Seconds((hold_seconds.0 * 2).min(31_536_000))),
            max_lapses: lapses.unwrap_or(Lapses(3)),
        }
    }
}

impl Terms {
    /// The same terms for an inventory that will never sell again.
    pub(crate) fn ended(self) -> Self {
        Self {
            closes_at: Some(Moment::default()),
            ..self
        }
    }

    pub fn validate(&self) -> Result<(), Refusal> {
        if let (Some(opens), Some(closes)) = (self.opens_at, self.closes_at)
            && closes <= opens
        {
            return Err(Refusal::invalid(
                "closes_at",
                format!("must be after opens_at, {opens}"),
            ));
        }
        if self
            .gate
            .cooldown_seconds
            .is_some_and(|cooldown| cooldown.0 > MAX_COOLDOWN_SECONDS)
        {
            return Err(Refusal::invalid(
                "gate.cooldown_seconds",
                format!("must not pass {MAX_COOLDOWN_SECONDS}"),
            ));
        }
        let HoldTerms {
            hold_seconds: Seconds(hold),
            max_hold_seconds,
            ..
        } = self.holds;
        for (field, seconds) in [
            ("max_hold_seconds", Some(max_hold_seconds)),
            ("entry_hold_seconds", self.entry_hold_seconds),
        ] {
            if seconds.is_some_and(|seconds| seconds.0 < hold) {
                return Err(Refusal::invalid(
                    field,
                    format!("must be at least hold_seconds, {hold}"),
                ));
            }
        }
        Ok(())
    }

    pub fn has_closed(&self, now: Moment) -> bool {
        self.closes_at.is_some_and(|closes_at| closes_at <= now)
    }

    /// Refuses outside the window, and then during a pause.
    pub fn check_open(&self, now: Moment) -> Result<(), Refusal> {
        match (self.opens_at, self.closes_at) {
            (_, Some(closes)) if closes == Moment::default() => {
                Err(Code::Closed.because("sales are over"))
            }
            (_, Some(closes)) if now >= closes => {
                Err(Code::Closed.because(format!("sales closed at {closes}")))
            }
            (Some(opens), _) if now < opens => {
                Err(Code::NotOpen.because(format!("sales open at {opens}")))
            }
            _ if self.paused => Err(Code::Paused.because("sales are paused")),
            _ => Ok(()),
        }
    }
}

/// How much of what a request asks for is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Supply {
    pub free: u64,
    /// Units that come back unless they are paid for.
    pub held: u64,
}

impl Supply {
    pub(crate) const UNLIMITED: Self = Self {
        free: u64::MAX,
        held: 0,
    };

    /// What would be free if no hold were paid for.
    pub(crate) fn potential(self) -> u64 {
        self.free.saturating_add(self.held)
    }

    /// The supply for a request that needs a unit of both.
    pub(crate) fn min(self, other: Self) -> Self {
        let free = self.free.min(other.free);
        Self {
            free,
            held: self.potential().min(other.potential()) - free,
        }
    }

    pub fn check(self, wanted: u32) -> Result<(), Refusal> {
        let Self { free, held } = self;
        let wanted = u64::from(wanted);
        match free {
            _ if free >= wanted => Ok(()),
            _ if free + held >= wanted => Err(Code::AllHeld.because(format!(
                "{free} free and {held} held for payment; unpaid holds come back on sale"
            ))),
            0 => Err(Code::SoldOut.because("sold out")),
            _ => Err(Code::SoldOut.because(format!("only {free} left, and {wanted} asked for"))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    NotOpen,
    Open,
    Paused,
    AllHeld,
    SoldOut,
    Closed,
    Cancelled,
    Archived,
}

impl State {
    /// What a buyer of one unit would be told.
    pub fn of(terms: &Terms, supply: Supply, now: Moment) -> Self {
        match terms
            .check_open(now)
            .and_then(|()| supply.check(1))
            .map_err(|why| why.code)
        {
            Ok(()) => Self::Open,
            Err(Code::NotOpen) => Self::NotOpen,
            Err(Code::Paused) => Self::Paused,
            Err(Code::AllHeld) => Self::AllHeld,
            Err(Code::SoldOut) => Self::SoldOut,
            Err(_) => Self::Closed,
        }
    }
}
