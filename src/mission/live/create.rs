//! `create`: a person's text becomes a new version, and research on a trace.

use serde::Serialize;

use super::langfuse::Langfuse;
use super::remote::Miss;
use super::{Done, LOCK_WAIT, Missions};
use crate::mission::names::{self, Domain, PromptHash, TraceId};
use crate::mission::prompt::{PromptEvent, repeated};
use crate::mission::trace::{Span, TraceRef};
use crate::{Error, Result};

pub struct Creation {
    pub name: String,
    pub text: String,
    /// Used only if no domain holds the name yet.
    pub domain: Option<Domain>,
    pub trace: Option<String>,
    pub session: Option<String>,
}

#[derive(Serialize)]
pub struct Created {
    pub name: String,
    pub version: u32,
    pub trace: TraceId,
    pub domain: Domain,
    pub reference: String,
    pub sha256: PromptHash,
}

impl Missions<'_> {
    pub fn create(
        &self,
        Creation { name, text, domain, trace, session }: Creation,
    ) -> Result<Done<Created>> {
        names::check_prompt_name(&name)?;
        if text.trim().is_empty() {
            return Err(Error::input("the prompt is blank").hint("write the mission in the file"));
        }
        [&text].into_iter().chain(&session).try_for_each(|text| self.screen(text))?;
        let turn = self.lock(&name, LOCK_WAIT)?;
        let holder = self.locate_prompt(&name, None, domain)?.map(|(holder, _)| holder);
        let domain = holder.or(domain).unwrap_or(Domain::Ceremony);
        let trace = trace.map(|id| self.rooted_trace(&id, None, Some(domain))).transpose()?;
        let version = match self.langfuse(domain, self.provider(domain))? {
            Some(langfuse) => add_version(&langfuse, &name, &text)?,
            None => {
                let mut prompt = self.embedded_prompt(domain, &name)?;
                let created =
                    PromptEvent::VersionCreated { domain, name: name.clone(), text: text.clone() };
                prompt.record(&self.journal.author(), [created])?;
                prompt.state()?.texts.len() as u32
            }
        };
        drop(turn);

        let (reference, sha256) = (domain.prompt_reference(&name, version), names::sha256(&text));
        let research =
            self.research_span(format!("Created {reference} (sha256 {sha256})"), Some(text));
        let trace = trace.unwrap_or_else(|| {
            let id = format!("{:032x}", fastrand::u128(1..));
            let (name, session) = (Some(name.clone()), session.or(Some(name.clone())));
            TraceRef {
                reference: domain.trace_reference(&id),
                root: research.id.clone(),
                provider: self.provider(domain),
                domain,
                id: id.into(),
                name,
                session,
            }
        });
        let shortfalls = self
            .flush(&trace, [Span { prompt: Some((name.clone(), version)), ..research }])?
            .into_values()
            .collect();
        Ok(Done {
            value: Created { name, version, trace: trace.id, domain, reference, sha256 },
            shortfalls,
            warnings: Vec::new(),
        })
    }
}

/// Posting is not idempotent, so after a race or an unclear failure the latest version is read first.
fn add_version(langfuse: &Langfuse<'_>, name: &str, text: &str) -> Result<u32> {
    let latest_with_text = || {
        let Some(latest) =
            langfuse.versions(name)?.and_then(|found| found.versions.into_iter().max())
        else {
            return Result::<_>::Ok(None);
        };
        Ok(langfuse.text(name, latest, false)?.filter(|stored| stored.text == text).map(|_| latest))
    };
    for _ in 0..3 {
        if latest_with_text()?.is_some() {
            return Err(repeated(name));
        }
        match langfuse.create(name, text) {
            Ok(version) => return Ok(version),
            Err(Miss::Status(409)) => {}
            Err(miss @ (Miss::Unreachable | Miss::Status(..500))) => {
                return Err(langfuse.error(miss));
            }
            Err(miss) => {
                return latest_with_text().ok().flatten().ok_or_else(|| langfuse.error(miss));
            }
        }
    }
    Err(langfuse.error(Miss::Status(409)).hint("someone else keeps adding versions; try again"))
}
