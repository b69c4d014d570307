//! What a person is told when a flight needs them: what happened, and what to do next.

use std::fmt;

use crate::StreamId;
use crate::base::text;
use crate::flight::action;
use crate::flight::event::{FailureKind, FlightEvent};
use crate::flight::graph::Id;
use crate::flight::state::phase::NodeStatus;
use crate::flight::state::{Flight, Status};

/// One line for a person. It starts with a fixed word, so no program takes it for an option.
#[derive(Debug)]
pub struct Notice {
    pub news: String,
    next: Option<String>,
    /// The flight that the notice is about.
    pub stream: StreamId,
    pub node: Option<Id>,
}

impl Notice {
    fn new(flight: &Flight, node: Option<&Id>, what: &str, next: Option<String>) -> Self {
        let line =
            |text: &str| text::printable(&text::clip(&text::one_line(text), 500)).into_owned();
        let limits =
            flight.overspending().or_else(|| flight.remaining()).map(|it| format!(" ({it})"));
        let news = line(&format!("Flight {}{}: {what}", flight.name, limits.unwrap_or_default()));
        Self {
            news,
            next: next.as_deref().map(line),
            stream: flight.stream.clone(),
            node: node.cloned(),
        }
    }

    /// The notice that an event calls for, if any.
    pub fn of(flight: &Flight, event: &FlightEvent) -> Option<Self> {
        let about = |node, what: String, next| Self::new(flight, Some(node), &what, Some(next));
        match event {
            FlightEvent::GateParked { node, .. } => Some(about(
                node,
                format!("gate {node} is parked, and needs your answer"),
                flight.command("harvest", None),
            )),
            FlightEvent::AttemptStalled { shortage: Some(shortage), .. } => {
                Some(Self::short_of(flight, shortage))
            }
            FlightEvent::AttemptStalled { node, .. } => {
                let wave = flight.board.wave_of(flight.route().find(node)?);
                Some(about(
                    node,
                    format!("leg {node} has stalled, in wave {wave}"),
                    flight.command("logs", Some(node)),
                ))
            }
            FlightEvent::LegFailed { node, failure, .. } => {
                let is_repaired = flight.grant_for(flight.route().find(node)?).is_some();
                let (what, next) = match failure.kind {
                    FailureKind::Question => (
                        "needs your answer",
                        flight
                            .commands_for(
                                &action::RETRY,
                                flight.route().find(node)?,
                                flight.name.as_str(),
                            )
                            .pop()?,
                    ),
                    _ => ("has failed", flight.command("why", Some(node))),
                };
                (!is_repaired && flight.ended.is_none())
                    .then(|| about(node, format!("leg {node} {what}: {}", failure.message), next))
            }
            _ => None,
        }
    }

    pub fn returned(flight: &Flight) -> Self {
        let (status, stats) = (flight.status(), flight.stats());
        let failure = |ix| {
            let message = flight.history(ix).last_failure.as_ref().map_or("", |it| &it.message);
            format!("{}: {message}", flight.route().id(ix))
        };
        let (detail, verb) = match (status, flight.paused, &flight.diverged) {
            (Status::Blocked, _, Some(divergence)) => (divergence.cause.clone(), "why"),
            (Status::Blocked, ..) => {
                (text::list(flight.board.with_status(NodeStatus::Failed).map(failure)), "why")
            }
            (Status::NeedsInput, ..) if flight.board.count(NodeStatus::Parked) == 0 => {
                let legs = text::list(flight.doubted().into_iter().map(|it| &it.node));
                (format!("all is done, with doubts about {legs}"), "report-card")
            }
            (Status::NeedsInput, ..) => (
                text::list(
                    flight.board.with_status(NodeStatus::Parked).map(|ix| flight.route().id(ix)),
                ),
                "harvest",
            ),
            (Status::Paused, Some(pause), _) => (
                format!(
                    "{}, after {} and {}",
                    pause.explanation(),
                    text::count(stats.waves, "wave"),
                    flight.spend()
                ),
                "why",
            ),
            (Status::Error, ..) => {
                (format!("it needs more than {}", text::count(stats.waves, "wave")), "why")
            }
            _ => (
                format!(
                    "{} of {} done, {}",
                    stats.done,
                    stats.total,
                    text::count(stats.overruns, "overrun")
                ),
                "report-card",
            ),
        };
        Self::new(flight, None, &format!("{status}. {detail}"), Some(flight.command(verb, None)))
    }

    pub fn short_of(flight: &Flight, shortage: &str) -> Self {
        Self::new(
            flight,
            None,
            &format!("it waits, because {shortage}. It goes on once that is mended"),
            None,
        )
    }

    pub fn follower_held(flight: &Flight, why: &str) -> Self {
        Self::new(
            flight,
            None,
            &format!("its pull request needs you: {why}"),
            Some(flight.command("pr", None) + " --follow"),
        )
    }

    pub fn driver_restarted(flight: &Flight, news: &str) -> Self {
        Self::new(flight, None, &format!("its driver {news}"), None)
    }

    pub fn driver_died(flight: &Flight, how: &str) -> Self {
        let what = format!("its driver {how}, in wave {}", flight.board.waves().len());
        Self::new(flight, None, &what, Some(flight.command("resume", None)))
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.news)?;
        self.next.iter().try_for_each(|next| write!(f, ". Run {next}"))
    }
}
