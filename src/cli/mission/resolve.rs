use serde_json::json;

use super::Here;
use crate::Result;
use crate::base::text;
use crate::cli::Exit;
use crate::mission::names::{self, Domain};

/// Print a prompt's versions and labels, or a trace's name, session and size
#[derive(clap::Args)]
pub struct Args {
    /// A prompt's name, or a trace's id
    #[arg(value_name = "PROMPT|TRACE")]
    subject: String,
    /// Look only in this domain: ceremony, story, creative or eng
    #[arg(long)]
    domain: Option<Domain>,
}

impl Args {
    pub(super) fn run(self, here: &Here<'_>) -> Result<Exit> {
        let (ui, name) = (here.ui, &self.subject);
        if names::trace_id(name).is_err() {
            let (domain, found) = here.missions.prompt_versions(name, self.domain)?;
            let shown = json!({"kind": "prompt", "domain": domain, "name": name, "versions": found.versions, "labels": found.labels});
            return Ok(here.print(&shown, |_| {
                ui.say(format_args!("prompt {name}"));
                ui.field("domain", Some(domain.name()));
                ui.field("versions", Some(&text::list(found.versions.iter().rev())));
                ui.field("labels", Some(&text::list(&found.labels)));
            }));
        }
        let (domain, id, trace) = here.missions.locate_trace(name, self.domain, None)?;
        let shown = json!({"kind": "trace", "domain": domain, "id": id, "reference": domain.trace_reference(&id),
            "name": trace.name, "session": trace.session, "root": trace.root, "observations": trace.spans.len()});
        Ok(here.print(&shown, |_| {
            ui.say(format_args!("trace {id}"));
            ui.field("domain", Some(domain.name()));
            ui.field("name", trace.name.as_deref());
            ui.field("session", trace.session.as_deref());
            ui.field("observations", Some(&trace.spans.len().to_string()));
        }))
    }
}
