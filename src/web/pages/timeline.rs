//! When each attempt ran. Time in which nothing ran is left out, or one night's wait would hide the rest.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::flight::View;
use super::graph::tone;
use crate::base::time::Span;
use crate::flight::Flight;
use crate::flight::event::FlightEvent;
use crate::flight::graph::Id;
use crate::flight::phase::NodeStatus;
use crate::{Event, Timestamp, journal};

#[derive(Default)]
pub struct Timeline {
    bars: Vec<Bar>,
    /// The bar of each attempt that is running.
    running: BTreeMap<Id, usize>,
    /// The milliseconds in which anything ran, up to the last event.
    busy: u64,
    last: Option<Timestamp>,
}

struct Bar {
    node: Id,
    start: u64,
    end: Option<u64>,
    outcome: NodeStatus,
}

impl Timeline {
    pub fn note(&mut self, event: &Event) {
        (self.busy, self.last) = (self.busy_at(event.at), Some(event.at));
        let Ok(event) = journal::typed::<Flight>(event) else { return };
        let Some(node) = event.node() else { return };
        let outcome = match event {
            FlightEvent::AttemptStarted { .. } | FlightEvent::LegAccepted { .. } => {
                self.running.insert(node.clone(), self.bars.len());
                return self.bars.push(Bar {
                    node: node.clone(),
                    start: self.busy,
                    end: None,
                    outcome: NodeStatus::Running,
                });
            }
            FlightEvent::LegDone { .. } | FlightEvent::GateDecided { .. } => NodeStatus::Done,
            FlightEvent::GateParked { .. } => NodeStatus::Parked,
            FlightEvent::LegFailed { .. }
            | FlightEvent::AttemptLost { .. }
            | FlightEvent::NodeRetried { .. } => NodeStatus::Failed,
            _ => return,
        };
        if let Some(bar) = self.running.remove(node) {
            (self.bars[bar].end, self.bars[bar].outcome) = (Some(self.busy), outcome);
        }
    }

    fn busy_at(&self, at: Timestamp) -> u64 {
        self.busy
            + self.last.filter(|_| !self.running.is_empty()).map_or(0, |last| at.since(last).0)
    }

    pub fn draw(&self, view: &View<'_>) -> Markup {
        let total = if view.is_now() { self.busy_at(Timestamp::now()) } else { self.busy };
        let percent = |millis: u64| millis as f64 * 99.0 / total.max(1) as f64;
        html! {
            @if self.bars.is_empty() { p.faint { "Nothing has started." } } @else {
                p.meta { (Span(total)) " of work; time in which nothing ran is left out" }
                ol #bars.timeline.panel tabindex="0" {
                    @for Bar { node, start, end, outcome } in &self.bars {
                        @let (took, tone) = (end.unwrap_or(total).saturating_sub(*start), tone(*outcome));
                        li class=(tone.class()) {
                            a href=(view.link(Some(node.as_str()))) data-swap tabindex="-1" { (node) }
                            svg height="12" aria-hidden="true" {
                                rect x={ (format!("{:.2}%", percent(*start))) } width={ (format!("{:.2}%", percent(took).max(1.0))) } height="12" rx="3" {}
                            }
                            span title=(outcome) { (tone.sign()) " " (Span(took)) }
                        }
                    }
                }
            }
        }
    }
}
