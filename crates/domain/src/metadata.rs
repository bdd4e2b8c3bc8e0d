//! A JSON object that a sale or an order carries for the shop.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 8;

/// A JSON object of your own, of up to 4,096 bytes and nested up to 8 deep.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(value_type = Object)]
pub struct Metadata(Arc<RawValue>);

impl Metadata {
    /// The object as it was written, so that no number in it is rounded.
    pub fn text(&self) -> &str {
        self.0.get()
    }

    fn parse(&self) -> serde_json::Result<Value> {
        serde_json::from_str(self.text())
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(elements) => 1 + elements.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let metadata = Self(Deserialize::deserialize(from)?);
        let bytes = metadata.text().len();
        if bytes > MAX_BYTES {
            let problem = format!("expected up to {MAX_BYTES} bytes, not {bytes}");
            return Err(Error::custom(problem));
        }
        let value = metadata.parse().map_err(Error::custom)?;
        if !value.is_object() {
            return Err(Error::custom("expected an object, in braces"));
        }
        if depth(&value) > MAX_DEPTH {
            return Err(Error::custom(format!(
                "it is nested more than {MAX_DEPTH} deep"
            )));
        }
        Ok(metadata)
    }
}

/// The order of members and white space make no difference.
impl PartialEq for Metadata {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text() || self.parse().ok() == other.parse().ok()
    }
}

impl Eq for Metadata {}
