//! Reading JSON so that an error names its field, and JSON merge patches (RFC 7396).

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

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
        // Tracking the path allocates for every key, so only a failed read pays for it.
        let refusal = match read_with_path::<T>(bytes) {
            Err(error)
                if error
                    .path()
                    .iter()
                    .all(|segment| !matches!(segment, Segment::Unknown)) =>
            {
                located(error)
            }
            _ => Code::Invalid.because(plain.to_string()),
        };
        if plain.is_data() {
            return refusal;
        }
        Code::Invalid.because(format!("malformed JSON: {refusal}"))
    })
}

fn read_with_path<T: DeserializeOwned>(
    bytes: &[u8],
) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes))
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
    let one = to_object(one);
    let other = to_object(other);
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
    // A null removes a member, so a misspelt one would pass unseen. Reading a text that stops just
    // after the name tells the two apart: a known name fails only because the text has ended.
    for text in openings_of_nulls(patch) {
        if let Err(error) = read_with_path::<T>(text.as_bytes())
            && !error.inner().is_eof()
        {
            return Err(located(error));
        }
    }
    merge(&mut object, patch);
    from_object(object)
}

/// For each null of a patch, the JSON that leads up to it, such as `{"gate":{"proof_of_work":`. Only
/// the two outer levels have fields.
fn openings_of_nulls(patch: &Object) -> Vec<String> {
    let opening = |name: &str| format!("{{{}:", Value::from(name));
    let mut openings = Vec::new();
    for (name, value) in patch {
        match value {
            Value::Null => openings.push(opening(name)),
            Value::Object(members) => {
                let nulls = members.iter().filter(|(_, value)| value.is_null());
                openings.extend(nulls.map(|(inner, _)| opening(name) + &opening(inner)));
            }
            _ => {}
        }
    }
    openings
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
