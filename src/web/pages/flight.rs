//! One flight, now or at any past event: the same page, from a replay that stops there.

use maud::{Markup, html};

use super::timeline::Timeline;
use super::{flights, graph, node};
use crate::base::text;
use crate::flight::explain::Liveness;
use crate::flight::graph::Ix;
use crate::flight::live::Handle;
use crate::flight::phase::NodeStatus;
use crate::flight::{Flight, Status};
use crate::journal::Machine;
use crate::web::layout::{Tone, ago, badge, command, verbatim};
use crate::web::message::Reply;
use crate::web::routes::Visit;
use crate::{Point, Result, Timestamp};

/// The most of a file that the page shows.
const FILE_CHARS: usize = 100_000;

pub struct View<'a> {
    pub visit: &'a Visit<'a>,
    pub handle: &'a Handle<'a>,
    /// The flight as of the event that is shown.
    pub then: &'a Flight,
    pub selected: Option<Ix>,
}

pub fn page(visit: &Visit<'_>, name: &str) -> Result<Reply> {
    let handle = visit.flight(name)?;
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
    let view = View { visit, handle: &handle, then: &then, selected };
    let stats = then.stats();
    Ok(visit.page("flights", then.name.as_str(), html! {
        div #summary data-live data-ticking[view.is_now() && then.status() == Status::Flying] {
            h1 { (then.name) " " (flights::status(then.status())) }
            p.meta {
                span { (stats.done) " done, " (stats.pruned) " pruned of " (stats.total) }
                span { (text::count(stats.waves, "wave")) }
                @for words in then.spend().in_words().into_iter().chain(then.overspending()) { span { (words) } }
                (ago(then.updated_at))
                span { (handle.workspace().display()) }
            }
        }
        form.replay method="get" {
            (visit.token_field())
            label for="at" { "Replay" }
            input #at type="range" name="at" min="1" max=(latest) value=(at);
            noscript { button { "Show" } }
            p #moment.meta data-live aria-live="polite" {
                strong { "Event " (at) " of " (latest) }
                code { (last_type) }
                span { (text::clip(&then.changes().join("; "), 160)) }
                @if !view.is_now() { a href=(visit.link(&["flights", name], &[])) { "Back to now" } }
            }
        }
        div #holds data-live { @if view.is_now() { (view.holds()) } }
        div #board.board data-live {
            section.panel aria-label="Graph" { (graph::draw(&view)) }
            @if let Some(ix) = selected { aside #node.panel aria-label="Node" { (node::panel(&view, ix)) } }
        }
        section #timeline data-live { h2 { "Timeline" } (timeline.draw(&view)) }
        section #files data-live {
            h2 { "Files " small { "as of event " (at) } }
            @for file in then.render() {
                @if let Some(content) = file.content {
                    details id={ "file-" (file.name.display()) } {
                        summary { (file.name.display()) }
                        (verbatim(&text::clip(&content, FILE_CHARS)))
                    }
                }
            }
        }
    }))
}

impl View<'_> {
    pub fn is_now(&self) -> bool {
        self.then.version == self.handle.flight().version
    }

    /// This page, with a node open or with none.
    pub fn link(&self, node: Option<&str>) -> String {
        let at = self.then.version.to_string();
        let query = node
            .map(|node| ("node", node))
            .into_iter()
            .chain((!self.is_now()).then_some(("at", at.as_str())));
        self.visit.link(&["flights", self.then.stream.name()], &query.collect::<Vec<_>>())
    }

    /// A command that goes by the flight's name, which means this flight only in its workspace.
    pub fn command(&self, by_name: &str) -> Markup {
        command(&format!("cd {} && {by_name}", text::shell_word(self.handle.workspace().display())))
    }

    /// What waits for a person, with the way forward.
    fn holds(&self) -> Markup {
        const SHOWN: usize = 8;
        let (flight, name, liveness) = (self.then, self.then.stream.name(), self.handle.liveness());
        let mut holds = flight.holds(liveness, Timestamp::now());
        holds.retain(|hold| {
            hold.status != Some(NodeStatus::Running) || liveness == Liveness::Stalled
        });
        let is_ours = !self.handle.is_imported();
        let can_resume = is_ours && flight.can_resume(liveness);
        html! {
            ul.cards {
                @for hold in holds.iter().take(SHOWN) {
                    @let (tone, word) = hold.status.map_or((Tone::Asking, "flight".into()), |it| (graph::tone(it), it.to_string()));
                    @let node = hold.node.as_ref().map(|node| node.as_str());
                    li class={ "card slim " (tone.class()) } {
                        p.about { (badge(tone, word)) " " strong { (node.unwrap_or_default()) } " " (hold.reason) }
                        div.actions {
                            @match (node, hold.status) {
                                (Some(gate), Some(NodeStatus::Parked)) if is_ours => {
                                    a.button.primary href=(self.visit.link(&["flights", name, "gates", gate], &[])) { "Decide" }
                                }
                                (Some(_), _) => { a.button href=(self.link(node)) data-swap { "Open" } }
                                (None, _) if can_resume => {
                                    form method="post" action=(self.visit.link(&["flights", name, "resume"], &[])) { button.primary { "Resume" } }
                                }
                                (None, _) => { @if let Some(first) = hold.commands.first() { (self.command(first)) } }
                            }
                        }
                    }
                }
                @if holds.len() > SHOWN { li.meta { "and " (holds.len() - SHOWN) " more, in the graph" } }
            }
        }
    }
}
