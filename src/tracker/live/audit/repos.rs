//! Which repositories an audit looks at, and which sessions have worked in each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet, GlobSetBuilder};
use walkdir::WalkDir;

use crate::base::time::Span;
use crate::tracker::audit::{Recorder, Standing};
use crate::tracker::live::Paths;
use crate::tracker::live::config::Root;
use crate::tracker::live::heartbeat::Heartbeat;
use crate::tracker::session::{Presence, Roster, SessionId};
use crate::{Error, Result, Timestamp};

pub fn is_repository(folder: &Path) -> bool {
    folder.is_absolute() && folder.join(".git").exists()
}

/// The repositories that hooks have recorded, and that are still there.
pub fn recorded(
    paths: &Paths,
    stale: Span,
    with_plugins: bool,
) -> BTreeMap<PathBuf, Vec<Recorder>> {
    let read = |session| {
        let mut beat = Heartbeat::read(paths, &session)?;
        beat.repos.retain(|repo, _| is_repository(repo));
        (!beat.repos.is_empty()).then_some((session, beat))
    };
    let beats: BTreeMap<SessionId, Heartbeat> =
        Heartbeat::sessions(paths).filter_map(read).collect();
    let roster = paths.roster(beats.keys().cloned(), with_plugins);
    let mut repos = BTreeMap::<_, Vec<_>>::new();
    for (session, beat) in &beats {
        for repo in beat.repos.keys() {
            repos.entry(repo.clone()).or_default().extend(recorder(session, beat, &roster, stale));
        }
    }
    repos
}

fn recorder(
    session: &SessionId,
    beat: &Heartbeat,
    roster: &Roster,
    stale: Span,
) -> Option<Recorder> {
    let (sighting, time) = (roster.sightings.get(session)?, Timestamp::from_unix_secs);
    let seen =
        sighting.ended_at.map(time).or(sighting.last_seen()).or(beat.heartbeat_at.map(time))?;
    // A session that another carries on is reported with that one's times.
    let own_end = beat.heartbeat_at.filter(|_| !sighting.continuations.is_empty());
    Some(Recorder {
        session: session.clone(),
        standing: match roster.presence_of(sighting) {
            Presence::Active => Standing::Active,
            Presence::Ended => Standing::Ended(seen.local()),
            _ if roster.now.since(seen) > stale => Standing::Stale(seen.local()),
            _ => Standing::Resting,
        },
        span: sighting.started_at.or(beat.started_at).map_or(seen, time)
            ..=own_end.map_or(seen, time),
        reports_writes: sighting.backend == "hermes" || beat.harness.as_deref() == Some("hermes"),
        writes: beat.writes.iter().map(|(file, at)| (file.clone(), time(*at))).collect(),
    })
}

/// The repositories under a root, but for those inside another or inside a hidden folder.
pub fn under(paths: &Paths, root: &Root) -> Vec<PathBuf> {
    let Ok(top) = paths.expanded(&root.path).canonicalize() else { return Vec::new() };
    let mut walk = WalkDir::new(top).max_depth(root.depth).into_iter().filter_entry(|it| {
        let is_hidden = it.depth() > 0 && it.file_name().as_encoded_bytes().starts_with(b".");
        it.file_type().is_dir() && !is_hidden
    });
    let mut found = Vec::new();
    while let Some(folder) = walk.next() {
        if let Some(repo) = folder.ok().filter(|it| is_repository(it.path())) {
            found.push(repo.into_path());
            walk.skip_current_dir();
        }
    }
    found
}

pub fn globs(paths: &Paths, patterns: &[String]) -> Result<GlobSet> {
    let invalid = |cause: globset::Error| {
        Error::input(cause.to_string()).within(paths.config().display()).hint("correct the glob")
    };
    let mut globs = GlobSetBuilder::new();
    for pattern in patterns {
        globs.add(Glob::new(pattern.trim_end_matches('/')).map_err(invalid)?);
    }
    globs.build().map_err(invalid)
}
