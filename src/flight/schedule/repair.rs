//! When a failed leg gets another attempt without a person.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::base::text;
use crate::flight::event::{Failure, FailureKind, FlightEvent};
use crate::flight::graph::Ix;
use crate::flight::state::Flight;
use crate::flight::state::kept::What;
use crate::flight::state::phase::Phase;

/// A failure that has come this often is not going to be mended by another try.
const REPEATS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repair {
    pub number: u32,
    pub of: u32,
}

/// Why a failed leg gets no repair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoRepair {
    NotAllowed,
    NotRepairable,
    UsedUp(u32),
    ChangedNothing,
    Repeated,
}

impl Flight {
    /// The repair that the latest failure of node `ix` has earned.
    pub fn repair_for(&self, ix: Ix) -> Result<Repair, NoRepair> {
        let (history, next) = (self.history(ix), self.next_repair(ix));
        let failure = history.last_failure.as_ref().filter(|_| next != Err(NoRepair::NotAllowed));
        let failure = failure.ok_or(NoRepair::NotAllowed)?;
        if !failure.is_repairable() {
            return Err(NoRepair::NotRepairable);
        }
        let (next, signature) = (next?, failure.signature());
        let setbacks = history.records.iter().filter_map(|record| record.setback.as_ref());
        let repeats = setbacks.filter(|setback| setback.signature == signature).count();
        if repeats >= REPEATS { Err(NoRepair::Repeated) } else { Ok(next) }
    }

    /// The repair that node `ix` would get for a new failure that can be repaired.
    pub fn next_repair(&self, ix: Ix) -> Result<Repair, NoRepair> {
        let (history, of) =
            (self.history(ix), self.settings.repairs_for(&self.route().plan.dag, self.node(ix)));
        if of == 0 {
            Err(NoRepair::NotAllowed)
        } else if history.kept_in_line().any(|kept| matches!(kept.what, What::Rescued { .. })) {
            Err(NoRepair::NotRepairable)
        } else if history.unchanged {
            Err(NoRepair::ChangedNothing)
        } else if history.repairs >= of {
            Err(NoRepair::UsedUp(history.repairs))
        } else {
            Ok(Repair { number: history.repairs + 1, of })
        }
    }

    /// The grant that the engine owes node `ix`, if any.
    pub fn grant_for(&self, ix: Ix) -> Option<FlightEvent> {
        let node = self.route().id(ix);
        let is_due = self.repairs_due.contains(node) && self.board[ix] == Phase::Failed;
        let Repair { number, of } =
            (is_due && self.ended.is_none()).then(|| self.repair_for(ix))?.ok()?;
        Some(FlightEvent::RepairGranted { node: node.clone(), number, of })
    }
}

impl Failure {
    /// Whether a repair may help. A failure that the worker itself reported is not repaired.
    fn is_repairable(&self) -> bool {
        use FailureKind as K;
        match self.kind {
            K::Check
            | K::Message
            | K::Conflict
            | K::Protected
            | K::Unproved
            | K::Unfinished
            | K::Timeout => true,
            // A failure of `setup` names the leg's files only if they caused it, as a stale lock file does.
            K::Setup => !self.files.is_empty(),
            K::Review => self.review.is_some(),
            K::Worker | K::Report | K::Unsafe | K::Question | K::Engine | K::Lost => false,
        }
    }

    /// A digest that two failures share if they differ only in times, counts, addresses and hashes.
    pub fn signature(&self) -> Digest {
        let masked =
            |word: &str| match word.len() >= 7 && word.chars().all(|c| c.is_ascii_hexdigit()) {
                true => String::new(),
                false if word.starts_with("0x") => String::new(),
                false => word.replace(|c: char| c.is_ascii_digit(), ""),
            };
        let said = format!("{:?} {} {}", self.kind, self.message, self.tail);
        let words: String = said.split(|c: char| !c.is_alphanumeric()).map(masked).collect();
        Digest::of(words.as_bytes())
    }
}

impl NoRepair {
    /// In words, unless the flight never had repairs for this leg.
    pub fn explanation(self) -> Option<String> {
        Some(match self {
            Self::NotAllowed => return None,
            Self::NotRepairable => "a failure of this kind is not repaired".into(),
            Self::UsedUp(repairs) => format!("it has had its {}", text::count(repairs, "repair")),
            Self::ChangedNothing => "repairs stopped, because the last one changed no file".into(),
            Self::Repeated => format!("repairs stopped, because it failed so {REPEATS} times"),
        })
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "repair {} of {}", self.number, self.of)
    }
}
