use super::ui::{self, PLAIN};
use super::{Context, Exit};
use crate::Result;
use crate::base::limits;
use crate::flight::live::pool;

/// Fly other machines' legs, taken from a Temporal queue
///
/// Whoever can write to the queue can run any command here, as you. Ctrl-C stops the legs that it
/// has, and their flights give them to other workers. It needs a build with the feature `temporal`.
#[derive(clap::Args)]
pub struct Args {
    /// The server, as HOST:PORT. The namespace, TLS and API key follow Temporal's own settings
    #[arg(long, value_name = "ADDRESS")]
    temporal: String,
    /// The task queue
    #[arg(long, value_parser = super::context::not_blank)]
    queue: String,
    /// How many legs to run at once
    #[arg(short, long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::JOBS)))]
    jobs: u32,
}

impl Args {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let tell = |line: &str| ui::remark(PLAIN, "", line);
        pool::serve(cx.journal.store.home(), &self.temporal, &self.queue, self.jobs as usize, tell)
            .map(|()| Exit::DONE)
    }
}
