//! What a worker says of its work, and what the flight makes of that.

use crate::base::parse::{self, Fields, Spot};
use crate::base::{credential, text};
use crate::flight::admit::check_worker_decision;
use crate::flight::event::{Answer, Decision, Failure, FailureKind, Work};
use crate::flight::graph::Node;
use crate::worker::Usage;
use crate::{Error, Result};

/// Longer texts are cut, so that any report fits in an event. The report's file keeps them whole.
const STATEMENT_CHARS: usize = 8000;
const ITEM_CHARS: usize = 1000;
const LIST_ITEMS: usize = 50;

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The attempt that it claims to be about.
    pub attempt: Option<u32>,
    pub done_condition_met: Option<bool>,
    pub what_proved: Option<String>,
    pub mvt_overrun: bool,
    pub cold_questions: Vec<String>,
    /// What the worker cannot go on without.
    pub question: Option<String>,
    /// Why the task needs a change to the tests.
    pub tests_changed: Option<String>,
    /// The first line of the commit that lands its work.
    pub subject: Option<String>,
    /// What the worker says to each thread of a review on GitHub.
    pub replies: Vec<String>,
    /// A reviewer's verdict.
    pub approve: Option<bool>,
    pub findings: Vec<String>,
    pub usage: Usage,
    pub decision: Decision,
    /// A gate's artifact.
    pub html: Option<String>,
    pub retry_after_secs: Option<u64>,
}

impl Report {
    /// Reads a report. Nobody is there to ask, so what looks like a credential is masked.
    pub fn read(json: &str) -> Result<Self> {
        if json.trim().is_empty() {
            return Ok(Self::default());
        }
        let (report, findings) =
            parse::read_json(json, Self::from_spot).map_err(|error| error.within("the report"))?;
        findings.report("the report").map(|()| report)
    }

    fn from_spot(spot: Spot<'_>) -> Self {
        let fields = spot.fields(&[
            "attempt",
            "done_condition_met",
            "what_proved",
            "mvt_overrun",
            "cold_questions",
            "question",
            "tests_changed",
            "subject",
            "replies",
            "approve",
            "findings",
            "tokens",
            "cost_usd",
            "pick",
            "predicted",
            "observed",
            "gap",
            "html",
            "retry_after_secs",
            "outage",
        ]);
        let kept =
            |text: String, chars| text::clip(credential::mask(&text).trim(), chars).into_owned();
        let statement = |text| kept(text, STATEMENT_CHARS);
        let list = |key| -> Vec<String> {
            let texts = fields.list(key).filter_map(|item| item.text());
            let texts = texts.filter(|text| !text.trim().is_empty());
            texts.take(LIST_ITEMS).map(|text| kept(text, ITEM_CHARS)).collect()
        };
        let (met, mut cold_questions) = (fields.flag("done_condition_met"), list("cold_questions"));
        let mut question = fields.text("question").map(statement);
        // A question that has held nothing back can wait.
        cold_questions.extend(question.take_if(|_| met == Some(true)));
        Self {
            attempt: fields.count("attempt").map(|attempt| attempt.try_into().unwrap_or(u32::MAX)),
            done_condition_met: met,
            what_proved: fields.text("what_proved").map(statement),
            mvt_overrun: fields.flag("mvt_overrun").unwrap_or(false),
            cold_questions,
            question,
            tests_changed: fields.text("tests_changed").map(statement).filter(|it| is_a_reason(it)),
            subject: fields
                .text("subject")
                .map(|it| kept(text::headline(&text::printable(&it)), 120))
                .filter(|it| is_a_reason(it)),
            replies: fields
                .list("replies")
                .take(4 * LIST_ITEMS)
                .map(|it| kept(it.text().unwrap_or_default(), ITEM_CHARS))
                .collect(),
            approve: fields.flag("approve"),
            findings: list("findings"),
            usage: Usage::reported(&fields),
            decision: decision(&fields, statement),
            html: fields.text("html"),
            retry_after_secs: fields.count("retry_after_secs"),
        }
    }

    /// A leg's work, if the report lets it count as done.
    ///
    /// An agent exits 0 even when it gives up, so it has to say that it succeeded, and how it knows.
    pub fn work(&self, from_agent: bool) -> Result<Work, Failure> {
        let Self {
            done_condition_met,
            what_proved,
            mvt_overrun,
            tests_changed,
            subject,
            replies,
            ..
        } = self.clone();
        if let Some(question) = &self.question {
            let message = format!("its worker asks: {question}");
            return Err(Failure { what_proved, ..Failure::new(FailureKind::Question, message) });
        }
        let problem = match (done_condition_met, &what_proved) {
            (Some(false), Some(detail)) => format!(
                "its worker says that the done condition is not met: {}",
                text::one_line(detail)
            ),
            (Some(false), None) => "its worker says that the done condition is not met".into(),
            (None, _) if from_agent => "its agent did not report `done_condition_met: true`".into(),
            (_, None) if from_agent => {
                "its agent claims success and gives no evidence in `what_proved`".into()
            }
            _ => {
                return Ok(Work {
                    what_proved,
                    mvt_overrun,
                    tests_changed,
                    subject,
                    replies,
                    ..Work::default()
                });
            }
        };
        Err(Failure::new(FailureKind::Report, problem))
    }

    /// A cheap gate's decision, or why a person has to take it.
    pub fn decision_at(&self, gate: &Node) -> Result<Decision, Failure> {
        let unusable = |problem: String| Failure::new(FailureKind::Report, problem);
        if self.decision.pick.is_empty() {
            return Err(unusable("its worker reported no pick".into()));
        }
        check_worker_decision(gate, &self.decision).map_err(|error| unusable(error.to_string()))?;
        Ok(self.decision.clone())
    }
}

/// A model that has to fill in every field writes such words where it has nothing to say.
fn is_a_reason(text: &str) -> bool {
    let word = text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    !matches!(word.as_str(), "" | "no" | "none" | "n/a" | "null" | "false" | "true" | "yes")
}

/// What is missing comes out blank, for the flight's rules to refuse.
fn decision(fields: &Fields<'_>, clean: impl Fn(String) -> String) -> Decision {
    let [pick, predicted, observed, gap] = ["pick", "predicted", "observed", "gap"]
        .map(|key| fields.text(key).map(&clean).unwrap_or_default());
    Decision { pick: pick.trim().to_owned(), predicted, observed, gap }
}

/// Reads a list of answers: bare, under `resolvedGates`, or one on its own.
pub fn read_answers(json: &str, name: &str) -> Result<Vec<Answer>> {
    const KEYS: [&str; 6] = ["node", "pick", "predicted", "observed", "gap", "resolvedGates"];
    let answer = |fields: Fields<'_>| {
        let node = fields.need("node").and_then(|node| node.text()).unwrap_or_default();
        Answer::new(node.trim().into(), decision(&fields, |text| text))
    };
    let read = |top: Spot<'_>| -> Vec<Answer> {
        let each =
            |list: Spot<'_>| list.list().map(|spot| answer(spot.fields(&KEYS[..5]))).collect();
        if top.is_list() {
            return each(top);
        }
        let fields = top.fields(&KEYS);
        fields.get("resolvedGates").map(each).unwrap_or_else(|| vec![answer(fields)])
    };
    let (answers, findings) = parse::read_json(json, read).map_err(|error| error.within(name))?;
    findings.report(name)?;
    if answers.is_empty() {
        return Err(Error::input(format!("{name} holds no answer"))
            .hint("list one {node, pick, predicted, observed, gap} for each gate"));
    }
    Ok(answers)
}
