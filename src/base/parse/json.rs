//! A forgiving walk over hand-written JSON that notes every fault with its place.
//!
//! serde stops at the first fault and wants keys spelled exactly. Here `null` means absent, a
//! key's letter case and separators do not matter, and a key given twice is a fault.

use std::cell::RefCell;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Findings;
use crate::base::{limits, text};
use crate::{Error, Result};

/// Parses `text` and hands its top value to `read`.
pub fn read_json<T>(text: &str, read: impl FnOnce(Spot<'_>) -> T) -> Result<(T, Findings)> {
    let raw = serde_json::from_str(text).map_err(|cause| syntax_error(&cause))?;
    check_depth(text)?;
    let findings = RefCell::default();
    let value = read(Spot { raw, place: String::new(), findings: &findings });
    Ok((value, findings.into_inner()))
}

pub fn syntax_error(cause: &serde_json::Error) -> Error {
    Error::input(format!("not valid JSON: {cause}"))
        .hint("JSON needs double quotes, and allows no comments or trailing commas")
}

/// Refuses valid JSON that is nested past the limit.
pub fn check_depth(json: &str) -> Result<()> {
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limits::JSON_DEPTH {
            let problem =
                format!("the JSON is nested deeper than the limit of {}", limits::JSON_DEPTH);
            return Err(Error::input(problem).hint("flatten it"));
        }
    }
    Ok(())
}

/// A value at a known place. Asking it for the wrong type records a fault and gives nothing.
pub struct Spot<'a> {
    raw: &'a RawValue,
    place: String,
    findings: &'a RefCell<Findings>,
}

impl<'a> Spot<'a> {
    pub fn fault(&self, problem: impl Into<String>, hint: impl Into<String>) {
        self.findings.borrow_mut().fault(&self.place, problem, hint);
    }

    pub fn raw(&self) -> &'a str {
        self.raw.get()
    }

    pub fn is_list(&self) -> bool {
        self.raw().starts_with('[')
    }

    pub fn is_object(&self) -> bool {
        self.raw().starts_with('{')
    }

    pub fn text(&self) -> Option<String> {
        self.parse("text", "put it in double quotes")
    }

    pub fn flag(&self) -> Option<bool> {
        self.parse("true or false", "write true or false, without quotes")
    }

    pub fn count(&self) -> Option<u64> {
        // Programs that know only floats write 60 as 60.0.
        match self.raw().strip_suffix(".0").map(str::parse) {
            Some(Ok(count)) => Some(count),
            _ => self.parse("a whole number", "write digits alone, without quotes"),
        }
    }

    pub fn number(&self) -> Option<f64> {
        self.parse("a number", "write it without quotes or units")
    }

    pub fn list(&self) -> impl ExactSizeIterator<Item = Spot<'a>> + use<'a> {
        let items: Vec<&RawValue> = self.parse("a list", "put it in [ ]").unwrap_or_default();
        let (place, findings) = (self.place.clone(), self.findings);
        let spot = move |(index, raw)| Spot { raw, place: format!("{place}[{index}]"), findings };
        items.into_iter().enumerate().map(spot)
    }

    /// The members of an object whose keys should be among `known`.
    pub fn fields(&self, known: &[&'static str]) -> Fields<'a> {
        let Members(members) = self.parse("an object", "put it in { }").unwrap_or_default();
        let mut fields =
            Fields { members: Vec::new(), place: self.place.clone(), findings: self.findings };
        for (key, raw) in members {
            let mut findings = self.findings.borrow_mut();
            match known.iter().find(|name| same_key(name, &key)) {
                Some(name) if fields.members.iter().any(|(seen, _)| seen == name) => {
                    findings.fault(&fields.place_of(name), "the key is given twice", "keep one");
                }
                Some(name) => fields.members.push((name, raw)),
                None => {
                    let hint = match text::nearest(&key, known.iter().copied()) {
                        Some(name) => format!("did you mean {name:?}?"),
                        None => format!("the keys here are {}", text::quoted_list(known)),
                    };
                    findings.warn(&self.place, format!("unknown key {key:?}"), hint);
                }
            }
        }
        fields
    }

    fn parse<T: Deserialize<'a>>(&self, wanted: &str, hint: &str) -> Option<T> {
        let value = serde_json::from_str(self.raw()).ok();
        if value.is_none() {
            // The value itself stays out of the message: it could be a credential.
            let found = match self.raw().bytes().next() {
                Some(b'{') => "an object",
                Some(b'[') => "a list",
                Some(b'"') if wanted == "text" => "a broken \\u escape",
                Some(b'"') => "text",
                _ => &text::clip(self.raw(), 24),
            };
            self.fault(format!("expected {wanted}, found {found}"), hint);
        }
        value
    }
}

/// An object's members, under their known names.
pub struct Fields<'a> {
    members: Vec<(&'static str, &'a RawValue)>,
    place: String,
    findings: &'a RefCell<Findings>,
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<Spot<'a>> {
        let (_, raw) =
            self.members.iter().find(|(name, raw)| *name == key && raw.get() != "null")?;
        Some(Spot { raw, place: self.place_of(key), findings: self.findings })
    }

    /// A member whose absence is a fault.
    pub fn need(&self, key: &str) -> Option<Spot<'a>> {
        let spot = self.get(key);
        if spot.is_none() {
            self.findings.borrow_mut().fault(
                &self.place_of(key),
                "is missing",
                format!("add {key:?}"),
            );
        }
        spot
    }

    /// Optional text. Blank text is as good as none.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key)?.text().filter(|text| !text.trim().is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.flag()
    }

    pub fn count(&self, key: &str) -> Option<u64> {
        self.get(key)?.count()
    }

    pub fn list(&self, key: &str) -> impl Iterator<Item = Spot<'a>> + use<'a> {
        self.get(key).map(|spot| spot.list()).into_iter().flatten()
    }

    fn place_of(&self, key: &str) -> String {
        if self.place.is_empty() { key.into() } else { format!("{}.{key}", self.place) }
    }
}

/// `leads_to`, `leadsTo` and `Leads To` are one key.
pub fn same_key(known: &str, given: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(known).eq(letters(given))
}

/// An object's members in order, repeats included, which a map would hide.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
