//! Holds a report to its schema, which uses only the few keywords that strict modes take.

use serde_json::Value;

/// The first way in which `report` does not fit `schema`, in words for its author.
pub fn misfit(report: &Value, schema: &Value) -> Option<String> {
    let (report, properties) = (report.as_object()?, schema["properties"].as_object()?);
    if let Some(unknown) = report.keys().find(|key| !properties.contains_key(*key)) {
        return Some(format!("the schema has no {unknown:?}"));
    }
    let is_required =
        |key: &str| schema["required"].as_array().is_some_and(|it| it.contains(&key.into()));
    properties.iter().find_map(|(key, schema)| match report.get(key) {
        None => is_required(key).then(|| format!("{key:?} is missing")),
        Some(value) => (!fits(value, schema)).then(|| format!("{key:?} has to fit {schema}")),
    })
}

fn fits(value: &Value, schema: &Value) -> bool {
    let has_type = match (schema["type"].as_str(), value) {
        (Some("array"), Value::Array(items)) => items.iter().all(|it| fits(it, &schema["items"])),
        (Some("string"), Value::String(_)) | (Some("boolean"), Value::Bool(_)) => true,
        (kind, _) => !matches!(kind, Some("array" | "string" | "boolean")),
    };
    has_type && schema["enum"].as_array().is_none_or(|values| values.contains(value))
}
