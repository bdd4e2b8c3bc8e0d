//! A train's `source`: what a later import needs to know about where the train came from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The limit of a train's `source`.
const MAX_BYTES: usize = 1000;
/// Names are cut to this many characters, so that they fit.
const MAX_NAME: usize = 60;

pub fn shortened(name: &str) -> &str {
    let end = name.char_indices().nth(MAX_NAME);
    end.map_or(name, |(end, _)| &name[..end])
}

/// A name without its case, accents and spacing, which releases are careless about.
pub fn folded(name: &str) -> String {
    let ascii = deunicode::deunicode(name).to_lowercase();
    ascii.split_whitespace().collect()
}

/// A route's id, short name and long name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RouteNames([String; 3]);

impl RouteNames {
    pub fn new(names: [&str; 3]) -> Self {
        Self(names.map(|name| shortened(name).to_owned()))
    }

    pub fn includes(&self, name: &str) -> bool {
        self.0.iter().any(|it| it == shortened(name))
    }

    /// Two releases mean the same route if they agree on one of these: the id, or both names.
    pub fn keys(&self) -> impl Iterator<Item = [&str; 3]> {
        let [id, short, long] = &self.0;
        let keys = [[id.as_str(), "", ""], ["", short.as_str(), long.as_str()]];
        keys.into_iter().filter(|key| *key != [""; 3])
    }

    /// The keys that unrelated feeds are unlikely to share: an id counts only together with a name.
    pub fn distinctive_keys(&self) -> impl Iterator<Item = [&str; 3]> {
        let [id, short, long] = self.0.each_ref().map(String::as_str);
        let keys = [
            (!short.is_empty()).then_some([id, short, ""]),
            (!long.is_empty()).then_some([id, "", long]),
            Some(["", short, long]).filter(|key| *key != [""; 3]),
            Some([id, short, long]),
        ];
        keys.into_iter().flatten()
    }

    pub fn id(&self) -> &str {
        &self.0[0]
    }

    pub fn is_same_route(&self, other: &Self) -> bool {
        self.keys().any(|key| other.keys().any(|it| it == key))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Source {
    pub agency: String,
    /// Made up by a feed's first import, and passed on by later ones. Release 0.1.0 wrote none.
    pub feed: String,
    /// What `--feed` calls the feed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub number: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<RouteNames>,
    /// The latitude and longitude of as many of its stations as fit, to know them under other names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stations: BTreeMap<String, [f64; 2]>,
}

impl Source {
    /// Release 0.1.0 wrote `AGENCY: PREFIXNAME`, where the name is a number or a trip's id. That can
    /// be taken apart only by trying the agencies and the prefix of this import.
    pub fn parse(text: &str, agencies: &[String], prefix: &str) -> Option<Self> {
        serde_json::from_str(text).ok().or_else(|| {
            let of_agency = |agency: &String| text.strip_prefix(agency)?.strip_prefix(": ");
            let known = agencies.iter().find_map(|it| Some((&**it, of_agency(it)?)));
            let (agency, name) = known.or_else(|| text.split_once(": "))?;
            let (prefix, number) = match name.strip_prefix(prefix) {
                Some(number) => (prefix, number),
                None => ("", name),
            };
            Some(Self {
                agency: agency.into(),
                prefix: prefix.into(),
                number: shortened(number).into(),
                ..Self::default()
            })
        })
    }

    pub fn is_legacy(&self) -> bool {
        self.feed.is_empty()
    }

    pub fn has_number(&self, number: &str) -> bool {
        !number.is_empty() && self.number == shortened(number)
    }

    /// Whether the train is known to have had another number than this one.
    pub fn contradicts(&self, number: &str) -> bool {
        !self.is_legacy()
            && !self.number.is_empty()
            && !number.is_empty()
            && !self.has_number(number)
    }

    pub fn into_text(mut self) -> String {
        loop {
            let text = serde_json::to_string(&self).expect("a source has only text and numbers");
            if text.len() <= MAX_BYTES
                || self.stations.pop_last().is_none() && self.routes.pop().is_none()
            {
                return text;
            }
        }
    }
}
