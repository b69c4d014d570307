use super::trim::setting;
use crate::Result;
use crate::cli::context::Format;
use crate::cli::ui::{BAD, GOOD};
use crate::cli::{Exit, Ui};
use crate::tracker::check::Checked;
use crate::tracker::live::OpenTracker;
use crate::tracker::live::config::Config;
use crate::tracker::trim::Policy;

/// Lint the tracker; exit 1 if anything is wrong
#[derive(clap::Args)]
pub struct Args {
    /// The most that the file may hold [default: INFLIGHT_MAX_BYTES, else 64000]
    #[arg(long, value_name = "N")]
    max_bytes: Option<usize>,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, ui: &Ui, tracker: &mut OpenTracker<'_>) -> Result<Exit> {
        let mut checked =
            tracker.check(setting(self.max_bytes, "MAX_BYTES", Policy::DEFAULT.max_bytes))?;
        let config = Config::load(&tracker.paths)
            .inspect_err(|error| checked.findings.push(error.to_string()));
        let Checked { entries, untagged, open, bytes, headline_cost, findings } = &checked;
        if self.format.json {
            ui.json(&checked);
        } else {
            let audit = config.unwrap_or_default().audit;
            for (name, globs) in
                [("ignore_branches", audit.ignore_branches), ("ignore_repos", audit.ignore_repos)]
            {
                if !globs.is_empty() {
                    ui.say(format_args!(
                        "note  audit.{name} leaves out {}",
                        crate::base::text::list(globs)
                    ));
                }
            }
            ui.say(format_args!(
                "{entries} entries, {untagged} untagged, {open} open, {bytes} bytes, headline cost {headline_cost}"
            ));
            findings.iter().for_each(|finding| ui.say_tagged(BAD, "FAIL  ", finding));
            if findings.is_empty() {
                ui.say_tagged(GOOD, "OK", "");
            }
        }
        Ok(if findings.is_empty() { Exit::DONE } else { Exit::FINDINGS })
    }
}
