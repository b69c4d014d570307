use std::path::PathBuf;
use std::sync::Arc;

use super::import::{refuse_taken, write_graph};
use super::menu;
use crate::base::json::to_pretty_json;
use crate::base::sandbox::Sandbox;
use crate::base::{limits, text};
use crate::cli::config::Config;
use crate::cli::sandbox_options::SandboxOptions;
use crate::cli::ui::{BOLD, DIM};
use crate::cli::worker_options::WorkerOptions;
use crate::cli::{Context, Exit, Ui};
use crate::flight::graph::Dag;
use crate::plan::{Drafting, ROUNDS};
use crate::system::input;
use crate::worker::{Usage, Usd};
use crate::{Error, Result};

/// Have an agent read the repository, and draft a graph with two or three paths to a goal
///
/// It ranks no path and flies nothing. The agent works in a copy of HEAD, which is thrown away.
#[derive(clap::Args)]
pub struct Args {
    /// What should be true at the end; @FILE reads it from a file, and - from stdin
    goal: String,
    /// The file to make
    #[arg(short, long, value_name = "FILE", default_value = "dag.json")]
    output: PathBuf,
    /// Write over that file if it exists
    #[arg(long)]
    force: bool,
    /// How long the agent has for each answer
    #[arg(long, value_name = "SECS", default_value_t = 1800, value_parser = clap::value_parser!(u64).range(1..))]
    timeout_secs: u64,
    /// Stop the agent when the draft has cost this many US dollars [default: 10]
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    max_usd: Option<Usd>,
    #[command(flatten)]
    worker: WorkerOptions,
    #[command(flatten)]
    sandbox: SandboxOptions,
}

fn dollars(text: &str) -> Result<Usd, &'static str> {
    let amount = text.parse::<f64>().ok().filter(|amount| amount.is_finite() && *amount > 0.0);
    amount.map(Usd::from_dollars).ok_or("give an amount above zero")
}

impl Args {
    pub fn run(mut self, cx: &mut Context<'_>) -> Result<Exit> {
        let (ui, workspace) = (cx.ui, cx.flights()?.workspace);
        refuse_taken(&self.output, self.force)?;
        self.worker.anchor(&std::env::current_dir().unwrap_or_default());
        let config = Config::load(&cx.journal, &workspace)?;
        let worker = self.worker.or(config.worker).over(None);
        let worker = worker.ok_or_else(|| {
            Error::input("a draft needs an agent").hint("add --worker claude, or another")
        })?;
        let drafting = Drafting {
            goal: &input::read_argument(&self.goal, limits::PROMPT_BYTES)?,
            worker: &worker,
            workspace: &workspace,
            timeout_secs: self.timeout_secs,
            cap: self.max_usd,
            sandbox: self.sandbox.leeway().or(config.leeway).over(Some(Sandbox::standard())),
            home: cx.journal.store.home(),
        };
        let (dag, spent) = drafting.run(|round, faults| match faults.len() {
            0 => ui.note("the agent is reading the repository"),
            faults => {
                let faults = text::count(faults, "fault");
                ui.note(format_args!("round {round} of {ROUNDS}: sent back {faults}"));
            }
        })?;
        // A graph that was paid for is not lost to a file that cannot be written.
        write_graph(&self.output, &dag, self.force)
            .inspect_err(|_| ui.verbatim(&to_pretty_json(&dag)))?;
        let dag = Arc::new(dag);
        menu::show(ui, &dag);
        show_commands(ui, &dag);
        let file = text::shell_word(self.output.display());
        let cost = if spent == Usage::default() { String::new() } else { format!(" ({spent})") };
        ui.say(format_args!(
            "\nwrote {file}{cost}; read it, and then fly the path that you choose:"
        ));
        let worker = text::shell_word(&worker.program);
        ui.say(format_args!("    contrail flight run {file} --path PATH --worker {worker}"));
        Ok(Exit::DONE)
    }
}

/// Each in full, since an agent wrote them.
fn show_commands(ui: &Ui, dag: &Dag) {
    let mut commands = vec![("setup".to_owned(), &dag.setup), ("check".to_owned(), &dag.check)];
    for node in &dag.nodes {
        let page = node.gate.as_ref().and_then(|gate| gate.artifact.as_ref());
        let own = [("run", &node.run), ("check", &node.check)].into_iter();
        let own = own.chain(page.map(|page| ("artifact", &page.run)));
        commands.extend(own.map(|(what, command)| (format!("{}, {what}", node.id), command)));
    }
    ui.say("");
    ui.say_tagged(BOLD, "The graph's commands:", "");
    for (place, command) in commands {
        if let Some(command) = command {
            ui.say_tagged(DIM, format_args!("  {place}: "), text::hanging(command, "      "));
        }
    }
}
