use maud::{Markup, html};

use crate::Result;
use crate::flight::Status;
use crate::flight::explain::Liveness;
use crate::flight::live::Listed;
use crate::web::actions::anchor;
use crate::web::layout::{Tone, ago, badge, empty};
use crate::web::message::Reply;
use crate::web::routes::Visit;

pub fn page(visit: &Visit<'_>) -> Result<Reply> {
    let flights = visit.flights().list()?;
    Ok(visit.page("flights", "Flights", html! {
        h1 { "Flights" }
        div #flights data-live {
            @if flights.is_empty() { (empty("No flights yet", "contrail demo")) }
            ul.rows {
                @for Listed { entry, workspace, has_driver } in flights.iter().rev() {
                    @let stats = entry.summary.stats;
                    @let is_left = entry.summary.status == Status::Flying && workspace.is_some() && !has_driver;
                    @let liveness = is_left.then(|| visit.flight(entry.stream.name()).ok()).flatten().map(|it| it.liveness());
                    li id={ "flight-" (anchor(entry.stream.name())) } {
                        a.name href=(visit.link(&["flights", entry.stream.name()], &[])) { (entry.summary.name) }
                        (status(entry.summary.status, liveness))
                        progress value=(stats.done + stats.pruned) max=(stats.total) aria-label="Settled nodes" {}
                        p.meta {
                            span { (stats.done) " done, " (stats.pruned) " pruned of " (stats.total) }
                            (ago(entry.updated))
                            span { @if let Some(workspace) = workspace { (workspace.display()) } @else { "imported or superseded" } }
                        }
                    }
                }
            }
        }
    }))
}

pub fn status(status: Status, liveness: Option<Liveness>) -> Markup {
    let tone = match status {
        Status::Complete => Tone::Good,
        Status::Flying => Tone::Busy,
        Status::NeedsInput | Status::Paused => Tone::Asking,
        Status::Blocked | Status::Error => Tone::Bad,
        Status::Abandoned => Tone::Gone,
    };
    match liveness {
        Some(Liveness::NoDriver) => badge(Tone::Asking, "No driver"),
        Some(Liveness::Stalled) => badge(Tone::Bad, "Stalled"),
        _ => badge(tone, status),
    }
}
