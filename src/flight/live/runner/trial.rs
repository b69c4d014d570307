//! Makes a trial: a folder of its commit, `setup`, the check, and the runner's count.

use super::AttemptRunner;
use crate::base::toolchain::{Counter, Reach};
use crate::flight::attempt::proof::Split;
use crate::flight::attempt::{Action, Cache, GitAction, Observation, Place, Script, Trial, Tried};
use crate::flight::event::{Failure, FailureKind};
use crate::worker::{self, Ending, blocking};

impl AttemptRunner {
    /// Makes it here or on the pool. A failure that is the error is none of the commit's.
    pub(super) async fn take_trial(&self, trial: Trial) -> Result<Observation, Failure> {
        if let Some(pool) = self
            .job
            .pool
            .clone()
            .filter(|pool| pool.checks && self.job.hook.as_ref() != Some(&trial.check.script))
        {
            return self
                .delegate_trial(pool, trial)
                .await
                .map(|it| Observation::Tried(Box::new(it)));
        }
        let (mut stop, trials) = (self.stop.clone(), &self.context.trials);
        let room = async {
            match trial.is_alone {
                true => (Some(trials.write().await), None),
                false => (None, Some(trials.read().await)),
            }
        };
        let _room = tokio::select! {
            biased;
            room = room => room,
            _ = stop.wait_for(|stop| *stop) => return Ok(Observation::Ended(Ending::Stopped)),
        };
        self.try_here(&trial).await.map(|tried| Observation::Tried(Box::new(tried)))
    }

    pub async fn try_here(&self, trial: &Trial) -> Result<Tried, Failure> {
        let mut tried = Tried::default();
        let ran = match self.set_up(trial, &mut tried).await {
            Ok(()) => self.check(trial, &mut tried).await,
            failed => failed,
        };
        self.end_service(trial.place).await;
        let Err(failure) = ran else { return Ok(tried) };
        if failure.command.is_none() {
            return Err(failure);
        }
        Ok(Tried { failure: Some(failure), ..tried })
    }

    async fn set_up(&self, trial: &Trial, tried: &mut Tried) -> Result<(), Failure> {
        let Trial { place, commit, candidate, is_cold, .. } = trial.clone();
        if self.job.branches.is_none() {
            return Ok(());
        }
        let cache = Cache { is_wanted: !is_cold, candidate: Some(candidate) };
        let made =
            match self.ask_git(GitAction::MakeFolder { place, commit, tree: None, cache }).await? {
                Observation::Made(made) => made,
                seen => return Err(seen.failure("making its folder")),
            };
        tried.was_warm = made.is_warm;
        // What `setup` made for the worker may not suit this commit, so it runs again.
        let Some(setup) = self.job.setup.clone().filter(|_| !made.is_set_up) else { return Ok(()) };
        self.run_in(trial, Script::Setup(setup)).await?;
        if !self.job.setup_inputs.is_empty() {
            self.ask_git(GitAction::NoteSetUp(place)).await?;
        }
        if let Some(checkout) = self.checkout(place).filter(|_| self.job.terms.is_some()) {
            let checkout = self.job.confine_git(checkout, false)?;
            let (altered, split) = (
                blocking(move || checkout.altered()).await?,
                Split::of(&self.job, &Reach::default()),
            );
            let tests = altered.into_iter().filter(|file| split.role(file).is_test());
            tried.altered_tests = tests.take(100).map(|file| file.display().to_string()).collect();
        }
        Ok(())
    }

    async fn check(&self, trial: &Trial, tried: &mut Tried) -> Result<(), Failure> {
        let ran = self.run_in(trial, trial.script()).await;
        let counter = self.count(trial.place).await?;
        (tried.count, tried.lacks_coverage) = (counter.count(), counter.lacks_coverage);
        ran
    }

    /// Reads the output of the check that has just run at `place`.
    pub async fn count(&self, place: Place) -> crate::Result<Counter> {
        let step = self.step_at(place, "check");
        let count = move || {
            let mut counter = Counter::default();
            worker::plain_lines(&step).for_each(|line| counter.read(&line));
            Ok(counter)
        };
        blocking(count).await
    }

    async fn run_in(&self, trial: &Trial, script: Script) -> Result<(), Failure> {
        let (place, step) = (trial.place, self.step_at(trial.place, script.name()));
        let limit_secs = Action::Run { script: script.clone(), place }.limit_secs(&self.job);
        let ran = trial.judge(&script, self.run_script(&script, place, limit_secs).await?);
        if ran.is_err() || step.log != self.context.dir.log(&self.key) {
            worker::mask(vec![step.log.clone()], self.secrets()).await?;
        }
        ran.map_err(|failure| match failure.kind {
            FailureKind::Lost => failure,
            _ => Failure {
                tail: worker::from_first_error(&step),
                denials: self
                    .script_cell(&script, place)
                    .map(|cell| self.denials(cell, &step, &self.workdir(place)))
                    .unwrap_or_default(),
                ..failure
            },
        })
    }

    async fn ask_git(&self, action: GitAction) -> Result<Observation, Failure> {
        let limit_secs = Action::Git(action.clone()).limit_secs(&self.job);
        Ok(self.change_files(action, limit_secs).await?)
    }
}
