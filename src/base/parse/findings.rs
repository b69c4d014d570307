//! Everything that is wrong with one document, gathered so that it is reported at once.

use std::fmt;

use serde::Serialize;

use crate::base::text;
use crate::{Error, Result};

/// One thing wrong at one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// A path into the document, such as `nodes[2].gate`. Empty for the document as a whole.
    pub place: String,
    pub problem: String,
    pub hint: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.is_empty() {
            write!(f, "{}: ", self.place)?;
        }
        write!(f, "{} ({})", self.problem, self.hint)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub faults: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

impl Findings {
    /// More than this many of either sort tell a person nothing new.
    const KEPT: usize = 200;

    /// Whether more faults would be dropped, so that working out their hints can be skipped.
    pub fn is_full(&self) -> bool {
        self.faults.len() >= Self::KEPT
    }

    /// Records a fault, unless it only follows from one at the same place or around it.
    pub fn fault(&mut self, place: &str, problem: impl Into<String>, hint: impl Into<String>) {
        let covers = |earlier: &Finding| {
            let rest = place.strip_prefix(&earlier.place);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        if !self.faults.iter().any(covers) {
            self.also_fault(place, problem, hint);
        }
    }

    /// Records a fault that stands on its own, whatever else is wrong at that place.
    pub fn also_fault(&mut self, place: &str, problem: impl Into<String>, hint: impl Into<String>) {
        if !self.is_full() {
            self.faults.push(Finding {
                place: place.into(),
                problem: problem.into(),
                hint: hint.into(),
            });
        }
    }

    pub fn warn(&mut self, place: &str, problem: impl Into<String>, hint: impl Into<String>) {
        if self.warnings.len() < Self::KEPT {
            self.warnings.push(Finding {
                place: place.into(),
                problem: problem.into(),
                hint: hint.into(),
            });
        }
    }

    /// An error that lists every fault of the document called `name`, if it has any.
    pub fn check(&self, name: &str) -> Result<()> {
        match self.faults.as_slice() {
            [] => Ok(()),
            [Finding { place, problem, hint }] => {
                let error = Error::input(problem).hint(hint);
                Err(if place.is_empty() { error } else { error.within(place) }.within(name))
            }
            faults => {
                let at_least = if self.is_full() { "at least " } else { "" };
                let lines: String = faults.iter().map(|fault| format!("\n  {fault}")).collect();
                let count = text::count(faults.len(), "fault");
                Err(Error::input(format!("{name} has {at_least}{count}:{lines}"))
                    .hint("mend them and try again; nothing was recorded"))
            }
        }
    }

    /// Logs the warnings, then [`check`](Self::check)s.
    pub fn report(&self, name: &str) -> Result<()> {
        for warning in &self.warnings {
            tracing::warn!("{name}: {warning}");
        }
        self.check(name)
    }
}
