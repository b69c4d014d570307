//! What is asked of a green leg. Do the old tests still pass? Are the tests as strong? Do its new ones bite?

use super::{Judge, Survey, Terms, Wanted};
use crate::base::toolchain::Count;
use crate::base::{credential, text};
use crate::flight::attempt::{Check, Place, Tried};
use crate::flight::event::{Doubt, DoubtKind, Failure, FailureKind, Proof, Work};
use crate::git::facts::CommitId;

/// How many files a doubt names, and how many a proof excuses.
const DOUBTED_FILES: usize = 100;
const EXCUSED_FILES: usize = 1000;

/// The ways in which a leg has changed the tests, and the output of an old test that fails.
#[derive(Default)]
struct Findings {
    said: Vec<String>,
    red: Option<Failure>,
}

impl Judge {
    /// The proof of a leg whose checks have passed, or why it goes back to its worker.
    pub(super) fn prove(&self, work: &Work) -> Result<Result<Option<Proof>, Failure>, Wanted> {
        let Some((terms, survey)) = &self.proof else { return Ok(Ok(None)) };
        let (mut proof, mut findings) = (Proof::default(), Findings::default());
        let has_changed = self.candidate != self.tip;
        let reason = work.tests_changed.clone().or(terms.reason.clone());
        let main = self
            .checks
            .last()
            .filter(|_| !self.is_accepted && (has_changed || !terms.own.is_empty()));
        if !self.is_accepted {
            findings.said.clone_from(&survey.findings);
        }
        if let Some(main) = main {
            self.watch_setup(main, &mut findings)?;
            self.run_old_tests(terms, survey, &mut findings)?;
            proof.lapsed = self.run_older_tests(main, survey, &mut findings)?;
            proof.before = self.compare_counts(main, terms, survey, work.tests, &mut findings)?;
        }
        let has_changed_tests = !findings.said.is_empty();
        if has_changed_tests && reason.is_none() {
            return Ok(Err(findings.into_failure(survey)));
        }
        let has_more = proof.before.zip(work.tests).map(|(before, after)| after.ran > before.ran);
        if let Some((main, old_code)) = main.zip(survey.old_code.as_ref()) {
            match self.bites(main, old_code)? {
                Some(false) if terms.may_go_back && has_more.unwrap_or(survey.adds_cases) => {
                    let message = "its new tests pass on the old code too, so they do not show that its change works";
                    let files = survey.tests.clone();
                    return Ok(Err(Failure {
                        files,
                        ..Failure::new(FailureKind::Unproved, message)
                    }));
                }
                bites => proof.proved = bites == Some(true),
            }
        }

        let doubt = |kind, message: String, reason, files: &[String]| Doubt {
            kind,
            message: text::clip(&credential::mask(&message), 2000).into(),
            reason,
            files: files.iter().take(DOUBTED_FILES).cloned().collect(),
        };
        if has_changed_tests {
            proof.doubts.push(doubt(
                DoubtKind::ChangedTests,
                findings.message(survey),
                reason,
                &survey.tests,
            ));
        }
        if !survey.workflows.is_empty() {
            let message = format!(
                "it changed the CI workflows, which run with the repository's secrets: {}",
                text::list(&survey.workflows)
            );
            proof.doubts.push(doubt(DoubtKind::ChangedWorkflows, message, None, &survey.workflows));
        }
        if !has_changed && !self.is_accepted && !terms.may_rest {
            let message = "it changed nothing, and says that it is done".into();
            proof.doubts.push(doubt(
                DoubtKind::ChangedNothing,
                message,
                work.what_proved.clone(),
                &[],
            ));
        }
        let is_excused = has_changed_tests || self.is_accepted;
        let excused =
            survey.tests.iter().filter(|file| is_excused || terms.own.contains_key(*file));
        let taken_back = terms
            .own
            .keys()
            .filter(|file| terms.held.iter().any(|it| it.replaced.contains_key(*file)));
        proof.excused =
            excused.chain(&survey.allowed).chain(taken_back).take(EXCUSED_FILES).cloned().collect();
        let may_have_loosened =
            survey.rewrites_tests || survey.edits_tests && has_more != Some(true);
        proof.rewrote = (may_have_loosened && !is_excused).then(|| self.tip.clone());
        Ok(Ok(Some(proof)))
    }

    /// `setup` runs the leg's own install scripts, which could bend the tests where no diff shows it.
    fn watch_setup(&self, check: &Check, findings: &mut Findings) -> Result<(), Wanted> {
        let mut altered = self.settled(check, &self.candidate, self.place)?.altered_tests.clone();
        if !altered.is_empty() {
            let usual = &self.on_tip(check)?.altered_tests;
            altered.retain(|file| !usual.contains(file));
        }
        findings.said.extend(
            (!altered.is_empty()).then(|| format!("`setup` now rewrites {}", text::list(altered))),
        );
        Ok(())
    }

    /// On the same code, tests that have passed will pass again.
    pub(super) fn old_tests_must_pass(
        &self,
        check: &Check,
        terms: &Terms,
        survey: &Survey,
    ) -> bool {
        self.has_passed(check)
            && !survey.changes_code
            && terms.own.is_empty()
            && survey.allowed.is_empty()
    }

    fn run_old_tests(
        &self,
        terms: &Terms,
        survey: &Survey,
        findings: &mut Findings,
    ) -> Result<(), Wanted> {
        let Some(commit) = &survey.old_tests else { return Ok(()) };
        for check in &self.checks {
            if self.old_tests_must_pass(check, terms, survey) || !findings.said.is_empty() {
                continue;
            }
            let tried = self.settled(check, commit, Place::OldTests)?;
            // A check that was never green may be red only because it names a test that the leg has added.
            let is_broken = is_red(tried)
                && (self.has_passed(check)
                    || has_failed_tests(tried, survey)
                    || self.on_tip(check)?.failure.is_none());
            if is_broken {
                findings.add_red("the tests as they were fail on its code", tried);
            }
        }
        Ok(())
    }

    /// Gives the commits whose tests are red without this leg too.
    fn run_older_tests(
        &self,
        check: &Check,
        survey: &Survey,
        findings: &mut Findings,
    ) -> Result<Vec<CommitId>, Wanted> {
        let mut lapsed = Vec::new();
        for older in
            survey.older_tests.iter().filter(|_| findings.said.is_empty()).collect::<Vec<_>>()
        {
            let tried = self.settled(check, &older.on_new_code, Place::OlderTests)?;
            if !is_red(tried) {
                continue;
            }
            let is_to_be_mended =
                !self.has_passed(check) && tried.count.is_some_and(|it| it.failed > 0);
            if is_to_be_mended
                || !is_red(self.settled(check, &older.on_old_code, Place::OldCode)?)
            {
                let commit = text::first(&older.from, 12);
                findings.add_red(&format!("the tests as they were at {commit}, before an earlier leg changed them, fail on its code"), tried);
                break;
            }
            lapsed.extend(self.has_passed(check).then(|| older.from.clone()));
        }
        Ok(lapsed)
    }

    /// Gives the count before the leg, if that had to be known.
    fn compare_counts(
        &self,
        check: &Check,
        terms: &Terms,
        survey: &Survey,
        after: Option<Count>,
        findings: &mut Findings,
    ) -> Result<Option<Count>, Wanted> {
        if !check.is_the_graphs && survey.tests.is_empty() && survey.allowed.is_empty() {
            return Ok(None);
        }
        self.turn(!findings.said.is_empty())?;
        let without_own = |count: Count| {
            terms.own_counts.iter().fold(count, |count, (before, after)| Count {
                ran: (count.ran + before.ran).saturating_sub(after.ran),
                skipped: (count.skipped + before.skipped).saturating_sub(after.skipped),
                ..count
            })
        };
        let fall = |before: Option<Count>| fall(before.map(without_own)?, after);
        let recorded =
            self.green.as_ref().filter(|it| check.is_the_graphs && it.commit == self.tip);
        // A count can change with the hour or the machine, so one that has fallen is taken again.
        let before = match recorded.map(|green| green.tests) {
            Some(before)
                if fall(before).is_none()
                    || !findings.said.is_empty()
                    || !survey.allowed.is_empty() =>
            {
                before
            }
            _ => self.on_tip(check)?.count,
        };
        let least = match &survey.old_tests {
            _ if survey.allowed.is_empty() => before,
            Some(commit) if findings.said.is_empty() => {
                self.settled(check, commit, Place::OldTests)?.count
            }
            _ => None,
        };
        findings.said.extend(fall(least));
        Ok(before)
    }

    /// `None` if the new tests could not be run on the old code.
    fn bites(&self, check: &Check, old_code: &CommitId) -> Result<Option<bool>, Wanted> {
        let tried = self.expected_red(check, old_code)?;
        if tried.failure.as_ref().is_some_and(|it| it.kind == FailureKind::Setup) {
            return Ok(None);
        } else if !is_red(tried) || self.has_passed(check) {
            return Ok(Some(is_red(tried)));
        }
        let (tip, failed) =
            (self.on_tip(check)?, |it: &Tried| it.count.map_or(0, |count| count.failed));
        Ok((tip.failure.is_none() || failed(tried) > failed(tip)).then_some(true))
    }

    /// Whether `check` has passed on the branch before.
    fn has_passed(&self, check: &Check) -> bool {
        check.is_the_graphs && self.green.is_some()
    }

    fn on_tip(&self, check: &Check) -> Result<&Tried, Wanted> {
        match self.has_passed(check) {
            true => self.settled(check, &self.tip, Place::OldCode),
            false => self.expected_red(check, &self.tip),
        }
    }
}

/// Half of a leg seldom reaches a threshold of coverage, and that is no failed test.
fn is_red(tried: &Tried) -> bool {
    tried.failure.is_some()
        && !(tried.lacks_coverage && tried.count.is_some_and(|it| it.failed == 0))
}

fn has_failed_tests(tried: &Tried, survey: &Survey) -> bool {
    tried.count.map_or(survey.rewrites_tests, |count| count.failed > 0)
}

fn fall(before: Count, after: Option<Count>) -> Option<String> {
    match after {
        None => Some(format!("the check counted {before}, and now gives no count")),
        Some(after) if after.ran < before.ran || after.skipped > before.skipped => {
            Some(format!("the check counted {before}, and now counts {after}"))
        }
        Some(_) => None,
    }
}

impl Findings {
    fn add_red(&mut self, said: &str, tried: &Tried) {
        self.said.push(said.into());
        self.red.clone_from(&tried.failure);
    }

    fn message(&self, Survey { tests, .. }: &Survey) -> String {
        let files =
            if tests.is_empty() { String::new() } else { format!(" ({})", text::list(tests)) };
        format!("it changed the tests{files}: {}", self.said.join("; "))
    }

    fn into_failure(self, survey: &Survey) -> Failure {
        let message = credential::mask(&self.message(survey))
            + "; its report gives no reason in `tests_changed`";
        let (tail, command) = self.red.map(|red| (red.tail, red.command)).unwrap_or_default();
        Failure {
            files: survey.tests.clone(),
            tail,
            command,
            ..Failure::new(FailureKind::Protected, message)
        }
    }
}
