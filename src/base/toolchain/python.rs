//! A Python project's commands. It gets an environment of its own, in `.venv`.

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item};

use super::Project;
use crate::base::text::{shell_word, without_bom};

/// What projects call the dependencies of their tests, the most exact first.
const GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
/// Enough test files to tell which runner they are written for.
const SAMPLE: usize = 20;

type Commands = Option<(Option<String>, String)>;

pub fn with_uv(project: &Project<'_>) -> Commands {
    let (runner, manifest) = (runner(project)?, manifest(project));
    let extra = extras(&manifest).map(|name| format!(" --extra {name}"));
    let group = group_in(manifest.get("dependency-groups")).filter(|name| *name != "dev");
    let group = group.map(|name| format!(" --group {name}"));
    let setup = format!("uv sync{}", extra.or(group).unwrap_or_default());
    let runner = if runner == "pytest" { runner } else { format!("python -m {runner}") };
    (project.is_installed)("uv").then(|| (Some(setup), format!("uv run --no-sync {runner}")))
}

pub fn with_poetry(project: &Project<'_>) -> Commands {
    let setup = format!("{} && . .venv/bin/activate && poetry install", environment(""));
    let check = format!(".venv/bin/python -m {}", runner(project)?);
    (project.is_installed)("poetry").then_some((Some(setup), check))
}

pub fn with_pip(project: &Project<'_>) -> Commands {
    let (runner, manifest, mut wanted) = (runner(project)?, manifest(project), Vec::new());
    if project.has("setup.py")
        || ["project", "build-system"].iter().any(|it| manifest.contains_key(it))
    {
        wanted.push(extras(&manifest).map_or("-e .".into(), |name| format!("-e '.[{name}]'")));
    }
    let spellings = |it| {
        [
            format!("requirements-{it}.txt"),
            format!("{it}-requirements.txt"),
            format!("requirements/{it}.txt"),
        ]
    };
    let for_tests = GROUPS.into_iter().flat_map(spellings).find(|file| project.has(file));
    let files = project.has("requirements.txt").then(|| "requirements.txt".into());
    wanted.extend(files.into_iter().chain(for_tests).map(|file: String| format!("-r {file}")));
    let groups = manifest.get("dependency-groups");
    let group = group_in(groups).and_then(|name| groups?.get(name)?.as_array());
    wanted.extend(group.into_iter().flatten().filter_map(|it| it.as_str()).map(shell_word));
    wanted.extend((runner == "pytest").then(|| runner.clone()));
    let setup = match wanted.is_empty() {
        true => environment("--without-pip "),
        false => format!("{} && .venv/bin/pip install -q {}", environment(""), wanted.join(" ")),
    };
    Some((Some(setup), format!(".venv/bin/python -m {runner}")))
}

/// Only the newest Pythons hide an environment from git by themselves.
fn environment(flags: &str) -> String {
    format!("python3 -m venv {flags}.venv && echo '*' > .venv/.gitignore")
}

/// The module that runs the tests, with its arguments. `None` if there are no tests.
fn runner(project: &Project<'_>) -> Option<String> {
    let is_test = |file: &&PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with("_test.py") || name.starts_with("test") && name.ends_with(".py")
    };
    let mut tests = Vec::from_iter(project.files.iter().filter(is_test));
    tests.sort_by_key(|file| file.components().count());
    let folder = tests.first()?.parent().unwrap_or(Path::new(""));
    let settings = ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt"];
    let is_for_unittest = |file: &&PathBuf| {
        (project.read)(file).is_some_and(|it| it.contains("unittest") && !it.contains("pytest"))
    };
    let needs_pytest = project.has_any("pytest.ini conftest.py")
        || settings.iter().any(|file| project.text(file).contains("pytest"))
        || !tests.iter().take(SAMPLE).all(is_for_unittest);
    Some(if needs_pytest {
        "pytest".into()
    } else if folder == "" || project.files.contains(&folder.join("__init__.py")) {
        "unittest".into()
    } else {
        format!("unittest discover -s {}", shell_word(folder.display()))
    })
}

fn manifest(project: &Project<'_>) -> DocumentMut {
    without_bom(&project.text("pyproject.toml")).parse().unwrap_or_default()
}

fn extras(manifest: &DocumentMut) -> Option<&'static str> {
    group_in(manifest.get("project")?.get("optional-dependencies"))
}

fn group_in(table: Option<&Item>) -> Option<&'static str> {
    GROUPS.into_iter().find(|name| table.is_some_and(|table| table.get(name).is_some()))
}
