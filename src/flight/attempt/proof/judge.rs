//! Rules on a landing, from the trials that have been made so far.
//!
//! The ruling is worked out afresh after each trial. Where it needs one that has not been made, it
//! stops with that as what is [`Wanted`]. So a trial is made only if the ruling depends on it or
//! is likely to, and never twice.

use super::{Survey, Terms};
use crate::base::sandbox::Denial;
use crate::flight::attempt::{Arrival, Check, Job, Place, Trial, Tried};
use crate::flight::event::{Failure, FailureKind, Green, Work};
use crate::git::facts::CommitId;

#[derive(Debug)]
pub struct Judge {
    /// The leg's own check comes first, and the graph's last.
    pub(super) checks: Vec<Check>,
    pub(super) tip: CommitId,
    pub(super) candidate: CommitId,
    /// `None` for what no worker has done.
    pub(super) proof: Option<(Terms, Survey)>,
    pub(super) is_accepted: bool,
    pub(super) green: Option<Green>,
    pub(super) place: Place,
    /// The repository's `commit-msg` hook, which a person's word overrides.
    hook: Option<Check>,
    checks_offline: bool,
    /// Whether every trial has to be cold, because what lands is no leg and no final check follows it.
    is_cold: bool,
    /// Whether the legs ahead have landed, so that `tip` is the branch's and `green` is up to date.
    has_turn: bool,
    was_guess: bool,
    tried: Vec<(Trial, Tried)>,
}

#[derive(Debug)]
pub enum Wanted {
    Trial(Trial),
    /// With `is_red`, the legs behind had better not build on this one.
    Turn {
        is_red: bool,
    },
}

#[derive(Debug)]
pub enum Ruling {
    Land(Box<Work>),
    Fail(Failure),
    /// The check fails without the leg too, where it passed before.
    BranchIsRed(Failure),
}

impl Judge {
    /// `candidate` is what would land; `None` if that is the tip as it is.
    pub fn new(
        job: &Job,
        arrival: &Arrival,
        candidate: Option<CommitId>,
        survey: Option<Survey>,
    ) -> Self {
        let tip = job.branches.as_ref().map(|it| it.tip.clone()).unwrap_or_default();
        Self {
            checks: job.checks(),
            hook: job
                .hook
                .clone()
                .filter(|_| candidate.is_some() && !arrival.delivery.accepted)
                .map(|script| Check { script, is_the_graphs: false }),
            candidate: candidate.unwrap_or_else(|| tip.clone()),
            tip,
            proof: job.terms.clone().map(|terms| (terms, survey.unwrap_or_default())),
            is_accepted: arrival.delivery.accepted,
            // A person who asks for a sync is there to hear that it is red.
            green: job.green.clone().filter(|_| arrival.merge.is_none()),
            place: if job.branches.is_some() { Place::Check } else { Place::Work },
            checks_offline: job.sandbox.as_ref().is_some_and(|it| it.checks_offline),
            is_cold: arrival.merge.is_some() || arrival.is_final,
            has_turn: !arrival.is_guess,
            was_guess: arrival.is_guess,
            tried: Vec::new(),
        }
    }

    pub fn hear(&mut self, tried: Vec<(Trial, Tried)>) {
        self.tried.extend(tried);
    }

    /// The trials that the proof will want if `trial` is the graph's check of the leg, and passes.
    pub fn likely_after(&self, trial: &Trial) -> Vec<Trial> {
        let is_main = trial.check.is_the_graphs && trial.place == Place::Check && !trial.is_alone;
        let Some((terms, survey)) = self
            .proof
            .as_ref()
            .filter(|it| is_main && !self.is_accepted && it.1.findings.is_empty())
        else {
            return Vec::new();
        };
        let old_tests = survey
            .old_tests
            .as_ref()
            .filter(|_| !self.old_tests_must_pass(&trial.check, terms, survey));
        let older_tests = survey.older_tests.first().map(|it| &it.on_new_code);
        let likely = [
            (old_tests, Place::OldTests),
            (older_tests, Place::OlderTests),
            (survey.old_code.as_ref(), Place::OldCode),
        ];
        likely
            .into_iter()
            .filter_map(|(commit, place)| Some(self.trial(&trial.check, commit?, place)))
            .collect()
    }

    pub fn take_turn(&mut self, green: Option<Green>) {
        if !std::mem::replace(&mut self.has_turn, true) {
            self.green = green;
        }
    }

    /// What is to become of `work`.
    pub fn rule(&self, work: &Work) -> Result<Ruling, Wanted> {
        let mut work = work.clone();
        for check in &self.checks {
            let tried = self.settled(check, &self.candidate, self.place)?;
            if let Some(failure) = &tried.failure {
                return self.blame(check, failure, &work);
            }
            (work.tests, work.warm) = (tried.count, tried.was_warm);
        }
        if let Some(hook) = &self.hook
            && let Some(refusal) =
                &self.result(self.trial(hook, &self.candidate, self.place))?.failure
        {
            let subject = work
                .subject
                .as_ref()
                .map(|it| format!(", whose subject is {it:?}"))
                .unwrap_or_default();
            let (kind, message) = (
                FailureKind::Message,
                format!("the repository's commit-msg hook refuses its commit's message{subject}"),
            );
            return self
                .turn(true)
                .map(|()| Ruling::Fail(Failure { kind, message, ..refusal.clone() }));
        }
        match self.prove(&work)? {
            Ok(proof) => work.proof = proof.map(Box::new),
            Err(failure) => return self.turn(true).map(|()| Ruling::Fail(failure)),
        }
        let is_second_green = |(trial, tried): &&(Trial, Tried)| {
            trial.is_alone && tried.failure.is_none() && trial.commit == self.candidate
        };
        work.flaky =
            self.tried.iter().filter(is_second_green).map(|it| it.0.check.script.clone()).collect();
        Ok(Ruling::Land(Box::new(work)))
    }

    /// Tells a red leg from a red branch. A leg's own check may well be red without it.
    fn blame(&self, check: &Check, failure: &Failure, work: &Work) -> Result<Ruling, Wanted> {
        self.turn(true)?;
        if check.is_the_graphs && self.green.is_some() {
            let place = if self.candidate == self.tip { self.place } else { Place::OldCode };
            if let Some(red) = &self.settled(check, &self.tip, place)?.failure {
                return Ok(Ruling::BranchIsRed(red.clone()));
            }
        }
        Ok(Ruling::Fail(match self.candidate == self.tip {
            true => failure.clone(),
            false => Failure {
                message: format!("{} on the merged result", failure.message),
                files: work.files.iter().map(|file| file.path.clone()).collect(),
                ..failure.clone()
            },
        }))
    }

    /// The result that counts. A red one does only once it is red alone, in a new folder.
    pub(super) fn settled(
        &self,
        check: &Check,
        commit: &CommitId,
        place: Place,
    ) -> Result<&Tried, Wanted> {
        let trial = self.trial(check, commit, place);
        let first = self.result(trial.clone())?;
        let Some(failure) = &first.failure else { return Ok(first) };
        // To wait out a second timeout is worth it only if the first had an excuse.
        if failure.kind == FailureKind::Timeout && !first.was_warm && !self.was_guess {
            return Ok(first);
        }
        self.turn(true)?;
        // The leg may have added the first test that needs the network.
        let is_offline = trial.is_offline && !failure.denials.contains(&Denial::Network);
        self.result(Trial { is_cold: true, is_alone: true, is_offline, ..trial })
    }

    /// The result of a trial that is expected to be red. It is as cold as the leg's own had to be.
    pub(super) fn expected_red(&self, check: &Check, commit: &CommitId) -> Result<&Tried, Wanted> {
        let trial = self.trial(check, commit, Place::OldCode);
        let own =
            self.tried.iter().rfind(|(it, _)| it.commit == self.candidate && it.check == *check);
        self.result(match own {
            Some((own, tried)) => {
                Trial { is_cold: !tried.was_warm, is_offline: own.is_offline, ..trial }
            }
            None => trial,
        })
    }

    pub(super) fn turn(&self, is_red: bool) -> Result<(), Wanted> {
        if self.has_turn { Ok(()) } else { Err(Wanted::Turn { is_red }) }
    }

    fn trial(&self, check: &Check, commit: &CommitId, place: Place) -> Trial {
        Trial {
            check: check.clone(),
            commit: commit.clone(),
            place,
            candidate: self.candidate.clone(),
            is_cold: self.is_cold,
            is_alone: false,
            is_offline: self.checks_offline && check.is_the_graphs,
        }
    }

    fn result(&self, trial: Trial) -> Result<&Tried, Wanted> {
        // A trial that was allowed a cache and found none was a cold one.
        let is_it = |(made, tried): &&(Trial, Tried)| {
            *made == trial || !tried.was_warm && Trial { is_cold: true, ..made.clone() } == trial
        };
        let found = self.tried.iter().find(is_it);
        found.map(|(_, tried)| tried).ok_or(Wanted::Trial(trial))
    }
}
