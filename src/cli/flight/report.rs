use std::io::IsTerminal;
use std::path::PathBuf;

use super::Target;
use crate::Result;
use crate::base::limits;
use crate::cli::config::Config;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::attempt::report::Report;
use crate::system::input;

/// For an outside conductor: hand back the report on a claimed node
///
/// contrail then runs the node's check and lands its work. Without --data, --file or --failed, the
/// report is whatever is piped in. One on an attempt that is no longer the running one exits 4.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The node
    node: Option<String>,
    /// The report, as JSON: inline, from a file, or from stdin
    #[arg(long, value_name = "JSON|@FILE|-")]
    data: Option<String>,
    /// A file that holds the report; - is stdin
    #[arg(long, conflicts_with = "data")]
    file: Option<PathBuf>,
    /// The attempt that it is about, from the packet. Needed once there has been more than one
    #[arg(long, value_name = "N", env = "CONTRAIL_ATTEMPT", hide_env_values = true)]
    attempt: Option<u32>,
    /// The work failed, for this reason
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    failed: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let report = self.report()?;
        let (mut handle, node) = self.target.open_node(cx, self.node.clone())?;
        let before = handle.flight().version;
        let report = Report::read(&handle.secrets()?.mask_json(&report))?;
        let endpoints = Config::load(&cx.journal, handle.workspace())?.notify;
        let failed = self.failed.as_deref();
        handle.hand_back(&node, self.attempt, &report, failed, &endpoints)?;
        super::progress::recount(handle.flight(), before);
        super::Summary::new(cx.ui, &handle).print_as(self.format.json);
        Ok(Exit::DONE)
    }

    fn report(&self) -> Result<String> {
        // A piped report that went unread would count as a success, whatever it says.
        let is_piped = self.failed.is_none() && !std::io::stdin().is_terminal();
        Ok(match (&self.file, &self.data) {
            (Some(file), _) => input::read_text(file, limits::REPORT_BYTES)?,
            (None, Some(data)) => input::read_argument(data, limits::REPORT_BYTES)?,
            (None, None) if is_piped => input::read_argument("-", limits::REPORT_BYTES)?,
            (None, None) => String::new(),
        })
    }
}
