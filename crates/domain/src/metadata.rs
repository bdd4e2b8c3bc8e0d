//! A JSON object that a sale or an order carries for the shop.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 8;

/// A JSON object of your own, of up to 4,096 bytes and nested up to 8 deep.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(value_type = Object)]
pub struct Metadata(Arc<RawValue>);

impl Metadata {
    /// The object as JSON, without white space.
    pub fn text(&self) -> &str {
        self.0.get()
    }
}

fn check(value: &Value, depth: usize) -> Result<(), String> {
    let check_inner = |inner| check(inner, depth + 1);
    match value {
        Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => {
            Err(format!("it is nested more than {MAX_DEPTH} deep"))
        }
        Value::Array(elements) => elements.iter().try_for_each(check_inner),
        Value::Object(members) => members.values().try_for_each(check_inner),
        // A whole number that does not fit 64 bits has been rounded by now.
        Value::Number(number)
            if number.is_f64() && number.as_f64().map(f64::abs) >= Some(i64::MAX as f64) =>
        {
            Err("a number in it is too large to be kept exactly; send that as a string".into())
        }
        _ => Ok(()),
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(from)?;
        if !value.is_object() {
            return Err(Error::custom("expected an object, in braces"));
        }
        check(&value, 0).map_err(Error::custom)?;
        let metadata = Self(to_raw_value(&value).map_err(Error::custom)?.into());
        let bytes = metadata.text().len();
        if bytes > MAX_BYTES {
            return Err(Error::custom(format!(
                "expected up to {MAX_BYTES} bytes, not {bytes}"
            )));
        }
        Ok(metadata)
    }
}

/// The order of members makes no difference.
impl PartialEq for Metadata {
    fn eq(&self, other: &Self) -> bool {
        let parse = |metadata: &Self| serde_json::from_str::<Value>(metadata.text()).ok();
        self.text() == other.text() || parse(self) == parse(other)
    }
}

impl Eq for Metadata {}
