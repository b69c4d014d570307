use crate::cli::Context;
use crate::cli::context::not_blank;

/// The flags with which an agent passes on a person's word.
#[derive(clap::Args)]
pub struct Relay {
    /// For an agent that passes a decision on: the person who took it
    #[arg(long, value_name = "NAME", requires = "relayed_by", value_parser = not_blank)]
    person: Option<String>,
    /// The agent that passes on the person's word
    #[arg(long, value_name = "AGENT", requires = "person", value_parser = not_blank)]
    relayed_by: Option<String>,
}

impl Relay {
    /// Acts in the person's name.
    pub fn apply(self, cx: &mut Context<'_>) {
        if let Some(person) = self.person {
            cx.journal.actor.name = person;
        }
        cx.journal.relayed_by = self.relayed_by;
    }
}
