use serde_json::json;

use super::Target;
use crate::Result;
use crate::cli::context::{Format, not_blank};
use crate::cli::{Context, Exit};
use crate::flight::live::{Proposal, Proposed};

/// Push a flight's branch, and open or update its pull request on GitHub, through your `gh`
///
/// It never forces a push. If it cannot go on, it says why, and prints the text for you to use.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// The branch to merge into [default: the one that the flight began on]
    #[arg(long, value_name = "BRANCH", value_parser = not_blank)]
    base: Option<String>,
    /// The name to push under [default: that of the flight's branch]
    #[arg(long, value_name = "BRANCH", value_parser = not_blank)]
    head: Option<String>,
    /// The remote to push to [default: origin]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// Print the title and the text, and do nothing else
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let Self { target, draft, base, head, remote, dry_run, format } = self;
        let (handle, ui) = (target.open(cx)?, cx.ui);
        let text = handle.pull_request("")?;
        let print = || match format.json {
            true => ui.json(&text),
            false => ui.say(format_args!("{}\n\n{}", text.title, text.body)),
        };
        if dry_run {
            print();
            return Ok(Exit::DONE);
        }
        let proposed = handle.propose(&Proposal {
            remote,
            base: base.map(Into::into),
            head: head.map(Into::into),
            draft,
        });
        match proposed.inspect_err(|_| print())? {
            (outcome, url) if format.json => ui.json(&json!({"outcome": outcome, "url": url})),
            (Proposed::Opened, url) => ui.say(format_args!("opened {url}")),
            (Proposed::Updated, url) => ui.say(format_args!("updated {url}")),
            (Proposed::AlreadyMerged, url) => ui.say(format_args!("{url} has been merged already")),
        }
        Ok(Exit::DONE)
    }
}
