//! When each attempt ran. Time in which nothing ran is left out, or one night's wait would hide the rest.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::flight::View;
use super::graph::tone;
use crate::base::time::Span;
use crate::flight::Flight;
use crate::flight::event::{Failure, FlightEvent, Review};
use crate::flight::graph::Id;
use crate::flight::state::phase::NodeStatus;
use crate::worker::{Byline, Spend};
use crate::{Event, Timestamp, journal};

const MOST_BARS: usize = 400;

#[derive(Default)]
pub struct Timeline {
    bars: Vec<Bar>,
    /// The bar of each attempt that is running.
    running: BTreeMap<Id, usize>,
    /// The milliseconds in which anything ran, up to the last event.
    busy: u64,
    last: Option<Timestamp>,
}

/// One attempt.
pub struct Bar {
    node: Id,
    pub attempt: u32,
    start: u64,
    end: Option<u64>,
    pub outcome: NodeStatus,
    /// The latest version that says anything of it.
    pub version: u64,
    pub spend: Spend,
    pub workers: Vec<Byline>,
    pub failure: Option<Failure>,
    pub review: Option<Review>,
}

impl Timeline {
    pub fn note(&mut self, recorded: &Event) {
        use FlightEvent as E;
        (self.busy, self.last) = (self.busy_at(recorded.at), Some(recorded.at));
        let Ok(event) = journal::typed::<Flight>(recorded) else { return };
        let Some(node) = event.node().cloned() else { return };
        if let E::AttemptStarted { attempt, .. } | E::LegAccepted { attempt, .. } = event {
            self.running.insert(node.clone(), self.bars.len());
            let (outcome, spend) = (NodeStatus::Running, Spend::default());
            let (start, version, workers) = (self.busy, recorded.version, Vec::new());
            return self.bars.push(Bar {
                node,
                attempt,
                start,
                end: None,
                outcome,
                version,
                spend,
                workers,
                failure: None,
                review: None,
            });
        }
        let Some(bar) = self.running.get(&node).map(|bar| &mut self.bars[*bar]) else { return };
        bar.version = recorded.version;
        if let Some(receipt) = event.receipt() {
            bar.spend.0 += receipt.usage;
            bar.spend.1 |= receipt.unknown;
            let newcomer = receipt.worker.clone().filter(|it| !bar.workers.contains(it));
            bar.workers.extend(newcomer);
        }
        bar.outcome = match event {
            E::LegApproved { review, .. } => return bar.review = Some(review),
            E::LegDone { .. } | E::GateDecided { .. } => NodeStatus::Done,
            E::GateParked { .. } => NodeStatus::Parked,
            E::LegFailed { failure, .. } | E::AttemptLost { failure, .. } => {
                bar.failure = Some(failure);
                NodeStatus::Failed
            }
            E::NodeRetried { .. } => NodeStatus::Failed,
            _ => return,
        };
        bar.end = Some(self.busy);
        self.running.remove(&node);
    }

    pub fn attempts_at(&self, node: &Id) -> Vec<&Bar> {
        self.bars.iter().filter(|bar| bar.node == *node).collect()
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
                p.meta { (Span(total)) " of work; time in which nothing ran is left out" @if self.bars.len() > MOST_BARS { ". These are the latest " (MOST_BARS) " attempts" } }
                ol #bars.timeline.panel tabindex="0" aria-label="Attempts" {
                    @for (place, Bar { node, attempt, start, end, outcome, .. }) in self.bars.iter().enumerate().skip(self.bars.len().saturating_sub(MOST_BARS)) {
                        @let (took, tone) = (end.unwrap_or(total).saturating_sub(*start), tone(*outcome));
                        li id={ "bar-" (place) } class=(tone.class()) {
                            a href=(view.link(Some(node.as_str()), Some(*attempt))) data-swap tabindex="-1" {
                                span.name { (node) @if *attempt > 1 { span.faint { " " (attempt) } } }
                                svg height="12" aria-hidden="true" {
                                    rect x={ (format!("{:.2}%", percent(*start))) } width={ (format!("{:.2}%", percent(took).max(1.0))) } height="12" rx="3" {}
                                }
                                span.took title=(outcome) { (tone.sign()) " " (Span(took)) }
                            }
                        }
                    }
                }
            }
        }
    }
}
