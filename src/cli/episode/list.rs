use serde::Serialize;

use super::Here;
use crate::Result;
use crate::base::text;
use crate::cli::Exit;
use crate::episode::Listing;

/// List the folder's episodes, oldest first
#[derive(clap::Args)]
pub struct Args {
    /// Only episodes with this status: in_progress, completed, failed, or an imported file's own
    #[arg(long)]
    status: Option<String>,
    /// Only episodes in this domain
    #[arg(long)]
    domain: Option<String>,
    /// Only episodes of this task
    #[arg(long, alias = "task-id", value_name = "ID")]
    task: Option<String>,
}

#[derive(Serialize)]
pub struct Row<'a> {
    id: &'a str,
    status: &'a str,
    eval_rounds: Option<usize>,
    title: &'a str,
    domain: &'a str,
    task_id: Option<&'a str>,
    path: &'a str,
    outcome: &'a str,
    heartbeat: Option<&'a str>,
    imported: bool,
}

impl<'a> From<&'a Listing> for Row<'a> {
    fn from(
        Listing { id, status, eval_rounds, title, domain, task_id, path, outcome, own, .. }: &'a Listing,
    ) -> Self {
        let (heartbeat, imported) = (own.as_ref().map(|own| own.heartbeat.as_str()), own.is_none());
        Self {
            id,
            status,
            eval_rounds: *eval_rounds,
            title,
            domain,
            task_id: task_id.as_deref(),
            path,
            outcome,
            heartbeat,
            imported,
        }
    }
}

impl Args {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let agent = here.folder.agent();
        let plain = |text: &str| text.to_lowercase().replace([' ', '-'], "_");
        let fits = |wanted: &Option<String>, value: Option<&str>| {
            wanted.as_deref().is_none_or(|it| value.map(plain) == Some(plain(it)))
        };
        let rows = agent.in_order().into_iter().map(Row::from).filter(|row| {
            fits(&self.status, Some(row.status))
                && fits(&self.domain, Some(row.domain))
                && fits(&self.task, row.task_id)
        });
        let rows: Vec<Row<'_>> = rows.collect();
        if here.format.json {
            here.ui.json(&rows);
        } else if rows.is_empty() && !agent.listings.is_empty() {
            here.ui.note(
                "no episode matches; `contrail episode stats` names the statuses and domains",
            );
        } else if rows.is_empty() {
            here.ui.note("no episodes; `contrail episode begin` starts one, and `import` takes in existing files");
        } else {
            let cells = |row: &Row<'_>| {
                let rounds = row.eval_rounds.map_or("-".into(), |rounds| rounds.to_string());
                [row.id.into(), row.status.into(), rounds, text::clip(row.title, 60).into_owned()]
            };
            here.ui.table(["ID", "STATUS", "ROUNDS", "TITLE"], rows.iter().map(cells));
        }
        Ok(Exit::DONE)
    }
}
