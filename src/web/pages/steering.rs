//! What a person can do to a flight or to one of its nodes, wherever that is shown.

use maud::{Markup, html};

use crate::Result;
use crate::flight::event::{FailureKind, Pause};
use crate::flight::graph::Ix;
use crate::flight::live::Handle;
use crate::flight::state::phase::Phase;
use crate::flight::{Flight, Status};
use crate::journal::Machine;
use crate::web::actions::{self, Button, Outcome, Turn, line_box, text_box};
use crate::web::message::Reply;
use crate::web::routes::{Visit, no_such_page};

/// The flags of `resume` that lift a limit.
const LIMITS: [&str; 5] = ["budget-usd", "budget-tokens", "max-usd", "max-tokens", "max-waves"];

pub fn act(visit: &Visit<'_>, name: &str, verb: &str) -> Result<Reply> {
    let (node, seen) = (visit.request.field("node"), visit.request.field("seen"));
    // A sync takes as long as its check, and must not keep a person from pausing.
    let _turn = Turn::at(&["flight", name, if node.is_empty() { verb } else { node }]);
    let mut handle = visit.flight(name)?;
    let (flight, stream) = (handle.flight(), handle.flight().stream.to_string());
    let query = Vec::from_iter((!node.is_empty()).then_some(("node", node)));
    let back = |outcome| Ok(visit.after(outcome, &["flights", name], &query));
    let run = |words: &[&str], fields: &[&str], names: &[&str]| {
        actions::run(visit.command(words, fields, names)?)
    };

    let is_done_already = match verb {
        "retry" | "accept" | "revise" | "reroute" | "restart" => {
            standing(flight, flight.route().locate(&node.into())?) != seen
        }
        "resume" => {
            handle.liveness().has_driver()
                || !matches!(
                    flight.status(),
                    Status::Flying | Status::Paused | Status::Error | Status::Blocked
                )
        }
        "pause" => flight.paused.is_some(),
        "stop" => flight.paused.is_some() && !handle.liveness().has_driver(),
        "abandon" => flight.ended.is_some(),
        "sync" => false,
        _ => return Err(no_such_page()),
    };
    let from_kept = (!visit.request.field("continue").is_empty()).then_some("--continue");
    let ran = match verb {
        _ if is_done_already => return back(Outcome::Already),
        "retry" => run(
            &Vec::from_iter(["flight", verb].into_iter().chain(from_kept)),
            &["note"],
            &[&stream, node],
        ),
        "revise" => run(&["flight", verb], &["note"], &[&stream, node]),
        "reroute" => run(&["flight", verb], &["to"], &[&stream, node]),
        "accept" => run(&["flight", verb], &[], &[&stream, node]),
        "sync" => run(&["flight", verb], &["from"], &[&stream]),
        "abandon" => run(&["flight", verb], &["reason"], &[&stream]),
        "pause" => run(&["flight", verb], &[], &[&stream]),
        "stop" | "restart" => run(&["flight", "pause", "--now"], &[], &[&stream]),
        _ => run(&["flight", "resume", "--detach"], &LIMITS, &[&stream]),
    }?;
    handle.catch_up()?;
    // What a person has paused stays paused, unless the pause was this very action's.
    if !node.is_empty() && (verb == "restart" || handle.flight().paused.is_none()) {
        start_driver(visit, &handle)
            .map_err(|error| error.hint("what you asked for is recorded"))?;
    }
    back(if verb == "accept" && !ran.status.success() {
        Outcome::FailedAgain
    } else {
        Outcome::Done
    })
}

/// The driver is a process of its own, so that the flight outlives the server.
pub fn start_driver(visit: &Visit<'_>, handle: &Handle<'_>) -> Result<()> {
    if !handle.flight().can_resume(handle.liveness()) {
        return Ok(());
    }
    let resume = visit.command(
        &["flight", "resume", "--detach"],
        &[],
        &[handle.flight().stream.as_str()],
    )?;
    // Another request may have started one meanwhile.
    actions::run(resume)
        .map(drop)
        .or_else(|error| handle.liveness().has_driver().then_some(()).ok_or(error))
}

/// What a form says of a node, to show that it is still about the same thing.
fn standing(flight: &Flight, ix: Ix) -> String {
    format!("{} {}", flight.board[ix].status(), flight.history(ix).attempt)
}

fn is_steerable(handle: &Handle<'_>) -> bool {
    !handle.is_imported() && handle.flight().place().is_some() && handle.workspace().is_dir()
}

pub fn for_node(visit: &Visit<'_>, handle: &Handle<'_>, ix: Ix) -> Markup {
    let flight = handle.flight();
    let (name, node, seen) = (flight.stream.name(), flight.node(ix), standing(flight, ix));
    let about = [("node", node.id.as_str()), ("seen", &seen)];
    let ask = |verb, opener, effect: &str, label, fields| {
        Button { label, path: &["flights", name, verb], about: &about }
            .asking(visit, opener, effect, fields)
    };
    let failure = flight.history(ix).last_failure.as_ref();
    let siblings =
        Some(flight.siblings(ix)).filter(|it| !it.is_empty() && flight.is_replaceable(ix));
    html! {
        @if is_steerable(handle) {
            @match &flight.board[ix] {
                _ if flight.ended.is_some() => {}
                Phase::Parked(_) => { a.button.primary href=(visit.link(&["flights", name, "gates", node.id.as_str()], &[])) { "Decide" } }
                Phase::Failed => {
                    @if failure.is_some_and(|it| it.kind == FailureKind::Question) {
                        (Button { label: "Answer", path: &["flights", name, "retry"], about: &about }.with_fields(visit, text_box("Your answer", "note", true)))
                    } @else {
                        (ask("retry", "Retry", "It gets a new attempt.", "Retry", html! {
                            (text_box("What its worker should know", "note", false))
                            @if failure.is_some_and(|it| it.branch.is_some()) {
                                label.option { input type="checkbox" name="continue"; "Start from the work that was kept" }
                            }
                        }))
                    }
                    (ask("accept", "Accept", "Its kept work is checked as it is, and lands on your word if the checks pass. A landing cannot be undone.", "Check and land it", html! {}))
                }
                Phase::Done { pick: None } => {
                    (ask("revise", "Ask for changes", "It gets a new attempt, which lands a further commit.", "Revise", text_box("What should change", "note", true)))
                }
                Phase::Running(stage) if stage.stalled_since().is_some() => {
                    (ask("restart", "Restart", "Every running leg is stopped with its work kept, and begins a new attempt.", "Stop and resume", html! {}))
                }
                _ => {}
            }
            @if let Some(siblings) = siblings {
                (ask("reroute", "Reroute", "A sibling takes this node's place for good.", "Reroute", html! {
                    label { "Sibling" select name="to" { @for sibling in siblings { option value=(sibling) { (sibling) } } } }
                }))
            }
        }
    }
}

pub fn for_flight(visit: &Visit<'_>, handle: &Handle<'_>) -> Markup {
    let (flight, liveness) = (handle.flight(), handle.liveness());
    let (name, status) = (flight.stream.name(), flight.status());
    let plain = |verb, label, fields| {
        Button { label, path: &["flights", name, verb], about: &[] }.with_fields(visit, fields)
    };
    let ask = |verb, opener, effect: &str, label, fields| {
        Button { label, path: &["flights", name, verb], about: &[] }
            .asking(visit, opener, effect, fields)
    };
    let is_stopped = flight.can_resume(liveness)
        || !flight.conducted && (status == Status::Error || flight.diverged.is_some());
    html! {
        @if is_steerable(handle) && flight.ended.is_none() {
            @if is_stopped { (plain("resume", "Resume", limits_to_lift(flight))) }
            @if liveness.has_driver() {
                @if flight.paused.is_none() { (plain("pause", "Pause", html! {})) }
                (ask("stop", "Stop now", "The running legs are stopped. Their work is kept on branches, and they begin again when you resume.", "Stop them", html! {}))
            } @else if let Some(branch) = flight.branch.as_ref().filter(|_| flight.diverged.is_none()) {
                (ask("sync", "Sync", "That branch is merged into the flight's, if the graph's check passes. A merge cannot be undone.", "Merge it", line_box("Branch", "from", branch.from.as_deref(), true)))
            }
            @if status != Status::Complete {
                (ask("abandon", "Abandon", "The flight ends, and its legs are stopped. This cannot be undone.", "End the flight", line_box("Why", "reason", None, false)))
            }
        }
    }
}

/// A field for each limit that stands in the way.
fn limits_to_lift(flight: &Flight) -> Markup {
    let (settings, [budget_usd, budget_tokens, max_usd, max_tokens, max_waves]) =
        (&flight.settings, LIMITS);
    let (name, usd, tokens, limits) = match (flight.status(), flight.paused) {
        (Status::Error, _) => {
            return line_box(&format!("Waves, now {}", settings.max_waves), max_waves, None, true);
        }
        (_, Some(Pause::Budget)) => ("Budget", budget_usd, budget_tokens, settings.budget.limits()),
        (_, Some(Pause::Cap)) => ("Cap", max_usd, max_tokens, settings.caps),
        _ => return html! {},
    };
    html! {
        @if let Some(now) = limits.microusd { (line_box(&format!("{name} in dollars, now {now}"), usd, None, limits.tokens.is_none())) }
        @if let Some(now) = limits.tokens { (line_box(&format!("{name} in tokens, now {now}"), tokens, None, limits.microusd.is_none())) }
    }
}
