use super::Summary;
use super::options::Options;
use super::progress::Progress;
use crate::Result;
use crate::cli::config::Config;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::live::{Endpoints, Handle};
use crate::flight::settings::Settings;

/// Go on with a flight, from the journal's copy of its graph
///
/// Legs that are still running are adopted, and those that finished meanwhile are collected. The
/// flight keeps its settings unless flags change them. Exits as `run` does, or 3 if the flight
/// already has a driver.
#[derive(clap::Args)]
pub struct Args {
    /// The flight
    flight: String,
    #[command(flatten)]
    flying: Flying,
    /// Be the process behind --detach
    #[arg(long, hide = true)]
    supervise: bool,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.force.apply(cx);
        let mut handle = cx.flight(&self.flight)?;
        if self.supervise {
            let endpoints = Config::load(cx, handle.workspace())?.notify;
            let has_returned = |code| matches!(code, 0 | 3 | 10..=14);
            return handle
                .supervise(handle.resume_command()?, has_returned, &endpoints)
                .map(|()| Exit::DONE);
        }
        let config = Config::load(cx, handle.workspace())?;
        let settings = self.options.over(&handle.flight().settings, &config)?;
        self.flying.fly(cx, &mut handle, settings)
    }
}

#[derive(clap::Args)]
pub struct Flying {
    /// Fly in the background, and notify if the driver dies
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    format: Format,
}

impl Flying {
    pub fn fly(
        self,
        cx: &Context<'_>,
        handle: &mut Handle<'_>,
        settings: Settings,
    ) -> Result<Exit> {
        let endpoints = Config::load(cx, handle.workspace())?.notify;
        if !self.detach {
            fly(handle, settings, &endpoints)?;
            return Ok(Summary::new(cx.ui, handle).print_as(self.format.json));
        }
        let mut supervisor = handle.resume_command()?;
        supervisor.arg("--supervise");
        let log = handle.detach(settings, &endpoints, supervisor)?;
        let summary = Summary::new(cx.ui, handle);
        if self.format.json {
            summary.print_as(true);
        } else {
            cx.ui.say(format_args!(
                "{} is flying in the background; its progress goes to {}",
                handle.flight().name,
                log.display()
            ));
            ["status", "pause"]
                .iter()
                .for_each(|verb| summary.command(&handle.flight().command(verb, None)));
        }
        Ok(Exit::DONE)
    }
}

/// Flies in this process, showing progress.
pub fn fly(handle: &mut Handle<'_>, settings: Settings, endpoints: &Endpoints) -> Result<()> {
    let mut progress = Progress::new(handle.flight());
    handle.fly(settings, endpoints, &mut progress)
}
