//! Runs an audit. Git is slow, so every repository is inspected before the tracker is locked.

mod git;
mod inspect;
mod repos;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::git::{Deadline, Git};
use super::config::Config;
use super::heartbeat::Heartbeat;
use super::proposal::Proposal;
use super::{Mode, OpenTracker, Paths};
use crate::base::time::Span;
use crate::system::files::{self, Access};
use crate::tracker::audit::{Audit, Audited, Outcome, Recorder, Report, Survey};
use crate::tracker::document::TrackerDocument;
use crate::{ErrorKind, Result, Timestamp};

/// How long an idle session is waited for, unless a person says otherwise.
pub const STALE_MINUTES: u64 = 120;
/// A session that starts is kept waiting meanwhile.
const CATCH_UP_TIME: Duration = Duration::from_secs(3);
const CATCH_UP_INTERVAL: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The recorded repositories, and those under the configured roots.
    Everything,
    Recorded,
    /// The recorded repositories that a hook has time for.
    Hook,
}

impl OpenTracker<'_> {
    /// `stale` is how long a session has to be idle to count as gone.
    pub fn audit(&mut self, scope: Scope, stale: Span, mode: Mode) -> Result<Report> {
        let deadline = Deadline((scope == Scope::Hook).then(|| Instant::now() + CATCH_UP_TIME));
        let document = match mode {
            _ if !self.exists()? => TrackerDocument::default(),
            Mode::DryRun => {
                self.change(mode, |proposal| Ok(proposal.tracker().document.clone()))?
            }
            _ => self.read()?.document,
        };
        let surveys = survey(&self.paths, &document, scope, stale, deadline)?;
        let audit = Audit { surveys, now: Timestamp::now().local() };

        // With nothing to write, no lock is taken and no tracker is made.
        let (mut report, events) = audit.plan(&document, |_| Ok(None))?;
        if !events.is_empty() && mode != Mode::DryRun {
            report = self.change(Mode::Create, |proposal| {
                let document = proposal.tracker().document.clone();
                let (report, events) = audit.plan(&document, |id| departed(proposal, id))?;
                proposal.propose(events).map(|_| report)
            })?;
        }
        Ok(Report { written: report.written.filter(|_| mode != Mode::DryRun), ..report })
    }

    /// The audit of a session that starts. It does nothing if one has just run.
    pub fn catch_up_on_sessions(&mut self, stale: Span) -> Result<()> {
        let stamp = self.paths.state().join("last-catch-up");
        if !is_due(&self.paths, &stamp) {
            return Ok(());
        }
        // First, so that sessions which start together do not all audit.
        files::replace(&stamp, b"", Access::Private)?;
        match self.audit(Scope::Hook, stale, Mode::Apply) {
            Err(busy) if busy.kind() == ErrorKind::Busy => {
                files::remove_if_present(&stamp).and(Err(busy))
            }
            audited => audited.map(drop),
        }
    }
}

fn is_due(paths: &Paths, stamp: &Path) -> bool {
    let written = |file: &Path| file.metadata().and_then(|it| it.modified()).ok();
    let recent = written(stamp).filter(|it| it.elapsed().is_ok_and(|age| age < CATCH_UP_INTERVAL));
    recent.is_none()
        || Heartbeat::sessions(paths).any(|session| {
            written(&Heartbeat::file(paths, &session)) >= recent
                && Heartbeat::read(paths, &session).is_some_and(|beat| beat.ended_at.is_some())
        })
}

fn survey(
    paths: &Paths,
    document: &TrackerDocument,
    scope: Scope,
    stale: Span,
    deadline: Deadline,
) -> Result<Vec<Survey>> {
    let config = Config::load(paths)?.audit;
    let ignored_repos = repos::globs(paths, &config.ignore_repos)?;
    let ignored_branches = repos::globs(paths, &config.ignore_branches)?;

    let mut found = repos::recorded(paths, stale, scope != Scope::Hook);
    let audited = document.entries().filter_map(|(_, entry)| Audited::read(entry));
    let named = audited.filter(|it| it.entry.is_open()).map(|it| it.path().to_owned());
    let roots = config.roots.iter().filter(|_| scope == Scope::Everything);
    let unrecorded = named.chain(roots.flat_map(|root| repos::under(paths, root)));
    for repo in unrecorded.filter(|repo| repos::is_repository(repo)) {
        found.entry(repo).or_default();
    }
    // If time runs out, it is the latest work that has been seen to.
    let mut found: Vec<(PathBuf, Vec<Recorder>)> = found.into_iter().collect();
    found.sort_by_key(|(_, recorders)| Reverse(recorders.iter().map(|it| *it.span.end()).max()));

    let home = paths.user_home.as_ref().and_then(|home| home.canonicalize().ok());
    let survey = |(repo, recorders): (PathBuf, _)| {
        let in_home = home.as_ref().and_then(|home| repo.strip_prefix(home).ok());
        let name = in_home.map_or(repo.clone(), |rest| Path::new("~").join(rest));
        let inspect = || {
            let inspected =
                Git::open(&repo, deadline).and_then(|git| git.inspect(&ignored_branches));
            // A check that time cut short proves nothing.
            Some(inspected.unwrap_or_else(|error| Outcome::Failed(error.to_string())))
                .filter(|_| !deadline.has_passed())
        };
        let outcome = if ignored_repos.is_match(&repo) || ignored_repos.is_match(&name) {
            Outcome::Ignored
        } else {
            (!deadline.has_passed()).then(inspect).flatten().unwrap_or(Outcome::Pending)
        };
        Survey { name: name.to_string_lossy().into(), repo, recorders, outcome }
    };
    Ok(found.into_iter().map(survey).collect())
}

/// The last text of an entry that was archived or deleted, so that its notes come back with it.
fn departed(proposal: &mut Proposal<'_>, id: &str) -> Result<Option<String>> {
    if !proposal.is_used(id)? {
        return Ok(None);
    }
    let (tracker, past) = proposal.with_past()?;
    let found = past.search(tracker, id).into_iter().find(|found| found.entry.id() == Some(id));
    Ok(found.map(|found| found.entry.0.into()))
}
