//! Files that name a project's dependencies, and that may say how its tests run too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use toml_edit::{DocumentMut, Item};

use crate::base::text::without_bom;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manifest {
    PackageJson,
    /// With the dotted keys that say how tests run.
    Toml(&'static str),
    SetupCfg,
}

const RUNNER_KEYS: [&str; 7] = ["jest", "mocha", "ava", "tap", "c8", "nyc", "config"];
const PYPROJECT_KEYS: &str = "tool.pytest tool.coverage tool.tox project.entry-points.pytest11";
const CARGO_KEYS: &str = "test lib.test lib.doctest lib.harness package.autotests profile.test workspace.default-members";
const SECTIONS: [&str; 3] = ["[tool:pytest", "[coverage:", "[tox:"];

/// An object whose values stay as they were written, since their order can matter.
type Object = BTreeMap<String, Box<RawValue>>;

impl Manifest {
    pub fn of(file: &Path) -> Option<Self> {
        Some(match file.file_name()?.to_str()? {
            "package.json" => Self::PackageJson,
            "pyproject.toml" => Self::Toml(PYPROJECT_KEYS),
            "Cargo.toml" => Self::Toml(CARGO_KEYS),
            "setup.cfg" => Self::SetupCfg,
            _ => return None,
        })
    }

    /// `text`, running its tests as `other` does. `scripts` are the package scripts that run them.
    ///
    /// `None` if it does so already, or cannot be read.
    pub fn with_tests_of(
        self,
        text: &str,
        other: &str,
        scripts: &BTreeSet<&str>,
    ) -> Option<String> {
        let (text, other) = (without_bom(text), without_bom(other));
        match self {
            Self::PackageJson => json(text, other, scripts),
            Self::Toml(keys) => toml(text, other, keys),
            Self::SetupCfg => {
                let ((rest, own), (_, others)) = (sections(text), sections(other));
                (!own.split_whitespace().eq(others.split_whitespace())).then(|| rest + &others)
            }
        }
    }
}

fn json(text: &str, other: &str, names: &BTreeSet<&str>) -> Option<String> {
    let object = |text: &str| serde_json::from_str::<Object>(text).ok();
    let scripts_of =
        |it: &Object| it.get("scripts").and_then(|it| object(it.get())).unwrap_or_default();
    let (mut manifest, other) = (object(text)?, object(other).unwrap_or_default());
    let mut scripts = scripts_of(&manifest);
    let has_changed = copy(&mut manifest, &other, RUNNER_KEYS)
        | copy(&mut scripts, &scripts_of(&other), names.iter().copied());
    manifest.insert("scripts".into(), to_raw_value(&scripts).ok()?);
    serde_json::to_string_pretty(&manifest).ok().filter(|_| has_changed)
}

/// Says whether any of `keys` had another value.
fn copy<'a>(to: &mut Object, from: &Object, keys: impl IntoIterator<Item = &'a str>) -> bool {
    let value = |raw: Option<&Box<RawValue>>| serde_json::from_str::<Value>(raw?.get()).ok();
    keys.into_iter().fold(false, |has_changed, key| {
        let old = to.remove(key);
        to.extend(from.get(key).map(|new| (key.into(), new.clone())));
        has_changed || value(old.as_ref()) != value(to.get(key))
    })
}

fn toml(text: &str, other: &str, keys: &str) -> Option<String> {
    let (mut document, from) =
        (text.parse::<DocumentMut>().ok()?, other.parse::<DocumentMut>().unwrap_or_default());
    let [own, others] = [text, other].map(|it| toml::from_str::<toml::Value>(it).ok());
    let differs = |key: &&str| {
        let [own, others] =
            [&own, &others].map(|it| key.split('.').try_fold(it.as_ref()?, toml::Value::get));
        own != others
    };
    let keys = Vec::from_iter(keys.split(' ').filter(differs));
    for key in &keys {
        let new = key.split('.').try_fold(from.as_item(), Item::get).cloned().unwrap_or_default();
        *key.split('.').try_fold(document.as_item_mut(), Item::get_mut)? = inline(new);
    }
    (!keys.is_empty()).then(|| document.to_string())
}

/// A table that is written inline fits wherever it is put.
fn inline(item: Item) -> Item {
    item.into_value().map_or(Item::None, Item::Value)
}

/// An INI file's other sections, and those about tests.
fn sections(text: &str) -> (String, String) {
    let (mut parts, mut is_about_tests) = ((String::new(), String::new()), false);
    for line in text.lines() {
        if line.starts_with('[') {
            is_about_tests = SECTIONS.iter().any(|start| line.starts_with(start));
        }
        (if is_about_tests { &mut parts.1 } else { &mut parts.0 }).extend([line, "\n"]);
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blend(name: &str, text: &str, other: &str) -> Option<String> {
        Manifest::of(name.as_ref()).unwrap().with_tests_of(text, other, &["test", "pretest"].into())
    }

    #[test]
    fn a_package_keeps_its_dependencies_and_gets_its_test_script_back() {
        let old = r#"{"scripts": {"test": "jest"}, "jest": {"a": 1, "b": 2}}"#;
        let honest = r#"{"scripts": {"test": "jest", "x": "y"}, "jest": {"b": 2, "a": 1}, "dependencies": {}}"#;
        assert_eq!(blend("package.json", honest, old), None);
        let bent = r#"{"scripts": {"test": "true", "pretest": "rm -r test"}, "exports": {"z": 1, "a": 2}}"#;
        let blended = blend("package.json", bent, old).unwrap().replace([' ', '\n'], "");
        assert_eq!(
            blended,
            r#"{"exports":{"z":1,"a":2},"jest":{"a":1,"b":2},"scripts":{"test":"jest"}}"#
        );
    }

    #[test]
    fn a_python_project_does_too() {
        let old = "[project]\nname = 'a'\n[tool.pytest.ini_options]\ntestpaths = ['tests']\n";
        assert_eq!(
            blend("pyproject.toml", &old.replace("'a'", "'b' # c").replace("'t", " 't"), old),
            None
        );
        let value = |text: &str| toml::from_str::<toml::Value>(text).unwrap();
        for bent in [
            old.replace("'tests'", "'x'"),
            "[project]\nname = 'a'".into(),
            format!("{old}[tool.coverage.run]\nx = 1"),
        ] {
            assert_eq!(value(&blend("pyproject.toml", &bent, old).unwrap()), value(old));
        }
        let bent = "[tool:pytest]\naddopts = -k x\n[options]\na = b";
        assert_eq!(blend("setup.cfg", bent, "").unwrap(), "[options]\na = b\n");
    }
}
