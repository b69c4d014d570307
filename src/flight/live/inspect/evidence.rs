//! What a person looks at before deciding: a gate's artifact.

use std::path::{Path, PathBuf};

use crate::flight::Flight;
use crate::flight::attempt::Place;
use crate::flight::event::{Answer, FlightEvent, Shown};
use crate::flight::graph::Id;
use crate::flight::live::Handle;
use crate::flight::render::{CheckpointView, Lesson};
use crate::git::facts::CommitId;
use crate::worker::Story;
use crate::{Digest, Error, Event, Result, journal};

impl Handle<'_> {
    /// The file at `path` under `artifacts/`. Neither `..` nor a link leads out of that folder.
    pub fn artifact(&self, path: &Path) -> Option<PathBuf> {
        self.refuse_imported().ok()?;
        let root = self.folder().canonicalize().ok()?.join("artifacts");
        root.join(path).canonicalize().ok().filter(|file| file.starts_with(&root) && file.is_file())
    }

    /// The copy that was kept of an artifact, when a gate parked with it.
    pub fn kept_artifact(&self, digest: Digest) -> Option<PathBuf> {
        Some(self.dir.artifact(digest)).filter(|file| file.is_file())
    }

    /// The evidence for a gate as it was when the gate was last decided.
    pub fn shown_when_decided(&self, gate: &Id) -> Result<Shown> {
        let mut shown = Shown::default();
        let note = |event: &Event, then: &Flight| match journal::typed::<Flight>(event) {
            Ok(FlightEvent::GateAnswered(Answer { node, shown: Some(recorded), .. }))
                if node == *gate =>
            {
                shown = recorded
            }
            Ok(
                FlightEvent::GateAnswered(Answer { node, .. })
                | FlightEvent::GateDecided { node, .. },
            ) if node == *gate => {
                shown = Shown {
                    commit: then.tip().cloned(),
                    artifact: then.histories.get(gate).and_then(|it| it.page),
                };
            }
            _ => {}
        };
        self.journal.store.read(|view| view.walk(&self.flight().stream, None, note))?;
        Ok(shown)
    }

    /// The steps in one of this flight's logs, with its secrets masked.
    pub fn story(&self, log: &Path) -> Result<Story> {
        let parents = [Place::Work, Place::Check].map(|place| self.dir.checkout(place, ""));
        Ok(Story::new(log, self.secrets()?)
            .in_folders_of(parents.into_iter().chain([self.dir.warm()])))
    }

    /// The evidence for a gate, as it is at this moment.
    pub fn shown_at(&self, gate: &Id) -> Shown {
        let page = Flight::artifact_file(gate);
        let page = Path::new(&page).file_name().and_then(|name| self.artifact(name.as_ref()));
        Shown {
            commit: self.flight().tip().cloned(),
            artifact: page.and_then(|page| Digest::of_file(&page).ok()),
        }
    }

    /// Fills in the evidence behind an answer, or refuses one that rests on evidence which has changed.
    pub fn attest(&self, answer: &mut Answer) -> Result<()> {
        let (flight, now) = (self.flight(), self.shown_at(&answer.node));
        let shown = answer.shown.get_or_insert_with(|| now.clone());
        // Other legs may land while a person thinks, so any commit that the branch has had will do.
        let has_had = |commit: &CommitId| {
            let is_it = |it: CheckpointView| matches!(it.lesson, Lesson::Leg { commit: Some(landed), .. } if landed == *commit);
            flight.branch.as_ref().is_some_and(|it| it.base == *commit)
                || CheckpointView::all(flight).into_iter().any(is_it)
        };
        if shown.artifact == now.artifact
            && (shown.commit == now.commit || shown.commit.as_ref().is_some_and(has_had))
        {
            return Ok(());
        }
        Err(Error::conflict(format!(
            "the answer is stale: the evidence for {} has changed since it was shown",
            answer.node
        ))
        .hint("look at it again, then answer"))
    }
}
