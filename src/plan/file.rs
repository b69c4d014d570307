//! A plan on disk: its text, the documents beside it, and the repository around it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Imported, Options, Setting, import, json};
use crate::Result;
use crate::base::limits;
use crate::system::{files, input};

/// What the tools keep beside a plan, from the plan's folder.
const DOCUMENTS: [&str; 16] = [
    "proposal.md",
    "requirements.md",
    "bugfix.md",
    "spec.md",
    "design.md",
    "plan.md",
    "research.md",
    "data-model.md",
    "quickstart.md",
    "contracts",
    "specs",
    "prd.md",
    "progress.txt",
    "../docs/prd.md",
    "../docs/prd.txt",
    "../scripts/prd.txt",
];

/// The graph of the plan in `file`, whose legs will run in a copy of `workspace`.
pub fn import_file(file: &Path, workspace: &Path, options: &Options) -> Result<Imported> {
    let plan = input::read_text(file, limits::GRAPH_BYTES)?;
    let setting = match file.canonicalize().ok().filter(|it| file != "-" && it.is_file()) {
        Some(file) => setting(&file, &files::resolve(workspace)?),
        None => Setting::default(),
    };
    import(&plan, options, &setting).map_err(|error| error.within(input::name(file)))
}

fn setting(file: &Path, workspace: &Path) -> Setting {
    let folder = file.parent().unwrap_or(file);
    let shown = |path: PathBuf| path.strip_prefix(workspace).unwrap_or(&path).display().to_string();
    let documents = DOCUMENTS.iter().filter_map(|name| folder.join(name).canonicalize().ok());
    let is_near =
        |it: &PathBuf| it != file && (it.starts_with(workspace) || !file.starts_with(workspace));
    let state = input::read_typed::<Value>(&folder.with_file_name("state.json")).ok().flatten();
    Setting {
        file: Some(shown(file.into())),
        documents: documents.filter(is_near).map(shown).collect(),
        current_tag: state.map(|it| json::text(&it, "currentTag")).filter(|tag| !tag.is_empty()),
    }
}

/// A check that the files in `workspace` suggest, and the `setup` that it would need.
pub fn likely_check(workspace: &Path) -> Option<(&'static str, Option<&'static str>)> {
    let has = |name: &str| workspace.join(name).exists();
    let package = input::read_typed::<Value>(&workspace.join("package.json")).ok().flatten();
    let script = package.as_ref().and_then(|it| it.pointer("/scripts/test")?.as_str());
    let has_script = script.is_some_and(|script| !script.contains("no test specified"));
    let makefile = std::fs::read_to_string(workspace.join("Makefile")).unwrap_or_default();
    let has_target = |name: &str| makefile.lines().any(|line| line.starts_with(name));
    let is_python = ["pyproject.toml", "pytest.ini", "setup.py"].into_iter().any(has);
    let guesses = [
        (has_script && has("pnpm-lock.yaml"), "pnpm test", Some("pnpm install --frozen-lockfile")),
        (has_script && has("yarn.lock"), "yarn test", Some("yarn install --frozen-lockfile")),
        (has_script && (has("bun.lock") || has("bun.lockb")), "bun run test", Some("bun install")),
        (has_script && has("package-lock.json"), "npm test", Some("npm ci")),
        (has_script, "npm test", Some("npm install")),
        (has("Cargo.toml"), "cargo test", None),
        (has("go.mod"), "go test ./...", None),
        (has("uv.lock"), "uv run pytest", None),
        (has_target("test:"), "make test", None),
        (has_target("check:"), "make check", None),
        (is_python, "pytest", None),
        (has("gradlew"), "./gradlew test", None),
        (has("pom.xml"), "mvn test", None),
        (has("mix.exs"), "mix test", Some("mix deps.get")),
        (has("Package.swift"), "swift test", None),
    ];
    guesses.into_iter().find(|(fits, ..)| *fits).map(|(_, check, setup)| (check, setup))
}
