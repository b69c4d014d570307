use std::path::PathBuf;
use std::sync::Arc;

use super::read_graph;
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::ui::BOLD;
use crate::cli::{Context, Exit, Ui};
use crate::flight::graph::{Dag, Id, menu};
use crate::{Error, Result};

/// Show every path of a graph, with no ranking
#[derive(clap::Args)]
pub struct Args {
    /// The graph; - is stdin
    dag: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let dag = read_graph(&self.dag)?;
        if self.format.json {
            cx.ui.json(&menu(&dag))
        } else {
            show(cx.ui, &dag)
        }
        Ok(Exit::DONE)
    }
}

pub fn show(ui: &Ui, dag: &Arc<Dag>) {
    for (at, entry) in menu(dag).into_iter().enumerate() {
        if at > 0 {
            ui.say("");
        }
        ui.say_tagged(
            BOLD,
            entry.id,
            entry
                .archetype
                .map(|archetype| format!(": {}", text::one_line(archetype)))
                .unwrap_or_default(),
        );
        ui.field("thesis", entry.thesis);
        for first in &entry.first {
            ui.field(
                "starts with",
                Some(&format!("{}: {}", first.id, text::headline(first.description))),
            );
            ui.field("hypothesis", first.hypothesis);
        }
        ui.field("leans on", entry.leans_on);
        ui.field("trades away", entry.trades_away);
        let size = [
            (entry.legs, "leg"),
            (entry.cheap_gates, "cheap gate"),
            (entry.expensive_gates, "expensive gate"),
        ];
        ui.field("size", Some(&text::list(size.map(|(count, noun)| text::count(count, noun)))));
    }
}

/// The path that the user gave. With none it asks, if it can, and never picks for them.
pub fn choose_path(ui: &Ui, dag: &Arc<Dag>, given: Option<&str>) -> Result<Id> {
    let ids: Vec<&str> = dag.paths.iter().map(|path| path.id.as_str()).collect();
    match given {
        Some(id) => Ok(dag.path(id)?.id.clone()),
        None if ui.is_interactive() => {
            show(ui, dag);
            Ok(ids[ui.choose("Which path", &ids)?].into())
        }
        None => Err(Error::input("choosing the path is up to you").hint(format!(
            "add --path with one of {}; `contrail flight menu` describes them",
            text::quoted_list(ids)
        ))),
    }
}
