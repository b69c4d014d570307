use super::options::Options;
use super::progress::Progress;
use super::{Summary, Target};
use crate::Result;
use crate::cli::config::Config;
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::flight::live::{Endpoints, Handle};
use crate::flight::state::settings::Settings;

/// Go on with a flight, from the journal's copy of its graph
///
/// Legs that are still running are adopted, and those that finished meanwhile are collected. The
/// flight keeps its settings unless flags change them. Exits as `run` does, or 3 if the flight
/// already has a driver.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Detach every flight that was flying and has lost its driver, as after a reboot, in any workspace
    #[arg(long, conflicts_with_all = ["flight", "supervise"])]
    all: bool,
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
        if self.all {
            return self.resume_all(cx);
        }
        let mut handle = self.target.open(cx)?;
        if self.supervise {
            let endpoints = Config::load(&cx.journal, handle.workspace())?.notify;
            let has_returned = |code| matches!(code, 0 | 3 | 10..=14);
            return handle
                .supervise(handle.resume_command()?, has_returned, &endpoints)
                .map(|()| Exit::DONE);
        }
        let config = Config::load(&cx.journal, handle.workspace())?;
        let settings = self.options.for_resuming(handle.flight(), &config)?;
        self.flying.fly(cx, &mut handle, settings)
    }

    /// One flight that cannot fly holds no other back.
    fn resume_all(&self, cx: &Context<'_>) -> Result<Exit> {
        let (flights, mut exit) = (cx.flights()?.left_flying()?, Exit::DONE);
        for mut handle in cx.flights()?.left_following()? {
            match handle.start_follower() {
                Ok(()) => cx.ui.note(format_args!(
                    "following the pull request of {} again",
                    handle.flight().stream
                )),
                Err(error) => {
                    cx.ui.error(&error.within(&handle.flight().stream));
                    exit = Exit::FINDINGS;
                }
            }
        }
        if flights.is_empty() {
            cx.ui.note("no flight was left flying");
        }
        for mut handle in flights {
            let (stream, workspace) =
                (handle.flight().stream.clone(), handle.workspace().to_owned());
            let detached = Config::load(&cx.journal, &workspace).and_then(|config| {
                let settings = self.options.for_resuming(handle.flight(), &config)?;
                handle.detach(settings, &config.notify)
            });
            match detached {
                Ok(_) if self.flying.format.json => _ = Summary::new(cx.ui, &handle).print_as(true),
                Ok(_) => cx.ui.say(format_args!("resumed {stream} in {}", workspace.display())),
                Err(error) => {
                    cx.ui.error(&error.within(stream));
                    exit = Exit::FINDINGS;
                }
            }
        }
        Ok(exit)
    }
}

#[derive(clap::Args)]
pub struct Flying {
    /// Fly in the background, and restart the driver if it dies
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub format: Format,
}

impl Flying {
    pub fn fly(
        self,
        cx: &Context<'_>,
        handle: &mut Handle<'_>,
        settings: Settings,
    ) -> Result<Exit> {
        let endpoints = Config::load(&cx.journal, handle.workspace())?.notify;
        if !self.detach {
            fly(handle, settings, &endpoints)?;
            return Ok(Summary::new(cx.ui, handle).print_as(self.format.json));
        }
        let log = handle.detach(settings, &endpoints)?;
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
