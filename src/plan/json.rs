//! Reads plans that are JSON. Agents write these by hand, so any value may have any type.

use serde_json::Value;

use super::outline::paragraphs;
use crate::Result;
use crate::base::parse::{same_key, syntax_error};
use crate::base::text;

/// The one value of a JSON file, or one for each line of JSON Lines.
pub fn values(plan: &str) -> Result<Vec<Value>> {
    let values = serde_json::Deserializer::from_str(plan).into_iter();
    values.map(|value| value.map_err(|cause| syntax_error(&cause))).collect()
}

/// A member that is not `null`, however its key is spelled.
pub fn get<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    let spelled = || object.as_object()?.iter().find(|(name, _)| same_key(key, name));
    object.get(key).or_else(|| Some(spelled()?.1)).filter(|value| !value.is_null())
}

/// A member that is a list. A lone value is a list of one.
pub fn list<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    match get(object, key) {
        Some(Value::Array(items)) => items,
        Some(value) => std::slice::from_ref(value),
        None => &[],
    }
}

/// A member in words. One that is missing is blank.
pub fn text(object: &Value, key: &str) -> String {
    get(object, key).map(words).unwrap_or_default()
}

/// A member that is one of a few words, such as `in-progress`.
pub fn keyword(object: &Value, key: &str) -> String {
    text(object, key).to_lowercase().replace(['_', ' '], "-")
}

/// Any value in words. A list has an item on each line.
pub fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::unix_lines(text.trim()),
        Value::Array(items) => {
            let items = items.iter().map(words).filter(|item| !item.is_empty());
            items.map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}

/// The members called `first`, and then under its own key each other one that is not `known`.
pub fn all_text(object: &Value, first: &[&str], known: &[&str]) -> String {
    let is_known = |key: &str| first.iter().chain(known).any(|it| same_key(it, key));
    let others = object.as_object().into_iter().flatten().filter(|(key, _)| !is_known(key));
    let others = others.map(|(key, value)| titled(key, &words(value)));
    paragraphs(first.iter().map(|key| text(object, key)).chain(others))
}

/// `body` under a title, unless it is blank.
pub fn titled(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{title}:\n{body}") }
}

/// A priority. Those that are no number come last.
pub fn rank(object: &Value) -> f64 {
    text(object, "priority").trim_start_matches(['P', 'p']).parse().unwrap_or(f64::INFINITY)
}
