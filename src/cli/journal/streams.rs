use crate::Result;
use crate::cli::context::Format;
use crate::cli::{Context, Exit};

/// List the streams
#[derive(clap::Args)]
pub struct Args {
    /// Only streams whose names start with this
    #[arg(default_value = "", hide_default_value = true)]
    prefix: String,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (tips, local) =
            cx.journal.store.read(|view| Ok((view.tips(&self.prefix)?, view.local()?)))?;
        if self.format.json {
            let row = |tip: &crate::Tip| {
                let imported = local.is_foreign(&tip.stream);
                serde_json::json!({ "stream": tip.stream, "version": tip.version, "seq": tip.seq, "imported": imported })
            };
            cx.ui.json(&tips.iter().map(row).collect::<Vec<_>>());
        } else if tips.is_empty() {
            cx.ui.note("no streams");
        } else {
            let origin = |stream| if local.is_foreign(stream) { "imported" } else { "here" };
            let rows = tips.iter().map(|tip| {
                [
                    tip.stream.to_string(),
                    tip.version.to_string(),
                    tip.seq.to_string(),
                    origin(&tip.stream).into(),
                ]
            });
            cx.ui.table(["STREAM", "VERSION", "LAST SEQ", "FROM"], rows);
        }
        Ok(Exit::DONE)
    }
}
