//! JSON that is written back as it was read: keys in their order, values in their own spelling.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::base::parse::Members;

#[derive(Clone)]
pub enum Node {
    Object(Vec<(String, Node)>),
    List(Vec<Node>),
    Scalar(Box<RawValue>),
}

impl Node {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let raw: &RawValue = serde_json::from_str(json)?;
        Ok(if raw.get().starts_with('{') {
            let Members(members) = serde_json::from_str(json)?;
            let member = |(key, raw): (String, &RawValue)| Ok((key, Self::parse(raw.get())?));
            Self::Object(members.into_iter().map(member).collect::<serde_json::Result<_>>()?)
        } else if raw.get().starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json)?;
            Self::List(items.iter().map(|raw| Self::parse(raw.get())).collect::<Result<_, _>>()?)
        } else {
            Self::Scalar(raw.to_owned())
        })
    }

    pub fn of(value: &impl Serialize) -> Self {
        Self::parse(&crate::base::json::to_json(value)).expect("what serde has written is JSON")
    }

    /// Of two members with one key, a harness reads the last.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Object(members) = self else { return None };
        members.iter_mut().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// A member, which is added last if it is missing. `None` if this is not an object.
    pub fn get_or(&mut self, key: &str, empty: Self) -> Option<&mut Self> {
        if let (None, Self::Object(members)) = (self.get(key).map(drop), &mut *self) {
            members.push((key.into(), empty));
        }
        self.get_mut(key)
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn items_mut(&mut self) -> &mut [Self] {
        if let Self::List(items) = self { items } else { &mut [] }
    }

    pub fn text(&self) -> Option<String> {
        let Self::Scalar(raw) = self else { return None };
        serde_json::from_str(raw.get()).ok()
    }

    /// Drops the children that `is_dropped` picks, and says whether that took the last of them.
    pub fn prune(&mut self, mut is_dropped: impl FnMut(&mut Self) -> bool) -> bool {
        match self {
            Self::Object(members) if !members.is_empty() => {
                members.retain_mut(|(_, value)| !is_dropped(value));
                members.is_empty()
            }
            Self::List(items) if !items.is_empty() => {
                items.retain_mut(|item| !is_dropped(item));
                items.is_empty()
            }
            _ => false,
        }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Object(members) => {
                serializer.collect_map(members.iter().map(|(key, value)| (key, value)))
            }
            Self::List(items) => items.serialize(serializer),
            Self::Scalar(raw) => raw.serialize(serializer),
        }
    }
}
