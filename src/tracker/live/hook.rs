//! What a harness's hooks do. Only `session-start` opens the journal.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::heartbeat::{Heartbeat, MOST_WRITES};
use super::hermes::Hermes;
use super::{Logged, OpenTracker, Paths};
use crate::base::parse::syntax_error;
use crate::base::text;
use crate::base::time::Span;
use crate::system::input::Document;
use crate::tracker::brief::Brief;
use crate::tracker::document::{Saved, TrackerDocument};
use crate::tracker::session::{ACTIVE_MINUTES, SessionId};
use crate::{Error, Result, Timestamp, git};

const ACTIVE: Duration = Duration::from_secs(ACTIVE_MINUTES * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    SessionStart,
    PreTool,
    PostTool,
    CwdChanged,
    SessionEnd,
    Heartbeat,
}

impl Occasion {
    /// Each hook, with its name on the command line and the name of Claude Code's event for it.
    pub const ALL: [(Self, &str, Option<&str>); 6] = [
        (Self::SessionStart, "session-start", Some("SessionStart")),
        (Self::PreTool, "pre-tool", Some("PreToolUse")),
        (Self::PostTool, "post-tool", Some("PostToolUse")),
        (Self::CwdChanged, "cwd-changed", Some("CwdChanged")),
        (Self::SessionEnd, "session-end", Some("SessionEnd")),
        (Self::Heartbeat, "heartbeat", None),
    ];
}

/// All that is read of a harness's JSON. A tool's input and output are never kept.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    pub session_id: Option<String>,
    pub harness: Option<String>,
    cwd: Option<PathBuf>,
    new_cwd: Option<PathBuf>,
    source: Option<String>,
    reason: Option<String>,
    /// The files that a tool has just written.
    writes: Vec<PathBuf>,
}

impl Payload {
    pub fn read(text: &str) -> Result<Self> {
        match text.trim() {
            "" => Ok(Self::default()),
            // serde would also take a list, as the fields in their order.
            json if json.starts_with('{') => {
                serde_json::from_str(json).map_err(|cause| syntax_error(&cause))
            }
            _ => Err(Error::input("not an object")),
        }
    }
}

pub struct Call<'a> {
    pub paths: &'a Paths,
    pub occasion: Occasion,
    pub session: SessionId,
    pub payload: Payload,
}

impl Call<'_> {
    /// Records the heartbeat, and gives a warning for the session if it is owed one.
    pub fn beat(&self) -> Result<Option<String>> {
        let (now, repository) = (Timestamp::now().unix_secs(), self.repository());
        let harness =
            self.payload.harness.as_deref().map(|harness| text::first(harness, 40).to_owned());
        let written = self.written();
        let beat = Heartbeat::update(self.paths, &self.session, |beat| {
            beat.started_at.get_or_insert(now);
            beat.heartbeat_at = Some(now);
            beat.harness = beat.harness.take().or(harness.clone());
            match self.occasion {
                Occasion::SessionStart => {
                    (beat.ended_at, beat.end_reason) = (None, None);
                    beat.harness = harness.clone().or(beat.harness.take());
                }
                Occasion::PostTool | Occasion::CwdChanged => {
                    beat.repos.extend(repository.clone().map(|repository| (repository, now)));
                    for (file, repository) in &written {
                        beat.repos.insert(repository.clone(), now);
                        beat.note_write(file.clone(), now);
                    }
                }
                Occasion::SessionEnd => {
                    let reason =
                        self.payload.reason.as_deref().filter(|it| !it.is_empty()).unwrap_or("end");
                    (beat.ended_at, beat.end_reason) =
                        (Some(now), Some(text::first(reason, 40).into()));
                }
                Occasion::PreTool | Occasion::Heartbeat => {}
            }
        })?;
        match repository
            .filter(|it| self.occasion == Occasion::PreTool && !beat.warned.contains(it))
        {
            Some(repository) => self.warn_of_company(&repository, now),
            None => Ok(None),
        }
    }

    /// Audits what earlier sessions left, so that a new one's brief has it.
    pub fn catch_up(&self, tracker: &mut OpenTracker<'_>, stale: Span) {
        if matches!(self.payload.source.as_deref(), None | Some("" | "new" | "startup" | "clear")) {
            tracker.actor.name = self.session.to_string();
            tracker.catch_up_on_sessions(stale).unwrap_or_else(|error| self.log(&error));
        }
    }

    /// What a session that starts is told. If the journal will not answer, the file alone does.
    pub fn brief(
        &self,
        tracker: Result<OpenTracker<'_>>,
        flights: &[String],
    ) -> Result<Option<String>> {
        let read = tracker.and_then(|mut tracker| match tracker.exists()? {
            true => match tracker.read() {
                // Here it is the file that cannot be read, and the journal that can.
                Err(error) if error.kind() == crate::ErrorKind::Input => {
                    self.log(&error);
                    Ok(tracker.catch_up()?.ok_or(error)?.document.clone())
                }
                read => Ok(read?.document),
            },
            false => Ok(TrackerDocument::default()),
        });
        let document = read.or_else(|error| {
            self.log(&error);
            let file = Document::read(&self.paths.tracker)?;
            Result::<_>::Ok(Saved::parse(&file.map(|file| file.text).unwrap_or_default()).into())
        })?;
        let occasion = match self.payload.source.as_deref() {
            Some("compact") => "compaction",
            Some("resume") => "resume",
            Some("fork") => "fork",
            _ => "session start",
        };
        let roster = self.paths.roster(document.owners(), false);
        Ok(Brief { flights, ..Brief::new(&document, Some(&self.session), &roster) }.text(occasion))
    }

    fn log(&self, error: &Error) {
        let (session, error) = (Some(&self.session), format!("{:?}", error.kind()));
        Logged { action: "hook-error", session, error: Some(&error), ..Logged::default() }
            .write(self.paths);
    }

    fn repository(&self) -> Option<PathBuf> {
        let Payload { cwd, new_cwd, .. } = &self.payload;
        let folder =
            new_cwd.as_ref().filter(|_| self.occasion == Occasion::CwdChanged).or(cwd.as_ref())?;
        git::root_of(&folder.canonicalize().ok()?)
            .filter(|root| root.to_str().is_some())
            .map(Path::to_owned)
    }

    /// Each file in a repository that was written, with that repository.
    fn written(&self) -> Vec<(PathBuf, PathBuf)> {
        let files = self.payload.writes.iter().filter(|_| self.occasion == Occasion::PostTool);
        let placed = files.take(MOST_WRITES).filter_map(|file| {
            let file = self.payload.cwd.as_deref().unwrap_or("".as_ref()).join(file);
            let file = file.canonicalize().ok().filter(|file| file.to_str().is_some())?;
            let repository = git::root_of(file.parent()?)?.to_owned();
            Some((file, repository))
        });
        placed.collect()
    }

    fn warn_of_company(&self, repository: &Path, now: f64) -> Result<Option<String>> {
        let hermes = std::cell::LazyCell::new(|| Hermes::open(self.paths));
        let is_company = |other: &SessionId| {
            // Most files are of sessions long gone, and their age shows without reading them.
            let modified =
                Heartbeat::file(self.paths, other).metadata().and_then(|it| it.modified());
            let is_old =
                modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > ACTIVE));
            let Some(beat) = (!is_old).then(|| Heartbeat::read(self.paths, other)).flatten() else {
                return false;
            };
            let is_family =
                || hermes.as_ref().is_some_and(|it| it.founder(other) == it.founder(&self.session));
            beat.ended_at.is_none()
                && beat.heartbeat_at.is_some_and(|seen| now - seen <= ACTIVE.as_secs_f64())
                && beat.repos.contains_key(repository)
                && (beat.harness.as_deref() != Some("hermes")
                    || beat.writes.keys().any(|file| file.starts_with(repository)) && !is_family())
        };
        let others = Heartbeat::sessions(self.paths).filter(|other| *other != self.session);
        let company: Vec<SessionId> = others.filter(is_company).take(3).collect();
        if company.is_empty() {
            return Ok(None);
        }
        Heartbeat::update(self.paths, &self.session, |beat| beat.warned.push(repository.into()))?;
        Ok(Some(format!(
            "[inflight] another active session ({}) touched {} in the last {ACTIVE_MINUTES} minutes. \
             Look at `inflight sessions` before you edit the same files.",
            text::list(company),
            text::one_line(&repository.to_string_lossy())
        )))
    }
}
