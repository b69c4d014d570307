use super::Here;
use crate::Result;
use crate::cli::Exit;
use crate::episode::handoff::Role;

/// Print what a role is handed, and record that it was
#[derive(clap::Args)]
pub struct Args {
    /// Whose packet
    #[arg(value_parser = Role::ALL.map(Role::name))]
    role: String,
    /// The episode [default: the open one]
    #[arg(value_name = "ID")]
    episode: Option<String>,
    /// Tell the planner of an open thread that no file holds; may be repeated
    #[arg(long = "thread", value_name = "TEXT")]
    threads: Vec<String>,
}

impl Args {
    pub(super) fn run(self, here: &mut Here<'_>) -> Result<Exit> {
        let role = Role::ALL.into_iter().find(|role| role.name() == self.role);
        let role = role.expect("the parser takes only the names of roles");
        let packet = here.folder.packet(self.episode.as_deref(), role, &self.threads)?;
        if here.format.json {
            here.ui.json(&packet)
        } else {
            here.ui.say(packet.prompt().trim_end())
        }
        Ok(Exit::DONE)
    }
}
