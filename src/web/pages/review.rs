//! A flight's whole result, to read and act on: each change beside what it was for and what proved it.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::diff::{self, Diffs};
use super::flight::{self, View};
use super::timeline::Timeline;
use super::{card, pull};
use crate::Result;
use crate::base::text;
use crate::flight::action::{RETRY, REVISE};
use crate::flight::graph::{Id, Ix};
use crate::flight::live::{Commits, Fallout};
use crate::flight::render::{CheckpointView, Lesson, ReportCard};
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::proof::Grade;
use crate::git::{Detail, Patch};
use crate::web::actions::anchor;
use crate::web::layout::{Tone, badge, facts, problem};
use crate::web::message::Reply;
use crate::web::routes::Visit;

/// The diff so far of each running leg takes git commands of its own.
const RUNNING_SHOWN: usize = 10;

pub fn page(visit: &Visit<'_>, name: &str) -> Result<Reply> {
    let handle = visit.flight(name)?.reconciled();
    let (flight, timeline) = (handle.flight(), Timeline::default());
    let view = View { visit, handle: &handle, then: flight, timeline: &timeline, selected: None };
    let (is_by_file, path) =
        (visit.request.query("by") == Some("file"), ["flights", name, "review"]);
    let by = if is_by_file { "file" } else { "leg" };
    let alone = |file: &str| visit.link(&path, &[("by", by), ("file", file)]);
    let diffs =
        Diffs { alone: Some(&alone), only: visit.request.query("file"), ..Diffs::default() };
    let changes = match is_by_file {
        true => by_file(&view, &diffs),
        false => handle.commits().map(|commits| by_leg(&view, &commits, &diffs)),
    };
    let revise = handle.offers(None).into_iter().find(|offer| offer.verb.name == REVISE.name);
    Ok(visit.page("flights", &format!("Review {}", flight.name), html! {
        div #summary data-live {
            (flight::heading(&view))
            nav.tabs aria-label="Views" {
                a href=(view.link(None, None)) { "Flight" }
                @for it in ["leg", "file"] { a href=(visit.link(&path, &[("by", it)])) aria-current=[(it == by).then_some("page")] { "Review by " (it) } }
            }
        }
        // A doubt is read with its leg.
        div #holds data-live { (card::holds(&view, |ix| is_by_file || flight.board[ix].status() != NodeStatus::Done)) }
        div #changes data-live data-notes=[revise.as_ref().map(|_| name)] { (changes.unwrap_or_else(|error| problem(&error))) }
        div #finish.columns data-live {
            @if let Some(offer) = &revise {
                section #notes.panel {
                    h2 { "Ask for changes" }
                    p.faint.scripted { "Tap a line to leave a note on it, or use the arrow keys and Enter in a file. The notes go to the worker together, as one more leg." }
                    div #strays data-keep {}
                    div.actions { (visit.form(["flights", name], offer, html! {})) }
                }
            }
            (pull::panel(&view))
        }
        a #to-send.button.primary href="#notes" hidden {}
        script defer src=(visit.link(&["assets", "review.js"], &[])) {}
    }))
}

fn by_file(view: &View<'_>, diffs: &Diffs<'_>) -> Result<Markup> {
    let whole = view.handle.changes(Detail::Patch)?;
    let whole = String::from_utf8_lossy(&whole);
    let files = diff::files(&whole);
    Ok(
        html! { h2 { "All changes " small { (diff::totals(&files)) } } div #files.panel { (diffs.draw("", &files)) } },
    )
}

fn by_leg(view: &View<'_>, commits: &Commits, diffs: &Diffs<'_>) -> Markup {
    let (flight, route) = (view.then, view.then.route());
    let mut landings = BTreeMap::<&Id, Vec<&CheckpointView>>::new();
    let (card, mut legs) = (ReportCard::of(flight), Vec::new());
    // A leg that was revised stands where its least trusted landing does.
    for landing in &card.legs {
        let own = landings.entry(&landing.node).or_default();
        legs.extend(route.find(&landing.node).zip(landing.judged.grade).filter(|_| own.is_empty()));
        own.push(landing);
        own.sort_by_key(|it| it.attempt);
    }
    let running = Vec::from_iter(flight.board.with_status(NodeStatus::Running));
    let dropped =
        Vec::from_iter(route.nodes().map(|ix| route.id(ix)).filter(|it| flight.is_dropped(it)));
    html! {
        @if legs.is_empty() && running.is_empty() && commits.by_hand.is_empty() { p.faint { "Nothing has landed yet." } }
        @for group in legs.chunk_by(|one, other| one.1 == other.1) {
            h2 id={ "grade-" (anchor(group[0].1.title())) } { (group[0].1.title()) small { (text::count(group.len(), "leg")) } }
            @for (ix, grade) in group { (leg(view, *ix, *grade, &landings[route.id(*ix)], commits, diffs)) }
        }
        @if !commits.by_hand.is_empty() {
            h2 #by-hand { "Made by hand" small { (text::count(commits.by_hand.len(), "commit")) } }
            @for patch in &commits.by_hand {
                section.panel.leg.quiet id={ "commit-" (patch.commit) } {
                    p { strong { (patch.subject) } }
                    p.meta { span { (patch.author) } code { (text::first(&patch.commit, 12)) } }
                    (draw(diffs, patch, &[]))
                }
            }
        }
        @if !running.is_empty() {
            h2 #running { "Running" small { (text::count(running.len(), "leg")) } }
            @for (at, ix) in running.iter().enumerate() { (at_work(view, *ix, at < RUNNING_SHOWN)) }
        }
        @if !dropped.is_empty() { h2 #dropped { "Dropped" } p #dropped-legs { @for node in dropped { (card::name(view, node)) " " } } }
    }
}

/// The id of a leg's place on the page.
pub fn place_of(node: &Id) -> String {
    format!("leg-{}", anchor(node.as_str()))
}

fn leg(
    view: &View<'_>,
    ix: Ix,
    grade: Grade,
    landings: &[&CheckpointView],
    commits: &Commits,
    diffs: &Diffs<'_>,
) -> Markup {
    let (node, doubts) = (view.then.node(ix), view.then.open_doubts(view.then.route().id(ix)));
    let doubted = Vec::from_iter(doubts.iter().flat_map(|it| &it.files).map(String::as_str));
    let (tone, word) = match grade {
        Grade::Doubted => (Tone::Asking, "doubt"),
        Grade::Overridden => (Tone::Busy, "accepted"),
        Grade::Claimed => (Tone::Asking, "unchecked"),
        Grade::Checked => (Tone::Quiet, "checked"),
        Grade::Proved => (Tone::Good, "proved"),
    };
    let counts = landings.last().and_then(|it| it.judged.counts());
    html! {
        details id=(place_of(&node.id)) class={ "panel leg " (tone.class()) } data-leg=(node.id) open[grade != Grade::Proved || diffs.only.is_some()] {
            summary { (badge(tone, word)) " " strong { (text::clip(&node.title(), 200)) } " " small { (counts.unwrap_or_default()) } }
            @if node.title() != node.description.trim() { p.prose.task { (node.description.split_once("\n\n").map_or("", |it| it.1.trim())) } }
            @for doubt in doubts {
                div.doubt { p { strong { "Doubt: " } (doubt.message) } @if let Some(reason) = &doubt.reason { p.prose { "Its worker says: " (reason) } } }
            }
            @for (landing, number) in landings.iter().zip(1..) {
                div id={ (place_of(&node.id)) "-" (landing.attempt) } {
                    @if landings.len() > 1 { h3 { "Landing " (number) } }
                    @if let Lesson::Leg { evidence, what_proved, commit, .. } = &landing.lesson {
                        (facts([
                            ("It was told", landing.note.clone()),
                            ("It reports", what_proved.clone()),
                            ("Evidence", Some(landing.judged.standing(*evidence))),
                            ("Accepted", landing.acceptance()),
                        ]))
                        @match commit.as_ref().map(|commit| commits.landed.get(commit)) {
                            Some(Some(patch)) => (draw(diffs, patch, &doubted)),
                            Some(None) => p.faint { "This repository no longer has its commit. The review by file has the result." },
                            None => p.faint { "No file changed." },
                        }
                    }
                }
            }
            div.actions id={ (place_of(&node.id)) "-actions" } {
                // A failed revision is retried where its failure is shown.
                (view.visit.flight_buttons(view.handle, Some(ix), |offer| offer.verb.name != RETRY.name))
                a.button href=(view.link(Some(node.id.as_str()), None)) { "Transcript" }
            }
        }
    }
}

/// The files in `first` come first, so that they are beside the doubt that names them.
fn draw(diffs: &Diffs<'_>, patch: &Patch, first: &[&str]) -> Markup {
    let diff = String::from_utf8_lossy(&patch.diff);
    let mut files = diff::files(&diff);
    files.sort_by_key(|file| !first.contains(&file.name));
    diffs.draw(&patch.commit, &files)
}

fn at_work(view: &View<'_>, ix: Ix, shows_diff: bool) -> Markup {
    let (flight, node) = (view.then, view.then.node(ix));
    let command = view.command(&flight.command("diff", Some(&node.id)));
    html! {
        section.panel.leg.busy id={ "running-" (anchor(node.id.as_str())) } {
            p { (badge(Tone::Busy, "running")) " " a href=(view.link(Some(node.id.as_str()), None)) { strong { (text::clip(&node.title(), 200)) } } }
            @if shows_diff { (diff::by_file(&format!("so far {}", node.id), view.handle.changes_of(flight, ix, Detail::Patch), command)) }
            div.actions { (view.visit.flight_buttons(view.handle, Some(ix), |_| true)) }
        }
    }
}

/// What else a drop would take out. It tries the revert, so it has a page of its own.
pub fn fallout(visit: &Visit<'_>, name: &str, node: &str) -> Result<Reply> {
    let handle = visit.flight(name)?;
    let Fallout { waiting, built_on } =
        handle.fallout(handle.flight().route().locate(&node.into())?)?;
    Ok(visit.page("flights", &format!("Drop {node}"), html! {
        h1 { "If you drop " (node) }
        div #answer {
            @if waiting.is_empty() && built_on.is_empty() { p { "Nothing else has to go, if the check passes without it." } }
            @if !waiting.is_empty() { p { strong { "These wait for it, and go too: " } (text::list(&waiting)) } }
            @if !built_on.is_empty() { p { strong { "These have built on its lines: " } (text::list(&built_on)) ". Drop them first, or have the worker take it out." } }
        }
    }))
}
