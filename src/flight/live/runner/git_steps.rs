//! Carries out an attempt's steps in git, off the driver's thread and under the same watchdog as its
//! processes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch;

use super::{AttemptRunner, RunContext};
use crate::base::text;
use crate::flight::Flight;
use crate::flight::attempt::proof::{Survey, Trees};
use crate::flight::attempt::{GitAction, Job, Observation, Place};
use crate::git::facts::{Change, CommitId, Edits, Merged};
use crate::git::{Checkout, Customs, Repository};
use crate::system::process::Deadline;
use crate::testing::seam::seam;
use crate::worker::{Ending, Watch, blocking};
use crate::{Error, Result};

/// How long git may go on once it is told to stop. It is what keeps a stopped worker's files.
const GRACE: Duration = Duration::from_secs(15);

impl AttemptRunner {
    pub fn checkout(&self, place: Place) -> Option<Checkout> {
        Some(self.context.checkout(self.context.repository.as_ref()?, place, &self.job.folder))
    }

    /// Does `action`, once nothing that a command has left running could interfere.
    pub async fn change_files(&self, action: GitAction, limit_secs: u64) -> Result<Observation> {
        match action {
            // A node that lands nothing is checked in its own folder, after this.
            GitAction::Collect if self.job.packet.node.is_mutating() => {
                self.end_service(Place::Work).await
            }
            GitAction::MakeFolder { place, .. } => {
                self.end_service(place).await;
                self.remove_temporary(place);
            }
            _ => {}
        }
        self.perform_in_git(action, limit_secs).await
    }

    pub async fn perform_in_git(&self, action: GitAction, limit_secs: u64) -> Result<Observation> {
        let (context, job) = (Arc::clone(&self.context), Arc::clone(&self.job));
        let perform = move |repository: &Repository| context.perform(repository, &job, action);
        self.in_git(limit_secs, perform).await.unwrap_or_else(|cut| Ok(Observation::Ended(cut)))
    }

    /// What `work` gives, or why it was cut short. Then, and if this future is dropped, git is killed.
    pub async fn in_git<T: Send + 'static>(
        &self,
        limit_secs: u64,
        work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
    ) -> Result<Result<T>, Ending> {
        let Some(repository) = &self.context.repository else {
            return Ok(Err(Error::failed("this flight has no branch")));
        };
        let cancel = Cancel::default();
        let deadline = Deadline { limit: Duration::MAX, cancelled: Some(Arc::clone(&cancel.0)) };
        let repository = repository.within(deadline);
        let mut working = std::pin::pin!(in_background(move || work(&repository)));

        let (step, folder, tell) = (self.step("git"), self.folder(Place::Work), |it| self.tell(it));
        let (mut stop, (_sender, never)) = (self.stop.clone(), watch::channel(false));
        let watch = Watch { stop: &never, ..self.watch(&folder, limit_secs, &tell) };
        let mut result = None;
        let ending = step.watch(watch, async {
            let stopped = async {
                if stop.wait_for(|stop| *stop).await.is_err() {
                    std::future::pending::<()>().await;
                }
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                biased;
                done = &mut working => result = Some(done),
                () = stopped => {}
            }
            Ending::Stopped
        });
        let ending = ending.await;
        step.forget();
        if result.is_none() {
            // The next step may move or remove the folder, so git has to be gone first.
            drop(cancel);
            let _ = tokio::time::timeout(Duration::from_secs(5), working).await;
        }
        result.ok_or(ending)
    }
}

impl RunContext {
    /// Adds to a job what only the repository knows.
    pub async fn brief(&self, job: &mut Job) {
        job.packet.diff = self.revised_diff(job).await;
        let Some(repository) = self.repository.clone().filter(|_| job.terms.is_some()) else {
            return;
        };
        let Ok(Customs { subjects, hook }) =
            self.customs.get_or_try_init(|| blocking(move || repository.customs())).await
        else {
            return;
        };
        job.packet.recent_subjects.clone_from(subjects);
        job.hook = hook.as_ref().map(|hook| {
let (hook, file) = (text::shell_word(hook.display()), ".git/COMMIT_EDITMSG");
format!("cd \"./$(git rev-parse --show-cdup)\" && git log -1 --no-show-signature --format=%B > {file} && {hook} {file}")
});
    }

    /// What a leg landed before, for the attempt that revises it. A person may have rebased that away.
    pub async fn revised_diff(&self, job: &Job) -> Option<String> {
        let (repository, commit) = self.repository.clone().zip(job.revises.clone())?;
        let diff = move || repository.run(["diff-tree", "--patch", "--no-commit-id", &commit]);
        Some(text::first(&blocking(diff).await.ok()?, 200_000).into())
    }

    pub fn checkout(&self, repository: &Repository, place: Place, key: &str) -> Checkout {
        let prefix = match place {
            Place::Work => "",
            Place::Check => "check-",
            Place::Review => "reviewed-",
            Place::OldTests => "old-tests-",
            Place::OldCode => "old-code-",
            Place::OlderTests => "older-tests-",
        };
        let notes = self.dir.scratch(key, prefix);
        Checkout::at(repository, self.dir.checkout(place, key), notes)
    }

    fn perform(
        &self,
        repository: &Repository,
        job: &Job,
        action: GitAction,
    ) -> Result<Observation> {
        use {GitAction as A, Observation as O};
        let (key, node) = (&job.packet.key(), &job.packet.node.id);
        let work = || job.confine_git(self.checkout(repository, Place::Work, &job.folder), false);
        match action {
            A::MakeFolder { place, commit, tree, cache } => {
                return self
                    .make_folder(repository, job, place, (&commit, tree.as_deref()), &cache)
                    .map(O::Made);
            }
            A::Survey { tip, candidate } => {
                let survey = job
                    .terms
                    .as_ref()
                    .map(|terms| Survey::of(job, terms, &tip, &candidate, repository));
                return Ok(O::Surveyed(Box::new(survey.transpose()?.unwrap_or_default())));
            }
            A::NoteSetUp(place) => self.note_set_up(repository, job, place)?,
            A::NoteStart { commit, tree, was_set_up } => {
                work()?.note_start(&commit, tree.as_deref(), was_set_up, job.can_reach_outside())?
            }
            A::Collect => {
                let mut found = work()?.collect()?;
                found.leaks = repository.leaks(&found, &self.secrets()?)?;
                return Ok(O::Collected(Box::new(found)));
            }
            A::Keep { branch, tree, parents, message } => {
                repository.set_branch(&branch, &repository.commit(&tree, &parents, &message)?)?
            }
            A::KeepCommit { branch, commit } => repository.set_branch(&branch, &commit)?,
            A::SavePatch { from, to } => {
                let draft = self.dir.scratch(key, "patch");
                repository.write_patch(&from, &to, &draft)?;
                return self.save_artifact(&draft, &Flight::patch_file(node)).map(O::Saved);
            }
            A::SaveDiff { from, to } => {
                return repository
                    .write_diff(&from, &to, &self.dir.scratch(key, "diff"))
                    .map(O::Diffed);
            }
            A::Merge(request) => {
                let mut merged = repository.merge(&request)?;
                if let Merged::Conflict { hunks, .. } = &mut merged {
                    *hunks = self.secrets()?.mask(hunks);
                }
                return Ok(O::Merged(merged));
            }

            A::Advance { branch, from, to } => match repository.use_of(&branch)? {
                Some(how) => return Ok(O::InUse(how)),
                None => repository.move_branch(&branch, &to, Some(&from))?,
            },
        }
        Ok(O::Done)
    }
}

impl Trees for Repository {
    fn has(&self, commit: &CommitId) -> Result<bool> {
        self.commit_of(commit).map(|found| found.is_some())
    }

    fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>> {
        self.changes(from, to)
    }

    fn texts(&self, names: &[String]) -> Result<Vec<Option<String>>> {
        self.texts(names)
    }

    fn commit_with(&self, base: &CommitId, edits: &Edits) -> Result<CommitId> {
        self.commit(&self.edited(base, edits)?, std::slice::from_ref(base), "To try")
    }
}

async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    seam!(|world| world.unless_git_hangs(work).await);
    blocking(work).await
}

/// Tells git to end when it is dropped.
#[derive(Default)]
struct Cancel(Arc<AtomicBool>);

impl Drop for Cancel {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
