use super::Here;
use crate::base::text;
use crate::cli::Exit;
use crate::cli::context::not_blank;
use crate::mission::live::Setback;

/// Open a prepared mission's seat, once
#[derive(clap::Args)]
pub struct Args {
    /// The mission, as PROMPT.vN
    mission: String,
    /// The person who gave the word. Without one, the exit code is 3
    #[arg(long, value_name = "WHO", num_args = 0..=1)]
    authorized_by: Option<String>,
    /// The agent that passes their word on
    #[arg(long, value_name = "AGENT", value_parser = not_blank)]
    relayed_by: Option<String>,
}

impl Args {
    pub(super) fn run(self, here: &Here<'_>) -> Result<Exit, Setback> {
        let launched = here.missions.launch(
            &self.mission,
            &self.authorized_by.unwrap_or_default(),
            self.relayed_by,
        )?;
        Ok(here.report(launched, |record| {
            let session = record.launch.as_ref().and_then(|launch| launch.seat.session.as_deref());
            here.ui.say(format_args!("launched {}", record.id));
            here.ui.say(format_args!(
                "watch it: tmux attach -t {}",
                text::shell_word(session.unwrap_or_default())
            ));
        }))
    }
}
