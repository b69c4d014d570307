use std::path::PathBuf;

use serde_json::json;

use super::inspect_graph;
use crate::Result;
use crate::base::parse::Findings;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::ui::GOOD;
use crate::cli::{Context, Exit};
use crate::flight::graph::Dag;
use crate::system::input::{self};

/// Check a graph, and report every fault at once
///
/// Exits 2 if there are faults. Warnings alone do not fail it.
#[derive(clap::Args)]
pub struct Args {
    /// The graph; - is stdin
    dag: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let name = input::name(&self.dag);
        let inspected = inspect_graph(&self.dag);
        if self.format.json {
            let mut unreadable = Findings::default();
            let (dag, findings) = match &inspected {
                Ok((dag, findings)) => (dag, findings),
                Err(error) => {
                    unreadable.fault("", error.to_string(), error.hints().join("; "));
                    (&Dag::default(), &unreadable)
                }
            };
            let Findings { faults, warnings } = findings;
            cx.ui.json(&json!({ "ok": faults.is_empty(), "nodes": dag.nodes.len(), "paths": dag.paths.len(), "faults": faults, "warnings": warnings }));
        }
        let (dag, findings) = inspected?;
        findings.report(&name)?;
        if !self.format.json {
            let (nodes, paths) =
                (text::count(dag.nodes.len(), "node"), text::count(dag.paths.len(), "path"));
            cx.ui.say_tagged(GOOD, "ok", format_args!(": {nodes}, {paths}"));
        }
        Ok(Exit::DONE)
    }
}
