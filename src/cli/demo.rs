use std::fs;
use std::path::{Path, PathBuf};

use super::flight::{self, Summary};
use super::ui::BOLD;
use super::{Context, Exit};
use crate::base::error::IoContext;
use crate::base::text;
use crate::flight::Status;
use crate::flight::live::{ArmRequest, Armed, Endpoints, Flights};
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::settings::Settings;
use crate::git::Repository;
use crate::system::files::{self, Access};
use crate::worker::Worker;
use crate::{Error, Result};

const FILES: [(&str, &str); 5] = [
    ("dag.json", include_str!("../../docs/examples/demo/dag.json")),
    ("steps.sh", include_str!("../../docs/examples/demo/steps.sh")),
    ("tests/run.sh", include_str!("../../docs/examples/demo/tests/run.sh")),
    ("tests/parse.sh", include_str!("../../docs/examples/demo/tests/parse.sh")),
    ("tests/count.sh", include_str!("../../docs/examples/demo/tests/count.sh")),
];
const PATH: &str = "thin";
const WORKER: &str = "sh steps.sh agent";
const SAMPLE_ANSWER: &str = "format --pick table --predicted 'People will read it' --observed 'The table is easier to scan' --gap none";

/// Fly an example that builds a small program in a scratch repository
///
/// It needs git and the usual Unix tools, and no key, network or set-up. On a terminal it asks you
/// to decide its expensive gate. Elsewhere it prints the commands that do.
#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder [default: a temporary one, which is kept]
    dir: Option<PathBuf>,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (workspace, is_fresh) = write_example(self.dir)?;
        cx.ui.note(format_args!("The demo builds a log summariser in {}\n", workspace.display()));
        let graph = flight::read_graph(&workspace.join(FILES[0].0))?;
        let mut settings =
            Settings { worker: Some(Worker::of(WORKER)), ..Settings::default() }.guarded();
        // The worker is contrail's own script, so it may run on a machine that can confine nothing.
        settings.sandbox.take_if(|sandbox| sandbox.check_here(cx.journal.store.home()).is_err());
        let request = ArmRequest {
            base: None,
            preflight: None,
            graph,
            path: PATH.into(),
            settings: settings.clone(),
            // The journal may remember a demo in a folder of this name, since deleted.
            new: is_fresh,
            conducted: false,
            finds_check: false,
        };
        let (Armed::New(mut handle) | Armed::Existing(mut handle)) =
            (Flights { journal: &cx.journal, workspace }).arm(request)?
        else {
            return Err(Error::failed("the demo failed its rehearsal"));
        };
        flight::fly(&mut handle, settings.clone(), &Endpoints::default())?;
        if cx.ui.is_interactive() && handle.flight().status() == Status::NeedsInput {
            flight::ask_at_gates(cx.ui, &mut handle)?;

            flight::fly(&mut handle, settings, &Endpoints::default())?;
        }

        let (summary, flight) = (Summary::new(cx.ui, &handle), handle.flight());
        let enter = format!("cd {}", text::shell_word(handle.workspace().display()));
        let accept = Vec::from_iter(
            flight.doubted().into_iter().map(|it| flight.command("accept", Some(&it.node))),
        );
        let built = [
            format!("git merge flight/{PATH} && ./logstat sample.log"),
            flight.command("report-card", None),
            format!("contrail replay flight/{PATH} --steps"),
        ];
        let (title, commands) = match flight.status() {
            Status::NeedsInput if flight.board.count(NodeStatus::Parked) == 0 => (
                "The flight is not complete until you have accepted its doubt:",
                [accept, Vec::from(built)].concat(),
            ),
            Status::NeedsInput => (
                "The doubt is yours to accept, and the gate `format` to decide. To answer it and land:",
                [
                    accept,
                    vec![
                        format!("{} {SAMPLE_ANSWER}", flight.command("answer", None)),
                        flight.command("resume", None),
                    ],
                ]
                .concat(),
            ),
            Status::Complete => ("Run what it built, and replay how it got there:", built.into()),
            _ => return Ok(summary.print()),
        };
        summary.headline();
        match flight.status() {
            Status::NeedsInput => flight::show_what_waits(cx.ui, &handle),
            _ => cx.ui.say(""),
        }
        cx.ui.say_tagged(BOLD, title, "");
        [enter].iter().chain(&commands).for_each(|command| summary.command(command));
        Ok(Exit::DONE)
    }
}

/// Makes the scratch repository, or finds it as an earlier demo left it. Says whether it made it.
fn write_example(folder: Option<PathBuf>) -> Result<(PathBuf, bool)> {
    let temporary =
        || tempfile::Builder::new().prefix("contrail-demo-").tempdir().map(|folder| folder.keep());
    let folder = folder
        .map_or_else(|| temporary().doing("create a folder in", &std::env::temp_dir()), Ok)?;
    files::create_dir(&folder, Access::Shared)?;
    let folder = files::resolve(&folder)?;
    let is_ours = |(name, content): &(&str, &str)| {
        fs::read_to_string(folder.join(name)).is_ok_and(|found| found == *content)
    };
    if FILES.iter().all(is_ours) && folder.join(".git").exists() {
        return Ok((folder, false));
    }
    if fs::read_dir(&folder).doing("read", &folder)?.next().is_some() {
        return Err(Error::input(format!("{} is not empty", folder.display()))
            .hint("name a new folder, or none for a temporary one"));
    }
    commit_example(&folder).map(|()| (folder, true))
}

fn commit_example(folder: &Path) -> Result<()> {
    let repository = Repository::at(folder);
    repository.run(["init", "--quiet"])?;
    if !repository.has_identity() {
        repository.run(["config", "user.name", "contrail demo"])?;
        repository.run(["config", "user.email", "contrail@localhost"])?;
    }
    files::create_dir(&folder.join("tests"), Access::Shared)?;
    let others = [(".gitignore", ".ai/\n"), ("CHANGELOG.md", "# Changes\n")];
    for (name, content) in FILES.into_iter().chain(others) {
        fs::write(folder.join(name), content).doing("write", &folder.join(name))?;
    }
    repository.run(["add", "--all", "--force"])?;
    repository.run(["commit", "--quiet", "--no-gpg-sign", "-m", "Plan a log summariser"]).map(drop)
}
