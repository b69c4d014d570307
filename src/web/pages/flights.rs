use maud::{Markup, html};

use crate::Result;
use crate::flight::Status;
use crate::flight::live::Listed;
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
                @for Listed { entry, workspace, .. } in flights.iter().rev() {
                    @let stats = entry.summary.stats;
                    li {
                        a.name href=(visit.link(&["flights", entry.stream.name()], &[])) { (entry.summary.name) }
                        (status(entry.summary.status))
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

pub fn status(status: Status) -> Markup {
    let tone = match status {
        Status::Complete => Tone::Good,
        Status::Flying => Tone::Busy,
        Status::NeedsInput | Status::Paused => Tone::Asking,
        Status::Blocked | Status::Error => Tone::Bad,
        Status::Abandoned => Tone::Gone,
    };
    badge(tone, status)
}
