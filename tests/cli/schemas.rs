//! The published schemas. Every event that a test records is held to those of its own format.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jsonschema::Validator;
use serde_json::Value;

pub const NEWEST_FORMAT: u64 = 3;

/// A file or folder of `journal-format/`.
pub fn published(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("journal-format").join(path)
}

pub fn folder(format: u64) -> PathBuf {
    if format == 1 { published("schemas") } else { published(&format!("schemas/v{format}")) }
}

pub fn schema(format: u64, name: &str) -> Value {
    let text = fs::read_to_string(folder(format).join(format!("{name}.schema.json"))).unwrap();
    serde_json::from_str(&text).unwrap()
}

pub fn validator(format: u64, name: &str) -> Arc<Validator> {
    static BUILT: Mutex<BTreeMap<(u64, String), Arc<Validator>>> = Mutex::new(BTreeMap::new());
    let build = || Arc::new(jsonschema::validator_for(&schema(format, name)).unwrap());
    Arc::clone(BUILT.lock().unwrap().entry((format, name.into())).or_insert_with(build))
}

/// Whether an event line fits the schemas of `format`.
pub fn fits(event: &Value, format: u64) -> bool {
    let (kind, _) = event["stream"].as_str().unwrap().split_once('/').unwrap();
    let name = format!("{kind}-events");
    let has_kind = || folder(format).join(format!("{name}.schema.json")).exists();
    validator(format, "envelope").is_valid(event)
        && (kind == "note" || has_kind() && validator(format, &name).is_valid(event))
}

/// Asserts that an event fits the format that it is stamped with, and each later one.
pub fn assert_fits_its_format(event: &Value) {
    for format in event["format"].as_u64().unwrap()..=NEWEST_FORMAT {
        assert!(fits(event, format), "format {format} has no such event: {event}");
    }
}
