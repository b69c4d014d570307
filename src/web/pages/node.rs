//! One node of a flight: where it stands, and each attempt's transcript, check, review and diff.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use maud::{Markup, html};

use super::diff;
use super::flight::View;
use super::graph::{tone, word};
use super::timeline::Bar;
use crate::base::error::IoContext;
use crate::base::time::Span;
use crate::base::{credential, text};
use crate::flight::Flight;
use crate::flight::graph::Ix;
use crate::flight::render::{CheckpointView, Lesson};
use crate::flight::state::phase::NodeStatus;
use crate::git::Detail;
use crate::web::actions::anchor;
use crate::web::layout::{Tone, ago, badge, facts, plain, verbatim};
use crate::web::message::Reply;
use crate::web::routes::{Visit, no_such_page};
use crate::{Point, Result, Timestamp};

const STEPS: usize = 500;
const ATTEMPTS: usize = 20;
const LINES: usize = 6;
const OUTPUT_BYTES: u64 = 16 << 20;

pub fn panel(view: &View<'_>, ix: Ix) -> Markup {
    let (flight, node) = (view.then, view.then.node(ix));
    let (status, attempts) = (flight.board[ix].status(), view.timeline.attempts_at(&node.id));
    let now = if view.is_now() { Timestamp::now() } else { flight.updated_at };
    let hold = flight
        .holds_on(ix, view.handle.liveness(), now)
        .into_iter()
        .next()
        .filter(|_| status != NodeStatus::Done);
    let asked = view.visit.request.query("attempt").and_then(|it| it.parse::<u32>().ok());
    let shown = attempts.iter().find(|bar| Some(bar.attempt) == asked).or(attempts.last());
    let graphs_check = flight.route().plan.dag.check.clone().filter(|_| node.is_mutating());
    let questions: Vec<_> = flight.cold.iter().filter(|cold| cold.node == node.id).collect();
    let lines: Vec<_> =
        flight.log.iter().filter(|line| line.node.as_ref() == Some(&node.id)).collect();
    html! {
        div #node-head.legend {
            h2 { (node.id) " " (badge(tone(status), word(flight, status))) }
            a #close.button href=(view.link(None, None)) data-swap { "Close" }
        }
        div #node-facts {
            p.prose { (node.description) }
            (facts([
                ("Hypothesis", node.hypothesis.clone()), ("Smallest test", node.mvt.clone()), ("Done when", node.done_condition.clone()),
                ("Command", node.run.clone()), ("Check", node.check.clone()), ("The graph's check", graphs_check),
            ]))
        }
        @if let Some(hold) = &hold { div #standing { h3 { "Where it stands" } p.prose { (hold.reason) } } }
        @if let Some(note) = flight.history(ix).brief.note.as_ref().or(flight.checkpoint(ix).and_then(|it| it.note.as_ref())) {
            div #told { h3 { "It was told" } p #answer.prose { (note) } }
        }
        div #node-actions.actions {
            @if view.is_now() { (view.visit.flight_buttons(view.handle, Some(ix), |_| true)) }
            @if node.gate.is_some() && status == NodeStatus::Done && view.is_now() {
                a.button href=(view.visit.link(&["flights", flight.stream.name(), "gates", node.id.as_str()], &[])) { "See the evidence" }
            }
        }
        @if let Some(hold) = hold.filter(|it| !it.details.is_empty() || !it.commands.is_empty()) {
            details #details {
                summary { "Details and commands" }
                @if !hold.details.is_empty() { (verbatim(&plain(&hold.details.join("\n")))) }
                @if view.is_now() { @for way in &hold.commands { (view.command(way)) } }
            }
        }
        @if !questions.is_empty() {
            div #questions {
                h3 { "Questions that can wait" }
                @for cold in questions { p.prose { (cold.question) @if let Some(place) = &cold.folds_into { span.faint { " Filed under " (place) } } } }
            }
        }
        @if let Some(done) = flight.checkpoint(ix) { div #checkpoint { h3 { "Checkpoint" } (checkpoint(CheckpointView::of(flight, done))) } }
        @if attempts.len() > 1 {
            p #attempts.actions {
                @for bar in &attempts[attempts.len().saturating_sub(ATTEMPTS)..] {
                    @let is_shown = shown.is_some_and(|it| it.attempt == bar.attempt);
                    a.button id={ "attempt-" (bar.attempt) } href=(view.link(Some(node.id.as_str()), Some(bar.attempt))) data-swap aria-current=[is_shown.then_some("true")] {
                        (tone(bar.outcome).sign()) " Attempt " (bar.attempt)
                    }
                }
            }
        }
        @if let Some(bar) = shown { div id={ "of-" (anchor(node.id.as_str())) "-" (bar.attempt) } { (attempt(view, ix, bar)) } }
        @if !lines.is_empty() {
            div #lately {
                h3 { "Lately" }
                ul.lines { @for line in &lines[lines.len().saturating_sub(LINES)..] { li { span.faint { (ago(line.at)) } span { (line.message) } } } }
            }
        }
    }
}

fn attempt(view: &View<'_>, ix: Ix, bar: &Bar) -> Markup {
    let (flight, node) = (view.then, view.then.node(ix));
    let failure = bar.failure.as_ref();
    let review = bar.review.as_ref().map(|it| (Tone::Good, "approved", it));
    let review =
        review.or(failure.and_then(|it| Some((Tone::Bad, "refused", it.review.as_deref()?))));
    // What the attempt had changed when it ended, which later attempts have changed again.
    let replayed = || {
        view.visit.journal.store.read(|it| {
            it.walk::<Flight>(&flight.stream, Some(Point::Version(bar.version)), |_, _| {})
        })
    };
    let landings = Vec::from_iter(
        flight
            .landings_of(ix)
            .filter(|(it, ..)| bar.outcome == NodeStatus::Done && it.attempt <= bar.attempt),
    );
    let command = || view.command(&flight.command("diff", Some(&node.id)));
    let log = view.handle.log_file(&node.id, bar.attempt).map(|_| {
        view.visit.link(
            &[
                "flights",
                flight.stream.name(),
                "output",
                node.id.as_str(),
                &bar.attempt.to_string(),
            ],
            &[],
        )
    });
    let changes = || match bar.attempt == flight.history(ix).attempt {
        true => view.handle.changes_of(flight, ix, Detail::Patch),
        false => replayed().and_then(|then| {
            view.handle.changes_of(&then, then.route().locate(&node.id)?, Detail::Patch)
        }),
    };
    html! {
        div #attempt-facts {
            h3 { "Attempt " (bar.attempt) }
            (facts([
                ("Failed", failure.map(|it| it.message.clone())),
                ("By", (!bar.workers.is_empty()).then(|| text::list(&bar.workers))),
                ("Where", view.handle.place_of(&node.id, bar.attempt)),
                ("Spent", bar.spend.in_words()),
            ]))
        }
        @if let Some(failure) = failure.filter(|it| !it.tail.is_empty() || it.command.is_some()) {
            div #output {
                h3 { @if failure.command.is_some() { "The command that failed" } @else { "Its last words" } }
                (verbatim(&plain(&format!("{}{}", failure.command.as_ref().map(|it| format!("$ {it}\n")).unwrap_or_default(), failure.tail))))
                @if let Some(log) = &log { p { a href=(log) { "The whole output" } } }
            }
        }
        @if let Some((tone, verdict, review)) = review {
            div #review { h3 { "Review" } p { (badge(tone, verdict)) } @for finding in &review.findings { p.prose { (finding) } } }
        }
        div #transcript { h3 { "Transcript" } (transcript(view, ix, bar)) }
        @if !view.handle.is_imported() && (flight.branch.is_some() || flight.delivery(ix).is_some()) {
            div #changes {
                @if landings.len() > 1 {
                    @for ((.., commit), number) in landings.iter().zip(1..) { h3 { "Landing " (number) } (diff::by_file(commit, view.handle.changes_in(commit), command())) }
                } @else {
                    h3 { "Changes" @if bar.outcome == NodeStatus::Running { " so far" } }
                    (diff::by_file("", changes(), command()))
                }
            }
        }
    }
}

/// All that an attempt's worker and checks printed, as plain text.
pub fn output(visit: &Visit<'_>, name: &str, node: &str, attempt: &str) -> Result<Reply> {
    let handle = visit.flight(name)?;
    let log = attempt
        .parse()
        .ok()
        .and_then(|attempt| handle.log_file(&node.into(), attempt))
        .ok_or_else(no_such_page)?;
    let mut file = File::open(&log).doing("read", &log)?;
    let left_out = file.metadata().doing("read", &log)?.len().saturating_sub(OUTPUT_BYTES);
    let mut output = Vec::new();
    file.seek(SeekFrom::Start(left_out))
        .and_then(|_| file.take(OUTPUT_BYTES).read_to_end(&mut output))
        .doing("read", &log)?;
    handle.secrets()?.mask_bytes(&mut output);
    let output = plain(&credential::mask(&String::from_utf8_lossy(&output)).to_string());
    // The first line may hold the end of a secret, which nothing could then recognise.
    let cut = output
        .split_once('\n')
        .filter(|_| left_out > 0)
        .map(|(_, rest)| format!("(Its start is left out.)\n{rest}"));
    Ok(Reply::text(200, &cut.unwrap_or(output)))
}

fn transcript(view: &View<'_>, ix: Ix, &Bar { attempt, outcome, .. }: &Bar) -> Markup {
    let node = view.then.route().id(ix);
    let log = view.handle.log_file(node, attempt);
    let has_run =
        view.then.node(ix).gate.is_none() && !view.then.conducted && outcome != NodeStatus::Running;
    if log.is_none() && has_run {
        return html! { p.faint { "Its output is not on this machine. It is removed when a flight is cleaned up." } };
    }
    let mut steps = match log.map(|log| view.handle.story(&log)).transpose() {
        Ok(story) => story.map(|mut story| story.last(STEPS + 1)).unwrap_or_default(),
        Err(error) => return crate::web::layout::problem(&error),
    };
    let is_cut = steps.len() > STEPS;
    steps.drain(..usize::from(is_cut));
    // A step is known by its words, so that it stays in place as earlier ones drop off.
    let mut seen = BTreeMap::<String, usize>::new();
    let mut id_of = |words: String| {
        let count = seen.entry(words.clone()).and_modify(|count| *count += 1).or_default();
        anchor(&format!("{count} {words}"))
    };
    html! {
        @if is_cut {
            div #cut {
                p.faint { "These are the last " (STEPS) " steps. This prints them all:" }
                (view.command(&format!("{} --attempt {attempt}", view.then.command("logs", Some(node)))))
            }
        }
        @if steps.is_empty() { p.faint { "It has printed nothing." } } @else {
            ol #steps.steps tabindex="0" aria-label="Steps" {
                @for step in &steps {
                    li.removed[step.is_setback()] id={ "step-" (id_of(step.to_string())) } {
                        @if !step.verb().is_empty() { span.faint { (step.verb()) } }
                        span { (plain(&step.detail())) }
                    }
                }
            }
        }
    }
}

fn checkpoint(view: CheckpointView) -> Markup {
    let acceptance = view.acceptance();
    let CheckpointView { lesson, judged, wave, took_ms, .. } = view;
    let learned = match lesson {
        Lesson::Leg { what_proved, evidence, mvt_overrun, commit, .. } => vec![
            ("Reported", what_proved),
            ("Evidence", Some(judged.standing(evidence))),
            ("Tests", judged.counts()),
            (
                "Doubt",
                judged
                    .doubts
                    .iter()
                    .flatten()
                    .map(ToString::to_string)
                    .reduce(|all, doubt| format!("{all}; {doubt}")),
            ),
            ("Accepted", acceptance),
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
    facts(learned.into_iter().chain([("Took", Some(format!("{}, in wave {wave}", Span(took_ms))))]))
}
