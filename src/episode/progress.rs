//! One episode of contrail's own: how far it has come, and what its file must therefore say.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::document::{self, SECTIONS};
use super::event::{Beginning, Closing, EpisodeId, Status, Verdict};
use super::handoff::{Notes, Role, Topic};
use super::packet::Packet;
use crate::base::text::{self, markdown_lines};
use crate::worker::{Usage, Worker};
use crate::{Digest, Timestamp};

pub const MOST_EVALUATIONS: usize = 3;
const UNPLANNED: &str = "Not planned yet";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Episode {
    pub id: EpisodeId,
    pub path: String,
    pub begun: Beginning,
    pub begun_at: Timestamp,
    pub plan: Option<Statement>,
    pub rounds: Vec<Round>,
    pub blockers: Vec<String>,
    pub closed: Option<Closing>,
    pub interrupted: bool,
    /// The packets that were handed over, in order.
    pub packets: Vec<Packet>,
    /// The role whose process may be running.
    pub running: Option<Running>,
    /// Why the latest role could not finish its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused: Option<String>,
    pub usage: Usage,
    /// Whether a status was typed into the file since the executor last reported.
    pub status_typed: bool,
    pub text: String,
    /// The digest of each text that the file has had, which tells a stale file from an edit.
    pub(super) earlier: BTreeSet<Digest>,
}

/// A plan's objective or a report's summary, with the rest of what was said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    pub summary: String,
    pub notes: Notes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    pub report: Statement,
    pub verdict: Option<Verdict>,
    pub evaluation: Notes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    pub role: Role,
    pub worker: Worker,
    /// The version that started it, which names its files.
    pub launch: u64,
}

/// The one step that an open episode is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Turn(Role),
    Close(Status),
}

impl Episode {
    /// The id and the path of an episode that begins at `at`.
    pub fn names(Beginning { domain, slug, .. }: &Beginning, at: Timestamp) -> (String, String) {
        let (month, stamp) =
            (at.universal().format("%Y/%m"), at.universal().format("%Y%m%dT%H%M%SZ"));
        let path = format!("{}/{month}/ep--{stamp}--{domain}--{slug}.md", document::FOLDER);
        (format!("ep.{stamp}.{domain}.{slug}"), path)
    }

    pub(super) fn new(begun: Beginning, at: Timestamp) -> Self {
        let (id, path) = Self::names(&begun, at);
        let sections: String = SECTIONS.iter().map(|title| format!("\n## {title}\n")).collect();
        Self {
            text: format!("---\n---\n{sections}"),
            begun_at: at,
            plan: None,
            rounds: Vec::new(),
            blockers: Vec::new(),
            closed: None,
            interrupted: false,
            packets: Vec::new(),
            running: None,
            usage: Usage::default(),
            status_typed: false,
            paused: None,
            earlier: BTreeSet::new(),
            id: id.into(),
            path,
            begun,
        }
    }

    pub fn evaluations(&self) -> usize {
        self.rounds.iter().filter(|round| round.verdict.is_some()).count()
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.rounds.last()?.verdict
    }

    pub fn awaits_evaluation(&self) -> bool {
        self.rounds.len() > self.evaluations()
    }

    pub fn next(&self) -> Next {
        match self.verdict() {
            _ if !self.blockers.is_empty() => Next::Close(Status::Failed),
            _ if self.plan.is_none() => Next::Turn(Role::Planner),
            _ if self.awaits_evaluation() => Next::Turn(Role::Evaluator),
            Some(Verdict::Pass) => Next::Close(Status::Completed),
            _ if self.evaluations() >= MOST_EVALUATIONS => Next::Close(Status::Failed),
            _ => Next::Turn(Role::Executor),
        }
    }

    /// Why the episode ended as it did, in one sentence.
    pub fn outcome(&self) -> String {
        let last = |topic| {
            self.rounds.last().map(|it| it.evaluation.on(topic).join("; ")).unwrap_or_default()
        };
        let outcome = match self.next() {
            _ if self.interrupted => {
                let blockers: String =
                    self.blockers.iter().map(|it| format!(" It was blocked: {it}")).collect();
                format!(
                    "Failed: it was interrupted, and was still open when a new heartbeat began.{blockers}"
                )
            }
            _ if !self.blockers.is_empty() => {
                format!("Failed on a blocker: {}", self.blockers.join("; "))
            }
            Next::Close(Status::Completed) => {
                format!("Completed: it passed evaluation {}.", self.evaluations())
            }
            _ => format!(
                "Failed all {MOST_EVALUATIONS} evaluations. Still required: {}",
                last(Topic::Fixes)
            ),
        };
        text::one_line(&outcome)
    }

    /// The [`outcome`](Self::outcome), and then what was said of it at the close.
    pub(super) fn outcome_with_remark(&self) -> String {
        let remark = self.closed.as_ref().and_then(|it| it.remarks.outcome.as_deref());
        text::one_line(&format!("{} {}", self.outcome(), remark.unwrap_or_default()))
    }

    /// If not, what its planner was told is told to the next one again.
    pub(super) fn has_dealt_with_inputs(&self) -> bool {
        self.plan.is_some() && !self.interrupted
    }

    /// Whether the episode's plan leaves the mail or the timer with this id for later, in whatever words.
    pub(super) fn defers(&self, id: &str) -> bool {
        let is_it =
            |word: &str| word.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case(id);
        let mut deferred = self.plan.iter().flat_map(|plan| plan.notes.on(Topic::Defers));
        deferred.any(|said| said == id || said.split_whitespace().any(is_it))
    }

    /// What the episode's evaluations said on `topic`, each thing once.
    pub fn judged(&self, topic: Topic) -> Vec<String> {
        let (said, mut seen) =
            (self.rounds.iter().flat_map(|it| it.evaluation.on(topic)), BTreeSet::new());
        said.filter(|item| seen.insert(*item)).cloned().collect()
    }

    /// Whether `text` is only an earlier rendering, with nothing typed into it.
    pub fn is_stale(&self, text: &str) -> bool {
        // The day may have changed since it was written.
        let (mut level, today) =
            (self.imposed_on(text), document::header(&self.text, "last_edited_at"));
        document::set_header(&mut level, "last_edited_at", today, "");
        self.earlier.contains(&Digest::of(text.as_bytes())) && level == self.text
    }

    /// `text` with every fact of the episode in it. What people typed stays, even over our wording.
    pub(super) fn imposed_on(&self, text: &str) -> String {
        let mut text = text::unix_lines(text::without_bom(text));
        let Beginning { domain, slug, task_id, title, .. } = &self.begun;
        let objective = self.plan.as_ref().map_or(UNPLANNED, |plan| &plan.summary);
        let headers = [
            ("id", self.id.to_string()),
            ("task_id", task_id.clone().unwrap_or_else(|| format!("task.{domain}.{slug}"))),
            ("domain", domain.clone()),
            ("title", title.clone().unwrap_or_else(|| text::clip(objective, 80).into())),
            ("objective", objective.into()),
        ];
        for (key, value) in headers {
            if key == "id" || document::header(&text, key).is_none_or(|typed| typed == UNPLANNED) {
                document::set_header(&mut text, key, Some(&value), "eval_rounds");
            }
        }
        impose_status(
            &mut text,
            self.closed.as_ref().map(|it| it.status.to_string()),
            self.evaluations(),
        );
        for (title, paragraph) in self.paragraphs() {
            let opening = paragraph.lines().next().unwrap_or_default();
            let is_there = match opening.starts_with("### ") {
                true => {
                    document::section(&text, title).lines().any(|line| line.trim_end() == opening)
                }
                false => !document::section(&text, title).is_empty(),
            };
            if !is_there && !paragraph.is_empty() {
                document::append(&mut text, title, &paragraph);
            }
        }
        text
    }

    /// The episode's paragraphs, each with its section. One with a heading is known by that; any
    /// other only fills a gap.
    fn paragraphs(&self) -> Vec<(&'static str, String)> {
        let [objective, context, actions, evidence, outcome, reflection, follow_ups] = SECTIONS;
        let mut all = Vec::new();
        let mut add = |title, heading: &str, lead: &str, bullets: Vec<String>| {
            let parts = [markdown_lines(lead, ""), bullets.join("\n")]
                .into_iter()
                .filter(|part| !part.is_empty());
            let body = parts.collect::<Vec<_>>().join("\n\n");
            let is_bare = heading.is_empty() || body.is_empty();
            all.push((title, if is_bare { body } else { format!("### {heading}\n\n{body}") }));
        };
        if let Some(Statement { summary, notes }) = &self.plan {
            add(objective, "", summary, bullets(notes, |topic| topic == Topic::Why));
            add(context, "Plan", "", bullets(notes, |topic| topic != Topic::Why));
        }
        let is_evidence =
            |topic| matches!(topic, Topic::Checks | Topic::Evidence | Topic::Artifacts);
        for (Round { report, verdict, evaluation }, n) in self.rounds.iter().zip(1..) {
            add(
                actions,
                &format!("Round {n}"),
                &report.summary,
                bullets(&report.notes, |it| !is_evidence(it)),
            );
            add(evidence, &format!("Round {n}"), "", bullets(&report.notes, is_evidence));
            if let Some(verdict) = verdict {
                let said =
                    bullets(evaluation, |topic| matches!(topic, Topic::Reasons | Topic::Fixes));
                add(evidence, &format!("Evaluation {n}"), &format!("Verdict: {verdict}"), said);
            }
        }
        if let Some(Closing { remarks: closing, .. }) = &self.closed {
            add(outcome, "Result", &self.outcome_with_remark(), Vec::new());
            add(
                reflection,
                "At close",
                closing.reflection.as_deref().unwrap_or_default(),
                Vec::new(),
            );
            for (heading, items) in [("At close", &closing.follow_ups), ("Advice", &closing.advice)]
            {
                let items = items.iter().map(|item| format!("- {}", markdown_lines(item, "  ")));
                add(follow_ups, heading, "", items.collect());
            }
        }
        all
    }
}

/// Sets `status` and `eval_rounds`, which are the machine's whatever a person has typed.
pub(super) fn impose_status(text: &mut String, status: Option<String>, evaluations: usize) {
    document::set_header(text, "eval_rounds", Some(&evaluations.to_string()), "last_edited_at");
    document::set_header(text, "status", status.as_deref(), "eval_rounds");
}

fn bullets(notes: &Notes, is_wanted: impl Fn(Topic) -> bool) -> Vec<String> {
    let wanted = notes.0.iter().filter(|(topic, _)| is_wanted(**topic));
    let items = wanted.flat_map(|(topic, items)| items.iter().map(move |item| (topic, item)));
    items
        .map(|(topic, item)| format!("- {}: {}", topic.label(), markdown_lines(item, "  ")))
        .collect()
}
