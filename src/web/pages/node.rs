//! One node of a flight: its checkpoint, its log and its diff.

use maud::{Markup, html};

use super::flight::View;
use super::graph::tone;
use crate::base::text;
use crate::base::time::Span;
use crate::flight::graph::Ix;
use crate::flight::phase::NodeStatus;
use crate::flight::render::{CheckpointView, Lesson};
use crate::web::layout::{badge, facts, problem, verbatim};
use crate::{Timestamp, worker};

const LOG_BYTES: u64 = 32 << 10;
const STEPS: usize = 200;
const DIFF_CHARS: usize = 100_000;

pub fn panel(view: &View<'_>, ix: Ix) -> Markup {
    let (flight, node, attempt) = (view.then, view.then.node(ix), view.then.history(ix).attempt);
    let status = flight.board[ix].status();
    let now = if view.is_now() { Timestamp::now() } else { flight.updated_at };
    let hold = flight
        .holds_on(ix, view.handle.liveness(), now)
        .into_iter()
        .next()
        .filter(|_| status != NodeStatus::Done);
    let log = view
        .handle
        .log_file(&node.id, attempt)
        .map(|log| match node.run {
            Some(_) => worker::last_bytes(&log, LOG_BYTES, &view.handle.secrets()),
            None => {
                view.handle.story(&log).last(STEPS).iter().map(|it| format!("{it}\n")).collect()
            }
        })
        .filter(|log| !log.is_empty());
    html! {
        div.legend {
            h2 { (node.id) " " (badge(tone(status), status)) }
            a #close.button href=(view.link(None)) data-swap { "Close" }
        }
        p { (node.description) }
        (facts([("Hypothesis", node.hypothesis.clone()), ("Smallest test", node.mvt.clone()), ("Done when", node.done_condition.clone()), ("Worker", view.handle.place_of(&node.id, attempt))]))
        @if let Some(hold) = hold {
            h3 { "Where it stands" }
            p { (hold.reason) }
            @if !hold.details.is_empty() { (verbatim(&hold.details.join("\n"))) }
            @if view.is_now() { @for way in &hold.commands { (view.command(way)) } }
        }
        @if let Some(checkpoint) = flight.checkpoint(ix) { h3 { "Checkpoint" } (self::checkpoint(CheckpointView::of(flight, checkpoint))) }
        @if attempt > 0 {
            h3 { "Log " small { "attempt " (attempt) } }
            @if let Some(log) = log { (verbatim(&log)) } @else { p.faint { "It printed nothing." } }
        }
        @match view.handle.changes_of(flight, ix, crate::git::Detail::Patch) {
            Ok(diff) if diff.is_empty() => {}
            Ok(diff) => { h3 { "Diff" } (self::diff(&view.handle.masker().mask(&String::from_utf8_lossy(&diff)))) }
            Err(error) => { h3 { "Diff" } (problem(&error)) }
        }
    }
}

fn checkpoint(
    CheckpointView { lesson, wave, took_ms, tokens, repaired, note, .. }: CheckpointView,
) -> Markup {
    let learned = match lesson {
        Lesson::Leg { what_proved, evidence, mvt_overrun, commit, review, .. } => vec![
            ("Note", note),
            ("Review", review.map(|review| review.approval())),
            ("Proved", what_proved),
            ("Evidence", Some(evidence.to_string())),
            ("Overrun", mvt_overrun.then(|| "it went past its smallest test".into())),
            ("Commit", commit.map(|commit| text::first(&commit, 12).into())),
        ],
        Lesson::Gate { decision, predicted, observed, gap, answered_by } => vec![
            ("Predicted", Some(predicted)),
            ("Observed", Some(observed)),
            ("Gap", Some(gap)),
            ("Pick", Some(decision)),
            ("Decided by", answered_by.or(Some("its worker".into()))),
        ],
    };
    let cost = [
        ("Took", Some(format!("{}, in wave {wave}", Span(took_ms)))),
        ("Tokens", (tokens > 0).then(|| tokens.to_string())),
    ];
    let setbacks = repaired
        .iter()
        .filter(|it| it.message.is_some())
        .map(|it| ("Repaired", Some(it.to_string())));
    facts(learned.into_iter().chain(setbacks).chain(cost))
}

fn diff(diff: &str) -> Markup {
    let diff = text::printable(&text::clip(diff, DIFF_CHARS)).into_owned();
    html! {
        pre tabindex="0" {
            @for line in diff.split_inclusive('\n') {
                @let is_header = line.starts_with("+++ ") || line.starts_with("--- ") || line.trim() == "---";
                span.added[!is_header && line.starts_with('+')].removed[!is_header && line.starts_with('-')] { (line) }
            }
        }
    }
}
