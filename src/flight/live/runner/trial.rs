//! Makes a trial: a folder of its commit, `setup`, the check, and the runner's count.

use std::sync::Arc;

use tokio::sync::{Mutex, RwLock};

use super::AttemptRunner;
use crate::base::toolchain::{Counter, Reach};
use crate::flight::attempt::proof::Split;
use crate::flight::attempt::{Action, Cache, GitAction, Observation, Place, Script, Trial, Tried};
use crate::flight::event::{Failure, FailureKind};
use crate::worker::{self, Ending, blocking};

/// What one driver's trials share.
#[derive(Default)]
pub struct Room {
    /// Every trial shares this, but for one that has to run alone.
    machine: RwLock<()>,
    /// A check that has the machine's network could be answered by another's server.
    network: Mutex<()>,
    /// Each trial that is running holds a clone.
    running: Arc<()>,
}

impl AttemptRunner {
    /// Makes `trial` here or on the pool. A failure that is the error is none of the commit's.
    pub(super) async fn take_trials(
        &self,
        trial: Trial,
        ahead: Vec<Trial>,
    ) -> Result<Observation, Failure> {
        let is_hook = self.job.hook.as_ref() == Some(&trial.check.script);
        if let Some(pool) = self.job.pool.clone().filter(|pool| pool.checks && !is_hook) {
            let tried = self.delegate_trial(pool, trial.clone()).await?;
            return Ok(Observation::Tried(vec![(trial, tried)]));
        }
        let (mut stop, Room { machine, network, running }) =
            (self.stop.clone(), &self.context.trials);
        let room = async {
            let network = match trial.check.is_the_graphs || self.job.shares_network {
                true => None,
                false => Some(network.lock().await),
            };
            match trial.is_alone {
                true => (network, Some(machine.write().await), None),
                false => (network, None, Some(machine.read().await)),
            }
        };
        let _room = tokio::select! {
            biased;
            room = room => room,
            _ = stop.wait_for(|stop| *stop) => return Ok(Observation::Ended(Ending::Stopped)),
        };
        let _seat = Arc::clone(running);
        let has_room =
            || self.job.trial_room.is_some_and(|room| Arc::strong_count(running) <= room as usize);
        let mut ahead = ahead.into_iter();
        let mut beside = || {
            let seated = ahead.next().filter(|_| has_room()).map(|it| (it, Arc::clone(running)));
            async move {
                let (trial, _seat) = seated?;
                self.try_here(&trial).await.ok().map(|tried| (trial, tried))
            }
        };
        // The proof has three places of its own, so no more can be ahead.
        let (tried, second, third, fourth) =
            tokio::join!(biased; self.try_here(&trial), beside(), beside(), beside());
        let tried = tried?;
        // What ran beside a red check may have been red for the same passing reason.
        let beside = Vec::from_iter(
            [second, third, fourth].into_iter().flatten().filter(|_| tried.failure.is_none()),
        );
        Ok(Observation::Tried([vec![(trial, tried)], beside].concat()))
    }

    pub async fn try_here(&self, trial: &Trial) -> Result<Tried, Failure> {
        let mut tried = Tried::default();
        let ran = match self.set_up(trial, &mut tried).await {
            Ok(()) => self.check(trial, &mut tried).await,
            failed => failed,
        };
        self.end_service(trial.place).await;
        if self.job.shares_folders_at(trial.place) {
            self.context.dir.release(trial.place, &self.job.folder);
        }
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
