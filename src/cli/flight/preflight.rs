use std::path::PathBuf;

use super::options::Options;
use super::{menu, read_graph};
use crate::Result;
use crate::base::text;
use crate::cli::config::Config;
use crate::cli::context::Format;
use crate::cli::ui::{self, DIM, GOOD};
use crate::cli::{Context, Exit};
use crate::flight::graph::Route;
use crate::flight::live::{Preflight, safeguards};

/// Try the graph's setup and check in a folder such as a leg gets, and each worker's login
///
/// It takes the flags that `run` would. No turn of an agent is paid for, and nothing is recorded.
/// Exits 4 with the cause if the flight would not get far.
#[derive(clap::Args)]
pub struct Args {
    /// The graph; - is stdin
    dag: PathBuf,
    /// The path to try
    #[arg(long)]
    path: Option<String>,
    /// Do not use the repository's own test command where the graph names no check
    #[arg(long, help_heading = "More settings")]
    no_check: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (flights, graph) = (cx.flights()?, read_graph(&self.dag)?);
        let path = menu::choose_path(cx.ui, &graph, self.path.as_deref())?;
        let route = Route::of(&graph, &path)?;
        let mut settings =
            self.options.for_arming(&route, &Config::load(&cx.journal, &flights.workspace)?)?;
        let (found, route) =
            flights.preflight(graph, path, settings.clone(), !self.no_check, announce)?;
        found.tune(&mut settings);
        if self.format.json {
            cx.ui.json(&found);
            return Ok(Exit::DONE);
        }
        let Preflight { workers, commit, commands, included, .. } = &found;
        let list = |items: &[String]| Some(text::list(items)).filter(|it| !it.is_empty());
        cx.ui.say_tagged(GOOD, "READY", "  no leg's own command has been tried");
        cx.ui.field("workers", list(workers).as_deref());
        cx.ui.field("commit", commit.as_deref().map(|commit| text::first(commit, 12)));
        cx.ui.field("copied in", list(included).as_deref());
        for tried in commands {
            let graph = &route.plan.dag;
            let command = if tried.name == "setup" { &graph.setup } else { &graph.check };
            let tests = tried.tests.map(|count| format!(", with {count}")).unwrap_or_default();
            let command = text::one_line(command.as_deref().unwrap_or_default());
            cx.ui
                .field(tried.name, Some(&format!("passed in {}{tests}: {command}", tried.took_ms)));
        }
        safeguards(&settings, &route)
            .iter()
            .for_each(|(topic, line)| cx.ui.field(topic, Some(line)));
        Ok(Exit::DONE)
    }
}

pub fn announce(step: &str) {
    ui::remark(ui::stderr_style(DIM), "preflight: ", step);
}
