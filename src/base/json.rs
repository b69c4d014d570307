//! Writing JSON, and what serde's attributes need to keep it short and checked.

use std::ops::Range;

use serde::Serialize;
use serde_json::Value;

/// Our types are plain data with text for keys, which always serializes.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data serializes")
}

/// Indented JSON with a final newline, as projection files hold it.
pub fn to_pretty_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("plain data serializes") + "\n"
}

/// The last JSON object in `prose` that is not inside another, and where it is.
pub fn last_object(prose: &str) -> Option<(Range<usize>, Value)> {
    let (mut from, mut last) = (0, None);
    while let Some(start) = prose[from..].find('{').map(|at| from + at) {
        let mut values = serde_json::Deserializer::from_str(&prose[start..]).into_iter::<Value>();
        from = start + 1;
        if let Some(Ok(object)) = values.next() {
            from = start + values.byte_offset();
            last = Some((start..from, object));
        }
    }
    last
}

/// For `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The conversions for `#[serde(into = "String", try_from = "String")]`, from `Display` and `FromStr`.
macro_rules! as_text {
    ($($name:ty),+) => {$(
        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::Error;

            fn try_from(text: String) -> $crate::Result<Self> {
                text.parse()
            }
        }
    )+};
}
pub(crate) use as_text;
