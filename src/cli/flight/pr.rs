use super::progress::Progress;
use super::{Summary, Target, steer};
use crate::Result;
use crate::cli::config::Config;
use crate::cli::context::{Format, not_blank};
use crate::cli::{Context, Exit};
use crate::flight::action::Action;
use crate::flight::live::{Handle, Proposal, Proposed};

/// Push a flight's branch, and open or update its pull request on GitHub, through your `gh`
///
/// It never forces a push, and never merges. If it cannot go on, it says why, and prints the text for you to
/// use. A remote that is not on GitHub is only pushed to.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Open the pull request as a draft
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
    /// Stay with the pull request in the background until it is merged or closed, and work in its
    /// reviews, failed checks and conflicts
    #[arg(long, group = "manner")]
    follow: bool,
    /// Make one round of --follow, and return
    #[arg(long, conflicts_with_all = ["unfollow", "dry_run"])]
    once: bool,
    /// Stop following the pull request
    #[arg(long, group = "manner")]
    unfollow: bool,
    /// Be the process behind --follow
    #[arg(long, hide = true, group = "manner")]
    stay: bool,
    /// Print the title and the text, and do nothing else
    #[arg(long, group = "manner")]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let Self {
            target,
            draft,
            base,
            head,
            remote,
            follow,
            once,
            unfollow,
            stay,
            dry_run,
            format,
        } = self;
        if stay {
            cx.journal.relayed_by = Some("its follower".into());
        }
        let (mut handle, ui) = (target.open(cx)?.reconciled(), cx.ui);
        let following =
            |handle: &Handle<'_>| Config::load(&cx.journal, handle.workspace())?.following();
        if unfollow {
            return steer(cx, handle, &format, Action::Unfollow);
        } else if stay {
            return handle.stay(&following(&handle)?).map(|()| Exit::DONE);
        }
        let text = handle.pull_request("")?;
        let print = || match format.json {
            true => ui.json(&text),
            false => ui.say(format_args!("{}\n\n{}", text.title, text.body)),
        };
        if dry_run {
            print();
            return Ok(Exit::DONE);
        }
        // The follower takes in what others have pushed, where a plain push would be refused.
        // A round run on a schedule must not reopen what someone has closed.
        let pull = &handle.flight().pull;
        if !(follow && pull.open().is_some() || once && pull.published.is_some()) {
            let proposal =
                Proposal { remote, base: base.map(Into::into), head: head.map(Into::into), draft };
            match handle.propose(&proposal).inspect_err(|_| print())? {
                _ if format.json && (follow || once) => {}
                proposed if format.json => ui.json(&proposed),
                Proposed::Opened { url } => ui.say(format_args!("opened {url}")),
                Proposed::Updated { url } => ui.say(format_args!("updated {url}")),
                Proposed::AlreadyMerged { url } => {
                    ui.say(format_args!("{url} has been merged already"))
                }
                Proposed::Pushed { remote, branch, said } => {
                    print();
                    ui.note(format_args!("pushed {branch} to {remote}, which gh does not know; propose it there, with the text above"));
                    said.iter().for_each(|line| ui.note(format_args!("{remote} says: {line}")));
                }
            }
        }
        if follow || once {
            if once && handle.flight().pull.open().is_some() {
                handle.follow_once(&following(&handle)?, &mut Progress::new(handle.flight()))?;
            } else if handle.flight().pull.open().is_some() {
                following(&handle).and_then(|_| handle.follow())?;
            }
            Summary::new(ui, &handle).print_as(format.json);
        }
        Ok(Exit::DONE)
    }
}
