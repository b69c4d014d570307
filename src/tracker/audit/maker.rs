//! Who made a piece of work. Where that cannot be proved, nobody is named.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::work::{Owed, Work};
use crate::Timestamp;
use crate::base::time::WallClock;
use crate::tracker::session::{Presence, SessionId};

/// A tool may still be writing after the hook that reports it.
const SLACK_SECS: u64 = 120;

/// A session that has worked in a repository.
pub struct Recorder {
    pub session: SessionId,
    pub standing: Standing,
    /// The time from the session's start to its end or last activity.
    pub span: RangeInclusive<Timestamp>,
    /// Hermes reports each file that it writes, so a file that it did not report is not its own.
    pub reports_writes: bool,
    pub writes: BTreeMap<PathBuf, Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Active,
    /// Idle, but it may yet come back.
    Resting,
    Stale(WallClock),
    Ended(WallClock),
}

impl Standing {
    pub fn presence(self) -> Presence {
        match self {
            Self::Active => Presence::Active,
            Self::Resting | Self::Stale(_) => Presence::Idle,
            Self::Ended(_) => Presence::Ended,
        }
    }
}

pub fn maker<'a>(owed: &Owed, recorders: &'a [Recorder]) -> Option<&'a SessionId> {
    let at = owed.at?;
    let mut present = recorders
        .iter()
        .filter(|it| *it.span.start() <= at && at <= it.span.end().plus_secs(SLACK_SECS));
    let sole = present.next().filter(|_| present.next().is_none());
    let Work::File { path, .. } = &owed.work else { return sole.map(|it| &it.session) };

    let writers = recorders.iter().filter_map(|it| Some((*it.writes.get(path)?, &it.session)));
    let latest = writers.max().filter(|(written, _)| written.plus_secs(SLACK_SECS) >= at);
    latest.map(|(_, writer)| writer).or(sole.filter(|it| !it.reports_writes).map(|it| &it.session))
}
