//! A voucher sale, as its operator defines it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::terms::{GateSettings, HoldTerms, Terms};
use crate::values::{
    Currency, Lapses, MAX_JSON_INTEGER, Money, Quantity, Seconds, Stock, Title, WebAddress,
};
use crate::{Moment, Refusal};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SaleDefinition, example = json!({"stock": 100, "title": "Half-price coffee"}))]
pub struct Sale {
    /// The total. Raise it to restock.
    pub stock: Stock,
    pub title: Option<Title>,
    /// How many held, confirmed and redeemed units one buyer may have.
    #[serde(default = "one")]
    pub per_buyer: Quantity,
    pub opens_at: Option<Moment>,
    pub closes_at: Option<Moment>,
    #[serde(default)]
    pub paused: bool,
    /// The price of one unit.
    pub price: Option<Money>,
    pub currency: Option<Currency>,
    /// How long an order is held for payment: 900 with a price, 0 without.
    pub hold_seconds: Option<Seconds>,
    /// How long after its making a hold can be extended to: twice `hold_seconds`.
    pub max_hold_seconds: Option<Seconds>,
    /// How many lapsed or self-cancelled holds end a buyer's turn: 3.
    pub max_lapses: Option<Lapses>,
    pub gate: Option<GateSettings>,
    /// Where the buyer's page sends a winner. The order's id is added as the parameter `order`.
    pub checkout_url: Option<WebAddress>,
    /// Marks stock that `rushgate rush` may use up.
    #[serde(default)]
    pub rehearsal: bool,
}

pub(crate) fn one() -> Quantity {
    Quantity(1)
}

impl Sale {
    pub fn terms(&self) -> Terms {
        let priced = self.price.is_some_and(|price| price.0 > 0);
        let hold = self.hold_seconds;
        let longest = self.max_hold_seconds;
        Terms {
            per_buyer: self.per_buyer,
            opens_at: self.opens_at,
            closes_at: self.closes_at,
            paused: self.paused,
            holds: HoldTerms::resolve(priced, hold, longest, self.max_lapses),
            gate: self.gate.unwrap_or_default(),
            rehearsal: self.rehearsal,
        }
    }

    pub fn validate(&self) -> Result<(), Refusal> {
        let price = self.price.map_or(0, |price| price.0);
        if price.saturating_mul(self.per_buyer.0.into()) > MAX_JSON_INTEGER {
            let problem = format!("times per_buyer must not pass {MAX_JSON_INTEGER}");
            return Err(Refusal::invalid("price", problem));
        }
        self.terms().validate()
    }

    /// The same sale with its defaults written out, for comparing two definitions.
    pub fn with_defaults(&self) -> Self {
        let Terms { holds, gate, .. } = self.terms();
        Self {
            hold_seconds: Some(holds.hold_seconds),
            max_hold_seconds: Some(holds.max_hold_seconds),
            max_lapses: Some(holds.max_lapses),
            gate: gate.if_any(),
            ..self.clone()
        }
    }
}
