//! A trace's observations. With the embedded provider this is the trace; with Langfuse, its outbox.

use std::collections::BTreeMap;
use std::fmt;

use TraceEvent as E;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::admit::only_contrail;
use super::names::{self, Domain, MissionId, SpanId, TraceId};
use super::record::Provider;
use crate::base::error::require;
use crate::journal::{Machine, Stamp};
use crate::{Result, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum TraceEvent {
    TraceOpened(TraceRef),
    SpanAdded(Span),
    /// The intent to send a span. Until `settled_at`, its not being there proves nothing.
    SendStarted {
        span: SpanId,
        settled_at: Timestamp,
    },
    SendFailed {
        span: SpanId,
        error: String,
        settled_at: Timestamp,
    },
    SpanDelivered {
        span: SpanId,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TraceRef {
    pub domain: Domain,
    pub id: TraceId,
    pub reference: String,
    pub name: Option<String>,
    pub session: Option<String>,
    /// The id of its earliest root, under which every later observation hangs.
    pub root: SpanId,
    #[serde(default)]
    pub provider: Provider,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Research,
    Preparation,
    Execution,
    Return,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Span {
    pub id: SpanId,
    pub kind: Kind,
    pub at: Timestamp,
    pub by: Option<String>,
    pub summary: String,
    pub detail: Option<String>,
    /// The name and the version of the prompt that it is about.
    pub prompt: Option<(String, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub about: TraceRef,
    pub spans: Vec<Span>,
    /// The spans that Langfuse is not known to have; for one that was tried, when that try settles.
    pub undelivered: BTreeMap<SpanId, Option<Timestamp>>,
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub about: TraceRef,
    pub undelivered: usize,
}

impl Span {
    pub fn mission(&self) -> Option<MissionId> {
        self.prompt.as_ref().map(|(name, version)| names::mission_id(name, *version))
    }

    pub fn name(&self, trace: &TraceRef) -> String {
        format!(
            "miadi-run · {} · {}",
            self.kind,
            self.mission().map_or_else(|| trace.id.to_string(), |id| id.to_string())
        )
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["research", "preparation", "execution", "return"][*self as usize])
    }
}

impl Trace {
    pub fn has(&self, id: &str) -> bool {
        self.spans.iter().any(|span| span.id == id)
    }
}

impl Machine for Trace {
    const KIND: &'static str = "trace";
    const PROJECTION: u32 = 1;
    type Event = TraceEvent;
    type Summary = Summary;

    fn format_of(event: &TraceEvent) -> u32 {
        match event {
            E::TraceOpened(_)
            | E::SpanAdded(_)
            | E::SendStarted { .. }
            | E::SendFailed { .. }
            | E::SpanDelivered { .. } => 1,
        }
    }

    fn admit(trace: Option<&Self>, event: &TraceEvent, stamp: &Stamp<'_>) -> Result<()> {
        only_contrail(stamp)?;
        let is_in_turn = match (trace, event) {
            (None, event) => matches!(event, TraceEvent::TraceOpened(_)),
            (Some(_), TraceEvent::TraceOpened(_)) => false,
            (Some(trace), TraceEvent::SpanAdded(span)) => !trace.has(&span.id),
            (
                Some(trace),
                TraceEvent::SendStarted { span, .. }
                | TraceEvent::SendFailed { span, .. }
                | TraceEvent::SpanDelivered { span },
            ) => trace.undelivered.contains_key(span),
        };
        require!(is_in_turn, "the event is out of turn for this trace"; "`contrail mission sync` sends what is owed");
        Ok(())
    }

    fn begin(event: TraceEvent, _: &Stamp<'_>) -> Option<Self> {
        let TraceEvent::TraceOpened(about) = event else { return None };
        Some(Self { about, spans: Vec::new(), undelivered: BTreeMap::new() })
    }

    fn apply(&mut self, event: TraceEvent, _: &Stamp<'_>) {
        match event {
            TraceEvent::TraceOpened(_) => {}
            TraceEvent::SpanAdded(span) => {
                if self.about.provider == Provider::Langfuse {
                    self.undelivered.insert(span.id.clone(), None);
                }
                self.spans.push(span);
            }
            TraceEvent::SendStarted { span, settled_at }
            | TraceEvent::SendFailed { span, settled_at, .. } => {
                self.undelivered.insert(span, Some(settled_at));
            }
            TraceEvent::SpanDelivered { span } => _ = self.undelivered.remove(&span),
        }
    }

    fn summary(&self) -> Summary {
        Summary { about: self.about.clone(), undelivered: self.undelivered.len() }
    }

    fn view(&self) -> impl Serialize {
        self
    }
}
