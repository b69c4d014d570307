//! A flight as the text of a pull request. Nobody's words in it can mention anyone or close an issue.

use serde::Serialize;

use super::{CheckpointView, Lesson, ReportCard};
use crate::base::json::to_json;
use crate::base::secrets::Masker;
use crate::base::text;
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::proof::Grade;
use crate::flight::state::{Flight, Status};
use crate::worker::{Spend, Usage, Usd};
use crate::{Digest, Head};

/// GitHub takes 65,536 characters, and no character is shorter than a byte.
const MOST_BYTES: usize = 65_000;
/// The marks between which an update replaces the pull request's text. A person may write around them.
const BEGIN: &str = "<!-- contrail: begin -->";
const END: &str = "<!-- contrail: end -->";

#[derive(Serialize)]
pub struct PullRequest {
    pub title: String,
    pub body: String,
    /// A digest that changes only with what the text says of the flight.
    #[serde(skip)]
    pub digest: Digest,
}

/// Someone else's text, on one line of Markdown.
fn said(masker: &Masker, words: &str, chars: usize) -> String {
    text::inert_markdown(&text::clip_at_word(&text::one_line(&masker.mask(words)), chars))
}

fn code(masker: &Masker, words: impl ToString) -> String {
    text::code_span(&text::clip(&masker.mask(&words.to_string()), 300))
}

fn detail(label: &str, value: Option<String>) -> String {
    value.map(|value| format!("\n  - {label}: {value}")).unwrap_or_default()
}

impl PullRequest {
    /// `earlier` is the body that it replaces.
    pub fn of(flight: &Flight, masker: &Masker, head: Head, earlier: &str) -> Self {
        let (before, after) = match earlier.split_once(BEGIN) {
            Some((before, rest)) => (before.to_owned(), rest.split_once(END).map_or("", |it| it.1)),
            None if earlier.trim().is_empty() => (String::new(), ""),
            None => (format!("{earlier}\n\n"), ""),
        };
        let thesis = flight.route().plan.path().thesis.as_deref();
        let opening =
            thesis.map(|thesis| format!("{}\n\n", said(masker, thesis, 1000))).unwrap_or_default();
        let closes = String::from_iter(
            flight.closed_issues().iter().map(|number| format!("\nCloses #{number}\n")),
        );
        let (standing, sections) = (standing(flight, masker), sections(flight, masker));
        let digest = Digest::of(to_json(&(&opening, &standing, &closes, &sections)).as_bytes());
        let opening = format!("{before}{BEGIN}\n\n{opening}{standing}\n{closes}");
        let closing = format!(
            "\n---\nFlown by contrail as {}. The journal's head was {}.\n\n{END}{after}",
            code(masker, &flight.stream),
            code(masker, head)
        );
        let room = MOST_BYTES.saturating_sub(opening.len() + closing.len());
        let title = masker.mask(&flight.title());
        Self {
            title: text::unlinked(&text::clip_at_word(&text::headline(&title), 72)),
            body: [opening, fit(&sections, room), closing].concat(),
            digest,
        }
    }
}

fn standing(flight: &Flight, masker: &Masker) -> String {
    let stats = flight.stats();
    let mut parts = vec![format!("{} of {} done", stats.done, stats.total)];
    parts.extend(flight.left_out());
    parts.extend(flight.spend().in_words());
    let check = flight.route().plan.dag.check.as_ref();
    let check = check.map(|check| format!(" The graph's check is {}.", code(masker, check)));
    format!("**{}**: {}.{}", flight.status(), parts.join(", "), check.unwrap_or_default())
}

fn sections(flight: &Flight, masker: &Masker) -> Vec<(&'static str, Vec<String>)> {
    let (card, route) = (ReportCard::of(flight), flight.route());
    let is_left = |status| !matches!(status, NodeStatus::Done | NodeStatus::Pruned);
    let left = route
        .nodes()
        .filter(|ix| flight.status() != Status::Complete && is_left(flight.board[*ix].status()));
    let left = left.map(|ix| {
        let (node, status) = (flight.node(ix), flight.board[ix].status());
        let failure =
            flight.history(ix).last_failure.as_ref().filter(|_| status == NodeStatus::Failed);
        let failure = detail("Why", failure.map(|failure| said(masker, &failure.message, 500)));
        format!(
            "{} ({status}): {}{failure}",
            code(masker, &node.id),
            said(masker, &node.title(), 200)
        )
    });
    let dropped =
        route.nodes().map(|ix| flight.node(ix)).filter(|node| flight.is_dropped(&node.id));
    let dropped = dropped
        .map(|node| format!("{}: {}", code(masker, &node.id), said(masker, &node.title(), 200)));
    let remarks = card.remarks.iter().filter(|remark| remark.kind.concerns_a_reviewer());
    let remarks = remarks.map(|it| {
        format!(
            "**{}**: {} {}",
            it.kind.title(),
            code(masker, &it.node),
            said(masker, &it.text, 1000)
        )
    });
    let overruns = card
        .overruns
        .iter()
        .map(|id| format!("**overrun**: {} went past the minimum viable test", code(masker, id)));
    let questions = flight.cold.iter().filter(|cold| cold.folds_into.is_none());
    let questions = questions.map(|cold| {
        format!("{}: {}", code(masker, &cold.node), said(masker, &cold.question, 1000))
    });
    let done = card
        .done_in_plan
        .chunks(20)
        .map(|ids| ids.iter().map(|it| code(masker, it)).collect::<Vec<_>>().join(", "));
    let legs = |is_doubted: bool| {
        let legs =
            card.legs.iter().filter(|it| (it.judged.grade == Some(Grade::Doubted)) == is_doubted);
        legs.map(|it| checkpoint(flight, masker, it)).collect()
    };
    vec![
        ("Doubts", legs(true)),
        ("Not done", left.collect()),
        ("Dropped", dropped.collect()),
        ("Look closely", remarks.chain(overruns).collect()),
        ("What each leg proved", legs(false)),
        ("Decisions", card.decisions.iter().map(|it| checkpoint(flight, masker, it)).collect()),
        ("Open questions", questions.collect()),
        ("Done in the plan", done.collect()),
    ]
}

fn checkpoint(flight: &Flight, masker: &Masker, view: &CheckpointView) -> String {
    let node = flight.route().find(&view.node).map(|ix| flight.node(ix));
    let mut entry = format!(
        "{}: {}",
        code(masker, &view.node),
        said(masker, &node.map(|it| it.title()).unwrap_or_default(), 200)
    );
    let mut add = |label: &str, value: Option<String>| entry += &detail(label, value);
    match &view.lesson {
        Lesson::Leg { hypothesis, what_proved, evidence, review, files, .. } => {
            for doubt in view.judged.doubts.iter().flatten() {
                add("Doubt", Some(said(masker, &doubt.message, 1000)));
                add("Its worker says", doubt.reason.as_ref().map(|it| said(masker, it, 1000)));
            }
            add("Hypothesis", hypothesis.as_ref().map(|it| said(masker, it, 500)));
            add("Reported", what_proved.as_ref().map(|it| said(masker, it, 1000)));
            let check = node
                .and_then(|node| node.check.as_ref())
                .map(|it| format!(", {}", code(masker, it)));
            add("How", Some(view.judged.standing(*evidence) + &check.unwrap_or_default()));
            add("Tests", view.judged.counts());
            add("Accepted by", view.accepter().map(|it| said(masker, it, 100)));
            add(
                "Accepted despite",
                view.judged.accepted_despite.as_ref().map(|it| said(masker, it, 500)),
            );
            add("Review", review.as_ref().map(|it| said(masker, &it.approval(), 500)));
            add("Note", view.note.as_ref().map(|it| said(masker, it, 500)));
            for attempt in view.repaired.iter().filter(|it| it.message.is_some()).take(5) {
                add("Repaired after", Some(said(masker, &attempt.to_string(), 300)));
            }
            add(
                "Files",
                (!files.is_empty()).then(|| text::list(files.iter().map(|it| code(masker, it)))),
            );
        }
        Lesson::Gate { decision, predicted, observed, gap, answered_by } => {
            let who = answered_by.as_ref().map_or("its worker".into(), |it| said(masker, it, 100));
            add("Picked", Some(format!("{}, by {who}", code(masker, decision))));
            for (label, statement) in
                [("Predicted", predicted), ("Observed", observed), ("Gap", gap)]
            {
                add(label, Some(said(masker, statement, 1000)));
            }
        }
    }
    let usage = Usage { tokens: view.tokens, microusd: Usd::from_dollars(view.cost_usd) };
    add("Cost", Spend(usage, view.unknown).in_words());
    entry
}

/// The sections in at most `room` bytes. Short ones are whole, and the others share what is left.
fn fit(sections: &[(&str, Vec<String>)], mut room: usize) -> String {
    const FOR_THE_LAST_LINE: usize = 100;
    let mut by_size: Vec<usize> =
        (0..sections.len()).filter(|at| !sections[*at].1.is_empty()).collect();
    by_size.sort_by_key(|at| sections[*at].1.iter().map(String::len).sum::<usize>());
    let mut texts = vec![String::new(); sections.len()];
    for (done, &at) in by_size.iter().enumerate() {
        let ((title, entries), share) = (&sections[at], room / (by_size.len() - done));
        let mut text = format!("\n## {title}\n\n");
        for (shown, entry) in entries.iter().enumerate() {
            if text.len() + entry.len() + FOR_THE_LAST_LINE > share {
                text += &format!(
                    "- and {} more, which `contrail flight report-card` shows\n",
                    entries.len() - shown
                );
                break;
            }
            text.extend(["- ", entry, "\n"]);
        }
        if text.len() <= room {
            room -= text.len();
            texts[at] = text;
        }
    }
    texts.concat()
}
