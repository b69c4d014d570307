use super::Target;
use crate::cli::{Context, Exit};
use crate::git::Detail;
use crate::{ErrorKind, Result};

/// Show what a flight or one of its legs changed
///
/// For a leg that has not landed, that is the work which was kept.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// One leg
    node: Option<String>,
    /// Only the files, and how much each changed
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (handle, node) = self.target.open_near(cx, self.node)?;
        let (flight, detail) =
            (handle.flight(), if self.stat { Detail::Stat } else { Detail::Patch });
        let changes = match &node {
            Some(node) => {
                let ix = flight.route().locate(node);
                handle.changes_of(
                    flight,
                    ix.map_err(|it| it.with_kind(ErrorKind::NotFound))?,
                    detail,
                )?
            }
            None => handle.changes(detail)?,
        };
        match changes.is_empty() {
            true => cx.ui.note(format_args!(
                "{} has changed nothing",
                node.as_ref().unwrap_or(&flight.name)
            )),
            false => cx.ui.verbatim_bytes(&changes),
        }
        Ok(Exit::DONE)
    }
}
