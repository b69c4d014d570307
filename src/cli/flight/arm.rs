use std::path::PathBuf;

use super::options::Options;
use super::{Summary, menu, preflight, read_graph, rehearse};
use crate::Result;
use crate::cli::config::Config;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::graph::{Dag, Route};
use crate::flight::live::{ArmRequest, Armed, Handle, safeguards};
use crate::flight::state::settings::Settings;

/// Arm a flight for an outside conductor, which runs the legs with `next` and `report`
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    arming: Arming,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.arming.force.apply(cx);
        let (mut handle, settings) = match self.arming.arm(cx, Pilot::Conductor)? {
            Ok(armed) => armed,
            Err(exit) => return Ok(exit),
        };
        handle.change_settings(settings)?;
        Summary::new(cx.ui, &handle).print_as(self.format.json);
        Ok(Exit::DONE)
    }
}

#[derive(clap::Args)]
pub struct Arming {
    /// The graph; - is stdin
    dag: PathBuf,
    /// The path to fly. Without it, contrail asks on a terminal and refuses elsewhere
    #[arg(long)]
    path: Option<String>,
    /// Start a new flight of this path, which takes over the folder; the old branch is renamed
    #[arg(long, help_heading = "More settings")]
    new: bool,
    /// Do not use the repository's own test command where the graph names no check
    #[arg(long, help_heading = "More settings")]
    no_check: bool,
    #[command(flatten)]
    pub force: Force,
    #[command(flatten)]
    options: Options,
}

pub fn found_check(graph: &Dag) -> String {
    let setup = graph.setup.as_ref().map(|setup| format!(", after `{setup}`")).unwrap_or_default();
    format!("the repository's own, `{}`{setup}", graph.check.as_deref().unwrap_or_default())
}

/// Who is to fly it.
#[derive(Clone, Copy, PartialEq)]
pub enum Pilot {
    Driver { no_preflight: bool },
    Conductor,
}

impl Arming {
    /// The flight and the settings to fly it with, or the exit of a rehearsal that failed.
    pub fn arm<'a>(
        self,
        cx: &'a Context<'_>,
        pilot: Pilot,
    ) -> Result<Result<(Handle<'a>, Settings), Exit>> {
        let (flights, graph) = (cx.flights()?, read_graph(&self.dag)?);
        let path = menu::choose_path(cx.ui, &graph, self.path.as_deref())?;
        let here = std::env::current_dir().unwrap_or_default();
        let below =
            here.strip_prefix(&flights.workspace).ok().filter(|it| !it.as_os_str().is_empty());
        if let Some(below) = below.filter(|_| graph.workdir.is_none()) {
            cx.ui.note(format_args!(
                "commands and agents run at the repository's root; to run them here, give the graph \"workdir\": {below:?}"
            ));
        }
        let config = Config::load(&cx.journal, &flights.workspace)?;
        let settings = self.options.clone().for_arming(&Route::of(&graph, &path)?, &config)?;
        let is_tried =
            pilot == Pilot::Driver { no_preflight: false } && !config.flight.no_preflight;
        Ok(
            match flights.arm(ArmRequest {
                graph,
                path,
                settings: settings.clone(),
                new: self.new,
                base: None,
                conducted: pilot == Pilot::Conductor,
                finds_check: !self.no_check,
                preflight: is_tried.then_some(preflight::announce),
            })? {
                Armed::New(handle) => {
                    cx.ui.note(format_args!(
                        "the graph is sound, and is recorded as {}",
                        handle.flight().stream
                    ));
                    let (settings, graph) =
                        (handle.flight().settings.clone(), &handle.flight().route().plan.dag);
                    if handle.flight().found_check {
                        cx.ui.note(format_args!("check: {}", found_check(graph)));
                    }
                    for (topic, line) in safeguards(&settings, handle.flight().route()) {
                        cx.ui.note(format_args!("{topic}: {line}"));
                    }
                    Ok((handle, settings))
                }
                Armed::Existing(handle) => {
                    let settings = self.options.for_resuming(handle.flight(), &config)?;
                    Ok((handle, settings))
                }
                Armed::TooManyWaves(needed) => {
                    Err(rehearse::too_many_waves(cx.ui, needed, settings.max_waves))
                }
            },
        )
    }
}
