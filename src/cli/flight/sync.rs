use std::path::Path;

use super::relay::Relay;
use super::{Target, steer};
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::Flight;
use crate::flight::action::Action;
use crate::flight::event::{Failure, FailureKind};
use crate::{Error, Result};

/// Merge the branch that the flight began on into the flight's, so that a fix reaches its legs
///
/// It fetches first, and takes the remote's branch if that is ahead. The graph's check has to pass on the
/// result. A conflict or a red merge becomes a leg for the worker; with no worker, it exits 11.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Another branch, or any commit
    #[arg(long, value_name = "REF")]
    from: Option<String>,
    #[command(flatten)]
    relay: Relay,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.relay.apply(cx);
        steer(cx, self.target.open(cx)?, &self.format, Action::Sync { from: self.from })
    }
}

/// Why `from` was not merged, and what to do about it.
pub fn refusal(flight: &Flight, from: &str, failure: &Failure, log: &Path) -> Error {
    let lines = [format!("{from} was not merged: {}", failure.message)];
    let error =
        Error::failed(Vec::from_iter(lines.into_iter().chain(failure.evidence())).join("\n  "));
    let [branch, from] =
        [flight.branch.as_ref().map_or("", |it| &it.name), from].map(text::shell_word);
    error.hint(match failure.kind {
        FailureKind::Conflict => {
            format!("merge it yourself: `git switch {branch} && git merge {from}`, and switch back")
        }
        _ => format!("mend that, then sync again; the output is in {}", log.display()),
    })
}
