//! One flight, now or at any past event: the same page, from a replay that stops there.

use maud::{Markup, html};

use super::timeline::Timeline;
use super::{card, flights, graph, node, pull};
use crate::base::text;
use crate::flight::Flight;
use crate::flight::graph::Ix;
use crate::flight::live::Handle;
use crate::journal::Machine;
use crate::web::layout::{Tone, ago, badge, command, verbatim};
use crate::web::message::Reply;
use crate::web::routes::Visit;
use crate::{Point, Result};

/// The most of a file that the page shows.
const FILE_CHARS: usize = 100_000;

pub struct View<'a> {
    pub visit: &'a Visit<'a>,
    pub handle: &'a Handle<'a>,
    /// The flight as of the event that is shown.
    pub then: &'a Flight,
    pub timeline: &'a Timeline,
    pub selected: Option<Ix>,
}

pub fn page(visit: &Visit<'_>, name: &str) -> Result<Reply> {
    let handle = visit.flight(name)?.reconciled();
    let (stream, latest) = (&handle.flight().stream, handle.flight().version);
    let at = visit
        .request
        .query("at")
        .and_then(|at| at.parse::<u64>().ok())
        .map_or(latest, |at| at.clamp(1, latest));
    let (mut timeline, mut last_type) = (Timeline::default(), String::new());
    let then: Flight = visit.journal.store.read(|view| {
        view.walk(stream, Some(Point::Version(at)), |event, _| {
            timeline.note(event);
            last_type.clone_from(&event.event_type);
        })
    })?;
    let selected = visit.request.query("node").and_then(|node| then.route().find(&node.into()));
    let view = View { visit, handle: &handle, then: &then, timeline: &timeline, selected };
    let by_status = visit.request.query("status").map(|it| graph::with_status(&then, it));
    let found =
        visit.request.query("find").map(|words| graph::search(then.route(), words)).or(by_status);
    if let Some([only]) = found.as_deref() {
        return Ok(Reply::see(view.link(Some(then.route().id(*only).as_str()), None)));
    }

    Ok(visit.page("flights", then.name.as_str(), html! {
        div #summary data-live {
                        (heading(&view))
            div #steering.actions {
                @if then.branch.is_some() { a.button.primary href=(visit.link(&["flights", name, "review"], &[])) { "Review" } }
                @if view.is_now() { (visit.flight_buttons(&handle, None, |offer| !pull::is_its_offer(offer))) }
            }
}
        div #holds data-live { @if view.is_now() { (card::holds(&view, |_| true)) } }
        div #report data-live { (card::report(&view)) (pull::panel(&view)) }
        form.replay method="get" {
            (visit.token_field())
            label for="at" { "Replay" }
            input #at type="range" name="at" min="1" max=(latest) value=(at);
            noscript { button { "Show" } }
            p #moment.meta data-live {
                strong { "Event " (at) " of " (latest) }
                code { (last_type) }
                span { (text::clip(&then.changes().join("; "), 160)) }
                @if !view.is_now() { a href=(visit.link(&["flights", name], &[])) { "Back to now" } }
            }
        }
        div #board.board data-live {
            @if let Some(ix) = selected { section #node.panel aria-label="Node" tabindex="-1" { (node::panel(&view, ix)) } }
            section #graph.panel aria-label="Graph" { (graph::draw(&view, found.as_deref())) }
        }
        section #timeline data-live { h2 { "Timeline" } (timeline.draw(&view)) }
        section #files data-live {
            h2 { "Files " small { "as of event " (at) } }
            @for file in then.render() {
                @if let Some(content) = file.content {
                    details id={ "file-" (file.name.display()) } {
                        summary { (file.name.display()) }
                        (verbatim(text::first(&content, FILE_CHARS)))
                        @if content.chars().nth(FILE_CHARS).is_some() { p.faint { "It is cut here. The flight's folder has all of it." } }
                    }
                }
            }
        }
    }))
}

pub fn heading(view: &View<'_>) -> Markup {
    let (flight, stats) = (view.then, view.then.stats());
    let liveness = view.is_now().then(|| view.handle.liveness());
    html! {
        h1 {
            (flight.name) " "
            @if liveness.is_some_and(|it| flight.is_pausing(it)) { (badge(Tone::Busy, "Pausing")) } @else { (flights::status(flight.status(), liveness)) }
        }
        p.meta {
            span { (stats.done) " done, " (stats.pruned) " pruned of " (stats.total) }
            span { (text::count(stats.waves, "wave")) }
            (ago(flight.updated_at))
            span { (view.handle.workspace().display()) }
        }
    }
}

impl View<'_> {
    pub fn is_now(&self) -> bool {
        self.then.version == self.handle.flight().version
    }

    /// This page, with a node open or with none. The node shows its latest attempt unless one is named.
    pub fn link(&self, node: Option<&str>, attempt: Option<u32>) -> String {
        let (at, attempt) = (
            (!self.is_now()).then(|| self.then.version.to_string()),
            attempt.map(|it| it.to_string()),
        );
        let query = [("node", node), ("attempt", attempt.as_deref()), ("at", at.as_deref())];
        let query: Vec<_> =
            query.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        self.visit.link(&["flights", self.then.stream.name()], &query)
    }

    pub fn command(&self, by_name: &str) -> Markup {
        pasteable(self.handle, by_name)
    }
}

/// A command to copy. A flight's name may come to mean a newer flight, so this goes by its stream.
pub fn pasteable(handle: &Handle<'_>, by_name: &str) -> Markup {
    let Flight { name, stream, .. } = handle.flight();
    let by_stream = |part: &str| {
        let (verb, rest) = part.strip_prefix("contrail flight ")?.split_once(' ')?;
        let rest = rest
            .strip_prefix(&text::shell_word(name))
            .filter(|it| it.is_empty() || it.starts_with(' '))?;
        Some(format!("contrail flight {verb} {}{rest}", text::shell_word(stream)))
    };
    let parts: Vec<String> =
        by_name.split(" && ").map(|part| by_stream(part).unwrap_or_else(|| part.into())).collect();
    command(&format!(
        "cd {} && {}",
        text::shell_word(handle.workspace().display()),
        parts.join(" && ")
    ))
}
