//! Delivers what the journal already has: observations to their trace, and relations to their episode.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::langfuse::Langfuse;
use super::providers::poll;
use super::remote::Miss;
use super::{Done, LOCK_WAIT, Missions};
use crate::journal::{Machine, OpenStream};
use crate::mission::event::MissionEvent;
use crate::mission::names::{Domain, SpanId};
use crate::mission::record::Record;
use crate::mission::trace::{Kind, Span, TraceEvent, TraceRef};
use crate::mission::{Mission, Trace};
use crate::{Error, ErrorKind, Result, Timestamp};

impl Missions<'_> {
    pub fn observe(
        &self,
        id: &str,
        kind: Kind,
        summary: String,
        detail: Option<String>,
    ) -> Result<Done<Record>> {
        [&summary].into_iter().chain(&detail).try_for_each(|text| self.screen(text))?;
        let mut mission = self.open(id, LOCK_WAIT)?;
        // A seat that never saw the first try end will try again.
        mission.write(|stream| {
            match kind == Kind::Return
                && stream.state()?.has_observed(kind, &summary, detail.as_ref())
            {
                true => Ok(()),
                false => stream.record(
                    &self.journal.author(),
                    MissionEvent::Observed { kind, summary, detail },
                ),
            }
        })?;
        crate::journal::warn_if_unwritten(self.project(&mut mission));
        self.deliver(&mut mission)
    }

    /// Adds research to a trace, with no mission.
    pub fn research(
        &self,
        trace: &str,
        domain: Option<Domain>,
        summary: String,
        detail: Option<String>,
    ) -> Result<Done<TraceRef>> {
        [&summary].into_iter().chain(&detail).try_for_each(|text| self.screen(text))?;
        let trace = self.rooted_trace(trace, domain, None)?;
        let shortfalls = self.flush(&trace, Some(self.research_span(summary, detail)))?;
        Ok(Done::owing(trace, shortfalls.into_values().collect()))
    }

    /// Sends everything that is owed, for one mission or for all. Gives how many things it delivered.
    pub fn sync(&self, only: Option<&str>) -> Result<Done<usize>> {
        let owing = |all: Vec<super::Summary>| {
            all.into_iter().filter(|it| it.undelivered > 0).map(|it| it.id).collect()
        };
        let ids: Vec<_> = match only {
            Some(id) => vec![self.show(id)?.id],
            None => owing(self.list()?),
        };
        let (before, mut shortfalls, mut flushed) = (self.owed()?, Vec::new(), Vec::new());
        for id in ids {
            let mut mission = self.open(&id, LOCK_WAIT)?;
            shortfalls.extend(self.hold(&mut mission)?);
            let delivered = self.deliver(&mut mission)?;
            shortfalls.extend(delivered.shortfalls);
            flushed.push(delivered.value.trace.id);
        }
        for Trace { about, .. } in self.owing::<Trace>(|it| only.is_none() && it.undelivered > 0)? {
            if !flushed.contains(&about.id) {
                shortfalls.extend(self.flush(&about, None)?.into_values());
            }
        }
        Ok(Done::owing(before.saturating_sub(self.owed()?), shortfalls))
    }

    /// How many observations and relations are still to be delivered, with a mission or without.
    pub fn owed(&self) -> Result<usize> {
        let (mut spans, mut relations) = (BTreeSet::new(), 0);
        for mission in self.owing::<Mission>(|it| it.undelivered > 0)? {
            relations += mission.record.episode.relations.iter().filter(|it| !it.held).count();
            spans.extend(mission.unsent.into_keys());
        }
        let traces = self.owing::<Trace>(|it| it.undelivered > 0)?;
        spans.extend(traces.into_iter().flat_map(|trace| trace.undelivered.into_keys()));
        Ok(spans.len() + relations)
    }

    fn owing<M: Machine + Clone>(&self, owes: impl Fn(&M::Summary) -> bool) -> Result<Vec<M>> {
        self.store().read(|view| {
            let (entries, local) = (view.summaries::<M>("")?, view.local()?);
            let owing =
                entries.iter().filter(|it| owes(&it.summary) && !local.is_foreign(&it.stream));
            owing.map(|entry| view.load::<M>(&entry.stream)?.state().cloned()).collect()
        })
    }

    pub(super) fn research_span(&self, summary: String, detail: Option<String>) -> Span {
        let (id, by) =
            (format!("{:016x}", fastrand::u64(1..)), Some(self.journal.actor.name().into()));
        Span {
            id: id.into(),
            kind: Kind::Research,
            at: Timestamp::now(),
            by,
            summary,
            detail,
            prompt: None,
        }
    }

    /// Takes a mission's unsent observations to its trace, and records how each fared.
    pub(super) fn deliver(&self, mission: &mut OpenStream<'_, Mission>) -> Result<Done<Record>> {
        let _turn = self.lock(&format!("deliver {}", mission.state()?.record.id), LOCK_WAIT)?;
        mission.catch_up()?;
        let Mission { record, mut unsent, .. } = mission.state()?.clone();
        let spans: Vec<Span> =
            record.observations.iter().filter_map(|it| unsent.remove(it.id.as_ref()?)).collect();
        let failed = self.flush(&record.trace, spans.clone())?;
        for Span { id, .. } in spans {
            let error = failed.get(&id).cloned();
            self.record(mission, &self.driver(), MissionEvent::ObservationSent { id, error })?;
        }
        Ok(Done::owing(mission.state()?.record.clone(), failed.into_values().collect()))
    }

    /// Journals `spans` in their trace, and sends all that Langfuse lacks. Says why, for each that it could not.
    pub(super) fn flush(
        &self,
        about: &TraceRef,
        spans: impl IntoIterator<Item = Span>,
    ) -> Result<BTreeMap<SpanId, String>> {
        let _turn = self.lock(&about.id, LOCK_WAIT)?;
        let mut trace = self.trace_stream(about.domain, about.provider, &about.id)?;
        let new = spans.into_iter().filter(|span| !trace.get().is_some_and(|it| it.has(&span.id)));
        let opened = trace.get().is_none().then(|| TraceEvent::TraceOpened(about.clone()));
        let events: Vec<TraceEvent> =
            opened.into_iter().chain(new.map(TraceEvent::SpanAdded)).collect();
        trace.record(&self.driver(), events)?;

        let Trace { spans, undelivered, .. } = trace.state()?.clone();
        let (mut failed, mut trouble) = (BTreeMap::new(), None);
        for span in spans {
            let Some(tried) = undelivered.get(&span.id) else { continue };
            // One failure speaks for the rest, which keeps their order and spares a timeout for each.
            if trouble.as_ref().is_none_or(|error: &Error| error.kind() == ErrorKind::Input) {
                let langfuse = self.langfuse(about.domain, about.provider);
                trouble = langfuse
                    .and_then(|it| {
                        it.map_or(Ok(()), |it| self.send(&it, &mut trace, about, &span, *tried))
                    })
                    .err();
            }
            if let Some::<&Error>(error) = trouble.as_ref() {
                failed.insert(
                    span.id,
                    format!("the {} observation was not sent: {error}", span.kind),
                );
            }
        }
        Ok(failed)
    }

    /// Resending a span may duplicate it, so one that was `tried` is looked for until that try has settled.
    fn send(
        &self,
        langfuse: &Langfuse<'_>,
        trace: &mut OpenStream<'_, Trace>,
        about: &TraceRef,
        span: &Span,
        tried: Option<Timestamp>,
    ) -> Result<()> {
        let mut record = |event| trace.record(&self.driver(), [event]);
        let id = || span.id.clone();
        if let Some(settled_at) = tried
            && self.has_arrived(langfuse, about, span, settled_at)?
        {
            return record(TraceEvent::SpanDelivered { span: id() });
        }
        let after = |lag: Duration| Timestamp::now().plus_secs(lag.as_secs());
        record(TraceEvent::SendStarted { span: id(), settled_at: after(self.services.lag) })?;
        let Err(miss) = langfuse.send(about, span) else {
            return record(TraceEvent::SpanDelivered { span: id() });
        };
        let settled_at = match miss {
            // This try was never in doubt.
            Miss::Unreachable | Miss::Status(..500) => span.at,
            // The server itself says that it failed, and is seldom wrong.
            Miss::Status(500 | 503) => after(self.services.lag / 6),
            _ => after(self.services.lag),
        };
        // A span that is itself refused says nothing of the next.
        let kind = if miss == Miss::Status(400) { ErrorKind::Input } else { ErrorKind::Failed };
        let error = langfuse.error(miss).with_kind(kind);
        record(TraceEvent::SendFailed { span: id(), error: error.to_string(), settled_at })
            .and(Err(error))
    }

    /// Whether an earlier try has delivered `span`. It is an error if that cannot be told yet.
    fn has_arrived(
        &self,
        langfuse: &Langfuse<'_>,
        about: &TraceRef,
        span: &Span,
        settled_at: Timestamp,
    ) -> Result<bool> {
        let (now, latest) =
            (Timestamp::now(), settled_at.plus_secs(self.services.further_lag.as_secs()));
        let is_too_soon = latest > settled_at.max(now)
            && settled_at > span.at
            && langfuse.is_slow_to_show(&about.id)?;
        let wait = Duration::from_millis(if is_too_soon { 0 } else { settled_at.since(now).0 });
        let look = || Ok(langfuse.trace(&about.id)?.filter(|it| it.spans.contains(&span.id)));
        match poll(wait.min(self.services.lag), look)? {
            None if is_too_soon => Err(Error::busy(format!(
                "it may have arrived, and this Langfuse can take until {} to show that",
                latest.local().format("%H:%M")
            ))),
            found => Ok(found.is_some()),
        }
    }
}
