//! The embedded provider's prompts: one stream a name, and one event a version.

use PromptEvent as E;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::{Domain, check_prompt_name};
use crate::base::error::require;
use crate::journal::{Machine, Stamp};
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum PromptEvent {
    /// The event's version in its stream is the prompt's.
    VersionCreated { domain: Domain, name: String, text: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompt {
    domain: Domain,
    name: String,
    /// From version 1.
    pub texts: Vec<String>,
}

pub fn repeated(name: &str) -> Error {
    Error::refused(format!("the text is that of the latest version of {name}"))
        .hint("prepare that version, or change the text")
}

impl Machine for Prompt {
    const KIND: &'static str = "prompt";
    const PROJECTION: u32 = 1;
    type Event = PromptEvent;
    type Summary = (Domain, String);

    fn format_of(event: &PromptEvent) -> u32 {
        match event {
            E::VersionCreated { .. } => 1,
        }
    }

    fn admit(prompt: Option<&Self>, event: &PromptEvent, _: &Stamp<'_>) -> Result<()> {
        let PromptEvent::VersionCreated { domain, name, text } = event;
        check_prompt_name(name)?;
        require!(!text.trim().is_empty(), "the prompt is blank"; "write the mission in it");
        let Some(prompt) = prompt else { return Ok(()) };
        require!(prompt.summary() == (*domain, name.clone()), "this stream is another prompt's"; "use `contrail mission create`");
        if prompt.texts.last() == Some(text) { Err(repeated(name)) } else { Ok(()) }
    }

    fn begin(event: PromptEvent, _: &Stamp<'_>) -> Option<Self> {
        let PromptEvent::VersionCreated { domain, name, text } = event;
        Some(Self { domain, name, texts: vec![text] })
    }

    fn apply(&mut self, PromptEvent::VersionCreated { text, .. }: PromptEvent, _: &Stamp<'_>) {
        self.texts.push(text);
    }

    fn summary(&self) -> (Domain, String) {
        (self.domain, self.name.clone())
    }

    fn view(&self) -> impl Serialize {
        self
    }
}
