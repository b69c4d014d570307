//! A parked gate: its frame beside its artifact, and the form that decides it.

use std::time::Duration;

use maud::{Markup, html};

use crate::base::error::IoContext;
use crate::base::text;
use crate::flight::Flight;
use crate::flight::event::{Answer, Decision, Shown};
use crate::flight::graph::Node;
use crate::flight::live::Handle;
use crate::flight::phase::Phase;
use crate::system::process;
use crate::web::layout::{self, Tone, ago, badge, facts};
use crate::web::message::Reply;
use crate::web::routes::{Visit, path_of};
use crate::{Error, Result};

const STATEMENTS: [(&str, &str, &str); 3] = [
    ("predicted", "Predicted", "What you expected to find"),
    ("observed", "Observed", "What the evidence shows"),
    ("gap", "Gap", "How the two differ; “none” will do"),
];

/// With a `refusal`, the form comes back as it was typed.
pub fn page(visit: &Visit<'_>, name: &str, node: &str, refusal: Option<&Error>) -> Result<Reply> {
    let handle = visit.flight(name)?;
    let (flight, ix) = (handle.flight(), handle.flight().route().locate(&node.into())?);
    let (node, Phase::Parked(parking)) = (flight.node(ix), &flight.board[ix]) else {
        let Some(refusal) = refusal else {
            return Ok(Reply::see(visit.link(&["flights", name], &[("node", node)])));
        };
        let typed = |error: Error, (name, label, _)| {
            error.hint(format!("{label}: {}", visit.request.field(name)))
        };
        return Err(STATEMENTS
            .into_iter()
            .fold(refusal.clone().hint("This is what you typed."), typed));
    };
    let (gate, shown) = (node.gate.as_deref(), handle.shown_at(&node.id));
    let file = Flight::artifact_file(&node.id);
    let page = path_of(&[
        "artifacts",
        name,
        &visit.guard.artifact_key(name),
        file.rsplit('/').next().unwrap_or_default(),
    ]);
    let content = html! {
        p.meta { a href=(visit.link(&["flights", name], &[])) { "← " (flight.name) } (badge(Tone::Asking, node.sort())) span { "parked " (ago(parking.since)) } }
        h1 { (node.id) span.faint { ": " } (node.description) }
        @if let Some(refusal) = refusal { (layout::problem(refusal)) }
        div.gate {
            section.panel.frame aria-label="Frame" {
                h2 { "The decision" }
                (facts([
                    ("You will know", gate.and_then(|it| it.what_youll_know.clone())),
                    ("Criteria", gate.and_then(|it| it.decision_criteria.clone())),
                    ("Inviolate", gate.and_then(|it| it.inviolate_touched.clone())),
                    ("Note", parking.note.clone()),
                    ("Commit", shown.commit.as_ref().map(|commit| text::first(commit, 12).into())),
                ]))
            }
            section.panel.evidence aria-label="Evidence" {
                h2 { "Evidence " small { (gate.and_then(|it| it.artifact.as_ref()?.brief.as_deref()).unwrap_or_default()) } }
                @if shown.artifact != parking.artifact { p.problem { "The artifact has changed since the gate parked." } }
                @if let Some(digest) = shown.artifact {
                    iframe sandbox="allow-scripts" title="The gate's artifact" src={ (page) "?digest=" (digest) } {}
                } @else {
                    p.faint { "This gate has no artifact. The flight's page has each leg's checkpoint, log and diff." }
                }
            }
            (form(visit, flight, node, &shown))
        }
    };
    let page = visit.page("flights", node.id.as_str(), content);
    Ok(Reply { status: refusal.map_or(200, layout::status_of), ..page })
}

fn form(visit: &Visit<'_>, flight: &Flight, node: &Node, shown: &Shown) -> Markup {
    html! {
        form #answer.panel method="post" action=(visit.link(&["flights", flight.stream.name(), "gates", node.id.as_str()], &[])) {
            h2 { "Your answer" }
            input type="hidden" name="commit" value=[shown.commit.as_ref()];
            input type="hidden" name="artifact" value=[shown.artifact];
            @for (name, label, about) in STATEMENTS {
                label { (label) small { (about) } textarea name=(name) rows="2" required { (visit.request.field(name)) } }
            }
            fieldset #pick {
                legend { "Pick " small { "once all three are said" } }
                @for option in node.options() {
                    label.option {
                        input type="radio" name="pick" value=(option.label) required checked[visit.request.field("pick") == option.label];
                        span { strong { (option.label) } " " (option.summary.as_deref().unwrap_or_default())
                            small { @if option.abandons() { "ends the flight" } @else { "leads to " (flight.route().plan.stand_in(&option.leads_to)) } } }
                    }
                }
                div.row {
                    @if !flight.conducted { button.primary name="then" value="resume" { "Answer and resume" } }
                    button { "Answer only" }
                }
            }
        }
    }
}

pub fn answer(visit: &Visit<'_>, name: &str, node: &str) -> Result<Reply> {
    let field = |name| text::unix_lines(visit.request.field(name));
    let given = |name| Some(field(name)).filter(|value| !value.is_empty());
    let decision = Decision {
        pick: field("pick"),
        predicted: field("predicted"),
        observed: field("observed"),
        gap: field("gap"),
    };
    let shown = Some(Shown {
        commit: given("commit"),
        artifact: given("artifact").and_then(|digest| digest.try_into().ok()),
    });
    let mut handle = visit.flight(name)?;
    if let Err(refusal) =
        handle.answer(vec![Answer { shown, ..Answer::new(node.into(), decision) }])
    {
        return page(visit, name, node, Some(&refusal));
    }
    if field("then") == "resume" {
        start_driver(&handle).map_err(|error| error.hint("your answer is recorded"))?;
    }
    Ok(Reply::see(visit.link(&["flights", name], &[])))
}

pub fn resume(visit: &Visit<'_>, name: &str) -> Result<Reply> {
    start_driver(&visit.flight(name)?).map(|()| Reply::see(visit.link(&["flights", name], &[])))
}

/// The driver is a process of its own, so that the flight outlives the server.
fn start_driver(handle: &Handle<'_>) -> Result<()> {
    if !handle.flight().can_resume(handle.liveness()) {
        return Ok(());
    }
    let output =
        process::run(handle.resume_command()?.arg("--detach"), b"", Duration::from_secs(90))
            .doing("run", "contrail".as_ref())?;
    if output.status.success() {
        return Ok(());
    }
    Err(Error::refused(format!(
        "the flight did not resume. {}",
        String::from_utf8_lossy(&output.stderr).trim()
    )))
}
