//! What each role returns. It is prose under known topics, so one table gives the report's schema,
//! its reader and the command's flags.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::event::{EpisodeEvent, EpisodeId, Verdict};
use crate::base::parse::{self, Spot};
use crate::base::{credential, text};
use crate::worker::Usage;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Planner,
    Executor,
    Evaluator,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Why,
    Context,
    Takes,
    Defers,
    Assumptions,
    Guidance,
    Constraints,
    StopConditions,
    EvidenceWanted,
    Changes,
    Artifacts,
    Decisions,
    Deviations,
    Checks,
    Evidence,
    Ambiguities,
    Risks,
    Blockers,
    Reasons,
    Fixes,
    Advice,
    TodosDone,
    FollowUps,
    Reflection,
    Observations,
}

/// A field of a role's report.
pub struct Field {
    pub topic: Topic,
    pub key: &'static str,
    pub flag: &'static str,
    pub about: &'static str,
}

const fn field(topic: Topic, key: &'static str, flag: &'static str, about: &'static str) -> Field {
    Field { topic, key, flag, about }
}

#[rustfmt::skip]
const PLANNER: &[Field] = &[
    field(Topic::Why, "why", "why", "Why this objective was chosen"),
    field(Topic::Context, "context", "context", "A fact about how things stand"),
    field(Topic::Takes, "takes", "take", "The id of a todo or a timer that the episode takes on"),
    field(Topic::Defers, "defers", "defer", "The id of a message, a todo or a timer that is left for later"),
    field(Topic::Assumptions, "assumptions", "assumption", "Something that is taken for granted"),
    field(Topic::Guidance, "guidance", "guidance", "How to go about it"),
    field(Topic::Constraints, "constraints", "constraint", "A boundary that the work must keep to"),
    field(Topic::Risks, "risks", "risk", "Something that could go wrong"),
    field(Topic::StopConditions, "stop_conditions", "stop-condition", "When the executor must stop and report"),
    field(Topic::EvidenceWanted, "evidence_wanted", "evidence", "Evidence that would let the episode be judged"),
];

#[rustfmt::skip]
const EXECUTOR: &[Field] = &[
    field(Topic::Changes, "changes", "change", "Something that was done or changed"),
    field(Topic::Artifacts, "artifacts", "artifact", "Something that was made, and where it is"),
    field(Topic::Decisions, "decisions", "decision", "A choice that was made"),
    field(Topic::Deviations, "deviations", "deviation", "Where the work left the plan"),
    field(Topic::Checks, "checks", "check", "A check that was run, and its result"),
    field(Topic::Evidence, "evidence", "evidence", "A pointer to evidence"),
    field(Topic::Ambiguities, "ambiguities", "ambiguity", "Something that is still unclear"),
    field(Topic::Risks, "risks", "risk", "A risk that remains"),
    field(Topic::Blockers, "blockers", "blocker", "An obstacle with no way round; any fails the episode"),
];

#[rustfmt::skip]
const EVALUATOR: &[Field] = &[
    field(Topic::Reasons, "reasons", "reason", "A reason for the verdict, with its evidence"),
    field(Topic::Fixes, "fixes", "fix", "A fix that is required; a fail needs at least one"),
    field(Topic::Advice, "advice", "advice", "Advice on todos and timers"),
    field(Topic::TodosDone, "todos_done", "todo-done", "The id of a todo that a pass satisfies"),
    field(Topic::FollowUps, "follow_ups", "follow-up", "Concrete work that must outlive the heartbeat"),
    field(Topic::Reflection, "reflection", "reflection", "What the episode taught"),
    field(Topic::Observations, "observations", "observation", "Something worth keeping, after `skill:`, `knowledge:` or `roadmap:`"),
];

impl Role {
    pub const ALL: [Self; 3] = [Self::Planner, Self::Executor, Self::Evaluator];

    pub fn name(self) -> &'static str {
        ["planner", "executor", "evaluator"][self as usize]
    }

    pub fn fields(self) -> &'static [Field] {
        [PLANNER, EXECUTOR, EVALUATOR][self as usize]
    }

    /// The one field that its report cannot do without, and what that holds.
    pub fn lead(self) -> (&'static str, &'static str) {
        match self {
            Self::Planner => ("objective", "One objective that can be checked"),
            Self::Executor => ("summary", "What was done, in a few sentences"),
            Self::Evaluator => ("verdict", "pass or fail"),
        }
    }

    /// The JSON Schema of its report. Strict modes want every property required, and no others.
    pub fn schema(self) -> String {
        let list = |it: &Field| json!({"type": "array", "items": {"type": "string"}, "description": it.about});
        let mut properties: BTreeMap<_, _> =
            self.fields().iter().map(|it| (it.key, list(it))).collect();
        let (lead, about) = self.lead();
        properties.insert(
            lead,
            match self {
                Self::Evaluator => json!({"type": "string", "enum": ["pass", "fail"]}),
                _ => json!({"type": "string", "description": about}),
            },
        );
        let required: Vec<_> = properties.keys().collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
            .to_string()
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Topic {
    /// As a label in prose: `Stop conditions`.
    pub fn label(self) -> String {
        let mut fields = Role::ALL.into_iter().flat_map(Role::fields);
        let key = fields.find(|field| field.topic == self).map_or("notes", |field| field.key);
        key[..1].to_uppercase() + &key[1..].replace('_', " ")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Notes(pub BTreeMap<Topic, Vec<String>>);

impl Notes {
    pub fn on(&self, topic: Topic) -> &[String] {
        self.0.get(&topic).map_or(&[], Vec::as_slice)
    }

    /// Adds the items that are not blank.
    pub fn add(&mut self, topic: Topic, items: impl IntoIterator<Item = String>) {
        for item in items.into_iter().filter(|item| !item.trim().is_empty()) {
            self.0.entry(topic).or_default().push(item.trim().into());
        }
    }
}

/// What a role returned, by flags or as JSON.
#[derive(Clone, Debug, Default)]
pub struct Return {
    /// The objective, the summary or the verdict.
    pub lead: Option<String>,
    pub notes: Notes,
    /// The role tried to set a status, which only the machine may do.
    pub sets_status: bool,
    pub usage: Usage,
}

impl Return {
    pub fn read(role: Role, json: &str) -> Result<Self> {
        let name = format!("the {role}'s report");
        let (read, findings) = parse::read_json(json, |spot| Self::from_spot(role, &spot))
            .map_err(|it| it.within(&name))?;
        findings.report(&name).map(|()| read)
    }

    fn from_spot(role: Role, spot: &Spot<'_>) -> Self {
        let mut keys =
            vec![role.lead().0, "status", "eval_rounds", "tokens", "cost_usd", "retry_after_secs"];
        keys.extend(role.fields().iter().map(|field| field.key));
        let (fields, mut notes) = (spot.fields(&keys), Notes::default());
        for Field { topic, key, .. } in role.fields() {
            let Some(value) = fields.get(key) else { continue };
            let items: Vec<_> = if value.is_list() { value.list().collect() } else { vec![value] };
            notes.add(
                *topic,
                items.iter().filter_map(|item| match *topic {
                    Topic::Observations if item.is_object() => {
                        let parts = item.fields(&["kind", "text"]);
                        Some(format!("{}: {}", parts.text("kind")?, parts.need("text")?.text()?))
                    }
                    _ => item.text(),
                }),
            );
        }
        Self {
            lead: fields.text(role.lead().0),
            sets_status: fields.get("status").or(fields.get("eval_rounds")).is_some(),
            usage: Usage::reported(&fields),
            notes,
        }
    }

    /// Fit to be recorded with nobody there to ask: no credential, and small enough for an event.
    pub fn tidied(mut self) -> Self {
        const ITEMS: usize = 20;
        let tidy = |text: &mut String, chars| {
            *text = text::clip(&credential::mask(text), chars).into_owned()
        };
        self.lead.iter_mut().for_each(|lead| tidy(lead, 8000));
        for items in self.notes.0.values_mut() {
            // The surplus goes into the last item, and is cut only if that is too long.
            let surplus = items.split_off(items.len().min(ITEMS - 1));
            items.extend(Some(surplus.join("; ")).filter(|last| !last.is_empty()));
            items.iter_mut().for_each(|item| tidy(item, 2000));
        }
        self
    }

    pub fn into_event(self, role: Role, episode: EpisodeId) -> Result<EpisodeEvent> {
        let (Self { lead, notes, sets_status, .. }, (key, about)) = (self, role.lead());
        if sets_status {
            return Err(status_refusal(role));
        }
        let lead = lead.map(|lead| lead.trim().to_owned()).filter(|lead| !lead.is_empty());
        let missing = || {
            Error::input(format!("the {role}'s report has no {key}"))
                .hint(format!("give --{key}: {}", about.to_lowercase()))
        };
        Ok(match (role, lead) {
            (Role::Planner, Some(objective)) => {
                EpisodeEvent::EpisodePlanned { episode, objective, notes }
            }
            (Role::Executor, Some(summary)) => {
                EpisodeEvent::EpisodeExecuted { episode, summary, notes }
            }
            (Role::Evaluator, Some(verdict)) => {
                EpisodeEvent::EpisodeEvaluated { episode, verdict: Verdict::read(&verdict)?, notes }
            }
            (_, None) => return Err(missing()),
        })
    }
}

pub fn status_refusal(role: Role) -> Error {
    Error::refused(format!("the {role} may not set the episode's status or eval_rounds"))
        .hint("leave them out: they follow from the evaluations, when the episode is closed")
}
