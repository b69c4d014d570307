//! Finds the repository's own test command, for a graph that names none.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::base::limits;
use crate::base::toolchain::{Project, Recipe};
use crate::flight::graph::Dag;
use crate::git::Repository;
use crate::system::input;
use crate::worker::is_on_path;

/// `graph`, with the repository's check, setup and caches. `None` if it has no test command.
pub fn with_own_check(graph: &Dag, workspace: &Path) -> Result<Option<Dag>> {
    let workdir =
        graph.workdir.as_deref().unwrap_or_default().trim_start_matches("./").trim_end_matches('/');
    let (folder, repository) = (workspace.join(workdir), Repository::at(workspace));
    // Legs start from what is committed.
    let head = workspace
        .join(".git")
        .exists()
        .then(|| repository.commit_of("HEAD"))
        .transpose()?
        .flatten();
    let files = match &head {
        Some(head) => {
            repository.files_of(head)?.into_iter().map(|file| workspace.join(file)).collect()
        }
        None => near(&folder),
    };
    let project = Project {
        files: files
            .iter()
            .filter_map(|file| Some(file.strip_prefix(&folder).ok()?.into()))
            .collect(),
        read: &|file| input::read_text(&folder.join(file), limits::REPORT_BYTES).ok(),
        is_installed: &is_on_path,
    };
    let Some(Recipe { setup, check, cache, setup_inputs }) = project.recipe() else {
        return Ok(None);
    };
    let mut found = Dag { check: Some(check), setup, ..Dag::default() };
    for glob in cache {
        let sample = Path::new(workdir).join(glob.trim_matches('/').replace('*', "x")).join("x");
        // An environment hides itself from git. Any other cache that git sees would be taken for a leg's work.
        if glob.contains(".venv") || head.is_none() || repository.ignores(&sample)? {
            found.cache.push(if glob.starts_with('/') && !workdir.is_empty() {
                format!("/{workdir}{glob}")
            } else {
                glob
            });
        }
    }
    found.setup_inputs = if found.cache.is_empty() { Vec::new() } else { setup_inputs };
    Ok(Some(graph.checked_as(&found)))
}

/// The files in `folder` and in its folders.
fn near(folder: &Path) -> Vec<PathBuf> {
    walkdir::WalkDir::new(folder)
        .max_depth(2)
        .into_iter()
        .flatten()
        .map(|it| it.into_path())
        .collect()
}
