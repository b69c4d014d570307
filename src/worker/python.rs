//! Finds where the person's Python would import a project from their own checkout.
//!
//! A check that did so would test the checkout, whatever the leg had done.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::installed::variable;
use crate::system::{files, input};

/// The `PYTHONPATH` by which `commands` import from `folder` all that they would from `workspace`.
pub fn python_path<'a>(
    commands: impl Iterator<Item = &'a str>,
    workspace: &Path,
    folder: &Path,
) -> Option<OsString> {
    let given = Vec::from_iter(env::var_os("PYTHONPATH").iter().flat_map(env::split_paths));
    let sources = environments(commands, workspace).into_iter().flat_map(|it| sources_in(&it));
    let moved = given.iter().cloned().chain(sources).filter_map(|source| {
        let inside = files::resolve(&source).ok().filter(|_| source.is_absolute())?;
        let inside = inside.strip_prefix(workspace).ok()?;
        (!inside.iter().any(|part| part == "site-packages")).then(|| folder.join(inside))
    });
    let moved = Vec::from_iter(moved);
    (!moved.is_empty()).then(|| env::join_paths(moved.into_iter().chain(given)).ok())?
}

/// The prefixes of the Pythons that `commands` may run.
fn environments<'a>(
    commands: impl Iterator<Item = &'a str>,
    workspace: &Path,
) -> BTreeSet<PathBuf> {
    let home = variable("HOME").unwrap_or_default();
    let words = commands.flat_map(|it| it.split([' ', '\n', '"', '\'', '=', ':']));
    let named = words.filter_map(|word| word.split_once("/bin")).map(|(prefix, _)| {
        prefix
            .strip_prefix("~/")
            .or(prefix.strip_prefix("$HOME/"))
            .map_or(prefix.into(), |rest| home.join(rest))
    });
    let on_path = Vec::from_iter(env::var_os("PATH").iter().flat_map(env::split_paths));
    let on_path = on_path
        .into_iter()
        .filter(|it| it.join("python3").exists())
        .map(|it| it.with_file_name(""));
    let usual = [workspace.join(".venv"), workspace.join("venv"), home.join(".local")];
    named
        .chain(on_path)
        .chain(usual)
        .chain(variable("VIRTUAL_ENV"))
        .filter(|it| it.is_absolute())
        .collect()
}

/// The folders from which packages were installed into the environment at `prefix`.
fn sources_in(prefix: &Path) -> Vec<PathBuf> {
    let entries =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let versions = entries(prefix.join("lib"))
        .filter(|it| it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"python")));
    let mut sources = Vec::new();
    for entry in versions.flat_map(|version| entries(version.join("site-packages"))) {
        match entry.extension().and_then(|it| it.to_str()) {
            Some("pth") => sources
                .extend(fs::read_to_string(entry).unwrap_or_default().lines().map(PathBuf::from)),
            Some("dist-info") => {
                let origin = input::read_typed::<serde_json::Value>(&entry.join("direct_url.json"))
                    .ok()
                    .flatten();
                let url =
                    origin.as_ref().and_then(|it| it["url"].as_str()?.strip_prefix("file://"));
                let project = url.map(|it| {
                    PathBuf::from(&*percent_encoding::percent_decode_str(it).decode_utf8_lossy())
                });
                sources.extend(
                    project.map(|it| if it.join("src").is_dir() { it.join("src") } else { it }),
                );
            }
            _ => {}
        }
    }
    sources
}
