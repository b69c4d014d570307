use super::Here;
use crate::Result;
use crate::cli::Exit;
use crate::episode::live::Opening;

/// Begin this heartbeat's episode, and print its id
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    naming: Naming,
}

#[derive(clap::Args)]
pub struct Naming {
    /// Name the heartbeat. It gets one episode, and one that an earlier heartbeat left open fails
    #[arg(long, value_name = "ID")]
    heartbeat: Option<String>,
    /// A short title [default: the objective]
    #[arg(long)]
    title: Option<String>,
    /// The area of work [default: general]
    #[arg(long)]
    domain: Option<String>,
    /// The end of the episode's id [default: from the title]
    #[arg(long)]
    slug: Option<String>,
    /// The task, which may span episodes [default: task.DOMAIN.SLUG]
    #[arg(long, alias = "task-id", value_name = "ID")]
    task: Option<String>,
}

impl From<Naming> for Opening {
    fn from(Naming { heartbeat, title, domain, slug, task }: Naming) -> Self {
        Self { heartbeat, domain, slug, task_id: task, title, request: None }
    }
}

impl Args {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let episode = here.folder.begin(self.naming.into())?;
        here.stands(&episode, &episode.id)
    }
}
