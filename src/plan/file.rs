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
