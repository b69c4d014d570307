//! A plan on disk: its text, the documents beside it, and the repository around it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::night::earlier_nights;
use super::{Imported, Landed, Options, Setting, import, json};
use crate::base::limits;
use crate::flight::live::{Fate, Flights};
use crate::system::{files, input};
use crate::{Result, Timestamp};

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

/// The graph of the plan in `file`, without the tasks that earlier flights have brought into `HEAD`.
pub fn import_file(file: &Path, flights: &Flights<'_>, options: &Options) -> Result<Imported> {
    let (plan, mut setting) =
        (input::read_text(file, limits::GRAPH_BYTES)?, setting(file, &flights.workspace)?);
    let earlier = earlier_nights(flights, setting.file.as_deref())?;
    setting.landed =
        Landed::of(earlier.iter().filter(|it| it.1 == Fate::Merged).map(|it| it.0.flight()));
    import(&plan, options, &setting).map_err(|error| error.within(input::name(file)))
}

pub(super) fn setting(file: &Path, workspace: &Path) -> Result<Setting> {
    let (bare, workspace) = (
        Setting { now: Some(Timestamp::now()), ..Setting::default() },
        &files::resolve(workspace)?,
    );
    let Some(file) = &file.canonicalize().ok().filter(|it| file != "-" && it.is_file()) else {
        return Ok(bare);
    };
    let folder = file.parent().unwrap_or(file);
    let shown = |path: PathBuf| path.strip_prefix(workspace).unwrap_or(&path).display().to_string();
    let documents = DOCUMENTS.iter().filter_map(|name| folder.join(name).canonicalize().ok());
    let is_near =
        |it: &PathBuf| it != file && (it.starts_with(workspace) || !file.starts_with(workspace));
    let state = input::read_typed::<Value>(&folder.with_file_name("state.json")).ok().flatten();
    Ok(Setting {
        file: Some(shown(file.into())),
        documents: documents.filter(is_near).map(shown).collect(),
        current_tag: state.map(|it| json::text(&it, "currentTag")).filter(|tag| !tag.is_empty()),
        ..bare
    })
}
