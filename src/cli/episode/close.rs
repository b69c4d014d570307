use super::Here;
use crate::Result;
use crate::cli::Exit;
use crate::episode::event::Remarks;

/// Record an obstacle with no way round, which fails the episode whatever its verdict
#[derive(clap::Args)]
pub struct Block {
    /// The episode [default: the open one]
    #[arg(value_name = "ID")]
    episode: Option<String>,
    /// What stands in the way
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

/// Close the episode: completed after a PASS, failed after a blocker or a third FAIL
#[derive(clap::Args)]
pub struct Args {
    /// The episode [default: the open one]
    #[arg(value_name = "ID")]
    episode: Option<String>,
    /// What came of the episode
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    outcome: Option<String>,
    /// What the episode taught [default: the evaluator's reflection]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reflection: Option<String>,
    /// Concrete work that remains; may be repeated
    #[arg(long = "follow-up", value_name = "TEXT", allow_hyphen_values = true)]
    follow_ups: Vec<String>,
    /// Close this todo too, which takes a PASS; may be repeated
    #[arg(long, value_name = "ID")]
    todo_done: Vec<String>,
}

impl Block {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let episode = here.folder.block(self.episode.as_deref(), self.reason)?;
        here.stands(&episode, format_args!("blocked {}", episode.id))
    }
}

impl Args {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let Self { episode, outcome, reflection, follow_ups, todo_done } = self;
        let remarks = Remarks { outcome, reflection, follow_ups, ..Remarks::default() };
        let episode = here.folder.close(episode.as_deref(), remarks, &todo_done)?;
        here.stands(&episode, format_args!("closed {}. {}", episode.id, episode.outcome()))
    }
}
