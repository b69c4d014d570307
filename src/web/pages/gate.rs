//! A gate: its frame beside its evidence, and the form that decides it.

use maud::{Markup, html};

use super::diff;
use super::flight::pasteable;
use crate::base::text;
use crate::flight::Flight;
use crate::flight::event::{Decision, Shown};
use crate::flight::graph::{Ix, Node};
use crate::flight::live::Handle;
use crate::flight::render::{CheckpointView, Lesson};
use crate::flight::state::phase::Phase;
use crate::git::Detail;
use crate::system::http;
use crate::web::actions::anchor;
use crate::web::layout::{self, Tone, ago, badge, facts};
use crate::web::message::Reply;
use crate::web::routes::Visit;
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
    let node = flight.node(ix);
    let parking = match &flight.board[ix] {
        Phase::Parked(parking) if flight.ended.is_none() => Some(parking),
        Phase::Parked(_) | Phase::Done { pick: Some(_) } => None,
        _ if refusal.is_some() => None,
        _ => return Ok(Reply::see(visit.link(&["flights", name], &[("node", node.id.as_str())]))),
    };
    let is_decided = decision(flight, ix).is_some();
    let shown =
        if is_decided { handle.shown_when_decided(&node.id)? } else { handle.shown_at(&node.id) };
    let (gate, flights_page) = (node.gate.as_deref(), visit.link(&["flights", name], &[]));
    let content = html! {
        p.meta { a href=(flights_page) { "← " (flight.name) } (badge(Tone::Asking, node.sort())) }
        @let title = text::clip(&node.description, 100);
        h1 { (node.id) span.faint { ": " } (title) }
        @if title != node.description { p { (node.description) } }
        @if let Some(refusal) = refusal { (layout::problem(refusal)) }
        div #standing data-live data-waits[parking.is_some()] {
            @match (parking, decision(flight, ix)) {
                (Some(parking), _) => {
                    p.meta { span { "parked " (ago(parking.since)) } }
                    @if shown.artifact != parking.artifact { p.problem { "The artifact has changed since the gate parked." } }
                }
                (None, Some((who, decision))) => {
                    div.panel {
                        h2 { (who) " picked " (decision.pick) }
                        (facts([("Predicted", Some(decision.predicted)), ("Observed", Some(decision.observed)), ("Gap", Some(decision.gap))]))
                        a.button.primary href=(flights_page) { "On to the flight" }
                    }
                }
                (None, None) => { p.problem { "This gate no longer waits for an answer." } }
            }
        }
        div.gate {
            section.panel.frame aria-label="Frame" {
                h2 { "The decision" }
                (facts([
                    ("You will know", gate.and_then(|it| it.what_youll_know.clone())),
                    ("Criteria", gate.and_then(|it| it.decision_criteria.clone())),
                    ("Must not break", gate.and_then(|it| it.inviolate_touched.clone())),
                    ("Note", parking.and_then(|it| it.note.clone())),
                    ("Commit", shown.commit.as_ref().map(|commit| text::first(commit, 12).into())),
                ]))
            }
            section.panel.evidence aria-label="Evidence" {
                h2 { "Evidence " small { (gate.and_then(|it| it.artifact.as_ref()?.brief.as_deref()).unwrap_or_default()) } }
                (evidence(visit, &handle, node, &shown))
            }
            @if parking.is_some() || refusal.is_some() { (form(visit, flight, node, &shown)) }
        }
    };
    let page = visit.page("flights", node.id.as_str(), content);
    Ok(Reply { status: refusal.map_or(200, layout::status_of), ..page })
}

/// Who decided a gate, and what they said.
fn decision(flight: &Flight, ix: Ix) -> Option<(String, Decision)> {
    let Lesson::Gate { decision: pick, predicted, observed, gap, answered_by } =
        CheckpointView::of(flight, flight.checkpoint(ix)?).lesson
    else {
        return None;
    };
    Some((answered_by.unwrap_or("Its worker".into()), Decision { pick, predicted, observed, gap }))
}

fn evidence(visit: &Visit<'_>, handle: &Handle<'_>, node: &Node, shown: &Shown) -> Markup {
    let (flight, file) = (handle.flight(), Flight::artifact_file(&node.id));
    let (name, file) = (flight.stream.name(), file.rsplit('/').next().unwrap_or_default());
    let page = http::path_of(&["artifacts", name, &visit.token.artifact_key(name), file]);
    html! {
        @if let Some(digest) = shown.artifact {
            p { a href={ (page) "?digest=" (digest) } target="_blank" rel="noreferrer" { "Open at full size" } }
            iframe sandbox="allow-scripts" tabindex="0" title="The gate's artifact" src={ (page) "?digest=" (digest) } {}
        } @else if let Some(commit) = &shown.commit {
            p.faint { "This gate has no artifact. This is what the flight has changed, up to commit " code { (text::first(commit, 12)) } "." }
            (diff::by_file("", handle.changes_until(commit, Detail::Patch), pasteable(handle, &flight.command("diff", None))))
        } @else {
            p.faint { "This gate has no artifact. The flight's page has each leg's checkpoint and output." }
        }
    }
}

fn form(visit: &Visit<'_>, flight: &Flight, node: &Node, shown: &Shown) -> Markup {
    html! {
        form #answer.panel method="post" data-leave data-draft=(anchor(&format!("{} {}", flight.stream, node.id))) action=(visit.link(&["flights", flight.stream.name(), "gates", node.id.as_str()], &[])) {
            h2 { "Your answer" }
            input type="hidden" name="node" value=(node.id);
            input type="hidden" name="seen" value=[flight.route().find(&node.id).and_then(|ix| flight.offers_at(ix).into_iter().next()).map(|it| it.standing)];
            input type="hidden" name="shown" value="yes";
            input type="hidden" name="commit" value=[shown.commit.as_ref()];
            input type="hidden" name="artifact" value=[shown.artifact];
            @for (name, label, about) in STATEMENTS {
                label { (label) small { (about) } textarea name=(name) rows="2" required { (visit.request.field(name)) } }
            }
            fieldset #pick {
                legend { "Pick " small { "once all three are said" } }
                @for option in node.options() {
                    label.option {
                        input type="radio" name="pick" value=(option.label) required checked[visit.request.field("pick") == option.label]
                            data-confirm=[option.abandons().then_some("This ends the flight, and stops its legs. Go on?")];
                        span { strong { (option.label) } " " (option.summary.as_deref().unwrap_or_default())
                            small { @if option.abandons() { "ends the flight" } @else { "leads to " (flight.route().plan.stand_in(&option.leads_to)) } } }
                    }
                }
                div.row {
                    @if !flight.conducted { button.primary name="then" value="resume" { "Answer and resume" } }
                    button { "Answer only" }
                }
            }
            div.outcome data-keep {}
        }
    }
}

pub fn answer(visit: &Visit<'_>, name: &str, node: &str) -> Result<Reply> {
    let refusal = match visit.act_on_flight(name, "answer") {
        Err(refusal) => refusal,
        Ok(reply) => {
            let handle = visit.flight(name)?;
            let decided = decision(handle.flight(), handle.flight().route().locate(&node.into())?);
            let is_ours = |it: &Decision| {
                [
                    ("pick", &it.pick),
                    ("predicted", &it.predicted),
                    ("observed", &it.observed),
                    ("gap", &it.gap),
                ]
                .iter()
                .all(|(name, said)| visit.request.form().get(name).as_ref() == Some(said))
            };
            let Some((who, Decision { pick, .. })) = decided.filter(|(_, it)| !is_ours(it)) else {
                return Ok(reply);
            };
            Error::conflict(format!(
                "{who} has picked {pick:?} already, so your answer was not recorded"
            ))
        }
    };
    page(visit, name, node, Some(&refusal))
}
