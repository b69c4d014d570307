use super::relay::Relay;
use super::{Summary, progress};
use crate::base::text;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};
use crate::flight::Status;
use crate::flight::event::FailureKind;
use crate::flight::live::Synced;
use crate::{Error, Result};

/// Merge the branch that the flight began on into the flight's, so that a fix reaches its legs
///
/// The graph's check has to pass on the result. Exits 11 if it does not, or if the two conflict, and
/// 3 while the flight has a driver.
#[derive(clap::Args)]
pub struct Args {
    /// The flight
    flight: String,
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
        let relayed_by = self.relay.apply(cx);
        let mut handle = cx.flight(&self.flight)?;
        let before = handle.flight().version;
        match handle.sync(self.from, relayed_by)? {
            Synced::Merged => progress::recount(handle.flight(), before),
            Synced::UpToDate(from) => {
                cx.ui.note(format_args!("the flight has all of {from} already"))
            }
            Synced::Failed { from, failure, log } => {
                let lines = [format!("{from} was not merged: {}", failure.message)];
                let error = Error::failed(
                    Vec::from_iter(lines.into_iter().chain(failure.evidence())).join("\n  "),
                );
                let branch = handle.flight().branch.as_ref().map_or("", |it| &it.name);
                let [branch, from] = [branch, &from].map(text::shell_word);
                cx.ui.error(&error.hint(match failure.kind {
                    FailureKind::Conflict => format!("merge it yourself: `git switch {branch} && git merge {from}`, and switch back"),
                    _ => format!("mend that, then sync again; the output is in {}", log.display()),
                }));
                return Ok(Status::Blocked.into());
            }
        }
        Summary::new(cx.ui, &handle).print_as(self.format.json);
        Ok(Exit::DONE)
    }
}
