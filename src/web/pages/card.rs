//! A flight's report card: what needs a person, what landed, what was repaired or flagged, and the cost.

use maud::{Markup, html};

use super::flight::View;
use super::{diff, graph};
use crate::Timestamp;
use crate::base::text;
use crate::base::time::Span;
use crate::flight::Status;
use crate::flight::explain::Hold;
use crate::flight::graph::{Id, Ix};
use crate::flight::render::{Charge, CheckpointView, Lesson, ReportCard};
use crate::flight::state::phase::{NodeStatus, Phase, Stage};
use crate::web::actions::anchor;
use crate::web::layout::{Tone, badge, facts, some_of};

const SHOWN: usize = 8;
/// The graph has the rest.
const LISTED: usize = 200;

/// What waits, with the way forward. Gates come first, so that no number of failures hides one.
pub fn holds(view: &View<'_>, is_wanted: impl Fn(Ix) -> bool) -> Markup {
    let flight = view.then;
    let mut holds = flight.holds(view.handle.liveness(), Timestamp::now());
    if flight.ended.is_some() {
        return html! { @for hold in &holds { p #ended { "Nothing waits: " (hold.reason) } @for way in &hold.commands { (view.command(way)) } } };
    }
    holds.retain(|hold| {
        hold.node.as_ref().and_then(|it| flight.route().find(it)).is_none_or(&is_wanted)
    });
    let is_at_work = |hold: &Hold| match hold
        .node
        .as_ref()
        .and_then(|it| flight.route().find(it))
        .map(|ix| &flight.board[ix])
    {
        Some(Phase::Running(stage)) => {
            stage.stalled_since().is_none() && !matches!(stage, Stage::Deferred { .. })
        }
        _ => false,
    };
    holds.retain(|hold| !is_at_work(hold));
    holds.sort_by_key(|hold| (hold.node.is_some(), hold.status != Some(NodeStatus::Parked)));
    let cards: Vec<Markup> = holds.iter().take(LISTED).map(|it| hold(view, it)).collect();
    html! {
        @if !cards.is_empty() { h2 { "Needs you " small { (text::count(holds.len(), "item")) } } }
        (some_of("needs", "cards", &cards, SHOWN))
    }
}

fn hold(view: &View<'_>, Hold { node, status, reason, commands, .. }: &Hold) -> Markup {
    let (tone, word) =
        status.map_or((Tone::Asking, "flight".into()), |it| (graph::tone(it), it.to_string()));
    let ix = node.as_ref().and_then(|node| view.then.route().find(node));
    html! {
        li id={ "hold-" (anchor(&format!("{node:?}"))) } class={ "card slim " (tone.class()) } {
            p.about { (badge(tone, word)) " " @if let Some(node) = node { (name(view, node)) " " } (text::clip(reason, 600)) }
            @match ix {
                Some(ix) => { (doubts(view, ix)) div.actions { (view.visit.flight_buttons(view.handle, Some(ix), |_| true)) } }
                None if view.then.diverged.is_some() || view.then.conducted => { @for way in commands { (view.command(way)) } }
                None => {}
            }
        }
    }
}

/// The reason for each of a node's open doubts, beside the diff that they are about.
fn doubts(view: &View<'_>, ix: Ix) -> Markup {
    let (flight, node) = (view.then, view.then.route().id(ix));
    let doubts = flight.open_doubts(node);
    html! {
        @for reason in doubts.iter().filter_map(|it| it.reason.as_ref()) { p.prose { "Its worker says: " (reason) } }
        @if doubts.iter().any(|it| !it.files.is_empty()) {
            (diff::by_file(&format!("doubt {node}"), view.handle.doubted_changes(flight, ix), view.command(&flight.command("diff", Some(node)))))
        }
    }
}

pub fn report(view: &View<'_>) -> Markup {
    let (flight, card) = (view.then, ReportCard::of(view.then));
    let row = |node: &Id, key: &str, about: Markup| {
        html! { li id={ "row-" (anchor(&format!("{node} {key}"))) } { (name(view, node)) span { (about) } } }
    };
    let landed: Vec<Markup> = card
        .legs
        .iter()
        .chain(&card.decisions)
        .take(LISTED)
        .map(|it| row(&it.node, &it.attempt.to_string(), outcome(it)))
        .collect();
    let remarks = card.remarks.iter().map(|it| {
        row(&it.node, &it.text, html! { (badge(Tone::Asking, it.kind.title())) " " (it.text) })
    });
    let overruns = card.overruns.iter().map(|node| {
        row(
            node,
            "overrun",
            html! { (badge(Tone::Asking, "overrun")) " went past its smallest test" },
        )
    });
    let repairs = card.legs.iter().flat_map(|leg| {
        leg.repaired.iter().filter(|it| it.message.is_some()).map(|it| (&leg.node, it.to_string()))
    });
    let repairs = repairs.map(|(node, story)| {
        row(node, &story, html! { (badge(Tone::Busy, "repaired")) " " (story) })
    });
    let flagged: Vec<Markup> = remarks.chain(overruns).chain(repairs).take(LISTED).collect();
    let cost = |Charge { node, attempt }: &Charge<'_>| {
        row(
            node,
            &format!("cost {}", attempt.attempt),
            html! { "attempt " (attempt.attempt) @if attempt.kind.is_some() { ", failed" } ": " (attempt.spend()) },
        )
    };
    let costs: Vec<Markup> = card.attempts.iter().take(LISTED).map(cost).collect();
    let branch = flight.branch.as_ref().filter(|_| flight.landed.is_some());
    html! {
        div.columns {
            section #landed.panel {
                h2 { "Done " small { (text::count(flight.stats().done, "node")) } }
                @if landed.is_empty() { p.faint { "Nothing yet." } }
                (some_of("done", "lines", &landed, SHOWN))
                @if let Some(branch) = branch.filter(|_| flight.has_its_name()) {
                    p { "On the branch " code { (branch.name) } }
                    @if view.is_now() && flight.status() == Status::Complete {
                        @match view.handle.merged_into() {
                            Some(target) => { p { code { (target) } " has the result." } }
                            None => { (view.command(&format!("git merge {}", text::shell_word(&branch.name)))) }
                        }
                    }
                }
            }
            section #flagged.panel {
                h2 { "Repaired or flagged" }
                @if flagged.is_empty() { p.faint { "Nothing." } }
                (some_of("flags", "lines", &flagged, SHOWN))
                h2 { "Cost" }
                (facts([
                    ("Spent", flight.spend().in_words().or(Some("nothing".into()))),
                    ("Limits", flight.overspending().or_else(|| flight.remaining())),
                    ("Longest chain", (card.critical_path_ms > 0).then(|| Span(card.critical_path_ms).to_string())),
                    ("Queue", card.queue.as_ref().map(ToString::to_string)),
                ]))
                @if !costs.is_empty() { details #costs { summary { "Each attempt" } ul.lines { @for cost in &costs { (cost) } } } }
            }
        }
    }
}

pub fn name(view: &View<'_>, node: &Id) -> Markup {
    html! { a.name href=(view.link(Some(node.as_str()), None)) data-swap { (node) } }
}

fn outcome(checkpoint: &CheckpointView) -> Markup {
    match &checkpoint.lesson {
        Lesson::Leg { evidence, files, what_proved, .. } => html! {
            @if let Some(how) = checkpoint.acceptance() { (badge(Tone::Asking, "accepted")) " " (text::clip(&how, 300)) "; " }
            @if checkpoint.note.is_some() { "with a note, " }
            (checkpoint.judged.standing(*evidence))
            @if let Some(counts) = checkpoint.judged.counts() { ", " (counts) }
            @if !files.is_empty() { ", " (text::count(files.len(), "file")) }
            @if let Some(proved) = what_proved { span.faint { ": " (text::clip(&text::one_line(proved), 140)) } }
        },
        Lesson::Gate { decision, answered_by, .. } => {
            html! { (answered_by.as_deref().unwrap_or("its worker")) " picked " strong { (decision) } }
        }
    }
}
