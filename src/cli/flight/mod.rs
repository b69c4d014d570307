//! The commands under `contrail flight`.

mod abandon;
mod accept;
mod amend;
mod answer;
mod arm;
mod clean;
mod diff;
mod draft;
mod drop;
mod fork;
mod graph;
mod harvest;
mod import;
mod list;
mod logs;
mod menu;
mod new;
mod next;
pub mod night;
mod options;
mod pause;
mod pr;
mod preflight;
mod progress;
mod rehearse;
mod relay;
mod report;
mod report_card;
mod reroute;
mod resume;
mod retry;
mod revise;
mod run;
mod status;
mod summary;
mod sync;
mod target;
mod validate;
mod why;

use std::path::Path;

pub use self::harvest::{ask_at_gates, show_what_waits};
pub use self::options::FlightOptions;
use self::progress::Progress;
pub use self::resume::fly;
pub use self::summary::Summary;
use self::target::Target;
use super::config::Config;
use super::context::Format;
use super::{Context, Exit};
use crate::Result;
use crate::base::limits;
use crate::base::parse::Findings;
use crate::flight::Status;
use crate::flight::action::Action;
use crate::flight::graph::Dag;
pub use crate::flight::live::read_graph;
use crate::flight::live::{Endpoints, Handle, Observer, Outcome};
use crate::system::input;

const A_NIGHT: &str = "\
After `contrail night`:
report-card   In the morning, read what landed; `why` explains what did not
  retry         Give a failed leg another try; `harvest` asks you for the parked decisions
  resume        Fly on
  pr            Open a pull request; `clean` then removes what is left over

With no FLIGHT, a command takes this workspace's newest. The long name that `list` gives works from any
folder. For a NODE, the start of its id will do.";

/// Fly a graph of milestones in parallel, parking only the decisions that a person must make
#[derive(clap::Subcommand)]
#[command(help_template = super::HELP_TEMPLATE, before_help = A_NIGHT, subcommand_help_heading = "All commands")]
pub enum Command {
    Import(import::Args),
    New(new::Args),
    Draft(draft::Args),
    Validate(validate::Args),
    Menu(menu::Args),
    Rehearse(rehearse::Args),
    Preflight(Box<preflight::Args>),
    Run(Box<run::Args>),
    Pause(pause::Args),
    Resume(Box<resume::Args>),
    Status(status::Args),
    ReportCard(report_card::Args),
    Why(why::Args),
    Logs(logs::Args),
    Diff(diff::Args),
    Graph(graph::Args),
    List(list::Args),
    Harvest(harvest::Args),
    Answer(answer::Args),
    Retry(retry::Args),
    Revise(revise::Args),
    Drop(drop::Args),
    Sync(sync::Args),
    Accept(accept::Args),
    Reroute(reroute::Args),
    Amend(amend::Args),
    Fork(fork::Args),
    Abandon(abandon::Args),
    Pr(pr::Args),
    Clean(clean::Args),
    Arm(Box<arm::Args>),
    Next(next::Args),
    Report(report::Args),
}

impl Command {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        match self {
            Self::New(args) => args.run(cx),
            Self::Import(args) => args.run(cx),
            Self::Draft(args) => args.run(cx),
            Self::Validate(args) => args.run(cx),
            Self::Menu(args) => args.run(cx),
            Self::Rehearse(args) => args.run(cx),
            Self::Preflight(args) => args.run(cx),
            Self::Run(args) => args.run(cx),
            Self::Resume(args) => args.run(cx),
            Self::Pause(args) => args.run(cx),
            Self::Answer(args) => args.run(cx),
            Self::Harvest(args) => args.run(cx),
            Self::Status(args) => args.run(cx),
            Self::Why(args) => args.run(cx),
            Self::Logs(args) => args.run(cx),
            Self::List(args) => args.run(cx),
            Self::Graph(args) => args.run(cx),
            Self::ReportCard(args) => args.run(cx),
            Self::Diff(args) => args.run(cx),
            Self::Pr(args) => args.run(cx),
            Self::Clean(args) => args.run(cx),
            Self::Retry(args) => args.run(cx),
            Self::Accept(args) => args.run(cx),
            Self::Revise(args) => args.run(cx),
            Self::Drop(args) => args.run(cx),
            Self::Sync(args) => args.run(cx),
            Self::Reroute(args) => args.run(cx),
            Self::Amend(args) => args.run(cx),
            Self::Fork(args) => args.run(cx),
            Self::Abandon(args) => args.run(cx),
            Self::Arm(args) => args.run(cx),
            Self::Next(args) => args.run(cx),
            Self::Report(args) => args.run(cx),
        }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        Self(match status {
            Status::Complete => 0,
            Status::NeedsInput => 10,
            Status::Blocked => 11,
            // A run that returns with work left has been cut short.
            Status::Paused | Status::Flying => 12,
            Status::Abandoned => 13,
            Status::Error => 14,
        })
    }
}

/// Carries out a person's action, and then says what came of it and where that leaves the flight.
fn steer(
    cx: &Context<'_>,
    mut handle: Handle<'_>,
    format: &Format,
    action: Action,
) -> Result<Exit> {
    let endpoints = match action {
        Action::Accept { .. } => Config::load(&cx.journal, handle.workspace())?.notify,
        _ => Endpoints::default(),
    };
    let mut progress = Progress::new(handle.flight());
    let (had_work, is_pause) = (
        handle.flight().can_resume(handle.liveness()),
        matches!(action, Action::Pause | Action::Stop),
    );
    let outcome = handle.perform(action, &endpoints, &mut progress)?;
    if let Outcome::Amended(changes) = &outcome {
        changes.iter().for_each(|change| cx.ui.note(change));
    }
    progress.progress(handle.flight());
    std::mem::drop(progress);
    match &outcome {
        Outcome::UpToDate(from) => cx.ui.note(format_args!("the flight has all of {from} already")),
        Outcome::NotMerged { from, failure, log } => {
            cx.ui.error(&sync::refusal(handle.flight(), from, failure, log));
            return Ok(Status::Blocked.into());
        }
        Outcome::NotDropped { nodes, failure, built_on } => {
            cx.ui.error(&crate::flight::explain::not_dropped(nodes, failure, built_on));
            return Ok(Status::Blocked.into());
        }
        Outcome::Added(node) => {
            cx.ui.note(format_args!("that is for the worker, as the leg {node}"))
        }
        _ => {}
    }
    let has_new_work = !had_work && !is_pause && handle.flight().can_resume(handle.liveness());
    if has_new_work
        && !format.json
        && !handle.has_follower()
        && cx.ui.is_interactive()
        && cx.ui.confirm("Fly on now")
    {
        let settings = handle.flight().settings.clone();
        return resume::Flying { detach: true, format: Format::default() }.fly(
            cx,
            &mut handle,
            settings,
        );
    }
    Summary::new(cx.ui, &handle).print_as(format.json);
    Ok(if matches!(outcome, Outcome::FailedAgain(_)) { Status::Blocked.into() } else { Exit::DONE })
}

fn inspect_graph(file: &Path) -> Result<(Dag, Findings)> {
    let text = input::read_text(file, limits::GRAPH_BYTES)?;
    crate::flight::graph::read(&text).map_err(|error| error.within(input::name(file)))
}
