//! Reading JSON so that an error names its field, and JSON merge patches (RFC 7396).

use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;

use indexmap::IndexMap;
use serde::de::{DeserializeOwned, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{Code, Refusal};

/// No field lies deeper, so a longer path only shows nesting that is too deep.
const MAX_PATH_SEGMENTS: usize = 16;

/// How deep a patch can name a field, as in `items.vip.price`.
const FIELD_LEVELS: usize = 3;
/// No field lies below a longer name, and each null below one would copy it.
const MAX_NAME_BYTES: usize = 64;

/// The members of a JSON object.
pub type Object = Map<String, Value>;

/// Reads a JSON object.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    // Serde would also fill a struct from an array, by position.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Code::Invalid.because("malformed JSON: expected an object, in braces"));
    }
    serde_json::from_slice(bytes).map_err(|plain| {
        // A number that is too large also counts as a syntax error, but its field is worth naming.
        let is_well_formed = || {
            str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
        };
        if !plain.is_data() && !is_well_formed() {
            return Code::Invalid.because(format!("malformed JSON: {plain}"));
        }
        // Tracking the path allocates for every key, so only a failed read pays for it.
        let mut reader = serde_json::Deserializer::from_slice(bytes);
        match serde_path_to_error::deserialize::<_, T>(&mut reader) {
            Err(error) if error.path().iter().count() <= MAX_PATH_SEGMENTS => located(error),
            _ => Code::Invalid.because(plain.to_string()),
        }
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
    for probe in nulls(patch, FIELD_LEVELS) {
        let text = Value::from(probe.clone()).to_string();
        let opening = text.trim_end_matches('}').trim_end_matches("null");
        if serde_json::from_str::<T>(opening).is_err_and(|error| !error.is_eof()) {
            from_object::<T>(probe)?;
        }
    }
    merge(&mut object, patch);
    from_object(object)
}

/// Each null in the outer `levels` of a patch, alone within the objects that lead to it.
fn nulls(patch: &Object, levels: usize) -> Vec<Object> {
    let alone = |name: &String, value| Object::from_iter([(name.clone(), value)]);
    let mut found = Vec::new();
    for (name, value) in patch {
        match value {
            Value::Null => found.push(alone(name, Value::Null)),
            Value::Object(members) if levels > 1 && name.len() <= MAX_NAME_BYTES => {
                let inner = nulls(members, levels - 1).into_iter();
                found.extend(inner.map(|null| alone(name, null.into())));
            }
            _ => {}
        }
    }
    found
}

/// For `#[serde(deserialize_with)]`: reads an object's members in their order. A name that comes twice
/// is refused, where a plain map would silently keep the last.
pub(crate) fn distinct_members<'de, D, K, V>(from: D) -> Result<IndexMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Eq + Hash + fmt::Display,
    V: Deserialize<'de>,
{
    struct Members<K, V>(PhantomData<(K, V)>);

    impl<'de, K, V> Visitor<'de> for Members<K, V>
    where
        K: Deserialize<'de> + Eq + Hash + fmt::Display,
        V: Deserialize<'de>,
    {
        type Value = IndexMap<K, V>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object with a member for each name")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
            let mut members = IndexMap::new();
            while let Some((name, value)) = object.next_entry::<K, V>()? {
                if members.contains_key(&name) {
                    return Err(Error::custom(format!("`{name}` is defined twice")));
                }
                members.insert(name, value);
            }
            Ok(members)
        }
    }

    from.deserialize_map(Members(PhantomData))
}

fn merge(target: &mut Object, patch: &Object) {
    target.retain(|name, _| patch.get(name) != Some(&Value::Null));
    for (name, value) in patch {
        match value {
            Value::Null => {}
            Value::Object(inner) => {
                let mut merged = match target.get_mut(name).map(Value::take) {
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
