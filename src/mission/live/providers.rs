//! Reads prompts and traces from whichever provider their domain has.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::langfuse::Langfuse;
use super::{Fault, Missions, Setback};
use crate::base::text;
use crate::journal::OpenStream;
use crate::mission::names::{self, Domain, SpanId, TraceId};
use crate::mission::record::{Pin, Provider};
use crate::mission::trace::TraceRef;
use crate::mission::{Prompt, Trace};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
pub struct Versions {
    pub versions: Vec<u32>,
    #[serde(default)]
    pub labels: Vec<String>,
}

pub struct Pinned {
    pub text: String,
    pub labels: Vec<String>,
}

/// What a provider shows of a trace.
pub struct Sighted {
    pub name: Option<String>,
    pub session: Option<String>,
    pub root: Option<SpanId>,
    pub spans: BTreeSet<SpanId>,
}

impl Missions<'_> {
    /// The domain that holds a prompt, and its versions there. `preferred` settles a tie.
    pub fn locate_prompt(
        &self,
        name: &str,
        only: Option<Domain>,
        preferred: Option<Domain>,
    ) -> Result<Option<(Domain, Versions)>> {
        names::check_prompt_name(name)?;
        let mut holders = Vec::new();
        for domain in
            Domain::ALL.into_iter().filter(|domain| only.is_none_or(|only| only == *domain))
        {
            let mut versions = match self.langfuse(domain, self.provider(domain))? {
                Some(langfuse) => langfuse.versions(name)?,
                None => self.embedded_prompt(domain, name)?.get().map(|prompt| Versions {
                    versions: (1..).take(prompt.texts.len()).collect(),
                    labels: vec!["latest".into()],
                }),
            };
            versions.iter_mut().for_each(|found| found.versions.sort_unstable());
            holders.extend(versions.map(|versions| (domain, versions)));
        }
        if holders.iter().any(|(domain, _)| Some(*domain) == preferred) {
            holders.retain(|(domain, _)| Some(*domain) == preferred);
        }
        // Domains that share one project's keys hold the very same prompt.
        holders.dedup_by(|(later, _), (first, _)| self.share_a_project(*first, *later));
        if holders.len() > 1 {
            let domains = text::list(holders.iter().map(|(domain, _)| domain));
            return Err(Error::input(format!("{name} is in several domains: {domains}"))
                .hint("choose with --domain"));
        }
        Ok(holders.pop())
    }

    pub fn prompt_versions(&self, name: &str, only: Option<Domain>) -> Result<(Domain, Versions)> {
        self.locate_prompt(name, only, None)?.ok_or_else(|| {
            Error::not_found(format!("there is no prompt {name}"))
                .hint("`contrail mission create` makes one")
        })
    }

    /// The text of a mission's version, if the provider still holds what was pinned.
    pub fn prompt(&self, id: &str) -> Result<(Pin, String), Setback> {
        let pin = self.show(id)?.prompt;
        self.pinned_text(&pin).map(|text| (pin, text))
    }

    pub(super) fn pinned_text(&self, pin: &Pin) -> Result<String, Setback> {
        let found = self.text(pin.domain, pin.provider, &pin.name, pin.version)?;
        found.map(|found| found.text).filter(|text| names::sha256(text) == pin.sha256).ok_or_else(
            || {
                let problem = format!(
                    "{} no longer has the text that was pinned (sha256 {})",
                    pin.reference, pin.sha256
                );
                Fault::Changed
                    .of(Error::refused(problem).hint("create a new version, and prepare that"))
            },
        )
    }

    pub(super) fn text(
        &self,
        domain: Domain,
        provider: Provider,
        name: &str,
        version: u32,
    ) -> Result<Option<Pinned>> {
        if let Some(langfuse) = self.langfuse(domain, provider)? {
            return langfuse.text(name, version, true);
        }
        let prompt = self.embedded_prompt(domain, name)?;
        let texts = prompt.get().map_or(&[][..], |prompt| &prompt.texts);
        let labels = Vec::from_iter((texts.len() == version as usize).then(|| "latest".into()));
        Ok(texts
            .get((version as usize).wrapping_sub(1))
            .map(|text| Pinned { text: text.clone(), labels }))
    }

    /// A trace in `only`, else in any domain from `first` on. It waits for one that is not readable yet.
    pub fn locate_trace(
        &self,
        id: &str,
        only: Option<Domain>,
        first: Option<Domain>,
    ) -> Result<(Domain, TraceId, Sighted)> {
        /// Nothing tells a trace that is unknown from one that another program has only just written.
        const STRANGERS_LAG: Duration = Duration::from_secs(4);
        let (id, named) = names::trace_id(id)?;
        let mut domains = named.or(only).map_or(Domain::ALL.to_vec(), |domain| vec![domain]);
        domains.sort_by_key(|domain| Some(*domain) != first);
        let ours = OpenStream::<Trace>::find(self.store(), &id, |it| {
            it.about.id == id && it.about.provider == Provider::Langfuse
        })?;
        if let Some(ours) = ours.as_ref().and_then(OpenStream::get) {
            self.flush(&ours.about, None)?;
        }
        let lag = match domains.iter().any(|domain| self.provider(*domain) == Provider::Langfuse) {
            true if ours.is_some() => self.services.lag,
            true => self.services.lag.min(STRANGERS_LAG),
            false => Duration::ZERO,
        };
        let look = || {
            domains
                .iter()
                .find_map(|domain| {
                    self.sight(*domain, &id).transpose().map(|it| Ok((*domain, it?)))
                })
                .transpose()
        };
        let (domain, sighted) = poll(lag, look)?.ok_or_else(|| {
            Error::not_found(format!("there is no trace {id} that can be read"))
                .hint("check the id and --domain; Langfuse may take a minute to show a new trace")
        })?;
        Ok((domain, id, sighted))
    }

    /// A trace that observations can hang in.
    pub(super) fn rooted_trace(
        &self,
        id: &str,
        only: Option<Domain>,
        first: Option<Domain>,
    ) -> Result<TraceRef> {
        let (domain, id, Sighted { name, session, root, .. }) =
            self.locate_trace(id, only, first)?;
        let root = root.ok_or_else(|| {
            Error::refused(format!("trace {id} has no root observation, so a new one would rename it; nothing was written"))
                .hint("use another trace, or let `create` open one")
        })?;
        Ok(TraceRef {
            reference: domain.trace_reference(&id),
            provider: self.provider(domain),
            domain,
            id,
            name,
            session,
            root,
        })
    }

    fn sight(&self, domain: Domain, id: &str) -> Result<Option<Sighted>> {
        if let Some(langfuse) = self.langfuse(domain, self.provider(domain))? {
            return langfuse.trace(id);
        }
        let trace = self.trace_stream(domain, Provider::Embedded, id)?;
        Ok(trace.get().cloned().map(|Trace { about, spans, .. }| Sighted {
            name: about.name,
            session: about.session,
            root: Some(about.root),
            spans: spans.into_iter().map(|span| span.id).collect(),
        }))
    }

    pub(super) fn provider(&self, domain: Domain) -> Provider {
        if self.services.langfuse.contains_key(&domain) {
            Provider::Langfuse
        } else {
            Provider::Embedded
        }
    }

    /// The client, if `provider` is Langfuse.
    pub(super) fn langfuse(
        &self,
        domain: Domain,
        provider: Provider,
    ) -> Result<Option<Langfuse<'_>>> {
        let client = || {
            let keys = self.services.langfuse.get(&domain).ok_or_else(|| {
                let prefix = domain.name().to_uppercase();
                Error::input(format!("this is kept in Langfuse, and domain {domain} has no keys"))
                    .hint(format!(
                        "set {prefix}_LANGFUSE_PUBLIC_KEY and {prefix}_LANGFUSE_SECRET_KEY"
                    ))
            })?;
            Ok(Langfuse { domain, keys, timeout: self.services.timeout })
        };
        (provider == Provider::Langfuse).then(client).transpose()
    }

    /// The stream, which is empty if there is none yet.
    pub(super) fn embedded_prompt(
        &self,
        domain: Domain,
        name: &str,
    ) -> Result<OpenStream<'_, Prompt>> {
        OpenStream::<Prompt>::find_or_fresh(self.store(), name, |it| it.0 == domain && it.1 == name)
    }

    pub(super) fn trace_stream(
        &self,
        domain: Domain,
        provider: Provider,
        id: &str,
    ) -> Result<OpenStream<'_, Trace>> {
        let is_it = |it: &TraceRef| it.domain == domain && it.provider == provider && it.id == id;
        OpenStream::<Trace>::find_or_fresh(self.store(), id, |it| is_it(&it.about))
    }

    fn share_a_project(&self, one: Domain, other: Domain) -> bool {
        let project = |domain| {
            self.services.langfuse.get(&domain).map(|keys| (&keys.base_url, &keys.public.0))
        };
        project(one).is_some() && project(one) == project(other)
    }
}

/// Looks until something is found, or `wait` is over. The pauses grow, as reads are rationed.
pub fn poll<T>(wait: Duration, look: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(250));
    loop {
        let (left, found) = (wait.saturating_sub(started.elapsed()), look()?);
        if found.is_some() || left.is_zero() {
            return Ok(found);
        }
        std::thread::sleep(pause.min(left));
        pause = (pause * 2).min(Duration::from_secs(8));
    }
}
