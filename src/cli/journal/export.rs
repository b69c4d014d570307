use crate::Result;
use crate::cli::{Context, Exit};

/// Print the journal, or one stream, as JSON Lines that `import` and `verify --file` read
#[derive(clap::Args)]
pub struct Args {
    /// The stream; flight/PATH means the newest flight of that path in this workspace
    stream: Option<String>,
    /// An export is always JSON
    #[arg(long, hide = true)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let stream = self.stream.map(|name| cx.stream(&name)).transpose()?;
        cx.journal.store.export(stream.as_ref(), |line| {
            cx.ui.say(line);
            cx.ui.still_read()
        })?;
        Ok(Exit::DONE)
    }
}
