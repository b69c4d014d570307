use super::{Summary, Target};
use crate::Result;
use crate::cli::context::{Force, Format};
use crate::cli::journal::point;
use crate::cli::{Context, Exit};

/// Branch a new flight, code included, from a past point of another
///
/// `contrail replay flight/PATH --steps` shows the versions to choose from.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The point to branch from
    #[arg(long, value_name = "VERSION|TIME")]
    at: String,
    /// What to call the new flight, its folder and its branch
    #[arg(long = "as", value_name = "NAME")]
    name: String,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    force: Force,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.force.apply(cx);
        let handle = self.target.open(cx)?.fork(point(&self.at)?, &self.name.as_str().into())?;
        if let Some(origin) = &handle.flight().forked_from {
            let (fork, from, version) = (&handle.flight().stream, &origin.stream, origin.version);
            cx.ui.note(format_args!("forked {fork} from {from} at version {version}"));
        }
        Summary::new(cx.ui, &handle).print_as(self.format.json);
        Ok(Exit::DONE)
    }
}
