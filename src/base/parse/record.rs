//! An object in another program's JSON file, changed in place: its other members keep their order
//! and their spelling.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use super::json::{Members, same_key};
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Record(Vec<(String, Box<RawValue>)>);

impl Record {
    /// A member, whatever the letter case of its key. `null` is as good as none.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let mut members = self.0.iter().filter(|(name, _)| same_key(key, name));
        let Some((_, raw)) = members.next() else { return Ok(None) };
        if members.next().is_some() {
            return Err(Error::input(format!("the key {key:?} is given twice")).hint("keep one"));
        }
        serde_json::from_str(raw.get()).map_err(|_| {
            Error::input(format!("{key:?} has the wrong type"))
                .hint("correct the file; it was not changed")
        })
    }

    /// Text that is not blank.
    pub fn text(&self, key: &str) -> Result<Option<String>> {
        let text = self.get::<String>(key)?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        let raw = to_raw_value(value).expect("plain data serializes");
        match self.0.iter_mut().find(|(name, _)| same_key(key, name)) {
            Some((_, old)) => *old = raw,
            None => self.0.push((key.into(), raw)),
        }
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Members(members) = Members::deserialize(deserializer)?;
        // A nested value is written back as it is, among lines that end in a line feed alone.
        let owned = |raw: &RawValue| RawValue::from_string(raw.get().replace('\r', ""));
        let members = members.into_iter().map(|(key, raw)| Ok((key, owned(raw)?)));
        members.collect::<serde_json::Result<_>>().map(Self).map_err(serde::de::Error::custom)
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, raw)| (key, raw)))
    }
}
