//! The morning summary: what was proved, what was decided, what it cost and what took the time.

use std::fmt;

use serde::Serialize;

use super::{AttemptView, CheckpointView, Lesson};
use crate::base::text;
use crate::base::time::Span;
use crate::flight::explain::remarks::Remark;
use crate::flight::graph::{Id, Ix};
use crate::flight::state::proof::Grade;
use crate::flight::state::{ColdQuestion, Flight, Learned, Stats, Status};
use crate::worker::{Spend, Unknown};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportCard<'a> {
    path_id: &'a Id,
    status: Status,
    stats: Stats,
    tokens: u64,
    cost_usd: f64,
    unknown: Unknown,
    /// `false` if an agent worked with no sandbox.
    #[serde(rename = "confined", skip_serializing_if = "Clone::clone")]
    pub is_confined: bool,
    /// Every attempt on which an agent worked, failed ones too.
    pub attempts: Vec<Charge<'a>>,
    /// The legs that most deserve reading come first.
    pub legs: Vec<CheckpointView>,
    pub decisions: Vec<CheckpointView>,
    pub overruns: Vec<Id>,
    pub remarks: Vec<Remark>,
    /// The plan's own ids for the tasks that are done, in a graph that was imported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub done_in_plan: Vec<&'a String>,
    /// The chain of done nodes whose running times add up to the most.
    pub critical_path: Vec<&'a Id>,
    pub critical_path_ms: u64,
    pub queue: Option<QueueTime>,
    cold: &'a [ColdQuestion],
}

#[derive(Serialize)]
pub struct Charge<'a> {
    pub node: &'a Id,
    #[serde(flatten)]
    pub attempt: AttemptView,
}

/// How long legs waited behind others to be checked.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueTime {
    legs: usize,
    total_secs: u64,
    longest_secs: u64,
    /// The `--land-jobs` with which none would have waited, if the flight has fewer.
    land_jobs: Option<usize>,
}

impl QueueTime {
    fn of(flight: &Flight) -> Option<Self> {
        let waits = flight.checkpoints.iter().filter_map(|checkpoint| match &checkpoint.learned {
            Learned::Leg { work, .. } => Some(work.waited_secs).filter(|secs| *secs > 0),
            Learned::Gate { .. } => None,
        });
        let width = flight.settings.land_jobs.or(flight.settings.check_room).unwrap_or(1) as usize;
        Some(Self {
            longest_secs: waits.clone().max()?,
            legs: waits.clone().count(),
            total_secs: waits.fold(0, u64::saturating_add),
            land_jobs: Some(flight.longest_queue).filter(|longest| *longest > width),
        })
    }
}

impl fmt::Display for QueueTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [total, longest] = [self.total_secs, self.longest_secs].map(Span::from_secs);
        write!(
            f,
            "{} waited {total} in all to be checked, the longest {longest}.",
            text::count(self.legs, "leg")
        )?;
        self.land_jobs.iter().try_for_each(|jobs| {
            write!(f, " With --land-jobs {jobs} they are checked side by side.")
        })
    }
}

impl<'a> ReportCard<'a> {
    pub fn of(flight: &'a Flight) -> Self {
        let is_leg = |checkpoint: &CheckpointView| matches!(checkpoint.lesson, Lesson::Leg { .. });
        let (mut legs, decisions): (Vec<_>, Vec<_>) =
            CheckpointView::all(flight).into_iter().partition(is_leg);
        legs.sort_by_key(|leg| leg.judged.grade);
        let overran =
            |leg: &&CheckpointView| matches!(leg.lesson, Lesson::Leg { mvt_overrun: true, .. });
        let (critical_path, critical_path_ms) = critical_path(flight);
        let done = flight.route().nodes().filter(|ix| flight.checkpoint(*ix).is_some());
        Self {
            path_id: &flight.name,
            status: flight.status(),
            stats: flight.stats(),
            tokens: flight.spent.tokens,
            cost_usd: flight.spent.microusd.dollars(),
            unknown: flight.unknown,
            is_confined: !flight.is_unconfined(),
            attempts: charges(flight),
            overruns: legs.iter().filter(overran).map(|leg| leg.node.clone()).collect(),
            remarks: flight.remarks(),
            done_in_plan: done.flat_map(|ix| &flight.node(ix).source).collect(),
            legs,
            decisions,
            critical_path,
            critical_path_ms,
            queue: QueueTime::of(flight),
            cold: &flight.cold,
        }
    }
}

impl ReportCard<'_> {
    /// The legs of each grade, under its title.
    pub fn legs_by_grade(&self) -> impl Iterator<Item = (&'static str, &[CheckpointView])> {
        let groups = self.legs.chunk_by(|one, other| one.judged.grade == other.judged.grade);
        groups.map(|legs| match legs[0].judged.grade {
            Some(Grade::Checked) if legs.iter().all(|leg| leg.judged.proved.is_none()) => {
                ("Legs", legs)
            }
            grade => (grade.map_or("Legs", Grade::title), legs),
        })
    }
}

fn charges(flight: &Flight) -> Vec<Charge<'_>> {
    let done = flight.checkpoints.iter().map(|checkpoint| (&checkpoint.node, &checkpoint.records));
    let open = flight.histories.iter().map(|(node, history)| (node, &history.records));
    let records =
        done.chain(open).flat_map(|(node, records)| records.iter().map(move |it| (node, it)));
    let charged = records.filter(|(_, it)| Spend(it.usage, it.unknown) != Spend::default());
    charged.map(|(node, record)| Charge { node, attempt: AttemptView::of(record) }).collect()
}

fn critical_path(flight: &Flight) -> (Vec<&Id>, u64) {
    let route = flight.route();
    // For each node: the longest chain that ends there, as its time and its count of done nodes.
    let mut longest = vec![(0, 0); route.len()];
    let mut previous: Vec<Option<Ix>> = vec![None; route.len()];
    for ix in route.top_down() {
        let above = route.predecessors(ix).into_iter().max_by_key(|above| longest[above.index()]);
        let (ms, nodes) = above.map_or((0, 0), |above| longest[above.index()]);
        longest[ix.index()] =
            flight.checkpoint(ix).map_or((ms, nodes), |done| (ms + done.took.0, nodes + 1));
        previous[ix.index()] = above;
    }
    let end = route.nodes().max_by_key(|ix| longest[ix.index()]);
    let upwards = std::iter::successors(end, |ix| previous[ix.index()]);
    let mut chain: Vec<&Id> =
        upwards.filter(|ix| flight.checkpoint(*ix).is_some()).map(|ix| route.id(ix)).collect();
    chain.reverse();
    (chain, end.map_or(0, |end| longest[end.index()].0))
}
