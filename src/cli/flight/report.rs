use std::path::PathBuf;

use super::Summary;
use crate::Result;
use crate::cli::config::Config;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::report::Report;
use crate::{input, limits};

/// For an outside conductor: hand back the report on a claimed node
///
/// contrail then runs the node's check and lands its work. A report on an attempt that is no longer
/// the running one exits 4.
#[derive(clap::Args)]
pub struct Args {
    /// The flight
    flight: String,
    /// The node
    node: String,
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
        let json = match (&self.file, &self.data) {
            (Some(file), _) => input::read_text(file, limits::REPORT_BYTES)?,
            (None, data) => {
                input::read_argument(data.as_deref().unwrap_or_default(), limits::REPORT_BYTES)?
            }
        };
        let mut report = Report::read(&json)?;
        report.attempt = self.attempt.or(report.attempt);
        let mut handle = cx.flight(&self.flight)?;
        let endpoints = Config::load(cx, handle.workspace())?.notify;
        handle.hand_back(
            &self.node.as_str().into(),
            &report,
            self.failed.as_deref(),
            &endpoints,
        )?;
        Summary::new(cx.ui, &handle).print_as(self.format.json);
        Ok(Exit::DONE)
    }
}
