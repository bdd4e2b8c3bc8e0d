//! Reading JSON so that an error names its field, and JSON merge patches (RFC 7396).

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Code, Refusal};

/// The members of a JSON object.
pub type Object = Map<String, Value>;

/// Reads a JSON object.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    // Serde would also fill a struct from an array, by position.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Code::Invalid.because("malformed JSON: expected an object, in braces"));
    }
    serde_json::from_slice(bytes).map_err(|plain| {
        if !plain.is_data() && !plain.to_string().starts_with("number out of range") {
            return Code::Invalid.because(format!("malformed JSON: {plain}"));
        }
        // Tracking the path allocates for every key, so only a failed read pays for it.
        let mut reader = serde_json::Deserializer::from_slice(bytes);
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut reader);
        tracked
            .err()
            .map_or_else(|| Code::Invalid.because(plain.to_string()), located)
    })
}

pub fn from_object<T: DeserializeOwned>(object: Object) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(Value::Object(object)).map_err(located)
}

pub fn to_object(value: &impl Serialize) -> Object {
    match serde_json::to_value(value) {
        Ok(Value::Object(object)) => object,
        _ => unreachable!("only structs with text keys are passed here"),
    }
}

/// The first member in which two values differ.
pub fn difference<T: Serialize>(one: &T, other: &T) -> Option<String> {
    let (one, other) = (to_object(one), to_object(other));
    one.keys()
        .chain(other.keys())
        .find(|name| one.get(*name) != other.get(*name))
        .cloned()
}

/// Turns an error with a path into a refusal that starts with that path.
pub fn located<E: std::fmt::Display>(error: serde_path_to_error::Error<E>) -> Refusal {
    match error.path().iter().next() {
        Some(_) => Refusal::invalid(error.path(), error.inner()),
        None => Code::Invalid.because(error.inner().to_string()),
    }
}

/// `current` with `patch` merged in.
pub fn patched<T: Serialize + DeserializeOwned>(current: &T, patch: &Object) -> Result<T, Refusal> {
    let mut object = to_object(current);
    // A null removes a member, so a misspelt null would otherwise pass unseen. Left in place, it is
    // an unknown field, while a known one is at worst of the wrong type.
    for probe in nulls(patch) {
        match from_object::<T>(probe) {
            Err(refusal) if refusal.detail.contains("unknown field") => return Err(refusal),
            _ => {}
        }
    }
    merge(&mut object, patch);
    from_object(object)
}

/// Each null of a patch, alone within the objects that lead to it. Only the two outer levels have fields.
fn nulls(patch: &Object) -> impl Iterator<Item = Object> {
    let alone = |name: &String, value| Object::from_iter([(name.clone(), value)]);
    patch.iter().flat_map(move |(name, value)| {
        let inner = value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| value.is_null());
        let inner = inner.map(move |(name, _)| Value::Object(alone(name, Value::Null)));
        inner
            .chain(value.is_null().then_some(Value::Null))
            .map(move |value| alone(name, value))
    })
}

fn merge(target: &mut Object, patch: &Object) {
    for (name, value) in patch {
        match value {
            Value::Null => drop(target.remove(name)),
            Value::Object(inner) => {
                let mut merged = match target.remove(name) {
                    Some(Value::Object(existing)) => existing,
                    _ => Object::new(),
                };
                merge(&mut merged, inner);
                target.insert(name.clone(), merged.into());
            }
            _ => drop(target.insert(name.clone(), value.clone())),
        }
    }
}
