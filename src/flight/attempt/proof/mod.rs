//! Judges a leg by tests that it cannot bend.
//!
//! Each tree is [split](split) into its tests and its code. A [`Survey`] says how the leg has changed
//! each, and puts old tests on new code and new tests on old code. The [`Judge`] then asks for the
//! trials that can tell something, and rules on them.

mod judge;
mod questions;
mod split;
mod survey;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::judge::{Judge, Ruling, Wanted};
pub use self::split::Split;
pub use self::survey::{Survey, Trees};
use crate::base::toolchain::{Count, Role};
use crate::flight::Flight;
use crate::flight::event::{DoubtKind, Errand, FailureKind};
use crate::flight::graph::Ix;
use crate::flight::state::proof::Snapshot;
use crate::git::facts::CommitId;

/// What one leg is held to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// The graph's `tests`.
    pub globs: Vec<String>,
    pub held: Vec<Snapshot>,
    /// A revised leg is judged as a whole. These are the files that it changed before, each with the
    /// commit that has the file as it was until then.
    pub own: BTreeMap<String, CommitId>,
    /// The files among those that it made. It may change them even if they are protected.
    pub created: BTreeSet<String>,
    /// The counts before and after each of those landings.
    pub own_counts: Vec<(Count, Count)>,
    /// The reason in its open doubt, which stands unless it gives another.
    pub reason: Option<String>,
    /// Whether the leg would get a repair, if none of its new tests bites.
    pub may_go_back: bool,
    /// Whether the leg may rightly change nothing, as when a review only asks a question.
    pub may_rest: bool,
}

impl Terms {
    /// `None` if no worker does the node, or the flight was armed before legs were proved.
    pub fn of(flight: &Flight, ix: Ix) -> Option<Self> {
        let (node, history) = (flight.node(ix), flight.history(ix));
        if !(flight.settings.proof && flight.must_land(ix) && node.run.is_none()) {
            return None;
        }
        let doubt =
            flight.open_doubts(&node.id).iter().find(|it| it.kind == DoubtKind::ChangedTests);
        let mut setbacks = history.records.iter().filter_map(|record| record.setback.as_ref());
        let mut terms = Self {
            globs: flight.route().plan.dag.tests.clone(),
            // What a merge brings in may have changed any test.
            held: if matches!(flight.errand_of(ix), Some(Errand::Merge { .. })) {
                Vec::new()
            } else {
                flight.checks.held.clone()
            },
            may_rest: matches!(flight.errand_of(ix), Some(Errand::Review { .. })),
            reason: doubt.and_then(|doubt| doubt.reason.clone()),
            may_go_back: flight.next_repair(ix).is_ok()
                && setbacks.all(|it| it.kind != FailureKind::Unproved),
            ..Self::default()
        };
        for (checkpoint, work, commit) in flight.landings_of(ix) {
            for file in &work.files {
                terms.created.extend(file.created.then(|| file.path.clone()));
                terms.own.entry(file.path.clone()).or_insert_with(|| commit.with_suffix("^"));
            }
            terms.own_counts.extend(work.proof.as_ref().and_then(|it| it.before).zip(work.tests));
            // What a person has accepted is theirs now. The cases that the leg added stay its own.
            if work.accepted_by.is_some() || checkpoint.doubts_accepted_by.is_some() {
                terms.own.retain(|name, _| {
                    terms.created.contains(name) && Role::of(name.as_ref()) == Role::Cases
                });
                terms.own_counts.retain(|(before, after)| {
                    after.ran >= before.ran && after.skipped <= before.skipped
                });
            }
        }
        Some(terms)
    }
}
