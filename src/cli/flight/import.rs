use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::arm::found_check;
use crate::base::error::IoContext;
use crate::base::json::to_pretty_json;
use crate::base::{limits, text};
use crate::cli::config::Config;
use crate::cli::{Context, Exit};
use crate::flight::graph::Dag;
use crate::flight::live::with_own_check;
use crate::plan::{self, Format, Imported, Options};
use crate::system::files::{self, Access};
use crate::{Error, Result};

/// Turn a plan from Task Master, spec-kit, Kiro, OpenSpec, beads or Ralph, or a checklist, into a graph
///
/// The graph has the plan's open work on one path, `main`. Whatever was skipped or guessed is listed on
/// stderr. Exits 4 if nothing is open.
#[derive(clap::Args)]
pub struct Args {
    /// The plan, such as tasks.md, tasks.json, issues.jsonl or prd.json; - is stdin
    plan: PathBuf,
    /// Write the graph to this file, and not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write over that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args)]
pub struct Reading {
    /// The command that has to pass at every landing [default: the repository's own test command]
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Have no check, so that there is only the agent's word for its work
    #[arg(long, conflicts_with = "check")]
    pub no_check: bool,
    /// The command that prepares each new folder, such as 'npm ci'
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Files that a leg may add and may not change, such as test/; may be repeated
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// Ignored files that stay when a folder is used again, such as node_modules/; may be repeated
    #[arg(long, value_name = "GLOB")]
    cache: Vec<String>,
    /// Run the setup again only when such a file changes, such as package.json; may be repeated
    #[arg(long = "setup-input", value_name = "GLOB")]
    setup_inputs: Vec<String>,
    /// The plan's format [default: told from its content]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// For Task Master: the tag to take [default: the current one]
    #[arg(long)]
    tag: Option<String>,
    /// For spec-kit: fly the user stories side by side
    #[arg(long)]
    parallel: bool,
    /// For Kiro: take the optional tasks too
    #[arg(long)]
    optional: bool,
}

impl Reading {
    /// The flags, over `contrail.toml`.
    pub fn options(self, config: &Config) -> Options {
        let Self {
            format,
            check,
            no_check,
            setup,
            protect,
            cache,
            setup_inputs,
            tag,
            parallel,
            optional,
        } = self;
        let options = config.flight.under(Options {
            format,
            check,
            setup,
            protect,
            cache,
            setup_inputs,
            tag,
            parallel,
            optional,
        });
        Options { check: options.check.filter(|_| !no_check), ..options }
    }
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let Self { plan, output, force, reading } = self;
        let (ui, flights, no_check) = (cx.ui, cx.flights()?, reading.no_check);
        let output = output.filter(|file| file != Path::new("-"));
        if let Some(file) = &output {
            if files::resolve(file)? == files::resolve(&plan)? {
                return Err(
                    Error::input("the graph would replace the plan").hint("name another file")
                );
            }
            refuse_taken(file, force)?;
        }
        let options = reading.options(&Config::load(&cx.journal, &flights.workspace)?);
        let imported = plan::import_file(&plan, &flights, &options)?;
        let (mut notes, Imported { dag, format, .. }) = (imported.all_notes(), imported);
        if dag.nodes.is_empty() {
            let notes = String::from_iter(notes.iter().map(|note| format!("\n  {note}")));
            return Err(Error::refused(format!("nothing in this plan is open{notes}"))
                .hint("there is nothing to fly; add a task, or reopen one"));
        }
        let found = if dag.check.is_none() && !no_check {
            with_own_check(&dag, &flights.workspace)?
        } else {
            None
        };
        notes.extend(found.as_ref().map(|dag| format!("the check is {}", found_check(dag))));
        let dag = found.unwrap_or(dag);
        match &output {
            Some(file) => write_graph(file, &dag, force)?,
            None => ui.verbatim(&graph_text(&dag)?),
        }
        notes.iter().for_each(|note| ui.note(format_args!("note: {}", text::one_line(note))));
        if dag.check.is_none() {
            ui.note("note: nothing will check the legs' work; add --check COMMAND");
        }
        let tasks: usize = dag.nodes.iter().map(|node| node.source.len()).sum();
        let (tasks, legs) = (text::count(tasks, "open task"), text::count(dag.nodes.len(), "leg"));
        format
            .iter()
            .for_each(|format| ui.note(format_args!("read as {format}: {tasks} in {legs}")));
        if let Some(file) = output.map(|file| text::shell_word(file.display())) {
            ui.say(format_args!("wrote {file}; read it, and then fly it:"));
            let flag = if no_check { " --no-check" } else { "" };
            ui.say(format_args!(
                "    contrail flight run {file} --path main --worker claude{flag}"
            ));
        }
        Ok(Exit::DONE)
    }
}

pub fn refuse_taken(file: &Path, force: bool) -> Result<()> {
    let folder = file.parent().filter(|folder| *folder != Path::new(""));
    if file.is_dir() || folder.is_some_and(|folder| !folder.is_dir()) {
        return Err(Error::input(format!("{} cannot be made as a file", file.display()))
            .hint("name a file in a folder that exists"));
    }
    if !force && file.symlink_metadata().is_ok() {
        return Err(Error::input(format!("{} is taken, and is left alone", file.display()))
            .hint("name another file with -o, or add --force"));
    }
    Ok(())
}

pub fn write_graph(file: &Path, dag: &Dag, force: bool) -> Result<()> {
    let text = graph_text(dag)?;
    if force {
        return files::replace(file, text.as_bytes(), Access::Shared);
    }
    File::create_new(file).and_then(|mut it| it.write_all(text.as_bytes())).doing("write", file)
}

fn graph_text(dag: &Dag) -> Result<String> {
    let text = to_pretty_json(dag);
    limits::check_size("the graph", text.len(), limits::GRAPH_BYTES).map(|()| text)
}
