//! Any shell command as a worker: it reads a packet, and writes its report to a file.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::agent::{Agent, Reader};
use super::{Assignment, Ending, Launch, Reply, Session, Trouble, Unknown, Usage, Usd, Worker};
use crate::base::text;
use crate::{Error, Result};

/// `EX_TEMPFAIL` and `EX_NOPERM`, from sysexits.h.
const TRY_LATER: Ending = Ending::Exited(75);
const NOT_ALLOWED: Ending = Ending::Exited(77);

pub(super) struct ShellCommand<'a> {
    pub worker: &'a Worker,
    pub script: &'a str,
}

impl Agent for ShellCommand<'_> {
    fn program(&self) -> Option<(String, &'static str)> {
        Some((super::program_of(self.script)?, "check its name, and that it is executable"))
    }

    fn check_options(&self) -> Result<()> {
        if self.script.trim().is_empty() || self.script.contains('\0') {
            return Err(Error::input("the worker's command is blank")
                .hint("give claude, codex, acp:COMMAND or a shell command"));
        }
        Ok(())
    }

    fn bills_on_interrupt(&self) -> bool {
        false
    }

    fn how_to_allow(&self, denied: &[String]) -> String {
        super::rules::flags(denied, |tool, _| vec![text::one_line(tool)])
    }

    fn launch(&self, assignment: &Assignment<'_>, folder: &Path) -> Result<Launch> {
        let Worker { model, effort, permission_mode, allow_tools, .. } = self.worker.clone();
        let mut launch =
            Launch { input: assignment.packet.into(), ..Launch::new(self.script, folder) };
        launch.env.push(("CONTRAIL_SCHEMA", assignment.write_strict_schema()?.into()));
        let options = [
            ("CONTRAIL_MODEL", model),
            ("CONTRAIL_EFFORT", effort),
            ("CONTRAIL_PERMISSION_MODE", permission_mode),
            ("CONTRAIL_ALLOW_TOOLS", Some(allow_tools.join(",")).filter(|it| !it.is_empty())),
            ("CONTRAIL_MAX_USD", assignment.max_usd.map(|most| most.dollars().to_string())),
        ];
        launch.env.extend(options.into_iter().filter_map(|(name, it)| Some((name, it?.into()))));
        Ok(launch)
    }

    fn reader(&self, report_file: &Path) -> Box<dyn Reader> {
        Box::new(ReportFile { path: report_file.into(), spent: Usage::default() })
    }
}

/// What a command prints means nothing to contrail. Its report says it all.
struct ReportFile {
    path: PathBuf,
    spent: Usage,
}

#[derive(Default, Deserialize)]
struct Bill {
    tokens: Option<u64>,
    cost_usd: Option<f64>,
    outage: Option<bool>,
}

impl Bill {
    fn of(reply: &Reply) -> Option<Self> {
        serde_json::from_str(reply.report.as_deref()?).ok()
    }
}

impl Reader for ReportFile {
    fn read(&mut self, _line: &[u8]) {}

    fn spent(&mut self, _resumed: Option<&Session>) -> Usage {
        // A report that is being written over parses as nothing, so the last figures stand.
        if let Some(bill) = Reply::from_file(&self.path).ok().as_ref().and_then(Bill::of) {
            let microusd = Usd::from_dollars(bill.cost_usd.unwrap_or(0.0));
            self.spent = Usage { tokens: bill.tokens.unwrap_or(0), microusd };
        }
        self.spent
    }

    /// The usage is left in the report, where it is counted as a node's own command's is.
    fn finish(self: Box<Self>, ending: Ending) -> Result<Reply> {
        let reply = Reply::from_file(&self.path)?;
        let Bill { tokens, cost_usd, outage } = Bill::of(&reply).unwrap_or_default();
        let trouble = match ending {
            TRY_LATER if outage == Some(true) => {
                Some(Trouble::Outage("its worker cannot reach its model".into()))
            }
            TRY_LATER => Some(Trouble::Quota {
                message: "its worker is out of quota".into(),
                resets_at: None,
            }),
            NOT_ALLOWED => Some(Trouble::Login("its worker is not logged in".into())),
            _ => None,
        };
        let unknown = Unknown { tokens: tokens.is_none(), cost: cost_usd.is_none() };
        Ok(Reply { trouble, unknown, ..reply })
    }
}
